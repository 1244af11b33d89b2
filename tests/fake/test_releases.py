"""Which Debian release a run gets, from its options, its profile and its bundles."""
import hashlib
import json

import pytest


def store_bundle(voidseal, kind, **fields):
    """With no `release`, it is as the last released version stored it."""
    manifest = json.dumps({"format": 1, "kind": kind, "request": [], "files": [], **fields})
    folder = voidseal.home / "state/bundles" / hashlib.sha256(manifest.encode()).hexdigest()
    folder.mkdir(parents=True)
    (folder / "manifest.json").write_text(manifest)
    return f"--bundle={folder.name}"


def plan(voidseal, *options):
    return voidseal("--backend=fake", "--dry-run", "--json", *options, "--", "true")


def release_of(voidseal, *options):
    result = plan(voidseal, *options)
    assert result.returncode == 0, result.err
    return json.loads(result.out)["release"]


def test_the_option_outweighs_the_profile_and_that_the_default(voidseal, tmp_path):
    (tmp_path / "old.yaml").write_text("name: old\ntier: 1\nrelease: bookworm\n")
    assert release_of(voidseal) == "trixie"
    assert release_of(voidseal, "--profile=./old.yaml") == "bookworm"
    assert release_of(voidseal, "--profile=./old.yaml", "--release=trixie") == "trixie"
    assert "use trixie (Debian 13) or bookworm" in plan(voidseal, "--release=12").err


@pytest.mark.parametrize("kind, release", [("pip", "bookworm"), ("apt", "bookworm"),
                                           ("npm", "bookworm"), ("git", "trixie")])
def test_a_bundle_of_the_last_version_selects_its_release(voidseal, kind, release):
    assert release_of(voidseal, store_bundle(voidseal, kind)) == release


def test_bundles_that_would_not_install_are_refused(voidseal):
    old, new = store_bundle(voidseal, "pip"), store_bundle(voidseal, "apt", release="trixie")
    assert "is for bookworm, not trixie" in plan(voidseal, old, "--release=trixie").err
    assert "fetch one of them again" in plan(voidseal, old, new).err
    assert release_of(voidseal, store_bundle(voidseal, "npm"), new) == "trixie"
