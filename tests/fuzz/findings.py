"""Inputs that once broke a parser, for each target: what went wrong, the verdict and the bytes."""
FINDINGS = {
    "compare": {
        "a-reading-with-as-many-words-was-not-searched": ("accepted", b"3,403:04"),
    },
    "terminal": {
        "a-dropped-key-mode-was-replayed-on-attach": ("refused", b"\33[>1;2m"),
    },
}
