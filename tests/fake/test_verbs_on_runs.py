"""ps, show, rm, gc, check, profile and help."""
import json
import os
import pty

import pytest

from harness import STATES, meddling


def fake_run(voidseal, *args):
    return voidseal.run("--backend", "fake", *args, "--", "true").report


def test_runs_are_found_by_id_prefix_and_last(voidseal):
    first, second = fake_run(voidseal), fake_run(voidseal)
    assert voidseal.json("show", first["id"][:8]) == first
    assert voidseal.json("show", "last") == second
    assert "succeeded" in voidseal("show", "last").out
    assert [run["id"] for run in voidseal.json("ps", "--all")] == [first["id"], second["id"]]
    assert voidseal("rm", "last").returncode == 0
    assert voidseal.json("show", "last") == first
    for verb in ("show", "logs", "rm"):
        for reference in (second["id"], "", ".."):
            result = voidseal(verb, reference)
            assert result.returncode == 125 and "no run" in result.err


def test_a_report_has_its_fields_however_far_the_run_got(voidseal):
    fields = {"format", "id", "tier", "profile", "backend", "accel", "start", "states", "outcome",
              "exit_code", "error", "teardown", "seal", "held_back", "artifacts", "held",
              "timings_ms"}
    reports = [fake_run(voidseal), fake_run(voidseal, "--no-such-option")]
    process = voidseal.start("--backend=fake", "--", "true", env=meddling(stop_at="RUNNING"))
    assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])
    reports.append(voidseal.json("show", "last"))
    process.kill()
    process.wait()
    reports.append(voidseal.json("show", "last"))
    assert [(report["outcome"], report["seal"]["sealed"]) for report in reports] == [
        ("succeeded", True), ("refused", False), (None, None), ("interrupted", None)]
    for report in reports:
        assert fields <= set(report) and "checks" in report["seal"]


def test_gc_applies_its_limit_and_keeps_an_unopened_outbox(voidseal):
    fake_run(voidseal)
    kept = fake_run(voidseal, "--tier", "2")
    (voidseal.home / "state/runs" / kept["id"] / "outbox").write_bytes(b"not yet read")
    assert voidseal.json("gc")["expired"] == 0
    bare = voidseal("gc", "--older-than", "7")
    assert bare.returncode == 125 and "write 7d for days" in bare.err
    assert voidseal.json("gc", "--older-than", "0s")["expired"] == 1
    assert [run["id"] for run in voidseal.json("ps", "--all")] == [kept["id"]]


def test_the_report_can_go_to_stdout(voidseal):
    result = voidseal("--backend", "fake", "--report", "/dev/stdout", "--", "true")
    assert json.loads(result.stdout)["states"] == STATES


def test_folders_are_private(voidseal):
    fake_run(voidseal)
    assert (voidseal.home / "state").stat().st_mode & 0o777 == 0o700


def test_a_terminal_gets_one_line_for_each_state(voidseal):
    ours, theirs = pty.openpty()
    assert voidseal("--backend", "fake", "--", "true", stderr=theirs).returncode == 0
    os.close(theirs)
    text = b""
    while b"DESTROYED" not in text:
        text += os.read(ours, 4096)
    os.close(ours)
    words = [line.split()[1] for line in text.decode().splitlines()]
    assert [word for word in words if word in STATES] == STATES
    assert "SEALED" not in voidseal("--backend", "fake", "--", "true").err


def test_shipped_profiles_are_listed_and_valid(voidseal, tmp_path):
    names = [profile["name"] for profile in voidseal.json("profile", "list")]
    assert {"example", "firefox"} <= set(names)
    assert all(voidseal("check", name).returncode == 0 for name in names)
    assert "/in/organiser/organise.py" in voidseal("profile", "show", "firefox").out
    (tmp_path / "bad.yaml").write_text("name: bad\n")
    assert voidseal("check", "bad.yaml").returncode == 1


def test_every_verb_has_help(voidseal):
    def listed(*words):
        lines = voidseal(*words, "--help").out.splitlines()
        return [line.split()[0] for line in lines if line[:2] == "  " and line[2:3].isalpha()
                and not line.startswith("  voidseal")]

    assert {"run", "audit", "doctor"} <= set(listed())
    for verb in listed():
        for words in [[verb], *([verb, below] for below in listed(verb))]:
            result = voidseal(*words, "--help")
            assert result.returncode == 0 and "voidseal " + " ".join(words) in result.out


@pytest.mark.parametrize("args", [[], ["frobnicate"], ["image"], ["show"], ["ps", "extra"]])
def test_usage_errors(voidseal, args):
    result = voidseal(*args)
    assert result.returncode == 125 and result.err and not result.out
