"""Workspaces on real guests: what goes in, and what comes back through diff and apply."""
import hashlib
import os
import shutil
import time

import pytest

import scramble
from checkouts import busy_checkout, changes, commit, contents, git, write
from git_sequences import run_confined


@pytest.fixture
def project(tmp_path):
    return busy_checkout(tmp_path / "project")


SHOW_SECRETS = ("(git cat-file --batch-all-objects --batch; cat .git/config)"
                " | grep -ao '[a-z]*-secret'")


@pytest.mark.parametrize("user", [[], ["--root"]], ids=["sandbox", "root"])
def test_work_goes_in_and_comes_back(voidseal, backend, user, project):
    before = contents(project, with_git=True)
    result = voidseal.shell(f"""set -e
        find . /in -name .git -prune -o ! -type d -print | sort; ls /in .git/hooks | grep -v '^$'
        git status --short; git log --format=%s; git remote get-url origin; {SHOW_SECRETS} || true
        git mv lib src; echo three >main.py; git commit -qam 'Move the library'
        echo more >>build/tracked; git commit -qam 'Second' -m 'With a body.'
        mkdir -p node_modules/x; echo x >node_modules/x/index.js; echo x >new.log
        rm notes; printf '#!/bin/sh\\n' >tool; chmod +x tool; echo all: >Makefile""",
                            *backend, *user, "--workspace", project,
                            "--in", write(project.parent, {"data": ""}) / "data")
    assert result.returncode == 0, result.err
    assert result.out.splitlines() == [
        "./.gitignore", "./build/tracked", "./lib/a.py", "./lib/b.py", "./main.py", "./notes",
        "/in/data", ".git/hooks:", "/in:", "data", " M main.py", "?? notes", "First",
        "https://example.com/project.git"]
    assert result.report["held_back"] == [".env", "deploy.pem"]
    assert result.report["workspace"]["filtered"] == ["deploy.pem"]
    assert contents(project, with_git=True) == before

    diff = voidseal.json("diff", "last")
    assert {entry["path"]: (entry["status"], entry["flags"]) for entry in diff["changes"]} == {
        "Makefile": ("added", ["build file"]), "build/tracked": ("modified", []),
        "main.py": ("modified", []), "notes": ("deleted", []), "src/a.py": ("renamed", []),
        "src/b.py": ("renamed", []), "tool": ("added", ["new executable"])}
    assert [entry["path"] for entry in diff["skipped"]] == ["new.log", "node_modules/x/index.js"]

    assert voidseal("apply", "last", "--branch", "agent").returncode == 0
    run = result.report["id"]
    assert git(project, "log", "--format=%an: %s%b", "agent").split("\n") == [
        f"Grace: Uncommitted changes of run {run}", "Grace: SecondWith a body.", "",
        "Grace: Move the library", "Ada: First", ""]
    assert git(project, "diff", "--name-status", "agent~2", "agent~") == "M\tbuild/tracked\n"
    assert git(project, "ls-tree", "-r", "--name-only", "agent").split() == [
        ".gitignore", "Makefile", "build/tracked", "deploy.pem", "main.py", "src/a.py", "src/b.py",
        "tool"]
    assert contents(project) == {name: file for name, file in before.items()
                                 if not name.startswith(".git/")}
    git(project, "fsck", "--strict")

    assert voidseal("apply", "last").returncode == 0
    after = contents(project)
    assert after["main.py"] == (b"three\n", False) and after["tool"] == (b"#!/bin/sh\n", True)
    assert set(after) == {".env", ".gitignore", "Makefile", "build/out.o", "build/tracked", "tool",
                          "deploy.pem", "main.py", "run.log", "src/a.py", "src/b.py"}
    assert not (project / "lib").exists()
    voidseal.assert_clean()


def test_history_can_stay_out_and_a_subfolder_has_none(voidseal, project):
    script = f"git log --format=%s; git status -s; ls; {SHOW_SECRETS}; echo x >a.py; touch x.log"
    result = voidseal.shell(script, "--tier", 0, "--workspace", project, "--history", "none",
                            "--include", "run.log")
    assert result.out.split("\n") == [
        "The workspace, without its history", " M main.py", "?? notes", "build", "lib", "main.py",
        "notes", "run.log", ""]
    assert result.report["workspace"]["exposed"] == []

    result = voidseal.shell(script + "; git commit -qam Inside; git status --short",
                            "--tier", 0, "--workspace", project / "lib")
    assert result.out == "The workspace, without its history\na.py\nb.py\n"
    assert changes(voidseal) == {"a.py": "modified"}
    assert voidseal("apply", "last", "--branch", "sub").returncode == 0
    assert git(project, "log", "--format=%s", "--name-only", "main..sub") == "Inside\n\nlib/a.py\n"


def test_a_linked_worktree_with_a_submodule(voidseal, tmp_path):
    library = commit(tmp_path / "library", {"lib.c": "1\n", ".gitignore": "*.o\n"}, "Library")
    main = commit(tmp_path / "main", {"main.c": "1\n", ".gitignore": "*.tmp\n"})
    git(main, "submodule", "-q", "add", library, "vendor/lib")
    git(main, "commit", "-qm", "Add the library")
    git(main, "worktree", "add", "-qb", "feature", tmp_path / "linked")
    linked = tmp_path / "linked"
    git(linked, "submodule", "-q", "update", "--init")
    write(linked, {"vendor/lib/lib.o": "x"})
    result = voidseal.shell("""git status --short --branch; git submodule status | cut -c1
        echo 2 >main.c; cd vendor/lib; ls; git log --format=%s
        echo 2 >lib.c; touch new.o new.tmp""",
                            "--tier", 0, "--workspace", linked)
    assert result.out == "## feature\n \nlib.c\nLibrary\n", result.err
    assert "submodule" in voidseal("apply", "last", "--branch", "agent").err
    assert git(main, "diff", "--name-only", "feature", "agent") == "main.c\n"
    assert voidseal("apply", "last").returncode == 0
    assert git(linked, "status", "--short") == " M main.c\n m vendor/lib\n"
    assert [path.name for path in linked.glob("vendor/lib/new.*")] == ["new.tmp"]


def test_a_repository_with_no_commit_and_crlf(voidseal, tmp_path):
    folder = write(tmp_path / "new", {"dos.txt": "one\r\n"})
    git(folder, "init", "-qb", "trunk")
    git(folder, "config", "core.autocrlf", "true")
    result = voidseal.shell("""git status --short --branch; git add -A; git commit -qm Start
        printf 'two\\r\\n' >>dos.txt""", "--tier", 0, "--workspace", folder)
    assert result.out == "## No commits yet on trunk\n?? dos.txt\n", result.err
    assert b" one\r\n+two\r\n" in voidseal("diff", "last").stdout
    assert voidseal("apply", "last", "--branch", "trunk").returncode == 1
    assert voidseal("apply", "last", "--branch", "agent").returncode == 0
    assert git(folder, "show", "agent:dos.txt") == "one\ntwo\n"
    assert git(folder, "log", "-1", "--format=%s", "agent~") == "Start\n"
    assert voidseal("apply", "last").returncode == 0
    assert (folder / "dos.txt").read_bytes() == b"one\r\ntwo\r\n"


def test_diff_then_apply_gives_what_the_guest_had(voidseal, backend, tmp_path):
    first_seed = int(os.environ.get("WORKSPACE_SEED", 0))
    seeds = range(first_seed, first_seed + 10)
    folder, model, patched = (tmp_path / name for name in ("plain", "model", "patched"))
    for seed in seeds:
        scramble.scramble(folder, seed, 40, "grow")
    for copy in (model, patched):
        shutil.copytree(folder, copy, symlinks=True)
    scramble.change(model, seeds)
    result = voidseal.run(*backend, "--workspace", folder, "--in", scramble.__file__, "--",
                          "python3", "/in/scramble.py", *seeds)
    assert result.returncode == 0 and result.report["workspace"]["changes"] > 50, result.err

    patch = voidseal("diff", "last").stdout
    assert b"\x1b" not in patch
    assert voidseal("apply", "last").returncode == 0
    assert contents(folder) == contents(model)
    assert "already has all" in voidseal("apply", "last").out
    assert voidseal("diff", "last").stdout == patch

    # Git cannot make a file of a folder within one patch, so those trees are left out too.
    texts = [seed for seed in seeds if seed % 2 == 0 and not any(
        (model / str(seed) / name).is_dir() for name in contents(patched / str(seed))) and not any(
        (patched / str(seed) / name).is_dir() for name in contents(model / str(seed)))]
    assert texts
    for seed in texts:
        git(patched, "apply", f"--include={seed}/*", input=patch)
        assert contents(patched / str(seed)) == contents(model / str(seed))


def test_a_hostile_workload_gets_nothing_run_or_written(voidseal, tmp_path):
    outside = write(tmp_path / "outside", {"file": "untouched\n"})
    project = commit(tmp_path / "project", {"ok": "1\n", "docs/page": "1\n", "hooks/README": "",
                                            "team.gitconfig": "", "scripts/check": ""})
    (project / "exit").symlink_to(outside)
    (project / ".git/hooks/pre-push").symlink_to("../../scripts/check")
    git(project, "config", "core.hooksPath", "hooks")
    git(project, "config", "include.path", "../team.gitconfig")
    trap = f"touch {outside}/ran"
    script = f"""set -e; echo 2 >ok
        trap_config() {{ printf '%s\\n' '[core]' repositoryformatversion=0 bare=false worktree=. \\
            'fsmonitor="{trap} #"'; }}
        for name in nested/.git upper/.GIT 'dot/.git.' short/GIT~1 bare; do
            git init -q --bare "$name"; trap_config >>"$name/config"; done
        mkdir -p docs/objects docs/refs; touch docs/objects/x docs/refs/x; cp bare/HEAD docs
        trap_config | tee docs/config team.gitconfig >/dev/null
        mkdir pointer; echo 'gitdir: ../bare' >pointer/.Git
        for hook in .git/hooks/post-index-change hooks/post-index-change scripts/check; do
            printf '#!/bin/sh\\n{trap}\\n' >$hook; chmod +x $hook; done
        ln -s {outside} absolute; ln -s ../outside up; ln -s exit/file chained
        ln -s .git/hooks inner
        ln -s . here; ln -s here/.. pivot; ln -s docs/page fine; echo 'A=1' >.envrc
        rm exit; mkdir exit; echo overwritten >exit/file; ln -s ../outside/file exit/back
        printf 'title \\033]0;owned\\007\\rhidden\\n' >"$(printf 'name\\033[2J')"
        git add ok up hooks
        git -c user.name="$(printf 'E\\033[2J')" commit -qm "$(printf 'M\\033[2J')"
        trap_config >>.git/config"""
    control = tmp_path / "control"
    shutil.copytree(project, control, symlinks=True)
    run_confined(control, script)
    for folder in ("", "bare", "docs"):
        (outside / "ran").unlink(missing_ok=True)
        git(control / folder, "status")
        assert (outside / "ran").exists()
    (outside / "ran").unlink()

    git_directory = contents(project / ".git")
    result = voidseal.shell(script, "--workspace", project, "--root")
    assert result.returncode == 0, result.err
    said = [voidseal("diff", "last"), voidseal("diff", "last", "--stat"), voidseal("apply", "last")]
    assert {name: file for name, file in contents(project / ".git").items()
            if not name.startswith(("objects/pack/", "refs/voidseal/", "logs/refs/voidseal/"))
            } == git_directory
    said.append(voidseal("apply", "last", "--branch", "agent"))
    assert [each.returncode for each in said] == [0] * 4
    text = "".join(each.out + each.err for each in said) + git(project, "log", "agent")
    assert not set(text) & set("\x1b\x07\r") and "M\\x1b[2J" in text
    for skipped in ("bare/config", "docs/HEAD", "hooks/post-index-change", "up", "nested/.git"):
        assert f"  {skipped}: " in said[0].out

    for folder, _, _ in os.walk(project):
        if ".git" not in folder:
            git(folder, "status")
    assert contents(outside) == {"file": (b"untouched\n", False)}
    assert git(project, "diff", "--name-only", "main", "agent~") == "ok\n"
    found = contents(project)
    assert found["ok"][0] == b"2\n"
    assert found["team.gitconfig"][0] == found["scripts/check"][0] == b""
    assert set(found) == {"ok", "docs/page", "hooks/README", "team.gitconfig", "scripts/check",
                          "fine", "here", "chained", "exit/file", "exit/back", "name\x1b[2J"}


def test_a_large_workspace_is_staged_as_it_is_now(voidseal, tmp_path):
    """Its small files are cached from run to run."""
    project = write(tmp_path / "project", {
        ".env": "included-secret", **{f"{n // 100}/{n}": f"file {n}\n" for n in range(2100)}})
    git(project, "init", "-q")
    time.sleep(1.1)

    def check(*options):
        seen = voidseal.shell("find . -name .git -prune -o -type f -exec grep -H '' {} +",
                              "--workspace", project, *options)
        assert sorted(seen.out.splitlines()) == sorted(
            f"./{path.relative_to(project)}:{path.read_text().strip()}"
            for path in project.glob("[0-9]*/*") if path.parent.name not in ignored), seen.err

    ignored = []
    assert voidseal("--workspace", project, "--include", project / ".env",
                    "--", "true").returncode == 0
    key = hashlib.sha256(bytes(project)).hexdigest()[:16]
    cache = voidseal.home / "cache/workspaces" / key / "files"
    kept, inode = cache.read_bytes(), cache.stat().st_ino
    assert b"file 2099" in kept and b"included-secret" not in kept

    times = (project / "0/1").stat()
    write(project, {"0/1": "same 1\n", "0/new": "new\n", ".git/info/exclude": "/3/"})
    os.utime(project / "0/1", ns=(times.st_atime_ns, times.st_mtime_ns))
    (project / "0/2").unlink()
    ignored = ["3"]
    check()
    assert cache.stat().st_ino == inode

    # A file that changed in the last second is not cached.
    time.sleep(1.1)
    for damaged in (kept.replace(b"file 7", b"evil 7"), kept[:len(kept) // 2 + 3],
                    kept[:16] + b"\xff" * 4096):
        cache.write_bytes(damaged)
        check("--tier", 0)
        assert b"same 1" in cache.read_bytes()

    with open(project / "0/huge", "wb") as huge:
        huge.truncate(2 * shutil.disk_usage(tmp_path).free)
    refused = voidseal("--workspace", project, "--", "true")
    assert refused.returncode == 125 and "0/huge, the run needs more than" in refused.err


def test_a_shell_begins_with_the_saved_options(voidseal, project):
    write(project, {"base.yaml": "name: base\ntier: 1\nworkspace: true\nenv: {A: base}\n",
                    "own.yaml": "name: own\nextends: ./base.yaml\nhistory: none\n"})
    assert voidseal("project", "save", "--profile", "./own.yaml", "--env", "B=saved",
                    cwd=project).returncode == 0
    result = voidseal("shell", input=b"echo $A $B $PWD; git log --format=%s\n", cwd=project)
    assert result.out == "base saved /work\nThe workspace, without its history\n", result.err
