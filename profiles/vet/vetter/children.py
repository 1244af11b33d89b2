"""Waits for the processes that a sample or a package leaves behind."""
import os
import sys
import time
from pathlib import Path


def live_processes() -> set[str]:
    """Kernel threads and zombies have no command line."""
    found = set()
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            if path.read_bytes():
                found.add(path.parent.name)
        except OSError:
            continue
    return found


def wait_for_children(profile: str, ours: set[str]) -> None:
    """The run ends when this program does, and a sample often leaves its work to a child."""
    seconds = os.environ["VOIDSEAL_SET_WAIT"]
    deadline = time.monotonic() + float(seconds)
    while live_processes() - ours:
        if time.monotonic() >= deadline:
            print(f"{profile}: a child is still at work after {seconds} s, and is killed\n"
                  "  give it longer with --set wait=TIME", file=sys.stderr)
            return
        time.sleep(0.2)
