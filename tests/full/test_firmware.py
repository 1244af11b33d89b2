"""Golden disks under OVMF with Secure Boot."""
import hashlib
import json
import os
import subprocess

import pytest

from harness import BUILD, SHARED_CACHE, Voidseal, copy_installation, failed_checks
from online import plug_in
from stock_disk import stock_disks
from testnet import Testnet

# OVMF spins while it waits for a second CPU.
SMALL = ["--cpus", "1", "--accel", "tcg"]
BOOT_SECONDS = 1900


@pytest.fixture(scope="module")
def made():
    return stock_disks(BUILD / "test-disks")


def take(voidseal, path):
    with open(path, "rb") as file:
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    result = voidseal("image", "import", path, "--sha256", sha256)
    assert result.returncode == 0, result.err
    return sha256


def check_named(report, name):
    return next(check for check in report["seal"]["checks"] if check["name"] == name)


def test_our_own_disk_runs_a_workload_with_secure_boot_on(voidseal, tmp_path):
    built = voidseal("image", "build", "--format", "vhdx", timeout=1200)
    disk = tmp_path / built.out.strip()
    assert built.returncode == 0, built.err
    subprocess.run(["qemu-img", "check", "-q", "-f", "vhdx", disk], check=True)
    assert "exists" in voidseal("image", "build", "--format", "vhdx").err

    data = os.urandom(1 << 20)
    result = voidseal.shell("cat; dmesg | grep -c 'Secure boot enabled' >/out/secure; "
                            "ip link add made type dummy", "--root",
                            "--parent-disk", disk, "--out", "out", *SMALL, input=data,
                            timeout=BOOT_SECONDS)
    assert result.returncode == 0 and result.stdout == data, result.err
    assert (tmp_path / "out/secure").read_text() == "1\n"
    assert check_named(result.report, "secure_boot")["ok"]
    assert result.report["seal"]["after"]["sealed"]
    voidseal.assert_clean()


@pytest.mark.campaign
def test_a_stock_disk_runs_a_workload_and_is_never_written(voidseal, made, tmp_path):
    sha256 = take(voidseal, made[0])
    volume = voidseal.home / "state/disks" / sha256 / "disk.raw"
    before = volume.stat()
    (tmp_path / "given").write_text("an input\n")
    with Testnet(tmp_path / "net") as net:
        plug_in(voidseal, net)
        (net.files / "page").write_text("a page\n")
        result = voidseal.shell("""id -un; ls /sys/class/net; which cloud-init; cp /in/given /out
            python3 -c 'from urllib.request import urlopen as get
print(get("http://example.com/files/page").read().decode(), end="")'""",
                                "--parent-disk", "stock", "--in", "given", "--out", "out",
                                "--allow", "example.com:80", *SMALL, timeout=BOOT_SECONDS)
        voidseal.prefix = []
    assert result.out == "sandbox\nlo\n/usr/bin/cloud-init\na page\n", result.err
    assert (tmp_path / "out/given").read_text() == "an input\n"
    assert result.report["parent_disk"] == sha256 and result.report["image"] is None
    assert volume.stat().st_ctime_ns == before.st_ctime_ns
    voidseal.assert_clean()

    volume.chmod(0o644)
    with open(volume, "r+b") as file:
        file.seek(before.st_size // 2)
        file.write(b"changed")
    result = voidseal.shell("true", "--parent-disk", "stock", *SMALL)
    assert result.report["outcome"] == "refused" and "has changed" in result.err
    assert voidseal("image", "rm", "stock").returncode == 0


def test_an_unsigned_loader_does_not_boot_and_the_gate_insists_on_secure_boot(made, tmp_path):
    program = copy_installation(tmp_path / "copy")
    voidseal = Voidseal(tmp_path / "home", program, SHARED_CACHE)
    take(voidseal, made[1])

    def run(orders):
        (program.parent / "libexec/voidseal-libvirt").write_bytes(
            (BUILD / "tests/tampering-helper").read_bytes() + b"\n" + json.dumps(orders).encode())
        result = voidseal.shell("echo ran", "--parent-disk", "unsigned", *SMALL)
        assert (result.returncode, result.out) == (125, "")
        voidseal.assert_clean()
        return result

    untampered = run({})
    assert untampered.report["seal"]["sealed"] and "unsigned or revoked" in untampered.err
    for orders, checks in [
        ({"replace": ['secure="yes"', 'secure="no"']}, {"secure_boot"}),
        ({"prepare": ["/usr/bin/cp", "/usr/share/OVMF/OVMF_VARS_4M.fd", "/vm/variables"]},
         {"secure_boot"}),
        ({"replace": ["OVMF_CODE_4M.ms.fd", "OVMF_CODE_4M.fd"]}, {"boot_files", "open_files"}),
        ({"replace": ["/vm/parent", "/vm/seed"]}, {"backing_chains"}),
        ({"replace": ["</devices>", '<serial type="null"/></devices>']},
         {"extra_channels", "channel"}),
    ]:
        report = run(orders).report
        assert report["outcome"] == "seal_failed" and failed_checks(report["seal"]) >= checks
