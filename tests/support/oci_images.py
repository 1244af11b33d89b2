"""OCI images made with umoci, and Debian's docker-registry to serve them on loopback."""
import hashlib
import io
import json
import re
import subprocess
import tarfile
from pathlib import Path

from harness import wait_for

ENVIRONMENT = {"PATH": "/usr/bin:/bin"}
USER, PASSWORD = "tester", "made-up-password"
PASSWORD_BCRYPT = "$2b$04$/PZBEnPgugP2juPKPfH84uvKFVRyEPTSUVFvnPIaC6XC2IWag1lLG"
PASSWD = ("root:x:0:0::/root:/bin/sh\n"
          "app:x:1234:2345::/home/app:/bin/sh\n")
GROUP = "root:x:0:\napp:x:2345:\nstaff:x:50:other,app\n"


def tool(*argv, **options):
    result = subprocess.run(list(map(str, argv)), env=ENVIRONMENT, capture_output=True,
                            timeout=600, **options)
    assert result.returncode == 0, result.stderr.decode()
    return result.stdout


def member(name, data=b"", **fields):
    info = tarfile.TarInfo(name)
    data = data.encode() if isinstance(data, str) else data
    info.size = len(data)
    for field, value in fields.items():
        setattr(info, field, value)
    return info, data


def folder(name, **fields):
    return member(name, **{"type": tarfile.DIRTYPE, "mode": 0o755, **fields})


def link(name, target):
    return member(name, type=tarfile.SYMTYPE, linkname=target)


def tar(*members):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for info, data in members:
            archive.addfile(info, io.BytesIO(data))
    return buffer.getvalue()


def busybox():
    """A layer with Debian's static busybox, and accounts among which is no sandbox user."""
    names = tool("busybox", "--list").decode().split()
    return tar(member("bin/busybox", Path("/bin/busybox").read_bytes(), mode=0o755),
               *(link(f"bin/{name}", "busybox") for name in names if name != "busybox"),
               member("etc/passwd", PASSWD), member("etc/group", GROUP))


class Image:
    """One tag of an OCI layout. A layer is a tar's bytes, or its path."""

    def __init__(self, layout, *layers, tag="v1", **config):
        self.layout, self.name = Path(layout), f"{layout}:{tag}"
        self.reference = f"oci:{self.name}"
        if not self.layout.exists():
            self.layout.parent.mkdir(exist_ok=True)
            tool("umoci", "init", "--layout", layout)
        tool("umoci", "new", "--image", self.name)
        for layer in layers:
            self.add(layer)
        self.configure(**config)

    def add(self, layer):
        if isinstance(layer, bytes):
            path = self.layout.with_suffix(".tar")
            path.write_bytes(layer)
            layer = path
        tool("umoci", "raw", "add-layer", "--image", self.name, layer)

    def configure(self, **config):
        options = [f"--config.{key}={each}" for key, value in config.items()
                   for each in ([value] if isinstance(value, str) else value)]
        tool("umoci", "config", "--image", self.name, *options)

    def copy_to(self, target, *options):
        tool("skopeo", "--insecure-policy", "copy", "--quiet", *options, self.reference, target)
        return target

    @property
    def digest(self):
        return digest_of(self.reference)

    def blob(self, digest):
        return self.layout / "blobs" / digest.replace(":", "/")

    @property
    def manifest(self):
        return json.loads(self.blob(self.digest).read_text())


def digest_of(reference, *options):
    raw = tool("skopeo", "inspect", "--raw", *options, reference)
    return "sha256:" + hashlib.sha256(raw).hexdigest()


class Registry:
    def __init__(self, home, private=False):
        self.home = Path(home)
        self.home.mkdir()
        self.login = f"{USER}:{PASSWORD}" if private else None
        settings = {"version": 0.1, "http": {"addr": "127.0.0.1:0"},
                    "storage": {"filesystem": {"rootdirectory": str(self.home / "data")}}}
        if private:
            (self.home / "users").write_text(f"{USER}:{PASSWORD_BCRYPT}\n")
            settings["auth"] = {"htpasswd": {"realm": "test", "path": str(self.home / "users")}}
        (self.home / "settings.yaml").write_text(json.dumps(settings))
        with open(self.home / "log", "w") as log:
            self.process = subprocess.Popen(
                ["docker-registry", "serve", self.home / "settings.yaml"], env=ENVIRONMENT,
                stdout=log, stderr=log)
        self.address = wait_for(lambda: re.search(r"listening on ([\d.:]+)", self.log()))[1]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        self.process.kill()
        self.process.wait()

    def log(self):
        return (self.home / "log").read_text()

    def push(self, image, name):
        """In Docker's format, as most registries hold. Returns the reference."""
        image.copy_to(f"docker://{self.address}/{name}", "--format=v2s2", "--dest-tls-verify=false",
                      *([f"--dest-creds={self.login}"] if self.login else []))
        return f"{self.address}/{name}"

    def digest(self, reference):
        return digest_of(f"docker://{reference}", "--tls-verify=false",
                         *([f"--creds={self.login}"] if self.login else []))

    def blob(self, digest):
        hex = digest.removeprefix("sha256:")
        return self.home / "data/docker/registry/v2/blobs/sha256" / hex[:2] / hex / "data"

    def downloads(self, digest):
        return len(re.findall(f'"GET /v2/[^ ]*/blobs/{digest} ', self.log()))


def forget(voidseal, folder_or_address):
    """Takes a test's images out of the cache that tests share."""
    voidseal.prefix = []
    for image in voidseal.json("image", "list"):
        if str(folder_or_address) in image.get("base", ""):
            voidseal("image", "rm", image["id"])
