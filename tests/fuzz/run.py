"""Runs one libFuzzer program, and prints a row of its figures. Usage: PROGRAM SECONDS SOURCE..."""
import json
import os
import re
import resource
import subprocess
import sys
from pathlib import Path

from seeds import write_seeds

LONGEST_WORD = 64
# Longer seeds are cut short here, as they would slow the search. The replay runs them whole.
SMALLEST_LIMIT, LARGEST_LIMIT = 4096, 10000
NOT_LITERALS = re.compile(r"^#include.*|/\*(?s:.*?)\*/|'\\?\"'", re.M)
UNIVERSAL_NAME = re.compile(r"\\\\|\\u([0-9a-fA-F]{4})")


def dictionary(sources):
    """The short string literals of the parser, which are the words that it looks for."""
    words = set()
    for source in sources:
        code = NOT_LITERALS.sub("", Path(source).read_text())
        for literal in re.findall(r'"((?:[^"\\\n]|\\.)+)"', code):
            literal = UNIVERSAL_NAME.sub(lambda name: chr(int(name[1], 16)) if name[1] else name[0],
                                         literal)
            word = literal.encode().decode("unicode_escape").encode("latin-1")
            if word.startswith(b" ") and word.endswith(b" "):
                words.update(word.split())
            elif len(word) <= LONGEST_WORD and word.count(b" ") < 2:
                words.add(word)
    return "".join('"' + "".join(f"\\x{byte:02x}" for byte in word) + '"\n'
                   for word in sorted(words))


def line_coverage(program, folder, sources):
    raw, merged = folder / "coverage.profraw", folder / "coverage.profdata"
    subprocess.run(["llvm-profdata", "merge", "-o", merged, raw], check=True)
    subject = [f"-instr-profile={merged}", program, *sources]
    listing = subprocess.check_output(["llvm-cov", "show", *subject])
    (folder / "coverage.txt").write_bytes(listing)
    summary = subprocess.check_output(["llvm-cov", "export", "-summary-only", *subject])
    return json.loads(summary)["data"][0]["totals"]["lines"]


def main(program, seconds, *sources):
    name = Path(program).name.removeprefix("fuzz-")
    folder = Path("build/fuzz/runs", name).resolve()
    (folder / "corpus").mkdir(parents=True, exist_ok=True)
    seeds = write_seeds(name, folder / "seeds")
    (folder / "dictionary").write_text(dictionary(sources))
    limit = min(LARGEST_LIMIT, max(SMALLEST_LIMIT, *(path.stat().st_size for path in seeds)))
    with open(folder / "log", "w") as log:
        status = subprocess.run(
            [program, f"-max_total_time={seconds}", f"-max_len={limit}", "-timeout=30",
             f"-dict={folder}/dictionary", f"-artifact_prefix={folder}/", "-print_final_stats=1",
             folder / "corpus", folder / "seeds"],
            env={"PATH": os.environ["PATH"], "LLVM_PROFILE_FILE": folder / "coverage.profraw",
                 "TMPDIR": "/dev/shm", "G_SLICE": "always-malloc", "G_DEBUG": "fatal-criticals"},
            stdout=log, stderr=log).returncode
    said = (folder / "log").read_text(errors="replace")
    if status:
        print(*said.splitlines()[-60:], sep="\n")
        sys.exit(f"{name} failed; all that it said is in {folder}/log\n"
                 "  fix the parser, and add the input to tests/fuzz/findings.py")
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    runs, took = re.search(r"^Done (\d+) runs in (\d+) second", said, re.M).groups()
    lines = line_coverage(program, folder, sources)
    print(f"{name}: {took} s, {usage.ru_utime + usage.ru_stime:.0f} CPU s, {int(runs):,} inputs, "
          f"{lines['covered']} of {lines['count']} lines ({lines['percent']:.0f}%)")


if __name__ == "__main__":
    main(*sys.argv[1:])
