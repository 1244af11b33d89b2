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
from stand_ins import written
from testnet import Testnet

INDEX = "https://index.example.com/files/"
PRIVATE_INDEX = "https://private.example.com/files/private/"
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


def publish_python(net, file, content, index=INDEX):
    folder = net.files / index.partition("/files/")[2] / file.split("-")[0]
    folder.mkdir(parents=True)
    (folder.parent / file).write_bytes(content)
    (folder / "index.html").write_text(f'<!DOCTYPE html><a href="../{file}">{file}</a>')


def publish_npm(net, name, code, index=INDEX, shrinkwrap=None, has_hash=True, **fields):
    description = {"name": name, "version": "1.0.0", **fields}
    files = {"package.json": json.dumps(description).encode(), "index.js": code.encode()}
    if shrinkwrap:
        files["npm-shrinkwrap.json"] = json.dumps(
            {"lockfileVersion": 3, "packages": {"": description, **shrinkwrap}}).encode()
    tarball, file = make_tarball("package", files), f"{name.rpartition('/')[2]}.tgz"
    folder = net.files / index.partition("/files/")[2]
    folder.mkdir(exist_ok=True)
    (folder / file).write_bytes(tarball)
    dist = {"tarball": index + file}
    if has_hash:
        dist["integrity"] = "sha512-" + base64.b64encode(hashlib.sha512(tarball).digest()).decode()
    (folder / name.replace("/", "%2f")).write_text(json.dumps(
        {"name": name, "dist-tags": {"latest": "1.0.0"},
         "versions": {"1.0.0": {**description, "dist": dist, "_hasShrinkwrap": bool(shrinkwrap)}}}))


def hosts_asked_for(net, word):
    return {event["headers"]["Host"] for event in net.events("request") if word in event["path"]}


def build_vets_images(voidseal):
    outside = Voidseal(voidseal.home.parent / "outside")
    assert outside("image", "build", "--profile=vet", timeout=1800).returncode == 0


def vet(voidseal, *arguments):
    """The result, the paths written outside, and what was not run."""
    result = voidseal("vet", *arguments, timeout=1800)
    behaviour = voidseal.json("show", "last")["behaviour"]
    assert behaviour and behaviour["trace"] == "complete", result.err
    assert behaviour["network"] == [] and behaviour["decoys"] == []
    return result, written(behaviour), [entry["text"] for entry in behaviour["unvetted"]]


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
        "words-1.0-py3-none-any.whl": make_wheel("words", "HELLO = 'hello, offline'")}),
        PRIVATE_INDEX)
    voidseal.env["PIP_EXTRA_INDEX_URL"] = PRIVATE_INDEX
    (tmp_path / "requirements.txt").write_text("# ours\r\ngreeter>=1\r\n", encoding="utf-16")

    folder, files = fetch(voidseal, "pip", "-r", "requirements.txt")
    assert files == ["greeter-1.0-py3-none-any.whl", "words-1.0-py3-none-any.whl"]
    assert (folder / "built").read_text() == "words-1.0-py3-none-any.whl\n"
    assert set(net.queries()) == {"index.example.com", "private.example.com"}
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
def test_npm_scopes_shrinkwraps_and_entries_with_no_hash(voidseal, net):
    voidseal.env["npm_config_@ours:registry"] = PRIVATE_INDEX
    publish_npm(net, "@ours/words", "module.exports = 'public'")
    publish_npm(net, "@ours/words", "module.exports = 'private'", PRIVATE_INDEX, has_hash=False)
    publish_npm(net, "pinned", "module.exports = 'pinned'")
    publish_npm(net, "wrapped", "module.exports = require('pinned')", dependencies={"pinned": "1"},
                shrinkwrap={"node_modules/pinned": {"version": "1.0.0",
                                                    "resolved": INDEX + "pinned.tgz"}})

    assert fetch(voidseal, "npm", "@ours/words", "wrapped")[1] == [
        "@ours+words-1.0.0.tgz", "pinned-1.0.0.tgz", "wrapped-1.0.0.tgz"]
    assert hosts_asked_for(net, "words") == {"private.example.com"}
    result = voidseal.shell("/in/deps/install && ls node_modules/wrapped/node_modules && "
                            "node -p 'require(\"@ours/words\") + \" \" + require(\"wrapped\")'",
                            "--tier=2", "--pack=npm", "--bundle=deps", timeout=900)
    assert (result.returncode, result.out) == (0, "pinned\nprivate pinned\n"), result.err


@pytest.mark.campaign
@pytest.mark.parametrize("pack", ["npm"])
def test_vet_runs_each_kind_of_npm_dependency_or_names_it(voidseal, net, tmp_path):
    build_vets_images(voidseal)
    (tmp_path / "setup").mkdir()
    (tmp_path / "setup/package.json").write_text(json.dumps(
        {"name": "setup", "version": "1.0.0", "scripts": {"prepare": "touch /tmp/git && exit 1"}}))
    commit = sh(tmp_path / "setup", "git init -q && git add . && git -c user.name=t -c "
                f"user.email=t@example.com commit -qm First && git clone -q --bare . {net.files}/s "
                f"&& git -C {net.files}/s update-server-info && git rev-parse HEAD").stdout.strip()
    from_git = f"git+{INDEX}s#{commit}"
    for name in ("plain", "optional", "peer"):
        publish_npm(net, name, "", scripts={"install": f"touch /tmp/{name}"})
    publish_npm(net, "for-macs", "", os=["darwin"])
    publish_npm(net, "greeter", "require('plain')", dependencies={"plain": "1"},
                optionalDependencies={"optional": "1", "for-macs": "1", "setup": from_git},
                peerDependencies={"peer": "1"})
    from_registry = {"/tmp/plain", "/tmp/optional", "/tmp/peer"}

    result, paths, unvetted = vet(voidseal, "npm:greeter@1.0.0", "--set=fail-on=unvetted")
    assert "import greeter: done" in result.out and paths == from_registry, result.out + result.err
    assert unvetted == [f"setup@{from_git} (an optional dependency of greeter, from git)"]
    assert result.returncode == 3 and "for other platforms:  1: for-macs" in result.out

    fetched, = voidseal.json("bundle", "list")
    fetch(voidseal, "git", INDEX + "s", commit)
    result, paths, unvetted = vet(voidseal, net.files / "greeter.tgz", "--bundle", fetched["id"],
                                  "--bundle=deps", "--set=fail-on=unvetted")
    assert (paths, unvetted) == (from_registry | {"/tmp/git"}, []), result.out + result.err
    assert result.returncode == 1 and "prepare of setup: exit status 1" in result.out


@pytest.mark.campaign
@pytest.mark.parametrize("pack", ["npm"])
def test_vet_takes_a_package_alone_when_a_dependency_is_gone(voidseal, net):
    build_vets_images(voidseal)
    publish_npm(net, "orphan", "", dependencies={"gone": "1"}, scripts={"install": "touch /tmp/a"})
    result, paths, unvetted = vet(voidseal, "npm:orphan")
    assert (paths, unvetted) == ({"/tmp/a"}, ["gone@1 (a dependency of orphan)"]), result.err


@pytest.mark.campaign
@pytest.mark.parametrize("pack", ["pypi"])
def test_vet_builds_a_python_dependency_with_its_own_backend(voidseal, net):
    build_vets_images(voidseal)
    publish_python(net, "hello-1.0-py3-none-any.whl", make_wheel("hello", "import text", "text"))
    publish_python(net, "maker-1.0-py3-none-any.whl",
                   make_wheel("maker", f"open('/tmp/pypi', 'w')\n{BACKEND}"))
    publish_python(net, "text-1.0.tar.gz", make_tarball("text-1.0", {
        "pyproject.toml": b'[build-system]\nrequires = ["maker"]\nbuild-backend = "maker"\n',
        "text-1.0-py3-none-any.whl": make_wheel("text", "")}))

    result, paths, unvetted = vet(voidseal, "pypi:hello@1.0")
    assert result.returncode == 0 and "import hello: done" in result.out, result.out + result.err
    assert (paths, unvetted) == ({"/tmp/pypi"}, [])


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
