"""HTTP/2 on inspected hosts: gRPC's own client and server, and frames written by hand."""
import queue
import socket
import ssl
import struct
import sys
import threading
from contextlib import suppress

import grpc
import h2.config
import h2.connection
import h2.events
import http2_origin
import pytest
from grpc_origin import PORT, serving
from harness import wait_for
from proxy_run import KEY, OK, PATIENCE, ask, read_all, voidseal
from test_credentials import COUNTER, HOST, bind
from testnet_origin import BLOCK

TARGET = f"{HOST}:{PORT}"
ODD = f"{HOST}:{http2_origin.PORT}"
RULE = f"POST {TARGET}/test.Echo"
DATA, HEADERS, PRIORITY, RESET, SETTINGS, PING, GOAWAY, CONTINUATION = 0, 1, 2, 3, 4, 6, 7, 9


@pytest.fixture(scope="module", autouse=True)
def origin(net):
    with serving(net), http2_origin.serving(net):
        yield


@pytest.fixture
def begin(start, net, home):
    def begin_run(*options, **source):
        bind(home, hosts=[TARGET, ODD, HOST], **source or {"variable": "KEY"})
        return start(f"--allow={RULE}", f"--authorities={net.authority}", *options, live=True)
    return begin_run


@pytest.fixture
def run(begin):
    return begin("--secret=KEY")


def carry(source, sink):
    with suppress(OSError):
        while part := source.recv(65536):
            sink.sendall(part)
        sink.shutdown(socket.SHUT_WR)


@pytest.fixture
def connect(tmp_path):
    """gRPC's client dials a socket of the test's, which stands in for the guest's forwarder."""
    channels = []

    def open_channel(run):
        path, listener = tmp_path / str(len(channels)), socket.socket(socket.AF_UNIX)
        listener.bind(str(path))
        listener.listen()
        roots = grpc.ssl_channel_credentials(run.facts["authorities"].encode())
        channels.append(grpc.secure_channel(f"unix:{path}", roots, [
            ("grpc.ssl_target_name_override", HOST), ("grpc.default_authority", TARGET)]))
        ready = grpc.channel_ready_future(channels[-1])
        with listener:
            ends = listener.accept()[0], run.stream(TARGET)
        for pair in (ends, ends[::-1]):
            threading.Thread(target=carry, args=pair, daemon=True).start()
        ready.result(PATIENCE)
        return channels[-1]

    yield open_channel
    for channel in channels:
        channel.close()


def key_of(run):
    return [("authorization", f"Bearer {run.placeholder}")]


def failure(call, *arguments, **options):
    with pytest.raises(grpc.RpcError) as raised:
        call(*arguments, **options)
    return raised.value.code().name, raised.value.details()


class Chat:
    def __init__(self, channel, method="/test.Echo/Chat", **options):
        self.requests = queue.Queue()
        self.replies = channel.stream_stream(method)(iter(self.requests.get, None), **options)

    def say(self, text):
        self.requests.put(text)
        return next(self.replies)


def handshake(run, *protocols, target=TARGET):
    context = ssl.create_default_context(cadata=run.facts["authorities"])
    context.set_alpn_protocols(protocols)
    return context.wrap_socket(run.stream(target), server_hostname=HOST)


class Client:
    """It sends whatever fields it is given."""

    def __init__(self, run, target=TARGET):
        self.stream, self.target = handshake(run, "h2", target=target), target
        self.h2 = h2.connection.H2Connection(h2.config.H2Configuration(
            validate_outbound_headers=False, normalize_outbound_headers=False))
        self.h2.initiate_connection()

    def fields(self, *extra, **pseudo):
        first = {"method": "POST", "scheme": "https", "authority": self.target,
                 "path": "/test.Echo/Say", **pseudo}
        return [(f":{name}", value) for name, value in first.items() if value] + list(extra)

    def open(self, *extra, end=True, **pseudo):
        number = self.h2.get_next_available_stream_id()
        self.h2.send_headers(number, self.fields(*extra, **pseudo), end_stream=end)
        return number

    def outcome(self, number):
        """The reason that the proxy gave, or the code of a reset."""
        while True:
            self.stream.sendall(self.h2.data_to_send())
            data = self.stream.recv(65536)
            assert data
            for event in self.h2.receive_data(data):
                if getattr(event, "stream_id", 0) != number:
                    continue
                if isinstance(event, h2.events.StreamReset):
                    return event.error_code.name
                if isinstance(event, h2.events.ResponseReceived):
                    return dict(event.headers).get(b"voidseal-reason", b"").decode()

    def ask(self, *extra, **pseudo):
        return self.outcome(self.open(*extra, **pseudo))

    def hear(self, *extra, **pseudo):
        """Whether the reply was whole and the origin's, and all its fields and data."""
        number, heard = self.open(*extra, **pseudo), b""
        self.stream.sendall(self.h2.data_to_send())
        # Byte by byte, as the library takes no frame after a GOAWAY.
        while b"voidseal-reason" not in heard and (data := self.stream.recv(1)):
            for event in self.h2.receive_data(data):
                heard += b"".join(name + value for name, value in getattr(event, "headers", []))
                heard += getattr(event, "data", b"")
                if isinstance(event, h2.events.ConnectionTerminated):
                    return False, heard + (event.additional_data or b"") + read_all(self.stream)
                if isinstance(event, (h2.events.StreamEnded, h2.events.StreamReset)):
                    assert event.stream_id == number
                    return isinstance(event, h2.events.StreamEnded), heard
        return False, heard


def frame(kind, flags=0, stream=0, payload=b""):
    return struct.pack(">IBI", len(payload) << 8 | kind, flags, stream) + payload


@pytest.mark.clause("13.1")
def test_the_choice_of_version(begin, start):
    run = begin("--secret=KEY", f"--allow={HOST}")
    both = handshake(run, "h2", "http/1.1", target=f"{HOST}:443")
    assert both.selected_alpn_protocol() == "http/1.1" and ask(both, HOST).outcome == OK
    assert Client(run, f"{HOST}:443").ask() == "no-http2"
    assert Client(start(f"--allow={RULE}")).ask() == "origin-tls"


@pytest.mark.clause("13.1")
@pytest.mark.parametrize("options", [[], ["--secret=KEY"]])
def test_calls_and_streams(begin, connect, net, options):
    channel = connect(begin(*options))
    reply, call = channel.unary_unary("/test.Echo/Say").with_call(BLOCK * 3)
    assert reply == BLOCK * 3 and call.trailing_metadata() == (("last", "word"),)
    assert list(channel.unary_stream("/test.Echo/Many")(b"2")) == [BLOCK] * 2
    calls = [channel.unary_unary("/test.Echo/Say").future(b"%d" % number) for number in range(500)]
    assert [int(call.result()) for call in calls] == list(range(500))

    method = f"/test.Echo/Chat{len(options)}"
    chat = Chat(channel, method)
    for word in (b"unfinished", b"", b"word") * 30:
        assert chat.say(word) == word
    chat.replies.cancel()
    chat.requests.put(None)
    wait_for(lambda: {"kind": "ended", "method": method} in net.events("ended"))


@pytest.mark.clause("13.2")
def test_rules_and_secrets(run, connect, net, home):
    channel = connect(run)
    say = channel.unary_unary("/test.Echo/Say")
    with_key, without = Chat(channel, metadata=key_of(run)), Chat(channel)
    assert with_key.say(b"a") == without.say(b"a") == say(b"a", metadata=key_of(run))
    assert net.events("call")[-1]["metadata"]["authorization"] == f"Bearer {KEY}"
    assert {"POST", "/test.Echo/Say", "allowed"} <= set(run.log()[-1].values())

    code, text = failure(channel.unary_unary("/test.Admin/Erase"), b"")
    assert code == "PERMISSION_DENIED" and f"'POST {TARGET}/test.Admin/Erase'" in text
    assert "another credential" in failure(say, b"", metadata=[("x-api-key", "made-up")])[1]
    assert "/test.Admin/Erase" not in [call["method"] for call in net.events("call")]

    assert voidseal(home, "secret", "drop", run.id, "KEY").returncode == 0
    assert "was dropped" in failure(next, with_key.replies)[1] and without.say(b"b") == b"b"
    assert "was dropped" in failure(say, b"", metadata=key_of(run))[1]
    voidseal(home, "net", "allow", "--run", run.id, f"{RULE}/Say")
    voidseal(home, "net", "deny", "--run", run.id, RULE)
    code, text = failure(next, without.replies)
    assert code == "PERMISSION_DENIED" and "its grant ended" in text and say(b"c") == b"c"
    for chat in (with_key, without):
        chat.requests.put(None)


@pytest.mark.clause("13.2")
def test_odd_requests(begin):
    run = begin("--secret=KEY", '--body-rules={"any": {}}', f"--allow=POST {TARGET}/json body=any")
    client, grpc_type = Client(run), ("content-type", "application/grpc")
    assert client.ask(grpc_type, ("te", "trailers"), ("host", TARGET)) == ""
    assert client.ask(authority="www.example.com") == "host-mismatch"
    assert client.ask(("host", "www.example.com")) == "malformed"
    assert client.ask(path="/test.Echo/../test.Admin/Erase") == "ambiguous-path"
    assert client.ask(scheme="http") == client.ask(method="connect") == "malformed"
    assert client.ask(method="CONNECT", scheme=None, path=None) == "malformed"
    assert client.ask(method="HEAD") == "rule" and client.ask(path="/json") == "body"
    for field in (("a", "b\r\nauthorization: c"), ("transfer-encoding", "chunked"), ("a:b", "c")):
        assert client.ask(field) == "PROTOCOL_ERROR", field
    assert client.ask(*[("a", "b")] * 300) == "too-large"
    number = client.open(grpc_type, end=False)
    client.h2.send_headers(number, [("authorization", "made-up")], end_stream=True)
    assert client.outcome(number) == "other-credential"


@pytest.mark.clause("13.2")
def test_a_rejected_key_is_renewed(begin, connect, tmp_path):
    run = begin("--secret=KEY", lifetime_ms=600000,
                command=[sys.executable, "-c", COUNTER, str(tmp_path / "runs")])
    need = connect(run).unary_unary("/test.Echo/Need")
    assert failure(need, b"number-2", metadata=key_of(run))[0] == "UNAUTHENTICATED"
    assert need(b"number-2", metadata=key_of(run)) == b"number-2"


@pytest.mark.clause("13.3")
def test_echoes_and_compression(run, begin, connect):
    channel = connect(run)
    leak, gzip = channel.unary_unary("/test.Echo/Leak"), grpc.Compression.Gzip
    assert leak(b"a") == b"a"
    # The last is cut in the middle of the key, at the end of a frame.
    for request in (b"a", b"status", bytes(16384 - 5 - len("Bearer ") - 10)):
        code, text = failure(leak, request, metadata=key_of(run))
        assert code == "UNAVAILABLE" and "holds a secret's value" in text and KEY not in text
    assert [entry["reason"] for entry in run.log() if entry["verdict"] == "failed"] == ["echo"] * 3
    assert failure(leak, bytes(9999), compression=gzip)[0] == "UNIMPLEMENTED"
    assert connect(begin()).unary_unary("/test.Echo/Say")(BLOCK, compression=gzip) == BLOCK


@pytest.mark.clause("13.3")
def test_no_kind_of_frame_brings_a_key_back(begin):
    run = begin("--secret=KEY", f"--allow={ODD}")
    for how, reason in (("head", "echo"), ("hint", "echo"), ("trailer", "echo"), ("split", "echo"),
                        ("base64", "echo"), ("gzip", "encoded-reply"), ("cut", None),
                        ("push", "bad-reply"), ("goaway", "bad-reply")):
        if reason == "echo":
            assert Client(run, ODD).hear(path=f"/{how}")[0], how
        is_whole, heard = Client(run, ODD).hear(*key_of(run), path=f"/{how}")
        assert not is_whole and KEY[:4].encode() not in heard, how
        failed = {entry["reason"] for entry in run.log()
                  if entry["verdict"] == "failed" and entry.get("path") == f"/{how}"}
        assert failed == {reason} - {None}, how
    assert Client(run, ODD).hear(path="/split") == (True, b":status200none\nab")


@pytest.mark.clause("13.4")
def test_what_nobody_reads_is_bounded(start, net):
    run = start(f"--allow=POST {ODD}", f"--authorities={net.authority}", sanitized=False)
    pushy, deaf = Client(run, ODD), Client(run, ODD)
    before = int(run.status("VmHWM"))
    number = pushy.open(path="/deaf", end=False)
    pushy.stream.sendall(pushy.h2.data_to_send() + frame(DATA, 0, number, bytes(16384)) * 1000)
    assert pushy.outcome(number) == "FLOW_CONTROL_ERROR"
    assert int(run.status("VmHWM")) - before < 2 << 10

    deaf.open(path="/hints")
    deaf.stream.sendall(deaf.h2.data_to_send())
    wait_for(lambda: "failed" in [entry["verdict"] for entry in run.log()])
    assert int(run.status("VmHWM")) - before < 40 << 10 and Client(run, ODD).hear(path="/fine")[0]


@pytest.mark.clause("13.4")
def test_streams_and_their_memory_are_bounded(start, net, connect):
    run = start(f"--allow={RULE}", f"--authorities={net.authority}", sanitized=False)
    channel = connect(run)
    before = int(run.status("VmHWM"))
    unread = [channel.unary_stream("/test.Echo/Many")(b"64") for _ in range(4)]
    assert [next(replies) for replies in unread] == [BLOCK] * 4
    assert channel.unary_unary("/test.Echo/Say")(BLOCK) == BLOCK
    assert int(run.status("VmHWM")) - before < 6 << 10
    channel.close()

    clients = [Client(run) for _ in range(3)]
    for client, count in zip(clients, (99, 99, 58)):
        wait_for(lambda: client.ask(path="/no") == "rule")
        for _ in range(count):
            client.open(("content-type", "application/grpc"), ("te", "trailers"), end=False)
        assert client.ask(path="/no") == ("rule" if count == 99 else "REFUSED_STREAM")
    assert clients[0].h2.remote_settings.max_concurrent_streams == 100


def first_block(client):
    """Without "te" the origin resets the stream, and frames for a closed one are only dropped."""
    return client.h2.encoder.encode(
        client.fields(("content-type", "application/grpc"), ("te", "trailers")))


FLOODS = {
    "resets": lambda block: b"".join(frame(HEADERS, 4, number, block)
                                     + frame(DATA, 0, number, b"\0") * 3
                                     + frame(RESET, 0, number, struct.pack(">I", 8))
                                     for number in range(1, 20000, 2)),
    "pings": lambda _: frame(PING, payload=bytes(8)) * 20000,
    "settings": lambda _: frame(SETTINGS) * 20000,
    "priorities": lambda _: b"".join(frame(PRIORITY, 0, number, bytes(5))
                                     for number in range(1, 40000, 2)),
    "empty data": lambda block: frame(HEADERS, 4, 1, block) + frame(DATA, 0, 1) * 20000,
    "continuations": lambda block: frame(HEADERS, 0, 1, block) + frame(CONTINUATION, 0, 1) * 20000,
    # One field of 4,000 bytes goes into the table, and is then named 9,000 times.
    "a bomb": lambda block: frame(HEADERS, 4, 1, block + b"\x40\1a\x7f\xa1\x1e" + b"b" * 4000
                                  + b"\xbe" * 9000),
}


@pytest.mark.clause("13.5")
@pytest.mark.parametrize("kind", FLOODS)
def test_floods(run, net, kind):
    client, calls, heard = Client(run), len(net.events("call")), b""
    with suppress(OSError):
        client.stream.sendall(client.h2.data_to_send() + FLOODS[kind](first_block(client)))
    with suppress(OSError):
        while part := client.stream.recv(65536):
            heard += part
    refused = [entry["reason"] for entry in run.log() if entry["verdict"] == "refused"]
    # Some releases of nghttp2 stop at a few continuations themselves.
    assert refused in {"a bomb": [["too-large"]],
                       "continuations": [["flood"], ["malformed"]]}.get(kind, [["flood"]])
    assert heard[-17:-8] == frame(GOAWAY, payload=bytes(8))[:9]
    assert len(net.events("call")) - calls < 1000 and Client(run).ask(path="/no") == "rule"
