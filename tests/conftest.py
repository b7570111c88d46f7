"""Fixtures for the command-line and guest tests. docs/testing.md shows them in use."""

import fcntl
import os
import re
import warnings
from fnmatch import fnmatch

import pytest
from guests.catalog import GUESTS
from guests.kernel import Kernel
from harness import missing, need_tools
from harness.compiler import Compiler
from harness.guest import Guest
from harness.tapline import Tapline


def pytest_addoption(parser):
    parser.addoption("--guest", action="append", choices=GUESTS, help="run only this guest's tests; may be repeated")


def pytest_configure():
    # tapline trusts no plugin or configuration that others can write to.
    os.umask(0o022)
    # With these, ccache would hand a test an object whose debuginfo names another run's folder.
    for name in ("CCACHE_NOHASHDIR", "CCACHE_BASEDIR"):
        os.environ.pop(name, None)


def guest_of(item):
    return item.callspec.params.get("guest_name", "") if hasattr(item, "callspec") else ""


def is_wanted(item, chosen):
    name = guest_of(item)
    if not name:
        # With one run for each guest, such a test still runs once.
        return not chosen or next(iter(GUESTS)) in chosen
    marker = item.get_closest_marker("guests")
    return (not chosen or name in chosen) and (not marker or any(fnmatch(name, pattern) for pattern in marker.args))


@pytest.hookimpl(hookwrapper=True)
def pytest_collection_modifyitems(config, items):
    """Keeps each guest's tests together, so that it boots once."""
    yield
    for marker in (marker for item in items for marker in item.iter_markers("guests")):
        for pattern in marker.args:
            if not any(fnmatch(name, pattern) for name in GUESTS):
                raise pytest.UsageError(f"no guest matches {pattern!r}")
    order = ["", *GUESTS]
    wanted = (item for item in items if is_wanted(item, config.getoption("guest")))
    items[:] = sorted(wanted, key=lambda item: (order.index(guest_of(item)), item.path, item.location[1] or 0))


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_call(item):
    """One program in 500 makes a 32-bit kernel warn of its stack's copy (docs/stacks.md). Twice is no chance."""
    outcome = yield
    said = str(outcome.excinfo[1]) if outcome.excinfo and guest_of(item).startswith("arm-") else ""
    if re.search(r"WARNING: .* at kernel/events/core.c:\d+ perf_event_output", said):
        warnings.warn(f"{item.name} ran again, after the kernel warned of an odd-sized sample")
        item.runtest()
        outcome.force_result(None)


@pytest.fixture(scope="session")
def index_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def tapline(tmp_path, index_cache):
    """Runs the binary under test, in tmp_path."""
    runner = Tapline(tmp_path, index_cache)
    yield runner
    runner.close()


@pytest.fixture(scope="module")
def module_tapline(tmp_path_factory, index_cache):
    """The same, for a module's fixture that makes one trace for many tests."""
    runner = Tapline(tmp_path_factory.mktemp("module"), index_cache)
    yield runner
    runner.close()


@pytest.fixture(scope="session")
def compile_c(tmp_path_factory):
    return Compiler(tmp_path_factory.mktemp("programs"))


@pytest.fixture(scope="session", params=GUESTS)
def guest_name(request):
    return request.param


@pytest.fixture(scope="session")
def kernel(guest_name):
    """Each guest's kernel as files on the host, with nothing booted."""
    need_tools("apt-get")
    return Kernel(GUESTS[guest_name])


@pytest.fixture(scope="session")
def guest(guest_name, tmp_path_factory, compile_c):
    """Each guest in turn. It sees tmp_path and compile_c's programs at the host's paths."""
    need_tools("apt-get", GUESTS[guest_name].architecture.qemu[0])
    if os.uname().machine != "x86_64":
        missing("the guests need an x86-64 host")
    running = Guest(guest_name, tmp_path_factory.getbasetemp(), compile_c)
    yield running
    running.shut_down()


@pytest.fixture(autouse=True)
def no_probe_left_in_guest(request):
    running = request.getfixturevalue("guest") if "guest" in request.fixturenames else None
    yield
    if running:
        running.check_no_probes()


@pytest.fixture(autouse=True)
def take_turns(request, tmp_path_factory):
    """Among parallel workers, lets an `exclusive` test run alone."""
    if not hasattr(request.config, "workerinput"):
        yield
        return
    common = tmp_path_factory.getbasetemp().parent
    with open(common / "queue.lock", "w") as queue, open(common / "machine.lock", "w") as machine:
        fcntl.flock(queue, fcntl.LOCK_EX)
        fcntl.flock(machine, fcntl.LOCK_EX if request.node.get_closest_marker("exclusive") else fcntl.LOCK_SH)
        fcntl.flock(queue, fcntl.LOCK_UN)
        yield
