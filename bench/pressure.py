"""Traces that strain tapline itself: many probes, and stacks from a busy machine."""

import re
import shutil
import statistics
from collections.abc import Iterator

from bpftrace_peer import figures
from measure import TREE, Bench, BenchError, Row, Word, duration, speed_up

PROBES = 1000
THREADS = 32
CALLS = 6000
BATCHES = 500


def lost_of(hits: int, summary: str) -> int:
    """Counts those that never came, whether or not the summary owns up to them."""
    if not (match := re.search(r"([\d,]+) hits?, ([\d,]+) lost", summary)):
        raise BenchError(f"no count of losses in:\n{summary}")
    seen, lost = (int(number.replace(",", "")) for number in match.groups())
    return max(lost, hits - seen)


def all_but_plugins(_folder: str, names: list[str]) -> list[str]:
    return [name for name in names if not name.endswith(".so")]


def many_uprobes(bench: Bench) -> Iterator[Row]:
    functions = (f"__attribute__((noipa)) int f{n}(int *p) {{ return *p + {n}; }}\n" for n in range(PROBES))
    (bench.folder / "many.c").write_text("".join(functions) + "int main(void) { int n = 0; return f0(&n); }\n")
    bench.run("gcc", "-O2", "-g", "-o", "many", "many.c")
    tools = {"tapline": "tapline"}
    if bench.release:
        shutil.copy(bench.release, bench.folder / "tapline")
        shutil.copytree(bench.release.with_name("plugins"), bench.folder / "plugins", ignore=all_but_plugins)
        tools["release"] = f"{bench.folder}/tapline"
    script = f"cp {bench.folder}/many .\n" + "".join(
        f"/usr/bin/time -o cost -f 'figure {name} %e' {tool} trace --max-probes {PROBES} -x many "
        f"$(seq 0 {PROBES - 1} | sed s/^/f/) -- ./many >log 2>&1; grep -q ' 1 hit' log; cat cost\n"
        for name, tool in tools.items()
    )
    times = {name: statistics.median(found) for name, found in figures(bench, script, list(tools)).items()}
    work, ours = f"{bench.guest}: start and end {PROBES:,} probes in a program", times["tapline"]
    if old := times.get("release"):
        yield Row(
            work, f"tapline 474d04c: {duration(old)}", duration(ours), speed_up(old, ours), "8 times", old >= 8 * ours
        )
    else:
        yield Row(work, "", duration(ours), "")


def busy_threads(bench: Bench) -> Iterator[Row]:
    bench.run("gcc", "-O2", "-g", "-pthread", "-o", "threads", TREE / "bench/threads.c")
    trace: list[Word] = [bench.tapline, "trace", "-g", "-x", "threads", "work n", "-o", "all.data", "--", "./threads"]
    lost = max(lost_of(THREADS * CALLS, bench.run(*trace, THREADS, CALLS).stderr) for _ in range(bench.repeats))
    yield Row(
        f"`-g`, while {THREADS} threads make {THREADS * CALLS:,} hits", "", f"{lost:,} lost", "", "none lost", not lost
    )


def kernel_loop(bench: Bench) -> Iterator[Row]:
    program = bench.folder / "hit-cost"
    bench.run("gcc", "-O2", "-g", "-o", program, TREE / "bench/hit-cost.c")
    trace = f"tapline trace -g -o loop.data 'vfs_write count' -- {program} {BATCHES} 2>&1"
    lost = lost_of(100 * BATCHES, bench.vm("--share", bench.folder, "--timeout", 1800, bench.guest, trace))
    yield Row(
        f"{bench.guest}: `-g`, while a tight loop makes {100 * BATCHES:,} kernel hits", "", f"{lost:,} lost", "",
        "none lost", not lost,
    )
