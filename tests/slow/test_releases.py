"""tapline builds without a warning, and traces, with the compiler and libraries of the oldest and newest Debian."""

import os

import pytest
from guests.catalog import GUESTS
from guests.kernel import Kernel
from guests.userland import in_release
from harness import CONFIGURE, TREE, need_root, need_tools, run

BUILD_SECONDS = 1200


# Debian 12 is the host. Each release is paired with a kernel whose BTF its libbpf must read.
# Many warnings come only with optimisation, which triples the time, so the newest compiler alone gets it.
@pytest.mark.parametrize(
    "codename, guest_of_its_day, level", [("bullseye", "x86-5.10", "-O0"), ("trixie", "x86-newest", "-O2")]
)
def test_builds_and_traces(tmp_path, codename, guest_of_its_day, level):
    need_tools("apt-get", "unshare", "objcopy")
    need_root()
    inside = in_release(codename)

    def there(*command):
        environment = {"MAKEFLAGS": None, "XDG_CACHE_HOME": tmp_path}
        return run(*inside, *command, cwd=tmp_path, env=environment, timeout=BUILD_SECONDS)

    configured = there(CONFIGURE, "--enable-werror", "--disable-dependency-tracking", f"CFLAGS={level}")
    assert set(configured.stderr.splitlines()) == {
        "configure: WARNING: building without unit tests: install libcmocka-dev"
    }
    there("make", "-s", f"-j{os.cpu_count()}")

    there("gcc", "-O2", "-g", TREE / "examples/jobs.c", "-o", "jobs")
    there("./tapline", "trace", "-g", "-x", "jobs", "work n job->name:string", "-o", "hits.csv", "--", "./jobs")
    rows = run("cat", tmp_path / "hits.csv").csv()
    assert [(row["n"], row["name"]) for row in rows] == [("10", "fetch"), ("20", "compile"), ("30", "link")]
    assert all("main" in row["stack"] for row in rows)

    run("objcopy", "--strip-debug", Kernel(GUESTS[guest_of_its_day]).vmlinux, tmp_path / "vmlinux")
    assert "count=%dx:x64" in there("./tapline", "probe", "-k", "vmlinux", "-D", "vfs_read count").stdout
