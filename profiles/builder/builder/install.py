#!/usr/bin/python3
"""Installs the bundle that this file is part of, with no network.

Usage: install [DIR]

  pip   for this user (for everyone as root), or into a virtual environment at DIR
  npm   as node_modules in DIR, or in the current folder
  go    into go's module cache
  cargo as cargo's source of crates.io
  apt   into the system; needs root
  git   as a checkout in DIR, or in the current folder
"""
import base64
import hashlib
import json
import os
import re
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


def check_toolchain(tool: str, pack: str, target: Path | None) -> None:
    if target:
        sys.exit(f"install: these go where {tool} looks for them\n  leave out the folder")
    if not shutil.which(tool):
        sys.exit(f"install: this image has no {tool}\n  add --pack {pack} to the run")


def install_go() -> None:
    """The cache gives the files, and the bundle as a proxy answers questions about versions."""
    settings = json.loads(subprocess.check_output(
        ["go", "env", "-json", "GOMODCACHE", "GOPROXY", "GONOSUMDB"], cwd="/"))
    files = BUNDLE / "files"
    for path in filter(Path.is_file, files.rglob("*")):
        copy = Path(settings["GOMODCACHE"], "cache/download", path.relative_to(files))
        if not copy.exists():
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)
    if "HTTPS_PROXY" in os.environ:
        return
    # The builder has asked the checksum database, which is out of reach here. Go takes a toolchain
    # only with that database's word, which is in the cache.
    modules = {re.sub("!(.)", lambda letter: letter[1].upper(), str(path.parent.relative_to(files)))
               for path in files.rglob("@v")} - {"golang.org/toolchain"}
    proxies = [proxy for proxy in settings["GOPROXY"].split(",") if proxy.startswith("file:")]
    run("go", "env", "-w", "GOPROXY=" + ",".join([*proxies, files.as_uri()]),
        "GONOSUMDB=" + ",".join(filter(None, [settings["GONOSUMDB"], *sorted(modules)])), cwd="/")


def install_cargo() -> None:
    """As a directory source, which holds the crates of every bundle that is installed."""
    home = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")
    source, config = home / "bundled", home / "config.toml"
    source.mkdir(parents=True, exist_ok=True)
    for crate in FILES:
        run("tar", "--extract", "--gzip", "--no-same-owner", "--file", crate, cwd=source)
        (source / crate.stem / ".cargo-checksum.json").write_text(
            json.dumps({"files": {}, "package": hashlib.sha256(crate.read_bytes()).hexdigest()}))
    others = re.sub(r"(?m)^\[source\.(crates-io|bundled)\]\n.*\n", "",
                    config.read_text() if config.exists() else "")
    config.write_text(f'{others}[source.crates-io]\nreplace-with = "bundled"\n'
                      f"[source.bundled]\ndirectory = {json.dumps(str(source))}\n")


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
            case "go":
                check_toolchain("go", "go", target)
                install_go()
            case "cargo":
                check_toolchain("cargo", "rust", target)
                install_cargo()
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
