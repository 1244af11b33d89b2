"""What the operator gives a live VM: secrets, and answers to its questions."""
import time

import pytest
from grpc_origin import PORT, serving
from harness import wait_for
from online import plug_in
from saved import SMALL, refusal, succeed
from testnet import Testnet
from tmux import Terminal
from traces import search_files

KEY = "made-up-key-0123456789abcdef"
STATUS = 'curl -s -o /dev/null -w "%{http_code}" -H "Authorization: Bearer $KEY" '


def test_a_live_sandbox_gets_a_key_and_loses_it(voidseal, internet):
    run = voidseal.detach("--", "sleep", "infinity")
    assert voidseal.inside(run, "getent hosts only-looked-up.example.org >&2; echo $KEY") == "\n"
    added = voidseal("secret", "add", run, "KEY@example.com", "--for=1h", env={"KEY": KEY})
    assert added.returncode == 0, added.err

    said = voidseal.inside(run, 'echo $KEY; curl -fsS -H "Authorization: Bearer $KEY" '
                                "https://example.com/echo")
    assert said.startswith("voidseal_") and KEY not in said
    assert internet.events("request")[-1]["headers"]["Authorization"] == f"Bearer {KEY}"
    assert voidseal("secret", "drop", run, "KEY").returncode == 0
    assert voidseal.inside(run, STATUS + '--cacert "$GRPC_DEFAULT_SSL_ROOTS_FILE_PATH" '
                           "https://example.com/") == "403"
    assert "lookup   only-looked-up.example.org not-granted" in voidseal("net", "log", run).out
    assert search_files(voidseal.home / "state", {KEY.encode()}) == set()
    assert voidseal("stop", run).returncode == 0
    voidseal.assert_clean()


@pytest.mark.slow
def test_the_operator_answers_on_a_terminal(voidseal, internet):
    run = voidseal.detach("--ask", "--name=job", "--", "sleep", "infinity")
    long_name = "github.com." + "x" * 60 + "." + "y" * 40 + ".example.org"

    def answer(terminal, url, shown, key):
        client = voidseal.start("exec", run, "--", "sh", "-c", STATUS + url, text=True)
        terminal.expect(shown)
        terminal.press("-l", "rgb:pasted or typed by the terminal")
        while client.poll() is None:
            time.sleep(0.4)
            terminal.press(key)
        return client.communicate()[0]

    with Terminal(voidseal) as terminal:
        settings = terminal.settings()
        terminal.type("voidseal ps --watch")
        assert answer(terminal, f"http://{long_name}/", ".example.org:80\n[o]nce", "n") == "403"
        assert answer(terminal, "https://example.com/", "  example.com:443\n", "r") == "200"
        terminal.press("C-c")
        terminal.expect("host>")
        terminal.type("clear; voidseal net ask")
        assert answer(terminal, "--noproxy '*' https://example.org/", "org:443\n[o]", "o") == "200"
        terminal.expect("example.org:443 is allowed once")
        terminal.press("C-c")
        wait_for(lambda: terminal.settings() == settings)
    assert [grant["grant"] for grant in voidseal.json("net", "status")["grants"]] == ["example.com"]
    assert voidseal("stop", run).returncode == 0
    voidseal.assert_clean()


def test_what_a_launch_says(voidseal):
    assert "nothing to ask about" in voidseal("--tier=2", "--ask", "--", "true").err
    options = ["--dry-run", "--allow=localhost:4873", "--", "true"]
    assert "allows nothing" in voidseal(*options).err
    assert "allows nothing" not in voidseal("--allow-local=localhost:4873", *options).err
    said = voidseal("--dry-run", "--pack=copilot", "--", "true",
                    env={"COPILOT_GITHUB_TOKEN": KEY})
    assert "may also send Copilot-Session-Token" in said.out, said.err


GRPC_CLIENT = """
import grpc, os
roots = grpc.ssl_channel_credentials()
channel = grpc.secure_channel("api.example.com:%d", roots)
key = [("authorization", "Bearer " + os.environ["KEY"])]
print(channel.unary_unary("/test.Echo/Say")(b"hello", metadata=key).decode())
print(sum(map(len, channel.unary_stream("/test.Echo/Many")(b"2"))))
for method in ("/test.Admin/Erase", "/test.Echo/Leak"):
    print(channel.unary_unary(method).future(b"", metadata=key).code().name)
""" % PORT


@pytest.mark.campaign
def test_grpc_under_a_rule_and_with_a_key(voidseal, tmp_path):
    target = f"api.example.com:{PORT}"
    assert voidseal("secret", "set", "KEY", "--host", target).returncode == 0
    with Testnet(tmp_path / "net") as net, serving(net):
        plug_in(voidseal, net, "python3-grpcio")
        result = voidseal.run("--package=python3-grpcio", f"--allow=POST {target}/test.Echo",
                              "--secret=KEY", "--", "python3", "-c", GRPC_CLIENT, env={"KEY": KEY})
        assert result.out.split() == ["hello", "2097152", "PERMISSION_DENIED",
                                      "UNAVAILABLE"], result.err
        assert net.events("call")[0]["metadata"]["authorization"] == f"Bearer {KEY}"
        assert " echo" in voidseal("net", "log").out


def test_ps_shows_the_grants_in_force(voidseal):
    def shown():
        heading, row = voidseal("ps").out.splitlines()
        return row[heading.index("GRANTS"):].split()[0]

    run = voidseal.detach(*SMALL, "--allow=first.example", "--", "sleep", "infinity")
    assert shown() == "first.example"
    succeed(voidseal, "net", "deny", "--run", run, "first.example")
    assert shown() == "-"
    succeed(voidseal, "net", "allow", "global.example")
    succeed(voidseal, "net", "open", run)
    assert shown() == "(any),global.example"
    assert voidseal.json("ps")[0]["mode"] == "open"
    succeed(voidseal, "net", "guard", run)
    assert shown() == "global.example"
    succeed(voidseal, "stop", run)
    assert voidseal.json("ps", "--all")[-1]["grants"] == ["first.example"]


@pytest.mark.slow
def test_a_suspended_sandbox_loses_a_key_and_a_grant(voidseal, internet):
    def statuses(each):
        return voidseal.inside(each, "; ".join(
            STATUS.replace("$KEY", key) + url + " || true" for key, url in (
                ("$KEY", "https://example.com/"), ("$LATER", "https://www.example.com/"),
                ("none", "http://example.org/"), ("none", "http://www.example.org/"))))

    succeed(voidseal, "secret", "set", "KEY", "--host=example.com")
    run = voidseal.detach(*SMALL, "--secret=KEY", "--allow=example.com", "--allow=example.org",
                          "--", "sleep", "infinity", env={"KEY": KEY})
    succeed(voidseal, "secret", "add", run, "LATER@www.example.com", env={"LATER": KEY})
    assert statuses(run) == "200" "200" "200" "403"
    succeed(voidseal, "net", "open", run)
    succeed(voidseal, "suspend", run)
    assert "mode" not in voidseal.json("ps")[0]
    for which in ([], ["--run", run]):
        status = voidseal.json("net", "status", *which)
        assert (len(status["grants"]), status["modes"]) == (3, [])
    assert "is suspended" in refusal(voidseal, "net", "open", run)
    for change in (["secret", "drop", run, "KEY"], ["secret", "rm", "KEY"],
                   ["net", "deny", "--run", run, "example.org"],
                   ["net", "allow", "--run", run, "www.example.org"]):
        succeed(voidseal, *change)
    assert voidseal.json("ps")[0]["grants"] == ["example.com", "www.example.com", "www.example.org"]

    later = {"LATER": "made-up-later-0123456789"}
    succeed(voidseal, "resume", run, env=later)
    for each in (run, succeed(voidseal, "fork", run, env=later).out.strip()):
        assert statuses(each) == "403" "200" "403" "200"
    sent = [event["headers"]["Authorization"] for event in internet.events("request")]
    assert sent[3:] == [f"Bearer {later['LATER']}", "Bearer none"] * 2
    succeed(voidseal, "stop", "--all")
    voidseal.assert_clean()
