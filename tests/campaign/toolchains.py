"""Each toolchain's pack in a VM, on a mirror that holds Debian's libraries. The images are big."""
import json
import os
import secrets
import shutil
import subprocess
from pathlib import Path

import pytest

from online import plug_in
from registries import (MIRROR, make_zip, point_tools_at_mirror, publish_conda, publish_crate,
                        publish_module, read_tree, write, write_tree)
from testnet import Testnet

ERRWRAP = "github.com/hashicorp/errwrap"
GO_PROJECT = {
    "go.mod": f"module example.com/ours\n\ngo 1.21\n\nrequire {ERRWRAP} v1.1.0\n",
    "main.go": f'package main\n\nimport _ "{ERRWRAP}"\n\nfunc main() {{ println("wrapped") }}\n'}
RUST_PROJECT = {
    "Cargo.toml": '[package]\nname = "ours"\nversion = "0.1.0"\nedition = "2021"\n'
                  '[dependencies]\nitoa = "1"\n[[bench]]\nname = "speed"\n',
    "benches/speed.rs": "",
    "src/main.rs": 'fn main() { println!("{}", itoa::Buffer::new().format(42)); }\n'}


@pytest.fixture
def mirror(voidseal, tmp_path):
    """Call it with the packs, whose image is built before the network goes."""
    voidseal.env["PATH"] = os.environ["PATH"]
    point_tools_at_mirror(voidseal.env["HOME"])
    with Testnet(tmp_path / "net") as net:
        def enter(*packs):
            built = voidseal("image", "build", *(f"--pack={pack}" for pack in packs), timeout=3600)
            assert built.returncode == 0, built.err
            plug_in(voidseal, net)
            return net
        yield enter
    voidseal.prefix = []
    voidseal("state", "reset")


def succeed(voidseal, script, *options):
    result = voidseal.shell(script, "--accel=tcg", "--timeout=30m", *options, timeout=2000)
    assert result.returncode == 0, result.out + result.err
    return result


def fetch(voidseal, *arguments):
    result = voidseal("fetch", *arguments, "--accel=tcg", "--name=deps", "--json", timeout=2000)
    assert result.returncode == 0, result.err
    return Path(json.loads(result.out)["path"])


def publish_errwrap(net):
    publish_module(net.files, ERRWRAP, "v1.1.0", read_tree(f"/usr/share/gocode/src/{ERRWRAP}"))


def publish_itoa(net):
    source, = Path("/usr/share/cargo/registry").glob("itoa-1.*")
    publish_crate(net.files, *source.name.split("-"), read_tree(source))


def test_go_downloads_from_the_mirror_and_cannot_upload(voidseal, mirror, tmp_path):
    net = mirror("go")
    publish_errwrap(net)
    write_tree(tmp_path / "ours", GO_PROJECT)
    result = succeed(voidseal, "cp /in/ours/* . && go mod tidy && cat go.sum && "
                     f"curl -so /dev/null -w '%{{http_code}}' -X PUT {MIRROR}go/new",
                     "--pack=go", "--in=ours")
    assert f"{ERRWRAP} v1.1.0 h1:" in result.out and result.out.endswith("403")
    assert set(net.queries()) == {"mirror.example.com"}


@pytest.mark.parametrize("asked", ["--project=ours", ERRWRAP])
def test_go_modules_are_bundled(voidseal, mirror, tmp_path, asked):
    net = mirror("go")
    publish_errwrap(net)
    write_tree(tmp_path / "ours", GO_PROJECT)
    assert (fetch(voidseal, "go", asked) / f"files/{ERRWRAP}/@v/v1.1.0.zip").exists()
    result = succeed(voidseal, "cp /in/ours/* . && ! go mod tidy && /in/deps/install && "
                     "go mod tidy && go list -deps", "--tier=2", "--pack=go", "--in=ours",
                     "--bundle=deps")
    assert ERRWRAP in result.out


def test_cargo_downloads_from_the_mirror_once(voidseal, mirror, tmp_path):
    net = mirror("rust")
    publish_itoa(net)
    write_tree(tmp_path / "ours", RUST_PROJECT)
    for command in ("fetch", "run --offline"):
        result = succeed(voidseal, f"cp -r /in/ours/* . && cargo {command}", "--pack=rust",
                         "--in=ours")
    assert result.out == "42\n"


@pytest.mark.parametrize("asked", ["manifest", "lock", "itoa@1"])
def test_crates_are_bundled(voidseal, mirror, tmp_path, asked):
    net = mirror("rust")
    publish_itoa(net)
    write_tree(tmp_path / "ours", RUST_PROJECT)
    if asked == "lock":
        lock = succeed(voidseal, "cp -r /in/ours/* . && cargo generate-lockfile && cat Cargo.lock",
                       "--tier=0", "--pack=rust", "--in=ours").out
        write(tmp_path / "ours/Cargo.lock", lock)
    folder = fetch(voidseal, "cargo", asked if "@" in asked else "--project=ours")
    assert [path.name[:7] for path in folder.glob("files/*")] == ["itoa-1."]
    result = succeed(voidseal, "cp -r /in/ours/* . && chmod -R u+w . && ! cargo fetch --offline && "
                     "/in/deps/install && cargo run", "--tier=2", "--pack=rust", "--in=ours",
                     "--bundle=deps")
    assert result.out == "42\n"


def test_maven_downloads_from_the_mirror(voidseal, mirror):
    net = mirror("java")
    pom = ("<project><modelVersion>4.0.0</modelVersion><artifactId>app</artifactId><parent>"
           "<groupId>ours</groupId><artifactId>parent</artifactId><version>1</version></parent>"
           "</project>")
    write(net.files / "maven/ours/parent/1/parent-1.pom",
          "<project><modelVersion>4.0.0</modelVersion><groupId>ours</groupId><packaging>pom"
          "</packaging><artifactId>parent</artifactId><version>1</version></project>")
    result = succeed(voidseal, f"echo '{pom}' >pom.xml && mvn -B validate && javac -version",
                     "--pack=java")
    assert "Downloaded from ours" in result.out and "javac " in result.out


def test_gradle_takes_mavens_mirror_for_central(voidseal, mirror, tmp_path):
    net = mirror("gradle")
    write_tree(net.files / "maven/ours/words/1", {
        "words-1.jar": make_zip({}),
        "words-1.pom": "<project><modelVersion>4.0.0</modelVersion><groupId>ours</groupId>"
                       "<artifactId>words</artifactId><version>1</version></project>"})
    write(tmp_path / "build.gradle", "repositories { mavenCentral() }\nconfigurations { ours }\n"
          "dependencies { ours 'ours:words:1' }\nprintln configurations.ours.singleFile.name\n")
    result = succeed(voidseal, "cp /in/build.gradle . && gradle --no-daemon --quiet help",
                     "--tier=0", "--pack=gradle", "--in=build.gradle")
    assert "words-1.jar" in result.out


def test_uv_comes_from_the_index_and_uses_it(voidseal, mirror, tmp_path):
    """The wheel is made of conda-forge's build."""
    subprocess.run(["micromamba", "create", "--yes", "--quiet", "--prefix", tmp_path / "uv",
                    "--override-channels", "--channel=conda-forge", "--no-deps", "uv"], check=True)
    net = mirror("uv")
    publish_wheel(net, "uv", {"uv-1.0.data/scripts/uv": (tmp_path / "uv/bin/uv").read_bytes()})
    publish_wheel(net, "words", {"words.py": "print('hello')"})
    result = succeed(voidseal, "uv init --bare --name ours && uv add words && "
                     "uv run python -m words", "--pack=uv")
    assert result.out == "hello\n"
    shutil.rmtree(net.files / "simple")
    assert succeed(voidseal, "uv --version", "--pack=uv").out.startswith("uv ")


def publish_wheel(net, name, files):
    info, wheel = f"{name}-1.0.dist-info", f"{name}-1.0-py3-none-any.whl"
    write_tree(net.files / "simple" / name, {
        "index.html": f'<!DOCTYPE html><a href="{wheel}">{wheel}</a>',
        wheel: make_zip({**files, f"{info}/RECORD": "",
                         f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n",
                         f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n"})})


@pytest.mark.parametrize("version", [22, 24])
def test_a_chosen_node(voidseal, mirror, version):
    mirror(f"node{version}")
    result = succeed(voidseal, "node --version && npm --version", f"--pack=node{version}")
    assert result.out.startswith(f"v{version}.")


def test_a_conda_package_is_checked_and_runs_no_script(voidseal, mirror, tmp_path):
    net = mirror()
    # Caches are shared, and this must really be fetched.
    name, mark = f"tool-{secrets.token_hex(4)}", tmp_path / "script-ran"
    words = publish_conda(net.files, "words", "1", {"share/words": b"hello\n"}, suffix=".tar.bz2")
    for version in ("1.5", "2.0"):
        publish_conda(net.files, name, version, {
            "bin/tool": f'#!/bin/sh\necho {version}; cat "${{0%/*}}/../share/words"\n'.encode(),
            f"bin/.{name}-post-link.sh": f"touch {mark}\n".encode()}, ["words"])
    write(Path(voidseal.env["HOME"], ".condarc"),
          f"channel_alias: {MIRROR}\nssl_verify: {net.authority}\n"
          f"mirrored_channels: {{conda-forge: [{MIRROR}conda-forge]}}\n")
    voidseal.env["CURL_CA_BUNDLE"] = str(net.authority)
    (tmp_path / "own.yaml").write_text(f"conda: [{name}=1]")

    honest = words.read_bytes()
    words.write_bytes(honest + b"x")
    refused = voidseal("image", "build", "--pack=./own.yaml")
    assert refused.returncode == 125 and "does not match the hash" in refused.err, refused.err
    words.write_bytes(honest)
    result = succeed(voidseal, f"/opt/conda/{name}/bin/tool", "--tier=0", "--pack=./own.yaml")
    assert result.out == "1.5\nhello\n" and not mark.exists()
    installed, = voidseal.json("pack", "show", "./own.yaml")[0]["conda"][0]["installed"]
    assert installed["version"] == "1.5"
    assert voidseal("image", "rm", installed["image"]).returncode == 0
