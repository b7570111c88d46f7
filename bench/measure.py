"""Timing commands, and the rows of the table."""

import os
import shlex
import statistics
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

TREE = Path(__file__).resolve().parents[1]
Word = str | int | Path


class BenchError(Exception):
    """A command failed or gave a wrong answer, so its time means nothing."""


@dataclass(frozen=True)
class Cost:
    seconds: float
    mebibytes: float
    stdout: str = ""
    stderr: str = ""

    def __str__(self) -> str:
        return f"{duration(self.seconds)}, {self.mebibytes:.0f} MiB"


@dataclass(frozen=True)
class Row:
    work: str
    baseline: str
    tapline: str
    result: str
    target: str = ""
    met: bool = True

    def __str__(self) -> str:
        verdict = self.target and f"{self.target}: {'met' if self.met else 'MISSED'}"
        return f"| {self.work} | {self.baseline} | {self.tapline} | {self.result} | {verdict} |"


HEADING = "| Work | Baseline (perf, unless named) | tapline | Result | Target |\n|---|---|---|---|---|"


@dataclass(frozen=True)
class Bench:
    """What every row needs. Commands run in FOLDER, which is their home too, so no user's cache or settings count."""

    tapline: Path
    folder: Path
    events: int
    repeats: int
    guest: str
    release: Path | None

    @property
    def cache(self) -> Path:
        return self.folder / "cache"

    def run(self, *command: Word, discard: bool = False) -> Cost:
        """GNU time reads the peak memory: a child of Python would start with Python's."""
        words = list(map(str, command))
        peak = self.folder / "peak"
        own = {"HOME": self.folder, "XDG_CACHE_HOME": self.cache, "XDG_CONFIG_HOME": self.folder, "DEBUGINFOD_URLS": ""}
        start = time.perf_counter()
        done = subprocess.run(
            ["time", "-f", "%M", "-o", peak, *words], cwd=self.folder, stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL if discard else subprocess.PIPE, stderr=subprocess.PIPE, errors="replace",
            env={**os.environ, **{name: str(value) for name, value in own.items()}},
        )
        seconds = time.perf_counter() - start
        if done.returncode:
            raise BenchError(f"{shlex.join(words)} exited with {done.returncode}:\n{done.stderr}")
        return Cost(seconds, int(peak.read_text()) / 1024, done.stdout or "", done.stderr)

    def in_turns(self, *contenders: Callable[[], Cost]) -> list[Cost]:
        """The median cost of each. They take turns, so that a change in the machine's load hits all alike."""
        rounds = [[contender() for contender in contenders] for _ in range(self.repeats)]
        return [
            Cost(statistics.median(cost.seconds for cost in costs), max(cost.mebibytes for cost in costs))
            for costs in zip(*rounds)
        ]

    def vm(self, *arguments: Word) -> str:
        done = subprocess.run([TREE / "scripts/vm", *map(str, arguments)], stdout=subprocess.PIPE, errors="replace")
        if done.returncode:
            raise BenchError(f"scripts/vm exited with {done.returncode}:\n{done.stdout}")
        return done.stdout.strip()

    def kernel_options(self, guest: str) -> list[str]:
        return ["-k", self.vm("--path", guest, "vmlinux"), "-s", self.vm("--path", guest, "source")]


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 0.1 else f"{seconds * 1000:.1f} ms"


def speed_up(baseline: float, ours: float) -> str:
    return f"{baseline / ours:.1f} times faster" if ours <= baseline else f"{ours / baseline:.2f} times as long"
