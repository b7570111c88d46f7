"""A guest that boots once and serves many tests."""

import io
import shlex

import pytest
from guests import agent
from guests.catalog import GUESTS
from guests.host import GuestError
from guests.image import prepare
from guests.kernel import Kernel
from guests.machine import KERNEL_TROUBLE, GuestDied, Machine

from .process import Result

TIMEOUT_SECONDS = 300

# Prints nothing in a clean guest. Builtins only, since a new process takes an emulated CPU tens of milliseconds.
LIST_PROBES = """
[ -e /sys/kernel/tracing/kprobe_events ] || mount -t tracefs tracefs /sys/kernel/tracing
[ -e /sys/kernel/debug/kprobes ] || mount -t debugfs debugfs /sys/kernel/debug
for list in /sys/kernel/tracing/dynamic_events /sys/kernel/debug/kprobes/list; do
    while read -r line; do echo "$line"; done <$list
done
for instance in /sys/kernel/tracing/instances/tapline*; do [ ! -e "$instance" ] || echo "$instance"; done
"""


class Guest:
    def __init__(self, name, shared, compiler):
        self.name = name
        self.kernel = Kernel(GUESTS[name])
        architecture = self.kernel.guest.architecture
        self.arch = name.partition("-")[0]
        self.word_size = 4 if self.arch == "arm" else 8
        self.cc = f"{architecture.tool_prefix}gcc"
        self._shared = shared
        self._compiler = compiler
        self._image = None
        self._machine = None
        self._boot_failure = None

    def _running(self):
        __tracebackhide__ = True
        if not self._machine and not self._boot_failure:
            try:
                self._image = self._image or prepare(self.kernel.guest)
                self._machine = Machine(self._image, [self._shared])
            except GuestError as error:
                self._boot_failure = str(error)
        if self._boot_failure:
            pytest.fail(self._boot_failure, pytrace=False)
        return self._machine

    def run(self, script, *, status=0, stdin=b"", timeout=TIMEOUT_SECONDS):
        """Runs shell commands as root in /tmp.

        Fails the test unless they exit with STATUS (None allows any) and the kernel logs no oops or warning. After
        a crash or a timeout, the next command gets a new boot.
        """
        __tracebackhide__ = True
        stdin = stdin.encode() if isinstance(stdin, str) else stdin
        machine = self._running()
        return self._watch(script, lambda *outputs: machine.run(script, *outputs, stdin=stdin, timeout=timeout), status)

    def _watch(self, script, job, status):
        __tracebackhide__ = True
        machine = self._machine
        stdout, stderr = io.BytesIO(), io.BytesIO()
        trouble = code = None
        try:
            code = job(stdout, stderr)
        except GuestDied as error:
            trouble = str(error)
        result = Result(script, code, stdout.getvalue(), stderr.getvalue())
        log = machine.new_kernel_log()
        if trouble or KERNEL_TROUBLE.search(log):
            self.shut_down()
            trouble = trouble or "the kernel logged an oops or a warning"
            pytest.fail(f"{self.name}: {trouble}\n{result}\n[kernel]\n{log}")
        return result.expect(status)

    def tapline(self, *arguments, **options):
        """Runs tapline with these arguments, which need no quoting."""
        __tracebackhide__ = True
        return self.run(shlex.join(["tapline", *map(str, arguments)]), **options)

    def as_board(self, setup=""):
        """Gives the options with which one tapline on the host reaches an agent here, as `scripts/vm --agent` does."""
        machine = self._running()

        def serve(source, sink):
            self._watch(
                "tapline-agent", lambda _, log: agent.serve(machine, source, sink, log, setup, TIMEOUT_SECONDS), None
            )

        return agent.link_to(serve)

    def compile(self, source, flags="-O2 -g", *, name="prog"):
        """Builds a program for this guest. The path is good on both sides."""
        __tracebackhide__ = True
        return self._compiler(source, flags, cc=self.cc, name=name)

    def read(self, path):
        return self.run(f"cat {shlex.quote(str(path))}").stdout_bytes

    def write(self, path, content, mode=0o644):
        quoted = shlex.quote(str(path))
        self.run(f"cat >{quoted} && chmod {mode:o} {quoted}", stdin=content)

    def check_no_probes(self):
        __tracebackhide__ = True
        if self._machine and (left := self.run(LIST_PROBES).stdout):
            self.shut_down()
            pytest.fail(f"{self.name}: probes were left behind:\n{left}", pytrace=False)

    def shut_down(self):
        """The next command gets a new boot."""
        if self._machine:
            self._machine.stop()
            self._machine = None
