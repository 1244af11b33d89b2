"""Fills a bundle with Go modules, laid out as a module proxy has them."""
import os
import shutil
from pathlib import Path

from places import FILES, IN, OUT, run


def download_go(words: list[str]) -> None:
    cache = Path("cache").absolute()
    os.environ["GOMODCACHE"] = str(cache)
    Path("project").mkdir()
    os.chdir("project")
    if modules := words[1:]:
        run("go", "mod", "init", "bundle.invalid")
        run("go", "get", *modules)
        # Also what their other packages and their tests need.
        run("go", "mod", "download", "all")
    else:
        for path in IN.glob("go.*"):
            shutil.copyfile(path, path.name)
        run("go", "mod", "download")
    if any(cache.glob("cache/download/**/*.zip")):
        shutil.copytree(cache / "cache/download", FILES, dirs_exist_ok=True,
                        ignore=lambda folder, names: [name for name in names
                                                      if name.endswith(".lock")
                                                      and Path(folder).name == "@v"])
    for path in Path().glob("go.*"):
        shutil.copyfile(path, OUT / path.name)
