"""The host's side of the chatgpt pack, when Codex cannot refresh the token."""
import json
import subprocess

import pytest

from chatgpt_login import make_token
from harness import ROOT

BROKEN = {"absent": None, "silent": "exit 1", "garbled": "echo no JSON; cat >/dev/null"}


def ask_for_token(folder, script, seconds):
    token = make_token(seconds)
    (folder / "auth.json").write_text(json.dumps({"tokens": {"access_token": token}}))
    if script:
        (folder / "codex").write_text(f"#!/bin/sh\n{script}\n")
        (folder / "codex").chmod(0o755)
    return token, subprocess.run(
        [ROOT / "profiles/packs/chatgpt/host/login.py", "print", "access_token", folder,
         folder / "codex"], env={"PATH": "/usr/bin:/bin"}, capture_output=True, text=True)


@pytest.mark.parametrize("codex", BROKEN)
def test_a_token_serves_until_it_expires(tmp_path, codex):
    token, result = ask_for_token(tmp_path, BROKEN[codex], 300)
    assert (result.returncode, result.stdout) == (0, token), result.stderr

    _, result = ask_for_token(tmp_path, BROKEN[codex], -1)
    assert (result.returncode, result.stdout) == (1, "")
    assert "could not refresh" in result.stderr and "pack login chatgpt" in result.stderr
