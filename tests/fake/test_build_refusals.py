"""What a profile's build may name, judged before anything is built."""
import pytest

from checkouts import git, write


@pytest.fixture
def project(tmp_path):
    write(tmp_path, {"outside": "x"})
    folder = write(tmp_path / "pro[ject]", {
        "lock": "", ".env": "A=1", ".npmrc": "fund=false\n", "own/.npmrc": "_authToken=made-up\n",
        ".git/large": bytes(33 << 20), "patches/one": "",
        "patches/deploy.pem": "", "large": bytes(33 << 20)})
    git(folder, "init")
    (folder / "escape").symlink_to("../outside")
    (folder / "disguise").symlink_to(".git/config")
    (folder / "whole").symlink_to(".")
    return folder


def dry_run(voidseal, project, build, *options, keys="tier: 1"):
    (project.parent / "p.yaml").write_text(f"name: p\n{keys}\nbuild: {build}\n")
    return voidseal("--profile=./p.yaml", "--backend=fake", "--dry-run", "--workspace", project,
                    *options, "--", "true")


@pytest.mark.parametrize("name, said", [
    ("lokc", "lokc is not there"), ("../outside", "not among the project's"),
    ("/etc/passwd", "not among the project's"), (".git/config", "not among the project's"),
    ("escape", "is a link"), ("esc*", "is a link"), ("disguise", "is a link"),
    ("whole/lock", "lies behind one"), (".env", "looks like a secret"),
    ("own/.npmrc", "looks like a secret"),
    ("large", "more than 32 MiB")])
def test_a_file_is_refused_with_its_reason(voidseal, project, name, said):
    result = dry_run(voidseal, project, f"{{run: make, files: ['{name}']}}")
    assert result.returncode == 125 and said in result.err and "p.yaml:3" in result.err, result.err


def test_ordinary_files_pass_and_a_secret_in_a_folder_is_named(voidseal, project):
    """If the glob took what is in .git, there would be too much."""
    build = "{run: make, files: [lock, .npmrc, patches, '.g*/*']}"
    result = dry_run(voidseal, project, build)
    assert "make (with lock, .npmrc, patches, .g*/*)" in result.out, result.err
    assert "held back from the build, as secret-shaped or special: /work/patches/deploy.pem" in (
        result.err)
    included = dry_run(voidseal, project, build, "--include=patches/deploy.pem")
    assert included.returncode == 0 and "held back from the build" not in included.err


@pytest.mark.parametrize("keys", ["tier: 2", "tier: 3", "tier: 1\nscreen: true"])
def test_a_run_with_quarantine_has_no_build(voidseal, project, keys):
    result = dry_run(voidseal, project, "make", keys=keys)
    assert result.returncode == 125 and 'it can have no "build"' in result.err
