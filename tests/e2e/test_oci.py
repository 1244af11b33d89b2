"""Foreign images on real VMs."""
import pytest
from arming import arm
from harness import Voidseal
from oci_images import Image, Registry, busybox, folder, forget, member, tar, tool
from simulated_hosts import lacks, with_mounts

WHO = r"""
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
int main(int argc, char **argv)
{
    printf("%d:%d %s %s %s\n", getuid(), getgid(), getcwd(NULL, 0), getenv("HOME"), argv[argc - 1]);
    return fclose(fopen("/out/made", "w"));
}
"""


@pytest.fixture(autouse=True)
def tidy_cache(voidseal, tmp_path):
    yield
    forget(voidseal, tmp_path)


def app_image(tmp_path):
    return Image(tmp_path / "image", busybox(),
                 tar(folder("srv/app", uid=1234), member("work/own", "the image's\n")),
                 user="app", workingdir="/srv/app", entrypoint=["sh", "-ec"],
                 env=["PATH=/opt/bin:/bin", "A=image", "B=image"],
                 cmd=["id; pwd; echo $HOME $PATH $A $B; cat /work/own"])


def test_a_static_busybox_runs_as_its_configuration_says(voidseal, tmp_path):
    with Registry(tmp_path / "registry") as registry:
        name = registry.push(app_image(tmp_path), "app:v1")
        result = voidseal.run("--image", name, "--tier=0", "--env=B=ours", "--env=PATH=/x:$PATH")
        assert result.out.splitlines() == [
            "uid=1234(app) gid=2345(app) groups=50(staff)", "/srv/app",
            "/home/app /x:/opt/bin:/bin image ours", "the image's"], result.err
        assert result.report["oci"]["digest"] == registry.digest(name)
        assert result.report["backend"] == "libvirt" and result.report["seal"]["sealed"]

    (tmp_path / "project").mkdir()
    (tmp_path / "project/file").write_text("before\n")
    result = voidseal.run("--image", name, "--workspace=project", "--out=out", "--",
                          "echo after >file; touch ~/x /tmp/x; ls | tee /out/list")
    assert (result.out, result.report["start"]) == ("file\n", "warm"), result.err
    assert (tmp_path / "out/list").read_text() == "file\n"
    assert "+after" in voidseal("diff", result.report["id"]).out

    run = voidseal.detach("--image", name, "--", "sleep 600")
    assert voidseal.inside(run, "id -u; pwd; echo $A") == "1234\n/srv/app\nimage\n"
    assert voidseal.inside(run, "id -u; echo $HOME", "--root") == "0\n/root\n"
    assert voidseal("exec", run, input=b"echo $0").out == "sh\n"
    voidseal("stop", run)
    assert voidseal("shell", "--image", name, "--root", input=b"id -u").out == "0\n"
    forget(voidseal, registry.address)
    voidseal.assert_clean()


@pytest.mark.slow
def test_musl_with_no_shell_or_accounts_runs_at_every_tier(voidseal, tmp_path):
    root = tmp_path / "root"
    (root / "lib").mkdir(parents=True)
    tool("musl-gcc", "-xc", "-", "-o", root / "who", input=WHO.encode())
    tool("cp", "-L", "/lib/ld-musl-x86_64.so.1", root / "lib")
    image = Image(tmp_path / "image", user="65532:65532", entrypoint="/who", cmd="default")
    tool("umoci", "insert", "--image", image.name, root, "/")
    reference = image.copy_to(f"docker-archive:{tmp_path}/image.tar")

    assert voidseal("--image", reference).out == "65532:65532 / / default\n"
    missing = voidseal("shell", "--image", reference)
    assert missing.returncode == 127 and "sh: command not found" in missing.err
    arm(voidseal)
    for tier in (2, 3):
        result = voidseal.run("--image", reference, "--tier", tier, "--", "given", timeout=1200)
        assert result.out == "65532:65532 / /home/sandbox given\n", result.err
        assert result.report["outcome"] == "succeeded"
        traced = result.report["behaviour"]["commands"]
        assert ["/who", "given"] in [each["argv"] for each in traced]


@pytest.mark.slow
def test_a_debian_image_reaches_an_inspected_host(voidseal, internet, tmp_path):
    """Its files are those of our own image, which mmdebstrap made."""
    base = voidseal("image", "build").out.strip()
    (tmp_path / "debian.tar").write_bytes(
        tool("sqfs2tar", voidseal.home / "cache/images" / base / "root.squashfs"))
    (internet.files / "note").write_text("published\n")
    fetch = ["--allow=example.org/files", "--", "sh", "-c",
             "id -un; curl -fsS https://example.org/files/note"]
    image = Image(tmp_path / "image", tmp_path / "debian.tar")
    result = voidseal("--image", image.reference, *fetch)
    assert result.out.startswith("root\n") and result.out.endswith("published\n"), result.err

    image.add(tar(member("etc/.wh.ssl"), member("usr/local/.wh.share")))
    image.configure(user="nobody")
    result = voidseal("--image", image.reference, *fetch)
    assert result.out.startswith("nobody\n") and result.out.endswith("published\n"), result.err


@pytest.mark.slow
def test_a_host_without_apt_runs_what_was_exported_and_oci_images(voidseal, tmp_path):
    exported = voidseal("image", "export", "moved.tar")
    assert exported.returncode == 0, exported.err
    assert "cannot create" in voidseal("image", "export", "moved.tar").err
    image = app_image(tmp_path).reference

    other = Voidseal(tmp_path / "other", cache=None)
    with_mounts(other, "; ".join(map(lacks, ["apt-get", "mmdebstrap", "dpkg"])))
    assert "image export and image load" in other("--image", image).err
    assert "does not match" in other("image", "load", "moved.tar", "--sha256", "0" * 64).err
    assert not list(other.home.glob("cache/kernels/*/"))
    loaded = other("image", "load", "moved.tar", "--sha256", exported.out.strip())
    assert loaded.returncode == 0, loaded.err
    (tmp_path / "moved.tar").unlink()

    quickly = ["--accel=tcg", "--cold"]
    assert other("--image", image, *quickly, "--", "id -un").out == "app\n"
    own = other.shell("id -un", *quickly)
    assert (own.out, own.report["image"]) == ("sandbox\n", voidseal("image", "build").out.strip())
    assert "apt" in other("--package=nano", "--", "true").err
