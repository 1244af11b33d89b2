"""Made-up reports, for tests of the HTML page."""
import json
from html.parser import HTMLParser

HOSTILE = ("</code></td></table></title></style><script>document.title='owned'</script>"
           "<img src=x onerror=alert(1)>\"'><a href=javascript:1>&amp;<!--\x1b[2J\u202e")
VISIBLE = HOSTILE.replace("\x1b", "\\x1b").replace("\u202e", "\\u202e")
KINDS = ["start", "exec", "exit", "create", "change", "delete", "decoy", "lookup", "connect",
         "sent", "end", "missing", "no_folder", "killed", "leak"]


def report_of(text):
    """A report that has `text` in every field, numbers included."""
    entry = dict.fromkeys(["path", "name", "port", "count", "source", "size", "sha256", "reason",
                           "ms", "pid", "parent", "status", "protocol", "data", "text", "program",
                           "encoding", "output", "type", "technique", "technique_name"], text)
    entry["argv"] = [text]
    behaviour = {"trace": text, "note": text, "dropped": text, "flags": [text],
                 "findings": [{**entry, "evidence": [{**entry, "kind": text}]}],
                 "events": [{**entry, "kind": kind} for kind in [*KINDS, text]],
                 "files": dict.fromkeys(["created", "changed", "deleted", "denied"], [entry]),
                 **dict.fromkeys(["commands", "decoys", "network", "missing"], [entry])}
    return {**dict.fromkeys(["id", "tier", "profile", "backend", "accel", "outcome", "exit_code",
                             "error"], text),
            **dict.fromkeys(["inputs", "artifacts", "held"], [entry]),
            "seal": {"sealed": text}, "behaviour": behaviour}


def render(voidseal, report):
    """Stores it as a run's report, and returns the path of its page."""
    run = voidseal.run("--backend", "fake", "--", "true").report["id"]
    (voidseal.home / "state/runs" / run / "report.json").write_text(
        json.dumps({"format": 1, **report}))
    page = voidseal.home / f"{run}.html"
    result = voidseal("show", run, "--html", page)
    assert result.returncode == 0, result.err
    return page


class Page(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.elements, self.texts = [], []
        self.feed(markup)
        self.close()

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, attributes))

    def handle_data(self, data):
        self.texts.append(data)
