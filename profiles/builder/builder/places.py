"""What each kind of download shares."""
import subprocess
from pathlib import Path

IN, OUT = Path("/in"), Path("/out")
FILES = OUT / "files"


def run(*argv: str | Path) -> None:
    subprocess.run(argv, check=True)
