"""Traces that strain tapline itself: many probes, and stacks from a busy machine."""

import re
from collections.abc import Iterator
from functools import partial

from measure import TREE, Bench, BenchError, Row, Word, duration, speed_up

PROBES = 1000
THREADS = 32
CALLS = 6000
BATCHES = 500


def lost_in(summary: str) -> int:
    if not (match := re.search(r"([\d,]+) lost", summary)):
        raise BenchError(f"no count of losses in:\n{summary}")
    return int(match[1].replace(",", ""))


def many_uprobes(bench: Bench) -> Iterator[Row]:
    functions = (f"__attribute__((noipa)) int f{n}(int *p) {{ return *p + {n}; }}\n" for n in range(PROBES))
    (bench.folder / "many.c").write_text("".join(functions) + "int main(void) { int n = 0; return f0(&n); }\n")
    bench.run("gcc", "-O2", "-g", "-o", "many", "many.c")
    for probe in ("f[0-9]*", "f[0-9]* p[0]"):
        trace: list[Word] = ["trace", "--max-probes", PROBES, "-x", "many", probe, "--", "./many"]
        work = f"Start and end {PROBES:,} probes in a program: `{probe}`"
        ours, *others = bench.in_turns(
            *(partial(bench.run, tool, *trace) for tool in (bench.tapline, bench.release) if tool)
        )
        if not others:
            yield Row(work, "", str(ours), duration(ours.seconds))
        for old in others:
            yield Row(
                work, f"tapline 474d04c: {old}", str(ours), speed_up(old.seconds, ours.seconds), "8 times",
                old.seconds >= 8 * ours.seconds,
            )


def busy_threads(bench: Bench) -> Iterator[Row]:
    bench.run("gcc", "-O2", "-g", "-pthread", "-o", "threads", TREE / "bench/threads.c")
    trace: list[Word] = [bench.tapline, "trace", "-g", "-x", "threads", "work n", "-o", "all.data", "--", "./threads"]
    lost = max(lost_in(bench.run(*trace, THREADS, CALLS).stderr) for _ in range(bench.repeats))
    yield Row(
        f"`-g`, while {THREADS} threads make {THREADS * CALLS:,} hits", "", f"{lost:,} lost", "", "none lost", not lost
    )


def kernel_loop(bench: Bench) -> Iterator[Row]:
    program = bench.folder / "hit-cost"
    bench.run("gcc", "-O2", "-g", "-o", program, TREE / "bench/hit-cost.c")
    trace = f"tapline trace -g -o loop.data 'vfs_write count' -- {program} {BATCHES} 2>&1"
    lost = lost_in(bench.vm("--share", bench.folder, "--timeout", 1800, bench.guest, trace))
    yield Row(
        f"{bench.guest}: `-g`, while a tight loop makes {100 * BATCHES:,} kernel hits", "", f"{lost:,} lost", "",
        "none lost", not lost,
    )
