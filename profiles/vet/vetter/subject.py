"""Finds what the operator gave with --in, and unpacks it."""
import json
import os
import shutil
import subprocess
import tarfile
import zipfile
from pathlib import Path

# The bundle that `voidseal vet` fetched, which holds the package itself.
FETCHED = Path("/in/voidseal-package")
PROJECT = Path("/work/project")


class Unusable(Exception):
    """Its text is the cause and, on an indented second line, the fix."""


def require(program: str, kind: str, pack: str) -> None:
    if not shutil.which(program):
        raise Unusable(f"it is {kind} package, and this image has no {program}\n"
                       f"  add --pack {pack}")


def bundles() -> list[Path]:
    return [Path(folder) for folder in os.environ.get("VOIDSEAL_BUNDLES", "").split(":") if folder]


def bundles_of(kind: str) -> list[Path]:
    return [bundle for bundle in bundles()
            if json.loads((bundle / "manifest.json").read_bytes())["kind"] == kind]


def extract_tar(archive: Path, target: Path) -> None:
    """By GNU tar, since Python's follows a member's path, or a link, out of the folder."""
    target.mkdir()
    tar = subprocess.run(["tar", "--extract", "--file", archive, "--directory", target],
                         capture_output=True, errors="replace")
    if tar.returncode:
        raise tarfile.TarError(next((line for line in tar.stderr.splitlines() if not
                                     line.startswith(("tar: Removing", "tar: Ignoring"))), ""))
    # Some packers give folders no permission to enter, and npm does not mind.
    subprocess.run(["chmod", "-R", "u+rwX", target], check=False)


def find_subject(what: str) -> Path:
    own = {"voidseal-vet", "voidseal-detonate.py", *(bundle.name for bundle in bundles())}
    given = [path for path in sorted(Path("/in").iterdir()) if path.name not in own]
    if len(given) != 1:
        raise Unusable(f"it takes one {what}, and was given {len(given)}\n  name one with --in")
    return given[0]


def unpack(subject: Path, target: Path) -> Path | None:
    """A writable copy of a folder or an archive, without the one folder that wraps it all."""
    try:
        if subject.is_dir():
            return Path(shutil.copytree(subject, target, symlinks=True))
        if tarfile.is_tarfile(subject):
            extract_tar(subject, target)
        elif zipfile.is_zipfile(subject):
            shutil.unpack_archive(subject, target, "zip")
        else:
            return None
        members = list(target.iterdir())
    except (OSError, EOFError, RuntimeError, tarfile.TarError, zipfile.BadZipFile) as error:
        raise Unusable(f"cannot unpack {subject.name}: {error}\n"
                       "  check that it is whole, and has no password") from error
    is_wrapped = len(members) == 1 and members[0].is_dir() and not members[0].is_symlink()
    return members[0] if is_wrapped else target
