"""A long-lived run: its root, the secrets that come and go, and what a resume or a clone keeps."""
import json
import ssl
import sys
from functools import partial

import pytest
from harness import wait_for
from proxy_run import KEY, OK, Refused, ask, read_all, read_until, voidseal
from test_credentials import COUNTER, HOST, bind, received

OTHER, ENDED = "www.example.com", (403, "secret-ended")
SECOND = "made-up-second-key-0123456789"


@pytest.fixture
def cli(home):
    def succeed(*arguments, **variables):
        result = voidseal(home, *arguments, **variables)
        assert result.returncode == 0, result.stderr
        return result
    return succeed


@pytest.fixture
def lasting(start, net):
    return partial(start, "--long-lived", f"--authorities={net.authority}", live=True)


def bearer(run, name="KEY"):
    return f"Authorization: Bearer {run.variables()[name]}"


def is_inspected(run, host):
    with run.tls(host) as stream:
        return "voidseal" in str(stream.getpeercert()["issuer"])


def begin_events(run, *headers):
    stream = run.tls(HOST)
    lines = ["GET /events?gap=600 HTTP/1.1", f"Host: {HOST}", *headers, "", ""]
    stream.sendall("\r\n".join(lines).encode())
    assert read_until(stream, b"data: 0").startswith(b"HTTP/1.1 200")
    return stream


def is_cut(stream):
    try:
        return b"data: 1" not in read_all(stream)
    except (ConnectionError, ssl.SSLError):
        return True


@pytest.mark.clause("6.5")
def test_the_root_stays_out_of_the_proxy(lasting, cli):
    run = lasting("--allow=*.example.com", f"--secret=KEY@{HOST}")
    assert is_inspected(run, HOST) and not is_inspected(run, OTHER)
    identity = run.folder / "net/identity.json"
    assert run.facts["authorities"].startswith(json.loads(identity.read_text())["root"])
    assert identity.stat().st_mode & 0o077 == 0
    mounts = (run.processes()[-1] / "mountinfo").read_text().splitlines()
    assert {line.split()[3].rpartition(run.id)[2] for line in mounts if run.id in line} == {
        "/net/policy", "/net/log"}


@pytest.mark.clause("6.5")
def test_a_rule_may_come_later(lasting, cli):
    run = lasting()
    assert run.get(HOST).outcome == (403, "not-granted")
    cli("net", "allow", "--run", run.id, f"GET {HOST}/echo")
    cli("net", "allow", f"GET {OTHER}/echo")
    for host in (HOST, OTHER):
        assert run.https(host).outcome == OK and run.https(host, "/big").outcome == (403, "rule")


@pytest.mark.clause("9.9")
@pytest.mark.parametrize("proxy_is_running", [False, True])
def test_add_replace_and_drop(lasting, cli, net, home, proxy_is_running):
    run = lasting()
    if proxy_is_running:
        assert run.get(HOST).outcome == (403, "not-granted")
    assert "granted api.example.com" in cli("secret", "add", run.id, f"NEW@{HOST}", NEW=KEY).stderr
    header, kept = bearer(run, "NEW"), run.tls(HOST)
    assert KEY.encode() not in ask(kept, HOST, "/echo", header).body
    assert received(net)["Authorization"] == f"Bearer {KEY}"

    streaming, keyless = begin_events(run, header), begin_events(run)
    cli("secret", "add", run.id, "NEW", NEW=SECOND)
    assert ask(kept, HOST, "/echo", header).outcome == OK
    assert received(net)["Authorization"] == f"Bearer {SECOND}"
    assert not [entry for entry in run.log() if entry["reason"] == "secret-ended"]

    cli("secret", "drop", run.id, "NEW")
    assert ask(kept, HOST, "/echo", header).outcome == ENDED and is_cut(streaming)
    assert [entry["path"] for entry in run.log() if entry["reason"] == "secret-ended"] == [
        "/events", "/echo"]
    keyless.close()
    late_echo = run.https(HOST, "/echo", method="POST", body=f"{KEY} {SECOND}".encode())
    assert late_echo.echo["body"] == " ".join([run.variables()["NEW"]] * 2)
    assert run.call(f"R{SECOND}")[0] == "[redacted]"
    assert "; ended" in cli("secret", "list", "--run", run.id).stdout
    assert not any(value.encode() in path.read_bytes() for value in (KEY, SECOND)
                   for path in home.rglob("*") if path.is_file())
    cli("secret", "add", run.id, "NEW", NEW=KEY)
    assert run.https(HOST, "/echo", header).outcome == OK


@pytest.mark.clause("9.9")
def test_expiry_cuts_a_stream(lasting, cli):
    run = lasting(f"--allow={HOST}", f"--secret=KEY@{HOST}")
    streaming = begin_events(run, bearer(run))
    cli("secret", "add", run.id, "KEY", "--for=1s", KEY=KEY)
    assert is_cut(streaming) and run.https(HOST, "/", bearer(run)).outcome == ENDED


def test_the_grant_lasts_as_long_as_the_secret(lasting, cli):
    def expiries():
        grants = json.loads(cli("net", "status", "--run", run.id, "--json").stdout)["grants"]
        return [grant["expires"] for grant in grants]

    run = lasting()
    cli("secret", "add", run.id, f"KEY@{HOST}", "--for=1h", KEY=KEY)
    first, = expiries()
    assert "as long as it lasts" in cli("secret", "add", run.id, "KEY", "--for=2h", KEY=KEY).stderr
    cli("secret", "add", run.id, f"KEY@{HOST}", "--for=10m", KEY=KEY)
    assert expiries() == [first]
    cli("secret", "add", run.id, f"KEY@{HOST}", "--for=2h", KEY=KEY)
    assert expiries() >= [first + 3600]
    cli("secret", "add", run.id, f"KEY@{HOST}", KEY=KEY)
    assert expiries() == [None]


@pytest.mark.clause("9.9")
def test_a_tunnel_is_cut_when_its_host_gets_a_secret(lasting, cli):
    run = lasting("--allow=*.example.com")
    unseen, elsewhere = begin_events(run), run.tls(OTHER)
    cli("secret", "add", run.id, f"KEY@{HOST}", KEY=KEY)
    assert is_cut(unseen) and ask(elsewhere, OTHER).outcome == OK
    streaming = begin_events(run, bearer(run))
    cli("secret", "add", run.id, f"KEY@{OTHER}", KEY=SECOND)
    assert is_cut(streaming) and run.https(HOST, "/", bearer(run)).outcome == (403, "tripwire")
    assert KEY.encode() not in run.https(HOST, method="POST", body=KEY.encode()).body


@pytest.mark.clause("9.9")
def test_an_added_command_is_renewed(lasting, cli, home, net, tmp_path):
    run = lasting(f"--allow={HOST}")
    assert run.get(HOST).outcome == OK
    bind(home, command=[sys.executable, "-c", COUNTER, str(tmp_path / "runs")], lifetime_ms=600000)
    cli("secret", "add", run.id, "KEY")
    assert run.https(HOST, "/echo?accept=number-2", bearer(run)).outcome == OK


def test_what_cannot_be_added(start, lasting, cli, home, net):
    def refusal(run, *arguments):
        result = voidseal(home, "secret", arguments[0], run.id, *arguments[1:], KEY=KEY, TAKEN=KEY)
        assert result.returncode == 125 and KEY not in result.stderr, result.stderr
        return result.stderr

    run = lasting()
    assert "has a binding" in refusal(run, "add", "KEY") + refusal(run, "add", KEY)
    assert "never a value" in refusal(run, "add", "KEY", KEY)
    assert "is not set" in refusal(run, "add", f"UNSET@{HOST}")
    assert "variable of the workload" in refusal(run, "add", f"TAKEN@{HOST}")
    assert "not a time" in refusal(run, "add", f"KEY@{HOST}", "--for=soon")
    assert "no secret of that name" in refusal(run, "drop", KEY)
    assert "tier 0 gets no secret" in refusal(lasting("--tier=0"), "add", f"KEY@{HOST}")
    assert run.variables() == {} and run.get(HOST).outcome == (403, "not-granted")

    short = start(f"--secret=KEY@{HOST}", f"--authorities={net.authority}", live=True)
    assert "--detach" in refusal(short, "add", f"KEY@{OTHER}")
    cli("secret", "add", short.id, "KEY", KEY=SECOND)
    assert short.https(HOST, "/echo?accept=second", bearer(short)).outcome == OK
    short.close()
    assert "is not running" in refusal(short, "drop", "KEY")


@pytest.mark.clause("4.7")
def test_a_resume_and_a_clone(lasting, cli, home, net, tmp_path):
    options = ["--allow=a.example.com", "--allow=b.example.com", "--pack=c.example.com",
               "--pack=d.example.com", f"--secret=KEY@{HOST}"]
    first = lasting(*options, "--pack=gone.example.com")
    (tmp_path / "key").write_text(SECOND)
    for name in ("ADDED", "UNBOUND"):
        bind(home, name, file=str(tmp_path / "key"), hosts=[OTHER])
        cli("secret", "add", first.id, name)
    cli("secret", "add", first.id, f"UNSET@{OTHER}", UNSET=KEY)
    cli("secret", "drop", first.id, "KEY")
    cli("secret", "rm", "UNBOUND")
    cli("net", "deny", "--run", first.id, "b.example.com", "d.example.com")
    cli("net", "allow", "--run", first.id, "--for=1h", "live.example.com")
    cli("net", "open", first.id)
    variables = first.variables()
    first.close()
    lasting(*options, resumes=first).close()

    def granted(run):
        return [name for name in ("a", "b", "c", "d", "gone", "live", "new")
                if run.get(f"{name}.example.com").outcome == OK]

    options.append("--pack=new.example.com")
    for run in (lasting(*options, resumes=first),
                lasting(*options, f"--from={first.folder}", "--with-grants")):
        assert run.facts["authorities"] == first.facts["authorities"]
        assert run.variables() == variables and granted(run) == ["a", "c", "live", "new"]
        assert "expires in" in cli("net", "status", "--run", run.id).stdout
        assert run.https(OTHER, "/echo?accept=second", bearer(run, "ADDED")).outcome == OK
        for host, name in ((HOST, "KEY"), (OTHER, "UNBOUND"), (OTHER, "UNSET")):
            assert run.https(host, "/", bearer(run, name)).outcome == ENDED, name

    fresh = lasting(*options, f"--from={first.folder}")
    assert fresh.facts["authorities"] == first.facts["authorities"]
    assert fresh.variables() == {"KEY": variables["KEY"]}
    assert granted(fresh) == ["a", "b", "c", "d", "new"]
    assert fresh.https(HOST, "/", bearer(fresh)).outcome == OK
    assert lasting(*options).facts["authorities"] != first.facts["authorities"]

    fresh.close()
    (fresh.folder / "net/identity.json").write_text('{"format": 1}')
    with pytest.raises(Refused, match="identity.json is damaged"):
        lasting(resumes=fresh)


@pytest.mark.clause("10.6")
def test_lookups(start, net):
    run = start("--allow=known.example.com:8443")
    for name in ("Known.example.com", "Looked-Up.example.com", "\x1b[2J"):
        run.call("L" + name)
    wait_for(lambda: (run.log_folder / "decisions.jsonl").exists() and len(run.log()) == 2)
    assert [(entry["verdict"], entry["host"], entry["reason"]) for entry in run.log()] == [
        ("lookup", "looked-up.example.com", "not-granted"), ("lookup", "", "malformed")]
    assert "looked-up.example.com" not in net.queries() and run.call("E")[0] is None
