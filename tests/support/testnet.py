"""A made-up internet: two network namespaces joined by a veth pair, with no route out.

Commands run in the "host" one, as the caller's own user, with their own resolv.conf and hosts file.
The resolver and the origins (see testnet_origin.py) live in the other.
"""
import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Iterator, Sequence

import agent_apis

HOST_ADDRESS = "11.22.33.1"
ORIGIN = "11.22.33.2"
ORIGIN_6 = "2a0f:1122::2"
PRIVATE_ORIGIN = "10.77.0.2"
SILENT = "11.22.33.99"  # routed, but nothing ever answers
UPSTREAM_PORT, ECHO_PORT, FLOOD_PORT, BANNER_PORT, LOCAL_PORT = 3128, 7007, 7019, 7022, 8080
ENVIRONMENT = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "LANG": "C.UTF-8"}


class Testnet:
    """Every name resolves to ORIGIN until set_answers() says otherwise.
    Only names that begin with "cached." may be cached.

    The origins' certificate, signed by `authority`, covers example.com, example.org and the names
    directly below them, and the stand-ins of agent_apis.py.
    An HTTP origin also listens on the host's own addresses at LOCAL_PORT.
    """

    __test__ = False

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.authority = folder / "authority.pem"
        self.files = folder / "files"  # served at /files/
        self.files.mkdir(parents=True)
        self._zone: dict[str, Any] = {}
        self._write_zone()
        self._make_certificates()
        (folder / "events.jsonl").touch()
        (folder / "resolv.conf").write_text(f"search corp.example\nnameserver {ORIGIN}\n")
        (folder / "hosts").write_text("127.0.0.1 localhost\n::1 localhost\n")
        user = ["--user", "--map-current-user", "--keep-caps"] if os.geteuid() else []
        self._holder = subprocess.Popen(
            ["unshare", *user, "--net", "--mount", sys.executable, "-B",
             str(Path(__file__).with_name("testnet_holder.py")), "host", str(folder)],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=ENVIRONMENT)
        assert self._holder.stdout
        self._internet_pid = self._holder.stdout.readline().decode().strip()
        if not self._internet_pid:
            raise RuntimeError("cannot make the test's network namespaces; see stderr")

    def __enter__(self) -> "Testnet":
        return self

    def __exit__(self, *_: object) -> None:
        self._holder.communicate(timeout=10)

    def command(self, argv: Sequence[Any], cwd: Any = "/", internet: bool = False) -> list[str]:
        """An argv that runs `argv`, under the same process id, in one of the namespaces."""
        user = ["--user", "--preserve-credentials"] if os.geteuid() else []
        pid = self._internet_pid if internet else self._holder.pid
        return ["nsenter", f"--target={pid}", *user, "--net", "--mount",
                "env", f"--chdir={cwd}", *map(str, argv)]

    @contextmanager
    def serving(self, script: str) -> Iterator[None]:
        """Runs a server in the internet. It prints a line once it listens, and ends with stdin."""
        argv = self.command([sys.executable, "-B", script, self.folder], internet=True)
        with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                              env=ENVIRONMENT) as server:
            assert server.stdout and server.stdout.readline()
            yield

    def set_answers(self, name: str, *answers: Sequence[str] | None) -> None:
        """Each lookup takes the next answer, and the last one stays. None is never answered."""
        self._zone[name] = answers
        self._write_zone()

    def events(self, kind: str) -> list[dict[str, Any]]:
        """What the servers saw: "query", "hello", "request" or "upstream"."""
        lines = (self.folder / "events.jsonl").read_text().split("\n")[:-1]
        return [event for event in map(json.loads, lines) if event["kind"] == kind]

    def queries(self) -> list[str]:
        return [event["name"] for event in self.events("query")]

    def _write_zone(self) -> None:
        draft = self.folder / "zone.new"
        draft.write_text(json.dumps(self._zone))
        draft.replace(self.folder / "zone.json")

    def _make_certificates(self) -> None:
        names = ",".join(f"DNS:{prefix}example.{top}" for prefix in ("", "*.")
                         for top in ("com", "org"))
        names += "".join(f",DNS:{host}" for host in agent_apis.HOSTS)
        for name, options in (
            ("authority", ["-addext", "keyUsage=critical,keyCertSign"]),
            ("origin", ["-CA", "authority.pem", "-CAkey", "authority.key",
                        "-addext", "basicConstraints=CA:FALSE",
                        "-addext", f"subjectAltName={names},IP:{ORIGIN}"]),
        ):
            subprocess.run(
                ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
                 "-nodes", "-subj", f"/CN=test {name}", "-keyout", f"{name}.key",
                 "-out", f"{name}.pem", *options],
                cwd=self.folder, env=ENVIRONMENT, check=True, capture_output=True)
