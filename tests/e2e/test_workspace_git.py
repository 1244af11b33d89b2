"""Whatever a workload does with git comes back, and what is held back is in none of its commits."""
import os
import shutil
import subprocess

import pytest

from checkouts import changes, commit, contents, git, refs, write
from git_sequences import check_sequence

pytestmark = pytest.mark.sanitized


@pytest.fixture
def project(tmp_path):
    return commit(tmp_path / "project", {".gitignore": "build/\n*.pyc\n", "a": "a\n"}, "First")


def work(voidseal, project, script, *args):
    """The run's id, and its output."""
    result = voidseal.shell("set -e; " + script, *(args or ("--tier", 0)), "--workspace", project)
    assert result.returncode == 0, result.err
    return result.report["id"], result.out


def apply(voidseal, *args):
    result = voidseal("apply", *args)
    assert result.returncode == 0, result.err
    return result


def test_every_branch_tag_stash_and_worktree_comes_back(voidseal, backend, project):
    git(project, "branch", "old")
    run, out = work(voidseal, project, """add() { echo $1 >$1; git add $1; git commit -qm $1; }
        git checkout -qb f; add f; git tag -am Release v1; git checkout -qb g main; add g
        git merge -q --no-edit f >/dev/null; git checkout -q --detach main; add lost
        git checkout -q main 2>/dev/null; git branch -qD old
        echo one >a; git stash -q; echo two >untracked; git stash -qu
        echo staged >gone; git add gone; rm gone
        git worktree add -qb w /tmp/w; cd /tmp/w; add w; echo dirty >w; echo x >x.pyc
        git rev-parse f g v1 w stash@{0} stash@{1}""", *backend)
    diff = voidseal.json("diff", run)
    assert diff["changes"] == [] and {ref["name"]: ref["status"] for ref in diff["refs"]} == {
        "heads/old": "deleted", **{name: "added" for name in (
            "heads/f", "heads/g", "heads/w", "tags/v1", "stash/0", "stash/1", "detached/1",
            "worktrees/w", "index")}}
    assert "heads/g: " in voidseal("diff", run).out
    assert voidseal.json("gc", "--older-than", "0s")["kept"] == 1

    before = refs(project)
    assert f"refs/voidseal/{run}/heads/f" in apply(voidseal, run).out
    back = refs(project, f"refs/voidseal/{run}/")
    assert [back[name] for name in (
        "heads/f", "heads/g", "tags/v1", "heads/w", "stash/0", "stash/1")] == out.split()
    assert git(project, "show", back["detached/1"] + ":lost") == "lost\n"
    assert git(project, "show", "--format=", "--name-only", back["worktrees/w"]) == "w\n"
    assert git(project, "show", back["index"] + ":gone") == "staged\n"
    git(project, "stash", "apply", back["stash/0"])
    assert (project / "untracked").read_text() == "two\n"
    git(project, "fsck", "--strict")
    apply(voidseal, "--undo", run)
    assert refs(project) == before
    voidseal.assert_clean()


def test_random_sequences_end_as_in_a_plain_clone(voidseal, tmp_path):
    first = int(os.environ.get("WORKSPACE_SEED", 0))
    assert sum(check_sequence(voidseal, tmp_path / str(seed), seed)
               for seed in range(first, first + int(os.environ.get("WORKSPACE_SEEDS", 6)))) > 6


def test_an_amended_first_commit_is_told_from_others_of_the_same_second(voidseal, project):
    date = "--date=2020-01-01T00:00:00Z"
    git(write(project, {".env": "KEY=1\n"}), "add", "-f", ".env")
    git(project, "commit", "-q", "--amend", "--no-edit", date)
    git(project, "commit", "-q", "--allow-empty", "-m", "Second", date)
    run, _ = work(voidseal, project, "git reset -q HEAD~; git commit -q --amend -m Amended",
                  "--tier", 0)
    apply(voidseal, run, "--branch", "agent")
    assert git(project, "show", "agent:.env") == "KEY=1\n"


def test_what_cannot_come_back_keeps_the_disk_and_spares_the_rest(voidseal, project):
    result = voidseal.shell("""set -e; git branch good $(git commit-tree -p HEAD -m Good HEAD:)
        tree=$(printf '040000 tree %s\\t.git\\n' $(git rev-parse HEAD:) | git mktree)
        git branch bad $(git commit-tree -m Bad $tree); git tag blob HEAD:a
        """, "--tier", 0, "--workspace", project)
    for lost in ("heads/bad", "tags/blob"):
        assert f"{lost} did not come back" in result.err
    assert result.returncode == 125 and "hasDotgit" in result.err
    assert os.path.exists(result.report["scratch"] + "/work/.git/refs/heads/bad")
    apply(voidseal, "last")
    assert list(refs(project, f"refs/voidseal/{result.report['id']}/")) == ["heads/good"]
    assert voidseal.json("gc", "--older-than", "0s")["kept"] == 1
    git(project, "fsck", "--strict")


def test_no_spelling_of_an_object_and_no_merge_gets_past_the_judge(voidseal, project):
    commit(project, {"hooks/pre-commit": "mine\n"})
    git(project, "config", "core.hooksPath", "hooks")
    write(project, {"forge.py": """import subprocess
def git(*words, data=b""):
    return subprocess.check_output(["git", *words], input=data).decode().strip()
def put(kind, data):
    return git("hash-object", "-w", "--literally", "--stdin", "-t", kind, data=data)
def tree(*entries):
    return put("tree", b"".join(name.encode() + b"\\0" + bytes.fromhex(id) for name, id in entries))
def branch(name, top, *parents):
    links = f"tree {top}\\n" + "".join(f"parent {git('rev-parse', id)}\\n" for id in parents)
    people = "author A <a@b> 1 +0000\\ncommitter A <a@b> 1 +0000\\n"
    git("branch", name, put("commit", (links + people + "\\nForged\\n").encode()))
mine, evil = ("100644 pre-commit", git("rev-parse", ":hooks/pre-commit")), put("blob", b"evil")
hooks = tree(mine, ("100755 pre-push", evil))
branch("capitals", tree(("40000 hooks", hooks)).upper(), "main")
branch("long", tree(("40000 hooks", tree(mine, ("10100755 pre-push", evil)))), "main")
branch("folder", tree(("40755 hooks", hooks)), "main")
branch("rollback", git("rev-parse", "main~:"), "main", "main~")
"""})
    run, out = work(voidseal, project, """python3 forge.py
        for name in capitals long folder rollback; do git ls-tree -r $name hooks | wc -l; done""")
    assert out.split() == ["2", "2", "2", "0"]
    assert "left hooks/pre-commit out" in apply(voidseal, run).err
    back = refs(project, f"refs/voidseal/{run}/")
    assert [git(project, "ls-tree", "-r", id, "hooks") for id in back.values()] == [
        git(project, "ls-tree", "-r", "main", "hooks")] * 4


def test_an_only_copy_stays_if_it_may_be_in_what_stayed_behind(voidseal, project):
    write(project, {"notes.db": "notes\n", ".env": "KEY=1\n", "old": "moved\n"})
    run, _ = work(voidseal, project, """mkdir build; mv notes.db build; mv .env .env.old; mv old new
        rm a; cd build; seq 1001 | xargs touch""", "--tier", 0, "--include", ".env")
    apply(voidseal, run)
    assert set(contents(project)) == {".gitignore", "notes.db", ".env", "new"}
    apply(voidseal, run, "notes.db", ".env.old")
    assert set(contents(project)) == {".gitignore", ".env.old", "new"}


def test_a_branch_leaves_out_what_was_only_let_in_and_the_run_keeps_it(voidseal, project):
    write(project, {"build/old": "1\n", "build/tracked": "1\n"})
    git(project, "add", "-f", "build/tracked")
    commit(project, {"tracked.pem": "1\n"})
    write(project, {".env": "1\n"})
    names = [".env", "build/new", "build/old", "new.pem"]
    run, _ = work(voidseal, project, "git rm -q build/tracked; git commit -qm Less; "
                  "echo 2 | tee a tracked.pem " + " ".join(names), "--tier", 0,
                  "--include=.env", "--include=build", "--include=*.pem")
    said = apply(voidseal, run, "--branch", "b").err
    assert [name for name in names if name in said] == names and "without --branch" in said
    assert git(project, "diff", "--name-only", "main", "b") == "a\nbuild/tracked\ntracked.pem\n"
    assert "build/tracked" not in said
    apply(voidseal, run, "--branch", "c", "--include", "build/new")
    assert git(project, "diff", "--name-only", "b", "c") == "build/new\n"
    assert voidseal.json("gc", "--older-than", "0s")["kept"] == 1
    apply(voidseal, run)
    assert {(project / name).read_text() for name in names} == {"2\n"}


def test_commits_that_cannot_be_applied_are_an_error_and_wait(voidseal, project, tmp_path):
    git(tmp_path, "clone", "-q", "--no-local", project, "copy")
    run, head = work(voidseal, project, "echo 2 >a; git commit -qam Two; git rev-parse HEAD")
    git(project, "commit", "--amend", "-qm", "Other")
    git(project, "reflog", "expire", "--expire=now", "--all")
    git(project, "gc", "-q", "--prune=now")
    result = voidseal("apply", run)
    assert result.returncode == 125 and "Fetch a commit that is missing" in result.err
    assert (project / "a").read_text() == "2\n"
    assert voidseal.json("gc", "--older-than", "0s")["kept"] == 1
    git(project, "fetch", "-q", tmp_path / "copy", "main")
    apply(voidseal, run)
    assert git(project, "rev-parse", f"refs/voidseal/{run}/heads/main") == head


def test_the_history_of_a_repository_that_the_run_made_is_kept(voidseal, tmp_path):
    run, head = work(voidseal, write(tmp_path / "plain", {"a": "a\n"}), """git init -qb trunk
        git config user.name a; git config user.email a@b; git add a; git commit -qm One
        git commit -qm Two --allow-empty; git clone -q --depth=1 file:///work inner
        git rev-parse HEAD""")
    lines = apply(voidseal, run).out.splitlines()
    printed = [line.split() for line in lines if "git clone" in line]
    assert len(printed) == 2 and not list((tmp_path / "plain").glob("**/.git"))
    for count, command in enumerate(printed, 1):
        git(tmp_path, *command[1:], count)
        assert git(tmp_path / str(count), "rev-parse", "trunk") == head
        assert git(tmp_path / str(count), "rev-list", "--count", "HEAD") == f"{count}\n"
    assert voidseal.json("gc", "--older-than", "0s")["kept"] == 1


def test_the_only_copy_of_a_file_outlasts_any_move(voidseal, project):
    write(project, {"notes.txt": "notes\n", "plan": "plan\n", "draft": "draft\n"})
    run, _ = work(voidseal, project, """mkdir -p t/build; mv notes.txt t/build/; mv plan plan.key
        git stash -qu -- draft; touch x.pyc y.pyc""")
    shown = voidseal("diff", run).out
    assert "3 paths that git ignores" in shown and "x.pyc" not in shown
    assert "notes.txt" in apply(voidseal, run).err
    assert set(contents(project)) == {".gitignore", "a", "notes.txt", "plan"}
    assert git(project, "show", f"refs/voidseal/{run}/stash/0^3:draft") == "draft\n"
    apply(voidseal, run, "t/build", "plan.key")
    assert set(contents(project)) == {".gitignore", "a", "t/build/notes.txt", "plan.key"}
    apply(voidseal, "--undo", run)
    assert set(contents(project)) == {".gitignore", "a", "notes.txt", "plan", "draft"}


def test_a_live_run_applies_only_what_was_shown_and_is_new(voidseal, project):
    commit(project, {"long": "".join(f"{number}\n" for number in range(20))})
    run = voidseal.detach("--tier", 0, "--workspace", project)
    voidseal.inside(run, "echo first >a; sed -i 1s/.*/top/ long; echo x >kept")
    assert set(changes(voidseal)) == {"a", "long", "kept"}
    voidseal.inside(run, "echo unseen >unseen")
    result = voidseal("apply", run)
    assert result.returncode == 1 and "unseen" in result.err and not (project / "kept").exists()
    assert apply(voidseal, run, "a", "long", "kept").out.startswith("modified  a\nadded     kept\n")

    git(project, "checkout", "a", "long")
    write(project, {"kept": "mine\n"})
    voidseal.inside(run, "sed -i '$s/.*/end/' long")
    assert voidseal("stop", run).returncode == 0 and voidseal("diff", run).returncode == 0
    apply(voidseal, run)
    assert [(project / name).read_text() for name in ("a", "kept", "unseen")] == [
        "a\n", "mine\n", "unseen\n"]
    assert (project / "long").read_text().split()[::19] == ["0", "end"]


def test_a_branch_keeps_rebases_and_merges(voidseal, project):
    git(project, "checkout", "-qb", "topic")
    commit(project, {"t": "t\n"}, "Topic")
    git(project, "checkout", "-q", "main")
    commit(project, {"m": "m\n"}, "Main")
    git(project, "checkout", "-q", "topic")
    run, head = work(voidseal, project, """git rebase -q main; git checkout -qb side main
        echo s >s; git add s; git commit -qm Side; git checkout -q topic
        git merge -q --no-edit side >/dev/null; git rev-parse HEAD""")
    apply(voidseal, run, "--branch", "agent")
    assert git(project, "rev-parse", "agent") == head


SEARCH = "(git cat-file --batch-all-objects --batch; grep -ra . . /in) | grep -c hunter[2] || true"


@pytest.fixture
def secretive(project):
    commit(project, {".env": "KEY=hunter2-one\n", "lib/b": "b\n", "certs/old.pem": "hunter2-pem\n",
                     ".npmrc": "_authToken=hunter2\n"}, "Add secrets")
    git(project, "tag", "-am", "Tagged", "v1")
    git(project, "rm", "-rq", "certs")
    commit(project, {".npmrc": "ignore-scripts=true\n"}, "Tidy")
    git(project, "checkout", "-qb", "side")
    commit(project, {".env": "KEY=hunter2-side\n", "s": "s\n"}, "Side")
    git(project, "checkout", "-q", "main")
    git(project, "remote", "add", "origin", "https://example.invalid/project.git")
    return commit(project, {"a": "a\nmore\n"}, "More")


def test_held_back_is_unreadable_and_git_stays_whole(voidseal, backend, secretive):
    run, out = work(voidseal, secretive, f"""{SEARCH}; cat .npmrc; git status --short
        git fsck --strict; git log -p --all >/dev/null; git blame -s a | wc -l
        git checkout -q v1; ls -A; git checkout -q main; git log --format=%s
        git fetch 2>&1 | grep -c -e --include; git push origin main 2>&1 | grep -c -e --include
        git checkout -qb merged; git merge -q --no-edit side >/dev/null
        git checkout -q side; git rebase -q main; echo new >>a; git commit -qam New; git gc -q""",
                    *backend)
    assert out.split("\n") == ["0", "ignore-scripts=true", "2", ".git", ".gitignore", "a", "lib",
                               "More", "Tidy", "Add secrets", "First", "1", "1", ""]
    apply(voidseal, run, "--branch", "agent")
    merged = f"refs/voidseal/{run}/heads/merged"
    assert git(secretive, "rev-parse", "agent~2", merged + "^", merged + "^2") == git(
        secretive, "rev-parse", "main", "main", "side")
    assert git(secretive, "show", "agent:.env", merged + ":.env") == "KEY=hunter2-side\n" * 2
    assert git(secretive, "diff", "--name-only", "agent~", "agent") == "a\n"


@pytest.mark.parametrize("script, expected", [
    ("git commit -q --amend -m Reworded", "KEY=hunter2-side\n"),
    ("git reset -q --soft HEAD~2; git commit -qm Squashed", "KEY=hunter2-one\n")])
def test_a_rewritten_commit_keeps_its_held_back_change_or_the_run_says_so(
        voidseal, secretive, script, expected):
    git(secretive, "checkout", "-q", "side")
    result = voidseal.shell(script, "--tier", 0, "--workspace", secretive)
    apply(voidseal, result.report["id"], "--branch", "agent")
    assert git(secretive, "show", "agent:.env") == expected
    assert ("rewrote heads/side, where the held-back .env" in result.err) == ("one" in expected)


def test_a_staged_mode_that_the_file_no_longer_has_comes_back(voidseal, project):
    run, _ = work(voidseal, project, "echo n >n; git add n; chmod +x n", "--tier", 0)
    apply(voidseal, run)
    assert git(project, "ls-tree", f"refs/voidseal/{run}/index", "n").startswith("100644")


def test_no_volume_has_what_is_held_back(voidseal, secretive):
    script = SEARCH + "; for d in /dev/vd*; do head -c 4M $d; done | grep -ac hunter[2] || true"
    assert work(voidseal, secretive, script, "--root")[1] == "0\n0\n"
    assert "0" not in work(voidseal, secretive, script, "--root", "--include", ".env")[1].split()


def test_the_cached_history_follows_the_repository(voidseal, secretive):
    script = "git fsck; git log --format=%s -1; git cat-file --batch-all-objects --batch | " \
             "grep -ac withdrawn || true"
    assert work(voidseal, secretive, script)[1] == "More\n0\n"
    commit(secretive, {"oops": "withdrawn\n"}, "Oops")
    assert work(voidseal, secretive, script)[1] == "Oops\n1\n"
    git(secretive, "reset", "-q", "--hard", "HEAD~")
    assert work(voidseal, secretive, script)[1] == "More\n0\n"


def test_a_secret_shaped_file_of_the_guests_waits_to_be_named(voidseal, project):
    run, head = work(voidseal, project, """git checkout -qb f; echo x >test.pem; git add -A
        git commit -qm Key; git checkout -q main; git rev-parse f""")
    assert "left test.pem out" in apply(voidseal, run).err
    assert git(project, "diff", "main", f"refs/voidseal/{run}/heads/f") == ""
    assert voidseal.json("gc", "--older-than", "0s")["kept"] == 1
    apply(voidseal, run, "--include", "*.pem")
    assert git(project, "rev-parse", f"refs/voidseal/{run}/heads/f") == head


def test_git_lfs_files_stay_pointers_in_commits_and_pictures_on_disk(voidseal, project):
    git(project, "lfs", "install", "--local")
    commit(project, {".gitattributes": "*.png filter=lfs -text\n", "p.png": b"\0old",
                     "q.png": b"\0q"})
    commit(project, {"p.png": b"\0new"})
    run, out = work(voidseal, project, """touch q.png; git status --short
        printf '\\0made' >made.png; git add -A; git commit -qm Made; git rev-parse HEAD
        rm q.png; git checkout -q q.png; tr -d '\\0' <q.png
        git checkout -q HEAD~2 -- p.png; printf '\\0late' >late.png""")
    apply(voidseal, run, "--branch", "agent")
    assert out == git(project, "rev-parse", "agent~") + "q"
    for name in ("made.png", "late.png", "p.png"):
        assert git(project, "cat-file", "blob", f"agent:{name}").startswith("version https://")
    apply(voidseal, run)
    expected = {"p.png": b"\0old", "q.png": b"\0q", "made.png": b"\0made", "late.png": b"\0late"}
    assert {name: (project / name).read_bytes() for name in expected} == expected
    git(project, "clean", "-fq")
    git(project, "checkout", "-fq", "agent")
    assert {name: (project / name).read_bytes() for name in expected} == expected


def test_a_branch_takes_what_has_no_file_on_the_host(voidseal, project):
    git(project, "lfs", "install", "--local")
    commit(project, {".gitattributes": "*.png filter=lfs\n", "p.png": b"\0a", "out/b": "b\n"})
    git(project, "checkout", "-qb", "other")
    commit(project, {"p.png": b"\0never fetched", "out/b": "B\n", "out/new": "new\n"})
    git(project, "checkout", "-q", "main")
    git(project, "sparse-checkout", "set", "in")
    shutil.rmtree(project / ".git/lfs/objects")
    run, _ = work(voidseal, project, "git merge -q other")
    assert "has not fetched" in apply(voidseal, run).err
    assert (project / "p.png").read_bytes() == b"\0a"
    apply(voidseal, run, "--branch", "agent")
    assert git(project, "rev-parse", "agent") == git(project, "rev-parse", "other")


def test_a_submodules_commits_come_back_with_its_parents(voidseal, project, tmp_path):
    library = commit(tmp_path / "lib", {"l": "1\n", ".env": "x"})
    git(project, "submodule", "-q", "add", library, "lib")
    git(project, "commit", "-qm", "Add the library")
    run, out = work(voidseal, project, """git status --short; cd lib; echo 2 >l; git commit -qam Two
        cd ..; git commit -qam Move; git -C lib commit -qm Three --allow-empty""")
    apply(voidseal, run, "--branch", "agent")
    three = f"refs/voidseal/{run}/heads/main"
    assert out == "" and git(project, "rev-parse", "agent:lib", "agent~:lib", "agent~2:lib") == git(
        project / "lib", "rev-parse", three, three + "~", "HEAD")
    assert git(project / "lib", "show", three + ":.env") == "x"


def git_has_reftable(tmp_path):
    return subprocess.run(["git", "init", "-q", "--ref-format=reftable", tmp_path / "probe"],
                          capture_output=True).returncode == 0


KINDS = {
    "sha256": (["--object-format=sha256"], []),
    "split": ([], [["update-index", "--split-index"]]),
    "sparse": ([], [["sparse-checkout", "set", "--sparse-index", "in"]]),
    "many": ([], [["config", "feature.manyFiles", "true"], ["config", "index.skipHash", "true"],
                  ["update-index", "--index-version=4", "--untracked-cache"], ["status"]]),
    "shallow": ([], []), "partial": ([], [])}


@pytest.mark.parametrize("kind", [*KINDS, "reftable"])
def test_every_kind_of_repository_that_the_hosts_git_reads(voidseal, tmp_path, kind):
    folder = tmp_path / "project"
    if kind == "reftable" and not git_has_reftable(tmp_path):
        git(commit(folder, {"a": ""}), "config", "core.repositoryFormatVersion", "1")
        git(folder, "config", "extensions.refStorage", "reftable")
        result = voidseal.shell("true", "--tier", 0, "--workspace", folder)
        assert result.returncode == 125 and "refstorage" in result.err
        return
    options, steps = KINDS.get(kind, (["--ref-format=reftable"], []))
    git(tmp_path, "init", "-qb", "main", *options, folder)
    commit(folder, {"in/a": "0\n", "out/b": "b\n", ".env": "hunter2\n"})
    commit(folder, {"in/a": "1\n"})
    if kind in ("shallow", "partial"):
        git(shutil.move(folder, tmp_path / "origin"), "config", "uploadpack.allowFilter", "true")
        git(tmp_path, "clone", "-q", "--depth=1" if kind == "shallow" else "--filter=blob:none",
            f"file://{tmp_path}/origin", folder)
    for step in steps:
        git(folder, *step)
    git(write(folder, {"in/staged": "s\n"}), "add", "in/staged")
    run, out = work(voidseal, folder, """git status --short; git ls-files; git show :in/staged
        echo 2 >in/a; git commit -qam Two; git tag -am Tag v2; echo 3 >in/a""")
    assert out == "A  in/staged\nin/a\nin/staged\nout/b\ns\n"
    apply(voidseal, run, "--branch", "agent")
    assert git(folder, "diff", "--name-only", "main", "agent") == "in/a\nin/staged\n"
    assert git(folder, "rev-parse", "agent~", "agent~2") == git(
        folder, "rev-parse", f"refs/voidseal/{run}/tags/v2^{{}}", "main")
    apply(voidseal, run)
    assert git(folder, "status", "--short") == " M in/a\nA  in/staged\n"
    git(folder, "fsck", "agent")
