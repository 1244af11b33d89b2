"""Long plain bodies, most of which pass through the kernel and not through the parser."""
import hashlib
import http.client
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from proxy_run import OK, ask, read_all, read_reply, read_until
from testnet_origin import BLOCK

# Around the parser's 16 KiB step and the pipe's 64 KiB.
SIZES = [16384, 16385, 32768, 32769, 65536, 81921, 300_000, len(BLOCK)]


@pytest.fixture
def run(start):
    return start("--allow=example.com")


def post(path, size):
    return (f"POST http://example.com{path} HTTP/1.1\r\nHost: example.com\r\n"
            f"Content-Length: {size}\r\n\r\n").encode()


def digest(body):
    return f"{len(body)} {hashlib.sha256(body).hexdigest()}".encode()


@pytest.mark.clause("5.4")
def test_long_bodies_take_turns_on_one_connection(run):
    stream = run.stream()
    for size in SIZES:
        reply = ask(stream, "example.com", f"http://example.com/big?size={size}")
        assert reply.body == BLOCK[:size]
        assert ask(stream, "example.com", "http://example.com/digest", method="POST",
                   body=BLOCK[:size]).body == digest(BLOCK[:size])


@pytest.mark.clause("5.4")
@pytest.mark.parametrize("host, status", [("example.com", 200), ("other.example.com", 403)])
def test_a_request_sent_right_behind_a_long_body_is_judged(run, net, host, status):
    for size in SIZES:
        path = f"/behind-{host}-{size}"
        with run.stream() as stream:
            stream.sendall(post("/digest", size) + BLOCK[:size] +
                           f"GET http://{host}{path} HTTP/1.1\r\nHost: {host}\r\n\r\n".encode())
            assert digest(BLOCK[:size]) in read_until(stream, b"\r\n0\r\n\r\n")
            assert read_reply(stream).status == status
        assert (path in [event["path"] for event in net.events("request")]) == (status == 200)


@pytest.mark.clause("5.2")
def test_a_long_reply_ends_where_it_says(run):
    stream = run.stream()
    stream.sendall(b"GET http://example.com/big?size=400000&claim=300000 HTTP/1.1\r\n"
                   b"Host: example.com\r\nConnection: close\r\n\r\n")
    assert read_all(stream).partition(b"\r\n\r\n")[2] == BLOCK[:300_000]


@pytest.mark.clause("5.2")
def test_a_long_body_that_is_cut_short_does_not_pass_for_whole(run):
    with pytest.raises(http.client.IncompleteRead) as cut:
        run.get("example.com", "/big?size=300000&claim=900000")
    assert cut.value.partial == BLOCK[:300_000]

    stream = run.stream()
    stream.sendall(post("/digest", 900_000) + BLOCK[:300_000])
    stream.shutdown(socket.SHUT_WR)
    assert read_reply(stream).outcome == (400, "malformed")


@pytest.mark.clause("5.6")
def test_a_body_that_is_answered_early_reaches_no_later_request(run):
    for _ in range(5):
        with run.stream() as stream, ThreadPoolExecutor(1) as pool:
            pool.submit(stream.sendall, post("/early", 64 * len(BLOCK)) + 8 * BLOCK)
            assert read_reply(stream).status == 413
            stream.shutdown(socket.SHUT_RDWR)
        reply = run.get("example.com", "/digest", method="POST", body=BLOCK)
        assert (reply.outcome, reply.body) == (OK, digest(BLOCK))


@pytest.mark.clause("5.5")
@pytest.mark.parametrize("size", [100, 20_000, len(BLOCK)])
def test_urgent_data_does_not_stall_a_reply(run, size):
    for _ in range(5):
        assert run.get("example.com", f"/urgent?size={size}").body == 2 * BLOCK[:size]
