"""`voidseal serve` over plain HTTP: who gets nothing, and what is left when it ends."""
import contextlib
import gzip
import os
import select
import signal
import socket
from pathlib import Path

import pytest

from api_clients import Serve, envelope, messages
from harness import descendants, read_proc, wait_for
from saved import SMALL


def connect(serve, sent=b""):
    connection = socket.create_connection(("127.0.0.1", serve.port), timeout=120)
    connection.sendall(sent)
    return connection


def head(serve, line, headers):
    fields = {"Host": f"127.0.0.1:{serve.port}", **headers}
    return "\r\n".join([f"{line} HTTP/1.1", *map(": ".join, fields.items()), "", ""]).encode()


def first_bytes(connection):
    with connection, contextlib.suppress(ConnectionError):
        return connection.recv(12)
    return b""


def check_strangers(serve, box):
    name = {"E2b-Sandbox-Id": box["E2b-Sandbox-Id"]}
    read, wrong_key = "/files?path=/out/a", {"X-API-Key": "e2b_" + "0" * 40}
    assert serve.ask("GET", read, headers=box) == (200, b"saved\n")
    for headers in {}, name, wrong_key, {**name, **wrong_key}, {**box, "E2b-Sandbox-Id": "other"}:
        for method, path in (("GET", read), ("GET", read + "&signature=v1_a"), ("GET", "/health"),
                             ("POST", "/sandboxes"), ("GET", "/v2/sandboxes"), ("GET", "/none"),
                             ("POST", "/process.Process/Start")):
            assert serve.ask(method, path, headers=headers)[0] == 401, (headers, path)
    # A sandbox's token is for that sandbox alone.
    assert serve.ask("GET", "/sandboxes", headers=box)[0] == 401

    own = f"localhost:{serve.port}"
    assert serve.ask("GET", read, headers={**box, "Host": own, "Origin": f"http://{own}"})[0] == 200
    for foreign in ({"Origin": "http://example.com"}, {"Origin": "null"}, {"Host": "example.com"},
                    {"Origin": "http://localhost:1"}, {"Host": f"example.com:{serve.port}"}):
        assert serve.ask("GET", read, headers={**box, **foreign})[0] == 403
        assert serve.ask("POST", "/sandboxes", headers={**serve.key, **foreign})[0] == 403
    assert len(serve.ask("GET", "/sandboxes")[1]) == 1


def check_sizes(serve, box):
    huge = {"Content-Length": str(1 << 50)}
    for line, headers, status in (("POST /sandboxes", serve.key, b"413"),
                                  ("POST /sandboxes", {}, b"401"),
                                  ("POST /files?path=/out/a", box, b"413")):
        assert first_bytes(connect(serve, head(serve, line, {**headers, **huge})))[9:] == status
    with contextlib.suppress(ConnectionError):
        long = head(serve, "GET /sandboxes", {**serve.key, "Long": "a" * 200_000})
        assert first_bytes(connect(serve, long))[9:] in (b"431", b"")

    chunked = {**serve.key, "Transfer-Encoding": "chunked"}
    endless = connect(serve, head(serve, "POST /sandboxes", chunked))
    sent = 0
    with contextlib.suppress(ConnectionError):
        for sent in range(200):
            endless.sendall(b"100000\r\n" + b" " * (1 << 20) + b"\r\n")
    assert 16 <= sent < 199 and first_bytes(endless) == b""

    assert serve.ask("POST", "/sandboxes", {"a": [{}] * 20000})[0] == 413
    large = b'{"a": "\\"' + b"{," * (8 << 20 >> 1) + b'"}'
    listing = "/process.Process/List", large, {**box, "Content-Type": "application/json"}
    unfinished = head(serve, "POST /sandboxes", {**serve.key, "Content-Length": str(16 << 20)})
    hogs = [connect(serve, unfinished + b" " * (15 << 20)) for _ in range(17)]
    wait_for(lambda: serve.ask("POST", *listing)[0] == 429)
    assert serve.rpc(box, "process.Process/List")[0] == 200
    for hog in hogs:
        hog.close()
    wait_for(lambda: serve.ask("POST", *listing)[0] == 200)


def check_departed_readers(serve, box, helper):
    quiet = serve.output(box, "sh", "-c", "echo $$; exec sleep 999")
    request = envelope({"process": {"pid": int(next(quiet))}})
    before = len(os.listdir(f"/proc/{helper}/fd"))
    for _ in range(60):
        with serve.open("POST", "/process.Process/Connect", request,
                        {**box, "Content-Type": "application/connect+json"}) as response:
            assert "start" in next(messages(response))["event"]
    wait_for(lambda: len(os.listdir(f"/proc/{helper}/fd")) < before + 30)
    quiet.close()


def check_bad_input(serve, box):
    for body in b"[", b"[]", b'{"timeout": -1}', b'{"envVars": {"A=": ""}}', b'{"templateID": 1}':
        assert serve.ask("POST", "/sandboxes", body)[0] == 400
    stream = {**box, "Content-Type": "application/connect+json"}
    for body in b"", envelope({})[:-1], envelope({"process": {"cmd": "true", "args": [1]}}):
        assert b"invalid_argument" in serve.ask("POST", "/process.Process/Start", body, stream)[1]
    form = b'--b\r\nContent-Disposition: form-data; name="file"; filename="/tmp/b"\r\n\r\ncut'
    for body, more in ((form, {"Content-Type": "multipart/form-data; boundary=b"}),
                       (gzip.compress(b"cut")[:-4], {"Content-Encoding": "gzip"})):
        assert serve.ask("POST", "/files?path=/tmp/b", body, {**box, **more})[0] == 400
    assert serve.rpc(box, "filesystem.Filesystem/Remove")[0] == 400
    assert serve.ask("GET", "/health", headers={**box, "E2b-Sandbox-Port": "80"})[0] == 501


def check_polled_watch(serve, box):
    """As the Python SDK watches."""
    watcher = serve.rpc(box, "filesystem.Filesystem/CreateWatcher", path="/out")[1]
    serve.shell(box, "mkdir /out/b; rmdir /out/b")
    for events in [("b", "EVENT_TYPE_CREATE"), ("b", "EVENT_TYPE_REMOVE")], []:
        answer = serve.rpc(box, "filesystem.Filesystem/GetWatcherEvents", **watcher)[1]
        assert [(event["name"], event["type"]) for event in answer["events"]] == events
    assert [serve.rpc(box, "filesystem.Filesystem/RemoveWatcher", **watcher)[0]
            for _ in range(2)] == [200, 404]


def is_cut_off(trickle):
    with contextlib.suppress(ConnectionError):
        trickle.send(b"a")
    return select.select([trickle], [], [], 0)[0]


def test_strangers_get_nothing_and_stall_nobody(voidseal):
    serve = Serve(voidseal, "--standby=0", "--max-sandboxes=1")
    trickles = [connect(serve, b"GET /sandboxes HTTP/1.1\r\nSlow: ") for _ in range(300)]
    box = serve.create()
    assert serve.ask("POST", "/sandboxes")[0] == 429
    # With a key, a stalled body and a reader that reads nothing hold up only themselves.
    stalled = connect(serve, head(serve, "POST /files?path=/tmp/a", {**box, "Content-Length": "9"}))
    flood = serve.output(box, "yes")
    next(flood)
    assert serve.shell(box, "echo saved | tee /out/a") == "saved\n"
    [process] = serve.rpc(box, "process.Process/List")[1]["processes"]
    flood.close()
    assert serve.rpc(box, "process.Process/SendSignal", process={"pid": process["pid"]},
                     signal=9)[0] == 200
    stalled.close()

    check_strangers(serve, box)
    check_sizes(serve, box)
    check_bad_input(serve, box)
    check_polled_watch(serve, box)

    [helper] = [pid for pid in descendants(serve.process.pid)
                if read_proc(pid, "comm") == b"voidseal-serve\n"]
    assert os.readlink(f"/proc/{helper}/ns/net") != os.readlink("/proc/self/ns/net")
    assert b"Seccomp:\t2" in read_proc(helper, "status")
    assert not Path(f"/proc/{helper}/root{voidseal.home}").exists()
    listeners = [line.split()[1] for line in Path("/proc/net/tcp").read_text().splitlines()
                 if f":{serve.port:04X} 00000000:0000 0A" in line]
    assert listeners == [f"0100007F:{serve.port:04X}"]

    wait_for(lambda: all([is_cut_off(trickle) for trickle in trickles]), pause=0.2)
    assert {first_bytes(trickle) for trickle in trickles} <= {b"", b"HTTP/1.1 400"}
    check_departed_readers(serve, box, helper)
    serve.close()
    assert Path(voidseal.json("show", "last")["out"], "a").read_text() == "saved\n"
    voidseal.assert_clean()


def test_it_keeps_a_spare_and_saves_work_even_if_killed(voidseal):
    serve = Serve(voidseal, "--standby=1")
    [spare] = voidseal.json("ps")
    box = serve.create()
    assert box["E2b-Sandbox-Id"] == spare["id"]
    serve.shell(box, "echo saved >/out/a")
    serve.create()
    wait_for(lambda: len(voidseal.json("ps")) == 3, pause=0.1)
    serve.process.kill()
    wait_for(lambda: not voidseal.processes(), pause=0.1)
    assert Path(voidseal.json("show", spare["id"])["out"], "a").read_text() == "saved\n"
    voidseal.assert_clean()


@pytest.mark.slow
def test_a_server_that_is_killed_during_a_resume_leaves_no_sandbox(voidseal):
    serve = Serve(voidseal, "--standby=0", *SMALL)
    box = serve.create()
    run = box["E2b-Sandbox-Id"]
    serve.shell(box, "echo saved >/out/a")
    assert serve.ask("POST", f"/sandboxes/{run}/pause")[0] == 204
    assert voidseal("resume", run).returncode == 0
    assert serve.ask("POST", f"/sandboxes/{run}/connect", {"timeout": 60})[0] == 201
    assert serve.ask("POST", f"/sandboxes/{run}/pause")[0] == 204

    body = b'{"timeout": 60}'
    fields = {**serve.key, "Content-Length": str(len(body))}
    with connect(serve, head(serve, f"POST /sandboxes/{run}/connect", fields) + body):
        wait_for(lambda: any(read_proc(pid, "comm").startswith(b"voidseal-libvir")
                             for pid in descendants(serve.process.pid)), pause=0.001)
        serve.process.kill()
    wait_for(lambda: not voidseal.processes(), pause=0.1)
    assert Path(voidseal.json("show", run)["out"], "a").read_text() == "saved\n"
    voidseal.assert_clean()


def test_a_sandbox_whose_id_a_killed_server_never_learned_is_stopped(voidseal):
    serve = Serve(voidseal, "--tier=0", "--standby=0")
    serve.create()
    [name] = [run["name"] for run in voidseal.json("ps")]
    untold, other = (voidseal.detach("--tier=0", "--name", each, "--", "sleep", "999")
                     for each in (name + "00", "api-mine"))
    serve.process.kill()
    wait_for(lambda: [run["id"] for run in voidseal.json("ps")] == [other], pause=0.1)
    wait_for(lambda: voidseal("show", untold).returncode != 0, pause=0.1)


def test_a_sandbox_whose_work_was_not_saved_fails_the_server(voidseal):
    serve = Serve(voidseal, "--tier=0", "--standby=0")
    run = serve.create()["E2b-Sandbox-Id"]
    [owner] = [each["pid"] for each in voidseal.json("ps")]
    os.kill(owner, signal.SIGKILL)
    wait_for(lambda: serve.ask("GET", f"/sandboxes/{run}")[0] == 404)
    serve.process.terminate()
    said = serve.process.communicate(timeout=300)[1].decode()
    assert serve.process.returncode == 125 and f"run {run} has ended, but not well" in said
