"""Arming kernel probes. The guests are emulated, so only the ratios mean anything."""

import re
import statistics
from collections import defaultdict
from collections.abc import Iterator

from measure import Bench, BenchError, Row, duration, speed_up

LINE_PROBES = 100
# Nothing calls these while the probes are armed, so only arming and removing take time.
QUIET_FUNCTIONS = [
    "vfs_rename", "do_renameat2", "vfs_link", "do_linkat", "vfs_rmdir", "do_rmdir", "vfs_fallocate", "do_mknodat",
    "do_sys_ftruncate", "vfs_truncate", "chown_common", "vfs_copy_file_range",
]

# `mark NAME` prints the time since `begin`, in the hundredths that the shell can read without starting a process.
CLOCK = """
set -e
begin() { read -r began _ </proc/uptime; }
mark() { read -r now _ <"${2:-/proc/uptime}"; echo "mark $1 $began $now"; }
vmlinux=/usr/lib/debug/boot/vmlinux-$(uname -r)
tapline probe -V vfs_read >/dev/null
"""

# The traced command notes the time of its first read, which is the first event.
FIRST_EVENT = """
begin
perf probe -q -k "$vmlinux" -a 'vfs_read count'
perf record -q -e probe:vfs_read -o perf.data -- dd if=/proc/uptime of=hit status=none
perf script -i perf.data 2>/dev/null | { read -r line && mark perf-shown; cat >/dev/null; }
mark perf-hit hit
perf probe -q -d vfs_read
rm perf.data hit

begin
tapline trace -q 'vfs_read count' -- dd if=/proc/uptime of=hit status=none |
    { read -r line && mark tapline-shown; cat >/dev/null; }
mark tapline-hit hit
rm hit
"""

# perf is spared its search of the debuginfo, which alone would take minutes here: it gets finished definitions.
MANY_PROBES = """
begin
while read -r line; do echo "$line"; done <{folder}/definitions >>/sys/kernel/tracing/kprobe_events
perf record -q -N -B -e 'bench:*' -o perf.data -- true
perf probe -q -d 'bench:*'
mark perf
rm perf.data

begin
tapline trace {probes} -- true 2>log || {{ cat log; exit 1; }}
mark tapline
"""


def timed_in_guest(bench: Bench, script: str, names: list[str]) -> list[float]:
    """The median time of each mark. A first round, which fills the guest's page cache, does not count."""
    printed = bench.vm("--share", bench.folder, "--timeout", 1800, bench.guest, CLOCK + script * (bench.repeats + 1))
    times = defaultdict(list)
    for name, began, ended in re.findall(r"^mark (\S+) (\S+) (\S+)$", printed, re.MULTILINE):
        times[name].append(float(ended) - float(began))
    if any(len(times[name]) != bench.repeats + 1 for name in names):
        raise BenchError(f"a round in the guest gave no event:\n{printed}")
    return [statistics.median(times[name][1:]) for name in names]


def compare(work: str, perf: float, ours: float, factor: int) -> Row:
    return Row(work, duration(perf), duration(ours), speed_up(perf, ours), f"{factor} times", perf >= factor * ours)


def first_event(bench: Bench) -> Iterator[Row]:
    times = timed_in_guest(bench, FIRST_EVENT, ["perf-hit", "tapline-hit", "perf-shown", "tapline-shown"])
    yield compare(f"{bench.guest}: from the command until the first event happens", times[0], times[1], 10)
    yield compare(f"{bench.guest}: from the command until it is on the screen", times[2], times[3], 10)


def single_site_lines(bench: Bench) -> Iterator[tuple[str, str]]:
    """Probes on lines that have one site each, with that site as the kernel's syntax has it."""
    probe = [str(bench.tapline), "probe", *bench.kernel_options(bench.guest)]
    for function in QUIET_FUNCTIONS:
        for line in re.findall(r"^ *([1-9]\d*)  ", bench.run(*probe, "-L", function).stdout, re.MULTILINE):
            try:
                definitions = bench.run(*probe, "-D", f"{function}:{line}").stdout.splitlines()
            except BenchError:
                continue
            if len(definitions) == 1:
                yield f"{function}:{line}", definitions[0].split()[1]


def many_probes(bench: Bench) -> Iterator[Row]:
    by_site: dict[str, str] = {}
    for probe, site in single_site_lines(bench):
        by_site.setdefault(site, probe)
        if len(by_site) == LINE_PROBES:
            break
    else:
        raise BenchError(f"found only {len(by_site)} lines to probe")
    (bench.folder / "definitions").write_text("".join(f"p:bench/e{n} {site}\n" for n, site in enumerate(by_site)))
    script = MANY_PROBES.format(folder=bench.folder, probes=" ".join(by_site.values()))
    perf, ours = timed_in_guest(bench, script, ["perf", "tapline"])
    yield compare(f"{bench.guest}: arm and remove {LINE_PROBES} line probes", perf, ours, 3)
