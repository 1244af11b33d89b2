"""Rules on JSON bodies: what they pass, and that no spelling of a request gets round them."""
import gzip
import hashlib
import json
import random

import pytest

from proxy_run import OK, Refused, ask, read_reply, read_until, voidseal, write_policy

HOST = "api.example.com"
REFUSED = (403, "body")
RULES = {
    "calls": {"advice": "ask the pack's author", "query": ["beta=true"],
              "keys": {"/": ["model", "tools", "text", "parts", "schema"]},
              "values": {"/tools/type": ["custom", "editor_*"], "/**/*url": ["data:*"]},
              "refuse": {"/model": ["*search*"]}, "ignore": ["/schema"]},
    "reads": {"graphql": ["/query"]}}
GOOD = b'{"tools": [{"type": "custom"}]}'
BAD = b'{"tools": [{"type": "fetch"}]}'
UPGRADE = ("Connection: Upgrade", "Upgrade: websocket")


@pytest.fixture
def ruled(start, net):
    def start_ruled(*options):
        return start(f"--body-rules={json.dumps(RULES)}", f"--pack=POST {HOST}/call body=calls",
                     f"--pack=POST {HOST}/digest body=calls",
                     f"--pack=POST {HOST}/graphql body=reads", f"--authorities={net.authority}",
                     *options)
    return start_ruled


def post(run, body, *headers, path="/call"):
    """Also checks that the origin heard nothing of a refused request."""
    heard = len(run.net.events("request"))
    reply = run.https(HOST, path, *headers, method="POST", body=body)
    assert len(run.net.events("request")) - heard == (reply.status == 200)
    return reply


def post_in_chunks(run, pieces, trailer=b""):
    with run.tls(HOST) as stream:
        stream.sendall(f"POST /call HTTP/1.1\r\nHost: {HOST}\r\n"
                       "Transfer-Encoding: chunked\r\n\r\n".encode())
        for piece in pieces:
            stream.sendall(b"%x\r\n%s\r\n" % (len(piece), piece))
        stream.sendall(b"0\r\n" + trailer + b"\r\n")
        return read_reply(stream)


@pytest.mark.clause("11.1")
def test_a_body_arrives_as_it_was_sent_or_not_at_all(ruled):
    run = ruled("--secret=KEY@example.org")
    body = b'{ "text" : "see https://example.org/\\u0000", "schema": {"url": "x", "\\u00e9": 1e3}}'
    assert post(run, body).echo["body"] == body.decode()
    refusal = post(run, BAD)
    assert refusal.outcome == REFUSED
    assert b'  /tools/type is "fetch"\n  ask the pack\'s author\n' in refusal.body
    assert [(line["verdict"], line.get("detail")) for line in run.log() if "method" in line] == [
        ("allowed", None), ("refused", '/tools/type is "fetch"')]
    assert run.get(HOST, "/call", method="POST", body=GOOD).outcome == OK
    assert run.get(HOST, "/call", method="POST", body=BAD).outcome == REFUSED


@pytest.mark.clause("11.1")
def test_each_request_of_a_connection_is_judged(ruled):
    with ruled().tls(HOST) as stream:
        assert [ask(stream, HOST, "/call", method="POST", body=body).outcome
                for body in (GOOD, GOOD, BAD)] == [OK, OK, REFUSED]


@pytest.mark.clause("11.1")
def test_the_proxy_answers_an_expectation_itself(ruled):
    with ruled().tls(HOST) as stream:
        stream.sendall(f"POST /call HTTP/1.1\r\nHost: {HOST}\r\nExpect: 100-continue\r\n"
                       f"Content-Length: {len(GOOD)}\r\n\r\n".encode())
        assert read_until(stream, b"\r\n\r\n") == b"HTTP/1.1 100 Continue\r\n\r\n"
        stream.sendall(GOOD)
        assert "Expect" not in read_reply(stream).echo["headers"]


@pytest.mark.clause("11.2")
def test_no_spelling_hides_a_forbidden_part(ruled):
    run = ruled()
    for body in (GOOD, b'{"t\\u006fols": [{"type": "edit\\u006fr_1"}, {"type": null}, {}]}',
                 b'{"parts": [[{"a": {"image_url": "data:,"}}]], "other": null}'):
        assert post(run, body).outcome == OK, body
    for body in (
        b'{"servers": []}', b'{"s\\u0065rvers": 1}', b'{"Tools": []}', b'{"model": "Re-SEARCH"}',
        b'{"tools": [{"t\\u0079pe": "fetch"}]}', b'{"tools": [{"type": "f\\u0065tch"}]}',
        b'{"tools": [{"type": "custom\\u0000fetch"}]}', b'{"tools": [{"type\\u0000": "fetch"}]}',
        b'{"tools": [{"TYPE": "fetch"}]}', b'{"tools": [{"type": "custom", "Type": "fetch"}]}',
        b'{"tools": [{"type": "fetch", "type": "custom"}]}',
        b'{"tools": [{"type": "fetch"}], "t\\u006fols": []}',
        b'{"tools": {"type": "fetch"}}', b'{"tools": [[[{"type": "fetch"}]]]}',
        b'{"tools": [{"type": ["custom", "fetch"]}]}', b'{"tools": [{"type": {"a": "fetch"}}]}',
        b'{"tools": [{"type": 7}]}', b'{"parts": {"imageUrl": "https://example.org"}}',
        '{"parts": {"ur\u013a": "https://example.org"}}'.encode(),
        b'{"parts": {"schema": {"url": "https://example.org"}}}',
        b'{"parts": ' + b'{"a": [' * 900 + b'{"url": "x"}' + b"]}" * 900 + b"}",
        b'{"parts": ' + b"[" * 5000 + b"]" * 5000 + b"}",
        GOOD + BAD, GOOD + b"\n" + BAD, b"[" + GOOD + b"]", b"\xef\xbb\xbf" + GOOD, GOOD[:-1], b"",
        b'{"text": 1\0}', b'{/**/"text": 1}', b'{"text": "\xc0\xa2"}',
        GOOD.decode().encode("utf-16"),
    ):
        assert post(run, body).outcome == REFUSED, body[:100]


@pytest.mark.clause("11.2")
def test_long_text_is_judged_as_short_text_is(ruled):
    run, long = ruled(), b'a \\"line\\" \\\\\\n' * 20
    for body in (b'{"text": "~\\ud83d\\ude00~\xc3\xa9~"}', b'{"parts": {"url": "data:~"}}',
                 b'{"schema": {"~a": 1, "~b": 2}}', b'{"model": "~", "text": "~"}'):
        body = body.replace(b"~", long)
        assert post(run, body).echo["body"] == body.decode("latin-1")
    for body in (
        b'{"model": "~search~"}', b'{"parts": {"url": "https://~"}}', b'{"text": "~\\x~"}',
        b'{"text": "~\\\\", "tools": [{"type": "fetch"}], "parts": "~"}', b'{"text": "~\n~"}',
        b'{"text": "\xc3~\xa9"}', b'{"text": "\\ud83d~\\ude00"}', b'{"text": "\\u00~"}',
        b'{"schema": {"~a": 1, "~\\u0061": 2}}', b'{"text": "~', b'{"text": "~\\',
    ):
        assert post(run, body.replace(b"~", long)).outcome == REFUSED, body


@pytest.mark.clause("11.2")
def test_chunks_change_nothing(ruled):
    run, dice = ruled(), random.Random(1)
    for body in (GOOD, BAD) * 5:
        cuts = [0, *sorted(dice.sample(range(1, len(body)), dice.randrange(len(body)))), len(body)]
        reply = post_in_chunks(run, [body[a:b] for a, b in zip(cuts, cuts[1:])],
                               b"Content-Encoding: gzip\r\n")
        assert reply.outcome == (OK if body == GOOD else REFUSED)
        if body == GOOD:
            assert (reply.echo["body"], reply.echo["trailers"]) == (GOOD.decode(), [])


@pytest.mark.clause("11.3")
def test_the_origin_reads_the_body_only_as_json(ruled):
    run = ruled()
    for field in ("Content-Type: application/x-www-form-urlencoded", "Content_Type: text/xml",
                  "Content-Type: application/json; charset=utf-7", "Content-Encoding: identity",
                  "Content-Type: multipart/form-data; boundary=x"):
        headers = post(run, GOOD, field).echo["headers"]
        assert [value for name, value in headers.items() if name.endswith("Type")] == [
            "application/json"]
        assert post(run, BAD, field).outcome == REFUSED
    assert post(run, gzip.compress(BAD), "Content-Encoding: gzip").outcome == REFUSED
    for field in ("Content-Encoding: br", "content_encoding: identity, zstd"):
        assert b"the body is compressed" in post(run, GOOD, field).body


@pytest.mark.clause("11.3")
def test_no_other_address_takes_the_body(ruled):
    run = ruled()
    assert post(run, GOOD, path="/call?beta=true").outcome == OK
    for path in ("/call?tools[][type]=fetch", "/call?beta=true&a=b", "/call?beta=true;a=b"):
        assert post(run, GOOD, path=path).outcome == REFUSED
    for path in ("/call/batches", "/call/", "/other"):
        assert post(run, GOOD, path=path).outcome == (403, "rule")


@pytest.mark.clause("11.4")
def test_a_websocket_needs_a_grant_of_every_method(ruled):
    run = ruled(f"--allow=GET {HOST}")
    assert run.https(HOST, "/echo").outcome == OK
    for path in ("/call", "/socket"):
        assert run.https(HOST, path, *UPGRADE).outcome == (426, "websocket")
    assert ruled(f"--allow={HOST}/socket").https(HOST, "/socket", *UPGRADE).status == 101


@pytest.mark.clause("11.5")
@pytest.mark.slow
def test_a_body_may_have_64_mib_and_all_together_twice_that(ruled):
    run = ruled()
    body = b'{"text": "' + b"x" * ((64 << 20) - 12) + b'"}'
    assert post(run, body, path="/digest").body.decode() == (
        f"{64 << 20} {hashlib.sha256(body).hexdigest()}")
    assert post(run, b"", f"Content-Length: {len(body) + 1}").outcome == (413, "body-too-large")
    assert post_in_chunks(run, [body, b" "]).outcome == (413, "body-too-large")

    with run.stream() as first, run.stream() as second:
        for stream in (first, second):
            stream.settimeout(60)
            stream.sendall(f"POST http://{HOST}/call HTTP/1.1\r\nHost: {HOST}\r\n"
                           f"Content-Length: {len(body)}\r\n\r\n".encode() + body[:-1])
        assert post(run, GOOD + b" " * (4 << 20)).outcome == (503, "bodies-full")
        for stream in (first, second):
            stream.sendall(b"!")
            assert read_reply(stream).outcome == REFUSED
    assert post(run, GOOD + b" " * (4 << 20), path="/digest").outcome == OK


@pytest.mark.clause("11.5")
def test_a_body_of_countless_parts_is_refused(ruled):
    assert b"too many parts" in post(ruled(), b'{"parts": [' + b"{}," * (4 << 20) + b"{}]}").body


@pytest.mark.clause("11.6")
def test_graphql_passes_only_queries(ruled):
    run = ruled()

    def send(document):
        return post(run, json.dumps({"query": document}).encode(), path="/graphql").outcome

    for document in ("{a}", 'query mutation($a: B = {c: "}"}) @d {mutation(e: "\\" } mutation {")}',
                     "\n fragment f on T {a}\r\n# mutation {\nquery {...f}", '{a(b: """}\n""")}'):
        assert send(document) == OK, document
    for document in ("mutation {a}", "subscription {a}", "{a} mutation M {b}", ",\tmutation{a}",
                     "\ufeffmutation {a}", "# {\nmutation {a}", "{a} #\rmutation {b}", "", "{a",
                     '{a(b: "{")} mutation {c(d: "}")}', '{a(b: """\\""" ")} mutation {c} #""")}',
                     "query Q($a: B = {c: 1}) {d} mutation {e}", "{a}}", "querymutation {a}",
                     ["{a}", "mutation {a}"], {"a": "{a}"}):
        assert send(document) == REFUSED, document


@pytest.mark.clause("11.7")
def test_grants_only_add(ruled):
    assert post(ruled(f"--allow=POST {HOST}/call"), BAD).outcome == OK
    assert post(ruled(f"--allow=POST {HOST}/call body=reads"), BAD).outcome == OK
    run = ruled()
    write_policy(run.policy, "level 1", f"run public never POST {HOST}/call body=unknown")
    assert post(run, GOOD).outcome == REFUSED
    with pytest.raises(Refused, match="no pack of this run has the body rules unknown"):
        ruled(f"--allow=POST {HOST}/echo body=unknown")


@pytest.mark.clause("11.7")
def test_an_unjudged_body_is_cut_when_the_wider_grant_ends(ruled):
    run = ruled(f"--allow=POST {HOST}")
    with run.tls(HOST) as stream:
        stream.sendall(f"POST /call HTTP/1.1\r\nHost: {HOST}\r\nExpect: 100-continue\r\n"
                       f"Content-Length: {len(BAD)}\r\n\r\n".encode())
        assert read_until(stream, b"\r\n\r\n").startswith(b"HTTP/1.1 100 ")
        write_policy(run.policy, "level 1", f"pack public never POST {HOST}/call body=calls")
        with pytest.raises(ConnectionError):
            read_reply(stream)
    assert "revoked" in [line["reason"] for line in run.log()]
    assert post(run, GOOD).outcome == OK


def test_the_shipped_rules_pass_no_address_as_data_or_in_a_choice_of_model(start, net, home):
    packs = json.loads(voidseal(home, "pack", "show", "copilot", "--json").stdout)
    rules = {name: each for pack in packs for name, each in pack["body_rules"].items()}
    grants = [grant.replace("*.githubcopilot.com", HOST) for grant in packs[0]["allow"]]
    assert all(grant.startswith("GET ") or " body=" in grant for grant in grants)
    run = start(f"--body-rules={json.dumps(rules)}", f"--authorities={net.authority}",
                *(f"--pack={grant}" for grant in grants))

    def send(path, body):
        return post(run, json.dumps(body).encode(), path=path).outcome

    for data, outcome in (("http//A+==", OK), ("data:application/vnd.a.b;base64,//AA", OK),
                          ("https://example.org", REFUSED), ("HTTP:example.org", REFUSED),
                          (" https:example.org", REFUSED), ("s3://bucket", REFUSED)):
        for part in ({"file": {"file_data": data}}, {"fileData": data},
                     {"input_audio": {"data": data}}):
            assert send("/chat/completions", {"messages": [{"content": [part]}]}) == outcome, part
            assert send("/responses", {"input": [{"content": [part]}]}) == outcome, part
    assert send("/auto", {"prompt": "see https://example.org", "has_image": False}) == OK
    assert send("/models/session", {"auto_mode": {"model_hints": ["auto"]}}) == OK
    assert send("/auto", {"prompt": [{"image_url": "https://example.org"}]}) == REFUSED
    assert send("/models/session", {"mcp_servers": [{}]}) == REFUSED
    assert send("/auto/below", {}) == (403, "rule")
