"""Saved states and standby VMs."""
import os
import shutil
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from arming import arm
from harness import (BUILD, STATES, Voidseal, copy_installation, mapped_templates, maps_a_template,
                     meddling, private_cache, read_proc, wait_for)
from saved import SMALL

DRAW = "head -c16 /dev/urandom | od -An -tx1 | tr -d ' '; cat /proc/sys/kernel/random/boot_id"


def draws(voidseal, count):
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: voidseal("--", "sh", "-c", DRAW), range(count)))
    return [word for result in results for word in result.out.split()]


def assert_right_time(voidseal):
    """The guest prints its time when asked, which is between our asking and our hearing."""
    process = voidseal.start("--", "bash", "-c", "echo; read; echo $EPOCHREALTIME",
                             stdin=subprocess.PIPE, bufsize=0)
    process.stdout.readline()
    asked = time.time()
    process.stdin.write(b"\n")
    assert asked - 1 < float(process.stdout.readline()) < time.time() + 1
    assert process.wait(60) == 0


def test_eight_clones_draw_different_random_values(voidseal):
    assert len(set(draws(voidseal, 8))) == 16
    assert {voidseal.json("show", run["id"])["start"] for run in voidseal.json("ps", "--all")} == {
        "warm"}


def test_a_guest_from_an_old_state_has_the_right_time(voidseal):
    newest = max(path.stat().st_mtime for path in (voidseal.home / "cache").glob("states/*/memory"))
    time.sleep(max(0, newest + 3 - time.time()))
    assert_right_time(voidseal)
    assert voidseal.json("show", "last")["start"] == "warm"


def test_nothing_that_one_run_wrote_is_visible_to_the_next(voidseal, backend):
    places = "/etc/mark /usr/mark /tmp/mark /var/tmp/mark /work/mark /out/mark /dev/shm/mark ~/mark"
    count = f"ls {places} 2>/dev/null | wc -l"
    assert voidseal.shell(f"touch {places}; {count}", *backend, "--root").out == "8\n"
    assert voidseal.shell(count, *backend, "--root").out == "0\n"


def test_clones_map_one_template_and_leave_it_as_it_was(voidseal):
    runs = [voidseal.detach(*SMALL) for _ in range(2)]
    first, second = mapped_templates(voidseal)
    [pages] = (path for path in voidseal.home.glob("cache/states/*/pages")
               if path.stat().st_ino == first == second)
    before = subprocess.check_output(["cksum", pages])
    voidseal.inside(runs[0], "head -c 16M /dev/zero | tr '\\0' x >/dev/shm/mine")
    assert ["mine" in voidseal.inside(run, "ls /dev/shm") for run in runs] == [True, False]
    assert subprocess.check_output(["cksum", pages]) == before
    assert voidseal("stop", *runs).returncode == 0


def test_only_a_vm_that_boots_is_given_the_whole_kernel(voidseal):
    sizes = []
    voidseal.shell("true", *SMALL)
    for options in ([], ["--cold"]):
        run = voidseal.detach(*SMALL, *options)
        sizes += [os.path.getsize(f"/proc/{pid}/root/vm/kernel") for pid in voidseal.processes()
                  if read_proc(pid, "comm").startswith(b"qemu-system")]
        assert voidseal("stop", run).returncode == 0
    restored, booted = sizes
    assert restored < 1 << 18 and booted > 1 << 22


def flip_a_byte(path, offset):
    with open(path, "r+b") as file:
        file.seek(offset)
        byte = file.read(1)
        file.seek(offset)
        file.write(bytes([byte[0] ^ 1]))


@pytest.mark.slow
def test_each_kind_of_bad_state_leads_to_a_cold_boot_and_a_rebuild(tmp_path):
    program = copy_installation(tmp_path / "copy")
    voidseal = Voidseal(tmp_path / "home", program, private_cache(tmp_path / "cache"))
    states = tmp_path / "cache/states"

    def append_to(name):
        with open(program.parent / "libexec" / name, "ab") as file:
            file.write(b"\0")

    def unloadable_but_summed(state):
        (state / "memory").write_bytes(b"")
        manifest = (state / "manifest.json").read_text()
        start = manifest.index('"checksum": "') + len('"checksum": "')
        (state / "manifest.json").write_text(manifest[:start] + "0" * 16 + manifest[start + 16:])

    damages = {
        "truncated": lambda state: os.truncate(state / "pages", 20_000_000),
        "corrupt": lambda state: flip_a_byte(state / "memory", 300_000),
        "no template": lambda state: (state / "pages").unlink(),
        "corrupt scratch": lambda state: flip_a_byte(state / "scratch", 1100),
        "no memory": lambda state: (state / "memory").unlink(),
        "bad manifest": lambda state: (state / "manifest.json").write_text("{"),
        "refused by libvirt": unloadable_but_summed,
        "new init": lambda _: append_to("voidseal-init"),
        "new hypervisor": lambda _: append_to("voidseal-libvirt"),
    }
    assert voidseal.shell("true").report["start"] == "cold"
    for name, damage in damages.items():
        damage(max(states.glob("*/"), key=lambda path: path.is_dir() and path.stat().st_mtime))
        for start in ("cold", "warm"):
            result = voidseal.shell("echo fine")
            assert (result.out, result.report["start"]) == ("fine\n", start), (name, result.err)

    for number in range(8):
        (states / f"old{number}").mkdir()
        os.utime(states / f"old{number}", (number, number))
    assert voidseal.shell("true", "--memory", "256MiB").report["start"] == "cold"
    assert len([path for path in states.iterdir() if path.is_dir()]) == 6
    voidseal.assert_clean()
    shutil.rmtree(states)


@pytest.mark.slow
def test_a_template_is_read_again_only_once_touched_and_is_done_without_if_need_be(tmp_path):
    program = copy_installation(tmp_path / "copy")
    voidseal = Voidseal(tmp_path / "home", program, private_cache(tmp_path / "cache"))

    def start():
        result = voidseal.shell("echo fine", *SMALL)
        assert result.out == "fine\n", result.err
        return result.report["start"], maps_a_template(result.report), result.report["standby"]

    assert start() == ("cold", True, False)
    [pages] = tmp_path.glob("cache/states/*/pages")
    note = pages.with_name("checked")
    noted = note.stat()
    assert start() == ("warm", True, False) and note.stat().st_mtime_ns == noted.st_mtime_ns
    pages.touch()
    assert start() == ("warm", True, False) and note.stat().st_mtime_ns > noted.st_mtime_ns

    # Damage that keeps its date, and comes while a standby VM has the file mapped.
    assert voidseal("standby", "start", "--count", "1", *SMALL).returncode == 0
    dated = pages.stat()
    flip_a_byte(pages, 20_000_000)
    os.utime(pages, ns=(dated.st_atime_ns, dated.st_mtime_ns))
    assert start()[1:] == (True, False)
    assert voidseal("standby", "stop").returncode == 0
    assert pages.stat().st_mtime_ns > dated.st_mtime_ns

    # The same, once a sound file has taken its name.
    assert voidseal("standby", "start", "--count", "1", *SMALL).returncode == 0
    subprocess.run(["cp", "--sparse=always", pages, pages.with_name("sound")], check=True)
    flip_a_byte(pages, 20_000_000)
    pages.with_name("sound").rename(pages)
    assert start()[1:] == (True, False)
    assert voidseal("standby", "stop").returncode == 0

    # One failed load says nothing against templates.
    voidseal.prefix = [BUILD / "tests/injector", tmp_path / "log", "fail", "* request load", "1",
                       "--"]
    assert start() == ("cold", True, False)
    voidseal.prefix = []

    # As with a QEMU that allocates its memory in another way.
    (program.parent / "libexec/mapper.so").write_bytes(b"")
    assert [start(), start()] == [("cold", False, False), ("warm", False, False)]
    shutil.rmtree(tmp_path / "cache/states")


def test_tier_3_and_cold_runs_use_no_saved_state(tmp_path):
    voidseal = Voidseal(tmp_path / "home", cache=private_cache(tmp_path / "cache"))
    assert voidseal.shell("true", "--cold").report["start"] == "cold"
    assert not (tmp_path / "cache/states").exists()
    arm(voidseal)
    # The sinkhole saves a state of the very shape that the second run has.
    for _ in range(2):
        assert voidseal.shell("true", "--tier", "3").report["start"] == "cold"
    assert voidseal("standby", "start", "--tier", "3").returncode == 125


def ready(voidseal):
    return sum(pool["ready"] for pool in voidseal.json("standby", "status"))


def test_each_standby_vm_serves_one_run_and_is_replaced(voidseal, tmp_path):
    assert voidseal("standby", "start", "--count", "2").returncode == 0
    first = voidseal.json("ps")
    assert [run["status"] for run in first] == ["standby"] * 2
    (tmp_path / "input").write_text("staged\n")
    seen = set()
    for _ in range(3):
        result = voidseal.shell(f"cat /in/input; ls /work; touch mark /out/x; {DRAW}", "--in=input")
        report = result.report
        assert report["standby"] and report["states"] == STATES and report["seal"]["sealed"]
        assert maps_a_template(report)
        staged, *drawn = result.out.split()
        assert staged == "staged" and len(drawn) == 2 and len(report["artifacts"]) == 1
        seen.update(drawn)
        wait_for(lambda: ready(voidseal) == 2)
    assert len(seen) == 6 and voidseal.json("ps") != first
    assert_right_time(voidseal)
    # Although it has the pool's very shape.
    report = voidseal.shell("true", "--tier", "2", "--memory", "2GiB").report
    assert report["seal"]["sealed"] and not report["standby"] and not maps_a_template(report)
    assert voidseal("standby", "stop").returncode == 0
    assert voidseal.json("standby", "status") == []
    wait_for(lambda: not voidseal.processes(), 5)
    voidseal.assert_clean()


def test_an_idle_pool_expires_but_a_run_outlives_it(voidseal):
    assert voidseal("standby", "start", "--count", "1", "--idle", "2s").returncode == 0
    process = voidseal.start("--", "cat", stdin=subprocess.PIPE)
    wait_for(lambda: voidseal.json("standby", "status") == [])
    assert process.communicate(b"alive", 60)[0] == b"alive"
    assert voidseal.json("show", "last")["standby"]
    wait_for(lambda: not voidseal.processes(), 20)
    voidseal.assert_clean()


@pytest.mark.parametrize("victim", ["supervisor", "holder", "run", "starter"])
def test_a_kill_around_standby_leaves_no_orphan(voidseal, victim):
    if victim == "starter":
        process = voidseal.start("standby", "start", "--count", "4")
        wait_for(lambda: voidseal.volumes())
        process.kill()
    else:
        assert voidseal("standby", "start", "--count", "1").returncode == 0
    if victim == "run":
        process = voidseal.start("--", "true", env=meddling(stop_at="STAGED"))
        assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])
        process.kill()
    if victim == "supervisor":
        os.kill(voidseal.json("standby", "status")[0]["pid"], signal.SIGKILL)
    if victim == "holder":
        os.kill(voidseal.json("ps")[0]["pid"], signal.SIGKILL)
    if victim in ("holder", "run"):
        assert voidseal.shell("echo fine").out == "fine\n"
        assert voidseal("standby", "stop").returncode == 0
    wait_for(lambda: not voidseal.processes(), 30)
    assert voidseal("gc").returncode == 0
    voidseal.assert_clean()
    assert list(voidseal.home.glob("state/standby/*")) == []
