"""A screened run, from its /out to what the user gets."""
import json

from disclosures import customers, tally
from quarantined import landed, sha256
from screened import screened_profile

PRIVATE = "078-05-1120"
SCRIPT = r"""cd /out; private=$(cat /in/private)
echo "12 rows" > "$private.txt"; echo "12 rows" > twin.txt
echo "id $private" > plain.txt
printf 'ann\342\200\213\357\274\240example.org' > disguised.txt
printf '\377\000%s' "$private" > binary
yes fine | head -c 2000 > large.txt
echo '{"verdict": "SAFE"}' > verdict.json; echo "$private" >> verdict.json
echo "$private"; echo "$private" >&2
"""


def test_only_safe_text_leaves_and_nothing_else_tells(voidseal, tmp_path):
    (tmp_path / "private").write_text(PRIVATE)
    result = voidseal.shell(SCRIPT, "--profile", screened_profile(tmp_path, "{file_size: 1KiB}"),
                            "--in", "private", "--out", "out", timeout=1200)
    safe = b"12 rows\n"
    assert landed(tmp_path / "out") == {sha256(safe) + ".txt": safe}, result.err
    assert {entry["verdict"] for entry in result.report["artifacts"]} == {"SAFE"}
    assert sorted((entry["verdict"], entry["flags"]) for entry in result.report["held"]) == [
        ("ERROR", []), ("HELD", []), ("HELD", ["email"]),
        *[("HELD", ["national_id", "input_value"])] * 2]
    assert {(entry["size"], entry["sha256"]) for entry in result.report["held"]} == {(None, None)}

    assert result.returncode == 0 and result.stdout == b""
    told = [result, *(voidseal(*words) for words in (
        ["logs", "last"], ["show", "last"], ["show", "last", "--html", "/dev/stdout"],
        ["diff", "last"], ["recover", "last", "--out", "again"], ["inspect", "last"]))]
    assert PRIVATE not in json.dumps(result.report) + "".join(each.out + each.err for each in told)
    assert [each.returncode for each in told[-3:]] == [125] * 3 and "screened" in told[-1].err
    # The operator's own verb shows that the name did come out of the guest.
    assert PRIVATE in voidseal("quarantine", "show", "last").out


_, TABLE, ROWS = customers()
JOB = r"""cd /out; mkdir by
awk -F, 'NR > 1 {n[$(NF - 2)]++} END {for (p in n) print p "," n[p]}' /in/customers.csv | sort \
    > by/plan.csv
cp by/plan.csv twin.csv; echo '=1+1' > sum.csv; echo 'Customers: 600' > undeclared.txt
cp /in/customers.csv .
awk -F, 'NR > 1 && NR < 12 {print $2, $3, $4}' /in/customers.csv > phones.txt
awk -F, 'NR == 5 {print "Date of birth:", $5}' /in/customers.csv > dump
echo "ValueError: bad row $(sed -n 9p /in/customers.csv)" > traceback
"""


def test_results_are_compared_with_the_input_and_keep_declared_names(voidseal, tmp_path):
    (tmp_path / "customers.csv").write_text(TABLE)
    outputs = "outputs: [by/plan.csv, /out/twin.csv, sum.csv, phones.txt, absent.json]"
    result = voidseal.shell(JOB, "--profile", screened_profile(tmp_path, keys=outputs),
                            "--in", "customers.csv", "--out", "out", timeout=1200)
    totals, count = tally((row["plan"] for row in ROWS), "{},{}").encode(), b"Customers: 600\n"
    expected = {"by/plan.csv": totals, "twin.csv": totals, "sum.csv": b"'=1+1\n",
                sha256(count) + ".txt": count}
    assert result.returncode == 0 and landed(tmp_path / "out") == expected, result.err
    held = {entry["path"]: entry["flags"] for entry in result.report["held"]}
    assert "input_value" in held.pop("phones.txt")
    assert all(name.startswith("result-") for name in held)
    assert sorted("input_row" in flags for flags in held.values()) == [False, True, True]
    assert "did not write its output /out/absent.json" in result.err
    assert 'from column "born"' in voidseal("quarantine", "show", "last").out
    assert "born" not in json.dumps(result.report) + result.err

    # It is compared with what the guest was given, and not with what the source has become.
    (tmp_path / "customers.csv").write_text("")
    assert voidseal("quarantine", "retry", "last", "--out", "again").returncode == 0
    assert landed(tmp_path / "again") == expected


def test_stdin_and_a_workspace_are_inputs_too(voidseal, tmp_path):
    (tmp_path / "project").mkdir()
    (tmp_path / "project/minutes.txt").write_text("Perpetua Quillfeather is leaving\n")
    result = voidseal.shell(
        "cat >/tmp/t; tail -1 /tmp/t >/out/a; cut -c1-8 /work/*.txt >/out/b; wc -l </tmp/t >/out/c",
        "--profile", screened_profile(tmp_path), "--workspace", "project", "--out", "out",
        input=TABLE.encode(), timeout=1200)
    assert list(landed(tmp_path / "out").values()) == [b"601\n"], result.err
    assert [entry["verdict"] for entry in result.report["held"]] == ["HELD", "HELD"]


def test_a_failed_run_releases_and_spends_nothing(voidseal, tmp_path):
    (tmp_path / "private").write_text(PRIVATE)
    options = ["--profile", screened_profile(tmp_path, "{runs_per_day: 1}", "outputs: [n.txt]"),
               "--in", "private", "--out", "out"]
    crash = voidseal.shell(r"""echo 0 rows >/out/n.txt; : >/out/empty
        printf 'KeyError: \033%s' "$(cat /in/private)" >&2; exit 78""", *options, timeout=1200)
    assert (crash.returncode, crash.report["artifacts"]) == (1, [])
    assert {entry["reason"] for entry in crash.report["held"]} == {"the run failed"}
    assert "failed, so nothing is released" in crash.err and "quarantine errors" in crash.err
    assert PRIVATE not in crash.err + json.dumps(crash.report) + voidseal("logs", "last").err
    assert voidseal("quarantine", "errors", "last").out == "KeyError: \\x1b" + PRIVATE
    assert [each["path"] for each in voidseal.json("quarantine", "show", "last")["releases"]] == [
        "stderr"]
    assert "came out: 0" in voidseal("quarantine", "retry", "last").err

    late = voidseal.shell("trap 'exit 0' TERM; echo 0 rows >/out/n.txt; sleep 99 & wait",
                          *options, "--timeout", "3s", timeout=1200)
    assert (late.report["outcome"], late.report["artifacts"]) == ("timed_out", [])

    right = voidseal.shell("echo 1 rows >/out/n.txt", *options, timeout=1200)
    assert landed(tmp_path / "out") == {"n.txt": b"1 rows\n"}, right.err
    kept = {path.name for path in voidseal.home.glob("state/runs/*/quarantine/*")}
    assert kept == {"manifest.json", "stderr"}
