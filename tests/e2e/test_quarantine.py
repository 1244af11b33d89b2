"""Quarantine on the base image: text, what is held, releases, and VMs that lie."""
import json
import signal
import struct

from arming import arm
from harness import STATES, wait_for
from quarantined import (BYTES, END, FINISHED, PICTURE, TEXT, Forger, file_frame, frame, landed,
                         sha256, write_files)
from specimens import program

GREETING = "naïve “café” €5\r\n"
FINE = frame(END, b"\0")


def test_tier_2_lets_out_inert_text_and_holds_the_rest_until_a_release(voidseal, tmp_path):
    unchanged = {"data.json": b'{"a": -5}\n', "empty.txt": b"",
                 "sub/big.log": "é\n".encode() * 99999}
    zeroes = b"\1" + bytes(300000)
    write_files(tmp_path / "in", {
        **unchanged,
        "utf16.txt": GREETING.encode("utf-16"), "utf32.txt": GREETING.encode("utf-32"),
        "bom.txt": GREETING.encode("utf-8-sig"), "wide.tsv": "😀\t=A1\n".encode("utf-16"),
        "escape.log": b"ok\x1b]0;title\x07\rhidden\n", "sheet.csv": b'-5,+1e3,=A1,"@x"\n',
        "page.html": b"<script>1</script>", "invoice\u202efdp.exe": b"text",
        "run.sh": b"same", "run.sh.txt": b"same", "elf.txt": program(), "zz-zeroes": zeroes})
    result = voidseal.shell("cp -r /in/in/* /out; cd /out; chmod 4755 run.sh; ln -s /etc link; "
                            "mkfifo fifo; exit 3", "--tier", 2, "--in", "in", "--out", "out")
    report = result.report

    assert (result.returncode, report["states"]) == (3, STATES), result.err
    files = landed(tmp_path / "out")
    assert files == {
        **unchanged, **{f"{name}.txt": GREETING.encode() for name in ("utf16", "utf32", "bom")},
        "wide.tsv": "\ufeff😀\t'=A1\n".encode(), "sheet.csv": b"-5,+1e3,'=A1,\"'@x\"\n",
        "escape.log": b"ok\\x1b]0;title\\x07\\x0dhidden\n", "page.html.txt": b"<script>1</script>",
        "invoice_u202efdp.exe.txt": b"text", "run.sh.txt": b"same", "run.sh-2.txt": b"same"}
    assert {entry["path"]: entry["sha256"] for entry in report["artifacts"]} == {
        name: sha256(content) for name, content in files.items()}
    assert {entry["path"]: (entry["sha256"], entry["type"]) for entry in report["held"]} == {
        "elf.txt": (sha256(program()), "elf"), "zz-zeroes": (sha256(zeroes), "unknown"),
        "link": (None, "none"), "fifo": (None, "none")}
    assert "held elf.txt: it is a program" in result.err and "quarantine show" in result.err

    assert "voidseal quarantine retry" in voidseal("recover", "last", "--out", "around").err
    for verb in (["recover", "last", "--out", "around"], ["diff", "last"],
                 ["quarantine", "release", "last", "--out", "around"],
                 ["quarantine", "release", "last", sha256(program())[:63], "--out", "around"],
                 ["quarantine", "release", "last", "0" * 64, "--out", "around"]):
        assert voidseal(*verb).returncode == 125 and not (tmp_path / "around").exists()
    assert voidseal("gc", "--older-than", "1ms").returncode == 0
    assert [(run["id"], run["held"]) for run in voidseal.json("quarantine", "list")] == [
        (report["id"], 4)]

    release = ["quarantine", "release", "last", sha256(program()).upper(), sha256(zeroes), "--out",
               "raw"]
    log = voidseal.home / "state/releases.jsonl"
    log.mkdir()
    assert "logged" in voidseal(*release).err and not (tmp_path / "raw").exists()
    log.rmdir()
    assert voidseal(*release).returncode == 0
    assert landed(tmp_path / "raw") == {"elf.txt.untrusted": program(),
                                        "zz-zeroes.untrusted": zeroes}
    assert "elf.txt (original)" in voidseal("quarantine", "show", "last").out
    assert "with its originals in quarantine" in voidseal("rm", "last").out
    assert {json.loads(line)["sha256"] for line in log.read_text().splitlines()} == {
        sha256(program()), sha256(zeroes)}
    voidseal.assert_clean()


def test_tier_3_lets_nothing_out_but_what_is_released(voidseal, tmp_path):
    arm(voidseal)
    note = sha256(b"note\x1b\n")
    result = voidseal.shell(r"printf 'note\033\n' >/out/a.log; echo other >/out/b.log", "--tier", 3,
                            "--out", "out")
    assert result.returncode == 0 and result.report["artifacts"] == [], result.err
    assert note in [entry["sha256"] for entry in result.report["held"]]
    assert voidseal("quarantine", "retry", "last", "--out", "out").returncode == 0
    assert voidseal("quarantine", "show", "last", note[:8]).out == "note\\x1b\n"
    assert not (tmp_path / "out").exists()

    released = voidseal("quarantine", "release", "last", note, "--disarmed", "--out", "out")
    assert released.returncode == 0, released.err
    assert landed(tmp_path / "out") == {"a.log": b"note\\x1b\n"}
    releases = voidseal.json("quarantine", "show", "last")["releases"]
    assert [(entry["sha256"], entry["form"]) for entry in releases] == [(note, "disarmed")]


def test_a_forged_or_oversized_reply_is_refused_and_nothing_is_lost(voidseal, tmp_path):
    forger = Forger(voidseal)
    head = file_frame(b"a.txt", b"real\n")
    forger.reply(head, frame(TEXT, b"real"), struct.pack("<I", TEXT | 0xffffff << 8))
    result = voidseal.shell("echo real >/out/a.txt; printf '\\177ELF' >/out/b", "--tier", 2,
                            "--out", "out")
    assert result.returncode == 125 and "reply was refused" in result.err
    assert "(frame TEXT)" in result.err
    assert "EXTRACTED" not in result.report["states"] and "quarantine retry" in result.err

    retry = ["quarantine", "retry", "last", "--out", "out"]
    for forgery in ([frame(BYTES, b"real\n"), FINE, frame(FINISHED)],
                    [frame(TEXT, b"\xff"), FINE, frame(FINISHED)],
                    [frame(PICTURE, struct.pack("<4I", 30000, 30000, 4, 0))],
                    [frame(TEXT, b"cut")]):
        forger.reply(head, *forgery)
        assert "reply was refused" in voidseal(*retry).err
    assert not (tmp_path / "out").exists()

    forger.run("sleep 600")
    process = voidseal.start(*retry)
    wait_for(voidseal.volumes)
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 125

    forger.reform()
    assert voidseal(*retry).returncode == 0 and landed(tmp_path / "out") == {"a.txt": b"real\n"}

    forger.reply(b"junk")
    assert voidseal(*retry, "--force").returncode == 125
    files = voidseal.json("quarantine", "show", "last")["files"]
    number = next(file["place"][0] for file in files if file["path"] == "b")
    forger.reply(file_frame(b"b", b"\x7fELF", number), frame(BYTES, b"evil"), FINE, frame(FINISHED))
    swapped = voidseal("quarantine", "release", "last", sha256(b"\x7fELF"), "--out", "raw")
    assert swapped.returncode == 1 and "does not have that hash" in swapped.out
    assert not (tmp_path / "raw").exists() and not (voidseal.home / "state/releases.jsonl").exists()
    voidseal.assert_clean()


def test_a_lying_vm_picks_neither_the_name_nor_the_controls(voidseal, tmp_path):
    Forger(voidseal).reply(
        file_frame(b"../../\x1b.bashrc", b"abc"), frame(TEXT, b"\x1b[2J"), FINE, frame(FINISHED))
    result = voidseal("disarm", *write_files(tmp_path, {"a": b"abc"}))
    assert result.returncode == 0 and "\x1b" not in result.out + result.err
    assert landed(tmp_path / "disarmed") == {"_/_/_x1b.bashrc.txt": b"\\x1b[2J"}


def test_disarm_writes_through_no_link_and_keeps_nothing(voidseal, tmp_path):
    files = write_files(tmp_path, {"a/note.txt": b"one", "b/note.txt": b"two", "id.key": program()})
    write_files(tmp_path, {"out/keep": b"mine", "target": b"mine"})
    (tmp_path / "out/note.txt").symlink_to(tmp_path / "target")
    assert "not empty" in voidseal("disarm", *files, "--out", "out").err
    assert "not a file" in voidseal("disarm", "a").err

    result = voidseal("disarm", *files, "--out", "out", "--force")
    assert result.returncode == 1 and "id.key is held: it is a program" in result.out
    assert landed(tmp_path / "out") == {"keep": b"mine", "note.txt": b"one", "note-2.txt": b"two"}
    assert (tmp_path / "target").read_text() == "mine" and voidseal.json("ps", "--all") == []
    voidseal.assert_clean()


def test_disarm_never_replaces_an_original(voidseal, tmp_path):
    write_files(tmp_path / "mail", {"a.txt": b"\x1b[2J", "b.txt": b"\x1b[2J"})
    (tmp_path / "b.txt").symlink_to("mail/b.txt")
    assert voidseal("disarm", "mail/a.txt", "b.txt", "--out", "mail", "--force").returncode == 0
    assert landed(tmp_path / "mail") == {"a.txt": b"\x1b[2J", "a-2.txt": b"\\x1b[2J",
                                         "b.txt": b"\x1b[2J", "b-2.txt": b"\\x1b[2J"}


def test_disarm_refuses_options_that_it_could_not_honour(voidseal, tmp_path):
    write_files(tmp_path, {"a": b"text", "blank": b"\nsecond", "wide": "word".encode("utf-16")})
    for option, value, words in [
            ("encoding", "klingon", "iconv --list"), ("encoding", "utf-8//IGNORE", "no encoding"),
            ("name-encoding", "", "no encoding"), ("ocr", "English", "such as eng"),
            ("password-file", "absent", "cannot read"), ("password-file", "blank", "empty"),
            ("password-file", "wide", "save the file as UTF-8")]:
        result = voidseal("disarm", "a", f"--{option}", value)
        assert result.returncode == 125 and words in result.err, (option, value, result.err)
    assert not (tmp_path / "disarmed").exists()


def test_originals_are_dropped_when_every_file_came_out_unchanged(voidseal, tmp_path):
    report = voidseal.shell("echo hello >/out/a.txt", "--tier", 2, "--out", "out").report
    assert landed(tmp_path / "out") == {"a.txt": b"hello\n"}
    assert report["outbox"] is None and voidseal.json("quarantine", "list") == []
