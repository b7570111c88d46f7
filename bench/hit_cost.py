"""What a hit costs the traced program with the kmod backend, beside tracefs in the same boot."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterator

from measure import TREE, Bench, BenchError, Row

BATCHES = 20
VALUES = "count name=file->f_path.dentry->d_name.name:string file->f_inode->i_ino"
CASES = {
    "an entry": ["vfs_write"],
    "an entry with three values": [f"vfs_write {VALUES}"],
    "a return": ["vfs_write%return $retval"],
    "an entry with a frame-pointer stack": ["--stack", "fp", "vfs_write count"],
    "an entry with a DWARF stack": ["--stack", "dwarf", "vfs_write count"],
}
COMPILERS = {"x86": "gcc", "arm": "arm-linux-gnueabihf-gcc", "arm64": "aarch64-linux-gnu-gcc"}


def script(program: str) -> str:
    """The rings hold every hit: dropping one is cheaper than recording it."""
    lines = [f"echo cost untraced none $({program} {BATCHES})"]
    for number, arguments in enumerate(CASES.values()):
        for backend in ("tracefs", "kmod"):
            trace = ["tapline", "trace", "-b", backend, "--set", f"backend.{backend}.ring_size=64M", "-o", "/dev/null"]
            lines.append(f"cost=$({shlex.join(trace + arguments)} -- {program} {BATCHES} traced 2>log)")
            lines.append(f"grep -q ' 0 lost' log || {{ cat log; exit 1; }}; echo cost {number} {backend} $cost")
    return "\n".join(lines) + "\n"


def beside_tracefs(bench: Bench) -> Iterator[Row]:
    program = bench.folder / "hit-cost"
    bench.run(COMPILERS[bench.guest.partition("-")[0]], "-O2", "-o", program, TREE / "bench/hit-cost.c")
    printed = bench.vm("--share", bench.folder, "--timeout", 1800, bench.guest, script(str(program)) * bench.repeats)
    costs = defaultdict(list)
    for case, backend, nanoseconds in re.findall(r"^cost (\S+) (\S+) (\d+)$", printed, re.MULTILINE):
        costs[case, backend].append(int(nanoseconds) / 1000)
    if len(costs) != 1 + 2 * len(CASES):
        raise BenchError(f"a trace in the guest failed:\n{printed}")
    untraced = min(costs["untraced", "none"])
    for number, case in enumerate(CASES):
        tracefs, kmod = (min(costs[str(number), backend]) - untraced for backend in ("tracefs", "kmod"))
        yield Row(
            f"{bench.guest}: -b kmod, {case}", f"tracefs: {tracefs:.1f} µs", f"{kmod:.1f} µs",
            f"{kmod / tracefs:.2f} of its cost", "no more", kmod <= tracefs,
        )
