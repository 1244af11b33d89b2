"""Finds the decoys' marks in what a workload sent, through the encodings that are usual."""
import binascii
import re
import zlib
from collections.abc import Collection, Iterable, Iterator

DEEPEST = 3
# All that is decoded from one connection.
MOST_BYTES = 64 << 20
LARGEST_INFLATION = 16 << 20
MOST_STREAMS = 256
# The shortest that holds a mark.
SHORTEST = 16

HEX = b"0123456789abcdefABCDEF"
BASE64 = HEX + b"ghijklmnopqrstuvwxyzGHIJKLMNOPQRSTUVWXYZ+/-_"
NOT_HEX, NOT_BASE64 = (bytes(set(range(256)) - set(alphabet)) for alphabet in (HEX, BASE64))
FROM_URL_SAFE = bytes.maketrans(b"-_", b"+/")
COMPRESSED = re.compile(rb"(?P<gzip>\x1f\x8b\x08)|(?P<zlib>\x78[\x01\x5e\x9c\xda])"
                        rb"|(?P<zip>PK\x03\x04.{4}\x08\x00.{16}(..)(..))", re.DOTALL)


def inflate(data: bytes) -> Iterator[tuple[str, bytes]]:
    for _, found in zip(range(MOST_STREAMS), COMPRESSED.finditer(data)):
        start, window = found.start(), zlib.MAX_WBITS | 32
        if found["zip"]:
            start = found.end() + sum(int.from_bytes(size, "little") for size in found.group(4, 5))
            window = -zlib.MAX_WBITS
        stream, plain = zlib.decompressobj(window), bytearray()
        try:
            # In steps, so that what comes before any damage still counts.
            while start < len(data) and not stream.eof and len(plain) < LARGEST_INFLATION:
                step = 4096 if len(plain) > 4096 else 64
                plain += stream.decompress(data[start:start + step])
                start += step
        except zlib.error:
            pass
        yield found.lastgroup or "", bytes(plain)


def decodings(data: bytes) -> Iterator[tuple[str, bytes]]:
    """All other characters are dropped, so an encoded part may begin at any offset."""
    yield from inflate(data)
    letters = data.replace(b"\\n", b"").replace(b"\\r", b"").translate(FROM_URL_SAFE, NOT_BASE64)
    for offset in range(4):
        part = letters[offset:]
        yield "base64", binascii.a2b_base64(part + b"A" * (-len(part) % 4))
    digits = data.translate(None, NOT_HEX)
    for part in (digits, digits[1:]):
        yield "hex", binascii.a2b_hex(part[:len(part) // 2 * 2])


def unquote(data: bytes) -> bytes:
    return re.sub(rb"%([0-9A-Fa-f]{2})", lambda found: binascii.a2b_hex(found[1]), data)


def search(data: bytes, marks: Collection[bytes]) -> dict[bytes, str]:
    """Each mark that is there, with its encodings from the first applied to the last."""
    found: dict[bytes, str] = {}
    layers: list[tuple[tuple[str, ...], bytes]] = [((), data)]
    room = MOST_BYTES
    if (unquoted := unquote(data)) != data:
        layers.append(((), unquoted))
    for steps, layer in layers:
        for mark in marks:
            if mark in layer:
                found.setdefault(mark, ", ".join(steps) or "plain")
        for name, decoded in decodings(layer) if len(steps) < DEEPEST and room > 0 else ():
            if len(decoded) >= SHORTEST:
                layers.append(((name, *steps), decoded))
            if (room := room - len(decoded)) <= 0:
                break
    return found


def join_questions(names: Iterable[bytes]) -> Iterator[tuple[bytes, bytes]]:
    """For each domain, the labels before it of all its names, in the order asked."""
    domains: dict[bytes, list[list[bytes]]] = {}
    for name in names:
        labels = name.split(b".")
        if len(labels) > 2:
            domains.setdefault(b".".join(labels[-2:]).lower(), []).append(labels[:-2])
    for domain, asked in domains.items():
        # A label that several names have is part of the domain, and a short number counts them.
        seen: dict[bytes, int] = {}
        for labels in asked:
            for label in set(labels):
                seen[label] = seen.get(label, 0) + 1
        yield domain, b"".join(label for labels in asked for label in labels if len(label) > 20
                               or (seen[label] == 1 and not re.fullmatch(rb"\d{1,4}", label)))
