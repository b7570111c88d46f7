"""Other people's tools, as several tests use them."""

import re

from .process import run
from .requirements import need_tools

# As `env`: a make that runs the tests must not steer the builds inside them.
OUTSIDE_MAKE = dict.fromkeys(["MAKEFLAGS", "MAKELEVEL", "MFLAGS"])


def build_id(program):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", program).stdout)[1]


def perf(*arguments, cwd):
    """Runs perf away from the user's configuration and cache."""
    __tracebackhide__ = True
    need_tools("perf")
    return run("perf", *arguments, cwd=cwd, env={"HOME": cwd, "PERF_PAGER": "cat", "DEBUGINFOD_URLS": None})


def as_another_build(path, copy):
    """Writes a copy that differs only in its build-id, and returns its path."""
    own = bytes.fromhex(build_id(path))
    copy.write_bytes(path.read_bytes().replace(own, own[::-1]))
    return copy
