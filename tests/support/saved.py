"""A sandbox with something in its memory, for the tests of suspend, snapshot and fork."""
from harness import wait_for

SMALL = ["--memory", "512M", "--cpus", "1"]
# Its count and its name are only in its memory. It tells them to whoever writes to /dev/shm/ask.
# The pipes are in memory too, so that after a boot nobody waits at those of the last life.
COUNTER = """rm -f /dev/shm/ask /dev/shm/answer; mkfifo /dev/shm/ask /dev/shm/answer
name=$(cat /proc/sys/kernel/random/uuid); n=0; echo started
while read _ </dev/shm/ask; do n=$((n + 1)); echo counted $n
echo $name $n >/dev/shm/answer; done"""
ASK = "echo >/dev/shm/ask; cat /dev/shm/answer"


def start_counter(voidseal, *options, **keywords):
    run = voidseal.detach(*SMALL, *options, "--", "sh", "-c", COUNTER, **keywords)
    await_start(voidseal, run)
    return run


def await_start(voidseal, run, times=1):
    wait_for(lambda: voidseal("logs", run).out.count("started") >= times, 600, 0.1)


def count(voidseal, run):
    """(the counter's name, its next number)"""
    name, number = voidseal.inside(run, ASK).split()
    return name, int(number)


def succeed(voidseal, *args, **options):
    result = voidseal(*args, **options)
    assert result.returncode == 0, result.err
    return result


def refusal(voidseal, *args, **options):
    result = voidseal(*args, **options)
    assert result.returncode == 125, result.out + result.err
    return result.err


def statuses(voidseal):
    return {run["id"]: run["status"] for run in voidseal.json("ps")}


def saved_file(voidseal, run, name):
    return voidseal.home / "state/runs" / run / "saved" / name
