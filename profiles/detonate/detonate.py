"""Runs the sample in /in as what its content, or else its name, says that it is."""
import contextlib
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from subject import Unusable, find_subject, unpack
from vet import PREPARED, SOURCE, exercise, is_package, prepare

WORK = Path("/work")
LINGER_SECONDS = 20


class Runner(NamedTuple):
    kind: str
    argv: tuple[str, ...] = ()
    option: str = ""  # what adds its program to the image


SHELL = Runner("a shell script", ("bash",))
NODE = Runner("JavaScript", ("node",), "--package nodejs")
BY_CONTENT = {
    b"\x7fELF": Runner("a Linux program"),
    b"MZ": Runner("a Windows program", ("wine",), "--package wine --package wine64"),
    b"!<arch>\ndebian-binary": Runner("a Debian package", ("dpkg", "--force-depends", "-i")),
}
BY_SUFFIX = {
    ".sh": SHELL, ".bash": SHELL, ".js": NODE, ".mjs": NODE, ".cjs": NODE,
    **dict.fromkeys((".py", ".pyc", ".pyz"), Runner("Python", ("python3",))),
    ".pl": Runner("Perl", ("perl",)),
    ".rb": Runner("Ruby", ("ruby",), "--package ruby"),
    ".php": Runner("PHP", ("php",), "--package php-cli"),
    ".jar": Runner("a Java archive", ("java", "-jar"), "--package default-jre-headless"),
}


def choose_runner(sample: Path) -> Runner | None:
    with sample.open("rb") as file:
        head = file.read(256)
    if head.startswith(b"#!") and (words := os.fsdecode(head[2:]).split("\n")[0].split()):
        # The interpreter may live elsewhere on the system that the sample was written for.
        program, *arguments = words[1:] if words[0].endswith("/env") and words[1:] else words
        name = Path(program).name
        return Runner("a script", ("python3" if name == "python" else name, *arguments),
                      "--package NAME")
    for magic, runner in BY_CONTENT.items():
        if head.startswith(magic):
            return runner
    return BY_SUFFIX.get(sample.suffix.lower())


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


def run(sample: Path, runner: Runner) -> int:
    if runner.argv and not shutil.which(runner.argv[0]):
        raise Unusable(f"{sample.name} is {runner.kind}, and this image has no {runner.argv[0]}\n"
                       f"  add {runner.option}")
    if runner.argv[:1] == ("dpkg",) and os.geteuid() != 0:
        raise Unusable(f"{sample.name} is {runner.kind}, which only root can install\n  add --root")
    # One that came in an archive stays beside its files.
    copy = sample if WORK in sample.parents else shutil.copyfile(sample, WORK / sample.name)
    copy.chmod(0o755)
    print(f"detonate: running {sample.name} as {runner.kind}", file=sys.stderr, flush=True)
    ours = live_processes()
    try:
        status = subprocess.run([*runner.argv, str(copy)], cwd=copy.parent).returncode
    except OSError as error:
        raise Unusable(f"cannot run {sample.name}: {error.strerror}\n"
                       "  it may be for another processor, or need another loader") from error
    # The run ends when this program does, and a sample often leaves its work to a child.
    deadline = time.monotonic() + LINGER_SECONDS
    while live_processes() - ours and time.monotonic() < deadline:
        time.sleep(0.2)
    return status if status >= 0 else 128 - status


def prepare_package() -> None:
    """Before the trace begins. Whatever else the sample is, it is left for detonate()."""
    with contextlib.suppress(Unusable):
        sample = find_subject("sample")
        folder = None if sample.is_file() and choose_runner(sample) else unpack(sample, SOURCE)
        if folder and is_package(folder):
            return prepare((sample, folder))
    shutil.rmtree(SOURCE, ignore_errors=True)


def detonate(sample: Path) -> int:
    if PREPARED.exists():
        return exercise()
    if sample.is_file() and (runner := choose_runner(sample)):
        return run(sample, runner)
    folder = unpack(sample, SOURCE)
    files = [path for path in folder.rglob("*") if path.is_file()] if folder else []
    programs = [(path, runner) for path in files if (runner := choose_runner(path))]
    if len(programs) != 1:
        problem = (f"{sample.name} holds {len(programs)} programs, not one" if folder
                   else f"cannot tell how to run {sample.name}")
        raise Unusable(f"{problem}\n"
                       "  give the command after --; for a document, see voidseal disarm")
    return run(*programs[0])


def main() -> int:
    del os.environ["PYTHONPATH"]
    if sys.argv[1:] == ["--prepare"]:
        prepare_package()
        return 0
    try:
        return detonate(find_subject("sample"))
    except Unusable as problem:
        print(f"detonate: {problem}", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())
