"""The host's side: doctor, images, the accelerator, and an ordinary user."""
import contextlib
import os
import re
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import Voidseal, copy_installation, descendants, private_cache, read_proc, wait_for
from simulated_hosts import with_mounts

NOBODY = 65534


@pytest.mark.parametrize("program, fix", [
    ("bwrap", "apt-get install bubblewrap"), ("mmdebstrap", "apt-get install mmdebstrap"),
    ("qemu-system-x86_64", "apt-get install qemu-system-x86")])
def test_doctor_names_the_fix_for_what_is_missing(voidseal, program, fix):
    with_mounts(voidseal, f"mount --bind /etc/passwd /usr/bin/{program}")
    result = voidseal("doctor")
    assert result.returncode == 1 and fix in result.out


def test_kvm_is_used_only_if_a_guest_boots_under_it(tmp_path):
    """/dev/null opens as /dev/kvm would, and runs no guest."""
    voidseal = Voidseal(tmp_path / "home", cache=private_cache(tmp_path / "cache"))
    with_mounts(voidseal, "test ! -e /dev/kvm || mount --bind /dev/null /dev/kvm")
    result = voidseal.shell("true", "--cold")
    assert (result.returncode, result.report["accel"]) == (0, "tcg")
    assert len(result.err.splitlines()) == 1 and "KVM is not usable" in result.err
    result = voidseal.shell("true", "--accel", "kvm")
    assert result.returncode == 125 and "--accel kvm cannot be used" in result.err
    assert not (voidseal.home / "state/kvm-worked").exists()

    # tests/lab/kvm.py has this record made by a real KVM.
    (voidseal.home / "state/kvm-worked").mkdir()
    (voidseal.home / "state/kvm-worked/embedded").touch()
    result = voidseal.shell("true", "--cold")
    assert result.report["outcome"] == "refused" and "--accel tcg" in result.err
    assert voidseal.shell("true", "--cold", "--accel", "tcg").returncode == 0
    voidseal.assert_clean()


@pytest.mark.slow
def test_an_unknown_package_is_named(voidseal):
    result = voidseal.shell("true", "--package", "no-such-package-anywhere")
    assert result.report["outcome"] == "refused" and '"no-such-package-anywhere"' in result.err
    voidseal.assert_clean()


def kill_a_build(voidseal, step, with_its_tools):
    """Kills an image build at this step, and checks that gc clears what it left."""
    process = voidseal.start("image", "build")
    while step not in (line := process.stderr.readline()):
        assert line
    tools = descendants(process.pid)
    [site] = {Path(found.decode()) for pid in tools for found in re.findall(
        rb"TMPDIR=(/var/tmp/[^/\0]+)", read_proc(pid, "environ"))}
    assert voidseal("gc").returncode == 0 and list(site.glob("*/etc")), "gc took a live build"
    for pid in descendants(process.pid) if with_its_tools else []:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    process.kill()
    wait_for(lambda: not any(read_proc(pid, "cmdline") for pid in tools))
    assert voidseal("gc").returncode == 0
    assert not site.exists() and list((voidseal.home / "cache/images").iterdir()) == []


def test_a_killed_image_build_leaves_nothing(tmp_path):
    kill_a_build(Voidseal(tmp_path / "home", cache=None), b"downloading", with_its_tools=False)


def test_gc_deletes_nothing_through_a_mount(tmp_path):
    voidseal = Voidseal(tmp_path / "home", cache=None)
    (precious := tmp_path / "precious").mkdir()
    precious.chmod(0o755)
    (precious / "file").touch()
    plain, mounted = (voidseal.home / f"cache/images/{name}.removed-0/shm" for name in "ab")
    plain.mkdir(parents=True)
    mounted.mkdir(parents=True)
    with_mounts(voidseal, f"mount --bind {precious} {mounted}")
    assert voidseal("gc").returncode == 0 and not plain.exists()
    assert (precious / "file").exists() and precious.stat().st_mode & 0o777 == 0o755


@pytest.fixture
def ordinary():
    """Root lends the account "nobody" subordinate ids, in a mount namespace only."""
    folder = Path(tempfile.mkdtemp(prefix="voidseal-test-"))
    voidseal = Voidseal(folder / "home", copy_installation(folder / "copy"), cache=None)
    if os.geteuid() == 0:
        (folder / "ids").write_text("nobody:600000000:65536\n")
        subprocess.run(["chown", "-R", f"{NOBODY}:{NOBODY}", folder], check=True)
        with_mounts(voidseal, f"mount --bind {folder}/ids /etc/subuid; "
                              f"mount --bind {folder}/ids /etc/subgid")
        voidseal.prefix += ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    yield voidseal
    voidseal.close()
    shutil.rmtree(folder)


@pytest.mark.slow
def test_an_ordinary_user_can_clear_a_build_that_had_no_time_to_clean_up(ordinary):
    kill_a_build(ordinary, b"downloading", with_its_tools=True)


@pytest.mark.slow
def test_an_ordinary_user_from_an_empty_cache_with_two_runs_at_once(ordinary):
    mistaken = ordinary("image", "build", "--package=no-such-package-anywhere")
    assert 'has no package "no-such' in mistaken.err and "installing" not in mistaken.err
    both = [ordinary.start("--", "sh", "-c", "id -un; echo x >/out/x") for _ in range(2)]
    outputs = [process.communicate(timeout=1200) for process in both]
    assert [out for out, _ in outputs] == [b"sandbox\n"] * 2, outputs
    said = b"".join(err for _, err in outputs)
    assert said.count(b"building the guest image") == 1 and b"installing" in said

    locked = "mkdir -p /work/a/b /out/c; echo x >/out/c/d; chmod 0 /work/a /out/c/d /out/c; id -un"
    for options, user in (([], "sandbox"), (["--root"], "root")):
        result = ordinary.shell(locked, "--tier", "0", *options)
        assert result.out == user + "\n" and len(result.report["artifacts"]) == 1, result.err
    assert "cannot write" in ordinary.shell("true", "--out", "/usr/results").err
    assert "not readable" in ordinary.shell("true", "--in", "/etc/shadow").err

    (ordinary.home.parent / "own.yaml").write_text("files: [{path: /etc/own, content: x}]")
    layered = ordinary.shell("tree --version >&2 && stat -c '%u %g %a' /usr/bin/chage /etc/own",
                             "--package=tree", "--pack=./own.yaml")
    assert layered.out == "0 42 2755\n0 0 644\n", layered.err
    assert "building the guest image" not in layered.err
    for image in ordinary.json("image", "list"):
        assert not image["packages"] or ordinary("image", "rm", image["id"]).returncode == 0

    [image] = ordinary.json("image", "list")
    running = ordinary.start("--", "sh", "-c", "echo; cat", stdin=subprocess.PIPE)
    running.stdout.readline()
    assert "in use" in ordinary("image", "rm", image["id"]).err
    running.communicate()
    assert ordinary("image", "rm", image["id"][:6]).returncode == 0
    assert ordinary.json("image", "list") == []
    ordinary.assert_clean()
