#!/usr/bin/python3 -B
"""Runs a dev container's Compose file on the guest's own Docker.

Usage: voidseal-compose --up, which starts the services and runs the create commands; and
voidseal-compose [COMMAND...], which runs a command or a shell in the dev container's service.
"""
import json
import os
import re
import subprocess
import sys
from pathlib import Path, PurePosixPath
from typing import Any

Json = dict[str, Any]

OVERRIDE = Path("/tmp/voidseal-compose.json")
ENTRY = Path("/tmp/voidseal-compose.entry")
WORK = PurePosixPath("/work")
SHELL = ["sh", "-c", "command -v bash >/dev/null && exec bash; exec sh"]
IDLE = ["/bin/sh", "-c", "trap exit TERM; while sleep 1000 & wait $$!; do :; done"]


def run(*argv: str, capture: bool = False) -> str:
    result = subprocess.run(argv, stdout=subprocess.PIPE if capture else None, text=True,
                            check=False)
    if result.returncode:
        sys.exit(result.returncode)
    return result.stdout


def has_workspace(service: Json, folder: PurePosixPath) -> bool:
    """A file that mounts the project's parent expects the project under its name on the host."""
    return any(mount["type"] == "bind" and folder.is_relative_to(mount["target"])
               and (mount["source"] / folder.relative_to(mount["target"])).is_relative_to(WORK)
               for mount in service.get("volumes", []))


def make_override(plan: Json, services: Json) -> Json:
    settings = plan["settings"]
    name, folder = settings["service"], PurePosixPath(settings["workspaceFolder"])
    own: Json = {"volumes": ["/in:/in:ro", "/out:/out"],
                 "environment": {key: value.replace("$", "$$") for key, value
                                 in (settings.get("containerEnv") or {}).items() if value}}
    if folder.name and not has_workspace(services[name], folder):
        own["volumes"].append(f"{WORK}:{settings['workspaceMount']}")
    if settings.get("containerUser"):
        own["user"] = settings["containerUser"]
    if settings.get("overrideCommand"):
        own.update(entrypoint=IDLE, command=[])

    changes = {name: own}
    for wanted, port in plan["ports"]:
        mode = services.get(wanted or name, {}).get("network_mode", "")
        owner = mode.removeprefix("service:") or wanted or name
        taken = {str(each.get("published")) for service in services.values()
                 for each in service.get("ports", [])}
        if owner in services and port not in taken:
            changes.setdefault(owner, {}).setdefault("ports", []).append(f"{port}:{port}")
    return {"services": changes}


def make_entry(plan: Json, container: str) -> list[str]:
    """The options of docker exec for the dev container's user, variables and folder."""
    config = json.loads(run("docker", "inspect", container, capture=True))[0]["Config"]
    label = json.loads((config["Labels"] or {}).get("devcontainer.metadata", "[]"))
    layers = [*(label if isinstance(label, list) else [label]), plan["settings"]]
    inside = dict(entry.partition("=")[::2] for entry in config["Env"] or [])
    # Git refuses a repository that is another user's.
    options = [f"--workdir={plan['settings']['workspaceFolder']}",
               "--env=GIT_CONFIG_PARAMETERS='safe.directory=*'"]

    for layer in layers:
        options += [f"--user={layer['remoteUser']}"] if layer.get("remoteUser") else []
        for key, value in (layer.get("remoteEnv") or {}).items():
            filled = re.sub(r"\$\{containerEnv:([^:}]*):?([^}]*)\}",
                            lambda match: inside.get(match[1], match[2]), value or "")
            options.append(f"--env={key}={filled}")
    return [*options, *(f"--env={key}" for key in plan["variables"] if key != "PATH"), container]


def hand_over(entry: list[str]) -> None:
    """The workspace belongs to the guest's user, whose id the container's may not have."""
    user = run("docker", "exec", *entry, "id", "-u", capture=True).strip()
    if int(user) not in (0, os.getuid()):
        run("chmod", "-R", "go+rwX", str(WORK), "/out")


def start(plan: Json) -> None:
    settings = plan["settings"]
    name = settings["service"]
    compose = ["docker", "compose", "--ansi=never", "--project-name=devcontainer",
               *(f"--file={path}" for path in plan["files"])]
    services = json.loads(run(*compose, "config", "--format=json", capture=True))["services"]
    if name not in services:
        sys.exit(f"the Compose file has no service {name}, only: {', '.join(services)}")
    OVERRIDE.write_text(json.dumps(make_override(plan, services)))
    compose.append(f"--file={OVERRIDE}")

    chosen = settings.get("runServices") or []
    run(*compose, "up", "--detach", "--build", "--force-recreate", "--remove-orphans",
        "--quiet-pull", "--", *([name, *chosen] if chosen else []))
    containers = run(*compose, "ps", "--quiet", name, capture=True).split()
    if not containers:
        sys.exit(f'the service {name} has ended; give it a command such as "sleep infinity"')
    entry = make_entry(plan, containers[0])
    ENTRY.write_text(json.dumps(entry))
    hand_over(entry)
    if plan["script"]:
        run("docker", "exec", *entry, "/bin/sh", "-ec", plan["script"])


def main() -> None:
    if sys.argv[1:] == ["--up"]:
        start(json.loads(os.environ["VOIDSEAL_DEVCONTAINER"]))
    else:
        os.execvp("docker", ["docker", "exec", "-it" if os.isatty(0) else "-i",
                             *json.loads(ENTRY.read_text()), *(sys.argv[1:] or SHELL)])


if __name__ == "__main__":
    main()
