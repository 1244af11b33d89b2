"""A folder's saved options, and profiles that extend others."""
import json

import pytest

from checkouts import commit, write


@pytest.fixture
def project(tmp_path):
    return write(tmp_path / "project", {"data/a": "a\n"})


def plan(voidseal, folder, *args):
    result = voidseal("--backend", "fake", "--dry-run", "--json", *args, "--", "true", cwd=folder)
    assert result.returncode == 0, result.err
    return json.loads(result.out)


def save(voidseal, folder, *args):
    result = voidseal("project", "save", *args, cwd=folder)
    assert result.returncode == 0, result.err


def test_saved_options_come_before_typed_ones(voidseal, project, tmp_path):
    bare = plan(voidseal, project)
    saved = ["--workspace", ".", "--allow", "a.example.com", "--memory", "512MiB", "--env", "A=b c"]
    typed = ["--allow", "b.example.com", "--memory", "256MiB"]
    wanted = [plan(voidseal, project, *saved), plan(voidseal, project, *saved, *typed)]
    assert len({json.dumps(each) for each in (bare, *wanted)}) == 3
    save(voidseal, project, *saved)
    (tmp_path / "link").symlink_to(project)
    assert [plan(voidseal, tmp_path / "link"), plan(voidseal, project, *typed)] == wanted
    quiet = voidseal("--dry-run", "-q", "--", "true", cwd=project)
    assert "--memory 512MiB --env 'A=b c'\n" in quiet.err
    assert voidseal.json("project", "show", project)["options"] == saved
    assert plan(voidseal, project, "--no-project") == bare
    assert voidseal("project", "forget", cwd=project).returncode == 0
    assert plan(voidseal, project) == bare and voidseal("project", "show", project).returncode == 1


def test_they_apply_to_no_other_folder_and_no_higher_tier(voidseal, project, tmp_path):
    write(tmp_path, {"other/a": "", "two.yaml": "name: two\ntier: 2\n",
                     "screened.yaml": "name: screened\ntier: 1\nscreen: true\n"})
    save(voidseal, project, "--env", "SAVED=1", "--in", "data:saved")
    assert "saved" in json.dumps(plan(voidseal, project, "--tier", "0")["inputs"])
    for folder, *args in ([project, "--tier", "2"], [project, "--profile", "../two.yaml"],
                          [project, "--profile", "../screened.yaml"], [project / "data"],
                          [project, "--workspace", "../other"], [tmp_path, "--workspace", project]):
        assert plan(voidseal, folder, *args)["inputs"] == [], args

    write(tmp_path, {"raised.yaml": "name: raised\ntier: 1\n"})
    save(voidseal, project, "--profile", tmp_path / "raised.yaml", "--in", "data")
    write(tmp_path, {"raised.yaml": "name: raised\ntier: 2\n"})
    assert "no longer" in voidseal("--dry-run", "--", "true", cwd=project).err


@pytest.mark.parametrize("args, said", [
    ([], "nothing to save"), (["--tier", "2"], "never apply"),
    (["--profile", "vet"], "never apply"), (["--workspace", "../home"], "outside this folder"),
    (["--root", "--", "true"], "only options"), (["--out", "results"], "for one run"),
    (["--pack", "absent"], "unknown pack"), (["--memry", "1G"], "--memry")])
def test_what_cannot_be_saved_leaves_the_old_options(voidseal, project, args, said):
    save(voidseal, project, "--cpus", "1")
    result = voidseal("project", "save", *args, cwd=project)
    assert result.returncode == 125 and said in result.err, result.err
    assert voidseal.json("project", "show", project)["options"] == ["--cpus", "1"]


@pytest.mark.parametrize("changed", ["own.yaml", "base.yaml", "pack.yaml", "data", "more", "dots"])
def test_what_a_workload_could_change_is_pinned(voidseal, project, tmp_path, changed):
    write(tmp_path, {"private/diary": "private\n"})
    write(project, {"own.yaml": "name: own\nextends: ./base.yaml\n", "more/b": "", "dots/rc": "",
                    "base.yaml": "name: base\ntier: 1\ninputs: [./more]\n",
                    "pack.yaml": "description: Mine.\nfiles: [{path: ~/.dots, source: ./dots}]\n"})
    options = ["--profile", "./own.yaml", "--pack", "./pack.yaml", "--in", "data"]
    save(voidseal, project, *options)
    write(project, {"data/a": "inputs may change\n"})
    plan(voidseal, project)
    if changed.endswith(".yaml"):
        with open(project / changed, "a") as file:
            file.write("allow: [elsewhere.example.com]\n")
    else:
        (project / changed).rename(project / "moved")
        (project / changed).symlink_to(tmp_path / "private")
    result = voidseal("--backend", "fake", "--", "true", cwd=project)
    assert result.returncode == 125 and f"{changed} has changed" in result.err, result.err
    assert f"voidseal project save {' '.join(options)}" in result.err
    assert f"{changed} (changed)" in voidseal("project", "show", cwd=project).out
    save(voidseal, project, *options)
    plan(voidseal, project)


def test_a_packs_folder_is_pinned_by_its_content(voidseal, project):
    write(project, {"dots/in/rc": "a\n",
                    "pack.yaml": "description: Mine.\nfiles: [{path: ~/.dots, source: ./dots}]\n"})
    for change in ({"dots/in/rc": "b\n"}, {"dots/new": ""}):
        save(voidseal, project, "--pack", "./pack.yaml")
        plan(voidseal, project)
        write(project, change)
        assert "dots has changed" in voidseal("--dry-run", "--", "true", cwd=project).err


@pytest.mark.parametrize("how", ["saved", "profile"])
def test_a_link_cannot_widen_an_include(voidseal, project, how):
    write(project, {".env": "KEY=1\n", "fixtures/test.pem": "",
                    "../p.yaml": "name: p\ntier: 1\nworkspace: true\ninclude: ['fixtures/*']\n"})
    save(voidseal, project, *(["--workspace", ".", "--include", "fixtures/*"] if how == "saved" else
                              ["--profile", project.parent / "p.yaml"]))
    assert plan(voidseal, project)["held_back"] == [".env"]
    (project / "fixtures").rename(project / "moved")
    (project / "fixtures").symlink_to(".")
    if how == "saved":
        assert "fixtures has changed" in voidseal("--dry-run", "--", "true", cwd=project).err
    else:
        assert plan(voidseal, project)["held_back"] == [".env", "moved/test.pem"]


def test_a_profile_extends_another(voidseal, tmp_path):
    write(tmp_path, {
        "base/tool": "", "own/data": "",
        "base/profile.yaml": "name: base\ntier: 1\nentrypoint: [a, b]\ninputs: [./tool]\ncpus: 1\n"
                             "memory: 256MiB\nenv: {A: 1, B: 1}\nallow: [a.example.com]\n",
        "own/profile.yaml": "name: own\nextends: ../base\nentrypoint: [c]\ninputs: [./data]\n"
                            "memory: 512MiB\nenv: {B: 2}\nallow: [b.example.com]\ncpus:\n",
        "flat.yaml": "name: own\ntier: 1\nentrypoint: [c]\ninputs: [base/tool, own/data]\ncpus: 1\n"
                     "memory: 512MiB\nenv: {A: 1, B: 2}\nallow: [a.example.com, b.example.com]\n"})
    merged, flat = (voidseal.json("profile", "show", name) for name in ("./own", "./flat.yaml"))
    assert {**merged, "path": ""} == {**flat, "path": ""}

    write(voidseal.home, {"config/profiles/firefox.yaml": "name: mine\nextends: firefox\n"})
    assert voidseal.json("profile", "show", "firefox")["inputs"]


@pytest.mark.parametrize("text, said", [
    ("extends: vet\ntier: 1", 'loosen the "tier: 2"'), ("extends: ./own.yaml", "circle"),
    ("extends: ./screened.yaml\nscreen: no", 'loosen the "screen: true"'),
    ("extends: ralf", "own.yaml:2: unknown profile"), ("extends: [ralph]", "must be some text"),
    ("extends: ./list.yaml", "not a profile"), ("extend: ralph", '"extends"')])
def test_a_bad_base_is_named(voidseal, tmp_path, text, said):
    write(tmp_path, {"own.yaml": f"name: own\n{text}\n", "list.yaml": "[a]",
                     "screened.yaml": "name: screened\ntier: 1\nscreen: true\n"})
    result = voidseal("check", "./own.yaml")
    assert result.returncode == 1 and said in result.err, result.err


@pytest.mark.parametrize("key, option", [
    ("history: none", ["--history", "none"]), ("publish: [18731]", ["--publish", "18731"]),
    ("set: {rounds: 7}", ["--set", "rounds=7"]), ("no_state: true", ["--no-state"]),
    ("no_packs: [kept]", ["--no-pack", "kept"])])
def test_a_key_does_what_its_option_does(voidseal, project, key, option):
    write(voidseal.home, {"config/packs/kept.yaml": "description: Keeps.\nkeep: [~/.kept]\n"})
    commit(project, {"a": "a\n"})
    base = ("name: p\ntier: 1\nworkspace: true\npacks: [kept]\nentrypoint: a\n"
            "parameters: {rounds: {type: number}}\n")

    def plan_of(text, *args):
        write(project.parent, {"p.yaml": text})
        return plan(voidseal, project, "--profile", "../p.yaml", *args)

    assert plan_of(base + key) == plan_of(base, *option) != plan_of(base)
