"""Measures tapline beside stock perf and bpftrace, and prints the table of docs/performance.md."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import bpftrace_peer
import hit_cost
import in_guest
import pressure
import queries
import streams
from measure import HEADING, TREE, Bench, BenchError, Row

ROWS: dict[str, Callable[[Bench], Iterator[Row]]] = {
    "queries": queries.with_index,
    "first-query": queries.without_index,
    "print": streams.printing,
    "record": streams.recording,
    "live": streams.live,
    "scaling": streams.scaling,
    "first-event": in_guest.first_event,
    "many-probes": in_guest.many_probes,
    "hit-cost": hit_cost.beside_tracefs,
    "counting": bpftrace_peer.counting,
    "start-to-exit": bpftrace_peer.start_to_exit,
    "many-uprobes": pressure.many_uprobes,
    "busy-threads": pressure.busy_threads,
    "kernel-loop": pressure.kernel_loop,
}
BPFTRACE_ROWS = {"counting", "start-to-exit"}


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="The exit status is 1 if a row could not be measured, or missed its target."
    )
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"{', '.join(ROWS)}; all by default")
    parser.add_argument("--tapline", type=Path, default=TREE / "build/native/tapline", help="the binary to measure")
    parser.add_argument("--release", type=Path, help="a build of commit 474d04c, as the baseline of many-uprobes")
    parser.add_argument("--events", type=positive, default=1_000_000, help="hits in each trace (%(default)s)")
    parser.add_argument("--repeats", type=positive, default=3, help="runs to take the median of (%(default)s)")
    parser.add_argument("--guest", default="x86-6.1", help="one of scripts/vm's; on ARM, only hit-cost runs")
    arguments = parser.parse_args()
    for name in set(arguments.rows) - set(ROWS):
        parser.error(f"no row is called {name}; there are {', '.join(ROWS)}")
    tools = ["perf", "time", "gcc"]
    if BPFTRACE_ROWS.intersection(arguments.rows or ROWS):
        tools.append("bpftrace")
    if missing := [tool for tool in tools if not shutil.which(tool)]:
        parser.error(f"cannot find {', '.join(missing)}: run scripts/install-packages build bench")
    return arguments


def describe_machine() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    perf = subprocess.run(["perf", "--version"], stdout=subprocess.PIPE, text=True).stdout.strip()
    return (
        f"{len(os.sched_getaffinity(0))} CPUs ({model[1] if model else os.uname().machine}), "
        f"Linux {os.uname().release}, {perf}, load average {os.getloadavg()[0]:.1f}"
    )


def main() -> int:
    arguments = parse_arguments()
    all_met = True
    print(f"{describe_machine()}\n\n{HEADING}", flush=True)
    for name in arguments.rows or ROWS:
        with tempfile.TemporaryDirectory(prefix="tapline-bench-") as folder:
            bench = Bench(
                arguments.tapline.absolute(), Path(folder), arguments.events, arguments.repeats, arguments.guest,
                arguments.release and arguments.release.absolute(),
            )
            try:
                for row in ROWS[name](bench):
                    print(row, flush=True)
                    all_met &= row.met
            except BenchError as error:
                print(f"{name}: {error}", file=sys.stderr)
                all_met = False
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
