"""The real, unchanged voidseal, with its sandbox tampered with behind its back."""
import json
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import (BUILD, SHARED_CACHE, STATES, Voidseal, copy_installation, failed_checks,
                     maps_a_template, meddling, private_cache)

WORKLOAD = "a-workload-byte"
IMAGE = '<source file="/vm/image"/>'
RAW = 'type="raw"'
QEMU_IMG = ["/usr/bin/qemu-img", "create", "-q"]


def add_device(xml):
    return ["</devices>", xml + "</devices>"]


@pytest.fixture
def tampered(tmp_path):
    """Runs with the tampering helper. Returns the result, and whether the workload was sent."""
    program = copy_installation(tmp_path / "copy")
    voidseal = Voidseal(tmp_path / "home", program, private_cache(tmp_path / "cache"))

    def run(orders, *args, **meddle):
        helper = program.parent / "libexec/voidseal-libvirt"
        wanted = b"\n".join([(BUILD / "tests/tampering-helper").read_bytes(),
                             json.dumps(orders).encode()])
        # Saved states go with one helper.
        if helper.read_bytes() != wanted:
            helper.write_bytes(wanted)
        sent = tmp_path / "sent"
        sent.unlink(missing_ok=True)
        result = voidseal.shell(f"echo {WORKLOAD} | tee /out/file", *(args or ["--cold"]),
                                env=meddling(spy=WORKLOAD, spy_file=sent, **meddle))
        assert voidseal.processes() == []
        return result, sent.exists()

    run.voidseal = voidseal
    return run


def assert_refused(outcome, checks):
    result, sent = outcome
    report = result.report
    assert (result.returncode, report["outcome"]) == (125, "seal_failed"), result.err
    assert failed_checks(report["seal"]) >= checks, result.err
    assert not sent and result.out == ""
    assert report["states"] == STATES[:3] + ["DESTROYED"] and report["teardown"] == "ok"


def test_untampered_the_same_rig_runs_and_the_spy_sees_the_workload(tampered):
    result, sent = tampered({})
    assert (result.returncode, result.out, sent) == (0, WORKLOAD + "\n", True)


@pytest.mark.parametrize("orders, checks", [
    ({"replace": add_device('<interface type="user"><model type="virtio"/></interface>')},
     {"nics"}),
    ({"prepare": [*QEMU_IMG, "/tmp/extra", "1M"],
      "replace": add_device('<disk type="file"><source file="/tmp/extra"/>'
                            '<target dev="vdz" bus="virtio"/></disk>')}, {"volumes"}),
    ({"prepare": [*QEMU_IMG, "-fqcow2", "-Fraw", "-b/vm/kernel", "/tmp/overlay"],
      "replace": [IMAGE, '<source file="/tmp/overlay"/>', RAW, 'type="qcow2"']},
     {"volumes", "backing_chains"}),
    ({"replace": [IMAGE, '<source file="/vm/initramfs"/>']}, {"volumes"}),
    ({"replace": add_device('<serial type="null"/>')}, {"extra_channels"}),
    ({"replace": ["</devices>", '</devices><qemu:commandline><qemu:arg value="-device"/>'
                  '<qemu:arg value="e1000,addr=9"/></qemu:commandline>']}, {"overrides", "nics"}),
], ids=["nic", "extra disk", "backing file", "swapped image", "serial port", "command line"])
def test_a_changed_vm_is_refused(tampered, orders, checks):
    assert_refused(tampered(orders), checks)
    tampered.voidseal.assert_clean()


@pytest.mark.parametrize("orders, findings", [
    ({"replace": ['<feature policy="disable" name="vmx"/>', ""]}, ["name='vmx'"]),
    ({"replace": ['<feature policy="disable" name="svm"/>', "",
                  '<pmu state="off"/>', '<pmu state="on"/>', "<nosharepages/>", ""]},
     ["name='svm'", "pmu state='off'", "nosharepages", "pmu is on", "merge is on"]),
    ({"at": 1, "monitor": ["qom-set /objects/pc.ram merge true"]}, ["merge is on"]),
], ids=["vmx", "svm, PMU and merging", "merging behind libvirt's back"])
def test_a_vm_that_reaches_more_of_the_hosts_kernel_is_refused(tampered, orders, findings):
    outcome = tampered(orders)
    assert_refused(outcome, {"exposure"})
    assert all(finding in outcome[0].err for finding in findings), outcome[0].err


def test_a_writable_image_is_refused(tampered, tmp_path):
    images = tmp_path / "cache/images"
    images.unlink()
    shutil.copytree(SHARED_CACHE / "images", images, symlinks=True,
                    ignore=shutil.ignore_patterns("tree"))
    for volume in images.glob("*/root.squashfs"):
        volume.chmod(0o666)
    assert_refused(tampered({"replace": ["<readonly/>", ""]}, writable="/vm/image"),
                   {"volumes", "open_files"})
    shutil.rmtree(images)


def test_a_template_that_is_writable_or_another_is_refused(tampered, tmp_path):
    def assert_finds(findings, *args, **meddle):
        outcome = tampered({}, *args, **meddle)
        assert_refused(outcome, {"mapped_files"})
        assert all(finding in outcome[0].err for finding in findings), outcome[0].err

    warm = ["--tier", "1", "--memory", "256M", "--cpus", "1"]
    result, sent = tampered({}, *warm)
    assert (result.returncode, sent) == (0, True) and maps_a_template(result.report), result.err
    for path in ("/vm/template", "/vm/mapper.so"):
        assert_finds([f"this cell can write in the mapped files: {path}"], *warm, writable=path)

    # The same bytes in another file, where the cell's own account can reach it.
    [pages] = tmp_path.glob("cache/states/*/pages")
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        subprocess.run(["cp", pages, folder], check=True)
        for path in (Path(folder), copy := Path(folder, "pages")):
            path.chmod(0o755)
        assert_finds(["unplanned file in the mapped files: /vm/template", "template is missing"],
                     *warm, add=f"--ro-bind {copy} /vm/template")

    assert_finds(["unplanned file in the mapped files: /tmp/added.so"], "--cold",
                 add="--ro-bind /usr/lib/x86_64-linux-gnu/libanl.so.1 /tmp/added.so "
                     "--setenv LD_PRELOAD /tmp/added.so")
    shutil.rmtree(tmp_path / "cache/states")


def test_the_host_sees_shared_memory_for_itself(tampered):
    result, _ = refused = tampered({"replace": [
        "<nosharepages/>", '<nosharepages/><source type="memfd"/><access mode="shared"/>']})
    assert_refused(refused, {"shared_memory"})
    assert "shared memory in the mapped files: /memfd:" in result.err


def test_a_scratch_volume_that_ignores_flushes_is_refused(tampered):
    result, _ = refused = tampered({"replace": ['cache="writeback"', 'cache="unsafe"']})
    assert_refused(refused, {"volumes"})
    assert result.err.count("ignores flushes") == 2, "the definition and QEMU each show it"


def test_what_libvirt_does_not_know_of_is_refused(tampered):
    assert_refused(tampered({"at": 1, "monitor": ["drive_add 0 if=none,file=null-co://"]}),
                   {"volumes"})
    assert_refused(tampered({"at": 1, "monitor": ["cont"]}), {"at_rest"})


def test_a_change_during_the_run_keeps_the_results_in(tampered):
    result, sent = tampered({"at": 2, "monitor": ["chardev-add null,id=late"]})
    report = result.report
    assert sent and (result.returncode, report["outcome"]) == (125, "seal_failed")
    assert failed_checks(report["seal"]["after"]) == {"extra_channels"}
    assert report["artifacts"] == [] and report["scratch"]


def test_a_changed_vm_is_not_saved_for_later_runs(tampered, tmp_path):
    assert_refused(tampered({"replace": add_device('<serial type="null"/>')}, "--tier", "1"),
                   {"extra_channels"})
    assert list((tmp_path / "cache/states").glob("*/memory")) == []


@pytest.mark.parametrize("meddle, checks", [
    ({"add": "--share-net"}, {"namespaces"}),
    ({"add": "--ro-bind /usr/share /mnt"}, {"volumes"}),
    ({"add": "--cap-add CAP_NET_ADMIN"}, {"privileges"}),
    ({"writable": "/in"}, {"volumes"}),
])
def test_a_changed_container_is_refused(tampered, meddle, checks):
    result, sent = tampered({}, "--tier", "0")
    assert (result.returncode, sent) == (0, True)
    assert_refused(tampered({}, "--tier", "0", **meddle), checks)


def test_a_container_sees_nothing_of_the_host(voidseal, tmp_path):
    (tmp_path / "canary").write_text("host")
    result = voidseal.shell(f"""cat /in/canary; echo; cat {tmp_path}/canary || echo hidden
        ip -o link | cut -d: -f2; unshare -U true || echo no-namespaces
        python3 -c 'import socket; socket.socket(socket.AF_UNIX); print("unix", flush=True)
socket.socket(socket.AF_VSOCK)' || echo no-vsock
        (exec 9<>/proc/1/mem) || echo init-closed""", "--tier", "0", "--in", "canary")
    assert result.out.split() == ["host", "hidden", "lo", "no-namespaces", "unix", "no-vsock",
                                  "init-closed"]
    assert result.report["backend"] == "container" and result.report["accel"] is None
    unenforced = result.report["unenforced"]
    assert "disk" in unenforced and f"limits: {', '.join(unenforced)};" in result.err
