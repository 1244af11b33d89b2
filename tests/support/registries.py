"""Fills a test network's /files/ as a Go proxy, a cargo registry, Maven's or a conda channel."""
import hashlib
import io
import json
import subprocess
import tarfile
import zipfile
from pathlib import Path

MIRROR = "https://mirror.example.com/files/"


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())


def write_tree(folder, files):
    for name, content in files.items():
        write(folder / name, content)


def read_tree(folder):
    return {str(path.relative_to(folder)): path.read_bytes()
            for path in sorted(Path(folder).rglob("*")) if path.is_file()}


def make_zip(files):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name, content in files.items():
            member = zipfile.ZipInfo(name)
            member.external_attr = 0o100755 << 16
            archive.writestr(member, content)
    return data.getvalue()


def make_tar(files, compression="", mode=0o644):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode=f"w:{compression}") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(content), mode
            archive.addfile(member, io.BytesIO(content))
    return data.getvalue()


def publish_module(root, module, version, files):
    write_tree(root / "go" / module / "@v", {
        "list": version + "\n", f"{version}.info": json.dumps({"Version": version}),
        f"{version}.mod": files["go.mod"],
        f"{version}.zip": make_zip({f"{module}@{version}/{name}": content
                                    for name, content in files.items()})})


def publish_crate(root, name, version, files):
    """One with a name of four letters or more, and no dependency."""
    crate = make_tar({f"{name}-{version}/{path}": content for path, content in files.items()}, "gz")
    write_tree(root / "cargo", {
        "config.json": json.dumps({"dl": MIRROR + "cargo/crates"}),
        f"crates/{name}/{version}/download": crate,
        f"{name[:2]}/{name[2:4]}/{name}": json.dumps(
            {"name": name, "vers": version, "deps": [], "features": {}, "yanked": False,
             "cksum": hashlib.sha256(crate).hexdigest()})})


def publish_conda(root, name, version, files, depends=(), suffix=".conda"):
    """Returns the package's path."""
    stem, folder = f"{name}-{version}-0", root / "conda-forge/linux-64"
    if suffix == ".conda":
        packed = subprocess.run(["zstd"], input=make_tar(files, mode=0o755), check=True,
                                stdout=subprocess.PIPE).stdout
        content = make_zip({"metadata.json": "{}", f"pkg-{stem}.tar.zst": packed})
    else:
        content = make_tar(files, "bz2", 0o755)
    write(folder / (stem + suffix), content)
    index = folder / "repodata.json"
    records = json.loads(index.read_text()) if index.exists() else {}
    section = "packages.conda" if suffix == ".conda" else "packages"
    records.setdefault(section, {})[stem + suffix] = {
        "name": name, "version": version, "build": "0", "build_number": 0, "subdir": "linux-64",
        "depends": list(depends), "size": len(content),
        "sha256": hashlib.sha256(content).hexdigest()}
    write(index, json.dumps(records))
    write(root / "conda-forge/noarch/repodata.json", "{}")
    return folder / (stem + suffix)


def point_tools_at_mirror(home):
    """Sets each tool as its user would. None need be installed."""
    write_tree(Path(home), {
        ".config/go/env": f"GOPROXY={MIRROR}go\nGOSUMDB=off\n",
        ".cargo/config.toml": '[source.crates-io]\nreplace-with = "ours"\n'
                              f'[source.ours]\nregistry = "sparse+{MIRROR}cargo/"\n',
        ".config/uv/uv.toml": f'[[index]]\nurl = "{MIRROR}simple"\ndefault = true\n',
        ".m2/settings.xml": '<settings xmlns="http://maven.apache.org/SETTINGS/1.0.0"><mirrors>'
                            f"<mirror><id>ours</id><mirrorOf>*</mirrorOf><url>{MIRROR}maven</url>"
                            "</mirror></mirrors></settings>"})
