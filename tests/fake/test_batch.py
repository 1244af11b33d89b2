"""voidseal batch: the jobs file, and the bookkeeping. tests/e2e/test_batches.py runs commands."""
import json
import os
import pty
import re
import signal

import pytest

from batches import Batch
from checkouts import write
from harness import meddling, wait_for
from simulated_hosts import file_says, with_mounts


@pytest.fixture
def batch(voidseal):
    return Batch(voidseal, "--backend", "fake")


def jobs(*ids):
    return [{"id": name, "command": ["true"]} for name in ids]


def test_every_problem_is_listed_with_its_line_and_nothing_runs(batch, voidseal):
    lines = {
        '{"id": "fine", "command": "true"}': None,
        '{"id": "FINE", "command": "true"}': 'line 1 has the id "FINE" too',
        '{"command": "true"}': 'there is no "id"',
        '{"id": 1.5, "command": "true"}': "cannot name a job",
        '{"id": "%s", "command": "true"}' % ("é" * 40): "too long",
        "": None,
        '{"id": "a", "command": "true",}': "column 31",
        '{"id": "b", "id": "c"}': "duplicate",
        "[1]": "not a JSON object",
        '{"id": "d", "command": "true", "time_out": 5}': 'did you mean "timeout"?',
        '{"id": "e", "command": "true", "answer": 5}': 'data of your own in "meta"',
        '{"id": "f", "command": "true", "out": "/"}': "the batch decides",
        '{"id": "g", "command": "true", "root": "no"}': "true or false",
        '{"id": "h", "command": [["a"]]}': "not made of strings",
        '{"id": "i", "command": "a\\u0000"}': "cannot hold",
        '{"id": "j"}': 'give a "command"',
        '{"id": "k", "command": "true", "memory": "lots"}': "--memory",
        '{"id": "l", "command": "true", "in": ["/no/such"]}': "/no/such",
        '{"id": "m", "command": "true", "env": {"A": 3.10}}': "not a list of strings",
        '{"id": "n", "command": "%s"}' % ("x" * 140000): "128 KiB",
        '{"id": "o", "command": "true", "tier": 2, "allow": "a.example"}': "tier 2",
        '{"id": "p", "command": "true", "from": "absent"}': 'no snapshot "absent"',
        '{"id": "q", "command": "true", "socket": "/no/sock:/run/a"}': "/no/sock",
        '{"id": "r", "command": "true", "tier": 2, "ask": true}': "ask",
    }
    batch.file.write_text("\n".join(lines))
    said = re.findall(r"batch\.jsonl:(\d+): (.*(?:\n .*)*)", batch(status=125).err)
    wanted = {number: text for number, text in enumerate(lines.values(), 1) if text}
    assert sorted({int(number) for number, _ in said}) == list(wanted)
    assert [text for number, text in wanted.items()
            if not any(int(at) == number and text in message for at, message in said)] == []
    assert not batch.out.exists() and voidseal.json("ps", "--all") == []


@pytest.mark.parametrize("encoding, ending", [
    ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-32", "\n"), ("utf-8", "\r"),
    ("utf-8", "\n \n")])
def test_a_file_saved_another_way_has_the_same_jobs(batch, encoding, ending):
    batch.write(*jobs("é", 2))()
    batch.file.write_bytes(ending.join(
        json.dumps(dict(reversed(job.items())), ensure_ascii=False) for job in jobs("é", 2)
    ).encode(encoding))
    assert batch("--dry-run").out == "0 of 2 to run\n"


def test_text_that_cannot_be_read_is_named(batch):
    for data, cause in [('{"id": "é"}'.encode("latin-1"), "not UTF-8"), (b"", "has no jobs"),
                        ('{"id": 1}'.encode("utf-16-le"), "may be UTF-16"),
                        (b"\xff\xfe{", "begins as UTF-16")]:
        batch.file.write_bytes(data)
        assert cause in batch(status=125).err


def test_any_id_is_one_plain_folder(batch):
    ids = ["HumanEval/0", "..", ".", "../../x", "-rf", "a b\n", "%2E", "a+1", "a", 7, "~"]
    batch.write(*jobs(*ids))()
    assert list(batch.results()) == ids
    assert batch.field("folder")["HumanEval/0"] == "jobs/HumanEval%2F0"
    names = os.listdir(batch.out / "jobs")
    assert len(names) == len(ids) and all(re.fullmatch(r"[\w%][\w%.-]*", name) for name in names)


def test_every_run_option_is_a_key_or_is_the_batchs_own(batch, voidseal):
    def options(verb):
        return set(re.findall(r"^  (?:-., )?--([a-z-]+)", voidseal(verb, "--help").out, re.M))

    batch.write({"id": 1, **{name: [[]] for name in options("run") - {"help", "debug"}}})
    said = batch(status=125).err
    assert "there is no key" not in said
    barred = set(re.findall(r'"([a-z-]+)" is not for a job', said))
    assert "out" in barred and options("run") - barred <= options("batch")


def test_a_rerun_does_only_what_is_new_or_changed(batch):
    batch.write(*jobs("a", "b", "c"))()
    first = batch.field("run")
    assert "0 of 3 to run" in batch().err and batch.field("run") == first

    batch.write(*jobs("d", "a"), {"id": "b", "command": ["true"], "meta": {"try": 2}})
    assert "2 of 3 to run; 1 changed" in batch().err
    second = batch.field("run")
    assert list(second) == ["d", "a", "b"] and second["a"] == first["a"]
    assert batch.field("meta")["b"] == {"try": 2} and second["b"] != first["b"]
    (replaced, ) = batch.out.glob("earlier/b+*/result.json")
    assert json.loads(replaced.read_text())["run"] == first["b"]
    assert batch("--dry-run", "--timeout", "5m").out.startswith("3 of 3 to run")
    batch.assert_tidy()


def test_a_relative_path_is_another_job_in_another_folder(batch, tmp_path):
    here, there = (write(tmp_path / name, {"data": name}) for name in ("here", "there"))
    batch.write(*({"id": name, "command": ["true"], "in": path} for name, path in (
        ("relative", ["data"]), ("absolute", str(here / "data")), ("none", None))))(cwd=here)
    first = batch.field("run")
    assert "0 of 3 to run" in batch(cwd=here).err
    batch(cwd=there)
    assert [job for job, run in batch.field("run").items() if run != first[job]] == ["relative"]


def test_a_folder_with_other_contents_is_left_alone(batch):
    batch.out.mkdir()
    (batch.out / "mine").touch()
    assert "is no batch's" in batch.write(*jobs("a"))(status=125).err
    assert os.listdir(batch.out) == ["mine"]


def stopped_runs(voidseal):
    return [run for run in voidseal.json("ps") if run["state"] == "RUNNING"]


def test_a_second_batch_is_refused_and_a_killed_run_is_an_error(batch, voidseal):
    first = batch.write(*jobs("a")).start(env=meddling(stop_at="RUNNING"))
    (run, ) = wait_for(lambda: stopped_runs(voidseal))
    assert "another batch is using" in batch(status=125).err
    os.kill(run["pid"], signal.SIGKILL)
    assert first.wait() == 125 and batch.field("outcome") == {"a": "error"}
    batch()
    assert batch.field("outcome") == {"a": "succeeded"}
    voidseal.assert_clean()


def test_no_more_run_at_once_than_memory_holds(batch, voidseal):
    with_mounts(voidseal, file_says(voidseal, "/proc/meminfo", "MemAvailable: 2000000 kB\n"))
    batch.write(*jobs("a", "b", "c"))
    assert "holds 2 at once" in batch("--jobs", "3", "--memory", "512M").err
    assert "at once" not in batch("--jobs", "3", "--memory", "128M").err


@pytest.mark.parametrize("call", ["rename", "clone", "write"])
def test_a_kill_at_any_point_loses_and_doubles_nothing(batch, voidseal, call):
    """Each time there is a job to redo and a new one. The batch dies at its Nth such call."""
    batch.write(*jobs("kept", "changed"))()
    kept = batch.field("run")["kept"]
    for number in range(1, 100):
        batch.write(*jobs("kept", number), {"id": "changed", "command": str(number)})
        voidseal.prefix = ["strace", "-o/dev/null", f"-etrace={call}",
                           f"-einject={call}:signal=KILL:when={number}"]
        status = batch.start("--quiet").wait()
        voidseal.prefix = []
        delivered = {result["hash"]: result["run"] for path in batch.out.glob("jobs/*/result.json")
                     for result in [json.loads(path.read_text())]}
        batch()
        results = batch.results()
        assert list(results) == ["kept", number, "changed"] and results["kept"]["run"] == kept
        assert all(delivered.get(each["hash"], each["run"]) == each["run"]
                   for each in results.values())
        if status == 0:
            break
        assert status == -signal.SIGKILL
    assert 3 < number < 99


def test_a_disk_that_fills_leaves_whole_results_and_the_rest_for_later(batch, voidseal):
    """The batch's own Nth write fails, and so does each one after it."""
    for number in range(1, 100):
        batch.write(*jobs(f"a{number}", f"b{number}"))
        voidseal.prefix = ["strace", "-o/dev/null", "-etrace=write",
                           f"-einject=write:error=ENOSPC:when={number}+"]
        status = batch.start("--quiet").wait()
        voidseal.prefix = []
        if status == 0:
            break
        assert status == 125
        batch()
        assert list(batch.results()) == [f"a{number}", f"b{number}"]
    assert number > 3 and list(batch.results()) == [f"a{number}", f"b{number}"]
    batch.assert_tidy()


def test_a_terminal_gets_a_bar(batch):
    ours, theirs = pty.openpty()
    assert batch.write(*jobs("a", "b")).start(stderr=theirs).wait() == 0
    shown = os.read(ours, 65536).decode()
    os.close(ours)
    os.close(theirs)
    assert f"[{'#' * 12}{'.' * 12}] 1/2" in shown and "2 succeeded" in shown
    assert "[" not in batch().err


@pytest.mark.parametrize("options, cause", [
    (["--jobs", "0"], "not a count"), (["--tasks", "2"], "is for --slurm"),
    (["--slurm", "--array=1"], "leave out --array"), (["--slurm", "more.jsonl"], "--slurm last"),
    (["--as-task"], "is for the script"), (["--detach"], "--detach")])
def test_usage_errors(batch, options, cause):
    assert cause in batch.write(*jobs("a"))(*options, status=125).err
