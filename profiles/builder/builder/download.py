"""Fills /out with one bundle's files. The host hashes them and writes the manifest.

Usage: download.py KIND [OPTION...] WORD..., as voidseal fetch gives them.

  --sources    pip: keep source archives and their build requirements, and build no wheel
  --or-alone   pip and npm: where the one package's dependencies cannot be had, take it alone
"""
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Callable

from download_cargo import download_cargo
from download_go import download_go
from download_npm import download_npm
from download_pip import SOURCES, download_pip
from places import FILES, OUT, run

OPTIONS = ("--sources", "--or-alone")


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


def download(kind: str, arguments: list[str]) -> None:
    options = {word for word in arguments if word in OPTIONS}
    words = [word for word in arguments if word not in OPTIONS]
    if kind in RESOLVERS:
        RESOLVERS[kind](words, options)
    else:
        DOWNLOADERS[kind](arguments)


RESOLVERS = {"pip": download_pip, "npm": download_npm}
DOWNLOADERS: dict[str, Callable[[list[str]], None]] = {
    "apt": download_apt, "git": download_git, "file": download_file,
    "go": download_go, "cargo": download_cargo}


def main() -> None:
    if len(sys.argv) < 2 or sys.argv[1] not in {*RESOLVERS, *DOWNLOADERS}:
        sys.exit("builder: this profile is not run by hand\n  see voidseal fetch --help")
    kind = sys.argv[1]
    # The stdout of voidseal fetch is for the bundle's id alone.
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    os.chdir(tempfile.mkdtemp())
    FILES.mkdir()
    try:
        download(kind, sys.argv[2:])
    except subprocess.CalledProcessError as failure:
        sys.exit(f"builder: {failure.cmd[0]} ended with status {failure.returncode}")
    if not any(FILES.iterdir()) and not SOURCES.exists():
        sys.exit("builder: there was nothing to download\n"
                 "  the list is empty, or the base image has all of it already")
    if not any(FILES.iterdir()):
        FILES.rmdir()
    if kind != "file":
        shutil.copyfile(Path(__file__).with_name("install.py"), OUT / "install")
        (OUT / "install").chmod(0o755)


if __name__ == "__main__":
    main()
