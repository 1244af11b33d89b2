"""Installs and exercises a Python package.

What prepare_python() does is left out of the trace, so it must run none of a package's code.
"""
import os
import re
import tempfile
import tomllib
import venv
from dataclasses import dataclass
from importlib.metadata import Distribution, distributions
from pathlib import Path

from subject import PROJECT, bundles_of, require
from summary import MOST_TRIED, Summary

ENVIRONMENT = PROJECT / "venv"
PYTHON = ENVIRONMENT / "bin/python"
BUILDS, WHEELS = Path("/work/builds"), Path("/work/wheels")
PIP_OPTIONS = ["--no-index", "--no-deps", "--no-cache-dir", "--disable-pip-version-check"]
PIP_INSTALL = ["install", "--no-compile", "--ignore-installed", *PIP_OPTIONS]
# pip, unable to import anything that it has just installed.
ISOLATED_PIP = ("import runpy, sys; sys.path = [p for p in sys.path if not p.startswith("
                "sys.prefix)]; runpy.run_module('pip', run_name='__main__')")
DEBIANS_OWN = {"setuptools", "wheel"}


@dataclass
class PythonPlan:
    requirement: str = ""  # the name and extras of a wheel, or of what was fetched
    source: str = ""  # or else the folder to build


def site_packages(environment: Path = ENVIRONMENT) -> Path:
    return next(environment.glob("lib/*/site-packages"))


def name_in(text: str) -> str:
    """The project that a requirement names."""
    return re.sub(r"[-_.]+", "_", re.split(r"[^\w.-]", text.strip())[0]).lower()


def project_of(wheel: Path) -> str:
    return name_in(wheel.name.partition("-")[0])


def installed(name: str) -> Distribution | None:
    return next(iter(distributions(name=name, path=[str(site_packages())])), None)


def sources() -> dict[str, Path]:
    return {path.name: path for bundle in bundles_of("pip")
            for path in sorted(bundle.glob("sources/*"))}


def make_environment(folder: Path, wheels: list[Path], step: str, summary: Summary) -> None:
    venv.create(folder, system_site_packages=True, symlinks=True)
    # In one call, as Python would run an installed .pth file at the start of a second.
    if wheels:
        summary.step(step, [folder / "bin/python", "-I", "-c", ISOLATED_PIP, *PIP_INSTALL, *wheels])
    for package in distributions(path=[str(site_packages(folder))]):
        for path in package.files or []:
            place = Path(os.path.normpath(str(path.locate())))
            if not place.is_relative_to(folder):
                summary.not_run(str(place), f"{package.name} installs it outside its environment")


def note_unmet(requirements: list[str], role: str, summary: Summary) -> None:
    """Follows them down through what is installed."""
    # Not at the top: detonate's image has no pip.
    from pip._vendor.packaging.requirements import InvalidRequirement, Requirement

    waiting, seen = [(line, role, {""}) for line in requirements], set()
    while waiting:
        line, role, extras = waiting.pop(0)
        try:
            wanted = Requirement(line)
        except InvalidRequirement:
            summary.not_run(line, role)
            continue
        if line in seen or (wanted.marker and not any(
                wanted.marker.evaluate({"extra": extra}) for extra in extras)):
            continue
        seen.add(line)
        package = installed(wanted.name)
        if wanted.url:
            summary.not_run(line, f"{role}, from a URL")
        elif not package or not wanted.specifier.contains(package.version, prereleases=True):
            summary.not_run(line, role)
        else:
            waiting += [(needed, f"a dependency of {package.name}", {"", *wanted.extras})
                        for needed in package.requires or []]


def build_requirements(source: Path) -> list[str]:
    try:
        settings = tomllib.loads((source / "pyproject.toml").read_text())
        return [str(line) for line in settings["build-system"]["requires"]]
    except (OSError, ValueError, KeyError, TypeError):
        return []  # pip then uses setuptools, or says what is wrong


def prepare_python(plan: PythonPlan, wheel: Path | None, summary: Summary) -> PythonPlan:
    """A bundle's own installer is not used, since source packages ran where it was made."""
    require("pip", "a Python", "pypi")
    bundled = [path for bundle in bundles_of("pip") for path in sorted(bundle.glob("files/*.whl"))]
    wheels = {project_of(path): path for path in [*bundled, *filter(None, [wheel])]}
    make_environment(ENVIRONMENT, list(wheels.values()),
                     "install" if wheel else "install the bundles", summary)
    for name, archive in sources().items():
        tools = sorted(archive.parent.parent.joinpath("build", name).glob("*"))
        make_environment(BUILDS / name, [path for path in tools if path.suffix == ".whl"],
                         f"install what builds {name}", summary)
        for path in tools:
            if path.suffix != ".whl":
                summary.not_run(path.name, f"a build requirement of {name}, with no wheel")
    for bundle in bundles_of("pip"):
        for name in (bundle / "built").read_text().split() if (bundle / "built").exists() else []:
            summary.not_run(f"the build of {name}", "its bundle was fetched without --sources")
    if plan.source:
        note_unmet([line for line in build_requirements(Path(plan.source))
                    if name_in(line) not in DEBIANS_OWN or "@" in line],
                   "a build requirement", summary)
    return plan


def run_pip(step: str, python: Path, words: list[str | Path], summary: Summary) -> bool:
    with tempfile.TemporaryDirectory(dir="/work") as folder:
        return summary.step(step, [python, "-m", "pip", *words, "--no-build-isolation"], env={
            "TMPDIR": folder, "PATH": f"{python.parent}:{os.environ['PATH']}"})


def install_sources(summary: Summary) -> None:
    """Each is built among its own build requirements, as pip would have it."""
    for name, archive in sources().items():
        run_pip(f"build {name}", BUILDS / name / "bin/python",
                ["wheel", *PIP_OPTIONS, "--wheel-dir", WHEELS, archive], summary)
    if wheels := sorted(WHEELS.glob("*.whl")):
        run_pip("install what was built", PYTHON, [*PIP_INSTALL, *wheels], summary)


def install_folder(source: Path, summary: Summary) -> str:
    """Returns its name, if it installs."""
    if not run_pip("install", PYTHON, [*PIP_INSTALL, source], summary):
        summary.not_run("its dependencies", "they are unknown, since it did not build")
        return ""
    newest = max(site_packages().glob("*-info"), key=lambda path: path.stat().st_mtime_ns)
    return Distribution.at(newest).name


def top_modules(package: Distribution) -> list[str]:
    return sorted({path.parts[0].split(".")[0] for path in package.files or []
                   if path.suffix in (".py", ".so") and path.parts[0] != ".."})


def exercise_python(plan: PythonPlan, summary: Summary) -> None:
    install_sources(summary)
    requirement = plan.requirement or install_folder(Path(plan.source), summary)
    if not requirement:
        return
    note_unmet([requirement], "it did not install", summary)
    if not (package := installed(name_in(requirement))):
        summary.all_passed = False
        return
    summary.note("package", f"{package.name} {package.version} (Python)")
    for path in package.files or []:
        if path.suffix == ".pth":
            summary.note("runs at every start", path)
    for module in top_modules(package)[:MOST_TRIED]:
        summary.step(f"import {module}",
                     [PYTHON, "-c", "import sys; __import__(sys.argv[1])", module])
    summary.try_commands([ENVIRONMENT / "bin" / entry.name
                          for entry in package.entry_points.select(group="console_scripts")])
