"""Runs the sample in /in as what its content, or else its name, says that it is."""
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from children import live_processes, wait_for_children
from subject import Unusable, find_subject, unpack
from vet import SOURCE, exercise, is_package, prepare

WORK = Path("/work")
PLAN = WORK / ".voidseal-plan.json"


class Runner(NamedTuple):
    kind: str
    argv: tuple[str, ...] = ()
    option: str = ""  # what adds its program to the image


class Plan(NamedTuple):
    kind: str = ""
    argv: Sequence[str] = ()  # none for a package
    problem: str = ""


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


def check(sample: Path, runner: Runner) -> None:
    if runner.argv and not shutil.which(runner.argv[0]):
        raise Unusable(f"{sample.name} is {runner.kind}, and this image has no {runner.argv[0]}\n"
                       f"  add {runner.option}")
    if runner.argv[:1] == ("dpkg",) and os.geteuid() != 0:
        raise Unusable(f"{sample.name} is {runner.kind}, which only root can install\n  add --root")


def only_program(sample: Path, folder: Path | None) -> tuple[Path, Runner]:
    files = [path for path in folder.rglob("*") if path.is_file()] if folder else []
    programs = [(path, runner) for path in files if (runner := choose_runner(path))]
    if len(programs) != 1:
        problem = (f"{sample.name} holds {len(programs)} programs, not one" if folder
                   else f"cannot tell how to run {sample.name}")
        raise Unusable(f"{problem}\n"
                       "  give the command after --; for a document, see voidseal disarm")
    return programs[0]


def make_plan(sample: Path) -> Plan:
    if sample.is_file() and (runner := choose_runner(sample)):
        program = shutil.copyfile(sample, WORK / sample.name)
    elif (folder := unpack(sample, SOURCE)) and is_package(folder):
        prepare((sample, folder))
        return Plan()
    else:
        # One that came in an archive stays beside its files.
        program, runner = only_program(sample, folder)
    check(program, runner)
    program.chmod(0o755)
    return Plan(runner.kind, [*runner.argv, str(program)])


def store_plan() -> None:
    """Before the trace begins. A problem waits, as the profile may be given another command."""
    try:
        plan = make_plan(find_subject("sample"))
    except Unusable as problem:
        plan = Plan(problem=str(problem))
    PLAN.write_text(json.dumps(plan))


def run(kind: str, argv: Sequence[str]) -> int:
    program = Path(argv[-1])
    print(f"detonate: running {program.name} as {kind}", file=sys.stderr, flush=True)
    try:
        return subprocess.run(argv, cwd=program.parent).returncode
    except OSError as error:
        raise Unusable(f"cannot run {program.name}: {error.strerror}\n"
                       "  it may be for another processor, or need another loader") from error


def detonate(plan: Plan) -> int:
    if plan.problem:
        raise Unusable(plan.problem)
    ours = live_processes()
    status = run(plan.kind, plan.argv) if plan.argv else exercise()
    wait_for_children("detonate", ours)
    return status if status >= 0 else 128 - status


def main() -> int:
    del os.environ["PYTHONPATH"]
    if sys.argv[1:] == ["--prepare"]:
        store_plan()
        return 0
    try:
        return detonate(Plan(*json.loads(PLAN.read_bytes())))
    except Unusable as problem:
        print(f"detonate: {problem}", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())
