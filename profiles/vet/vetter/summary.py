"""Runs the steps, and writes the summary as they end, so that a time-out loses none of it."""
import os
import subprocess
from pathlib import Path

STEP_SECONDS = 600
PATH = Path("/out/summary.txt")


class Summary:
    """Notes that are not `shown` are printed by the next Summary that is."""

    def __init__(self, shown: bool) -> None:
        self.shown = shown
        self.all_passed = True
        if shown and PATH.exists():
            print(PATH.read_text(), end="", flush=True)

    def note(self, label: str, text: object) -> None:
        line = f"{label + ':':<22}{' '.join(str(text).split())[:300]}"
        if self.shown:
            print(line, flush=True)
        with PATH.open("a", errors="backslashreplace") as file:
            file.write(line + "\n")

    def step(self, name: str, argv: list[str | Path], cwd: Path, needed: bool = True,
             **env: str) -> bool:
        try:
            status = subprocess.run(argv, cwd=cwd, stdin=subprocess.DEVNULL, env=os.environ | env,
                                    timeout=STEP_SECONDS).returncode
            ending = f"exit status {status}" if status else "done"
        except subprocess.TimeoutExpired:
            status, ending = 1, f"stopped after {STEP_SECONDS} s"
        except OSError as error:
            status, ending = 1, f"could not start: {error.strerror}"
        self.note("step", f"{name}: {ending}")
        self.all_passed &= status == 0 or not needed
        return status == 0

    def note_missing(self, names: list[str]) -> None:
        if names:
            self.note("missing dependencies", ", ".join(names))
            self.note("to supply them", "voidseal fetch, then --bundle")
