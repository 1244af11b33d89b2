"""What programs take for granted on any Linux system."""
import re

import pytest

from online import plug_in
from saved import SMALL

NOTE = "https://example.org/files/note"
# The rule has the host inspected, so its clients must trust the run's own authority.
INSPECTED = "--allow=example.org/files"
OWN_SERVER = """
import http.server, subprocess, threading
server = http.server.HTTPServer(("", 8000), http.server.SimpleHTTPRequestHandler)
threading.Thread(target=server.serve_forever, daemon=True).start()
subprocess.run("for host in 0.0.0.0 $(hostname) 127.0.0.2 no.example.com; do "
               "curl -so /dev/null -w '%{http_code} ' http://$host:8000; done", shell=True)
"""
KERNEL_PATCHES = """
import socket, struct, time
text = {name: int(at, 16) for at, _, name, *_ in map(str.split, open("/proc/kallsyms"))
        if name in ("_stext", "_etext")}
core = open("/proc/kcore", "rb", buffering=0)
head = core.read(4096)
[start] = [offset + text["_stext"] - address for offset, address, _, size in (
    struct.unpack_from("4Q", head, 72 + 56 * number) for number in range(head[56]))
    if address <= text["_stext"] < address + size]
def code():
    time.sleep(0.3)
    core.seek(start)
    return core.read(text["_etext"] - text["_stext"])
before = code()
for family, host in (socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1"):
    for kind in socket.SOCK_STREAM, socket.SOCK_DGRAM:
        server, client = socket.socket(family, kind), socket.socket(family, kind)
        server.bind((host, 0))
        kind == socket.SOCK_STREAM and server.listen()
        client.connect(server.getsockname())
        client.send(b"x")
socket.create_connection(("example.org", 80)).send(b"x")
print(code() == before)
client.setsockopt(socket.SOL_SOCKET, 29, 1)  # SO_TIMESTAMP, which does patch
print(code() == before)
"""
FETCH_IN_JAVA = f"""
class Fetch {{
    public static void main(String[] arguments) throws Exception {{
        java.net.URI.create("{NOTE}").toURL().openStream().transferTo(System.out);
    }}
}}
"""


def test_the_default_guest_is_debian_13_with_what_a_user_expects(voidseal):
    script = """
        . /etc/os-release; echo $VERSION_CODENAME
        getent services https | cut -d' ' -f1
        ulimit -n
        stat -fc %T /sys/fs/cgroup
        : <>/dev/fuse && : <>/dev/net/tun && echo opened
        command -v sudo
        cat /etc/machine-id"""
    first, second = (voidseal.shell(script) for _ in range(2))
    for result in (first, second):
        assert result.report["start"] == "warm"
        assert re.fullmatch("trixie\nhttps\n65536\ncgroup2fs\nopened\n[0-9a-f]{32}\n", result.out)
    assert first.out != second.out


def test_modules_load_on_demand_and_none_is_a_network_cards(voidseal):
    result = voidseal.shell("""set -e
        echo looped | dd of=/tmp/disk bs=4K conv=sync status=none
        head -1 $(losetup --find --show /tmp/disk)
        ip tuntap add tun0 mode tun
        ip link add one type veth peer name other
        modprobe dummy numdummies=0
        ls /sys/class/net
        for driver in virtio_net hv_netvsc vsock hv_sock; do modprobe -q $driver || echo none; done
        """, "--root")
    assert result.out.split() == ["looped", "lo", "one", "other", "tun0", *4 * ["none"]], result.err
    assert result.report["seal"]["after"]["sealed"]


def test_a_traced_workload_without_root_loads_no_module(voidseal):
    for options, opens in (([], False), (["--root"], True)):
        result = voidseal.shell("cat /dev/null <>/dev/net/tun", "--tier=2", *options)
        assert (result.returncode == 0) == opens, result.err


def test_the_guests_own_names_reach_its_own_server(voidseal, internet, backend):
    result = voidseal.run(*backend, "--allow=example.com", "--", "python3", "-c", OWN_SERVER)
    assert result.out == "200 200 200 403 ", result.err
    assert [entry["host"] for entry in result.report["refusals"]] == ["no.example.com"]


@pytest.mark.slow
def test_sudo_needs_no_password_and_keeps_the_runs_trust(voidseal, internet):
    (internet.files / "note").write_text("published")
    voidseal.prefix = []
    plug_in(voidseal, internet, "sudo")
    result = voidseal.shell(f"id -un; sudo id -un; sudo printenv NODE_EXTRA_CA_CERTS; "
                            f"sudo curl -fsS {NOTE}", "--sudo", "--tier=0", INSPECTED)
    assert re.fullmatch(r"sandbox\nroot\n/\S+\npublished", result.out) and "sudo:" not in result.err
    assert result.report["backend"] == "libvirt"
    assert "password is required" in voidseal.shell("sudo -n true", "--package=sudo").err
    refused = voidseal("--sudo", "--tier=0", "--backend=container", "--", "id")
    assert "sudo needs a VM" in refused.err


@pytest.mark.campaign
def test_debian_12_has_the_same_kernel_and_modules(voidseal):
    script = "ip link add one type dummy && uname -r && . /etc/os-release && echo $VERSION_ID"
    new, old = (voidseal.shell(script, "--root", *release, timeout=1200).out.split()
                for release in ([], ["--release=bookworm"]))
    assert (new[1], old) == ("13", [new[0], "12"])


@pytest.mark.campaign
def test_a_fuse_filesystem_mounts_for_the_sandbox_user(voidseal):
    result = voidseal.shell("mkdir real view; echo seen >real/file; "
                            "bindfs --no-allow-other real view && cat view/file",
                            "--package=bindfs", "--package=fuse3", timeout=1200)
    assert result.out == "seen\n", result.err


@pytest.mark.campaign
def test_java_and_chromium_trust_an_inspected_host(voidseal, internet, tmp_path):
    (internet.files / "note").write_text("published")
    (internet.files / "index.html").write_text("<p>published")
    (tmp_path / "Fetch.java").write_text(FETCH_IN_JAVA)
    voidseal.prefix = []
    plug_in(voidseal, internet, "chromium", "default-jre-headless")
    options = ["--package=chromium", "--package=default-jre-headless", INSPECTED, "--in=Fetch.java"]
    browse = "chromium --headless --disable-gpu --dump-dom https://example.org/files/"

    # A container's stores are read-only, so there Java gets another.
    container = voidseal.shell("java /in/Fetch.java", "--tier=0", *options, timeout=1800)
    assert container.out == "published", container.err
    run = voidseal.detach(*options, "--", "sleep", "inf", timeout=900)
    assert voidseal.inside(run, "java /in/Fetch.java 2>&1") == "published"
    assert "voidseal-" in voidseal.inside(run, "keytool -list -cacerts -storepass changeit")
    assert "<p>published" in voidseal("exec", run, "--", *browse.split(), timeout=1800).out
    voidseal.inside(run, "rm -r /etc/chromium/policies", "--root")
    untrusting = voidseal("exec", run, "--", *browse.split(), timeout=1800)
    assert "ERR_CERT_AUTHORITY_INVALID" in untrusting.out + untrusting.err


def test_first_connections_make_the_kernel_patch_none_of_its_code(voidseal, internet):
    """With a second CPU under QEMU 7.2, such patches panicked about one guest in 75."""
    result = voidseal("--root", *SMALL, "--allow=example.org:80", "--", "python3", "-c",
                      KERNEL_PATCHES)
    assert result.out == "True\nFalse\n", result.err
