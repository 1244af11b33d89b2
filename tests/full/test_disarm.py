"""Legacy text, pictures, PDFs, archives, mail and YARA rules, on the media image."""
import gzip
import json
import struct
import subprocess
import zipfile
import zlib

import pytest

from harness import Voidseal
from quarantined import Forger, fates, landed, poppler, sha256, words_of, write_files
from received import HEIF_PICTURES, RUSSIAN, TABLES, legacy_zip, letter, outlook_message
from specimens import PAYLOAD, pdf, png, program, read_png, tgz_of, zip_of

PIXELS = bytes(range(240)) * 2
PICTURE = png(16, 10, PIXELS)
BARE_CHUNKS = {b"IHDR", b"IDAT", b"IEND"}


@pytest.fixture(scope="module", autouse=True)
def media_image(tmp_path_factory):
    folder = tmp_path_factory.mktemp("media")
    result = Voidseal(folder / "home")("disarm", *write_files(folder, {"a.png": PICTURE}),
                                       timeout=1800)
    assert result.returncode == 0, result.err


def reasons(entries):
    return {entry["path"]: entry["reason"] for entry in entries if entry["reason"]}


def with_size(picture, width, height):
    header = b"IHDR" + struct.pack(">II", width, height) + picture[24:29]
    return picture[:12] + header + struct.pack(">I", zlib.crc32(header)) + picture[33:]


def ink_on_first_page(document):
    pixels = poppler("pdftoppm", "-gray", "-r", 150, "-l", 1, document)
    return {at for at, brightness in enumerate(pixels) if brightness < 128}


def test_hostile_files_come_out_inert_or_held_and_cost_the_others_nothing(voidseal, tmp_path):
    sheet = "/MediaBox [0 0 612 792]"
    armed = pdf([["Café prices rose by 5%"], [], ["written sideways"]], True,
                [sheet, "/MediaBox [0 0 2400 300]", sheet + " /Rotate 90"])
    nested = b"bottom"
    for level in range(4):
        nested = zip_of({f"{level}.zip": nested})
    stored = zip_of({"good.txt": b"good", "bad.txt": b"to be spoiled"}, zipfile.ZIP_STORED)
    write_files(tmp_path / "in", {
        "armed.pdf": armed, "broken.pdf": b"%PDF-1.4 and no more", "trailer.txt": PICTURE + PAYLOAD,
        "huge.png": with_size(PICTURE, 20000, 20000), "bomb.zip": zip_of({"a": bytes(40 << 20)}),
        "bomb.gz": gzip.compress(b"a" * (33 << 20)), "nested.zip": nested,
        "spoiled.zip": stored.replace(b"to be", b"it is"),
        "pack.tgz": tgz_of({"../../up.sh": b"\x1b[2J", "bin/elf.txt": program(), "t.csv": b"=A1",
                            "alpha.png": png(12, 10, PIXELS, 6)}, [("link", "/etc/passwd")])})
    assert b"app.alert" in poppler("pdfinfo", "-js", tmp_path / "in/armed.pdf")
    assert b"payload.bin" in poppler("pdfdetach", "-list", tmp_path / "in/armed.pdf")

    result = voidseal.shell("cp /in/in/* /out", "--tier", 2, "--in", "in", "--out", "out")
    assert result.returncode == 0, result.err
    files, held = landed(tmp_path / "out"), reasons(result.report["held"])
    expected = {"broken.pdf": "damaged", "huge.png": "pixels", "bomb.zip": "unpacks to too many",
                "bomb.gz": "unpacks to too many", "nested.zip/3.zip/2.zip/1.zip": "nested",
                "spoiled.zip/bad.txt": "damaged", "pack.tgz/bin/elf.txt": "program",
                "pack.tgz/link": "link"}
    assert held.keys() == expected.keys()
    assert all(expected[path] in held[path] for path in held), held
    assert not any(PAYLOAD in content for content in files.values())
    assert read_png(files.pop("trailer.txt.png")) == (BARE_CHUNKS, (16, 10), PIXELS)
    assert read_png(files.pop("pack.tgz/alpha.png")) == (BARE_CHUNKS, (12, 10), PIXELS)
    rebuilt = files.pop("armed.pdf")
    assert {entry["path"]: entry.get("note") for entry in result.report["artifacts"]
            }["armed.pdf"] == "without its 1 attachment"
    assert files == {"pack.tgz/_/_/up.sh.txt": b"\\x1b[2J", "pack.tgz/t.csv": b"'=A1",
                     "spoiled.zip/good.txt": b"good"}

    document = tmp_path / "out/armed.pdf"
    assert b"/JavaScript" not in rebuilt and b"/EmbeddedFile" not in rebuilt
    assert poppler("pdfdetach", "-list", document).startswith(b"0 embedded")
    assert [page.split() for page in poppler("pdftotext", document, "-").decode().split("\f")] == [
        "Café prices rose by 5%".split(), [], ["written", "sideways"], []]
    ours, theirs = map(ink_on_first_page, (document, tmp_path / "in/armed.pdf"))
    assert len(ours & theirs) > 0.8 * len(ours | theirs)

    released = voidseal("quarantine", "release", "last", sha256(program()), "--out", "raw")
    assert released.returncode == 0, released.err
    assert landed(tmp_path / "raw") == {"elf.txt.untrusted": program()}
    voidseal.assert_clean()


def media_packages(voidseal):
    packages = min((image["packages"] for image in voidseal.json("image", "list")
                    if "uchardet" in image["packages"]), key=len)
    return [f"--package={name}" for name in packages]


def test_other_picture_formats_and_scans(voidseal, tmp_path):
    for name, data in HEIF_PICTURES.items():
        (tmp_path / name).write_bytes(data)
    result = voidseal.shell("""cd /out; make() { gm convert -size 16x8 xc:red "$@"; }
        make a.gif; make a.bmp; make a.webp; make -colorspace CMYK cmyk.jpg; make a.ppm
        make -orient RightTop turned.tif; make xc:blue scan.tif; make -monochrome fax.tif
        echo '<svg xmlns="http://www.w3.org/2000/svg" width="16" height="8">
              <circle r="99" fill="red"/></svg>' >a.svg
        python3 -c 'from PIL import Image
red, blue = (Image.new("RGB", (16, 8), colour) for colour in ("red", "blue"))
red.save("moving.webp", save_all=True, append_images=[blue])
exif = Image.Exif(); exif[0x112] = 6; red.save("turned.webp", exif=exif)'
        cp /in/a.heic /in/a.avif .""", "--in=a.heic", "--in=a.avif",
                            "--tier", 2, "--out", "out", *media_packages(voidseal), timeout=1200)
    assert result.returncode == 0 and result.report["held"] == [], result.err
    files = landed(tmp_path / "out")
    assert {entry["path"]: entry["note"] for entry in result.report["artifacts"]
            if "note" in entry} == {"moving.webp.png": "only its first frame"}
    sizes = {"turned.tif": (8, 16), "turned.webp": (8, 16),
             "a.heic": (128, 64), "a.avif": (128, 64)}
    for name in ("a.gif", "a.bmp", "a.webp", "cmyk.jpg", "a.ppm", "a.svg", "moving.webp", *sizes):
        _, size, pixels = read_png(files[name + ".png"])
        assert size == sizes.get(name, (16, 8)), name
        assert pixels[0] > 240 and max(pixels[1:3]) < 16, name
    assert set(read_png(files["fax.tif.png"])[2]) == {0}
    assert poppler("pdfimages", "-list", tmp_path / "out/scan.tif.pdf").count(b" rgb ") == 2


NAMES = ["Договор аренды.txt", "Счёт.txt", "Протокол собрания жильцов.txt"]


def test_legacy_text_and_names_come_out_readable_and_a_guess_is_named(voidseal, tmp_path):
    tables = {f"{encoding}.csv": text for encoding, text in TABLES.items()}
    files = write_files(tmp_path, {
        **{name: text.encode(name[:-4]) for name, text in tables.items()},
        "names.zip": legacy_zip("cp866", NAMES), "unmarked.txt": RUSSIAN.encode("utf-16-le")})
    result = voidseal("disarm", *files)

    assert landed(tmp_path / "disarmed") == {
        **{name: text.encode() for name, text in tables.items()},
        **{f"names.zip/{name}": b"content" for name in NAMES}}, result.out + result.err
    assert "koi8-r.csv (its encoding was guessed as KOI8-R)" in result.out
    assert "Счёт.txt (its name's encoding was guessed as IBM866)" in result.out
    assert result.out.count("guessed") == len(tables) + len(NAMES)
    assert result.returncode == 1 and "such as UTF-16, needs disarm --encoding" in result.out


def test_mail_comes_out_as_its_text_and_its_attachments(voidseal, tmp_path):
    mailbox = (b"From zoe@example.com Fri May  1 10:00:00 2026\n" + letter() + b"\n") * 2
    files = write_files(tmp_path, {"a.eml": letter(), "b.mbox": mailbox,
                                   "c.msg": outlook_message()})
    result = voidseal("disarm", *files, timeout=1200)
    out = tmp_path / "disarmed"

    assert result.returncode == 0, result.out + result.err
    for folder in ("a.eml", "b.mbox/1", "b.mbox/2", "c.msg"):
        text = (out / folder / "message.txt").read_text()
        assert "Subject: Счёт за май\n" in text and "\nСчёт приложен." in text
        assert "Zoë <zoe@example.com>" in text
        assert words_of(out / folder / "счёт.pdf") == "Amount due 77"
    assert "(https://example.com/pay)" in (out / "a.eml/message-html.txt").read_text()
    assert (out / "a.eml/short.csv").read_text() == "имя\n"
    assert "first note" in (out / "c.msg/Earlier/message.txt").read_text()


def test_a_password_and_encodings_can_be_given(voidseal, tmp_path):
    password = "correct horse battery staple, and more than 32 letters"
    write_files(tmp_path, {"plain.pdf": pdf([["Amount due 77"]]), "note.txt": b"hidden",
                           "password": f"\ufeff{password}\r\n".encode()})
    made = voidseal.shell(f"""qpdf --encrypt '{password}' x 256 -- /in/plain.pdf /out/right.pdf
                              qpdf --encrypt other x 256 -- /in/plain.pdf /out/wrong.pdf""",
                          "--in", "plain.pdf", "--out", "in", *media_packages(voidseal))
    assert made.returncode == 0, made.err
    for name, key in (("right", password), ("wrong", "other")):
        subprocess.run(["zip", "-qP", key, f"in/{name}.zip", "note.txt"], cwd=tmp_path, check=True)
    write_files(tmp_path / "in", {"short.csv": "да".encode("cp1251"), "utf8.txt": "да".encode(),
                                  "invalid.txt": b"\x98", "a.zip": legacy_zip("cp866", ["да.txt"])})

    files = fates(voidseal("disarm", *(tmp_path / "in").iterdir(), "--password-file", "password",
                           "--encoding", "cp1251", "--name-encoding", "cp866", "--json"))
    results, held = landed(tmp_path / "disarmed"), reasons(files.values())
    assert held.keys() == {"wrong.pdf", "wrong.zip/note.txt", "invalid.txt"}, held
    assert "given is wrong" in held["wrong.pdf"] and "not valid cp1251" in held["invalid.txt"]
    assert results.pop("right.pdf") and not any(file["note"] for file in files.values())
    assert words_of(tmp_path / "disarmed/right.pdf") == "Amount due 77"
    assert results == {"right.zip/note.txt": b"hidden", "short.csv": "да".encode(),
                       "utf8.txt": "да".encode(), "a.zip/да.txt": b"content"}


def test_yara_rules_hold_what_matches_even_inside_an_archive(voidseal, tmp_path):
    rule = 'rule stand_in { strings: $a = "STAND-IN" condition: $a }\r\n'
    write_files(tmp_path, {"one.yar": rule.encode("utf-16"), "bad.yar": b"\nrule { oops",
                           "two.yar": b"rule stand_in { condition: false }"})
    files = write_files(tmp_path, {"clean.txt": b"clean", "marked.txt": PAYLOAD,
                                   "a.gz": gzip.compress(PAYLOAD * 9)})
    assert b"STAND-IN" not in files[2].read_bytes()

    refused = voidseal.shell("echo ran", "--tier", 2, "--yara", "bad.yar")
    assert (refused.report["outcome"], refused.out) == ("refused", "")
    assert "bad.yar(2)" in refused.err
    result = voidseal("disarm", *files, "--yara", "one.yar", "--yara", "two.yar", "--json")
    assert result.returncode == 1, result.err
    assert landed(tmp_path / "disarmed") == {"clean.txt": b"clean"}
    assert reasons(json.loads(result.out)["files"]) == dict.fromkeys(
        ["marked.txt", "a.gz/a"], "it matches the YARA rules: stand_in")


def test_a_file_that_spoils_its_vm_is_held_and_a_fresh_one_does_the_rest(voidseal, tmp_path):
    # A job is 692 bytes, and 16 for each wanted file. The reply is cut after a picture's size.
    Forger(voidseal).run(
        "[ $(wc -c </in/job) = 724 ] || exec /work/cargo; /work/cargo | head -c 133; yes")
    result = voidseal("disarm", *write_files(tmp_path, {"a.png": PICTURE, "b.png": PICTURE}))
    assert result.returncode == 1
    assert "a.png is held: the quarantine VM's reply was refused" in result.out
    assert list(landed(tmp_path / "disarmed")) == ["b.png"]


def test_a_decoder_that_is_taken_over_reaches_only_its_own_file(voidseal, tmp_path):
    # It answers with one sample for each thing that it tries: y if that worked.
    Forger(voidseal).run(r"""cat >/usr/bin/gm <<'END'
#!/bin/sh
echo 1 1 true
for try in 'grep -q PNG input' 'grep -qs -e neighbour -e sesame /in/outbox /in/job *' \
    ": >/proc/$PPID/fd/1" "kill -0 $PPID"
do sh -c "$try" && printf y || printf n; done
END
exec /work/cargo""")
    *files, password = write_files(tmp_path, {"a.png": PICTURE, "b.txt": b"neighbour",
                                              "password": b"sesame"})
    result = voidseal("disarm", *files, "--password-file", password)
    assert result.returncode == 0, result.err
    assert read_png(landed(tmp_path / "disarmed")["a.png"])[2] == b"ynnn"
