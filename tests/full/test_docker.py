"""Docker inside a guest that has no network card, with a registry in the test network."""
import contextlib
import json
import re
import subprocess
import tarfile

import pytest

from harness import wait_for
from oci_images import Image, Registry, busybox, tool
from online import plug_in
from testnet import ENVIRONMENT, Testnet

REGISTRY = "registry.example.com:5000"
# The rules have these hosts inspected, so their clients must trust the run's own authority.
OPTIONS = ["--pack=docker", f"--allow=GET,HEAD {REGISTRY}", "--allow=example.org/files"]
NOTE = "https://example.org/files/note"
REFUSED = "http://no.example.com/"
# An image of the guest's own curl, which has no store of authorities at all.
CURL_IMAGE = f"""
    mkdir /tmp/curl && cd /tmp/curl
    cp --parents -L /usr/bin/curl $(ldd /usr/bin/curl | grep -o '/[^ ]*') .
    printf 'FROM {REGISTRY}/busybox\\nCOPY . /\\nRUN curl -fsS {NOTE} >/note\\n' >Dockerfile
    docker build --quiet --tag curl . >/dev/null
"""

COMPOSE = f"""
services:
  db:
    image: {REGISTRY}/postgres
    volumes: [data:/var/lib/postgresql]
    healthcheck: {{test: pg_isready -h db, interval: 9s, timeout: 60s, retries: 200}}
  web:
    build: .
    environment: {{PGHOST: db, PGUSER: postgres}}
    ports: ["8000:8000"]
    depends_on: {{db: {{condition: service_healthy}}}}
    healthcheck: {{test: curl -f localhost:8000/ready, interval: 9s, timeout: 60s, retries: 200}}
volumes:
  data:
"""
DOCKERFILE = f"""
FROM {REGISTRY}/postgres
USER root
RUN curl -fsS {NOTE} >/greeting
COPY *.py /app/
USER nobody
CMD ["python3", "/app/server.py"]
"""
SERVER = """
import http.server, subprocess

def sql(text):
    return subprocess.check_output(["psql", "-qAtc", text])

class Visits(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        count = b"" if self.path == "/ready" else sql("insert into visits default values "
                                                      "returning n")
        self.send_response(200)
        self.end_headers()
        self.wfile.write(open("/greeting", "rb").read() + b" " + count)

sql("create table if not exists visits (n serial)")
http.server.HTTPServer(("", 8000), Visits).serve_forever()
"""
ITS_TEST = """
from urllib.request import urlopen
assert [urlopen("http://web:8000/").read() for _ in "12"] == [b"published 1\\n", b"published 2\\n"]
print("passed")
"""
POSTGRES = """data=/var/lib/postgresql/data
[ -e $data ] || { initdb --auth trust --no-sync $data
                  echo 'host all all samenet trust' >>$data/pg_hba.conf; }
exec postgres -D $data -k /tmp -c 'listen_addresses=*' -c fsync=off -c jit=off"""
UNNEEDED = re.compile(r"LLVM|libz3|/bitcode/|/perl|/git|usr/share/(doc|i18n|zoneinfo/.)|var/cache|"
                      r"var/lib/postgresql/.")


@contextlib.contextmanager
def serving(voidseal, folder, **images):
    """Runs `voidseal` in a test network, where Debian's registry has these images over TLS."""
    built = voidseal("image", "build", "--pack=docker", timeout=1800)
    assert built.returncode == 0, built.err
    with Registry(folder / "registry") as filled:
        for name, image in images.items():
            filled.push(image, name)
    with Testnet(folder / "net") as net, open(folder / "registry.log", "w") as log:
        settings = json.loads((filled.home / "settings.yaml").read_text())
        settings["http"] = {"addr": ":5000", "tls": {"certificate": str(net.folder / "origin.pem"),
                                                     "key": str(net.folder / "origin.key")}}
        (filled.home / "settings.yaml").write_text(json.dumps(settings))
        server = subprocess.Popen(
            net.command(["docker-registry", "serve", filled.home / "settings.yaml"], internet=True),
            env=ENVIRONMENT, stdout=log, stderr=log)
        try:
            wait_for(lambda: "listening on" in (folder / "registry.log").read_text())
            (net.files / "note").write_text("published")
            plug_in(voidseal, net)
            yield net
        finally:
            voidseal.close()
            server.kill()
            server.wait()


def from_the_host(voidseal, net):
    [port] = voidseal.json("ps")[0]["published"]
    return tool(*net.command(["curl", "-fsS", f"http://127.0.0.1:{port['host_port']}/"])).decode()


def check_refusal_and_seal(voidseal, run):
    assert "no.example.com" in voidseal("net", "log", run, "--denied").out
    assert voidseal.inside(run, "find /sys/class/net -type l ! -lname '*/virtual/*'") == ""
    assert voidseal("stop", run).returncode == 0
    report = voidseal.json("show", run)
    assert [entry["host"] for entry in report["refusals"]] == ["no.example.com"]
    for seal in (report["seal"], report["seal"]["after"]):
        assert seal["sealed"]
        assert [check["ok"] for check in seal["checks"] if check["name"] == "nics"] == [True]


@pytest.mark.campaign
def test_containers_and_builds_reach_what_is_granted(voidseal, tmp_path):
    with serving(voidseal, tmp_path, busybox=Image(tmp_path / "oci", busybox())) as net:
        run = voidseal.detach(*OPTIONS, "--publish=0:8000", "--", "sleep", "inf", timeout=900)
        assert voidseal.inside(run, CURL_IMAGE + """
            id -un
            docker info --format '{{.Driver}} {{.CgroupVersion}}'
            docker network create stack >/dev/null
            docker run -d --network stack --name web -p 8000:80 curl \\
                sh -c 'cp note index.html; exec httpd -f' >/dev/null
        """) == "sandbox\noverlay2 2\n"
        answers = voidseal.inside(run, f"""
            docker run --rm --network stack curl curl -fsS --retry-connrefused --retry 9 web; echo
            docker exec web curl -fsS {NOTE}; echo
            docker run --rm curl curl -sS {REFUSED}
        """)
        assert re.match(r"(?s)(published\n){2}.*net allow --run \w+ no.example.com", answers)
        assert from_the_host(voidseal, net) == "published"
        assert "trust" not in voidseal.inside(
            run, "docker inspect curl; docker export web | tar t")
        check_refusal_and_seal(voidseal, run)

        # The image is in kept state, and trusts the next run's authority.
        again = voidseal.shell(f"docker run --pull never curl curl -fsS {NOTE}", *OPTIONS,
                               timeout=900)
        assert (again.returncode, again.out) == (0, "published"), again.err


@pytest.mark.campaign
@pytest.mark.parametrize("tier", [0, 2])
def test_without_kept_state_it_stores_on_scratch(voidseal, tmp_path, tier):
    (tmp_path / "root.tar").write_bytes(busybox())
    result = voidseal.shell("docker import /in/root.tar box >/dev/null; docker run box echo ran",
                            "--pack=docker", "--pack=guardrails", f"--tier={tier}", "--in=root.tar",
                            "--timeout=30m", timeout=3600)
    assert (result.out, result.report["backend"]) == ("ran\n", "libvirt"), result.err


def postgres_image(voidseal, folder):
    """Of Debian's PostgreSQL, with python3 and curl."""
    built = voidseal("image", "build", "--profile=postgres", timeout=1800)
    assert built.returncode == 0, built.err
    volume = voidseal.home / "cache/images" / built.out.strip() / "root.squashfs"
    whole = subprocess.Popen(["sqfs2tar", "--no-hard-links", volume], stdout=subprocess.PIPE)
    with (whole,
          tarfile.open(fileobj=whole.stdout, mode="r|") as source,
          tarfile.open(folder / "postgres.tar", "w") as layer):
        for member in source:
            if found := re.fullmatch(r"usr/lib/postgresql/\d+/bin", member.name):
                programs = found[0]
            if not UNNEEDED.search(member.name):
                layer.addfile(member, source.extractfile(member) if member.isfile() else None)
        whole.stdout.read()
    return Image(folder / "oci", folder / "postgres.tar", user="postgres",
                 env=f"PATH=/{programs}:/usr/sbin:/usr/bin", cmd=["sh", "-ec", POSTGRES])


@pytest.mark.campaign
def test_a_compose_stack_of_a_web_service_and_postgres(voidseal, tmp_path):
    (tmp_path / "stack").mkdir()
    for name, text in {"compose.yaml": COMPOSE, "Dockerfile": DOCKERFILE, "server.py": SERVER,
                       "its_test.py": ITS_TEST}.items():
        (tmp_path / "stack" / name).write_text(text)
    with serving(voidseal, tmp_path, postgres=postgres_image(voidseal, tmp_path)) as net:
        run = voidseal.detach(*OPTIONS, "--workspace=stack", "--publish=0:8000", "--", "sleep",
                              "inf", timeout=900)
        up = voidseal("exec", run, "--", "docker", "compose", "up", "--wait", timeout=3600)
        assert up.returncode == 0, up.err + voidseal.inside(run, "docker compose logs")
        its_test = voidseal.inside(run, "docker compose exec web python3 /app/its_test.py")
        assert its_test == "passed\n"
        assert from_the_host(voidseal, net) == "published 3\n"
        assert "net allow" in voidseal.inside(run, f"docker compose exec db curl -sS {REFUSED}")
        check_refusal_and_seal(voidseal, run)
