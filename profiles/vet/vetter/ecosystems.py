"""Installs and exercises a package of each kind, with no network.

What a prepare_ function does is left out of the trace, so it must run none of a package's code.
Each returns the package's name, for its exercise_ function.
"""
import json
import re
import shutil
import sys
import tempfile
import venv
from importlib.metadata import Distribution, distributions
from pathlib import Path
from typing import Any

from subject import Unusable, bundles_of
from summary import Summary

PROJECT = Path("/work/project")
MODULES = PROJECT / "node_modules"
ENVIRONMENT = PROJECT / "venv"
PYTHON = ENVIRONMENT / "bin/python"
MOST_TRIED = 10
# So that the installers' own files are not taken for the package's writes outside its folder.
NPM_HOUSEKEEPING = {"npm_config_cache": "/work/npm-cache", "npm_config_logs_max": "0"}
PIP_OPTIONS = ["--no-index", "--no-deps", "--no-cache-dir", "--disable-pip-version-check"]
PIP_INSTALL = ["install", "--no-compile", "--ignore-installed", *PIP_OPTIONS]
# pip, unable to import anything that it has just installed.
ISOLATED_PIP = ("import runpy, sys; sys.path = [p for p in sys.path if not p.startswith("
                "sys.prefix)]; runpy.run_module('pip', run_name='__main__')")


def require(program: str, kind: str, pack: str) -> None:
    if not shutil.which(program):
        raise Unusable(f"it is {kind} package, and this image has no {program}\n"
                       f"  add --pack {pack}")


def try_commands(commands: list[Path], summary: Summary) -> None:
    for command in commands[:MOST_TRIED]:
        summary.step(f"{command.name} --help", [command, "--help"], PROJECT, needed=False)


def read_manifest(source: Path) -> dict[str, Any]:
    try:
        manifest = json.loads((source / "package.json").read_bytes())
    except (OSError, ValueError) as error:
        raise Unusable(f"its package.json is not JSON: {error}\n  npm would refuse it") from error
    if not isinstance(manifest, dict) or not re.fullmatch(
            r"(@\w[\w.~-]*/)?\w[\w.~-]*", str(manifest.get("name", ""))):
        raise Unusable("its package.json has no valid name\n  npm would refuse it")
    return manifest


def section(manifest: dict[str, Any], key: str) -> dict[str, Any]:
    value = manifest.get(key)
    return value if isinstance(value, dict) else {}


def put_in_place(source: Path) -> str:
    """`npm install` would stop at a missing dependency."""
    name = str(read_manifest(source)["name"])
    home = MODULES / name
    shutil.rmtree(home, ignore_errors=True)
    home.parent.mkdir(parents=True, exist_ok=True)
    source.rename(home)
    return name


def prepare_npm(source: Path, is_bundle: bool, summary: Summary) -> str:
    require("npm", "an npm", "npm")
    wanted: dict[str, Any] = {}
    # Each replaces the one before.
    for bundle in sorted(bundles_of("npm"), key=lambda bundle: bundle == source):
        wanted = section(json.loads((bundle / "package.json").read_bytes()), "dependencies")
        summary.step(f"unpack the bundle {bundle.name}", [bundle / "install", PROJECT], PROJECT,
                     True, npm_config_ignore_scripts="true", **NPM_HOUSEKEEPING)
    if is_bundle and not summary.all_passed:
        raise Unusable("npm could not unpack it\n  the reason is above")
    name = next(iter(wanted)) if is_bundle else put_in_place(source)
    (PROJECT / "package.json").write_text(
        json.dumps({"dependencies": dict.fromkeys([*wanted, name], "*")}))

    home = MODULES / name
    manifest = read_manifest(home)
    summary.note("package", f"{manifest['name']} {manifest.get('version', '')} (npm)")
    for hook, script in section(manifest, "scripts").items():
        if hook in ("preinstall", "install", "postinstall"):
            summary.note(f"{hook} script", script)
    summary.note_missing([needed for needed in section(manifest, "dependencies") if not any(
        (folder / needed).exists() for folder in (MODULES, home / "node_modules"))])
    return name


def exercise_npm(name: str, summary: Summary) -> None:
    home = MODULES / name
    has_entry = read_manifest(home).keys() & {"main", "exports"} or (home / "index.js").exists()
    summary.step("install", ["npm", "rebuild", "--offline", "--foreground-scripts",
                             "--no-update-notifier"], PROJECT, True, **NPM_HOUSEKEEPING)
    if has_entry:
        summary.step(f"import {name}", ["node", "--eval", "import(process.argv[1])", name], PROJECT)
    try_commands([link for link in sorted(MODULES.glob(".bin/*"))
                  if link.resolve().is_relative_to(home)], summary)


def site_packages() -> Path:
    return next(ENVIRONMENT.glob("lib/*/site-packages"))


def normalised(name: str) -> str:
    return re.sub(r"[-_.]+", "_", name).lower()


def project_of(wheel: Path) -> str:
    return normalised(wheel.name.partition("-")[0])


def prepare_python(wheel: Path | None, summary: Summary) -> None:
    """A bundle's own installer is not used, since source packages ran where it was made."""
    require("pip", "a Python", "pypi")
    venv.create(ENVIRONMENT, system_site_packages=True, symlinks=True)
    bundled = [path for bundle in bundles_of("pip") for path in sorted(bundle.glob("files/*.whl"))]
    wheels = {project_of(path): path for path in [*bundled, *filter(None, [wheel])]}
    # In one call, as Python would run an installed .pth file at the start of a second.
    if wheels:
        summary.step("install" if wheel else "install the bundles",
                     [PYTHON, "-I", "-c", ISOLATED_PIP, *PIP_INSTALL, *wheels.values()], PROJECT)


def run_pip(step: str, words: list[str | Path], summary: Summary) -> bool:
    with tempfile.TemporaryDirectory(dir="/work") as folder:
        return summary.step(step, [PYTHON, "-m", "pip", *words, "--no-build-isolation"], PROJECT,
                            True, TMPDIR=folder)


def install_source(source: Path, summary: Summary) -> str | None:
    """Returns its name, if it installs."""
    if not run_pip("install", [*PIP_INSTALL, source], summary):
        return None
    newest = max(site_packages().glob("*-info"), key=lambda path: path.stat().st_mtime_ns)
    return Distribution.at(newest).name


def rebuild_sources(summary: Summary) -> None:
    """A bundle's wheels were built where nothing was traced."""
    for bundle in bundles_of("pip"):
        for archive in sorted(bundle.glob("sources/*")):
            run_pip(f"build {archive.name}",
                    ["wheel", *PIP_OPTIONS, "--wheel-dir=/work/wheels", archive], summary)


def top_modules(package: Distribution) -> list[str]:
    return sorted({path.parts[0].split(".")[0] for path in package.files or []
                   if path.suffix in (".py", ".so") and path.parts[0] != ".."})


def unmet_requirements(package: Distribution) -> list[str]:
    """By name only, and leaving out those that have a condition."""
    names = [re.split(r"[^\w.-]", line)[0] for line in package.requires or [] if ";" not in line]
    return [name for name in names
            if not list(distributions(name=name, path=[str(site_packages()), *sys.path]))]


def exercise_python(name: str, summary: Summary) -> None:
    package = next(iter(distributions(name=name, path=[str(site_packages())])), None)
    if not package:
        summary.note("package", f"{name} is not installed")
        summary.all_passed = False
        return
    summary.note("package", f"{package.name} {package.version} (Python)")
    summary.note_missing(unmet_requirements(package))
    for path in package.files or []:
        if path.suffix == ".pth":
            summary.note("runs at every start", path)
    for module in top_modules(package)[:MOST_TRIED]:
        summary.step(f"import {module}",
                     [PYTHON, "-c", "import sys; __import__(sys.argv[1])", module], PROJECT)
    try_commands([ENVIRONMENT / "bin" / entry.name
                  for entry in package.entry_points.select(group="console_scripts")], summary)
