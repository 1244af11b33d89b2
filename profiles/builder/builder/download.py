"""Fills /out with one bundle's files. The host hashes them and writes the manifest.

Usage: download.py KIND WORD..., as voidseal fetch gives them.
"""
import base64
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Callable

IN, OUT = Path("/in"), Path("/out")
FILES, SOURCES = OUT / "files", OUT / "sources"
NPM_FILES = ("package.json", "package-lock.json")
# The earliest time that a zip file can hold. With it, a wheel built twice is the same wheel.
FIXED_TIME = "315532800"


def run(*argv: str | Path) -> None:
    subprocess.run(argv, check=True)


def download_pip(words: list[str]) -> None:
    """Source packages are built here, since offline their build tools would be missing."""
    os.environ["SOURCE_DATE_EPOCH"] = FIXED_TIME
    options = ["--disable-pip-version-check", "--no-input", "--no-cache-dir", "--progress-bar=off",
               "--retries=2"]
    if words[0] == "--sources":
        run("python3", "-m", "pip", "download", *options, "--dest", SOURCES, *words[1:])
        words = ["--no-deps", *map(str, SOURCES.iterdir())]
    run("python3", "-m", "pip", "wheel", *options, "--wheel-dir", FILES, *words)
    for wheel in SOURCES.glob("*.whl"):
        wheel.unlink()
    if SOURCES.exists() and not any(SOURCES.iterdir()):
        SOURCES.rmdir()
    # With its own pip, the bundle installs in the base image.
    (OUT / "tools").mkdir()
    for wheel in Path("/usr/share/python-wheels").glob("pip-*.whl"):
        shutil.copy(wheel, OUT / "tools")


def cached_tarball(integrity: str) -> Path | None:
    for entry in integrity.split():
        algorithm, _, encoded = entry.partition("-")
        digits = base64.b64decode(encoded).hex()
        path = Path("cache/_cacache/content-v2", algorithm, digits[:2], digits[2:4], digits[4:])
        if path.is_file():
            return path
    return None


def download_npm(words: list[str]) -> None:
    options = ["--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier",
               "--cache=cache", "--lockfile-version=3"]
    Path("package.json").write_text('{"name": "bundle", "private": true}\n')
    for name in NPM_FILES:
        if (IN / name).exists():
            shutil.copyfile(IN / name, name)
    if Path("package-lock.json").exists():
        run("npm", "ci", *options)
        if "packages" not in json.loads(Path("package-lock.json").read_bytes()):
            run("npm", "install", "--package-lock-only", *options)
    else:
        run("npm", "install", *options, *words)

    for place, package in json.loads(Path("package-lock.json").read_bytes())["packages"].items():
        # An optional package for another platform is listed, and not installed.
        if not place or package.get("inBundle") or not os.path.lexists(place):
            continue
        tarball = cached_tarball(package.get("integrity", ""))
        if not tarball:
            sys.exit(f"builder: {place} is not a tarball from a registry\n"
                     "  get a git dependency with voidseal fetch git, and a local one with --in")
        name = package.get("name") or place.rpartition("node_modules/")[2]
        stem = f"{name.replace('/', '+')}-{package['version']}"
        shutil.copyfile(tarball, FILES / f"{stem}.tgz")
    for name in NPM_FILES:
        shutil.copyfile(name, OUT / name)


def download_apt(words: list[str]) -> None:
    """What this image has is left out, as every other image has it too."""
    run("apt-get", "update", "--quiet", "--error-on=any", "-o", "Acquire::Languages=none")
    run("apt-get", "install", "--quiet", "--yes", "--download-only", "--no-install-recommends",
        *words)
    for package in Path("/var/cache/apt/archives").glob("*.deb"):
        shutil.copyfile(package, FILES / package.name)


def download_git(words: list[str]) -> None:
    """One commit and its tree, as a pack, so that git proves the pin wherever it is installed."""
    url, commit = words
    os.environ["GIT_TERMINAL_PROMPT"] = "0"
    run("git", "init", "--quiet", f"--object-format={'sha1' if len(commit) == 40 else 'sha256'}")
    if subprocess.run(["git", "fetch", "--quiet", "--depth=1", "--", url, commit]).returncode:
        print("builder: the server does not give that commit alone; fetching all branches and tags")
        run("git", "fetch", "--quiet", "--tags", "--", url, "+refs/heads/*:refs/remotes/origin/*")
    if subprocess.run(["git", "cat-file", "-t", commit], capture_output=True).stdout != b"commit\n":
        sys.exit(f"builder: {url} has no commit {commit}\n  git ls-remote URL lists some")
    objects = subprocess.run(["git", "rev-list", "--objects", "--no-walk", commit],
                             stdout=subprocess.PIPE, check=True).stdout
    with open(FILES / "commit.pack", "wb") as pack:
        # These two make the pack the same however the server had packed it.
        subprocess.run(["git", "pack-objects", "--quiet", "--stdout", "--threads=1",
                        "--no-reuse-object"], input=objects, stdout=pack, check=True)


def download_file(words: list[str]) -> None:
    url, _sha256, name = words
    run("curl", "--fail", "--silent", "--show-error", "--location", "--globoff", "--retry", "2",
        "--output", FILES / name, "--url", url)


DOWNLOADERS: dict[str, Callable[[list[str]], None]] = {
    "pip": download_pip, "npm": download_npm, "apt": download_apt, "git": download_git,
    "file": download_file}


def main() -> None:
    if len(sys.argv) < 2 or sys.argv[1] not in DOWNLOADERS:
        sys.exit("builder: this profile is not run by hand\n  see voidseal fetch --help")
    kind = sys.argv[1]
    # The stdout of voidseal fetch is for the bundle's id alone.
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    os.chdir(tempfile.mkdtemp())
    FILES.mkdir()
    try:
        DOWNLOADERS[kind](sys.argv[2:])
    except subprocess.CalledProcessError as failure:
        sys.exit(f"builder: {failure.cmd[0]} ended with status {failure.returncode}")
    if not any(FILES.iterdir()):
        sys.exit("builder: there was nothing to download\n"
                 "  the list is empty, or the base image has all of it already")
    if kind != "file":
        shutil.copyfile(Path(__file__).with_name("install.py"), OUT / "install")
        (OUT / "install").chmod(0o755)


if __name__ == "__main__":
    main()
