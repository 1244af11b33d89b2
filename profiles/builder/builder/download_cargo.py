"""Fills a bundle with crates. Cargo only resolves and downloads, so no build script runs."""
import os
import shutil
import sys
import tomllib
from pathlib import Path
from typing import Any

from places import FILES, IN, OUT, run

CRATES_IO = "registry+https://github.com/rust-lang/crates.io-index"
PACKAGE = '[package]\nname = "voidseal-bundle"\nversion = "0.0.0"\nedition = "2021"\n'


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except ValueError as failure:
        sys.exit(f"builder: {path.name}: {failure}")


def locked_crates(lock: Path) -> list[dict[str, str]]:
    crates = [package for package in read_toml(lock).get("package", []) if "source" in package]
    for crate in crates:
        if crate["source"] != CRATES_IO:
            sys.exit(f"builder: {crate['name']} comes from {crate['source']}\n"
                     "  a bundle holds only crates of crates.io or its replacement")
    return crates


def depend_on_locked() -> None:
    """A lock file names all that a workspace needs, so its members' files need not be here."""
    lines = [f'crate{number} = {{package = "{crate["name"]}", default-features = false, '
             f'version = "={crate["version"].partition("+")[0]}"}}\n'
             for number, crate in enumerate(locked_crates(IN / "Cargo.lock"))]
    Path("Cargo.toml").write_text(f"{PACKAGE}[dependencies]\n{''.join(lines)}")
    # With it, cargo takes yanked versions too, and checks the hashes.
    shutil.copyfile(IN / "Cargo.lock", "Cargo.lock")


def stand_in_for_project() -> None:
    """Cargo wants a file for each target that the manifest names."""
    manifest = read_toml(IN / "Cargo.toml")
    if manifest.get("workspace", {}).get("members"):
        sys.exit("builder: a workspace needs its Cargo.lock\n  run cargo generate-lockfile")
    shutil.copyfile(IN / "Cargo.toml", "Cargo.toml")
    for kind, folder in (("bin", "src/bin"), ("example", "examples"), ("test", "tests"),
                         ("bench", "benches")):
        Path(folder).mkdir(exist_ok=True)
        for target in manifest.get(kind, []):
            Path(folder, f"{target.get('name')}.rs").touch()


def download_cargo(words: list[str]) -> None:
    home = Path("cargo").absolute()
    home.mkdir()
    shutil.copy(Path.home() / ".cargo/config.toml", home)
    os.environ["CARGO_HOME"] = str(home)
    Path("project/src").mkdir(parents=True)
    os.chdir("project")
    Path("src/lib.rs").touch()
    if crates := words[1:]:
        Path("Cargo.toml").write_text(PACKAGE)
        run("cargo", "add", *crates)
    elif (IN / "Cargo.lock").exists():
        depend_on_locked()
    else:
        stand_in_for_project()
    run("cargo", "fetch")
    locked_crates(Path("Cargo.lock"))
    shutil.copyfile("Cargo.lock", OUT / "Cargo.lock")
    for crate in home.glob("registry/cache/*/*.crate"):
        shutil.copyfile(crate, FILES / crate.name)
