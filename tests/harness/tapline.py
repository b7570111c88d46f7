"""The tapline binary under test."""

import os
from pathlib import Path

import pytest

from .process import Background, run
from .requirements import TREE, need_root


def find_binary():
    """$TAPLINE, which `make check` sets, or else the newer of the two usual builds."""
    if "TAPLINE" in os.environ:
        return Path(os.environ["TAPLINE"]).absolute()
    built = [path for path in (TREE / "build/tapline", TREE / "build/native/tapline") if path.exists()]
    if not built:
        pytest.fail("tapline is not built: run scripts/build native, or set TAPLINE", pytrace=False)
    return max(built, key=lambda path: path.stat().st_mtime)


def has_probes(pid):
    """Whether this machine's kernel has uprobes that the tapline or agent with this pid defined."""
    return f":tapline_{pid}_" in Path("/sys/kernel/tracing/uprobe_events").read_text()


class Tapline:
    """Runs tapline in the folder CWD, away from the user's own configuration and indexes."""

    def __init__(self, cwd, cache):
        self.path = find_binary()
        self.build = self.path.parent
        self.plugins = self.build / "plugins"
        self.cwd = cwd
        self.env = {"XDG_CACHE_HOME": cache, "XDG_CONFIG_HOME": cwd / ".config", "DEBUGINFOD_URLS": None}
        self.env |= {"NO_COLOR": None, "LC_ALL": "C.UTF-8"}
        self._started = []

    def _options(self, arguments, options):
        if arguments and arguments[0] in ("trace", "why") and not {"--dry-run", "--help", "-h"} & set(arguments):
            need_root()
        return {"cwd": self.cwd, **options, "env": self.env | options.get("env", {})}

    def __call__(self, *arguments, **options):
        __tracebackhide__ = True
        return run(self.path, *arguments, **self._options(arguments, options))

    def start(self, *arguments, **options):
        """Starts it in the background. It is stopped when the test ends."""
        self._started.append(Background(self.path, *arguments, **self._options(arguments, options)))
        return self._started[-1]

    def close(self):
        for process in self._started:
            process.close()
