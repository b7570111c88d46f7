"""Probes, in batches, the functions that a workload takes a guest's kernel through."""

import bisect
import hashlib
import io
import json
import lzma
import re
import shlex
import subprocess
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from guests import agent
from guests.catalog import AMD64, Guest
from guests.host import GuestError, run
from guests.image import prepare
from guests.machine import KERNEL_TROUBLE, GuestDied, Machine
from guests.userland import build_tapline

from . import results, why

MODES = {
    "bpf": "-b bpf",
    "bpf-stacks": "-b bpf -g",
    "tracefs": "-b tracefs",
    "tracefs-stacks": "-b tracefs -g",
    "kmod": "-b kmod",
    "kmod-stacks": "-b kmod -g",
}
MODULE = "loop"
TIMEOUT_SECONDS = 1200
# The console shows only warnings and worse. These come of the workload, of a refusal, of loading the module, or of
# an emulated CPU that the host has kept waiting.
EXPECTED_LOG = re.compile(
    r"nonsense|invalid ELF|ELF header|until 2038|Could not probe notrace"
    r"|tapline: (loading out-of-tree|module verification)"
    r"|swap-space signature|maximal mount count"
    r"|interrupt took|clocksource|TSC|sched_clock|RT throttling|hogged CPU|DL replenish lagged|^\s*$"
)

SET_UP = f"""set -e
modprobe {MODULE}; grep -q ext4 /proc/filesystems || modprobe ext4; modprobe tapline
cp $share/workload $share/dummy.ko .
truncate -s 4M disk.img; mke2fs -F disk.img >/dev/null
# Removing a probe waits for RCU, which would take most of the time.
echo 1 >/sys/kernel/rcu_expedited
./workload >/dev/null; ./workload
"""

# Each record of the function tracer holds an address in the function, and one in its caller.
SURVEY = """set -e
cd /sys/kernel/tracing
echo 32768 >buffer_size_kb; echo 1 >options/function-fork; echo 0 >tracing_on; echo $$ >set_ftrace_pid
echo function >current_tracer
echo 1 >tracing_on; (cd /tmp && ./workload >/dev/null); echo 0 >tracing_on
for cpu in per_cpu/*; do
    dd if=$cpu/trace_pipe_raw bs=4096 count=$(awk '/^bytes:/ { print int($2 / 4096) }' $cpu/stats)
done >/tmp/calls
echo nop >current_tracer; echo >set_ftrace_pid; echo 4 >buffer_size_kb; echo 1 >tracing_on
cp /tmp/calls $share/; cat /proc/kallsyms >/tmp/calls; cp /tmp/calls $share/kallsyms; rm /tmp/calls
"""

LIST_PROBES = "cat /sys/kernel/tracing/dynamic_events /sys/kernel/debug/kprobes/list"

# Fills in a result, given the standard output and error.
Judge = Callable[[results.Result, str, str], None]
# Runs shell commands. Gives the exit status, the standard output and the standard error.
Runner = Callable[[Machine, str], tuple[int, str, str]]


@dataclass
class Batch:
    name: str
    target: list[str]
    probes: dict[str, list[str]]  # by function


class KernelSoak:
    def __init__(self, guest: Guest):
        self._image = prepare(guest)
        self._tapline = build_tapline(AMD64) / "tapline"
        self._share = results.FOLDER / guest.name
        self._machine: Machine | None = None
        self._untraced = ""
        self._share.mkdir(parents=True, exist_ok=True)
        run(
            f"{guest.architecture.tool_prefix}gcc", "-O2", "-Wall", "-Wextra", "-Werror", "-D_GNU_SOURCE", "-pthread",
            "-static", "-o", self._share / "workload", Path(__file__).with_name("workload.c"),
        )
        module = self._image.kernel.load_order(["dummy"])[-1]
        content = module.read_bytes()
        (self._share / "dummy.ko").write_bytes(lzma.decompress(content) if module.suffix == ".xz" else content)

    def stop(self) -> None:
        if self._machine:
            self._machine.stop()
        self._machine = None

    def _run(self, machine: Machine, script: str) -> tuple[int, str, str]:
        stdout, stderr = io.BytesIO(), io.BytesIO()
        script = f"share={shlex.quote(str(self._share))}\n{script}"
        status = machine.run(script, stdout, stderr, timeout=TIMEOUT_SECONDS)
        return status, stdout.getvalue().decode(errors="replace"), stderr.getvalue().decode(errors="replace")

    def _run_from_host(self, machine: Machine, command: str) -> tuple[int, str, str]:
        """The backends are the same in the agent, and the emulator is spared the planning and unwinding."""
        _, subcommand, *arguments = shlex.split(command)
        log = io.BytesIO()
        with agent.link_to(lambda source, sink: agent.serve(machine, source, sink, log, "", TIMEOUT_SECONDS)) as link:
            done = subprocess.run(
                [self._tapline, subcommand, *link, "-k", self._image.kernel.vmlinux, *arguments], check=False,
                env={"XDG_CACHE_HOME": self._image.index}, stdin=subprocess.DEVNULL, capture_output=True, text=True,
            )
        return done.returncode, done.stdout, done.stderr + log.getvalue().decode(errors="replace")

    def _must_run(self, machine: Machine, script: str) -> str:
        status, output, errors = self._run(machine, script)
        log = machine.new_kernel_log()
        if status != 0 or KERNEL_TROUBLE.search(log):
            raise GuestError(f"this failed with no probe armed:\n{script}{errors}{log}")
        return output

    def _booted(self) -> Machine:
        if not self._machine:
            self._machine = Machine(self._image, [self._share])
            self._untraced = self._must_run(self._machine, SET_UP)
            (self._share / "untraced").write_text(self._untraced)
        return self._machine

    def _functions_run(self) -> dict[str, list[str]]:
        """By module, with "" for the kernel; in an order that is arbitrary, but always the same."""
        if not (self._share / "kallsyms").exists():
            self._must_run(self._booted(), SURVEY)
        lines = (line.split() for line in (self._share / "kallsyms").read_text().splitlines())
        symbols = sorted((int(words[0], 16), words[1], words[2], "".join(words[3:]).strip("[]")) for words in lines)
        calls = memoryview((self._share / "calls").read_bytes())
        if symbols[-1][0] >> 32:
            words = {*calls.cast("Q"), *calls[4:-4].cast("Q")}
        else:
            words = {*calls.cast("I")}
        found: dict[str, set[str]] = {}
        for word in words:
            position = bisect.bisect(symbols, word, key=lambda symbol: symbol[0])
            _, kind, name, module = symbols[position - 1]
            if 0 < position < len(symbols) and kind in "tTwW":
                found.setdefault(module, set()).add(name.partition(".")[0])
        return {
            module: sorted(names, key=lambda name: hashlib.sha256(name.encode()).digest())
            for module, names in found.items()
        }

    def _probes_of(self, target: list[str], function: str) -> list[str]:
        """`why` takes one function at a time, so these stand in for it. It adds sites after the inner calls."""
        try:
            plan = run(
                self._tapline, "why", "--dry-run", "--max-probes", "100000", "-k", self._image.kernel.vmlinux,
                "-s", self._image.kernel.source, *target, "--where", "duration_ns > 0", function,
                env={"XDG_CACHE_HOME": str(self._image.index)},
            )
        except GuestError:
            return []
        inner = re.findall(r"^  (\S+\+\d+) ", plan.partition("\ninner_call")[2], re.MULTILINE)
        return [f"{function}%call $params", f"{function}:*", *sorted(set(inner))]

    def _batches(self, count: int, size: int) -> Iterator[Batch]:
        functions = self._functions_run()
        module = self._image.kernel.debug_module(MODULE)
        yield Batch(MODULE, ["-m", MODULE], self._plan(["-m", str(module)], iter(functions[MODULE]), count))
        remaining = iter(functions[""])
        for first in range(0, count, size):
            wanted = min(size, count - first)
            batch = Batch(f"{first:04}+{wanted}", [], self._plan([], remaining, wanted))
            if len(batch.probes) < wanted:
                raise GuestError(f"the workload runs only {first + len(batch.probes)} functions that can be probed")
            yield batch

    def _plan(self, target: list[str], functions: Iterator[str], count: int) -> dict[str, list[str]]:
        path = self._share / "probes"
        known = json.loads(path.read_text()) if path.exists() else {}
        probes = {}
        for function in functions:
            if function not in known:
                known[function] = self._probes_of(target, function)
            if known[function]:
                probes[function] = known[function]
            if len(probes) == count:
                break
        path.write_text(json.dumps(known))
        return probes

    def _try(self, runner: Runner, script: str, judge: Judge) -> tuple[results.Result, str]:
        result = results.Result(0)
        machine = self._booted()
        start = time.monotonic()
        output = errors = ""
        try:
            status, output, errors = runner(machine, script)
            result.seconds = time.monotonic() - start
            judge(result, output, errors)
            if status != 0:
                result.fault = f"the commands exited with {status}"
            elif not result.fault and self._run(machine, LIST_PROBES)[:2] != (0, ""):
                result.fault = "probes were left behind"
        except GuestDied as error:
            result.fault = str(error)
        log = machine.new_kernel_log()
        if unexpected := [line for line in log.splitlines() if not EXPECTED_LOG.search(line)]:
            result.fault = f"the kernel logged: {unexpected[0]}"
        return result, f"{script}\n[output]\n{output}\n[errors]\n{errors}\n[kernel]\n{log}"

    def _try_once(self, mode: str, name: str, runner: Runner, script: str, judge: Judge) -> None:
        path = results.path_of(self._image.kernel.guest.name, mode, name)
        if not results.has_passed(path):
            result, log = self._try(runner, script, judge)
            results.save(path, result, log)
            if result.fault:
                self.stop()

    def _trace(self, batch: Batch, mode: str) -> None:
        def judge(result: results.Result, output: str, errors: str) -> None:
            sites, _, traced = output.partition("\n")
            result.functions, result.sites = len(batch.probes), int(sites or 0)
            result.hits = results.count_hits(errors)
            if traced != self._untraced:
                result.fault = "the workload's results differ"
            elif not result.hits:
                result.fault = "nothing was hit"

        probes = shlex.join([*batch.target, *(probe for each in batch.probes.values() for probe in each)])
        script = (
            f"tapline trace {MODES[mode]} --max-probes 100000 --stack-size 512 -o /dev/null {probes} "
            "-- sh -c 'wc -l </sys/kernel/debug/kprobes/list; exec ./workload'"
        )
        self._try_once(mode, batch.name, self._run if batch.name == MODULE else self._run_from_host, script, judge)

    def soak(self, modes: list[str], count: int, size: int) -> None:
        if why.MODE in modes:
            # One of the errors begins in it.
            if self._image.kernel.load_order(["ext4"]):
                self._image.kernel.debug_module("ext4")
            for name in why.build(self._image.kernel.guest, self._share)[:count]:
                self._try_once(why.MODE, name, self._run, why.script_for(name), why.judge)
        tracing = [mode for mode in modes if mode in MODES]
        for batch in self._batches(count, size) if tracing else []:
            for mode in tracing:
                self._trace(batch, mode)
