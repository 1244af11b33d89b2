"""Inputs that once broke a parser, for each target: what went wrong, the verdict and the bytes."""
FINDINGS = {
    "compare": {
        "a-reading-with-as-many-words-was-not-searched": ("accepted", b"3,403:04"),
    },
    "git": {
        "many-ids-leaked-the-table-that-interned-them":
            ("accepted", b"".join(b"100644 a\0%020d" % number for number in range(5000))),
    },
    "terminal": {
        "a-dropped-key-mode-was-replayed-on-attach": ("refused", b"\33[>1;2m"),
    },
}
