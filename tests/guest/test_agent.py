"""The host's tapline traces a guest that has no debuginfo, through tapline-agent."""

import os
import re
import shutil

import pytest
from harness import TREE, run
from harness.tools import as_another_build

pytestmark = pytest.mark.guests("arm*")

READ = ["dd", "if=/dev/zero", "of=/dev/null", "bs=777", "count=1"]


@pytest.fixture
def on_board(tapline, guest):
    """Runs the host's tapline. Its index of the kernel was made when the guest was prepared."""
    tapline.env["XDG_CACHE_HOME"] = TREE / "build/index" / guest.name

    def trace(command, *arguments, setup="", vmlinux=guest.kernel.vmlinux, **options):
        with guest.as_board(setup) as link:
            return tapline(command, *link, "-k", vmlinux, "-s", guest.kernel.source, *arguments, **options)

    return trace


def test_the_kernel_and_a_stripped_program(on_board, guest, tmp_path):
    (tmp_path / "sysroot").mkdir()
    flags = "-O2 -g -marm" if guest.arch == "arm" else "-O2 -g"
    whole = shutil.copy(guest.compile(TREE / "examples/jobs.c", flags, name="jobs"), tmp_path / "sysroot")
    run(guest.cc.replace("gcc", "strip"), "-o", tmp_path / "stripped", whole)
    result = on_board(
        "trace", "-g", "--sysroot", "sysroot", "--kernel", "ksys_write%call fd count", "-x", "/tmp/board-jobs",
        "work%call n job->name", "--", "/tmp/board-jobs", setup=f"cp {tmp_path}/stripped /tmp/board-jobs",
    )
    calls = re.findall(r'work\(n=(\d+), name="(\w+)"\) = (\d+).*\n +run_queue.*jobs.c:27', result.stdout)
    assert calls == [("10", "fetch", "1065"), ("20", "compile", "2360"), ("30", "link", "4545")]
    assert "ksys_write(fd=1, count=17) = 17" in result.stdout and "total cost: 7970" in result.lines
    assert re.search(r"\[kernel\] +\S+\.[cS]:\d+", result.stdout) and "4 hits, 0 lost" in result.stderr


def test_why(on_board):
    result = on_board("why", "do_sys_ftruncate", "--", "truncate", "-s", "1", "/dev/null", status=1)
    assert re.search(r"fs/open.c:\d+ +if \(!S_ISREG\(inode->i_mode\)", result.stdout), result


@pytest.mark.guests("arm-6.1")
@pytest.mark.skipif(not os.environ.get("TAPLINE_TEST_THOROUGH"), reason="set TAPLINE_TEST_THOROUGH to run it")
def test_why_knows_a_recurring_system_call_by_name(on_board, guest):
    """The board numbers them differently from the host."""
    pid = guest.run("(while :; do cd /etc/passwd; sleep 2; done) >/dev/null 2>&1 & echo $!").stdout.strip()
    try:
        assert "= -ENOTDIR\nbegan in " in on_board("why", "chdir", "-p", pid, "--count", "1").stdout
    finally:
        guest.run(f"kill {pid}")


@pytest.mark.guests("arm-6.1")
def test_another_build_of_a_module_is_refused(on_board, guest, tmp_path):
    stale = as_another_build(guest.kernel.debug_module("loop"), tmp_path / "loop.ko")
    unload = "! grep -q '^loop ' /proc/modules || rmmod loop"
    result = on_board("trace", "-m", stale, "loop_add i", "--", "modprobe", "loop", setup=unload, status=1)
    assert re.search(rf"{stale} does not match /lib/modules/\S+/loop.ko on {guest.name}: its build-id", result.stderr)


@pytest.mark.guests("arm-6.1")
def test_another_kernel_is_refused(on_board, guest):
    other = guest.compile("void _start(void) {}", "-g -nostdlib -static", name="vmlinux")
    result = on_board("trace", "vfs_read", "--", *READ, vmlinux=other, status=1)
    assert f"{other} does not match the running kernel" in result.stderr and guest.name in result.stderr


@pytest.mark.guests("arm-6.1")
def test_a_recording_made_without_debuginfo_gains_lines(tapline, guest, tmp_path):
    record = f"tapline trace -g vfs_read -o {tmp_path}/board.data -- {' '.join(READ)}"
    guest.run(f"unshare -m sh -c 'mount -t tmpfs tmpfs /usr/lib/debug && {record}'")
    tapline.env["XDG_CACHE_HOME"] = TREE / "build/index" / guest.name
    bare = tapline("report", "board.data").stdout
    assert "fs/read_write.c" not in bare and "ret_fast_syscall+0x0" in bare
    filled = tapline("report", "board.data", "-k", guest.kernel.vmlinux).stdout
    assert re.search(r"at vfs_read\+0 fs/read_write.c:\d+\n.*\n +ksys_read\S+ +\[kernel\] +fs/read_write.c:\d+", filled)
