"""Lays out node_modules as npm would, and finds what it lacks. Runs none of a package's code."""
import contextlib
import json
import os
import re
import shutil
import subprocess
import tarfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from subject import PROJECT, Unusable, bundles_of, require
from summary import Summary

MODULES = PROJECT / "node_modules"
STAGING = Path("/work/npm-source")
TARBALL = Path("/work/npm-source.tgz")  # npm reads a name as a URL, where some characters differ
# So that npm's own files are not taken for the package's writes outside its folder.
HOUSEKEEPING = {"npm_config_cache": "/work/npm-cache", "npm_config_logs_max": "0",
                "npm_config_update_notifier": "false", "NODE_DISABLE_COMPILE_CACHE": "1"}
PLATFORM = {"os": "linux", "cpu": "x64", "libc": "glibc"}
VALID_NAME = r"(@\w[\w.~-]*/)?\w[\w.~-]*"
INSTALL_HOOKS = ("preinstall", "install", "postinstall")
# npm runs these too, for what it installs from git or from a folder.
BUILD_HOOKS = ("prepublish", "preprepare", "prepare", "postprepare")
ROLES = {"optional": "an optional dependency", "peer": "a peer dependency"}
ORIGINS = {"git": "from git", "remote": "from a URL", "file": "from a path",
           "directory": "from a path", "unknown": "from an unknown place"}


@dataclass
class NpmPlan:
    name: str
    checkouts: list[str]  # the names of the packages whose BUILD_HOOKS are run


@dataclass
class Edge:
    owner: str
    place: str  # the owner's folder, from PROJECT
    name: str
    spec: str
    type: str  # prod, optional, peer or peerOptional
    kind: str  # one of ORIGINS, or version, range or tag
    target: str  # the folder that the name leads to, if any
    valid: bool
    bundled: bool


def ask_npm(*words: str | Path) -> Any:
    script, npm = Path(__file__).with_name("ask_npm.js"), str(shutil.which("npm"))
    result = subprocess.run(["node", script, npm, *words], capture_output=True, errors="replace",
                            env=os.environ | HOUSEKEEPING)
    if result.returncode:
        raise Unusable(f"npm cannot read it: {result.stderr.strip()}\n  check that it is whole")
    return json.loads(result.stdout)


def read_manifest(folder: Path) -> dict[str, Any]:
    try:
        manifest = json.loads((folder / "package.json").read_text("utf-8-sig", "replace"))
    except (OSError, ValueError) as error:
        raise Unusable(f"its package.json is not JSON: {error}\n  npm would refuse it") from error
    return manifest if isinstance(manifest, dict) else {}


def section(manifest: dict[str, Any], key: str) -> dict[str, Any]:
    value = manifest.get(key)
    return value if isinstance(value, dict) else {}


def is_npm_archive(subject: Path) -> bool:
    for mode in ("r:gz", "r:"):
        with contextlib.suppress(OSError, tarfile.TarError), tarfile.open(subject, mode):
            return True
    return False


def stage(subject: Path, source: Path) -> bool:
    """Whether npm could install it. If so, what npm would see is in STAGING."""
    has_manifest = (source / "package.json").is_file()
    if has_manifest:
        require("npm", "an npm", "npm")
    # npm drops the first folder of each path, whatever its name and however many there are.
    if is_npm_archive(subject) and shutil.which("npm"):
        TARBALL.symlink_to(subject)
        ask_npm("extract", TARBALL, STAGING)
        if (STAGING / "package.json").is_file():
            return True
        shutil.rmtree(STAGING, ignore_errors=True)
    if has_manifest:
        shutil.copytree(source, STAGING, symlinks=True)
    return has_manifest


def put_in_place(lock: dict[str, Any]) -> str:
    """`npm install` would stop at a missing dependency."""
    name = str(read_manifest(STAGING).get("name") or "")
    # A tarball with no name of its own installs under any that is given to it.
    name = name if re.fullmatch(VALID_NAME, name) else "unnamed"
    home, nested = MODULES / name, STAGING / "node_modules"
    if nested.exists() or nested.is_symlink():
        for place in [place for place in lock if place.startswith(f"node_modules/{name}/")]:
            del lock[place]
    elif (home / "node_modules").exists():
        (home / "node_modules").rename(nested)
    shutil.rmtree(home, ignore_errors=True)
    home.parent.mkdir(parents=True, exist_ok=True)
    STAGING.rename(home)
    return name


def check_out(edges: list[Edge], summary: Summary) -> dict[str, str]:
    """The git dependencies whose commits are in bundles: each one's name, and its commit."""
    placed = {}
    for bundle in bundles_of("git"):
        commit = json.loads((bundle / "manifest.json").read_bytes())["request"][1]
        for name in {edge.name for edge in edges if edge.kind == "git" and
                     edge.spec.endswith(f"#{commit}") and re.fullmatch(VALID_NAME, edge.name)}:
            if not (MODULES / name).exists() and summary.step(
                    f"unpack the bundle {bundle.name}", [bundle / "install", MODULES / name]):
                placed[name] = commit
    return placed


def is_for_another_platform(edge: Edge, lock: dict[str, Any]) -> bool:
    places = (str(folder / "node_modules" / edge.name)
              for folder in (Path(edge.place), *Path(edge.place).parents))
    entry: dict[str, Any] = next((lock[place] for place in places if place in lock), {})
    for key, ours in PLATFORM.items():
        listed = entry.get(key) or []
        listed = [listed] if isinstance(listed, str) else listed
        allowed = [word for word in listed if not word.startswith("!") and word != "any"]
        if f"!{ours}" in listed or (allowed and ours not in allowed):
            return True
    return False


def is_supplied(edge: Edge, lock: dict[str, Any], plan: NpmPlan, commits: dict[str, str]) -> bool:
    """A folder of the right name is not enough: npm would fetch over one that a tarball brought."""
    if edge.bundled or not edge.target:
        return edge.bundled or edge.type == "peerOptional"
    if edge.kind == "git":
        return edge.name in commits and edge.spec.endswith(f"#{commits[edge.name]}")
    if edge.kind in ORIGINS:
        return bool(lock.get(edge.target, {}).get("resolved") == edge.spec)
    is_known = edge.target in lock or edge.target == f"node_modules/{plan.name}"
    return is_known and (edge.valid or edge.kind == "tag")


def note_gaps(edges: list[Edge], lock: dict[str, Any], summary: Summary) -> None:
    elsewhere = []
    # What comes from no registry is the least usual, so it leads.
    for edge in sorted(edges, key=lambda edge: edge.kind not in ORIGINS):
        if edge.type == "optional" and not edge.target and is_for_another_platform(edge, lock):
            elsewhere.append(edge.name)
            continue
        origin = f", {ORIGINS[edge.kind]}" if edge.kind in ORIGINS else ""
        summary.not_run(f"{edge.name}@{edge.spec}",
                        f"{ROLES.get(edge.type, 'a dependency')} of {edge.owner}{origin}")
    if elsewhere:
        summary.note("for other platforms", f"{len(elsewhere)}: {', '.join(elsewhere)}")


def note_scripts(plan: NpmPlan, summary: Summary) -> None:
    manifest = read_manifest(MODULES / plan.name)
    hooks = INSTALL_HOOKS + (BUILD_HOOKS if plan.name in plan.checkouts else ())
    summary.note("package", f"{plan.name} {manifest.get('version', '')} (npm)")
    for hook, script in section(manifest, "scripts").items():
        if hook in hooks:
            summary.note(f"{hook} script", script)


def note_build_tools(name: str, lock: dict[str, Any], summary: Summary) -> None:
    """To build a checkout, npm first installs its devDependencies."""
    try:
        manifest = read_manifest(MODULES / name)
    except Unusable:
        return summary.not_run(name, "its commit has no readable package.json")
    if section(manifest, "scripts").keys() & {*INSTALL_HOOKS, *BUILD_HOOKS, "build", "prepack"}:
        for tool, spec in section(manifest, "devDependencies").items():
            if f"node_modules/{tool}" not in lock:
                summary.not_run(f"{tool}@{spec}", f"a development dependency of {name}")


def prepare_npm(fetched: Path | None, is_checkout: bool, summary: Summary) -> NpmPlan:
    """The package is the one that the bundle `fetched` was made for, or else is in STAGING."""
    require("npm", "an npm", "npm")
    wanted: dict[str, Any] = {}
    lock: dict[str, Any] = {}
    # Each replaces the one before.
    for bundle in sorted(bundles_of("npm"), key=lambda bundle: bundle == fetched):
        wanted = section(read_manifest(bundle), "dependencies")
        lock = json.loads((bundle / "package-lock.json").read_bytes())["packages"]
        summary.step(f"unpack the bundle {bundle.name}", [bundle / "install", PROJECT],
                     env={"npm_config_ignore_scripts": "true"} | HOUSEKEEPING)
    if fetched and not summary.all_passed:
        raise Unusable("npm could not unpack it\n  the reason is above")
    name = next(iter(wanted)) if fetched else put_in_place(lock)
    (PROJECT / "package.json").write_text(
        json.dumps({"dependencies": dict.fromkeys([*wanted, name], "*")}))
    # With it, npm would take the registry's word for which packages have scripts.
    (MODULES / ".package-lock.json").unlink(missing_ok=True)

    commits: dict[str, str] = {}
    while True:
        edges = [Edge(**edge) for edge in ask_npm("edges", PROJECT)]
        if not (placed := check_out(edges, summary)):
            break
        commits |= placed
    plan = NpmPlan(name, [*commits, *([name] if is_checkout else [])])
    note_scripts(plan, summary)
    note_gaps([edge for edge in edges if not is_supplied(edge, lock, plan, commits)], lock, summary)
    for checkout in plan.checkouts:
        note_build_tools(checkout, lock, summary)
    return plan
