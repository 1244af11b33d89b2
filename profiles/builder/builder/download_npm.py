"""Fills a bundle with npm tarballs, and a lock file that names each by its hash."""
import base64
import filecmp
import hashlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from places import FILES, IN, OUT, run

LIST, LOCK = Path("package.json"), Path("package-lock.json")
CACHE = Path("cache/_cacache")
# npm 10 runs a git dependency's prepare script in spite of --ignore-scripts.
OPTIONS = ["--ignore-scripts", "--git=false", "--no-audit", "--no-fund", "--no-update-notifier",
           f"--cache={CACHE.parent}", "--lockfile-version=3"]
NOT_REGISTRY = "get a git dependency with voidseal fetch git, and a local one with --in"


def cached_by_hash(integrity: str) -> Path | None:
    for entry in integrity.split():
        algorithm, _, encoded = entry.partition("-")
        digits = base64.b64decode(encoded).hex()
        path = CACHE / "content-v2" / algorithm / digits[:2] / digits[2:4] / digits[4:]
        if path.is_file():
            return path
    return None


def cached_by_address(address: str) -> Path | None:
    """npm asks the configured registry for a path that a lock file has at the public one."""
    records = [json.loads(line.partition("\t")[2]) for index in CACHE.glob("index-v5/*/*/*")
               for line in index.read_text().splitlines() if line]
    for ending in (address, urlsplit(address).path):
        for record in records:
            if record["key"].endswith(ending) and record.get("integrity"):
                return cached_by_hash(record["integrity"])
    return None


def pack(spec: str) -> tuple[Path, dict[str, Any]]:
    """The tarball as its registry has it, and npm's description of it."""
    output = subprocess.run(["npm", "pack", "--json", *OPTIONS, "--", spec], check=True,
                            stdout=subprocess.PIPE).stdout
    described, = json.loads(output)
    return Path(described["filename"]), described


def keep(tarball: Path, name: str, entry: dict[str, Any]) -> None:
    digest = hashlib.sha512(tarball.read_bytes())
    entry["integrity"] = f"sha512-{base64.b64encode(digest.digest()).decode()}"
    path = FILES / f"{name}-{entry.get('version', '')}.tgz".replace("/", "+")
    if path.exists() and not filecmp.cmp(path, tarball, shallow=False):
        path = path.with_stem(f"{path.stem}-{digest.hexdigest()[:8]}")
    shutil.copyfile(tarball, path)


def keep_installed(place: str, entry: dict[str, Any]) -> None:
    name = entry.get("name") or place.rpartition("node_modules/")[2]
    address = entry.get("resolved", "")
    if entry.get("link") or "node_modules/" not in place or not (
            address == "" or address.startswith(("http://", "https://"))):
        sys.exit(f"builder: {place} is not a tarball from a registry\n  {NOT_REGISTRY}")
    tarball = cached_by_hash(entry.get("integrity", "")) or (
        cached_by_address(address) if address else None)
    keep(tarball or pack(address or f"{name}@{entry['version']}")[0], name, entry)


def forget_unfetched(packages: dict[str, Any]) -> None:
    """npm passes over an optional dependency that it cannot get, and would try again offline."""
    for place, entry in packages.items():
        for name, spec in list(entry.get("optionalDependencies", {}).items()) if place else []:
            if not any(str(folder / "node_modules" / name) in packages
                       for folder in (Path(place), *Path(place).parents)):
                print(f"builder: left out {name}@{spec}, an optional dependency of {place}: "
                      "it could not be fetched", file=sys.stderr)
                del entry["optionalDependencies"][name]
                entry.get("dependencies", {}).pop(name, None)


def resolve(words: list[str]) -> dict[str, Any]:
    if LOCK.exists():
        run("npm", "ci", *OPTIONS)
        if "packages" not in json.loads(LOCK.read_bytes()):
            run("npm", "install", "--package-lock-only", *OPTIONS)
    else:
        run("npm", "install", *OPTIONS, *words)

    lock: dict[str, Any] = json.loads(LOCK.read_bytes())
    for place, entry in lock["packages"].items():
        # The lock file has what a shrinkwrap chose. Read again, it would send npm to the network.
        entry.pop("hasShrinkwrap", None)
        # An optional package for another platform is listed, and not installed.
        if place and not entry.get("inBundle") and os.path.lexists(place):
            keep_installed(place, entry)
    forget_unfetched(lock["packages"])
    return lock


def take_alone(spec: str) -> dict[str, Any]:
    print(f"builder: npm cannot install {spec}; trying it without its dependencies",
          file=sys.stderr)
    tarball, described = pack(spec)
    name, entry = described["name"], {"version": described["version"]}
    keep(tarball, name, entry)
    project = {"name": "bundle", "dependencies": {name: entry["version"]}}
    LIST.write_text(json.dumps(project))
    return {"lockfileVersion": 3, "packages": {"": project, f"node_modules/{name}": entry}}


def download_npm(words: list[str], options: set[str]) -> None:
    LIST.write_text('{"name": "bundle", "private": true}\n')
    for path in (LIST, LOCK):
        if (IN / path).exists():
            shutil.copyfile(IN / path, path)
    try:
        lock = resolve(words)
    except subprocess.CalledProcessError:
        if "--or-alone" not in options:
            print(f"builder: if npm's error is about git or a path, {NOT_REGISTRY}",
                  file=sys.stderr)
            raise
        lock = take_alone(words[-1])
    shutil.copyfile(LIST, OUT / LIST)
    (OUT / LOCK).write_text(json.dumps(lock, indent=2) + "\n")
