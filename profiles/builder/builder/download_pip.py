"""Fills a bundle with wheels, or for vet with source archives and what builds them."""
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tomllib
import zipfile
from pathlib import Path

from places import FILES, OUT, run

SOURCES, BUILD_TOOLS = OUT / "sources", OUT / "build"
PIP = ["python3", "-m", "pip", "--disable-pip-version-check", "--no-input", "--no-cache-dir",
       "--retries=2"]
# The earliest time that a zip file can hold. With it, a wheel built twice is the same wheel.
FIXED_TIME = "315532800"
SETTINGS = re.compile(r"(\./)?([^/]+/)?pyproject\.toml")


def download(folder: Path, *words: str) -> None:
    run(*PIP, "download", "--progress-bar=off", "--dest", folder, *words)


def read_settings(archive: Path) -> bytes:
    if zipfile.is_zipfile(archive):
        with zipfile.ZipFile(archive) as zipped:
            names = sorted(filter(SETTINGS.fullmatch, zipped.namelist()), key=len)
            return zipped.read(names[0]) if names else b""
    with tarfile.open(archive) as tar:
        names = sorted(filter(SETTINGS.fullmatch, tar.getnames()), key=len)
        file = tar.extractfile(names[0]) if names else None
        return file.read() if file else b""


def keep_sources(words: list[str], or_alone: bool) -> None:
    try:
        download(FILES, *words)
    except subprocess.CalledProcessError:
        if not or_alone:
            raise
        print(f"builder: pip cannot get all of {words[-1]}; trying it without its dependencies",
              file=sys.stderr)
        download(FILES, "--no-deps", *words)
    for path in sorted(FILES.iterdir()):
        if path.suffix == ".whl":
            continue
        SOURCES.mkdir(exist_ok=True)
        archive = path.rename(SOURCES / path.name)
        settings = tomllib.loads(read_settings(archive).decode())
        if requirements := settings.get("build-system", {}).get("requires"):
            download(BUILD_TOOLS / archive.name, "--", *requirements)


def build_wheels(words: list[str]) -> None:
    """Source packages are built here, since offline their build tools would be missing."""
    os.environ["SOURCE_DATE_EPOCH"] = FIXED_TIME
    run(*PIP, "--log=pip.log", "wheel", "--progress-bar=off", "--wheel-dir", FILES, *words)
    built = set(re.findall(r"Created wheel for \S+ filename=(\S+)",
                           Path("pip.log").read_text(errors="replace")))
    if built := built & {path.name for path in FILES.iterdir()}:
        (OUT / "built").write_text("".join(f"{name}\n" for name in sorted(built)))


def download_pip(words: list[str], options: set[str]) -> None:
    if "--sources" in options:
        keep_sources(words, "--or-alone" in options)
    else:
        build_wheels(words)
    # With its own pip, the bundle installs in the base image.
    (OUT / "tools").mkdir()
    for wheel in Path("/usr/share/python-wheels").glob("pip-*.whl"):
        shutil.copy(wheel, OUT / "tools")
