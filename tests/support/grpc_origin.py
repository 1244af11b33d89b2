"""A gRPC server of the test network, from Debian's python3-grpcio. Its messages are plain bytes.

The method's name decides, whatever the service. Any other than these echoes each message.

Leak   sends the call's key back, in a message or, for the request "status", in its status
Many   sends as many MiB as the request says
Need   answers UNAUTHENTICATED unless the key holds the request
"""
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc

from testnet_origin import BLOCK, record

PORT = 50051


def serving(net):
    return net.serving(__file__)


class Service(grpc.GenericRpcHandler):
    def __init__(self, folder):
        self.folder = folder

    def service(self, call):
        metadata = dict(call.invocation_metadata)
        record(self.folder, "call", method=call.method, metadata=metadata)
        key, name = metadata.get("authorization", ""), call.method.rpartition("/")[2]

        def answer(requests, context):
            context.add_callback(lambda: record(self.folder, "ended", method=call.method))
            for request in requests:
                if name == "Need" and request.decode() not in key:
                    context.abort(grpc.StatusCode.UNAUTHENTICATED, "who?")
                if name == "Leak" and request == b"status":
                    context.abort(grpc.StatusCode.INVALID_ARGUMENT, key)
                if name == "Many":
                    yield from [BLOCK] * int(request)
                else:
                    yield request + key.encode() * (name == "Leak")
            context.set_trailing_metadata([("last", "word")])

        return grpc.stream_stream_rpc_method_handler(answer)


def serve(folder):
    server = grpc.server(ThreadPoolExecutor(128), [Service(folder)])
    pair = (folder / "origin.key").read_bytes(), (folder / "origin.pem").read_bytes()
    server.add_secure_port(f"[::]:{PORT}", grpc.ssl_server_credentials([pair]))
    server.start()
    print(flush=True)
    sys.stdin.read()
    server.stop(0).wait()


if __name__ == "__main__":
    serve(Path(sys.argv[1]))
