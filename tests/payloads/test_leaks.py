"""The sinkhole's search for decoys, on bytes alone."""
import base64
import gzip
import importlib.util
import io
import random
import urllib.parse
import zipfile
import zlib

from harness import ROOT

spec = importlib.util.spec_from_file_location("leaks", ROOT / "guest/sinkhole/leaks.py")
leaks = importlib.util.module_from_spec(spec)
spec.loader.exec_module(leaks)
MARK, OTHER = b"MADEUPMARK234567", b"ANOTHERMARK23456"


def zipped(data):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a", data)
    return file.getvalue()


ENCODERS = [base64.b64encode, base64.urlsafe_b64encode, base64.encodebytes, base64.b16encode,
            gzip.compress, zlib.compress, zipped]


def test_a_mark_is_found_through_any_three_encodings_and_no_other_is():
    dice = random.Random(25)
    for _ in range(300):
        data = b"key = " * dice.randrange(40) + MARK + dice.randbytes(dice.randrange(60))
        steps = dice.choices(ENCODERS, k=dice.randrange(4))
        for encode in steps:
            data = b"x" * dice.randrange(4) + b'{"a": "' + encode(data) + b'"}'
        if dice.randrange(2):
            data = urllib.parse.quote_from_bytes(data).encode()
        assert list(leaks.search(b"POST / HTTP/1.1\r\n\r\n" + data, [MARK, OTHER])) == [MARK], steps


def test_damage_and_bombs_raise_nothing():
    dice = random.Random(25)
    whole = zipped(gzip.compress(base64.b64encode(dice.randbytes(300))))
    for _ in range(300):
        damaged = bytearray(whole[:dice.randrange(1, len(whole))])
        damaged[dice.randrange(len(damaged))] = dice.randrange(256)
        assert leaks.search(bytes(damaged), [MARK]) == {}
    assert leaks.search(gzip.compress(bytes(20 << 20)) * 100 + MARK, [MARK]) == {MARK: "plain"}


def test_names_are_joined_without_their_counters_and_common_labels():
    text = base64.b16encode(gzip.compress(MARK * 9))
    names = [b"%d.%s.up.a.example" % (at, text[at:at + 30]) for at in range(0, len(text), 30)]
    (domain, data), = leaks.join_questions([*names, b"b.example"])
    assert (domain, leaks.search(data, [MARK])) == (b"a.example", {MARK: "gzip, hex"})
