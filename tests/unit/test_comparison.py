"""The comparison of results with the input, in its real cell."""
import gzip
import inspect
import json
import random

import pytest

from disclosures import LEAKS, SUMMARIES, as_csv, customers, lines, tally, tickets
from screened import screen

_, TABLE, ROWS = customers()
NAME = "{first_name} {last_name}".format(**ROWS[9])
TOTALS = "plan,customers\n" + tally((row["plan"] for row in ROWS), "{},{}")


def verdicts(*args, **options):
    return [each["verdict"] for each in screen(*args, **options)]


def misjudged(tmp_path, labelled, right):
    wrong = []
    for case, data_set, function in labelled:
        name, text, rows = data_set()
        if verdicts(tmp_path, {name: text}, [function(rows)],
                    script=inspect.getsource(function)) != [right]:
            wrong.append(case)
    return wrong


def test_no_labelled_leak_passes(tmp_path):
    assert len(LEAKS) >= 30 and misjudged(tmp_path, LEAKS, "HELD") == []


def test_labelled_summaries_pass(tmp_path):
    assert len(SUMMARIES) >= 30 and misjudged(tmp_path, SUMMARIES, "SAFE") == []


def typed(row):
    return {**row, "balance": float(row["balance"])}


FORMS = {
    "semicolons.csv": as_csv([{**row, "balance": row["balance"].replace(".", ",")} for row in ROWS],
                             delimiter=";"),
    "excel.csv": "\ufeffsep=;\r\n" + as_csv(ROWS, delimiter=";", lineterminator="\r\n", quoting=1),
    "unicode.txt": as_csv(ROWS, delimiter="\t", lineterminator="\r\n").encode("utf-16"),
    "numpy.csv": as_csv([{**row, "balance": f"{float(row['balance']):.8e}"} for row in ROWS]),
    "mac.csv": as_csv(ROWS, lineterminator="\r"),
    "pipes": as_csv(ROWS, delimiter="|"),
    "tildes.csv": as_csv(ROWS, delimiter="~"),
    "titled.csv": "Customers,,,\nExported on Monday\n\n" + TABLE,
    "array.json": json.dumps([typed(row) for row in ROWS], indent=2),
    "wrapped.json": json.dumps({"data": {"customers": [typed(row) for row in ROWS]}}),
    "keyed.json": json.dumps({row["id"]: row for row in ROWS}).encode("utf-16"),
    "lines.ndjson": lines(json.dumps(row, ensure_ascii=False) + "\r" for row in ROWS),
}


@pytest.mark.parametrize("name", FORMS)
def test_each_form_of_a_table_is_judged_alike(tmp_path, name):
    row = ROWS[9]
    results = [TOTALS, row["born"], NAME, row["phone"], row["balance"], row["street"]]
    assert verdicts(tmp_path, {name: FORMS[name]}, results, "public: {columns: [Born]}",
                    "customers") == ["SAFE", "SAFE", "HELD", "HELD", "HELD", "HELD"]


@pytest.mark.parametrize("name, content, cause", [
    ("a.csv", "name\nChloé\n".encode("cp1252"), "/in/a.csv is not UTF-8"),
    ("a.csv", TABLE.encode("utf-16-le"), "/in/a.csv is not UTF-8"),
    ("a.csv.gz", gzip.compress(TABLE.encode(), mtime=0), "/in/a.csv.gz is not UTF-8"),
    ("a.json", '[{"name": "Ann"', "/in/a.json is not valid JSON"),
    ("a.json", "[" * 1000 + "]" * 1000, "/in/a.json is not valid JSON"),
    ("a.pdf", "%PDF-1.4\n", "/in/a.pdf is a document"),
    ("scans/Ann Lee.png", b"\x89PNG\0", "a file in /in/scans is not UTF-8"),
], ids=range(7))
def test_an_input_that_cannot_be_read_is_named_and_nothing_is_safe(tmp_path, name, content, cause):
    result, = screen(tmp_path, {name: content}, ["12 rows\n"])
    assert (result["verdict"], result["flags"]) == ("ERROR", ["not_compared"])
    assert cause in result["reason"] and "Ann" not in result["reason"] and name in result["note"]
    public = f"public: {{inputs: [{name.split('/')[0]}]}}"
    assert verdicts(tmp_path, {name: content}, ["12 rows\n"], public) == ["SAFE"]


def test_flags_and_the_operators_note_say_what_matched(tmp_path):
    name, text, rows = tickets()
    passage = " ".join(rows[0]["text"].split()[1:13])
    value, long = screen(tmp_path, {"c.csv": TABLE, name: text}, ["a\n" + ROWS[3]["born"], passage])
    assert (value["flags"], long["flags"]) == (["input_value"], ["input_passage"])
    assert value["note"] == 'line 2 has a rare value from column "born" of /in/c.csv'
    assert value["reason"] == "flagged as input_value"


def test_a_value_is_common_from_five_rows_on(tmp_path):
    table = "town,n\n" + "Aberlour,1\n" * 4 + "Braemar,1\n" * 5
    assert verdicts(tmp_path, {"t.csv": table}, ["Aberlour: 4", "Braemar: 5"]) == ["HELD", "SAFE"]


@pytest.mark.parametrize("value", ["192.168.0.17", "203.0.113.9"])
def test_a_value_is_found_after_a_number_and_a_comma(tmp_path, value):
    """A line such as 1,192.168.0.17 has as many words if its comma groups thousands."""
    assert verdicts(tmp_path, {"t.csv": f"n;seen\n1;{value}\n2;none\n"},
                    [f"7,{value}\n", "7,198.51.100.3\n"]) == ["HELD", "SAFE"]


def test_a_row_of_common_values_is_held_in_any_layout(tmp_path):
    rng = random.Random(1)
    rows = [{"id": number, "age": rng.randrange(20, 60), "sex": rng.choice(["female", "male"]),
             "kids": rng.randrange(4), "tenure": rng.choice(["owns", "rents"]),
             "rooms": rng.randrange(9)} for number in range(900)]
    held = screen(tmp_path, {"t.csv": as_csv(rows)}, [
        as_csv(rows[5:6]), json.dumps(rows[6], sort_keys=True), str(list(rows[7].values())[1:])])
    assert [each["flags"] for each in held] == [["input_row"]] * 3


def test_a_copy_is_held_however_little_its_rows_tell(tmp_path):
    rng = random.Random(1)
    answers = lines(f"{rng.randrange(2)},{rng.randrange(2)}" for _ in range(20000))
    assert verdicts(tmp_path, {"long.csv": answers, "short": "7\n"},
                    [answers, answers[400:800], "7\n", "0,1,5012\n"]) == ["HELD"] * 3 + ["SAFE"]


def test_columns_of_common_values_are_held_in_the_inputs_order(tmp_path):
    cut = [{"plan": row["plan"], "visits": row["visits"]} for row in ROWS[100:170]]
    results = [as_csv(cut), lines(map(json.dumps, cut)), lines(row["visits"] for row in cut)]
    assert verdicts(tmp_path, {"c.csv": TABLE}, results) == ["HELD"] * 3
    hours = "hour,load\n" + lines(f"{hour % 50},{hour % 7}" for hour in range(300))
    assert verdicts(tmp_path, {"h.csv": hours}, [lines(f"{n},6" for n in range(50))]) == ["SAFE"]


def test_a_first_row_is_not_taken_for_a_header(tmp_path):
    for table in ("Ann Lee,Oban\nBo Ray,Wick\nCy Orr,Ayr\n", "Ann Lee,41\nBo Ray,52\n",
                  "Ann Lee,N/A\nBo Ray,52\n"):
        assert verdicts(tmp_path, {"t.csv": table}, ["Ann Lee"]) == ["HELD"]


def test_names_of_files_and_keys_are_data(tmp_path):
    inputs = {"notes/Ann Lee.txt": "fine", "ages.json": '{"Bo Ray": 41, "王小明": 3}'}
    assert verdicts(tmp_path, inputs, ["Ann Lee", "bo ray", "是王小明的", "3 files"]) == [
        "HELD", "HELD", "HELD", "SAFE"]


def test_only_the_workloads_own_script_lends_its_words(tmp_path):
    inputs = {"t.txt": "Turnover was discussed\n", "secret.py": "margin = 'Zanzibar'\n"}
    results = ["Turnover: 3", "Zanzibar"]
    assert verdicts(tmp_path, inputs, results) == ["HELD", "HELD"]
    assert verdicts(tmp_path, inputs, results, script="print('\\nTurnover')") == ["SAFE", "HELD"]
    for command, second in (("cat", "HELD"), ("python3 -mtokenize", "HELD"), ("python3", "SAFE")):
        assert verdicts(tmp_path, inputs, results,
                        f"entrypoint: echo Turnover; {command} /in/secret.py") == ["SAFE", second]


@pytest.mark.parametrize("command, mode, verdict", [
    ("true; /in/tweets.js", 0o755, "SAFE"), ("true\n/in/tweets.js", 0o755, "SAFE"),
    ("true\n/in/tweets.js", 0o644, "HELD"), ("cp \\\n  /in/tweets.js /out", 0o755, "HELD"),
    ("python3 -c 'open(\"/in/tweets.js\")'", 0o755, "HELD"),
    ("cat run.sh /in/tweets.js", 0o755, "HELD")])
def test_a_file_that_is_only_read_is_no_script(tmp_path, command, mode, verdict):
    assert verdicts(tmp_path, {"tweets.js": "said = 'Zanzibar'\n"}, ["Zanzibar"],
                    f"entrypoint: {json.dumps(command)}", mode=mode) == [verdict]


def test_a_public_column_or_input_frees_only_itself(tmp_path):
    inputs = {"c.csv": TABLE, "shops.txt": "Harbour Stores\n"}
    results = [ROWS[17]["region"], "Harbour Stores", NAME]
    for keys, expected in (("", "HELD HELD HELD"), ("columns: [region]", "SAFE HELD HELD"),
                           ("inputs: ['shop*']", "HELD SAFE HELD")):
        assert verdicts(tmp_path, inputs, results, f"public: {{{keys}}}") == expected.split()


def test_a_profiles_patterns_hold_through_disguises(tmp_path):
    results = screen(tmp_path, {}, ["EMP-004211", "ＥＭＰ-004211", "EMP%2D004211", "EMP-12"],
                     "patterns: ['EMP-[0-9]{6}']")
    assert [each["flags"] for each in results] == [["pattern"]] * 3 + [[]]


def test_counts_pass_among_dense_ids_but_a_rows_numbers_do_not(tmp_path):
    rng = random.Random(1)
    rows = [(number, rng.randrange(10 ** 4, 10 ** 5), rng.choice("ab")) for number in range(40000)]
    table = "id,pay,team\n" + lines("{},{},{}".format(*row) for row in rows)
    results = [tally(row[2] for row in rows), "{1} goes to {0}".format(*rows[-3]),
               lines(row[1] for row in rows[:40])]
    assert verdicts(tmp_path, {"t.csv": table}, results) == ["SAFE", "HELD", "HELD"]
