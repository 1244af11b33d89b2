"""Installs and exercises the package in /in, so that the behaviour report shows what it does.

With --prepare it only unpacks it, which happens before the trace begins.
"""
import hashlib
import json
import os
import re
import sys
from dataclasses import asdict, dataclass
from pathlib import Path

import ecosystems
from subject import FETCHED, Unusable, find_subject, unpack
from summary import Summary

SOURCE = Path("/work/source")
PREPARED = Path("/work/prepared.json")


@dataclass
class Prepared:
    kind: str  # npm, wheel, source or unusable
    subject: str  # its name, its folder, or what is wrong with it
    passed: bool = True


def is_python_source(folder: Path) -> bool:
    return any((folder / name).is_file() for name in ("setup.py", "pyproject.toml"))


def is_wheel(folder: Path) -> bool:
    return any(folder.glob("*.dist-info/WHEEL"))


def is_package(folder: Path) -> bool:
    return (folder / "package.json").is_file() or is_python_source(folder) or is_wheel(folder)


def prepare_fetched(summary: Summary) -> Prepared:
    manifest = json.loads((FETCHED / "manifest.json").read_bytes())
    wanted = manifest["request"][0]
    summary.note("given", wanted)
    if manifest["kind"] == "npm":
        return Prepared("npm", ecosystems.prepare_npm(FETCHED, True, summary))
    ecosystems.prepare_python(None, summary)
    return Prepared("wheel", re.split(r"[^\w.-]", wanted)[0])


def prepare_given(subject: Path, source: Path, summary: Summary) -> Prepared:
    summary.note("given", subject.name)
    if subject.is_file():
        with subject.open("rb") as file:
            summary.note("sha256", hashlib.file_digest(file, "sha256").hexdigest())
    # npm wraps its tarballs in "package", and would ignore a setup.py in one.
    has_both = is_python_source(source) and (source / "package.json").is_file()
    if is_wheel(source):
        # pip would build anything but a wheel, and that runs the package's code.
        if not (subject.is_file() and subject.suffix == ".whl"):
            raise Unusable(f"{subject.name} is a wheel, but not a .whl file\n"
                           "  give it under its original name")
        ecosystems.prepare_python(subject, summary)
        return Prepared("wheel", ecosystems.project_of(subject))
    if is_python_source(source) and not (has_both and source.name == "package"):
        ecosystems.prepare_python(None, summary)
        return Prepared("source", str(source))
    return Prepared("npm", ecosystems.prepare_npm(source, False, summary))


def unpack_subject() -> tuple[Path, Path]:
    subject = find_subject("package")
    source = unpack(subject, SOURCE)
    if not source or not is_package(source):
        raise Unusable(f"{subject.name} is not an npm or Python package\n"
                       "  give a tarball, a wheel, or a folder with package.json, setup.py or "
                       "pyproject.toml")
    return subject, source


def prepare(unpacked: tuple[Path, Path] | None = None) -> None:
    """Leaves any problem for exercise(), since the profile may be given another command."""
    summary = Summary(shown=False)
    ecosystems.PROJECT.mkdir()
    try:
        if FETCHED.exists():
            prepared = prepare_fetched(summary)
        else:
            prepared = prepare_given(*(unpacked or unpack_subject()), summary)
        prepared.passed = summary.all_passed
    except Unusable as problem:
        prepared = Prepared("unusable", str(problem))
    PREPARED.write_text(json.dumps(asdict(prepared)))


def exercise() -> int:
    prepared = Prepared(**json.loads(PREPARED.read_bytes()))
    summary = Summary(shown=True)
    os.environ["PYTHONDONTWRITEBYTECODE"] = "1"
    if prepared.kind == "unusable":
        raise Unusable(prepared.subject)
    if prepared.kind == "npm":
        ecosystems.exercise_npm(prepared.subject, summary)
    else:
        ecosystems.rebuild_sources(summary)
        name = (prepared.subject if prepared.kind == "wheel"
                else ecosystems.install_source(Path(prepared.subject), summary))
        if name:
            ecosystems.exercise_python(name, summary)
    summary.note("what it did", "see the behaviour report; this summary is no verdict")
    return 0 if prepared.passed and summary.all_passed else 1


def main() -> int:
    if sys.argv[1:] == ["--prepare"]:
        prepare()
        return 0
    try:
        return exercise()
    except Unusable as problem:
        print(f"vet: {problem}", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())
