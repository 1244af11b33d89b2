"""Times the comparison of a result with the input, at a million rows beside a tenth of that.

This is a group of bench.py: make bench CASES=rows
"""
import json
import subprocess
import tempfile
import time

from disclosures import customers
from harness import BUILD, descendants, read_proc
from screened import screened_profile


def peak_mib(pid):
    fields = read_proc(pid, "status").split()
    return int(fields[fields.index(b"VmHWM:") + 1]) / 1024 if b"VmHWM:" in fields else 0


def measure(bench, count):
    """Seconds to stage, index and judge, and the helper's peak MiB."""
    name, text, _ = customers(count)
    files = {name: text, "total": f"{count} rows\n", "row": text.splitlines()[count // 2]}
    for path, content in files.items():
        (bench.folder / path).write_text(content)
    with tempfile.TemporaryDirectory(dir=bench.folder) as folder:
        began, peak = time.perf_counter(), 0
        process = subprocess.Popen(
            [BUILD / "tests/screener", screened_profile(bench.folder), folder, name, "--",
             "total", "row"],
            cwd=bench.folder, env={"PATH": "/usr/bin:/bin", "VOIDSEAL_HOME": folder},
            stdout=subprocess.PIPE)
        while process.poll() is None:
            peak = max([peak, *map(peak_mib, descendants(process.pid))])
            time.sleep(0.01)
        took = time.perf_counter() - began
    assert [json.loads(line)["verdict"] for line in process.stdout] == ["SAFE", "HELD"]
    return took, peak


def rows(bench):
    (short, little), (long, much) = measure(bench, 100_000), measure(bench, 1_000_000)
    bench.at_most("screening, a million rows", long, "100,000 rows", short, 15)
    bench.row("peak memory, a million rows", f"{much:.0f} MiB", "100,000 rows", f"{little:.0f} MiB",
              f"{much / little:.2f}x", "at most 15x", much <= 15 * little)
