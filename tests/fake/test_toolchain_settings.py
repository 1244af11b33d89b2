"""The toolchains' packs follow the host's settings, though it has none of the tools."""
import json
import subprocess
import tomllib
from pathlib import Path

import pytest

from harness import ROOT
from registries import write_tree

WORD = "made-up-password"
MIRROR = "https://mirror.example.com:8443/all/"
LOGIN = MIRROR.replace("//", f"//me:a@{WORD}@")
GRANT = "mirror.example.com:8443"
CARGO, MAVEN, UV = ".cargo/config.toml", ".m2/settings.xml", ".config/uv/uv.toml"
REPLACED = '[source.crates-io]\nreplace-with = "ours"\n'
SETTINGS = f"""<?xml version="1.0" encoding="UTF-16"?>
<settings xmlns="http://maven.apache.org/SETTINGS/1.2.0">
  <servers><server><id>ours</id><password>{WORD}</password></server></servers>
  <mirrors><mirror><id>ours</id><mirrorOf>%s</mirrorOf><url>${{env.REPO}}</url></mirror></mirrors>
</settings>"""


def show(voidseal, pack, files, env):
    write_tree(Path(voidseal.env["HOME"]), files)
    shown = voidseal("pack", "show", pack, "--json", env={"MAVEN_HOME": "/nowhere", **env})
    assert WORD not in shown.out + shown.err
    return shown


def hosts(shown):
    assert shown.returncode == 0, shown.err
    return [grant.removeprefix("GET,HEAD ") for grant in json.loads(shown.out)[0]["allow"]]


@pytest.mark.parametrize("pack, files, env, expected", [
    ("go", {}, {}, ["proxy.golang.org", "storage.googleapis.com/proxy-golang-org-prod",
                    "sum.golang.org"]),
    ("go", {".config/go/env": "GOPROXY=https://old.example.com\r\nGOSUMDB=off\r\n"},
     {"GOPROXY": f"{LOGIN}|second.example.com,direct"}, [GRANT, "second.example.com"]),
    ("rust", {}, {}, ["index.crates.io", "static.crates.io"]),
    ("rust", {CARGO: f'\ufeff{REPLACED}[source.ours]\nregistry = "sparse+{LOGIN}"'}, {}, [GRANT]),
    ("rust", {CARGO: f'{REPLACED}[registries.ours]\ntoken = "{WORD}"'},
     {"CARGO_REGISTRIES_OURS_INDEX": f"sparse+{LOGIN}"}, [GRANT]),
    ("java", {}, {}, ["repo.maven.apache.org", "repo1.maven.org"]),
    ("java", {MAVEN: (SETTINGS % "*").encode("utf-16")}, {"REPO": LOGIN}, [GRANT]),
    ("java", {MAVEN: (SETTINGS % "*,!central").encode("utf-16")}, {"REPO": LOGIN},
     [GRANT, "repo.maven.apache.org", "repo1.maven.org"]),
    ("uv", {}, {"PIP_INDEX_URL": LOGIN}, [GRANT]),
    ("uv", {".config/pip/pip.conf": f"\ufeff[global]\r\nindex_url = https://old.example.com\r\n"
            f"extra-index-url =\r\n  https://more.example.com\r\n[install]\r\nindex-url = {LOGIN}"},
     {}, ["more.example.com", GRANT]),
    ("uv", {UV: f'[[index]]\nurl = "{LOGIN}"'}, {}, [GRANT, "pypi.org", "files.pythonhosted.org"]),
    ("uv", {UV: 'index-url = "https://old.example.com"'}, {"UV_DEFAULT_INDEX": LOGIN}, [GRANT])])
def test_only_the_hosts_registry_is_granted(voidseal, pack, files, env, expected):
    assert hosts(show(voidseal, pack, files, env)) == expected


def pip_conf(section="global", **keys):
    return f"[{section}]\n" + "".join(f"{key} = {value}\n" for key, value in keys.items())


@pytest.mark.parametrize("files, env", [
    ({"a/pip/pip.conf": pip_conf("install", index_url=MIRROR)}, {}),
    ({"a/pip/pip.conf": pip_conf("install", index_url="https://first.example.com"),
      ".pip/pip.conf": "[install]\nindex-url = https://second.example.com",
      ".config/pip/pip.conf": pip_conf("install", index_url=MIRROR)}, {}),
    ({".pip/pip.conf": f"[install]\n--Index-URL = {MIRROR}"}, {}),
    ({".pip/pip.conf": pip_conf(no_index="yes")}, {"PIP_NO_INDEX": "0", "PIP_INDEX_URL": MIRROR})])
def test_the_uv_pack_reads_pips_settings_as_pip_does(voidseal, files, env):
    env = {"XDG_CONFIG_DIRS": f"/nowhere:{voidseal.env['HOME']}/a", **env}
    assert [hosts(show(voidseal, pack, files, env)) for pack in ("uv", "pypi")] == [[GRANT]] * 2


def test_uv_has_the_first_of_the_systems_files(voidseal):
    files = {"a/uv/uv.toml": f'index-url = "{MIRROR}"', "b/uv/uv.toml": "no-index = true"}
    folders = "/nowhere:{0}/a:{0}/b".format(voidseal.env["HOME"])
    assert hosts(show(voidseal, "uv", files, {"XDG_CONFIG_DIRS": folders})) == [GRANT]


def test_the_guests_file_has_no_credential(voidseal):
    write_tree(Path(voidseal.env["HOME"]), {
        CARGO: f'{REPLACED}[registries.ours]\nindex = "sparse+{LOGIN}"\ntoken = "{WORD}"',
        MAVEN: (SETTINGS % "*").encode("utf-16")})
    texts = {tool: json.loads(subprocess.check_output(
        ["python3", "-I", ROOT / "seed/ask-toolchain.py", tool],
        env={**voidseal.env, "REPO": LOGIN, "GOPROXY": LOGIN, "UV_INDEX": LOGIN}))["setting"]
        for tool in ("go", "cargo", "maven", "uv")}
    assert all(MIRROR in text and WORD not in text for text in texts.values())
    assert tomllib.loads(texts["cargo"]) == {"source": {"crates-io": {"replace-with": "ours"}},
                                             "registries": {"ours": {"index": f"sparse+{MIRROR}"}}}


@pytest.mark.parametrize("pack, files, env, cause", [
    ("go", {}, {"GOPROXY": "file:///srv/go"}, "GOPROXY is not an http or https address"),
    ("rust", {CARGO: f'{REPLACED}[source.ours]\nregistry = "{LOGIN}"'}, {}, "not a sparse"),
    ("rust", {CARGO: f'{REPLACED}[source.ours]\nreplace-with = "ours"'}, {}, "replaces itself"),
    ("rust", {CARGO: "[source"}, {}, "config.toml: Expected"),
    ("rust", {CARGO: "source = 1"}, {}, "of the wrong type"),
    ("java", {MAVEN: "<settings>"}, {}, "settings.xml: no element found"),
    ("uv", {".pip/pip.conf": f"index-url = {LOGIN}"}, {}, "pip.conf"),
    ("uv", {UV: "no-index = true"}, {}, "uv.toml has no-index"),
    ("uv", {".pip/pip.conf": pip_conf(no_index="true")}, {}, "pip has no-index"),
    ("pypi", {}, {"PIP_NO_INDEX": "1"}, "pip has no-index"),
    ("uv", {UV: "index-url = 'x'".encode("utf-16")}, {}, "uv.toml as UTF-8")])
def test_settings_that_a_guest_cannot_follow_are_refused(voidseal, pack, files, env, cause):
    shown = show(voidseal, pack, files, env)
    assert shown.returncode == 125 and cause in shown.err, shown.err


@pytest.mark.parametrize("spec", ["other::nodejs", "./tool.conda", "tool.tar.bz2", "--file", "a=b"])
def test_conda_takes_only_a_name_and_a_version(voidseal, tmp_path, spec):
    (tmp_path / "own.yaml").write_text(f"conda: [nodejs=22, '{spec}']")
    shown = voidseal("pack", "show", "./own.yaml")
    assert shown.returncode == 125 and shown.err.count("is not a package of conda-forge") == 1


@pytest.mark.parametrize("kind, file", [("go", "go.mod"), ("cargo", "Cargo.toml")])
def test_fetch_needs_a_project_or_a_package(voidseal, kind, file):
    assert f"there is no file ./{file}" in voidseal("fetch", kind, "--project=.").err
    assert "there is nothing to fetch" in voidseal("fetch", kind).err
