"""Recording, printing and replaying the hits of a uprobe in a tight loop."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from measure import TREE, Bench, BenchError, Cost, Row, Word, duration, speed_up

PROBE = "work n size"
FRAME_POINTERS = ("-g", "--stack", "fp")


def program(bench: Bench) -> Path:
    path = bench.folder / "hits"
    if not path.exists():
        bench.run("gcc", "-O2", "-g", "-fno-omit-frame-pointer", "-o", path, TREE / "bench/hits.c")
    return path


@contextmanager
def perf_event(bench: Bench) -> Iterator[str]:
    event = f"bench{os.getpid()}:work"
    bench.run("perf", "probe", "-x", program(bench), "-a", f"{event}={PROBE}")
    try:
        yield event
    finally:
        bench.run("perf", "probe", "-d", event)


def fresh(bench: Bench, name: str) -> Path:
    """Otherwise a recorder would keep the last round's file as well."""
    path = bench.folder / name
    path.unlink(missing_ok=True)
    return path


def perf_record(bench: Bench, event: str, *options: Word) -> Cost:
    output = fresh(bench, "perf.data")
    return bench.run("perf", "record", "-e", event, *options, "-o", output, "--", program(bench), bench.events)


def trace(bench: Bench, output: str, *options: Word) -> Cost:
    path = program(bench)
    return bench.run(
        bench.tapline, "trace", "-x", path, PROBE, *options, "-o", fresh(bench, output), "--", path, bench.events
    )


def report(bench: Bench, recording: str) -> Cost:
    return bench.run(bench.tapline, "report", "-i", recording, discard=True)


def found_number(pattern: str, text: str) -> float:
    if not (match := re.search(pattern, text)):
        raise BenchError(f"no match for {pattern!r} in:\n{text}")
    return float(match[1])


def samples_in(bench: Bench, recording: str) -> int:
    """As stock perf counts them, whoever wrote the file."""
    return int(found_number(r"SAMPLE events: +(\d+)", bench.run("perf", "report", "--stats", "-i", recording).stdout))


def rows_in(path: Path) -> int:
    with open(path, "rb") as file:
        return sum(1 for _ in file) - 1


def printing(bench: Bench) -> Iterator[Row]:
    with perf_event(bench) as event:
        perf_record(bench, event, "-g", "-m", "16M")
    trace(bench, "own.data", *FRAME_POINTERS)
    for recording, maker in (("perf.data", "perf"), ("own.data", "tapline")):
        perf, ours = bench.in_turns(
            lambda: bench.run("perf", "script", "-i", recording, discard=True), lambda: report(bench, recording)
        )
        yield Row(
            f"{samples_in(bench, recording):,} events with stacks, recorded by {maker}, as text", str(perf), str(ours),
            speed_up(perf.seconds, ours.seconds), "6 times", perf.seconds >= 6 * ours.seconds,
        )


def recording(bench: Bench) -> Iterator[Row]:
    most_lost: Counter[str] = Counter()

    def loop_time(cost: Cost, output: str, name: str) -> Cost:
        most_lost[name] = max(most_lost[name], bench.events - samples_in(bench, output))
        return replace(cost, seconds=found_number(r"loop took ([\d.]+)", cost.stderr))

    def by_perf(event: str, *options: str) -> Cost:
        return loop_time(perf_record(bench, event, *options), "perf.data", options[0])

    def by_tapline(mode: str) -> Cost:
        return loop_time(trace(bench, "own.data", "--stack", mode), "own.data", mode)

    with perf_event(bench) as event:
        costs = dict(zip(("-g", "--call-graph=dwarf", "fp", "dwarf"), bench.in_turns(
            lambda: by_perf(event, "-g"), lambda: by_perf(event, "--call-graph=dwarf", "-m", "64M"),
            lambda: by_tapline("fp"), lambda: by_tapline("dwarf"),
        )))
    for option, mode, target in (("-g", "fp", 1.0), ("-g", "dwarf", 1.05), ("--call-graph=dwarf", "dwarf", 1.0)):
        perf, ours = costs[option].seconds, costs[mode].seconds
        yield Row(
            f"The traced loop, while `--stack {mode}` records {bench.events:,} events",
            f"`{option}`: {duration(perf)}, {most_lost[option]:,} lost", f"{duration(ours)}, {most_lost[mode]:,} lost",
            speed_up(perf, ours), f"at most {target} times as long",
            ours <= target * perf and most_lost[mode] <= most_lost[option],
        )


def live(bench: Bench) -> Iterator[Row]:
    losses = []

    def in_two_steps() -> Cost:
        first, second = perf_record(bench, event), bench.run("perf", "script", "-i", "perf.data", discard=True)
        return Cost(first.seconds + second.seconds, max(first.mebibytes, second.mebibytes))

    def at_once() -> Cost:
        cost = trace(bench, "hits.csv")
        losses.append(bench.events - rows_in(bench.folder / "hits.csv"))
        return cost

    with perf_event(bench) as event:
        perf, ours = bench.in_turns(in_two_steps, at_once)
    yield Row(
        f"{bench.events:,} hits, written live as CSV", f"{perf} (record, then script)", str(ours),
        f"{max(losses):,} lost", "none lost", not any(losses),
    )


def scaling(bench: Bench) -> Iterator[Row]:
    larger = replace(bench, events=10 * bench.events)
    works: dict[str, Callable[[Bench], Cost]] = {
        "live as CSV": lambda size: trace(size, "hits.csv"),
        "recorded with stacks": lambda size: trace(size, f"{size.events}.data", *FRAME_POINTERS),
        "replayed as text": lambda size: report(size, f"{size.events}.data"),
    }
    for name, work in works.items():
        few, many = work(bench), work(larger)
        time, memory = many.seconds / few.seconds, many.mebibytes / few.mebibytes
        yield Row(
            f"{larger.events:,} events {name}", f"tapline, a tenth as many: {few}", str(many),
            f"{time:.1f} times the time, {memory:.2f} times the memory", "at most 12 and 1.25 times",
            time <= 12 and memory <= 1.25,
        )
