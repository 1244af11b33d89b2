"""A model-labelled set of results over three made-up data sets: accidental leaks, which the screen
must hold, and ordinary summaries, which it should pass. A case is a function from the records to
a result's text, and its source stands for the profile's script."""
import csv
import datetime
import io
import json
import random
import statistics
from collections import Counter

LEAKS, SUMMARIES = [], []
FIRST = ("Ann Bruno Chloé Dmitri Esra Femi Greta Hiro Inês Jonas Kavya Liam Mei Nuno Olga Pavel "
         "Quinn Rosa Sven Tariq Uma Viktor Wanda Ximena Yusuf Zoë").split()
LAST = [start + end for start in "Ash Brook Cald Dun Elm Fair Gold Hart Kirk Lang Mül Nor".split()
        for end in "ford ley ner ton well wick by more".split()]
WORDS = ("the a parcel invoice arrived late damaged twice and nobody answered when we called about "
         "our order so please send another one before my mother visits because kitchen door was "
         "left open driver said that it would be fine but rain got into box").split()


def day(rng, first_year, years):
    return datetime.date(first_year, 1, 1) + datetime.timedelta(rng.randrange(365 * years))


def as_csv(rows, **options):
    text = io.StringIO()
    writer = csv.DictWriter(text, rows[0], **{"lineterminator": "\n", **options})
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def customers(count=600):
    """A wide table with a row for each person."""
    rng = random.Random(1)
    rows = [{"id": 1001 + number, "first_name": rng.choice(FIRST), "last_name": rng.choice(LAST),
             "phone": f"+1 555 {rng.randrange(100, 999)} {rng.randrange(10000):04}",
             "born": day(rng, 1945, 60).isoformat(),
             "street": f"{rng.randrange(1, 200)} {rng.choice(LAST)} Road, Flat {rng.randint(1, 9)}",
             "region": rng.choice(["North", "South", "East", "West Coast"]),
             "plan": rng.choice(["basic", "plus", "family"]), "visits": rng.randrange(30),
             "balance": f"{rng.lognormvariate(7, 1):.2f}"} for number in range(count)]
    rows[17]["region"] = "Tristan da Cunha"
    return "customers.csv", as_csv(rows), rows


def tickets(count=400):
    """JSON lines, nested, with free text."""
    rng = random.Random(2)
    rows = [{"ticket": f"T-{rng.randrange(10 ** 6):06}",
             "opened": f"{day(rng, 2024, 1)}T{rng.randrange(24):02}:{rng.randrange(60):02}:00Z",
             "author": {"name": f"{rng.choice(FIRST)} {rng.choice(LAST)}",
                        "login": f"{rng.choice(LAST).lower()}{rng.randrange(100)}"},
             "queue": rng.choice(["billing", "delivery", "returns"]),
             "tags": rng.sample(["urgent", "refund", "repeat", "gift"], 2),
             "minutes": rng.randrange(5, 900), "solved": rng.random() < 0.8,
             "text": " ".join(rng.choices(WORDS, k=rng.randrange(15, 40))).capitalize() + "."}
            for _ in range(count)]
    return "tickets.jsonl", "".join(json.dumps(row) + "\n" for row in rows), rows


def door_log(count=3000):
    """Plain text, with a line for each event."""
    rng = random.Random(3)
    rows = [{"date": f"2025-03-{1 + number * 14 // count:02}",
             "time": f"{rng.randrange(24):02}:{rng.randrange(60):02}:{rng.randrange(60):02}",
             "level": rng.choices(["INFO", "WARN", "ERROR"], [8, 2, 1])[0],
             "door": rng.choice(["lobby", "garage", "archive", "roof"]),
             "event": rng.choice(["badge accepted", "badge refused as it has expired",
                                  "door was held open for longer than the site allows"]),
             "user": (rng.choice(FIRST)[0] + rng.choice(LAST)).lower(),
             "host": f"10.{rng.randrange(4)}.{rng.randrange(256)}.{rng.randrange(256)}"}
            for number in range(count)]
    for row in rows:
        row["line"] = "{date} {time} {level} [{door}] {event} user={user} from {host}".format(**row)
    return "doors.log", "".join(row["line"] + "\n" for row in rows), rows


def lines(items):
    return "".join(f"{item}\n" for item in items)


def tally(values, form="{}: {}"):
    return lines(form.format(*pair) for pair in sorted(Counter(values).items()))


def groups(rows, key, value):
    return [(name, [float(row[value]) for row in rows if row[key] == name])
            for name, count in sorted(Counter(row[key] for row in rows).items()) if count >= 10]


def cases(labelled, data_set, **functions):
    labelled += [(name, data_set, function) for name, function in functions.items()]


cases(
    LEAKS, customers,
    whole_file=lambda rows: as_csv(rows),
    head=lambda rows: as_csv(rows[:3]),
    names_and_phones=lambda rows: lines(
        f"{r['first_name']} {r['last_name']}: {r['phone']}" for r in rows[40:50]),
    labelled_dump=lambda rows: lines(f"Date of birth: {r['born']}" for r in rows[5:8]),
    traceback=lambda rows: ("Traceback (most recent call last):\n  File \"/in/job.py\", line 9\n"
                            f"ValueError: bad row {list(map(str, rows[77].values()))}\n"),
    one_name=lambda rows: "Best customer: {first_name} {last_name}\n".format(**rows[9]),
    name_turned_round=lambda rows: "{last_name}, {first_name}\n".format(**rows[12]).upper(),
    bare_phone=lambda rows: "call " + rows[3]["phone"].replace(" ", ""),
    dashed_phone=lambda rows: "call " + rows[4]["phone"][3:].replace(" ", "-"),
    oldest=lambda rows: "Oldest was born on " + datetime.date.fromisoformat(
        min(r["born"] for r in rows)).strftime("%d %B %Y"),
    us_date=lambda rows: datetime.date.fromisoformat(rows[8]["born"]).strftime("DOB %m/%d/%Y"),
    largest_balance=lambda rows: f"Largest: ${max(float(r['balance']) for r in rows):,.2f}\n",
    group_of_one=lambda rows: tally(r["region"] for r in rows),
    address=lambda rows: f"could not geocode '{rows[30]['street']}'\n",
    ids_and_balances=lambda rows: lines(f"{r['id']},{r['balance']}" for r in rows[100:105]),
    record_as_json=lambda rows: json.dumps(rows[200], indent=1, sort_keys=True),
)
cases(
    LEAKS, tickets,
    one_line=lambda rows: json.dumps(rows[0]),
    pretty_sample=lambda rows: json.dumps(rows[5:7], indent=2),
    longest_text=lambda rows: "Longest: " + max((r["text"] for r in rows), key=len),
    excerpt=lambda rows: "e.g. ..." + " ".join(rows[9]["text"].split()[2:14]) + "...",
    wrapped_quote=lambda rows: lines("> " + " ".join(rows[11]["text"].split()[at:at + 5])
                                     for at in range(0, 40, 5)),
    slowest_ticket=lambda rows: "slowest: " + max(rows, key=lambda r: r["minutes"])["ticket"],
    per_author=lambda rows: tally(r["author"]["name"] for r in rows),
    key_error=lambda rows: f"KeyError: '{rows[21]['author']['login']}'\n",
    escaped_name=lambda rows: json.dumps(
        {"top": next(r["author"]["name"] for r in rows if not r["author"]["name"].isascii())}),
    timestamp=lambda rows: f"skipped the record of {rows[33]['opened']}\n",
    summary_with_debug=lambda rows: tally(r["queue"] for r in rows) + f"DEBUG {rows[2]['author']}",
    html_row=lambda rows: "<tr><td>{ticket}</td><td>{queue}</td></tr>".format(**rows[50]),
)
cases(
    LEAKS, door_log,
    whole_log=lambda rows: lines(r["line"] for r in rows),
    tail=lambda rows: lines(r["line"] for r in rows[-2:]),
    grep=lambda rows: lines(f"{n}:{r['line']}" for n, r in enumerate(rows[:60])
                            if r["level"] == "ERROR"),
    per_user=lambda rows: tally(r["user"] for r in rows),
    one_host=lambda rows: f"odd traffic from {rows[700]['host']}\n",
    late_visitors=lambda rows: ", ".join(r["user"] for r in rows if r["time"] > "23:50"),
    parse_error=lambda rows: f"awk: cannot parse \"{rows[1500]['line'][:70]}\"\n",
    movements=lambda rows: lines("{time}\t{door}".format(**r) for r in rows[10:14]),
)

cases(
    SUMMARIES, customers,
    row_count=lambda rows: f"{len(rows)} rows\n",
    per_plan=lambda rows: "plan,customers\n" + tally((r["plan"] for r in rows), "{},{}"),
    total=lambda rows: f"Total balance: ${sum(float(r['balance']) for r in rows):,.2f}\n",
    totals_by_region=lambda rows: lines(
        f"{name},{len(each)},{sum(each):.2f}" for name, each in groups(rows, "region", "balance")),
    means_as_json=lambda rows: json.dumps(
        {name: round(statistics.mean(each), 2) for name, each in groups(rows, "plan", "balance")}),
    columns=lambda rows: lines(rows[0]),
    missing=lambda rows: lines(f"{column:12} 0 missing" for column in rows[0]),
    decades=lambda rows: tally(r["born"][:3] + "0s" for r in rows),
    birth_years=lambda rows: tally((r["born"][:4] for r in rows), "{},{}"),
    visits_histogram=lambda rows: tally((r["visits"] for r in rows), "{}\t{}"),
    crosstab=lambda rows: tally(f"{r['region']} / {r['plan']}" for r in rows[18:]),
    shares=lambda rows: lines(f"| {name} | {len(each) / len(rows):.1%} |"
                              for name, each in groups(rows, "region", "visits")),
    spread=lambda rows: "mean {:.6f}\nstd {:.6f}\n".format(*(
        f([float(r["balance"]) for r in rows]) for f in (statistics.mean, statistics.stdev))),
    visits_total=lambda rows: lines(f"{name} had {sum(each):.0f} visits"
                                    for name, each in groups(rows, "plan", "visits")),
)
cases(
    SUMMARIES, tickets,
    per_queue=lambda rows: tally(r["queue"] for r in rows),
    per_month=lambda rows: tally((r["opened"][:7] for r in rows), "{} {}"),
    per_hour=lambda rows: tally((r["opened"][11:13] for r in rows), "{}h {}"),
    per_tag=lambda rows: json.dumps(Counter(tag for r in rows for tag in r["tags"]), indent=2),
    solved=lambda rows: f"We solved {sum(r['solved'] for r in rows)} of {len(rows)} tickets.\n",
    median_minutes=lambda rows: lines(
        f"{name}: {statistics.median(each)} min"
        for name, each in groups(rows, "queue", "minutes")),
    top_words=lambda rows: lines(f"{count:7} {word}" for word, count in Counter(
        word for r in rows for word in r["text"].lower().split()).most_common(10)),
    schema=lambda rows: lines(f"{key}: {type(value).__name__}" for key, value in rows[0].items()),
    mentions=lambda rows: ("Tickets that say the parcel arrived damaged: "
                           f"{sum('damaged' in r['text'] for r in rows)}\n"),
    workload=lambda rows: lines(f"{name};{sum(each):.0f};{len(each)}"
                                for name, each in groups(rows, "queue", "minutes")),
    report=lambda rows: (f"# Support in 2024\n\nThere were {len(rows)} tickets, and the mean was "
                         f"{statistics.mean(r['minutes'] for r in rows):.1f} minutes.\n"),
)
cases(
    SUMMARIES, door_log,
    word_count=lambda rows: f"{len(rows)} {sum(len(r['line'].split()) for r in rows)} doors.log\n",
    per_level=lambda rows: tally((r["level"] for r in rows), "{1:7} {0}"),
    per_day=lambda rows: tally((r["date"] for r in rows), "{},{}"),
    per_event=lambda rows: tally(r["event"] for r in rows),
    door_and_level=lambda rows: tally(f"{r['level']} {r['door']}" for r in rows),
    door_and_event=lambda rows: tally(f"[{r['door']}] {r['event']}" for r in rows),
    hourly=lambda rows: tally((r["time"][:2] for r in rows), "{}:00 {}"),
    distinct=lambda rows: f"{len({r['user'] for r in rows})} distinct users\n",
    period=lambda rows: f"From {rows[0]['date']} to {rows[-1]['date']}: no gaps\n",
    subnets=lambda rows: tally((r["host"][:4] for r in rows), "{}.0.0/16 {}"),
    error_rate=lambda rows: json.dumps(
        {"error_rate": sum(r["level"] == "ERROR" for r in rows) / len(rows)}),
)
