"""Runs an npm package's code, under the trace: its install scripts, its entry and its commands."""
import contextlib
import shutil
from pathlib import Path

from npm_tree import BUILD_HOOKS, HOUSEKEEPING, MODULES, NpmPlan, read_manifest, section
from subject import Unusable
from summary import Summary

SHELL = Path("/work/script-shell")
ENDINGS = SHELL.with_suffix(".log")
HEADERS = Path("/work/node-headers")


def prepare_steps() -> None:
    shutil.copyfile(Path(__file__).with_name("script_shell.sh"), SHELL)
    SHELL.chmod(0o755)
    ENDINGS.touch()
    # node-gyp would try to download headers, and stop before the commands in a binding.gyp.
    if Path("/usr/include/node/common.gypi").exists():
        HEADERS.symlink_to("/usr")
    else:
        (HEADERS / "include/node").mkdir(parents=True)
        for name in ("common.gypi", "config.gypi"):
            (HEADERS / "include/node" / name).write_text("{}")


def run_scripts(plan: NpmPlan, summary: Summary) -> None:
    env = HOUSEKEEPING | {"npm_config_script_shell": str(SHELL), "npm_config_nodedir": str(HEADERS)}
    builds = []
    for name in plan.checkouts:
        with contextlib.suppress(Unusable):
            scripts = section(read_manifest(MODULES / name), "scripts")
            builds += [(name, hook) for hook in BUILD_HOOKS if hook in scripts]

    summary.step("install", ["npm", "rebuild", "--foreground-scripts"], env=env)
    for name, hook in builds:
        # --ignore-scripts leaves out only the hooks before and after the named one.
        summary.step(f"build {name}", ["npm", "run", "--ignore-scripts", "--prefix", MODULES / name,
                                       hook], env=env)
    for line in ENDINGS.read_text(errors="replace").splitlines():
        status, _, script = line.partition(" ")
        summary.ended(script.replace(" ", " of ", 1), "" if status == "0" else
                      f"exit status {status}")


def exercise_npm(plan: NpmPlan, summary: Summary) -> None:
    home = MODULES / plan.name
    has_entry = read_manifest(home).keys() & {"main", "exports"} or (home / "index.js").exists()
    run_scripts(plan, summary)
    if has_entry:
        summary.step(f"import {plan.name}",
                     ["node", "--eval", "import(process.argv[1])", plan.name])
    summary.try_commands([link for link in sorted(MODULES.glob(".bin/*"))
                          if link.resolve().is_relative_to(home)])
