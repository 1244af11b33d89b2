"""What --dockerfile and --devcontainer read on the host, and what they may not have."""
import json

import pytest
from harness import Voidseal
from oci_images import GROUP, PASSWD, Image, Registry, member, tar


@pytest.fixture
def voidseal(tmp_path):
    program = Voidseal(tmp_path / "home", cache=None)
    (tmp_path / "project/.devcontainer").mkdir(parents=True)
    yield program
    program.close()


def plan(voidseal, settings, *options):
    """The result of a dry run, with its .plan if it has one."""
    project = voidseal.home.parent / "project"
    text = settings if isinstance(settings, (str, bytes)) else json.dumps(settings)
    (project / ".devcontainer/devcontainer.json").write_bytes(
        text.encode() if isinstance(text, str) else text)
    result = voidseal("--backend=fake", "--dry-run", "--json", "--devcontainer", *options,
                      "--", "true", cwd=project, env={"HOST_SECRET": "made-up-value"})
    result.plan = json.loads(result.out) if result.returncode == 0 else None
    return result


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_comments_and_trailing_commas(voidseal, encoding):
    text = r'''// A comment, with "quotes
    { /* and another } */ "image": "debian:13", // more
      "postCreateCommand": ["echo", "http://a/*b*/ \"c,] \\", /* last */ ],
    }'''.replace("\n", "\r\n")
    assert plan(voidseal, text.encode(encoding)).plan["oci"]["reference"].endswith("/debian:13")


@pytest.mark.parametrize("text, message", [
    ('{\n"image": "a"\n"b": 1}', "devcontainer.json:3: "), ("{/* open", "devcontainer.json:1: "),
    ("{,}", "trailing commas"), ("[]", "must be an object"), ("{}", 'no "image"'),
    ('{"image": 1}', '"image" must be text'),
    ('{"image": "a", "postCreateCommand": [1]}', '"postCreateCommand" must be'),
    ('{"dockerComposeFile": "devcontainer.json"}', 'no "service"'),
    ('{"dockerComposeFile": "devcontainer.json", "service": "a"}', "add --pack docker"),
])
def test_a_mistake_is_named(voidseal, text, message):
    result = plan(voidseal, text)
    assert result.returncode == 125 and message in result.err


def test_it_grants_nothing_and_lists_what_is_ignored(voidseal, tmp_path):
    result = plan(voidseal, {
        "name": "x", "image": "debian", "initializeCommand": f"touch {tmp_path}/ran",
        "mounts": ["source=/,target=/host,type=bind"], "runArgs": ["--network=host"],
        "workspaceMount": "source=/etc,target=/etc2", "privileged": True, "features": {"a": {}},
        "secrets": {"HOST_SECRET": {}}, "customizations": {}, "forwardPorts": [22, "db:5432"],
        "containerEnv": {"A": "${localEnv:HOST_SECRET}"}})
    assert sorted(result.plan["ignored"]) == [
        "${localEnv:HOST_SECRET}", "features", "initializeCommand", "mounts", "port db:5432",
        "privileged", "runArgs", "secrets", "workspaceMount"]
    assert [result.plan[key] for key in ("grants", "secrets", "inputs")] == [[], [], []]
    assert result.plan["published"] == [{"host": "127.0.0.1", "host_port": 0, "port": 22}]
    assert result.plan["workspace"]["source"] == str(tmp_path / "project")
    assert "made-up-value" not in result.out and not (tmp_path / "ran").exists()

    offline = plan(voidseal, {"image": "debian", "forwardPorts": [22]}, "--tier=2").plan
    assert (offline["published"], offline["ignored"]) == ([], ["port 22"])
    unasked = voidseal("--backend=fake", "--dry-run", "--json", "--", "true",
                       cwd=tmp_path / "project")
    assert json.loads(unasked.out)["oci"] is None


def test_it_names_no_file_outside_the_project(voidseal, tmp_path):
    for path in ("Dockerfile", "project/Dockerfile"):
        (tmp_path / path).write_text("FROM scratch\n")
    (tmp_path / "project/link").symlink_to(tmp_path)
    assert plan(voidseal, {"build": {"dockerfile": "../Dockerfile", "context": ".."}}).plan
    for settings in [{"build": {"dockerfile": "../../Dockerfile"}},
                     {"build": {"dockerfile": "../Dockerfile", "context": "../link"}},
                     {"dockerComposeFile": str(tmp_path / "Dockerfile"), "service": "a"}]:
        assert "only the workspace's own files" in plan(voidseal, settings).err
    assert "only an image in a registry" in plan(voidseal, {"image": f"oci:{tmp_path}"}).err


def test_a_context_stages_nothing_that_is_held_back(voidseal, tmp_path):
    project = tmp_path / "project"
    (project / "Dockerfile").write_text("FROM scratch\nCOPY . /\n")
    for path in (".git/config", ".docker/config.json", "plain/config.json"):
        (project / path).parent.mkdir()
        (project / path).write_text("{}")

    def within(context):
        return plan(voidseal, {"build": {"dockerfile": "../Dockerfile", "context": context}})

    assert "its context is in .git" in within("../.git").err
    assert "secret-shaped or special: config.json" in within("../.docker").err
    assert within("../plain").plan and "held back from the build" not in within("../plain").err


def test_a_dockerfile_follows_no_link_out_and_copies_nothing_past_a_screen(voidseal, tmp_path):
    project, outside = tmp_path / "project", tmp_path / "outside"
    outside.mkdir()
    for folder in (project, outside):
        (folder / "Dockerfile").write_text("FROM scratch\nCOPY Dockerfile /\n")
    (project / "app").symlink_to(outside)
    (project / "screened.yaml").write_text("{name: s, tier: 0, screen: true}")

    def complaint(*options):
        result = voidseal("--backend=fake", "--dry-run", *options, "--", "true", cwd=project)
        return result.returncode and result.err

    assert not complaint("--dockerfile=Dockerfile", "--context", outside)
    assert "leads out of" in complaint("--dockerfile=app/Dockerfile")
    assert "leads out of" in complaint("--dockerfile=Dockerfile", "--context=app")
    assert "may copy no files" in complaint("--dockerfile=Dockerfile", "--profile=./screened.yaml")
    (project / ".dockerignore").symlink_to(outside / "Dockerfile")
    assert "leads out of" in complaint("--dockerfile=Dockerfile")


def test_saved_options_pin_the_files(voidseal, tmp_path):
    project = tmp_path / "project"
    (project / ".devcontainer/Dockerfile").write_text("FROM scratch\n")
    assert plan(voidseal, {"build": {"dockerfile": "Dockerfile"}}).plan
    for name in ("Dockerfile", "devcontainer.json"):
        saved = voidseal("project", "save", "--devcontainer", "--backend=fake", cwd=project)
        assert saved.returncode == 0, saved.err
        assert voidseal("--dry-run", "--", "true", cwd=project).returncode == 0
        with open(project / ".devcontainer" / name, "a") as file:
            file.write("\n")
        changed = voidseal("--dry-run", "--", "true", cwd=project)
        assert changed.returncode == 125 and name in changed.err


def test_a_file_has_no_registry_or_login_that_the_run_lacks(voidseal, tmp_path):
    project = tmp_path / "project"
    image = Image(tmp_path / "image", tar(member("etc/passwd", PASSWD), member("etc/group", GROUP)))
    with Registry(tmp_path / "registry") as registry:
        name = registry.push(image, "base:v1")
        (project / "Dockerfile").write_text(f"FROM {name}\n")
        (project / ".devcontainer.json").write_text(json.dumps({"image": name}))
        before = registry.log()
        for option in ("--dockerfile=Dockerfile", "--devcontainer"):
            result = voidseal("--backend=fake", option, "--", "true", cwd=project)
            assert f"add --allow-local {registry.address}" in result.err
        assert registry.log().count("GET ") == before.count("GET ")
        result = voidseal.run("--backend=fake", "--devcontainer", "--allow-local", registry.address,
                              "--", "true", cwd=project)
        assert result.report["oci"]["digest"] == registry.digest(name)


@pytest.mark.parametrize("text, options, wanted", [
    ("ARG V=1\nARG R=a.test\nfrom --platform=$BUILDPLATFORM ${R}/b:${V:-2}${W:+x}", [], "b:1"),
    ("ARG V=1\nFROM a.test/b:$V", ["--build-arg=V=7"], "b:7"),
    ("FROM \\\n# comment\n  a.test/b:1 \\ \n AS x\nFROM x", [], "b:1"),
    ("# escape=`\nFROM `\n a.test/b:1", [], "b:1"),
    ("FROM a.test/unused\nFROM scratch\nCOPY --from=a.test/b:1 / /", [], "b:1"),
    ("FROM a.test/b:1 AS One\nFROM scratch\nRUN --mount=from=one,target=/x y", [], "b:1"),
    ("FROM a.test/b:1\nRUN <<-'END' cat\nFROM a.test/no\n\tEND\n", [], "b:1"),
    ("FROM a.test/b:1 AS dev\nFROM a.test/no", ["--target=dev"], "b:1"),
], ids=range(8))
def test_the_base_image_is_found(voidseal, tmp_path, text, options, wanted):
    (tmp_path / "project/Dockerfile").write_text(text)
    result = voidseal("--backend=fake", "--dry-run", "--dockerfile=project/Dockerfile", *options)
    assert f"the image a.test/{wanted} is in a registry that the run is not granted" in result.err
