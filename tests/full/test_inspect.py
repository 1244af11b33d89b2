"""inspect, on the disk of a real run."""
import hashlib
import json

SCRIPT = r"""set -e
printf result > /out/result; printf odd > "/work/$(printf 'a\033[2J\nb')"
head -c 5000000 /dev/zero > /tmp/large; truncate -s 1T /tmp/sparse; ln -s /etc/shadow /tmp/link
printf new > /etc/hostname; rm /usr/bin/jq; rm -r /var/log; mkdir /var/log
mv /usr/share/git-core /opt/moved; rm /work/dropped
mkdir /dev/shm/raw; mount /dev/vdc /dev/shm/raw
printf stash > /dev/shm/raw/stash
"""


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def test_the_cold_disk_shows_what_changed(voidseal, tmp_path):
    (tmp_path / "project").mkdir()
    for name in ("kept", "dropped"):
        (tmp_path / "project" / name).touch()
    run = voidseal.shell(SCRIPT, "--root", "--keep-disk", "--workspace", "project", timeout=1200)
    assert run.returncode == 0, run.err
    disk = voidseal.home / "state/runs" / run.report["id"] / "disk"
    before = disk.stat().st_mtime_ns
    result = voidseal("inspect", "last", "--json", timeout=1200)
    assert result.returncode == 0, result.err
    found = {entry["path"]: (entry["change"], entry["sha256"] or entry["target"])
             for entry in json.loads(result.out)["changes"]}
    del found["/etc/resolv.conf"], found["/etc/machine-id"]
    assert {path: entry for path, entry in found.items() if not path.startswith("/run/")} == {
        "/out/result": ("created", sha256(b"result")),
        "/work/a\x1b[2J\nb": ("written", sha256(b"odd")),
        "/work/dropped": ("deleted", None),
        "/tmp/large": ("created", sha256(bytes(5000000))),
        "/tmp/sparse": ("created", None),
        "/tmp/link": ("created", "/etc/shadow"),
        "/etc/hostname": ("changed", sha256(b"new")),
        "/usr/bin/jq": ("deleted", None),
        "/var/log": ("replaced", None),
        "/opt/moved": ("moved", "/usr/share/git-core"),
        "/usr/share/git-core": ("deleted", None),
        "/stash": ("hidden", sha256(b"stash")),
    }
    assert b"\x1b" not in result.stdout and disk.stat().st_mtime_ns == before
    voidseal.assert_clean()
