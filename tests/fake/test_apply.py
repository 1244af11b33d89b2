"""diff and apply, on changes that are put into a fake run's outbox."""
import json
import os
import random
import resource
import signal
import subprocess
from pathlib import Path

import pytest

from checkouts import (COMMIT, COMMITS, FILE, FOLDER, LINK, REMOVED, commit, contents, entries, git,
                       pretend, record, write)
from faulty import faulty_run
from harness import BUILD, wait_for

pytestmark = pytest.mark.sanitized


@pytest.fixture
def project(tmp_path):
    folder = commit(tmp_path / "project", {".gitignore": "*.log\n", "a": "a\n", "b": "b\n",
                                           "dir/c": "c\n"})
    return write(folder, {".env": "SECRET=1\n", "dir/run.log": "log\n"})


EDITS = {"a": "A\n", "b": None, "new/d": "d\n"}


@pytest.mark.parametrize("edit, named", [
    ("echo mine >a", "a has changed"), ("rm a", "a was deleted"), ("echo mine >b", "b has changed"),
    ("mkdir new; echo mine >new/d", "new/d is on the host"),
    ("ln -s dir new", "new/d needs a folder"),
    ("mv a real; ln -s real a", "a has changed"), ("mkdir -p new/d; touch new/d/x", "is a folder")])
def test_a_conflict_touches_nothing_and_spares_the_diff(voidseal, project, edit, named):
    pretend(voidseal, project, entries(EDITS))
    patch = voidseal("diff", "last").out
    subprocess.run(["sh", "-c", edit], cwd=project, check=True)
    before = contents(project, with_git=True)
    result = voidseal("apply", "last")
    assert result.returncode == 1 and named in result.err
    assert contents(project, with_git=True) == before
    assert voidseal("diff", "last").out == patch and "-a\n+A\n" in patch


def test_other_edits_and_the_hosts_permissions_stay(voidseal, project):
    pretend(voidseal, project, entries(EDITS))
    write(project, {"dir/c": "mine\n", "a": "a\n"})
    (project / "a").chmod(0o600)
    os.link(project / "a", project.parent / "twin")
    assert voidseal("apply", "last").returncode == 0
    assert [(project / name).read_text() for name in ("a", "dir/c", "new/d", "../twin")] == [
        "A\n", "mine\n", "d\n", "a\n"]
    assert (project / "a").stat().st_mode & 0o777 == 0o600 and not (project / "b").exists()


def test_emptying_the_workspace_spares_what_stayed_out(voidseal, project):
    pretend(voidseal, project, [record(REMOVED, ".")])
    assert [entry["path"] for entry in voidseal.json("diff", "last")["changes"]] == [
        ".gitignore", "a", "b", "dir/c"]
    assert voidseal("apply", "last").returncode == 0
    assert set(contents(project)) == {".env", "dir/run.log"} and git(project, "log")


RULES = ["a", "b", "a/", "b/", "*.o", "x.o", "/a", "/b/a", "a/b", "a/*", "**/a", "a/**", "*", "*/",
         "/*", "k", "b/**/k", "/b/", "**", "**/", "[kx]*", "[!k]*", "k  ", "k\\ ", "#k", "x.o\r",
         "*/k"]


def test_exactly_what_git_ignores_stays_out(voidseal, project):
    dice, tracked = random.Random(1), []
    for case in range(60):
        folders = [f"{case}/{below}" for below in ("", "a/", "b/", "a/b/", "b/a/", "b/a/b/")]
        files = [folder + name for folder in folders for name in ("k", "x.o")]
        tracked += dice.sample(files, 2)
        write(project, {name: name for name in files})
        write(project, {folder + ".gitignore": "".join(
            dice.choice(["", "", "!"]) + dice.choice(RULES) + "\n" for _ in range(3))
            for folder in (folders[0], dice.choice(folders))})
    git(project, "add", "-f", *tracked)
    write(project, {".git/info/exclude": "/7/\n1*/a\n"})
    pretend(voidseal, project, [record(REMOVED, ".")])
    staged = {entry["path"] for entry in voidseal.json("diff", "last")["changes"]}
    assert staged == set(git(project, "ls-files", "-co", "--exclude-standard").split()) - {".env"}


def test_forged_records_are_skipped_and_the_rest_is_applied(voidseal, project, tmp_path):
    (project / "exit").symlink_to(write(tmp_path / "outside", {"x": "x"}))
    forged = [
        record(FILE, "../outside/x"), record(FILE, tmp_path / "outside/x"), record(FILE, "exit/x"),
        record(REMOVED, "../outside"), record(FILE, "nul\0"), record(LINK, "link", "a\0/b"),
        record(FILE, "b", "first"), record(FILE, "b", "again"), record(FILE, "a/below"),
        record(COMMIT, "commit"),
        *entries({".git/config": "x", ".git/HEAD": None, ".env": "x", "dir/run.log": "x",
                  ".g\u200cit/config": "x", "x\\.git\\config": "x", ".git::$INDEX/config": "x",
                  "linked/HEAD": "x", "linked/commondir": "..", ".gitmodules": Path("a"),
                  "via": Path("exit/x"), "key": Path(".env"), "loop": Path("loop")})]
    before = contents(tmp_path / "outside"), contents(project, with_git=True)
    pretend(voidseal, project, [record(FILE, "a", "A\n", mode=0o6666), *forged])
    result = voidseal("apply", "last")
    assert (result.returncode, result.err.count("skipped ")) == (0, 23), result.err
    assert (contents(tmp_path / "outside"), contents(project, with_git=True)) == (
        before[0], {**before[1], "a": (b"A\n", False)})
    assert (project / "a").stat().st_mode & 0o7777 == 0o644


def test_the_hooks_folder_is_guarded_however_it_is_reached(voidseal, project):
    git(project, "config", "core.hooksPath", "tools/hooks")
    pretend(voidseal, project, entries({
        "tools": Path("dir"), "TOOLS/Hooks/pre-commit": "x", "watch": "x",
        "later/pre-commit": "x"}))
    git(project, "config", "--add", "core.hooksPath", project / "later")
    git(project, "config", "core.fsmonitor", "./watch --quiet")
    before = contents(project)
    result = voidseal("apply", "last")
    assert result.returncode == 0 and result.err.count("skipped ") == 4
    assert contents(project) == before


def test_what_gits_filters_and_dormant_includes_would_run_is_guarded(voidseal, project):
    git(project, "config", "filter.strip.clean", '"/usr/bin/python3" -m stripper')
    git(project, "config", "filter.own.clean", '"$(git rev-parse --show-toplevel)/tools/clean"')
    git(project, "config", "includeIf.onbranch:later.path", "later")
    write(project, {".git/later": "[core]\nhooksPath = dormant\n"})
    unsafe = ["stripper.py", "json.py", "re/__init__.py", "tools/clean", "dormant/pre-commit"]
    pretend(voidseal, project, entries({name: "x" for name in [*unsafe, "dir/new.py", "tools/x"]}))
    assert [each["path"] for each in voidseal.json("diff", "last")["skipped"]] == sorted(unsafe)


def test_a_folders_own_name_and_a_broken_dot_git_hide_nothing(voidseal, tmp_path):
    folder = commit(tmp_path / "gh", {"hosts.yml": "token", ".gitignore": "*.log\n"})
    write(folder, {"copy/.git/stray": "", "copy/run.log": "x"})
    git(folder, "remote", "add", "origin", "https://example.com/r?user=me@corp&token=SECRET")
    git(folder, "remote", "add", "other", "https://me:SECRET@example.com/r")
    git(folder, "remote", "add", "ssh", "SECRET@example.com:acme/r.git")
    git(folder, "remote", "add", "path", "file:///SECRET")
    result = faulty_run(voidseal, "vanish", "--workspace", folder)
    about = result.report["workspace"]
    assert (about["exposed"], about["files"]) == ([], 1)
    assert git(Path(result.report["scratch"], "work"), "--git-dir=.git", "log", "--format=",
               "--name-only") == ".gitignore\n"
    config = Path(result.report["scratch"], "work/.git/config").read_text()
    assert "https://example.com/r\n" in config and "SECRET" not in config
    assert "= example.com:acme/r.git\n" in config


def test_a_git_directory_cannot_be_made_over_two_runs(voidseal, project):
    for files in ({"x/HEAD": "ref: refs/heads/x\n", "x/config": ""},
                  {"x/objects/x": "", "x/refs/x": ""}):
        pretend(voidseal, project, entries(files))
        assert voidseal("apply", "last").returncode == 0
    assert sorted(os.listdir(project / "x")) == ["HEAD", "config"]


def test_the_branch_ends_as_the_diff_shows_whatever_the_commits_say(voidseal, project):
    pretend(voidseal, project, [
        record(FILE, "a", "A\n"),
        record(COMMIT, ".", "Eve\neve@example.com\n1700000000 -0130\nSneak\n", section=COMMITS),
        *(record(FILE, name, "hidden\n", section=COMMITS) for name in ("b", ".git/config", ".env")),
        record(COMMIT, ".", "<\n>\nno time\nBad author", section=COMMITS),
        record(COMMIT, ".", "", section=COMMITS)])
    assert voidseal("apply", "last", "--branch", "a..b").returncode == 125
    assert voidseal("apply", "last", "--branch", "agent").returncode == 0
    assert voidseal("apply", "last", "--branch", "agent").returncode == 1
    assert git(project, "diff", "--name-only", "main", "agent") == "a\n"
    assert git(project, "show", "--format=%an %ai %s", "--name-only", "agent~3") == (
        "Eve 2023-11-14 20:43:20 -0130 Sneak\n\nb\n")
    git(project, "fsck", "--strict")


def test_a_write_that_fails_changes_nothing(voidseal, project):
    pretend(voidseal, project, entries({**EDITS, "zz": "x" * 200_000}))
    before = contents(project)
    result = voidseal("apply", "last", preexec_fn=lambda: resource.setrlimit(
        resource.RLIMIT_FSIZE, (100_000, 100_000)))
    assert result.returncode == 125 and "nothing was applied" in result.err
    assert contents(project) == before
    assert voidseal("apply", "last").returncode == 0 and (project / "zz").exists()


def test_an_apply_that_can_be_neither_finished_nor_undone_loses_nothing(voidseal, project):
    pretend(voidseal, project, entries(EDITS))
    before = contents(project)
    voidseal.prefix = [BUILD / "tests/injector", project.parent / "events", "fill", "* mkdir new",
                       "1", "--"]
    result = voidseal("apply", "last")
    voidseal.prefix = []
    assert result.returncode == 125 and "back as it was" in result.err, result.err
    kept = Path(result.err.split("the old files are in ")[1].strip())
    assert {"a\n", "b\n"} <= {path.read_text() for path in kept.iterdir()}
    assert voidseal("apply", "last").returncode == 0 and (project / "new/d").exists()
    assert voidseal("apply", "--undo", "last").returncode == 0 and contents(project) == before


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=lambda number: number.name)
def test_an_apply_that_is_stopped_halfway_is_undone(voidseal, project, number):
    pretend(voidseal, project, entries({**EDITS, **{f"z/{n}": "" for n in range(3000)}}))
    before = contents(project)
    process = voidseal.start("apply", "last", start_new_session=True)
    helper = wait_for(lambda: [pid for pid in voidseal.processes() if pid != process.pid])[0]
    while not (project / "new").exists():
        assert process.poll() is None
    os.kill(helper, signal.SIGSTOP)
    halfway = contents(project)["a"][0] == b"A\n" and not (project / "z/999").exists()
    os.killpg(process.pid, number)
    wait_for(lambda: not halfway or "ShdPnd:\t0000000000004000" in Path(
        f"/proc/{helper}/status").read_text())
    os.kill(helper, signal.SIGCONT)
    wait_for(lambda: not voidseal.processes())
    # On a crowded machine it may have got to the end first, which is as good.
    assert contents(project) == before if halfway else len(contents(project)) in (
        len(before), len(before) + 3000)


def test_gc_keeps_a_run_until_it_is_applied(voidseal, project):
    run = pretend(voidseal, project, entries(EDITS))
    assert not list(voidseal.home.glob("state/runs/*/workspace/base"))
    assert voidseal.json("gc", "--older-than", "0s")["kept"] == 1
    assert [each["status"] for each in voidseal.json("ps", "--all")] == ["unapplied"]
    assert voidseal("apply", run).returncode == 0
    assert voidseal.json("gc", "--older-than", "0s")["expired"] == 1


def test_refusals_say_why(voidseal, project, tmp_path):
    for options, said in ((["--tier", 2, "--workspace", project], "tier 0 and 1"),
                          ([], "no workspace")):
        voidseal("--backend", "fake", *options, "--", "true")
        for verb in ("diff", "apply"):
            result = voidseal(verb, "last")
            assert result.returncode == 125 and said in result.err
    result = voidseal("--backend", "fake", "--workspace", project / ".git", "--", "true")
    assert result.returncode == 125 and "git directory" in result.err


def test_a_plain_folder_has_no_branch_and_may_have_moved(voidseal, tmp_path):
    plain = write(tmp_path / "plain", {"a": "a\n"})
    pretend(voidseal, plain, [record(FOLDER, "a"), record(FILE, "a/b", "b\n")])
    assert "not in a git repository" in voidseal("apply", "last", "--branch", "x").err
    plain.rename(tmp_path / "moved")
    plain.symlink_to("moved")
    assert "cannot open the workspace" in voidseal("apply", "last").err
    assert "+b\n" in voidseal("diff", "last").out


def test_a_dry_run_says_what_would_go_in(voidseal, project):
    commit(project, {"old/id_rsa": "key"})
    git(project, "rm", "-q", "old/id_rsa")
    git(project, "commit", "-qm", "Remove the key")
    out = voidseal("--backend", "fake", "--dry-run", "--workspace", project, "--", "true").out
    assert f"/work from {project} (4 files, 12 B), with its git history" in out
    assert "exposed" not in out and "held back  .env" in out


def test_a_killed_helper_is_not_taken_for_a_missing_library(voidseal, project):
    pretend(voidseal, project, entries({"long": "line\n" * 40000}))
    process = voidseal.start("diff", "last")
    # The helper cannot end while nobody reads the rest of its patch.
    assert process.stdout.read(1)
    [helper] = set(voidseal.processes()) - {process.pid}
    os.kill(helper, signal.SIGKILL)
    assert b"was ended by SIGKILL" in process.communicate(timeout=60)[1]
    assert process.returncode == 125


LINES = "".join(f"{number}\n" for number in range(9))


def test_edits_to_different_lines_merge_and_undo_puts_all_back(voidseal, project):
    write(project, {"a": LINES, "private": "only copy\n"})
    (project / "private").chmod(0o600)
    run = pretend(voidseal, project, entries({**EDITS, "a": "top\n" + LINES, "private": None}))
    write(project, {"a": LINES + "mine\n"})
    before = contents(project)
    assert voidseal("apply", run).out.splitlines()[:4] == [
        "deleted   b", "deleted   private", "merged    a", "added     new/d"]
    assert (project / "a").read_text() == "top\n" + LINES + "mine\n"

    write(project, {"new/d": "edited since\n"})
    result = voidseal("apply", "--undo", run)
    assert result.returncode == 1 and "new/d" in result.err and not (project / "b").exists()
    write(project, {"new/d": "d\n", "a": "top\n" + LINES + "mine\nlater\n"})
    assert voidseal("apply", "--undo", run).returncode == 0
    assert contents(project) == {**before, "a": ((LINES + "mine\nlater\n").encode(), False)}
    assert (project / "private").stat().st_mode & 0o777 == 0o600
    assert [each["status"] for each in voidseal.json("ps", "--all")] == ["unapplied"]


def test_paths_narrow_diff_and_apply_and_a_revert_stands(voidseal, project):
    run = pretend(voidseal, project, entries({
        **EDITS, "dir/c": "C\n", "dir/x.log": "", "dir/.envrc": "", "dir/up": Path("/etc")}))
    assert [each["path"] for each in voidseal.json("diff", run, "new", "b")["changes"]] == [
        "b", "new/d"]
    assert "changed nothing at typo" in voidseal("apply", run, "typo").err
    assert voidseal("apply", run, ".", cwd=project / "dir").out.startswith("modified  dir/c\napp")
    assert voidseal("apply", run, "dir/x.log", "dir/up").out.startswith("added     dir/x.log\napp")
    assert [each["status"] for each in voidseal.json("ps", "--all")] == ["unapplied"]
    git(project, "checkout", "dir/c")
    assert "passed over 1 file" in voidseal("apply", run).err
    assert [(project / name).read_text() for name in ("a", "dir/c")] == ["A\n", "c\n"]
    assert voidseal("apply", run, "dir/c").returncode == 0
    assert (project / "dir/c").read_text() == "C\n"


def test_rm_and_gc_say_what_work_went(voidseal, project):
    runs = [pretend(voidseal, project, entries({"a": "A\n"})) for _ in range(2)]
    assert voidseal("diff", runs[0]).returncode == voidseal("apply", runs[1]).returncode == 0
    write(voidseal.home / "state/runs" / runs[1], {"out/result": ""})
    assert voidseal("gc", "--older-than", "0s").out.count(f"{runs[1]}, with its results\n") == 1
    assert voidseal("rm", runs[0]).out == f"removed {runs[0]}, with its unapplied changes\n"


def test_a_path_may_be_the_guests(voidseal, project):
    run = pretend(voidseal, project, entries({"a": "A\n", "dir/c": "C\n"}))
    for typed, paths in (("/work/dir/c", ["dir/c"]), ("/work", ["a", "dir/c"])):
        assert [each["path"] for each in voidseal.json("diff", run, typed)["changes"]] == paths
    assert voidseal("diff", run, "/work/../a").returncode == 125


def test_last_is_the_projects_own_and_the_one_that_was_shown(voidseal, project, tmp_path):
    other = commit(tmp_path / "other", {"a": "a\n"})
    first = pretend(voidseal, project, entries({"a": "A\n"}))
    for folder in (project / "dir", tmp_path):
        assert "+A" in voidseal("diff", "last", cwd=folder).out
    pretend(voidseal, other, entries({"a": "unreviewed\n"}))
    result = voidseal("apply", "last")
    assert result.returncode == 1 and f"voidseal apply {first}" in result.err
    assert voidseal("apply", "last", cwd=project).returncode == 0
    assert [(folder / "a").read_text() for folder in (project, other)] == ["A\n", "a\n"]

    second = pretend(voidseal, project, entries({"b": "B\n"}))
    assert voidseal("--workspace", ".", "--cpus", "x", "--", "true", cwd=project).returncode == 125
    result = voidseal("apply", "last", cwd=project)
    assert result.returncode == 1 and f"voidseal apply {second}" in result.err
    assert voidseal("apply", "last", cwd=other).returncode == 0


def test_last_does_not_reach_from_a_folder_with_no_runs_into_a_project(voidseal, project, tmp_path):
    other = commit(tmp_path / "other", {"a": "a\n"})
    run = pretend(voidseal, project, entries({"a": "A\n"}))
    for *verb, status in (("apply", 1), ("apply", "--undo", 1), ("rm", 125)):
        result = voidseal(*verb, "last", cwd=other)
        assert result.returncode == status and str(project) in result.err
        assert f"voidseal {' '.join(verb)} {run}" in result.err
    assert (project / "a").read_text() == "a\n"
    assert voidseal("apply", "last", cwd=tmp_path).returncode == 0
    assert voidseal("rm", run, cwd=other).returncode == 0


def test_instructions_for_agents_are_worth_a_second_look(voidseal, project):
    pretend(voidseal, project, entries({"CLAUDE.md": "", "dir/AGENTS.md": "", ".eslintrc.js": ""}))
    assert [each["flags"] for each in voidseal.json("diff", "last")["changes"]] == [
        ["a tool's settings"], ["instructions for agents"], ["instructions for agents"]]


def test_unapplied_work_from_before_there_were_packs_still_opens(voidseal, project):
    run = pretend(voidseal, project, entries(EDITS))
    text = "Eve\neve@example.com\n1700000000 +0000\nOld\n"
    write(voidseal.home / "state/runs" / run / "workspace", {
        "contents": "a\nA\nmid\n" + text,
        "workspace.json": json.dumps({
            "format": 1, "source": str(project), "git": True, "nested": [], "uncommitted": [],
            "head": git(project, "rev-parse", "HEAD").strip(), "included": [], "root": False}),
        "changes.json": json.dumps({
            "format": 1, "uncommitted": [],
            "files": [{"path": "a", "before": [0o100644, 0, 2], "after": [0o100644, 2, 2]},
                      {"path": "x.log", "skipped": "git ignores it"}],
            "commits": [{"text": [0o100644, 8, len(text)], "files": [
                {"path": "a", "before": [0o100644, 4, 0], "after": [0o100644, 4, 4]}]}]})})
    assert voidseal("apply", run, "--branch", "agent").returncode == 0
    assert git(project, "show", "-s", "--format=%an %s", "agent~", "agent~:a") == "Eve Old\nmid\n"
    assert voidseal("apply", run).returncode == 0 and (project / "a").read_text() == "A\n"


def test_include_takes_folders_and_globs_and_what_it_let_in_comes_back(voidseal, project, tmp_path):
    commit(project, {"certs/a/x.key": "1\n", "certs/y.pem": "1\n", "deep/er/z.p12": "", "z.key": "",
                     ".npmrc": "ignore-scripts=true\n//host/:_authToken=${TOKEN}\n",
                     "dir/.npmrc": "registry=https://host/a1b2c3d4e5f6a7b8/\n"})
    profile = tmp_path / "p.yaml"
    profile.write_text("name: p\ntier: 1\ninclude: ['*.p12', absent]\n")
    options = ("--profile", profile, "--include", "certs", "--include", "dir/*.log")
    assert voidseal.run("--backend", "fake", "--workspace", project, *options, "--", "true"
                        ).report["held_back"] == [".env", "dir/.npmrc", "z.key"]
    assert "lets no secret-shaped" in voidseal("--profile", profile, "--tier", 2, "--", "true").err
    edits = dict.fromkeys(["certs/y.pem", "certs/new.pem", "dir/run.log", ".npmrc"], "2\n")
    pretend(voidseal, project, entries({**edits, "z.key": "2\n"}), *options)
    assert voidseal("apply", "last").returncode == 0
    assert {name for name, file in contents(project).items() if file[0] == b"2\n"} == set(edits)
