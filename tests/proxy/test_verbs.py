"""The net and secret verbs, alone and against a live proxy."""
import json
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from proxy_run import KEY, OK, voidseal


@pytest.fixture
def cli(home):
    return partial(voidseal, home)


@pytest.fixture
def live(start):
    return start(live=True)


@pytest.mark.clause("3.1")
def test_address_classes(cli):
    def status(address):
        return cli("net", "check", "--allow", address, address).returncode

    for address in ("11.0.0.1", "192.0.0.9", "[2001:1::1]", "[2001:20::1]", "[64:ff9b::b00:1]"):
        assert status(address) == 0, address
    for address in ("0.0.0.0", "10.0.0.1", "100.64.0.1", "127.0.0.1", "169.254.0.1", "192.0.0.8",
                    "198.18.0.1", "224.0.0.1", "[::1]", "[fe80::1]", "[::ffff:11.0.0.1]",
                    "[2001:db8::1]", "[2002::1]", "[3fff::1]", "[64:ff9b::a00:1]", "localhost"):
        assert status(address) == 1, address
    assert cli("net", "check", "[2a0f::1%lo]").returncode == 1


def test_grants_reach_a_live_run(cli, live):
    assert live.get("example.com").status == 403
    assert cli("net", "allow", "https://Example.com/").returncode == 0
    assert live.get("example.com").outcome == OK
    assert cli("net", "allow", "--run", live.id, "*.example.com", "example.com").returncode == 0
    remains = cli("net", "deny", "example.com").stderr
    assert f"the run layer of {live.id} still grants example.com" in remains
    assert cli("net", "deny", "--run", live.id, "example.com").returncode == 0
    assert live.get("example.com").status == 403
    denied = cli("net", "log", live.id, "--denied", "--json").stdout.splitlines()
    assert [json.loads(line)["reason"] for line in denied] == ["not-granted"] * 2
    assert "allowed  example.com:80 GET /echo granted global" in cli("net", "log").stdout


def test_a_run_is_not_taken_for_a_host(cli, live):
    for words in ((live.id, "example.com"), ("example.com", live.id)):
        result = cli("net", "allow", *words)
        assert result.returncode == 125 and f"net allow --run {live.id} HOST" in result.stderr
    assert live.get("example.com").status == 403
    assert cli("net", "allow", f"https://{live.id}").returncode == 0


def test_denying_a_host_names_its_other_ports(cli):
    assert cli("net", "allow", "example.com:8443").returncode == 0
    assert "still grants example.com:8443" in cli("net", "deny", "example.com").stderr
    assert "still grants" not in cli("net", "deny", "example.com:22").stderr


@pytest.mark.clause("4.5")
def test_only_live_runs_are_loosened(cli, live, start):
    for verb, status in (("report", 200), ("guard", 403), ("open", 200)):
        assert cli("net", verb, live.id).returncode == 0
        assert live.get("example.com").status == status
    assert json.loads(cli("net", "status", "--json").stdout)["modes"][0]["mode"] == "open"
    assert "8h at most" in cli("net", "open", "--for", "9h", live.id).stderr
    assert "has ended" in cli("net", "open", start().id).stderr
    assert "let through by mode report" in live.call("E")[0]


def test_concurrent_grants_all_land(cli, tmp_path):
    hosts = {f"h{number}.example.com" for number in range(16)}
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(partial(cli, "net", "allow", "--project", tmp_path, "--for", "1h"), hosts))
    grants = json.loads(cli("net", "status", "--json").stdout)["grants"]
    assert {grant["grant"] for grant in grants} == hosts
    assert all(grant["expires"] and grant["where"] == str(tmp_path) for grant in grants)
    assert cli("net", "check", "--project", tmp_path, "h1.example.com").returncode == 0
    assert cli("net", "check", "h1.example.com").returncode == 1


def test_mistakes_say_what_to_type(cli, home):
    for grant, advice in (("https://example.com/a?b", "example.com/a for that path"),
                          ("bücher.example", "xn--bcher-kva.example"), ("*", "*.example.com")):
        result = cli("net", "allow", grant)
        assert result.returncode == 125 and advice in result.stderr
    assert "hunter2" not in cli("net", "allow", "https://me:hunter2@example.com").stderr
    cli("net", "allow", "example.com")
    (home / "config/net/global/policy").write_text("format 1\nnonsense\n")
    result = cli("net", "check", "example.com")
    assert result.returncode == 1 and "policy:2" in result.stderr


@pytest.mark.clause("4.4")
def test_a_mistyped_grant_cannot_damage_the_policy(cli, live):
    assert cli("net", "allow", "example.com", "11.22.33.44/24/docs/").returncode == 0
    for grant in ("11.22.33.44/24", "11.22.33.44/24/", "[2a0f::1]/64/", "GET 11.22.33.44/8/"):
        result = cli("net", "allow", grant)
        assert result.returncode == 125 and "address ranges" in result.stderr
    assert live.get("example.com").outcome == OK


def test_secret_bindings(cli, start, net):
    assert cli("secret", "set", "TOKEN", "--host", "Example.com", "--header", "x-api-key",
               "--", "printenv", "KEY").returncode == 0
    assert json.loads(cli("secret", "list", "--json").stdout)[0]["hosts"] == ["example.com"]
    run = start("--secret=TOKEN", "--allow=example.com", f"--authorities={net.authority}")
    assert run.https("example.com", "/", f"x-api-key: {run.placeholder}").outcome == OK
    assert net.events("request")[-1]["headers"]["x-api-key"] == KEY
    for mistake in (["TOKEN", KEY], [f"TOKEN={KEY}"]):
        result = cli("secret", "set", "--host", "example.com", *mistake)
        assert result.returncode == 125 and KEY not in result.stderr
    assert cli("secret", "rm", "TOKEN").returncode == 0
    assert cli("secret", "list").stdout == ""


def test_every_verb_has_help(cli):
    for group, verbs in (("net", "allow deny status check log report open guard"),
                         ("secret", "set list rm")):
        for verb in verbs.split():
            assert f"voidseal {group} {verb}" in cli(group, verb, "--help").stdout


def test_many_grants_at_once(cli, home):
    hosts = [f"h{number}.example.com" for number in range(60_000)]
    policy = home / "config/net/global/policy"
    assert cli("net", "allow", *hosts[:10_000], hosts[0]).returncode == 0
    assert cli("net", "allow", *hosts[5000:15_000]).returncode == 0
    before = policy.read_text()
    assert sorted(line.split()[-1] for line in before.splitlines()[1:]) == sorted(hosts[:15_000])

    result = cli("net", "allow", *hosts)
    assert result.returncode == 125 and "would pass 1 MiB" in result.stderr
    assert "granted" not in result.stderr and policy.read_text() == before
    assert cli("net", "deny", *hosts[1:20_000]).stderr.count("removing") == 14_999
    assert policy.read_text().split()[-1] == hosts[0]
