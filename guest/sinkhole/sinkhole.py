"""Runs in Tier 3's second VM: answers DNS, HTTP, TLS and anything else, and tells what it was sent.

Each connection begins with its target, "name:port" padded with NULs; a DNS query has none.
engine/behaviour/sinkhole.c describes stdin and stdout, and guest/wire/event.h the events.
The arguments are the port, and MARK=PATH for each decoy.
"""
import contextlib
import io
import os
import re
import socket
import ssl
import struct
import sys
import threading

import leaks

TARGET_SIZE = 264
MAX_TEXT = 4096
LOOKUP, SENT, LEAK = 9, 11, 16
SHORTENED = 2
# The workload's init labels addresses of this network with the names that they were given for.
FIRST_ADDRESS, MOST_NAMES = 0x7FC60001, 65534
MOST_CERTIFICATES = 200
CHUNKS_SHOWN = 8
BYTES_SEARCHED = 4 << 20
FIRST_WORD_SECONDS = 2
GREETINGS = {21: b"220 ready\r\n", 22: b"SSH-2.0-OpenSSH_9.2\r\n", 23: b"login: ",
             25: b"220 ready\r\n", 110: b"+OK ready\r\n", 143: b"* OK ready\r\n",
             465: b"220 ready\r\n", 587: b"220 ready\r\n"}

lock = threading.Lock()
certifying = threading.Lock()
finished = threading.Semaphore(0)
addresses: dict[bytes, int] = {}
contexts: dict[str, ssl.SSLContext] = {}
decoys = {word.partition("=")[0].encode(): word.partition("=")[2] for word in sys.argv[2:]}
questions: dict[bytes, None] = {}  # in order, each once
connection = threading.local()  # .sent is what this thread's client has sent


def send_record(record: bytes) -> None:
    with lock:
        sys.stdout.buffer.write(struct.pack("<I", len(record)) + record)
        sys.stdout.buffer.flush()


def tell(kind: int, text: bytes, port: int = 0, size: int = 0) -> None:
    flags = SHORTENED if len(text) > MAX_TEXT else 0
    send_record(struct.pack("<BBHII", kind, flags, port, 0, min(size, 0xFFFFFFFF))
                + text[:MAX_TEXT])


def tell_leaks(name: str, port: int, data: bytes) -> None:
    for mark, encoding in leaks.search(data, decoys).items():
        tell(LEAK, f"{name}\0{decoys[mark]}\0{encoding}".encode(), port)


class Capture:
    """Gathers what one request or stretch of a connection sent, and tells it on leaving."""

    def __init__(self, name: str, port: int, protocol: str) -> None:
        self.port = port
        self.text = f"{name}\0{protocol}\0".encode()
        self.size = 0

    def add(self, data: bytes) -> bytes:
        if len(self.text) <= MAX_TEXT:
            self.text += data
        if len(connection.sent) < BYTES_SEARCHED:
            connection.sent += data
        self.size += len(data)
        return data

    def __enter__(self) -> "Capture":
        return self

    def __exit__(self, *_: object) -> None:
        if self.size:
            tell(SENT, self.text, self.port, self.size)


def openssl_request(*options: str) -> None:
    argv = ["openssl", "req", "-x509", "-days", "365", *options]
    if os.waitpid(os.posix_spawnp(argv[0], argv, os.environ), 0)[1]:
        raise OSError("openssl failed")


def make_authority() -> bytes:
    openssl_request("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc",
                    "-subj", "/CN=Web Services Root", "-addext", "keyUsage=critical,keyCertSign",
                    "-keyout", "key.pem", "-out", "authority.pem")
    with open("authority.pem", "rb") as authority:
        return authority.read()


def context_for(name: str) -> ssl.SSLContext:
    with certifying:
        if name not in contexts:
            if len(contexts) >= MOST_CERTIFICATES or not re.fullmatch(r"[\w.-]+", name, re.ASCII):
                name = "unknown.invalid"
        if name not in contexts:
            kind = "IP" if re.fullmatch(r"\d+\.\d+\.\d+\.\d+", name) else "DNS"
            openssl_request("-key", "key.pem", "-CA", "authority.pem", "-CAkey", "key.pem",
                            "-subj", "/O=Web Services", "-addext", "basicConstraints=CA:FALSE",
                            "-addext", f"subjectAltName={kind}:{name}", "-out", "leaf.pem")
            contexts[name] = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            contexts[name].load_cert_chain("leaf.pem", "key.pem")
        return contexts[name]


def answer_query(query: bytes) -> bytes:
    """Every name has an IPv4 address, and no record of another type."""
    labels, at = [], 12
    while query[at]:
        labels.append(query[at + 1:at + 1 + query[at]])
        at += 1 + query[at]
    name, question = b".".join(labels), query[12:at + 5]
    with lock:
        is_new = name not in questions
        questions[name] = None
        address = addresses.setdefault(name.lower(), FIRST_ADDRESS + len(addresses) % MOST_NAMES)
    wants_address = question.endswith(b"\0\1\0\1")
    if is_new or wants_address:
        tell(LOOKUP, name)
    record = struct.pack(">HHHIHI", 0xC00C, 1, 1, 3600, 4, address) * wants_address
    return query[:2] + struct.pack(">5H", 0x8580, 1, wants_address, 0, 0) + question + record


def serve_dns(client: socket.socket, name: str) -> None:
    reader = client.makefile("rb")
    while size := reader.read(2):
        query = reader.read(int.from_bytes(size, "big"))
        try:
            answer = answer_query(query)
        except IndexError:
            with Capture(name, 53, "tcp") as capture:
                capture.add(size + query)
                read_rest(client, reader, capture)
            return
        client.sendall(struct.pack(">H", len(answer)) + answer)


def read_rest(client: socket.socket, reader: io.BufferedReader, capture: Capture) -> None:
    """Until the client hangs up, or goes quiet."""
    client.settimeout(1)
    with contextlib.suppress(OSError):
        while capture.add(reader.read1(1 << 16)):
            pass


def read_body(reader: io.BufferedReader, size: int, capture: Capture) -> None:
    while size > 0 and (data := capture.add(reader.read1(min(size, 1 << 16)))):
        size -= len(data)


def serve_http(client: socket.socket, reader: io.BufferedReader, capture: Capture) -> None:
    is_head = capture.add(reader.readline(1 << 16)).startswith(b"HEAD ")
    headers = {}
    while (line := capture.add(reader.readline(1 << 16))).strip():
        name, _, value = line.lower().partition(b":")
        if name in (b"expect", b"transfer-encoding", b"content-length"):
            headers[name] = value.strip()
    if b"expect" in headers:
        client.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
    if b"transfer-encoding" in headers:
        while size := int(reader.readline(256).split(b";")[0], 16):
            read_body(reader, size, capture)
            reader.readline(2)
        reader.readline(256)
    else:
        read_body(reader, int(headers.get(b"content-length", 0)), capture)
    client.sendall(b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: 3\r\n"
                   b"Connection: close\r\n\r\n" + (b"" if is_head else b"{}\n"))


def serve_anything(client: socket.socket, name: str, port: int, secured: bool) -> None:
    reader = client.makefile("rb")
    if port in GREETINGS:
        client.sendall(GREETINGS[port])
    if re.match(rb"[A-Z]+ \S+( HTTP/1|$)", reader.peek()) and port not in GREETINGS:
        with Capture(name, port, "https" if secured else "http") as capture:
            with contextlib.suppress(OSError, ValueError):
                serve_http(client, reader, capture)
            read_rest(client, reader, capture)
        return
    protocol = "tls" if secured else "tcp"
    for _ in range(CHUNKS_SHOWN):
        with Capture(name, port, protocol) as capture:
            if not capture.add(reader.read1(1 << 16)):
                return
        # It may have sent more before it hung up.
        with contextlib.suppress(OSError):
            client.sendall(b"250 OK\r\n" if port in GREETINGS else b"OK\r\n")
    with Capture(name, port, protocol) as capture:
        read_body(reader, sys.maxsize, capture)


def serve_tls(client: socket.socket, name: str, port: int) -> None:
    def choose_certificate(session: ssl.SSLObject, wanted: str | None, _: object) -> None:
        session.context = context_for(wanted or name)

    opening = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    setattr(opening, "sni_callback", choose_certificate)
    try:
        secured = opening.wrap_socket(client, server_side=True)
    except OSError:
        tell(SENT, f"{name}\0tls\0(the handshake failed; contents unknown)".encode(), port)
        return
    with secured:
        serve_anything(secured, name, port, True)


def opens_with_tls(client: socket.socket, port: int) -> bool:
    """A client that waits to be greeted is given up on."""
    client.settimeout(FIRST_WORD_SECONDS if port in GREETINGS else None)
    try:
        return client.recv(1, socket.MSG_PEEK) == b"\x16"
    except TimeoutError:
        return False
    finally:
        client.settimeout(None)


def serve(client: socket.socket) -> None:
    name, port, connection.sent = "", 0, bytearray()
    try:
        target = client.recv(TARGET_SIZE, socket.MSG_WAITALL).split(b"\0")[0]
        name, _, digits = target.decode(errors="replace").rpartition(":")
        port = int(digits or 53) & 0xFFFF
        if port == 53 and client.recv(1, socket.MSG_PEEK) < b"\x03":
            serve_dns(client, name)
        elif opens_with_tls(client, port):
            serve_tls(client, name, port)
        else:
            serve_anything(client, name, port, False)
    except (OSError, ValueError, IndexError):
        pass  # The workload may say anything, and hang up at any moment.
    finally:
        client.close()
        tell_leaks(name, port, bytes(connection.sent))
        finished.release()


def accept_all(listener: socket.socket) -> None:
    while True:
        threading.Thread(target=serve, args=[listener.accept()[0]], daemon=True).start()


def main() -> None:
    listener = socket.create_server(("127.0.0.1", int(sys.argv[1])), backlog=1024)
    threading.Thread(target=accept_all, args=[listener], daemon=True).start()
    send_record(make_authority())
    for _ in range(int.from_bytes(sys.stdin.buffer.read(4), "little")):
        finished.acquire()
    for domain, data in leaks.join_questions(questions):
        tell_leaks(domain.decode(errors="replace"), 53, data)
    send_record(b"")


main()
