"""A fault at each event of a suspension, a resume, a snapshot and a fork. Each test prints its
counts."""
import functools
import re

import pytest

from aftermath import FINISHED, WORK, get_result, settle, succeed
from injection import Scenario, is_ours
from saved import ASK, COUNTER, SMALL


def is_any(_):
    return True


def is_fallible(pattern):
    return is_ours(pattern) and pattern.split()[1] != "remove"


class Saving(Scenario):
    """A detached run does its work, meets `verb`, is resumed if need be, and is stopped."""
    SCRIPT = """"$0" --detach --name r {small} --workspace project -- sh -c "$1" &&
        "$0" exec r -- sh -c "until [ -p /dev/shm/answer ]; do sleep .1; done; $2; $3" || exit
        {before}; touch fault-from; "$0" {verb}; echo status=$?; touch fault-to
        "$0" exec r -- true || until "$0" resume r 2>said || ! grep -q 'is running' said; do :; done
        "$0" exec r -- timeout 300 sh -c "until [ -p /dev/shm/answer ]; do sleep .1; done; $3"
        "$0" stop --all"""

    def __init__(self, folder, verb, before=":"):
        self.verb = verb
        self.script = self.SCRIPT.format(small=" ".join(SMALL), verb=verb, before=before)
        super().__init__(folder, " ".join([*SMALL, "--workspace project"]))

    def perform(self, voidseal):
        voidseal.prefix += ["/bin/sh", "-c", self.script]
        return voidseal(COUNTER, WORK, ASK)

    def window(self):
        return slice(*(next(at for at, event in enumerate(self.events) if event.endswith(mark))
                       for mark in ("fault-from", "fault-to")))

    def judge(self, voidseal, status, out, err, kills=False, outlived=False):
        # Some events come by the clock, so the fault may fall on another verb.
        log = (voidseal.home.parent / "log").read_text()
        within = log.partition("fault-from")[2].partition("fault-to")[0]
        if "injected" in log and "injected" not in within:
            for snapshot in voidseal.json("snapshot", "list"):
                succeed(voidseal, "snapshot", "rm", snapshot["name"])
            settle(voidseal, FINISHED in out)
            return "not reached"

        assert FINISHED in out and status == 0, out + err
        first, second = re.findall(r"^([0-9a-f-]{36}) (\d+)$", out, re.M)
        has_memory = second == (first[0], "2")
        done = "status=0" in out
        # A paused guest goes on only if the gate passes it, and it can be continued.
        is_stuck = re.search(r"request (inspect|resume)\ninjected", log)
        may_boot = kills or (not done and (is_stuck or self.verb.startswith("resume")))
        assert has_memory or may_boot, out + err

        snapshots = voidseal.json("snapshot", "list")
        assert snapshots or not (done and self.verb.startswith("snapshot")), out + err
        if snapshots:
            clone = voidseal.shell(f"cat /out/work.txt; {ASK}", "--from", "s")
            assert clone.out == f"the whole result\n{first[0]} 2\n", clone.err
            succeed(voidseal, "rm", clone.report["id"])
            succeed(voidseal, "snapshot", "rm", "s")
        if done and self.verb.startswith("fork"):
            [clone] = [run for run in voidseal.json("ps", "--all")
                       if f"{run['id']}\nstatus=0" in out]
            assert get_result(voidseal, clone) == "delivered" or kills
        assert settle(voidseal, True) == "delivered"
        assert not list(voidseal.home.glob("state/snapshots/.draft-*"))
        return "with its memory" if has_memory else "booted on its disk"


VERBS = {"suspend": ["suspend r"], "snapshot": ["snapshot r --name s"], "fork": ["fork r"],
         "resume": ["resume r", '"$0" suspend r']}


@pytest.fixture(scope="module")
def scenarios(tmp_path_factory):
    return functools.cache(lambda name: Saving(tmp_path_factory.mktemp(name), *VERBS[name]))


@pytest.mark.parametrize("action, events", [("kill", is_any), ("fail", is_fallible)])
@pytest.mark.parametrize("name", VERBS)
def test_a_fault_at_each_event(request, scenarios, name, action, events):
    print(f"\n{request.node.name}", dict(scenarios(name).inject(action, events, at_once=2)))
