"""What an earlier apply means for the next one: of the same run, of a clone, and after a sync."""
import pytest

from checkouts import commit, contents, git
from saved import SMALL, succeed

LINES = "".join(f"line {number}\n" for number in range(20))
TWO_EDITS = "sed -i 's/line 2$/first/; s/line 10$/second/'"
FIRST = f"{TWO_EDITS} both mixed; echo 1 >>once; echo 1 >new; rm gone; chmod +x tool"
LATER = "echo later | tee -a both mixed"
EDITED = LINES.replace("line 2\n", "first\n").replace("line 10\n", "second\n")


@pytest.fixture
def project(tmp_path):
    return commit(tmp_path / "project",
                  dict.fromkeys(["both", "mixed", "once", "gone", "tool"], LINES))


def start_and_apply(voidseal, project, *options):
    run = voidseal.detach(*SMALL, "--workspace", project, *options)
    voidseal.inside(run, FIRST)
    succeed(voidseal, "apply", run)
    return run


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))


def is_kept(voidseal, run):
    return run not in voidseal.json("gc", "--older-than", "0s")["removed"]


def test_a_fork_has_all_its_work_after_the_original_was_undone(voidseal, project):
    run = start_and_apply(voidseal, project)
    whole = contents(project) | dict.fromkeys(["both", "mixed"],
                                              ((EDITED + "later\n").encode(), False))
    applies, syncs = voidseal.json("fork", run, "--count", "2")
    succeed(voidseal, "apply", "--undo", run)

    succeed(voidseal, "sync", syncs)
    assert voidseal.inside(syncs, "cat both new") == EDITED + "1\n"

    voidseal.inside(applies, LATER)
    edit(project / "mixed", "line 2\n", "mine\n")
    result = voidseal("apply", applies)
    assert result.returncode == 1 and "conflict: mixed" in result.err
    edit(project / "mixed", "mine\n", "line 2\n")
    succeed(voidseal, "stop", "--all")
    assert succeed(voidseal, "apply", applies).err == ""
    assert contents(project) == whole


@pytest.mark.slow
def test_a_clone_goes_on_from_what_the_workspace_still_has(voidseal, project):
    run = start_and_apply(voidseal, project)
    succeed(voidseal, "snapshot", run, "--name", "applied")
    edit(project / "both", "first", "first, improved")
    git(project, "checkout", "mixed")

    clone = voidseal.shell(LATER, "--from", "applied").report["id"]
    assert "in 1 file, what you have reverted" in succeed(voidseal, "apply", clone).err
    assert (project / "both").read_text() == EDITED.replace("first", "first, improved") + "later\n"
    assert is_kept(voidseal, clone)
    succeed(voidseal, "apply", clone, "mixed")
    assert (project / "mixed").read_text() == EDITED + "later\n"

    # The run itself passes over what was reverted, also after a resume.
    git(project, "checkout", "once")
    succeed(voidseal, "suspend", run)
    succeed(voidseal, "resume", run)
    assert "passed over" in succeed(voidseal, "apply", run).err
    assert (project / "once").read_text() == LINES
    succeed(voidseal, "stop", run)


@pytest.mark.sanitized
def test_what_stays_reverted_or_cannot_be_undone_is_said(voidseal, project):
    run = start_and_apply(voidseal, project, "--tier", "0")
    git(project, "checkout", "both")
    voidseal.inside(run, LATER)
    assert "in 1 file, what you have reverted" in succeed(voidseal, "apply", run).err
    assert (project / "both").read_text() == LINES + "later\n"
    assert (project / "mixed").read_text() == EDITED + "later\n"

    succeed(voidseal, "sync", run)
    before = contents(project)
    result = voidseal("apply", "--undo", run)
    assert result.returncode == 1 and "before the last sync stay" in result.err
    voidseal.inside(run, "echo 2 >>once")
    succeed(voidseal, "apply", run)
    assert "before the last sync stay" in succeed(voidseal, "apply", "--undo", run).err
    assert contents(project) == before
    succeed(voidseal, "stop", run)


@pytest.mark.sanitized
def test_a_run_with_the_only_copy_of_what_was_reverted_is_kept(voidseal, project):
    run = start_and_apply(voidseal, project, "--tier", "0")
    succeed(voidseal, "stop", run)
    succeed(voidseal, "apply", run)
    (project / "new").unlink()
    git(project, "checkout", "once")
    assert "passed over 2 files" in succeed(voidseal, "apply", run).err and is_kept(voidseal, run)
    succeed(voidseal, "apply", run, "new")
    assert is_kept(voidseal, run)
    succeed(voidseal, "apply", run, "once")
    edit(project / "both", "first", "first, improved")
    succeed(voidseal, "apply", run)
    assert not is_kept(voidseal, run)


@pytest.mark.sanitized
def test_what_half_an_undo_took_is_applied_again(voidseal, project):
    run = start_and_apply(voidseal, project, "--tier", "0")
    voidseal.inside(run, "echo 2 >second")
    succeed(voidseal, "apply", run)
    edit(project / "both", "first", "mine")
    assert voidseal("apply", "--undo", run).returncode == 1 and not (project / "second").exists()
    succeed(voidseal, "stop", run)
    succeed(voidseal, "apply", run)
    assert (project / "second").read_text() == "2\n" and "mine" in (project / "both").read_text()


@pytest.mark.slow
def test_an_apply_does_not_make_inherited_changes_a_runs_own(voidseal, project):
    run = start_and_apply(voidseal, project)
    whole = contents(project)
    [fork] = voidseal.json("fork", run)
    saved = succeed(voidseal, "revert", run).out.strip()
    for heir in (fork, saved):
        assert "already has all" in succeed(voidseal, "apply", heir).out
    for original, heir in ((run, fork), (fork, saved)):
        succeed(voidseal, "apply", "--undo", original)
        assert git(project, "status", "--short") == ""
        succeed(voidseal, "apply", heir)
        assert contents(project) == whole
    succeed(voidseal, "stop", "--all")


@pytest.mark.sanitized
def test_a_run_is_kept_when_only_its_second_apply_was_reverted(voidseal, project):
    run = start_and_apply(voidseal, project, "--tier", "0")
    voidseal.inside(run, "echo 2 >>new")
    succeed(voidseal, "apply", run)
    (project / "new").write_text("1\n")
    succeed(voidseal, "stop", run)
    assert "passed over 1 file" in succeed(voidseal, "apply", run).err and is_kept(voidseal, run)


@pytest.mark.slow
def test_a_second_fork_does_not_bring_back_what_the_first_moved(voidseal, project):
    run = start_and_apply(voidseal, project)
    mover, other = voidseal.json("fork", run, "--count", "2")
    voidseal.inside(mover, "sed -i '$d; 1i 1' once; mv new renamed")
    voidseal.inside(other, "echo other >other")
    succeed(voidseal, "apply", mover)
    moved = contents(project)
    succeed(voidseal, "apply", other)
    assert contents(project) == moved | {"other": (b"other\n", False)}
    succeed(voidseal, "stop", "--all")
