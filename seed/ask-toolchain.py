"""Prints where this host's go, cargo, Maven or uv downloads from, as JSON.

Usage: ask-toolchain.py go|cargo|maven|uv

"setting" is a configuration file for the guest's tool, and "hosts" are what it will read. This
follows the tools' own files and variables, so the tools need not be installed.
"""
import configparser
import json
import os
import re
import sys
import tomllib
from pathlib import Path
from typing import Any, NoReturn
from xml.etree import ElementTree

HOME = Path.home()
CONFIG = Path(os.environ.get("XDG_CONFIG_HOME") or HOME / ".config")
SYSTEM_CONFIGS = [Path(folder)
                  for folder in (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":")
                  if folder.startswith("/")] + [Path("/etc")]
ADDRESS = re.compile(r"(https?://)(?:[^/]*@)?([^/?#@\s]+)([^?#\s]*)\S*")
# Registries whose files lie elsewhere.
COMPANIONS = {
    "proxy.golang.org": "storage.googleapis.com/proxy-golang-org-prod",
    "index.crates.io": "static.crates.io",
    "repo.maven.apache.org": "repo1.maven.org",
    "pypi.org": "files.pythonhosted.org",
}

hosts: list[str] = []


def unreachable(what: str, advice: str = "serve it over HTTP, or take it out") -> NoReturn:
    """To go on without it would have its private names asked of the public registry."""
    sys.exit(f"{what} is not an http or https address, so a guest cannot use it; {advice}")


def take(address: str, what: str) -> str:
    """Notes the host, and returns the address without credentials."""
    scheme, host, path = (ADDRESS.fullmatch(address.strip()) or unreachable(what)).groups()
    hosts.extend(filter(None, [host, COMPANIONS.get(host)]))
    return scheme + host + path


def read_text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig") if path.is_file() else ""
    except (OSError, UnicodeError) as failure:
        sys.exit(f"cannot read {path} as UTF-8: {failure}")


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as failure:
        sys.exit(f"{path}: {failure}")


def toml_table(header: str, values: dict[str, Any]) -> str:
    return header + "\n" + "".join(f"{key} = {json.dumps(value, ensure_ascii=False)}\n"
                                   for key, value in values.items())


def ask_go() -> str:
    lines = read_text(Path(os.environ.get("GOENV") or CONFIG / "go/env")).splitlines()
    saved = dict(line.split("=", 1) for line in lines if "=" in line)
    settings = {"GOPROXY": "https://proxy.golang.org,direct", "GOSUMDB": "sum.golang.org"}
    for name in ("GOPROXY", "GOSUMDB", "GONOSUMDB", "GONOPROXY", "GOPRIVATE"):
        if value := os.environ.get(name) or saved.get(name):
            settings[name] = value.strip()

    def proxy(entry: re.Match[str]) -> str:
        word = entry[0].strip()
        if word in ("direct", "off", ""):
            return word
        return take(word if ":/" in word or word[0] == "/" else f"https://{word}",
                    "an entry of GOPROXY")

    settings["GOPROXY"] = re.sub("[^,|]+", proxy, settings["GOPROXY"])
    key, _, address = settings["GOSUMDB"].partition(" ")
    if address:
        settings["GOSUMDB"] = f"{key} {take(address, 'the address in GOSUMDB')}"
    elif key != "off":
        take("https://" + key.partition("+")[0], "GOSUMDB")
    return "".join(f"{name}={value}\n" for name, value in settings.items())


def ask_cargo() -> str:
    home = Path(os.environ.get("CARGO_HOME") or HOME / ".cargo")
    path = home / ("config" if (home / "config").is_file() else "config.toml")
    config = read_toml(path)
    sources = config.get("source", {})
    indexes = {name: entry["index"] for name, entry in config.get("registries", {}).items()
               if "index" in entry}
    for variable, value in os.environ.items():
        if found := re.fullmatch("CARGO_REGISTRIES_(.+)_INDEX", variable):
            name = found[1].lower().replace("_", "-")
            indexes[next((own for own in indexes if own.replace("_", "-") == name), name)] = value

    def sparse(index: str, what: str) -> str:
        if not index.startswith("sparse+"):
            sys.exit(f"{what} is not a sparse registry, which a guest needs; "
                     "give its index as sparse+https://...")
        return "sparse+" + take(index.removeprefix("sparse+"), what)

    trail = ["crates-io"]
    while following := sources.get(trail[-1], {}).get("replace-with"):
        if following in trail:
            sys.exit(f"{path}: the source {following} replaces itself")
        trail.append(following)
    name, text = trail[-1], ""
    if name == "crates-io":
        take("https://index.crates.io/", name)
    else:
        text = toml_table("[source.crates-io]", {"replace-with": name})
        if name in sources or name not in indexes:
            index = sparse(sources.get(name, {}).get("registry", ""), f"{path}: the source {name}")
            text += toml_table(f"[source.{json.dumps(name)}]", {"registry": index})
    # Cargo asks a further registry only for crates that name it, so one may be left out.
    for other, index in indexes.items():
        if index.startswith("sparse+") or other == name:
            text += toml_table(f"[registries.{json.dumps(other)}]",
                               {"index": sparse(index, f"{path}: the registry {other}")})
    return text


def read_maven_settings(path: Path) -> ElementTree.Element:
    try:
        return ElementTree.parse(path).getroot() if path.is_file() else ElementTree.Element("none")
    except (OSError, ElementTree.ParseError) as failure:
        sys.exit(f"{path}: {failure}")


def maven_text(parent: ElementTree.Element, path: str) -> str:
    text = parent.findtext("/".join("{*}" + tag for tag in path.split("/")), "").strip()
    return re.sub(r"\$\{env\.(\w+)\}", lambda name: os.environ.get(name[1], name[0]), text)


def copy_maven_entry(entry: ElementTree.Element, kind: str, into: ElementTree.Element) -> None:
    """Only what says where to download: the rest of the file may hold passwords."""
    copy = ElementTree.SubElement(into, kind)
    for tag in ("id", "mirrorOf"):
        if text := maven_text(entry, tag):
            ElementTree.SubElement(copy, tag).text = text
    ElementTree.SubElement(copy, "url").text = take(
        maven_text(entry, "url"), f"Maven's {kind} {maven_text(entry, 'id')}")
    for tag in ("releases", "snapshots"):
        if text := maven_text(entry, f"{tag}/enabled"):
            ElementTree.SubElement(ElementTree.SubElement(copy, tag), "enabled").text = text


def ask_maven() -> str:
    installed = os.environ.get("MAVEN_HOME") or "/usr/share/maven"
    files = [read_maven_settings(path)
             for path in (HOME / ".m2/settings.xml", Path(installed, "conf/settings.xml"))]
    settings = ElementTree.Element("settings")
    mirrors = ElementTree.SubElement(settings, "mirrors")
    profile = ElementTree.SubElement(ElementTree.SubElement(settings, "profiles"), "profile")
    ElementTree.SubElement(profile, "id").text = "host"
    ElementTree.SubElement(ElementTree.SubElement(settings, "activeProfiles"),
                           "activeProfile").text = "host"
    lists = {kind: ElementTree.SubElement(profile, kind[:-1] + "ies")
             for kind in ("repository", "pluginRepository")}
    active = {(name.text or "").strip()
              for file in files for name in file.iterfind("{*}activeProfiles/*")}
    for file in files:
        for mirror in file.iterfind("{*}mirrors/*"):
            if maven_text(mirror, "blocked") != "true":
                copy_maven_entry(mirror, "mirror", mirrors)
        for own in file.iterfind("{*}profiles/*"):
            if (maven_text(own, "id") in active
                    or maven_text(own, "activation/activeByDefault") == "true"):
                for kind, into in lists.items():
                    for entry in own.iterfind("*/{*}" + kind):
                        copy_maven_entry(entry, kind, into)

    patterns = [{word.strip() for word in maven_text(mirror, "mirrorOf").split(",")}
                for mirror in mirrors]
    if not any(words & {"*", "external:*", "central"} and "!central" not in words
               for words in patterns):
        take("https://repo.maven.apache.org/maven2", "central")
    ElementTree.indent(settings)
    return ElementTree.tostring(settings, "unicode") + "\n"


def pip_files() -> list[Path]:
    """The later ones win."""
    chosen = os.environ.get("PIP_CONFIG_FILE")
    if chosen == os.devnull:
        return []
    system = [*(folder / "pip/pip.conf" for folder in SYSTEM_CONFIGS[:-1]), Path("/etc/pip.conf")]
    if chosen and os.path.exists(chosen):
        return [*system, Path(chosen)]
    return [*system, HOME / ".pip/pip.conf", CONFIG / "pip/pip.conf"]


class PipConfig(configparser.RawConfigParser):
    def optionxform(self, optionstr: str) -> str:
        return optionstr.lower().replace("_", "-").removeprefix("--")


def has_no_index(tool: str, advice: str) -> NoReturn:
    sys.exit(f"{tool} has no-index, and a guest would ask an index for your private names; "
             f"to allow that, {advice}")


def pip_indexes() -> list[dict[str, Any]]:
    config = PipConfig(strict=False)
    for path in pip_files():
        try:
            config.read_string(read_text(path))
        except configparser.Error:
            # The error would quote the line, which may hold a password.
            sys.exit(f"{path} is not an INI file")
    config["variables"] = {name.removeprefix("PIP_"): value for name, value in os.environ.items()
                           if name.startswith("PIP_")}
    settings = {key: value for section in ("global", "install", "variables")
                if section in config for key, value in config[section].items() if value}
    if settings.get("no-index", "0").lower() not in ("0", "n", "no", "f", "false", "off"):
        has_no_index("pip", "set UV_DEFAULT_INDEX")
    default = settings.get("index-url") or settings.get("pypi-url") or ""
    return [*({"url": url} for url in settings.get("extra-index-url", "").split()),
            *({"url": url, "default": True} for url in default.split())]


def uv_files() -> list[Path]:
    """The earlier ones win."""
    if chosen := os.environ.get("UV_CONFIG_FILE"):
        return [Path(chosen)]
    system = [path for folder in SYSTEM_CONFIGS if (path := folder / "uv/uv.toml").is_file()]
    return [CONFIG / "uv/uv.toml", *system[:1]]


def uv_indexes() -> list[dict[str, Any]]:
    """In uv's order of precedence."""
    indexes: list[dict[str, Any]] = []
    for variable, default in (("UV_INDEX", False), ("UV_EXTRA_INDEX_URL", False),
                              ("UV_DEFAULT_INDEX", True), ("UV_INDEX_URL", True)):
        for word in os.environ.get(variable, "").split():
            named = re.fullmatch(r"([\w.-]+)=(.*)", word)
            indexes.append({"name": named[1], "url": named[2], "default": default} if named
                           else {"url": word, "default": default})
    no_index = None
    for path in uv_files():
        config = read_toml(path)
        indexes += config.get("index", [])
        for table in (config, config.get("pip", {})):
            no_index = table.get("no-index") if no_index is None else no_index
            if no_index:
                has_no_index(str(path), "name another file in UV_CONFIG_FILE")
            indexes += [{"url": url} for url in table.get("extra-index-url", [])]
            if "index-url" in table:
                indexes.append({"url": table["index-url"], "default": True})
    return indexes


def uv_table(index: dict[str, Any]) -> str:
    kept = {key: index[key] for key in ("name", "default", "explicit", "format") if key in index}
    return toml_table("[[index]]", {**kept, "url": take(index["url"], "an index of uv or pip")})


def ask_uv() -> str:
    indexes = [*(uv_indexes() or pip_indexes()),
               {"url": "https://pypi.org/simple", "default": True}]
    extras = [index for index in indexes if not index.get("default")]
    default = next(index for index in indexes if index.get("default"))
    return "".join(map(uv_table, [*extras, default]))


def main() -> None:
    tool = sys.argv[1]
    try:
        setting = {"go": ask_go, "cargo": ask_cargo, "maven": ask_maven, "uv": ask_uv}[tool]()
    except (AttributeError, KeyError, TypeError) as failure:
        sys.exit(f"a key is missing or of the wrong type, which {tool} would refuse too: {failure}")
    json.dump({"setting": setting, "hosts": list(dict.fromkeys(hosts))}, sys.stdout)


if __name__ == "__main__":
    main()
