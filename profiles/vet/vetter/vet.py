"""Installs and exercises the package in /in, so that the behaviour report shows what it does.

With --prepare it only unpacks it, which happens before the trace begins.
"""
import hashlib
import json
import os
import sys
from dataclasses import asdict, dataclass
from pathlib import Path

from children import live_processes, wait_for_children
from npm_steps import exercise_npm, prepare_steps
from npm_tree import NpmPlan, prepare_npm, stage
from python_steps import PythonPlan, exercise_python, prepare_python, project_of
from subject import FETCHED, PROJECT, Unusable, find_subject, unpack
from summary import Summary

SOURCE = Path("/work/source")
PREPARED = Path("/work/prepared.json")


@dataclass
class Plan:
    summary: Summary
    npm: NpmPlan | None = None
    python: PythonPlan | None = None
    problem: str = ""  # why it cannot be vetted at all


def is_python_source(folder: Path) -> bool:
    return any((folder / name).is_file() for name in ("setup.py", "pyproject.toml"))


def is_wheel(folder: Path) -> bool:
    return any(folder.glob("*.dist-info/WHEEL"))


def is_package(folder: Path) -> bool:
    return (folder / "package.json").is_file() or is_python_source(folder) or is_wheel(folder)


def no_package(subject: Path) -> Unusable:
    return Unusable(f"{subject.name} is not an npm or Python package\n  give a tarball, a wheel, "
                    "or a folder with package.json, setup.py or pyproject.toml")


def prepare_fetched(plan: Plan) -> None:
    manifest = json.loads((FETCHED / "manifest.json").read_bytes())
    wanted = manifest["request"][0]
    plan.summary.note("given", wanted)
    if manifest["kind"] == "npm":
        plan.npm = prepare_npm(FETCHED, False, plan.summary)
    else:
        plan.python = prepare_python(PythonPlan(wanted), None, plan.summary)


def prepare_for_npm(subject: Path, source: Path, plan: Plan) -> None:
    if stage(subject, source):
        plan.npm = prepare_npm(None, subject.is_dir(), plan.summary)


def prepare_for_pip(subject: Path, source: Path, plan: Plan) -> None:
    # pip would build anything but a .whl file, and that runs the package's code.
    if subject.is_file() and subject.suffix == ".whl":
        plan.python = prepare_python(PythonPlan(project_of(subject)), subject, plan.summary)
    elif is_python_source(source):
        plan.python = prepare_python(PythonPlan(source=str(source)), None, plan.summary)
    elif is_wheel(source):
        raise Unusable(f"{subject.name} is a wheel, but not a .whl file\n"
                       "  give it under its original name")


def prepare_given(subject: Path, source: Path, plan: Plan) -> None:
    """For each package manager that could install it."""
    plan.summary.note("given", subject.name)
    if subject.is_file():
        with subject.open("rb") as file:
            plan.summary.note("sha256", hashlib.file_digest(file, "sha256").hexdigest())
    problems = {}
    for manager, prepare_for in (("npm", prepare_for_npm), ("pip", prepare_for_pip)):
        try:
            prepare_for(subject, source, plan)
        except Unusable as problem:
            problems[manager] = problem
    if not plan.npm and not plan.python:
        raise next(iter(problems.values()), no_package(subject))
    for manager, cause in problems.items():
        plan.summary.not_run(f"its installation by {manager}", str(cause).replace("\n", ";"))


def unpack_subject() -> tuple[Path, Path]:
    subject = find_subject("package")
    if not (source := unpack(subject, SOURCE)):
        raise no_package(subject)
    return subject, source


def prepare(unpacked: tuple[Path, Path] | None = None) -> None:
    """Leaves any problem for exercise(), since the profile may be given another command."""
    plan = Plan(Summary())
    PROJECT.mkdir()
    try:
        if FETCHED.exists():
            prepare_fetched(plan)
        else:
            prepare_given(*(unpacked or unpack_subject()), plan)
    except Unusable as problem:
        plan.problem = str(problem)
    if plan.npm:
        prepare_steps()
    PREPARED.write_text(json.dumps(asdict(plan)))


def exercise() -> int:
    plan = json.loads(PREPARED.read_bytes())
    if plan["problem"]:
        raise Unusable(plan["problem"])
    summary = Summary(**plan["summary"])
    summary.show()
    os.environ["PYTHONDONTWRITEBYTECODE"] = "1"
    if plan["npm"]:
        exercise_npm(NpmPlan(**plan["npm"]), summary)
    if plan["python"]:
        exercise_python(PythonPlan(**plan["python"]), summary)
    if summary.gaps:
        summary.note("to run the rest", "make bundles with voidseal fetch, and give --bundle")
    summary.note("what it did", "see the behaviour report; this summary is no verdict")
    return 0 if summary.all_passed else 1


def main() -> int:
    if sys.argv[1:] == ["--prepare"]:
        prepare()
        return 0
    try:
        ours = live_processes()
        status = exercise()
        wait_for_children("vet", ours)
        return status
    except Unusable as problem:
        print(f"vet: {problem}", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())
