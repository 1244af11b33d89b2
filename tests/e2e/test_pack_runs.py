"""A pack of the test's own and a profile's setup, in real guests."""
import hashlib
import random
import secrets

import pytest

PACK = """
files:
  - {path: /usr/local/bin/greet, executable: true, content: "#!/bin/sh\\necho $GREETING\\n"}
  - {path: /usr/local/bin/salute, link: greet}
  - {path: /etc/issue, source: issue.txt}
  - {path: ~/.config/tool/settings, content: "mine\\n"}
  - {path: /opt/x/bin/tool, source: tool.sh}
  - {path: /opt/x/share, source: share}
env: {GREETING: hello, PATH: /opt/x/bin:$PATH}
"""
SERVICE = """
allow: [api.example.com]
secrets: [{one_of: [{name: SERVICE_KEY, header: x-api-key, prefix: sk-}], hosts: [api.example.com]}]
"""


def write_pack(folder):
    (folder / "own.yaml").write_text(PACK)
    (folder / "issue.txt").write_text("replaced\n")
    (folder / "tool.sh").write_text("#!/bin/sh\necho it runs\n")
    (folder / "tool.sh").chmod(0o755)
    (folder / "share/doc").mkdir(parents=True)
    (folder / "share/doc/notes").write_text("shared\n")


def test_files_and_variables_arrive(voidseal, tmp_path):
    write_pack(tmp_path)
    result = voidseal.shell("salute; cat /etc/issue; cd; echo more >>.config/tool/settings;"
                            "cat .config/tool/settings /opt/x/share/doc/notes", "--tier=0",
                            "--pack=./own.yaml")
    assert (result.returncode, result.out) == (
        0, "hello\nreplaced\nmine\nmore\nshared\n"), result.err
    assert result.report["packs"] == ["own"]


@pytest.mark.parametrize("tier", [0, 1])
def test_each_layer_adds_to_path_and_a_source_stays_executable(voidseal, tmp_path, tier):
    write_pack(tmp_path)
    (tmp_path / "second.yaml").write_text("env: {PATH: '${PATH}:/second'}")
    (tmp_path / "p.yaml").write_text(f"name: p\ntier: {tier}\nenv:\n  PATH: $HOME/bin:$PATH\n")
    result = voidseal.shell("tool; echo $PATH", "--profile=./p.yaml", "--pack=./own.yaml",
                            "--pack=./second.yaml", "--env=PATH=$PATH:/$HOME:$HOMELY")
    assert result.out == ("it runs\n/home/sandbox/bin:/opt/x/bin:/usr/local/sbin:/usr/local/bin:"
                          "/usr/sbin:/usr/bin:/sbin:/bin:/second:/$HOME:$HOMELY\n"), result.err


@pytest.mark.parametrize("tier", [0, 1])
def test_a_folder_of_dotfiles_arrives_and_makes_no_image(voidseal, tmp_path, tier):
    dots, deep = tmp_path / "dots", "long-" * 30
    large = random.Random(1).randbytes(9 << 20)
    for name, content in {".bashrc": b"one\r\n", "bin/go": b"#!/bin/sh\necho went\n", "empty": b"",
                          "large": large, f"{deep}/a": b"", f"{deep}/b": b"", ".git/HEAD": b"x",
                          ".ssh/config": b"x", ".netrc": b"x"}.items():
        (dots / name).parent.mkdir(parents=True, exist_ok=True)
        (dots / name).write_bytes(content)
    (dots / "bin/go").chmod(0o755)
    (dots / "outside").symlink_to(tmp_path / "dots.yaml")
    (tmp_path / "dots.yaml").write_text("files: [{path: ~/, source: dots}]")
    options = [f"--tier={tier}", "--pack=./dots.yaml"]
    result = voidseal.shell(f"set -e; cd; cat .bashrc empty {deep}/[ab]; bin/go; sha256sum large;"
                            "readlink outside; for x in outside .git .ssh .netrc; do "
                            "test ! -e $x; done", *options)
    assert (result.returncode, result.out) == (0, (
        f"one\r\nwent\n{hashlib.sha256(large).hexdigest()}  large\n{tmp_path}/dots.yaml\n"
    )), result.err
    assert "the pack dots, as secret-shaped or special: ~/.netrc, ~/.ssh" in result.err
    (dots / ".bashrc").write_text("two\n")
    edited = voidseal.shell("cat ~/.bashrc", *options)
    assert edited.out == "two\n"
    assert edited.report["image"] == voidseal.shell("true", options[0]).report["image"]


def test_setup_comes_first_and_a_key_needs_no_set_up(voidseal, internet, tmp_path):
    key = secrets.token_hex(16)
    (tmp_path / "service.yaml").write_text(SERVICE)
    (tmp_path / "p.yaml").write_text(
        "{name: p, tier: 1, setup: 'cat; echo preparing; echo $(id -un) $PWD >made'}")
    result = voidseal.shell(
        'cat made -; echo $SERVICE_KEY;'
        'curl -s -H "x-api-key: $SERVICE_KEY" https://api.example.com',
        "--profile=./p.yaml", "--pack=./service.yaml", input=b"typed\n", env={"SERVICE_KEY": key})
    assert result.out.startswith("sandbox /work\ntyped\nsk-voidseal_"), result.err
    assert "preparing" in result.err and "preparing" not in result.out and key not in result.out
    assert [event["headers"]["x-api-key"] for event in internet.events("request")] == [key]


def test_a_failed_setup_ends_the_run(voidseal, tmp_path):
    (tmp_path / "p.yaml").write_text(
        "name: p\ntier: 0\nentrypoint: echo ran\nsetup: |\n  (exit 7)\n  echo went on\n")
    result = voidseal.run("--profile=./p.yaml")
    assert (result.returncode, result.out) == (7, "")
    assert "setup failed with status 7" in result.err and "went on" not in result.err


@pytest.mark.parametrize("check, times", [("[no-such-check]", 1), ("no-such-check -q", 1),
                                          ("echo no-such-check; false", 0)])
def test_a_missing_readiness_check_is_named_once(voidseal, tmp_path, check, times):
    (tmp_path / "p.yaml").write_text("name: p\ntier: 0\nservices:\n  db:\n    command: sleep 99\n"
                                     f"    ready: {check}\n    ready_within: 2s\n")
    result = voidseal.shell("true", "--profile=./p.yaml")
    assert (result.returncode, result.err.count("no-such-check")) == (1, times), result.err
