"""Puts each fuzz target's seeds and findings through it, under ASan and UBSan."""
import subprocess
from pathlib import Path

import pytest

from harness import BUILD
from run import dictionary
from seeds import write_seeds

TARGETS = sorted(path.stem.removeprefix("fuzz_") for path in Path(__file__).parent.glob("fuzz_*.c"))


@pytest.mark.parametrize("target", TARGETS)
def test_seeds_keep_the_invariants_and_their_verdicts(target, tmp_path):
    verdicts = write_seeds(target, tmp_path / "seeds")
    result = subprocess.run([BUILD / "tests" / f"replay-{target}", *verdicts], capture_output=True,
                            text=True, errors="replace", env={"G_DEBUG": "fatal-criticals"})
    found = dict(zip(verdicts, result.stdout.split()))
    assert result.returncode == 0, (list(verdicts)[len(found):][:1], result.stderr)
    assert found == verdicts
    assert set(verdicts.values()) == {"accepted", "refused"}


def test_the_dictionary_has_the_bytes_that_c_gives_a_literal(tmp_path):
    (tmp_path / "parser.c").write_text(r'f("\ufeff", "\xff\n", "\\u0041");')
    assert dictionary([tmp_path / "parser.c"]).split() == [
        r'"\x5c\x75\x30\x30\x34\x31"', r'"\xef\xbb\xbf"', r'"\xff\x0a"']
