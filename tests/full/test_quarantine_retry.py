"""A guest that dies before it has packed /out loses nothing, and gains no way around quarantine."""
from quarantined import landed, sha256

DIE = "sync; echo o >/proc/sysrq-trigger; sleep 60"


def test_a_dead_guests_results_come_back_through_quarantine(voidseal, tmp_path):
    died = voidseal.shell(rf"printf '\033' >/out/a.sh; {DIE}", "--tier", 2, "--root")
    assert died.returncode == 125 and "quarantine retry" in died.err
    assert voidseal("recover", "last", "--out", "out").returncode == 125
    assert [run["complete"] for run in voidseal.json("quarantine", "list")] == [False]

    retried = voidseal("quarantine", "retry", "last", "--out", "out")
    assert retried.returncode == 0, retried.err
    assert landed(tmp_path / "out") == {"a.sh.txt": b"\\x1b"}


def test_a_dead_screened_guests_results_wait_for_the_operator(voidseal, tmp_path):
    (tmp_path / "private.yaml").write_text("name: private\ntier: 1\nscreen: true\n")
    died = voidseal.shell(f"echo fine >/out/a; echo someone@example.com >/out/b; {DIE}",
                          "--profile", "private.yaml", "--root")
    assert died.returncode == 125, died.err
    (tmp_path / "private.yaml").write_text("name: private\ntier: 1\n")

    retried = voidseal("quarantine", "retry", "last", "--out", "out")
    assert retried.returncode == 0, retried.err
    assert "came out: 0; held: 2" in retried.err
    shown = voidseal("quarantine", "show", "last", sha256(b"someone@example.com\n"))
    assert (shown.returncode, shown.out) == (125, "") and "screened" in shown.err
    voidseal("quarantine", "release", "last", sha256(b"fine\n"), "--disarmed", "--out", "out")
    assert landed(tmp_path / "out") == {"a.txt": b"fine\n"}
