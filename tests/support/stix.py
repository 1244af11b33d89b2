"""Checks a STIX 2.1 bundle with the Security Alliance's library: its types, and its ids."""
import json
import subprocess

from harness import BUILD, ROOT

PREFIX = BUILD / "node"
# The library's File has only the properties that all observables share.
TYPES = {"indicator": "Indicator", "domain-name": "DomainName", "ipv4-addr": "IPv4Addr",
         "ipv6-addr": "IPv6Addr", "url": "Url", "file": "File & {hashes: Partial<stix.Hashes>}"}
CHECK_IDS = """
for (const each of bundle.objects as any[])
    if (each.type != "indicator" && each.id != stix.generateDeterministicId(
            each.type, each.hashes ? {hashes: each.hashes} : {value: each.value}))
        console.log(each.id, "has the wrong id");
"""


def install():
    lines = (ROOT / "mk/packages/node-modules").read_text().splitlines()
    if not (PREFIX / "node_modules/.bin/tsc").exists():
        subprocess.run(["npm", "install", "--ignore-scripts", "--no-audit", "--prefix", PREFIX,
                        *(line for line in lines if not line.startswith("#"))], check=True)


def check_bundle(bundle, folder):
    """The library's complaints."""
    install()
    if not (folder / "node_modules").exists():
        (folder / "node_modules").symlink_to(PREFIX / "node_modules")
    objects = ", ".join(f"{json.dumps(each)} satisfies stix.{TYPES[each['type']]}"
                        for each in bundle["objects"])
    head = json.dumps({key: value for key, value in bundle.items() if key != "objects"})
    (folder / "bundle.mts").write_text(
        'import * as stix from "@security-alliance/stix/2.1";\n'
        f"const objects = [{objects}];\n"
        f"const bundle: stix.StixBundle = {head[:-1]}, objects}};{CHECK_IDS}")
    for argv in (["node_modules/.bin/tsc", "--strict", "--skipLibCheck", "--module", "nodenext",
                  "--target", "es2022", "bundle.mts"], ["node", "bundle.mjs"]):
        result = subprocess.run(argv, cwd=folder, capture_output=True, text=True, timeout=300)
        if result.returncode or result.stdout:
            return f"{argv[0]}: {result.stdout}{result.stderr}"
    return ""
