"""Runs the steps, and writes the summary as they end, so that a time-out loses none of it."""
import os
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from subject import PROJECT

STEP_SECONDS = 600
MOST_TRIED = 10
MOST_TOLD = 100
PATH = Path("/out/summary.txt")


def one_line(text: object) -> str:
    return " ".join(str(text).replace("\0", " ").split())[:300].encode(errors="replace").decode()


@dataclass
class Summary:
    """Until show(), it keeps what it is told, so that what was not run can come first."""

    notes: list[tuple[str, str]] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)
    all_passed: bool = True
    shown: bool = False

    def show(self) -> None:
        gaps, self.gaps, self.shown = self.gaps, [], True
        for gap in gaps:
            self.tell(gap)
        for label, text in self.notes:
            self.note(label, text)

    def note(self, label: str, text: object) -> None:
        if not self.shown:
            return self.notes.append((label, one_line(text)))
        line = f"{label + ':':<22}{one_line(text)}"
        print(line, flush=True)
        with PATH.open("a") as file:
            file.write(line + "\n")

    def not_run(self, what: str, why: str) -> None:
        """Something that the package manager would have run, and the trace will not show."""
        gap = f"{one_line(what)[:180]} ({one_line(why)})"
        if gap not in self.gaps:
            self.tell(gap)

    def tell(self, gap: str) -> None:
        self.gaps.append(gap)
        if not self.shown:
            return
        self.note("not run", gap)
        # The host reads this command in the trace, where no package can take it back.
        if len(self.gaps) <= MOST_TOLD:
            subprocess.run(["voidseal-unvetted", gap], executable="/usr/bin/true", check=True)

    def ended(self, name: str, failure: str, needed: bool = True) -> None:
        self.note("step", f"{name}: {failure or 'done'}")
        self.all_passed &= not (failure and needed)

    def step(self, name: str, argv: list[str | Path], needed: bool = True,
             env: dict[str, str] | None = None) -> bool:
        try:
            status = subprocess.run(argv, cwd=PROJECT, stdin=subprocess.DEVNULL,
                                    env=os.environ | (env or {}), timeout=STEP_SECONDS).returncode
            failure = f"exit status {status}" if status else ""
        except subprocess.TimeoutExpired:
            failure = f"stopped after {STEP_SECONDS} s"
            self.not_run(f"the rest of the step {name}", failure)
        except OSError as error:
            failure = f"could not start: {error.strerror}"
        self.ended(name, failure, needed)
        return not failure

    def try_commands(self, commands: list[Path]) -> None:
        for command in commands[:MOST_TRIED]:
            self.step(f"{command.name} --help", [command, "--help"], needed=False)
