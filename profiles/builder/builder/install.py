#!/usr/bin/python3
"""Installs the bundle that this file is part of, with no network.

Usage: install [DIR]

  pip   for this user (for everyone as root), or into a virtual environment at DIR
  npm   as node_modules in DIR, or in the current folder
  apt   into the system; needs root
  git   as a checkout in DIR, or in the current folder
"""
import base64
import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

BUNDLE = Path(__file__).resolve().parent
FILES = sorted((BUNDLE / "files").glob("*"))


def run(*argv: str | Path, cwd: str | Path = ".") -> None:
    subprocess.run(argv, check=True, cwd=cwd, stdin=subprocess.DEVNULL, stdout=sys.stderr)


def install_pip(target: Path | None) -> None:
    if (BUNDLE / "sources").exists():
        sys.exit("install: this bundle has source archives, which only vet builds\n"
                 "  fetch it again without --sources")
    python: str | Path = sys.executable
    where = ["--break-system-packages", *(["--user"] if os.getuid() else [])]
    if target:
        python, where = target / "bin/python", []
        if not python.exists():
            run(sys.executable, "-m", "venv", "--without-pip", target)
    run(python, next(BUNDLE.glob("tools/pip-*.whl")) / "pip", "install", "--quiet", "--no-index",
        "--no-deps", "--no-compile", "--disable-pip-version-check", "--root-user-action=ignore",
        *where, *FILES)


def integrities(tarball: Path) -> list[str]:
    data = tarball.read_bytes()
    return [f"{name}-{base64.b64encode(hashlib.new(name, data).digest()).decode()}"
            for name in ("sha512", "sha1")]


def install_npm(target: Path) -> None:
    """npm works beside the project, on a lock file that points into the bundle."""
    if not shutil.which("npm"):
        sys.exit("install: this image has no npm\n  add --pack npm to the run")
    tarballs = {integrity: path for path in FILES for integrity in integrities(path)}
    lock = json.loads((BUNDLE / "package-lock.json").read_bytes())
    for package in lock["packages"].values():
        for integrity in tarballs.keys() & package.get("integrity", "").split():
            package["resolved"] = f"file:{tarballs[integrity]}"
    project = json.loads((BUNDLE / "package.json").read_bytes())
    project.pop("scripts", None)  # they need the project's own files
    target.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".install-", dir=target) as folder:
        Path(folder, "package.json").write_text(json.dumps(project))
        Path(folder, "package-lock.json").write_text(json.dumps(lock))
        run("npm", "ci", "--offline", "--no-audit", "--no-fund", "--no-update-notifier", cwd=folder)
        shutil.rmtree(target / "node_modules", ignore_errors=True)
        Path(folder, "node_modules").rename(target / "node_modules")


def install_apt(target: Path | None) -> None:
    if target:
        sys.exit("install: Debian packages go into the system\n  leave out the folder")
    if os.getuid():
        sys.exit("install: Debian packages need root\n  add --root to the run")
    os.environ["DEBIAN_FRONTEND"] = "noninteractive"
    run("apt-get", "install", "-qq", "--no-install-recommends", "-o", "APT::Sandbox::User=root",
        "-o", "Dpkg::Use-Pty=false", *FILES)


def install_git(target: Path, url: str, commit: str) -> None:
    if (target / ".git").exists():
        sys.exit(f"install: {target.resolve()} is a repository already\n  name another folder")
    run("git", "init", "--quiet", f"--object-format={'sha1' if len(commit) == 40 else 'sha256'}",
        "--", target)
    # Root may be installing into the folder of the guest's ordinary user.
    os.environ["GIT_DIR"] = str(target / ".git")
    (target / ".git/shallow").write_text(commit + "\n")
    with open(BUNDLE / "files/commit.pack", "rb") as pack:
        subprocess.run(["git", "index-pack", "--stdin"], stdin=pack, stdout=subprocess.DEVNULL,
                       cwd=target, check=True)
    run("git", "remote", "add", "origin", url, cwd=target)
    run("git", "checkout", "--quiet", "--detach", commit, cwd=target)


def main() -> None:
    if len(sys.argv) > 2 or any(word.startswith("-") for word in sys.argv[1:]):
        print(__doc__, end="")
        sys.exit(0 if sys.argv[1] in ("-h", "--help") else 2)
    manifest = json.loads((BUNDLE / "manifest.json").read_bytes())
    target = Path(sys.argv[1]).absolute() if sys.argv[1:] else None
    try:
        match manifest["kind"]:
            case "pip":
                install_pip(target)
            case "npm":
                install_npm(target or Path.cwd())
            case "apt":
                install_apt(target)
            case "git":
                install_git(target or Path.cwd(), *manifest["request"])
    except subprocess.CalledProcessError as failure:
        sys.exit(f"install: {failure.cmd[0]} ended with status {failure.returncode}")
    except OSError as failure:
        sys.exit(f"install: {failure}")


if __name__ == "__main__":
    main()
