"""tapline beside bpftrace, in one boot of an emulated guest."""

import re
import shlex
import statistics
from collections import defaultdict
from collections.abc import Iterator

from measure import TREE, Bench, BenchError, Cost, Row, speed_up

BATCHES = 200


def figures(bench: Bench, script: str, names: list[str]) -> dict[str, list[float]]:
    """The numbers after each `figure NAME`. A first round, which fills the guest's page cache, does not count."""
    rounds = "set -e\n" + script * (bench.repeats + 1)
    printed = bench.vm("--share", bench.folder, "--timeout", 1800, bench.guest, rounds)
    found = defaultdict(list)
    for name, number in re.findall(r"^figure (\S+) ([\d.]+)$", printed, re.MULTILINE):
        found[name].append(float(number))
    if any(len(found[name]) != bench.repeats + 1 for name in names):
        raise BenchError(f"a round in the guest failed:\n{printed}")
    return {name: found[name][1:] for name in names}


def counting(bench: Bench) -> Iterator[Row]:
    program = bench.folder / "hit-cost"
    bench.run("gcc", "-O2", "-o", program, TREE / "bench/hit-cost.c")
    command = f"{program} {BATCHES}"
    theirs = shlex.join(["bpftrace", "-o", "table", "-e", "kprobe:vfs_write { @[comm] = hist(arg2); }", "-c", command])
    ours = f"tapline trace -q -a -o table --by comm --hist count 'vfs_write count' -- {command}"
    found = figures(bench, f"""
        echo figure untraced $({command})
        echo figure bpftrace $({theirs}); grep -q hit-cost table
        echo figure tapline $({ours}); grep -q hit-cost table
    """, ["untraced", "bpftrace", "tapline"])
    peer, own = ((min(found[name]) - min(found["untraced"])) / 1000 for name in ("bpftrace", "tapline"))
    yield Row(
        f"{bench.guest}: what a hit adds, with `--by comm --hist count`", f"bpftrace: {peer:.2f} µs", f"{own:.2f} µs",
        f"{own / peer:.2f} of its cost", "at most 0.8", own <= 0.8 * peer,
    )


def start_to_exit(bench: Bench) -> Iterator[Row]:
    commands = {
        "bpftrace": """bpftrace -e 'kprobe:do_truncate { printf("%ld\\n", arg2); }' -c /usr/bin/true""",
        "tapline": "tapline trace 'do_truncate length' -- /usr/bin/true",
    }
    script = "".join(
        f"/usr/bin/time -o cost -f 'figure {name} %e\\nfigure {name}-memory %M' {command} >log 2>&1; cat cost\n"
        for name, command in commands.items()
    )
    found = figures(bench, script, [name + kind for name in commands for kind in ("", "-memory")])
    peer, own = (Cost(statistics.median(found[name]), max(found[f"{name}-memory"]) / 1024) for name in commands)
    yield Row(
        f"{bench.guest}: start to exit, one kernel probe", f"bpftrace: {peer}", str(own),
        f"{speed_up(peer.seconds, own.seconds)}, {own.mebibytes / peer.mebibytes:.0%} of the memory", "4 times, 20%",
        peer.seconds >= 4 * own.seconds and peer.mebibytes >= 5 * own.mebibytes,
    )
