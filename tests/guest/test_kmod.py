"""What `-b kmod` does beyond the conformance suite: more than tracefs reads, and what it says when it cannot."""

import shlex

import pytest
from harness import TREE
from harness.tools import as_another_build

MODULE = "/lib/modules/$(uname -r)/updates/tapline.ko"
UNLOAD = "[ ! -e /dev/tapline ] || rmmod tapline"
NAME = "f_path.dentry->d_name.name:string"

DUPLICATES = """
#include <fcntl.h>
#include <unistd.h>
int main(void)
{
    dup2(open("/dev/zero", O_RDONLY), 20);
    dup2(open("/dev/full", O_RDONLY), 21);
    dup2(0, 21);
    return dup2(0, 20) != 20;
}
"""

# Runs a command in new pid and time namespaces, whose monotonic clock is far ahead.
CONTAIN = """
#define _GNU_SOURCE
#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/wait.h>
#include <unistd.h>
int main(int count, char **words)
{
    int status = 1;
    if (count < 2 || unshare(CLONE_NEWPID | CLONE_NEWTIME | CLONE_NEWNS)) return 9;
    FILE *offsets = fopen("/proc/self/timens_offsets", "w");
    if (!offsets || fputs("monotonic 100000 0", offsets) < 0 || fclose(offsets)) return 9;
    if (fork() == 0 && !mount("", "/", "", MS_REC | MS_PRIVATE, "") && !mount("proc", "/proc", "proc", 0, ""))
        execvp(words[1], words + 1);
    wait(&status);
    return status != 0;
}
"""

# Makes the greeting that of a later plugin, and the answer that of a later module.
OTHER_VERSION = """
#include <sys/syscall.h>
#include "abi.h"
long syscall(long, ...);
int ioctl(int descriptor, unsigned long command, struct kmod_greeting *argument)
{
    if (command == KMOD_GREET) argument->version++;
    int result = syscall(SYS_ioctl, descriptor, command, argument);
    if (command == KMOD_GREET) argument->version = 99;
    return result;
}
"""


def trace(guest, *arguments, **options):
    return guest.tapline("trace", "-b", "kmod", *arguments, **options)


def columns(result, *names):
    return [tuple(row[name] for name in names) for row in result.csv()]


@pytest.fixture
def workload(guest):
    source = TREE / "tests/conformance/workload.c"
    return guest.compile(source, "-O2 -g -fno-omit-frame-pointer -pthread", name="workload")


def test_loads_the_module_and_reads_what_tracefs_cannot(guest):
    guest.run(UNLOAD)
    long_way = "files->fdt->fd[nr]->f_path.dentry->d_parent->d_parent->d_sb->s_root->d_sb->s_type->name:string"
    probe = rf"expand_files nr name=files->fdt->fd[nr]->{NAME} bad=+0(\4096):u32 system={long_way}"
    result = trace(
        guest, "--format", "csv", "--set", "backend.kmod.string_size=4", probe, "--", guest.compile(DUPLICATES)
    )
    rows = [row for row in columns(result, "nr", "name", "bad", "system") if int(row[0]) >= 20]
    assert rows == [
        ("20", "<fault>", "<fault>", "<fault>"),
        ("21", "<fault>", "<fault>", "<fault>"),
        ("21", "full", "<fault>", "devt<truncated>"),
        ("20", "zero", "<fault>", "devt<truncated>"),
    ]


def test_filters_in_the_kernel(guest, workload):
    where = 'count > 2990 && count != 2995 && comm == "workload"'
    options = ["--format", "csv", "--set", "backend.kmod.ring_size=4K", "--where", where]
    result = trace(guest, *options, "vfs_write count", "--", workload, "flood")
    assert columns(result, "count") == [(str(count),) for count in range(2991, 3001) if count != 2995]
    assert "9 hits, 0 lost" in result.stderr


def test_a_modules_variables_are_found_again_after_each_load(guest):
    loads = "rmmod loop && modprobe loop max_loop=1 && rmmod loop && modprobe loop max_loop=2 && rmmod loop"
    guest.run("modprobe loop max_loop=0")
    result = trace(guest, "--format", "csv", "-m", "loop", "loop_add i max_loop", "--", "sh", "-c", loads)
    assert columns(result, "i", "max_loop") == [("0", "1"), ("0", "2"), ("1", "2")]


def test_another_build_of_a_module_is_not_armed(guest, tmp_path):
    as_another_build(guest.kernel.debug_module("loop"), tmp_path / "loop.ko")
    result = trace(guest, "-m", tmp_path / "loop.ko", "loop_add i", "--", "sh", "-c", "modprobe loop && rmmod loop")
    assert "module loop was loaded, but sites in it are not armed: the loaded module is another build" in result.stderr
    assert result.stdout == ""


@pytest.mark.guests("x86-*")
def test_ids_and_times_are_those_of_the_tracers_namespaces(guest, workload):
    command = ["tapline", "trace", "-b", "kmod", "--format", "json", "vfs_write count", "--", workload, "turns=clock"]
    result = guest.run(shlex.join(map(str, [guest.compile(CONTAIN), *command])))
    before, after, pid = map(int, guest.read("clock").split())
    events = [line for line in result.json() if line["type"] == "event"][:100]
    assert [event["args"]["count"] for event in events] == list(range(1, 101))
    first = min(event["tid"] for event in events)
    assert pid < first < 10 and {(event["pid"], event["tid"]) for event in events} == {(pid, first), (pid, first + 1)}
    assert 100_000e9 < before < events[0]["time_ns"] < events[-1]["time_ns"] < after


@pytest.mark.guests("x86-6.1", "arm-6.1")
def test_works_without_tracefs_and_with_hidden_addresses(guest):
    result = guest.run("""
        hide=/proc/sys/kernel/kptr_restrict; read -r was <$hide; echo 2 >$hide; umount /sys/kernel/tracing
        tapline trace -b kmod 'vfs_write count sysctl_nr_open' -- dd if=/dev/zero of=/dev/null bs=777 count=1
        echo $was >$hide; cat /proc/sys/fs/nr_open; ! grep ' /sys/kernel/tracing ' /proc/mounts""")
    assert f"count=777 sysctl_nr_open={result.lines[-1]}" in result.lines[0]


@pytest.mark.guests("x86-6.1")
class TestSaysWhatToDo:
    @pytest.fixture(autouse=True)
    def unloaded(self, guest):
        guest.run(UNLOAD)

    @staticmethod
    def failure(guest, before="", options=""):
        return guest.run(f"{before} tapline trace -b kmod {options} vfs_read -- true", status=1).stderr

    def test_for_tracepoints(self, guest):
        assert "static tracepoints" in trace(guest, "-e", "sched:sched_switch", "--", "true", status=1).stderr

    def test_for_a_kernel_that_is_too_old(self, guest):
        assert "5.10" in self.failure(guest, "/usr/bin/setarch --uname-2.6")

    def test_for_its_own_code(self, guest):
        said = guest.run(f"modprobe tapline; tapline trace -b kmod -m {MODULE} hit_return -- true", status=1).stderr
        assert "does not probe itself" in said

    def test_when_the_module_is_missing(self, guest):
        hide = "mount -t tmpfs none /lib/modules; trap 'umount /lib/modules' EXIT;"
        said = self.failure(guest, hide)
        assert f"not installed for kernel {guest.kernel.release}" in said
        assert "tapline-dkms" in said and "--with-kernel" in said

    def test_not_when_the_module_is_beside_the_plugin(self, guest):
        guest.run(f"""set -e
            mkdir -p /run/plugins; cp /usr/local/lib/tapline/backend-kmod.so {MODULE} /run/plugins
            mount -t tmpfs none /lib/modules; trap 'umount /lib/modules; rm -r /run/plugins' EXIT
            tapline trace -b kmod --set tapline.plugin_path=/run/plugins vfs_read -- true""")

    def test_when_it_is_for_another_kernel(self, guest, tmp_path):
        module = guest.run(f"cat {MODULE}").stdout_bytes
        (tmp_path / "other.ko").write_bytes(module.replace(b"vermagic=6", b"vermagic=5"))
        said = self.failure(guest, options=f"--set backend.kmod.module={tmp_path}/other.ko")
        assert f"built for another kernel: 5{guest.kernel.release[1:]}, not {guest.kernel.release}" in said

    def test_when_it_is_damaged(self, guest):
        said = self.failure(guest, f"head -c 4096 {MODULE} >cut.ko;", "--set backend.kmod.module=/tmp/cut.ko")
        assert "/tmp/cut.ko is damaged" in said

    def test_when_it_speaks_another_version(self, guest):
        flags = f"-shared -fPIC -I{TREE}/plugins/backend-kmod/module"
        said = self.failure(guest, f"LD_PRELOAD={guest.compile(OTHER_VERSION, flags, name='version.so')}")
        assert "speaks version 99 of the interface" in said and "rmmod tapline" in said

    def test_when_it_lacks_a_signature(self, guest):
        try:
            said = self.failure(guest, "echo 1 >/sys/module/module/parameters/sig_enforce;")
        finally:
            guest.shut_down()  # There is no way to switch that off.
        assert "for want of a valid signature" in said and "mokutil" in said
