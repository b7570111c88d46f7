"""Questions about the 6.1 x86-64 kernel's debuginfo."""

import shutil
from collections.abc import Iterator

from measure import Bench, BenchError, Cost, Row, speed_up

KERNEL = "x86-6.1"
# Each with a word that a right answer holds.
QUERIES = [
    ("-D", "vfs_read count file->f_flags", "f_flags="),
    ("-V", "vfs_read", "count"),
    ("-L", "vfs_read", "rw_verify_area"),
    ("-D", "fs/read_write.c:470", "p:probe/"),
]


def ask(bench: Bench, tool: str, options: list[str], query: tuple[str, str, str]) -> Cost:
    option, text, expected = query
    cost = bench.run(tool, "probe", *options, option, text)
    if expected not in cost.stdout:
        raise BenchError(f"{tool} probe {option} '{text}' did not print {expected}:\n{cost.stdout}{cost.stderr}")
    return cost


def with_index(bench: Bench) -> Iterator[Row]:
    options = bench.kernel_options(KERNEL)
    for query in QUERIES:
        ask(bench, str(bench.tapline), options, query)
        perf, ours = bench.in_turns(
            lambda: ask(bench, "perf", options, query), lambda: ask(bench, str(bench.tapline), options, query)
        )
        yield Row(
            f"`probe {query[0]} '{query[1]}'`, index present", str(perf), str(ours),
            f"{speed_up(perf.seconds, ours.seconds)}, {ours.mebibytes / perf.mebibytes:.0%} of the memory",
            "20 times, 25%", perf.seconds >= 20 * ours.seconds and perf.mebibytes >= 4 * ours.mebibytes,
        )


def without_index(bench: Bench) -> Iterator[Row]:
    options = bench.kernel_options(KERNEL)

    def first() -> Cost:
        shutil.rmtree(bench.cache, ignore_errors=True)
        return ask(bench, str(bench.tapline), options, QUERIES[0])

    # Both then find the file in the page cache.
    first()
    perf, ours = bench.in_turns(lambda: ask(bench, "perf", options, QUERIES[0]), first)
    yield Row(
        "The first query, index building included", str(perf), str(ours), speed_up(perf.seconds, ours.seconds),
        "at most 1.5 times as long, in no more memory",
        ours.seconds <= 1.5 * perf.seconds and ours.mebibytes <= perf.mebibytes,
    )
