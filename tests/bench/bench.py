"""Times voidseal beside its peers, turn and turn about, and prints medians and ratios.

Usage: bench.py [GROUP...], where the groups are the functions in GROUPS. Run it on a quiet machine.
"""
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import Callable

sys.path.insert(0, str(Path(__file__).parents[1] / "support"))

import batch_sizes  # noqa: E402
import density  # noqa: E402
import guest_egress  # noqa: E402
import images  # noqa: E402
import quarantine  # noqa: E402
import saving  # noqa: E402
import screening  # noqa: E402
import serve  # noqa: E402
import workspace as workspace_timing  # noqa: E402
from harness import SHARED_CACHE, Voidseal, descendants, read_proc, wait_for  # noqa: E402
from peers import BareQemu, Debvm, Podman, Srt, bwrap_true, quietly  # noqa: E402

Job = Callable[[], object]
MOST_ROUNDS = int(os.environ.get("ROUNDS", 1000))
GIB_OF_ZEROES = "/bin/dd if=/dev/zero of=/out/file bs=1M count=1024 status=none"
STREAM = "/bin/dd if=/dev/zero bs=1M count=256 status=none"


def medians(rounds: int, *jobs: Job, between: Job = lambda: None) -> list[float]:
    times: list[list[float]] = [[] for _ in jobs]
    for _ in range(min(rounds, MOST_ROUNDS)):
        for job, taken in zip(jobs, times):
            between()
            began = time.perf_counter()
            job()
            taken.append(time.perf_counter() - began)
    return [statistics.median(taken) for taken in times]


def show(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"


class Bench:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.voidseal = Voidseal(folder / "home")
        self.report = self.voidseal.shell("cat /proc/cmdline", timeout=1200)
        self.missed = 0

    @cached_property
    def bare(self) -> BareQemu:
        return BareQemu(self.folder, self.report.report["image"], self.report.report["accel"],
                        self.report.out.strip())

    def run(self, *args: object, read: int = 0) -> Job:
        def job() -> None:
            process = self.voidseal.start(*args, bufsize=0)
            block, left = bytearray(1 << 20), read
            while count := process.stdout.readinto(block):
                left -= count
            assert process.wait() == 0 and left == 0, process.stderr.read()
            process.communicate()

        return job

    def row(self, case: str, ours: str, peer: str, theirs: str, result: str, target: str,
            met: bool) -> None:
        self.missed += not met
        print(f"| {case} | {ours} | {peer} | {theirs} | {result} | {target} | "
              f"{'met' if met else 'MISSED'} |", flush=True)

    def figure(self, case: str, ours: str, peer: str, theirs: str, ratio: float) -> None:
        """A row with no target."""
        print(f"| {case} | {ours} | {peer} | {theirs} | {ratio:.2f}x | | |", flush=True)

    def at_most(self, case: str, ours: float, peer: str, theirs: float, limit: float) -> None:
        self.row(case, show(ours), peer, show(theirs), f"{ours / theirs:.2f}x", f"at most {limit}x",
                 ours <= limit * theirs)

    def faster(self, case: str, ours: float, peer: str, theirs: float, factor: float) -> None:
        self.row(case, show(ours), peer, show(theirs), f"{theirs / ours:.0f}x faster",
                 f"at least {factor}x", theirs >= factor * ours)

    def tidy(self) -> None:
        shutil.rmtree(self.folder / "out", ignore_errors=True)
        (self.folder / "archive").unlink(missing_ok=True)
        os.sync()

    def input(self, files: int, size: int) -> Path:
        """A tree of small files, or one large one."""
        path = self.folder / f"{files}-of-{size}"
        if not path.exists():
            for number in range(files):
                file = path / str(number // 1000) / str(number) if files > 1 else path
                file.parent.mkdir(parents=True, exist_ok=True)
                with open(file, "wb") as output:
                    for at in range(0, size, 1 << 20):
                        output.write(os.urandom(min(size - at, 1 << 20)))
        return path


def warm(bench: Bench) -> None:
    ours, theirs = medians(21, bench.run("--tier", 1, "--", "true"), bench.bare.restore)
    bench.at_most("warm `--tier 1 -- true`", ours, "bare QEMU restore", theirs, 0.9)


def debvm(bench: Bench) -> None:
    peer = Debvm(bench.report.report["accel"])
    ours, theirs = medians(3, bench.run("--tier", 1, "--", "true"), peer.to_prompt)
    bench.faster("warm `--tier 1 -- true`", ours, "`debvm-run` to a prompt", theirs, 50)


def standby(bench: Bench) -> None:
    voidseal = bench.voidseal
    assert voidseal("standby", "start", "--count", 1).returncode == 0
    ours, theirs = medians(
        21, bench.run("--tier", 1, "--", "true"), bench.bare.restore,
        between=lambda: wait_for(lambda: voidseal.json("standby", "status")[0]["ready"]))
    assert voidseal.json("show", "last")["standby"] and voidseal("standby", "stop").returncode == 0
    bench.at_most("from standby", ours, "bare QEMU restore", theirs, 0.15)


def cold(bench: Bench) -> None:
    ours, theirs = medians(7, bench.run("--cold", "--", "true"), bench.bare.boot,
                           between=bench.bare.reset_disk)
    bench.bare.reset_disk()
    bench.at_most("`--cold`", ours, "bare QEMU kernel boot", theirs, 0.7)


def container(bench: Bench) -> None:
    job = bench.run("--tier", 0, "--", "true")
    job()
    ours, theirs = medians(11, job, Srt(bench.folder).true)
    bench.faster("`--tier 0 -- true`", ours, "`srt true`", theirs, 8)
    ours, theirs = medians(101, job, bwrap_true)
    bench.at_most("`--tier 0 -- true`", ours, "`bwrap true`", theirs, 2.5)


def podman(bench: Bench) -> None:
    job = bench.run("--tier", 0, "--", "true")
    with closing(Podman(bench.folder, images.debian_files(bench))) as peer:
        try:
            medians(1, job, peer.true)
        except subprocess.CalledProcessError:
            bench.row("`--tier 0 -- true`", "", "`podman run`", "it fails on this host",
                      "not measured", "at least 10x", False)
            return
        ours, theirs = medians(11, job, peer.true)
    bench.faster("`--tier 0 -- true`", ours, "`podman run`", theirs, 10)


def staging(bench: Bench) -> None:
    for name, files, size, limit, tenth in (
            ("100,000 small files", 100_000, 1000, 4, bench.input(10_000, 1000)),
            ("a 1 GiB file", 1, 1 << 30, 2, bench.input(1, (1 << 30) // 10))):
        source = bench.input(files, size)
        empty, small, ours, theirs = medians(
            5, bench.run("--", "true"), bench.run("--in", tenth, "--", "true"),
            bench.run("--in", source, "--", "true"),
            lambda: quietly("tar", "-cf", "archive", source.name, cwd=bench.folder),
            between=bench.tidy)
        bench.at_most(f"staging {name}, added time", ours - empty, "`tar -cf`", theirs, limit)
        bench.at_most(f"staging {name}", ours, "a tenth of it", small, 12)


def results(bench: Bench) -> None:
    def between() -> None:
        bench.bare.reset_disk()
        bench.tidy()

    ours, theirs, tenth = medians(
        5, bench.run("--out", "out", "--", *GIB_OF_ZEROES.split()),
        lambda: bench.bare.restore(GIB_OF_ZEROES + " conv=fsync"),
        bench.run("--out", "out", "--", *GIB_OF_ZEROES.replace("1024", "102").split()),
        between=between)
    between()
    bench.at_most("1 GiB through /out", ours, "a bare guest writing it", theirs, 2)
    bench.at_most("1 GiB through /out", ours, "a tenth of it", tenth, 12)


def stdout(bench: Bench) -> None:
    ours, theirs = medians(5, bench.run("--", *STREAM.split(), read=256 << 20),
                           lambda: bench.bare.restore(STREAM, 256 << 20))
    bench.at_most("256 MiB through stdout", ours, "raw virtio-serial", theirs, 2)


def cp(bench: Bench, mib: int = 1024) -> None:
    """Both sides start from the same file in one live sandbox, and end with a file on the host."""
    run = bench.voidseal.detach("--disk", "4GiB", "--memory", "3GiB")
    copy = bench.folder / "archive"

    def through_stdout() -> None:
        with open(copy, "wb") as file:
            assert bench.voidseal("exec", run, "--", "cat", "file", stdout=file).returncode == 0

    def through_stdin() -> None:
        with open(copy, "rb") as file:
            result = bench.voidseal("exec", run, "--", "sh", "-c", "cat >again", stdin=file)
        assert result.returncode == 0

    bench.voidseal.inside(run, f"dd if=/dev/zero of=file bs=1M count={mib} status=none")
    theirs, ours = medians(3, through_stdout, bench.run("cp", f"{run}:file", copy),
                           between=bench.tidy)
    assert copy.stat().st_size == mib << 20
    bench.at_most("`cp` of 1 GiB out", ours, "the same through stdout", theirs, 1.5)
    theirs, ours = medians(3, through_stdin, bench.run("cp", copy, f"{run}:again"),
                           between=lambda: bench.voidseal.inside(run, "rm -f file again"))
    bench.at_most("`cp` of 1 GiB in", ours, "the same through stdin", theirs, 1.5)
    bench.voidseal("stop", run)
    bench.tidy()


def peak_memory(process: "subprocess.Popen[bytes]") -> dict[str, int]:
    """The high-water mark of each program below and including the process, in MiB."""
    peaks: dict[int, tuple[str, int]] = {}
    while process.poll() is None:
        for pid in (process.pid, *descendants(process.pid)):
            if found := re.search(rb"Name:\t(\S+).*VmHWM:\s+(\d+)", read_proc(pid, "status"), re.S):
                peaks[pid] = found[1].decode(), int(found[2])
        time.sleep(0.02)
    assert process.returncode == 0
    return {name: size >> 10 for name, size in sorted(peaks.values())}


def memory(bench: Bench) -> None:
    many = "cd /out; seq 100000 | xargs touch"
    peaks = peak_memory(bench.voidseal.start(
        "--in", bench.input(100_000, 1000), "--in", bench.input(1, 1 << 30), "--out", "out", "--",
        "sh", "-c", f"{GIB_OF_ZEROES}; {STREAM}; {many}", stdout=subprocess.DEVNULL))
    bench.tidy()
    emulator = peaks.pop("qemu-system-x86")
    own = sum(peaks.values()) + peaks["bwrap"]  # one inside the cell and one outside
    bench.row("peak memory: 100,000 files and 1 GiB each way", f"{own} MiB", "QEMU, apart",
              f"{emulator} MiB", ", ".join(f"{name} {size}" for name, size in peaks.items()),
              "at most 64 MiB", own <= 64)


def crowd(bench: Bench) -> None:
    job = bench.run("--tier", 1, "--", "true")

    def sixteen() -> None:
        with ThreadPoolExecutor(16) as pool:
            list(pool.map(lambda _: job(), range(16)))

    ours, theirs = medians(5, sixteen, job)
    bench.figure("16 runs at once", show(ours), "one run", show(theirs), ours / theirs)


def workspace(bench: Bench) -> None:
    times = workspace_timing.measure(bench.folder / "workspace", rounds=5)
    bench.at_most("one change back from 100,000 files", times["large"], "100 files",
                  times["small"], 2)
    print(f"(until that change was made: {show(times['large_start'])} and "
          f"{show(times['small_start'])})", file=sys.stderr)


def unchanged(bench: Bench) -> None:
    files = int(os.environ.get("WORKSPACE_FILES", 100_000))
    folder = workspace_timing.make_checkout(bench.folder / "unchanged", files)
    again = bench.run("--workspace", folder, "--", "true")
    time.sleep(3)  # a file that has only just changed is not cached
    again()
    empty, ours, theirs = medians(
        5, bench.run("--", "true"), again,
        lambda: quietly("tar", "-cf", "archive", folder.name, cwd=bench.folder), between=bench.tidy)
    bench.at_most(f"an unchanged workspace of {files:,} files, second run, added time",
                  ours - empty, "`tar -cf`", theirs, 0.4)


def history(bench: Bench) -> None:
    folder = workspace_timing.make_long_history(bench.folder / "history", 100_000, 20_000)
    with_workspace = bench.run("--workspace", folder, "--", "true")
    [first] = medians(1, with_workspace)
    ours, bare = medians(5, with_workspace, bench.run("--", "true"), between=os.sync)
    bench.row("a workspace of 100,000 files and 20,000 filtered commits, added time",
              show(ours - bare), "its first run", show(first - bare), "", "at most 1 s",
              ours - bare <= 1)


def tier_2(bench: Bench) -> None:
    ours, theirs = medians(15, *(quarantine.one_text_file(bench, tier) for tier in (2, 1)))
    bench.at_most("Tier 2, one text file", ours, "Tier 1", theirs, 2.5)


def execute(bench: Bench) -> None:
    run = bench.voidseal.detach("--", "sleep", "999")
    ours, theirs = medians(15, bench.run("exec", run, "--", "true"), bench.run("--", "true"))
    bench.voidseal("stop", run)
    bench.at_most("`exec RUN -- true`", ours, "a warm run", theirs, 0.33)


def plain_pdf(bench: Bench) -> None:
    case, jobs = "`disarm`, a PDF of 3 pages", quarantine.plain_pdf_jobs(bench)
    if jobs[1:]:
        ours, theirs = medians(5, *jobs)
        bench.at_most(case, ours, "the build in `BESIDE`", theirs, 1.1)
    else:
        ours, theirs = medians(5, jobs[0], bench.run("--tier", 1, "--", "true"))
        bench.figure(case, show(ours), "a warm run", show(theirs), ours / theirs)


def egress(bench: Bench) -> None:
    ours, raw = [], []
    for turn in range(3):
        rates = guest_egress.measure(bench.folder / f"egress-{turn}")
        ours.append((rates["down_mib"], rates["up_mib"]))
        raw.append(bench.bare.channel_rates(128))
    for index, way in enumerate(("download", "upload")):
        rate, limit = (statistics.median(pair[index] for pair in each) for each in (ours, raw))
        bench.figure(f"{way} in a guest", f"{rate:.0f} MiB/s", "raw virtio-serial that way",
                     f"{limit:.0f} MiB/s", rate / limit)


def proxy(bench: Bench) -> None:
    """Prints a table of its own."""
    print(flush=True)
    bench.missed += subprocess.call([sys.executable, "-B", Path(__file__).with_name("proxy.py")])


def body_rules(bench: Bench) -> None:
    """Prints a line of its own."""
    print(flush=True)
    bench.missed += subprocess.call(
        [sys.executable, "-B", Path(__file__).with_name("body_rules.py")])


def layers(bench: Bench) -> None:
    """In a cache of its own. The peer is the base alone, which is less than a whole image."""
    (cache := bench.folder / "layers-cache").mkdir()
    (cache / "kernels").symlink_to(SHARED_CACHE / "kernels")
    voidseal = Voidseal(bench.folder / "layers", cache=cache)

    def build(*options: str) -> Job:
        def job() -> None:
            result = voidseal("image", "build", *options, timeout=1200)
            assert result.returncode == 0 and "this happens once" in result.err, result.err

        return job

    def next_round() -> None:
        images = [image["id"] for image in voidseal.json("image", "list")]
        if len(images) == 2:
            assert voidseal("image", "rm", *images).returncode == 0
        os.sync()

    whole, ours = medians(3, build(), build("--package=tree"), between=next_round)
    bench.at_most("one more small package", ours, "a whole image build", whole, 0.25)


GROUPS = [warm, saving.saving,
          debvm, standby, cold, container, staging, results, stdout, cp, memory, crowd,
          execute, workspace, history, tier_2, layers, quarantine.pages, screening.rows,
          serve.serve,
          plain_pdf, images.image_run, images.image_import, egress, proxy, body_rules]
GROUPS += [density.idle, density.many_idle]
GROUPS += [batch_sizes.batch, podman, unchanged]


def main() -> int:
    groups = {group.__name__: group for group in GROUPS}
    if unknown := set(sys.argv[1:]) - set(groups):
        sys.exit(f"no group {', '.join(unknown)}; there are: {' '.join(groups)}")
    with tempfile.TemporaryDirectory(prefix="voidseal-bench-", dir="/var/tmp") as folder:
        bench = Bench(Path(folder))
        model = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        print(f"{len(model)} cores of {model[0]}; accelerator {bench.report.report['accel']}\n")
        print("| Case | voidseal | Beside | Its figure | Ratio | Target | |\n" + "|---" * 7 + "|")
        try:
            for name in sys.argv[1:] or groups:
                groups[name](bench)
        finally:
            bench.voidseal.close()
    return bench.missed > 0


if __name__ == "__main__":
    sys.exit(main())
