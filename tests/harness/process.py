"""Running commands, and reading what they print."""

import csv
import io
import json
import os
import shlex
import signal
import subprocess
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass

import pytest

# Only there to end a hang, so ample for a busy machine.
TIMEOUT_SECONDS = 120
SANITIZER_REPORTS = ("ERROR: AddressSanitizer", "ERROR: LeakSanitizer", ": runtime error: ")


@dataclass
class Result:
    command: str
    status: int
    stdout_bytes: bytes
    stderr_bytes: bytes

    @property
    def stdout(self):
        return self.stdout_bytes.decode(errors="replace")

    @property
    def stderr(self):
        return self.stderr_bytes.decode(errors="replace")

    @property
    def lines(self):
        return self.stdout.splitlines()

    def csv(self):
        """Standard output as CSV: a dictionary for each row."""
        return list(csv.DictReader(io.StringIO(self.stdout, newline="")))

    def json(self):
        """Standard output as JSON Lines."""
        return [json.loads(line) for line in self.stdout_bytes.splitlines()]

    def expect(self, status):
        """Fails the test on another status (None allows any), or on a sanitizer's report."""
        __tracebackhide__ = True
        if status not in (None, self.status):
            pytest.fail(f"expected status {status}:\n{self}")
        if any(report in self.stderr for report in SANITIZER_REPORTS):
            pytest.fail(f"a sanitizer objected:\n{self}")
        return self

    def __str__(self):
        return (
            f"$ {self.command}\n[status {self.status}]\n"
            f"[stdout]\n{self.stdout[-4000:]}\n[stderr]\n{self.stderr[-8000:]}"
        )


class Background:
    """A command in a process group of its own. ENV adds to the environment; a value of None removes a name."""

    def __init__(self, *command, cwd=None, env=None, stdin=b"", **popen_options):
        command = [word if isinstance(word, bytes) else str(word) for word in command]
        self.command = shlex.join(map(os.fsdecode, command))
        environment = {name: str(value) for name, value in {**os.environ, **(env or {})}.items() if value is not None}
        self._outputs = {"stdout": tempfile.TemporaryFile("a+b"), "stderr": tempfile.TemporaryFile("a+b")}
        with tempfile.TemporaryFile() as source:
            source.write(stdin.encode() if isinstance(stdin, str) else stdin)
            source.seek(0)
            self.process = subprocess.Popen(
                command, cwd=cwd, env=environment, stdin=source, start_new_session=True,
                **{**self._outputs, **popen_options},
            )
        self.pid = self.process.pid

    def so_far(self):
        """What it has printed until now. The status is None while it runs."""
        status = self.process.poll()
        files = [file.fileno() for file in self._outputs.values()]
        return Result(self.command, status, *(os.pread(file, os.fstat(file).st_size, 0) for file in files))

    def wait_for(self, text, timeout=TIMEOUT_SECONDS):
        """Returns once TEXT is in its standard output or error."""
        __tracebackhide__ = True
        deadline = time.monotonic() + timeout
        while text not in (result := self.so_far()).stdout + result.stderr:
            if result.status is not None or time.monotonic() > deadline:
                pytest.fail(f"{text!r} never came:\n{result}")
            time.sleep(0.005)

    def wait(self, status=0, timeout=TIMEOUT_SECONDS):
        __tracebackhide__ = True
        try:
            self.process.wait(timeout)
        except subprocess.TimeoutExpired:
            self.close()
            pytest.fail(f"no end in {timeout} s:\n{self.so_far()}")
        return self.so_far().expect(status)

    def stop(self, number=signal.SIGINT, status=None):
        """Signals the command alone, and waits for it."""
        self.process.send_signal(number)
        return self.wait(status)

    @contextmanager
    def suspended(self):
        """The command alone stands still for the whole of the block."""
        os.kill(self.pid, signal.SIGSTOP)
        os.waitid(os.P_PID, self.pid, os.WSTOPPED)
        try:
            yield
        finally:
            os.kill(self.pid, signal.SIGCONT)

    def close(self):
        """Ends the whole group, gently first so that a tracer can remove its probes."""
        for number in (signal.SIGTERM, signal.SIGKILL):
            try:
                os.killpg(self.pid, number)
                self.process.wait(10)
            except (ProcessLookupError, subprocess.TimeoutExpired):
                pass

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


def run(*command, status=0, timeout=TIMEOUT_SECONDS, **options):
    """Runs a command to its end, and fails the test unless it exits with STATUS. OPTIONS are Background's."""
    __tracebackhide__ = True
    with Background(*command, **options) as process:
        return process.wait(status, timeout)


def wait_until(condition, timeout=TIMEOUT_SECONDS):
    """Returns CONDITION's first true result."""
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            pytest.fail(f"the condition was still false after {timeout} s")
        time.sleep(0.005)
    return result
