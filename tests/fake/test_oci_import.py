"""What becomes of an image's bytes and settings on the host. The fake backend runs nothing."""
import base64
import gzip
import hashlib
import json
import os
import shutil
import subprocess
import tarfile

import pytest
from harness import Voidseal
from oci_images import (GROUP, PASSWD, PASSWORD, USER, Image, Registry, folder, link, member, tar,
                        tool)

ACCOUNTS = tar(member("etc/passwd", PASSWD), member("etc/group", GROUP))


@pytest.fixture
def voidseal(tmp_path):
    program = Voidseal(tmp_path / "home", cache=None)
    yield program
    program.close()


def attempt(voidseal, reference, *options, **keywords):
    return voidseal.run("--backend=fake", "--image", reference, *options, "--", "true", **keywords)


def take(voidseal, reference, *options, **keywords):
    result = attempt(voidseal, reference, *options, **keywords)
    assert result.returncode == 0, result.err
    return result.report["oci"]


def refusal(voidseal, reference, *options):
    result = attempt(voidseal, reference, *options)
    assert result.returncode == 125, result.err
    assert not list(voidseal.home.glob("cache/images/*/"))
    return result.err


def contents(voidseal):
    """The only image's members by name, each with its .data."""
    [volume] = {path.resolve() for path in voidseal.home.glob("cache/images/*/root.squashfs")}
    (voidseal.home / "flat.tar").write_bytes(tool("sqfs2tar", volume))
    with tarfile.open(voidseal.home / "flat.tar") as archive:
        return {info.name: (info, archive.extractfile(info).read() if info.isreg() or info.islnk()
                            else None) for info in archive}


def test_layers_whiteouts_and_owners(voidseal, tmp_path):
    odd = "caf\u00e9 e\u0301 " + "long" * 40
    image = Image(
        tmp_path / "image",
        tar(member("gone/deep/file"), member("opaque/old"), member("opaque/both/old"),
            member("kept", "first", uid=70000, gid=5, mode=0o4750),
            member("twin", type=tarfile.LNKTYPE, linkname="kept"), link("lib", "usr/lib"),
            folder("usr/lib", uid=7), member("was-file"), member("was-folder/x"), member(odd, "1"),
            member("latin-\udce9", "2"), link("etc/resolv.conf", "/run/none"), link("proc", "/")),
        tar(member(".wh.gone"), member("opaque/both/new"), member("opaque/.wh..wh..opq"),
            member("kept", "second"), member("lib/through", "3"), folder("was-file"),
            member("was-folder", "4"), member("same"), member(".wh.same"), member(".wh.absent")))
    assert take(voidseal, image.reference) == {
        "reference": image.reference, "dockerfile": None, "digest": image.digest}

    found = contents(voidseal)
    assert not [name for name in found if name.startswith("gone") or ".wh." in name]
    assert {name for name in found if name.startswith("opaque/")} == {"opaque/both",
                                                                      "opaque/both/new"}
    assert [found[name][1] for name in ("kept", "twin", odd, "latin-\udce9", "usr/lib/through",
                                        "was-folder", "same")] == [
        b"second", b"first", b"1", b"2", b"3", b"4", b""]
    twin = found["twin"][0]
    assert (twin.uid, twin.gid, twin.mode, found["usr/lib"][0].uid) == (70000, 5, 0o4750, 7)
    assert found["was-file"][0].isdir() and found["proc"][0].isdir()
    assert found["etc/resolv.conf"][0].isreg() and found["tmp"][0].mode == 0o1777


def test_links_that_lead_out_and_devices_stay_harmless(voidseal, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir(mode=0o777)
    take(voidseal, Image(tmp_path / "image", tar(
        link("absolute", str(outside)), member("absolute/one", "1"),
        link("relative", "../" * 20 + str(outside)), member("relative/two", "2"),
        member(f"{outside}/three", "3"),
        member("disk", type=tarfile.BLKTYPE, devmajor=254, mode=0o666),
        member("memory", type=tarfile.CHRTYPE, devmajor=1, devminor=1))).reference)

    found = contents(voidseal)
    assert list(outside.iterdir()) == []
    assert [found[f"{outside}/{name}"[1:]][1] for name in ("one", "two", "three")] == [
        b"1", b"2", b"3"]
    assert not [name for name, (info, _) in found.items() if info.ischr() or info.isblk()]


def claiming(size):
    info = tarfile.TarInfo("bomb")
    info.size = size
    return info.tobuf() + bytes(1 << 20)


@pytest.mark.parametrize("layer, why", [
    (tar(member("../../escaped")), 'no path may have ".."'),
    (tar(member("a/../../escaped")), 'no path may have ".."'),
    (tar(member("shadow", type=tarfile.LNKTYPE, linkname="/etc/shadow")), "no file of the image"),
    (tar(member("shadow", type=tarfile.LNKTYPE, linkname="../etc/shadow")), 'may have ".."'),
    (tar(link("a", "b"), link("b", "a"), member("a/file")), "circle of links"),
    (tar(member("file"), member("file/below")), "a file stands where"),
    (tar(member("x" * 300)), "name is too long"),
    (tar(member("file", b"x" * 9000))[:5000], "not a whole tar archive"),
    (b"no tar at all " * 100, "not a whole tar archive"),
    (claiming(1 << 40), "the layers unpack to more than"),
], ids=range(10))
def test_a_hostile_layer_is_refused(voidseal, tmp_path, layer, why):
    assert why in refusal(voidseal, Image(tmp_path / "image", ACCOUNTS, layer).reference)
    assert not list(tmp_path.parent.glob("**/escaped"))


def test_a_bomb_of_many_files_is_stopped(voidseal, tmp_path):
    (tmp_path / "files").mkdir()
    for name in "abcdef":
        with open(tmp_path / "files" / name, "w") as file:
            file.truncate(1 << 30)
    layer = tool("tar", "--create", "--sparse", "--sort=name", "-C", tmp_path / "files", ".")
    assert "./e: the layers unpack to more than 4" in refusal(
        voidseal, Image(tmp_path / "image", layer).reference)


def flip(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize("part", ["manifest", "config", "layer"])
def test_a_wrong_digest_is_refused(voidseal, tmp_path, part):
    image = Image(tmp_path / "image", ACCOUNTS)
    manifest = image.manifest
    path = image.blob({"manifest": image.digest, "config": manifest["config"]["digest"],
                       "layer": manifest["layers"][0]["digest"]}[part])
    flip(path)
    assert "does not match its digest" in refusal(voidseal, image.reference)
    flip(path)
    take(voidseal, image.reference)


def reconfigure(image, text):
    def store(content):
        digest = "sha256:" + hashlib.sha256(content.encode()).hexdigest()
        image.blob(digest).write_text(content)
        return {"digest": digest, "size": len(content)}

    manifest = {**image.manifest, "config": store(text)}
    (image.layout / "index.json").write_text(
        json.dumps({"schemaVersion": 2, "manifests": [store(json.dumps(manifest))]}))
    return f"oci:{image.layout}"


def test_only_known_settings_are_stored_under_a_long_id(voidseal, tmp_path):
    nest = "[" * 2000 + ",".join("0" * 20000) + "]" * 2000
    for number, (settings, why) in enumerate([(f'{{"Env": {nest}}}', "Env has the wrong type"),
                                              ('{"User": "%s"}' % ("a" * (1 << 20)), "over 1 MiB"),
                                              ("{", "not JSON")]):
        image = Image(tmp_path / str(number))
        assert why in refusal(voidseal, reconfigure(image, f'{{"config": {settings}}}'))
    take(voidseal, reconfigure(Image(tmp_path / "image"), f'{{"config": {{"Other": {nest}}}}}'))
    paths = list(voidseal.home.glob("cache/images/*/manifest.json"))
    assert paths and all(path.stat().st_size < 4096 and len(path.parent.name) == 32
                         for path in paths)


def test_naming_a_digest_does_not_get_another_sources_layer(voidseal, tmp_path):
    private, thief = Image(tmp_path / "private", ACCOUNTS), tmp_path / "thief"
    take(voidseal, private.reference)
    shutil.copytree(private.layout, thief)
    layer = private.blob(private.manifest["layers"][0]["digest"])
    (thief / layer.relative_to(private.layout)).unlink()
    assert "not a whole OCI layout" in attempt(voidseal, f"oci:{thief}").err
    layer.unlink()
    private.configure(cmd="changed")
    take(voidseal, private.reference)


def test_a_layout_cannot_name_the_hosts_files(voidseal, tmp_path):
    image = Image(tmp_path / "image", ACCOUNTS)
    blob = image.blob(image.manifest["layers"][0]["digest"])
    blob.rename(tmp_path / "private")
    blob.symlink_to(tmp_path / "private")
    assert "leads out of the image" in refusal(voidseal, image.reference)
    blob.unlink()
    os.mkfifo(blob)
    assert "is not a file" in refusal(voidseal, image.reference)


def test_a_registry_is_pinned_cached_by_layer_and_checked(voidseal, tmp_path):
    image = Image(tmp_path / "image", ACCOUNTS)
    shared = image.manifest["layers"][0]["digest"]
    with Registry(tmp_path / "registry") as registry:
        name = registry.push(image, "team/app:v1")
        first = registry.digest(name)
        assert "manifest unknown" in refusal(voidseal, f"{name}@sha256:{'0' * 64}")
        flip(registry.blob(shared))
        assert "digest" in refusal(voidseal, name).lower()
        flip(registry.blob(shared))
        assert take(voidseal, name) == {"reference": name, "dockerfile": None, "digest": first}
        downloads = registry.downloads(shared)
        assert downloads

        image.add(tar(member("more")))
        registry.push(image, "team/app:v1")
        assert take(voidseal, name)["digest"] == first
        assert take(voidseal, f"{name}@{registry.digest(name)}")["digest"] != first
        assert registry.downloads(shared) == downloads
    assert take(voidseal, name)["digest"] == first

    assert len(list(voidseal.home.glob("cache/blobs-*/*/layer"))) == 2
    voidseal("image", "rm", *(each["id"] for each in voidseal.json("image", "list")))
    assert not list(voidseal.home.glob("cache/blobs-*/*/layer"))


@pytest.mark.parametrize("kept_by", ["docker", "skopeo", "helper"])
def test_the_operators_login_is_used(voidseal, tmp_path, kept_by):
    home = voidseal.home / "user"
    (home / ".docker").mkdir(parents=True)
    with Registry(tmp_path / "registry", private=True) as registry:
        name = registry.push(Image(tmp_path / "image", ACCOUNTS), "private")
        assert "use skopeo login" in refusal(voidseal, name)

        encoded = base64.b64encode(registry.login.encode()).decode()
        if kept_by == "skopeo":
            tool("skopeo", "login", "--tls-verify=false", "-u", USER, "-p", PASSWORD, "--authfile",
                 home / ".config/containers/auth.json", registry.address)
        else:
            (home / ".docker/config.json").write_text(json.dumps(
                {"auths": {registry.address: {"auth": encoded}}} if kept_by == "docker"
                else {"auths": {registry.address: {}}, "credsStore": "made-up"}))
        helper = home / "docker-credential-made-up"
        helper.write_text(f"#!/bin/sh\necho '{json.dumps(dict(Username=USER, Secret=PASSWORD))}'\n")
        helper.chmod(0o700)
        take(voidseal, name, env={"PATH": f"{home}:/usr/bin:/bin"})
    stored = subprocess.run(["grep", "-rlaF", "-e", encoded, "-e", PASSWORD, "cache", "state"],
                            cwd=voidseal.home)
    assert stored.returncode == 1


@pytest.mark.parametrize("transport", ["oci-archive", "docker-archive"])
def test_an_archive_is_read_again_when_it_changes(voidseal, tmp_path, transport):
    image, path = Image(tmp_path / "image", ACCOUNTS), tmp_path / "my image.tar"
    image.copy_to(f"{transport}:{path}")
    path.chmod(0o600)
    first = take(voidseal, f"{transport}:my image.tar")
    assert contents(voidseal)["etc/passwd"][1] == PASSWD.encode()
    assert "importing" not in attempt(voidseal, f"{transport}:{path}").err

    image.add(tar(member("more")))
    path.unlink()
    image.copy_to(f"{transport}:{path}")
    path.write_bytes(gzip.compress(path.read_bytes()))
    assert take(voidseal, f"{transport}:{path}")["digest"] != first["digest"]


def test_mistakes_name_their_fix(voidseal, tmp_path):
    Image(tmp_path / "two", ACCOUNTS, tag="a")
    Image(tmp_path / "two", tag="b")
    arm = Image(tmp_path / "arm", ACCOUNTS)
    tool("umoci", "config", "--image", arm.name, "--architecture=arm64")
    for reference, fix in [("oci:two", "add :NAME, with one of: a b"),
                           ("oci:two:c", "no such image"),
                           (arm.reference, "it is for linux/arm64"),
                           ("oci:absent", "check the path"),
                           ("oci:two/index.json", "write oci-archive:FILE"),
                           ("oci-archive:two", "write oci:DIR"),
                           ("docker-archive:two/index.json", "skopeo inspect"),
                           ("./image.tar", "docker-archive:FILE"),
                           ("Debian", "is not the name of an image")]:
        assert fix in refusal(voidseal, reference), reference
    assert "only in a VM" in refusal(voidseal, "oci:two:a", "--tier=0", "--backend=container")
    assert "no ENTRYPOINT or CMD" in voidseal("--backend=fake", "--image=oci:two:a").err
    assert 'no user "ghost"' in attempt(voidseal, Image(tmp_path / "x", user="ghost").reference).err


def test_names_are_completed_as_in_docker_and_a_dry_run_pulls_nothing(voidseal):
    digest = "sha256:" + "a" * 64
    for typed, full in [("debian", "docker.io/library/debian:latest"),
                        ("docker://team/app:1.0", "docker.io/team/app:1.0"),
                        ("registry:5000", "docker.io/library/registry:5000"),
                        ("registry:5000/app", "registry:5000/app:latest"),
                        (f"example.com/a/b:c@{digest}", f"example.com/a/b@{digest}")]:
        plan = voidseal.json("--backend=fake", "--dry-run", "--image", typed)
        assert plan["oci"] == {"reference": full, "dockerfile": None, "digest": None}
    assert not (voidseal.home / "cache").exists()


def test_entrypoint_and_cmd_count_as_in_docker(voidseal, tmp_path):
    image = Image(tmp_path / "own/image", ACCOUNTS, entrypoint=["./entry", "-x"], cmd=["a", "b"],
                  workingdir="/app")
    (tmp_path / "own/profile.yaml").write_text(
        "{name: own, tier: 1, image: 'oci:image:v1', entrypoint: [mine]}")
    take(voidseal, image.reference)

    def command(*options):
        result = voidseal("--backend=fake", "--dry-run", "--json", *options)
        return json.loads(result.out)["command"]

    named = f"--image={image.reference}"
    assert command(named) == command(named, "-d") == ["./entry", "-x", "a", "b"]
    assert command(named, "--", "c") == ["./entry", "-x", "c"]
    assert command(named, "--workspace=own", "--", "c") == ["/app/./entry", "-x", "c"]
    assert command(named, "--entrypoint=other") == ["other"]
    assert command(named, "--entrypoint=", "--", "c") == ["c"]
    assert command("--profile=own/profile.yaml") == ["mine"]
