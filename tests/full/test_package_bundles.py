"""Packages from the test's own index become bundles, which install offline at Tier 2."""
import base64
import hashlib
import io
import json
import subprocess
import tarfile
import zipfile
from pathlib import Path

import pytest

from harness import Voidseal
from online import plug_in
from ralph_project import sh
from testnet import Testnet

INDEX = "https://index.example.com/files/"
# A build backend with no needs of its own, which hands over a wheel that it carries.
BACKEND = """import glob, shutil
def build_wheel(folder, config_settings=None, metadata_directory=None):
    wheel, = glob.glob("*.whl")
    shutil.copy(wheel, folder)
    return wheel
"""
PROJECT = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'


@pytest.fixture
def net(voidseal, tmp_path, pack):
    built = voidseal("image", "build", f"--pack={pack}", timeout=1200)
    assert built.returncode == 0, built.err
    with Testnet(tmp_path / "net") as network:
        plug_in(voidseal, network)
        voidseal.env.update(PIP_INDEX_URL=INDEX, npm_config_registry=INDEX)
        yield network


def make_tarball(top, files):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz") as archive:
        for path, content in files.items():
            member = tarfile.TarInfo(f"{top}/{path}")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return data.getvalue()


def make_wheel(name, code, needs=""):
    data, info = io.BytesIO(), f"{name}-1.0.dist-info"
    with zipfile.ZipFile(data, "w") as wheel:
        wheel.writestr(f"{name}.py", code)
        wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n"
                       + (needs and f"Requires-Dist: {needs}\n"))
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{info}/RECORD", "")
    return data.getvalue()


def publish_python(net, file, content):
    (net.files / file).write_bytes(content)
    (net.files / file.split("-")[0]).mkdir()
    (net.files / file.split("-")[0] / "index.html").write_text(
        f'<!DOCTYPE html><a href="../{file}">{file}</a>')


def publish_npm(net, name, code, **fields):
    description = {"name": name, "version": "1.0.0", **fields}
    tarball = make_tarball("package", {"package.json": json.dumps(description).encode(),
                                       "index.js": code.encode()})
    file = f"{name.rpartition('/')[2]}.tgz"
    (net.files / file).write_bytes(tarball)
    dist = {"tarball": INDEX + file,
            "integrity": "sha512-" + base64.b64encode(hashlib.sha512(tarball).digest()).decode()}
    (net.files / name.replace("/", "%2f")).write_text(json.dumps(
        {"name": name, "dist-tags": {"latest": "1.0.0"},
         "versions": {"1.0.0": {**description, "dist": dist}}}))


def fetch(voidseal, *arguments):
    """The bundle's folder, and the names of its packages."""
    result = voidseal("fetch", *arguments, "--name=deps", "--json", timeout=900)
    assert result.returncode == 0, result.err
    folder = Path(json.loads(result.out)["path"])
    return folder, sorted(path.name for path in folder.glob("files/*"))


@pytest.mark.campaign
@pytest.mark.parametrize("pack", ["pypi"])
def test_python_packages(voidseal, net, tmp_path):
    publish_python(net, "greeter-1.0-py3-none-any.whl",
                   make_wheel("greeter", "import words; print(words.HELLO)", "words"))
    publish_python(net, "words-1.0.tar.gz", make_tarball("words-1.0", {
        "pyproject.toml": PROJECT.encode(), "backend.py": BACKEND.encode(),
        "words-1.0-py3-none-any.whl": make_wheel("words", "HELLO = 'hello, offline'")}))
    (tmp_path / "requirements.txt").write_text("# ours\r\ngreeter>=1\r\n", encoding="utf-16")

    assert fetch(voidseal, "pip", "-r", "requirements.txt")[1] == [
        "greeter-1.0-py3-none-any.whl", "words-1.0-py3-none-any.whl"]
    assert set(net.queries()) == {"index.example.com"}
    asked = len(net.events("request"))
    result = voidseal.shell("! python3 -m greeter && /in/deps/install && python3 -m greeter",
                            "--tier=2", "--bundle=deps", timeout=900)
    assert (result.returncode, result.out) == (0, "hello, offline\n"), result.err
    assert len(net.events("request")) == asked


@pytest.mark.campaign
@pytest.mark.parametrize("pack", ["npm"])
def test_npm_packages(voidseal, net, tmp_path):
    publish_npm(net, "@ours/words", "module.exports = 'hello, offline'")
    publish_npm(net, "for-macs", "", os=["darwin"])
    publish_npm(net, "greeter", "console.log(require('@ours/words'))", hasInstallScript=True,
                dependencies={"@ours/words": "1"}, optionalDependencies={"for-macs": "1"},
                scripts={"postinstall": "touch /out/script-ran built"})

    (tmp_path / "package.json").write_text(json.dumps(
        {"dependencies": {"greeter": "1"}, "scripts": {"prepare": "false"}}))
    subprocess.run(net.command(["npm", "install", "--package-lock-only", "--ignore-scripts",
                                "--no-audit", "--omit-lockfile-registry-resolved",
                                f"--cafile={net.authority}"], cwd=tmp_path),
                   env=voidseal.env, check=True, capture_output=True)

    folder, files = fetch(voidseal, "npm", "--project=.")
    assert files == ["@ours+words-1.0.0.tgz", "greeter-1.0.0.tgz"]
    assert not (folder / "script-ran").exists()
    asked = len(net.events("request"))
    result = voidseal.shell("/in/deps/install && node -e 'require(\"greeter\")' && ls -A && "
                            "test -e node_modules/greeter/built", "--tier=2", "--pack=npm",
                            "--bundle=deps", timeout=900)
    assert (result.returncode, result.out) == (0, "hello, offline\nnode_modules\n"), result.err
    assert len(net.events("request")) == asked


@pytest.mark.campaign
@pytest.mark.parametrize("pack", ["npm"])
def test_vet_fetches_a_package_and_traces_its_dependencies(voidseal, net):
    outside = Voidseal(voidseal.home.parent / "outside")
    for option in ("--profile=vet", "--pack=pypi"):
        assert outside("image", "build", option, timeout=1800).returncode == 0
    publish_npm(net, "words", "", hasInstallScript=True, scripts={"install": "touch /tmp/npm"})
    publish_npm(net, "greeter", "require('words')", dependencies={"words": "1"})
    publish_python(net, "hello-1.0-py3-none-any.whl", make_wheel("hello", "import text", "text"))
    publish_python(net, "text-1.0.tar.gz", make_tarball("text-1.0", {
        "pyproject.toml": PROJECT.encode(), "text-1.0-py3-none-any.whl": make_wheel("text", ""),
        "backend.py": f"open('/tmp/pypi', 'w')\n{BACKEND}".encode()}))

    for registry, name in (("npm", "greeter@1.0.0"), ("pypi", "hello@1.0")):
        result = voidseal("vet", f"{registry}:{name}", timeout=1800)
        behaviour = voidseal.json("show", "last")["behaviour"]
        assert result.returncode == 0 and f"import {name.split('@')[0]}: done" in result.out, (
            result.out + result.err)
        assert [entry["path"] for entry in behaviour["outside"]] == [f"/tmp/{registry}"]


@pytest.mark.campaign
def test_debian_packages(voidseal, internet, tmp_path):
    """The shipped pack takes only what Debian has signed, so the operator's own replaces it."""
    index = ""
    for name, needs in (("greeter", "Pre-Depends: words, git\n"), ("words", "")):
        control = (f"Package: {name}\nVersion: 1\nArchitecture: all\n{needs}"
                   "Maintainer: Test <test@example.com>\nDescription: made up\n")
        (tmp_path / name / "DEBIAN").mkdir(parents=True)
        (tmp_path / name / "DEBIAN/control").write_text(control)
        (tmp_path / name / f"{name}.txt").write_text(f"{name}\n")
        assert sh(tmp_path, f"dpkg-deb --build {name} {internet.files}/{name}.deb").returncode == 0
        package = (internet.files / f"{name}.deb").read_bytes()
        index += (f"{control}Filename: {name}.deb\nSize: {len(package)}\n"
                  f"SHA256: {hashlib.sha256(package).hexdigest()}\n\n")
    (internet.files / "Packages").write_text(index)
    (voidseal.home / "config/packs").mkdir()
    (voidseal.home / "config/packs/apt.yaml").write_text(
        "allow: [index.example.com]\nfiles:\n  - path: /etc/apt/sources.list\n"
        f"    content: deb [trusted=yes] {INDEX} /\n")

    assert fetch(voidseal, "apt", "greeter")[1] == ["greeter_1_all.deb", "words_1_all.deb"]
    result = voidseal.shell("/in/deps/install && cat /greeter.txt /words.txt", "--tier=2", "--root",
                            "--bundle=deps", timeout=900)
    assert (result.returncode, result.out) == (0, "greeter\nwords\n"), result.err
