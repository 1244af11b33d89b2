"""Times quarantine: a Tier 2 run beside a Tier 1 run, a long PDF beside a short one, and a plain
PDF beside the same in the build of voidseal that $BESIDE names.

These are groups of bench.py: make bench CASES="tier_2 pages plain_pdf"
"""
import os
import shutil
import time
from pathlib import Path

from harness import SHARED_CACHE, Voidseal
from quarantined import disarm_watching_memory
from specimens import book


def one_text_file(bench, tier):
    """A job that returns one text file."""
    out = bench.folder / "out"
    run = bench.run("--tier", tier, "--out", out, "--", "sh", "-c", "echo result >/out/a.txt")

    def job():
        run()
        assert (out / "a.txt").read_text() == "result\n"
        shutil.rmtree(out)

    job()
    return job


def plain_pdf_jobs(bench):
    """Ours, and the other build's if there is one. The first run of each builds its images."""
    source, out = bench.folder / "plain.pdf", bench.folder / "out"
    source.write_bytes(book(3))
    builds = [bench.voidseal]
    if other := os.environ.get("BESIDE"):
        cache = Path(other).resolve().with_name(SHARED_CACHE.name)
        builds.append(Voidseal(bench.folder / "beside", Path(other).resolve(), cache))

    def job_of(voidseal):
        def job():
            result = voidseal("disarm", source, "--out", out, timeout=1200)
            assert result.returncode == 0 and (out / "plain.pdf").exists(), result.err
            shutil.rmtree(out)

        job()
        return job

    return [job_of(build) for build in builds]


def measure_pages(bench, pages):
    """Seconds, and the peak MiB of voidseal and its rebuilding helper together."""
    source = bench.folder / f"{pages}.pdf"
    source.write_bytes(book(pages))
    began = time.perf_counter()
    peak, _ = disarm_watching_memory(bench.voidseal, source, bench.folder / f"pages-{began}")
    return time.perf_counter() - began, peak


def pages(bench):
    measure_pages(bench, 1)
    (short, little), (long, much) = measure_pages(bench, 10), measure_pages(bench, 100)
    bench.at_most("`disarm`, 100 pages", long, "10 pages", short, 12)
    bench.row("peak host memory, 100 pages", f"{much:.0f} MiB", "10 pages", f"{little:.0f} MiB",
              f"{much / little:.2f}x", "at most 1.2x", much <= 1.2 * little)
