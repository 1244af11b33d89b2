"""An HTTP/2 server of the test network that misbehaves. The path's last segment says how.

With the request's Authorization value it does this:
head, hint, trailer   puts it in a final head, in a 103, or in a trailer
split, base64         sends it in the body a byte to a frame, or encoded
gzip                  sends it compressed, whatever was asked
push                  promises a stream whose path holds it
cut                   sends all of it but the last byte, and resets the stream
goaway                puts it in a GOAWAY
Besides, "hints" sends 1,500 large interim replies, and "deaf" reads no body.
"""
import base64
import gzip
import socket
import ssl
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import h2.config
import h2.connection
import h2.events
import h2.exceptions

PORT = 50052
FINE, HINT = [(":status", "200")], [(":status", "103")]


def serving(net):
    return net.serving(__file__)


def answer(stream, peer, number, fields):
    how, key = fields[":path"].rpartition("/")[2], fields.get("authorization", "none")
    echo = [("echo", key)]

    def send(data):
        peer.send_data(number, data)
        stream.sendall(peer.data_to_send())
        time.sleep(0.002)

    if how == "deaf":
        return None
    if how == "goaway":
        return peer.close_connection(1, key.encode())
    if how == "push":
        # By hand, since the library heeds the client's ban. These index GET and https.
        block = (2).to_bytes(4) + b"\x82\x87\x04" + bytes([len(key) + 1]) + b"/" + key.encode()
        stream.sendall(peer.data_to_send() + len(block).to_bytes(3) + b"\5\4" + number.to_bytes(4)
                       + block)
    # Each of these is one byte, once the first has entered the table.
    for _ in range(1500 * (how == "hints")):
        peer.send_headers(number, HINT + [("link", "#" * 3000)] * 20)
    if how == "hint":
        peer.send_headers(number, HINT + echo)
    peer.send_headers(number, FINE + {"head": echo, "gzip": [("content-encoding", "gzip")]}
                      .get(how, []))
    for byte in {"split": key, "cut": key[:-1]}.get(how, ""):
        send(byte.encode())
    if how == "cut":
        return peer.reset_stream(number)
    send({"base64": base64.b64encode(b"x" + key.encode()),
          "gzip": gzip.compress(key.encode())}.get(how, b"\n"))
    return peer.send_headers(number, echo if how == "trailer" else [("a", "b")], end_stream=True)


def converse(context, plain):
    peer = h2.connection.H2Connection(h2.config.H2Configuration(False, "ascii"))
    with suppress(OSError, h2.exceptions.H2Error), context.wrap_socket(plain, True) as stream:
        peer.initiate_connection()
        while data := stream.recv(65536):
            for event in peer.receive_data(data):
                if isinstance(event, h2.events.RequestReceived):
                    answer(stream, peer, event.stream_id, dict(event.headers))
            stream.sendall(peer.data_to_send())


def serve(folder):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "origin.pem", folder / "origin.key")
    context.set_alpn_protocols(["h2"])
    listener = socket.create_server(("", PORT))

    def accept():
        while True:
            threading.Thread(target=converse, args=(context, listener.accept()[0]),
                             daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()
    print(flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    serve(Path(sys.argv[1]))
