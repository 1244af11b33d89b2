"""Packs, packages and builds on top of somebody's image."""
import json

import pytest

from oci_images import Image, busybox, folder, forget, member, tar

# Notes the sources that it was given, and whether it can reach the hosts that the run may.
APT_GET = r"""#!/bin/sh
case "$*" in *" install "*) ;; *) exit ;; esac
cp /tmp/apt/sources.list /etc/sources-seen
echo "$*" | sed 's/.* install //' >/etc/installed
for host in example.com localhost:8123; do
    no_proxy= wget -q -O /dev/null http://$host 2>&1 | tr '\n' ' '
done >/etc/reached; echo >>/etc/reached
"""


@pytest.fixture(autouse=True)
def tidy_cache(voidseal, tmp_path):
    yield
    forget(voidseal, tmp_path)


def test_a_pack_and_a_build_go_on_busybox_and_a_package_does_not(voidseal, tmp_path):
    image = Image(tmp_path / "image", busybox(), tar(folder("srv/app", uid=1234)), user="app",
                  workingdir="/srv/app")
    (tmp_path / "own.yaml").write_text(json.dumps({"files": [
        {"path": "/usr/local/bin/greet", "content": "#!/bin/sh\necho hello", "executable": True},
        {"path": "~/.toolrc", "content": "mine\n"}]}))
    (tmp_path / "p.yaml").write_text("name: p\ntier: 1\nbuild: greet >made")
    result = voidseal.shell("cat /srv/app/made /home/app/.toolrc; stat -c %u made", "--cold",
                            "--image", image.reference, "--pack=./own.yaml", "--profile=./p.yaml")
    assert (result.returncode, result.out) == (0, "hello\nmine\n1234\n"), result.err
    assert result.report["oci"]["digest"] == image.digest

    refused = voidseal.shell("true", "--image", image.reference, "--package=tree")
    assert refused.returncode == 125 and "cannot add tree to the image" in refused.err
    assert "only a Debian release with apt can take tree" in refused.err


def test_packages_come_from_the_hosts_mirror_and_without_the_runs_grants(voidseal, internet,
                                                                         tmp_path):
    image = Image(tmp_path / "image", busybox(), tar(
        member("etc/os-release", "ID=debian\nVERSION_CODENAME=bullseye\n"),
        member("bin/apt-get", APT_GET, mode=0o755)))
    options = ["--image", image.reference, "--package=tree", "--cold"]
    assert "may not have" in voidseal.shell("true", *options, "--tier=2").err

    result = voidseal.shell("cat /etc/installed /etc/reached /etc/sources-seen;"
                            "wget -q -O /dev/null http://example.com", *options,
                            "--allow=example.com:80", "--allow-local=localhost:8123")
    assert result.returncode == 0, result.err
    installed, reached, *sources = result.out.strip().splitlines()
    assert installed == "tree" and reached.count("403") == 2
    assert {"bullseye", "bullseye-security"} <= {line.split()[-2] for line in sources}
