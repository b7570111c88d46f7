"""The bpf backend on real kernels."""

import re

import pytest
from bpf_cases import (
    CALLS, INDEXED, INDEXED_VALUES, POINTERS, STACKS, UNTOUCHED, UNTOUCHED_VALUES, folded, once_taught, tally, values
)
from tracefs_cases import compile_program, hits_and_lost

SMALL_RING = ("--set", "backend.bpf.ring_size=16K")
# Writes of 0 to COUNT - 1 bytes, in a child, while tapline is stopped.
WRITER = r"""
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
int main(int count, char **words)
{
    static char bytes[4096];
    int null = open("/dev/null", O_WRONLY), tracer = getppid();
    kill(tracer, SIGSTOP);
    if (fork() == 0) {
        for (int n = 0; n < atoi(words[1]); n++)
            write(null, bytes, n);
        _exit(0);
    }
    wait(NULL);
    return kill(tracer, SIGCONT);
}
"""
WRITE = "vfs_write%call count name=file->f_path.dentry->d_name.name:string"


def trace(guest, *arguments):
    return guest.tapline("trace", "-b", "bpf", "--format", "csv", *arguments)


@pytest.fixture
def writer(guest):
    return guest.compile(WRITER, "-O2 -w", name="writer")


def test_a_programs_values(guest):
    program = compile_program(guest, POINTERS)
    rows = trace(guest, "-x", program, INDEXED, "--", program, "index").csv()
    assert values(rows, "number", "short") == INDEXED_VALUES
    rows = trace(guest, "-x", program, UNTOUCHED, "--", program, "untouched").csv()
    assert values(rows, "name", "number") == UNTOUCHED_VALUES


def test_a_programs_calls_are_tested_and_counted(guest):
    program = compile_program(guest, CALLS)
    result = trace(guest, "-x", program, "work%call job->name", "--where", "retval == -2", "--by", "name", *SMALL_RING,
                   "--", program, 1000, "stop")
    assert values(result.csv(), "name", "count") == [("write", "10"), ("<fault>", "1")] and " 0 lost" in result.stderr


def test_the_kernels_hits_are_tested_and_counted(guest, writer):
    probe = WRITE.replace("%call", "")
    result = trace(guest, probe, "--where", "name == 'nul*' && count >= 10", "--by", "comm,name", "--sum", "count",
                   *SMALL_RING, "--", writer, 2000)
    assert values(result.csv(), "comm", "name", "count", "sum_count") == [("writer", "null", "1990", "1998955")]
    assert hits_and_lost(result) == (1990, 0)


# A return on 32-bit ARM has no stack pointer, so tapline pairs its calls.
@pytest.mark.guests("x86-*", "arm64-*")
def test_the_kernels_calls_are_paired_there(guest, writer):
    result = trace(guest, WRITE, "vfs_read%call count", "--where", "retval == 1234 && duration_ns > 0", *SMALL_RING,
                   "--", writer, 2000)
    assert values(result.csv(), "count", "name", "retval") == [("1234", "null", "1234")]
    assert hits_and_lost(result) == (1, 0)


def counted_in_kernel(guest, program, *words):
    return once_taught(lambda pause: guest.tapline("trace", "-b", "bpf", "--set", "backend.bpf.ring_size=256K", *words,
                                                   "--", program, 200, 10 * pause))


@pytest.mark.guests("x86-6.1")
def test_the_kernel_counts_the_stacks_that_tapline_would(guest):
    program = guest.compile(STACKS, "-O2 -g", name="stacks")
    words = "ksys_lseek", "--format", "folded"
    once = guest.tapline("trace", "-b", "tracefs", *words, "--", program, 1, 0).stdout
    assert folded(counted_in_kernel(guest, program, *words).stdout) == folded(once, 200)
    assert "main;roomy;right;middle;leaf" in once


@pytest.mark.guests("x86-newest")
def test_the_kernel_counts_by_caller(guest):
    program = guest.compile(STACKS, "-O2 -g", name="stacks")
    result = counted_in_kernel(guest, program, "ksys_lseek", "--by", "caller", "--format", "csv")
    (caller, count), = values(result.csv(), "caller", "count")
    # The system call's wrapper may have left by a tail call.
    assert re.search("sys_lseek|do_syscall", caller) and count == "1600"


def test_only_the_commands_hits_are_counted_in_a_pid_namespace(guest, writer):
    rows = guest.run(f"""
        while :; do echo; done >/dev/null & noise=$!
        unshare -p -f -m sh -c 'mount -t proc proc /proc; tapline trace -b bpf --format csv --by comm,pid vfs_write \\
            -- {writer} 300; true'
        kill $noise""").csv()
    assert values(rows, "comm", "count") == [("writer", "300")] and int(rows[0]["pid"]) < 30


# The kernel runs no handler during an operation on a map.
MAP_USER = r"""
#include <linux/bpf.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>
int main(void)
{
    static union bpf_attr map, update;
    int key = 0;
    setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ RLIM_INFINITY, RLIM_INFINITY });
    map.map_type = BPF_MAP_TYPE_ARRAY, map.key_size = map.value_size = 4, map.max_entries = 1;
    update.map_fd = syscall(SYS_bpf, BPF_MAP_CREATE, &map, sizeof(map));
    update.key = update.value = (unsigned long)&key;
    for (int i = 0; i < 25; i++)
        if (syscall(SYS_bpf, BPF_MAP_UPDATE_ELEM, &update, sizeof(update)) != 0)
            return 1;
}
"""


def test_hits_that_the_kernel_skips_are_counted(guest):
    result = trace(guest, "array_map_update_elem map->key_size", "--", guest.compile(MAP_USER, name="mapper"))
    assert hits_and_lost(result) == (0, 0) and re.search(r"\b25 missed hits", result.stderr)


def test_each_of_many_kernel_sites_reads_its_own_values(guest):
    probes = [f"{function}{suffix}" for function in ("vfs_read", "vfs_write") for suffix in (
        " mode=file->f_mode size=count", "%return most=sysctl_nr_open size=$retval")]
    result = trace(guest, *probes, "--", "dd", "if=/dev/zero", "of=/dev/null", "bs=777", "count=3", "status=none")
    counts = tally([row for row in result.csv() if row["size"] == "777"], "event")
    assert list(counts.values()) == [3] * 4 and "missed hit" not in result.stderr


def test_sigkill_leaves_no_program_running(guest):
    guest.run(f"""
        : >err; tapline trace -b bpf --by comm 'vfs_read%call file->f_mode' -p $$ 2>err & tracer=$!
        until grep -q tracing err; do kill -0 $tracer || exit; usleep 20000; done
        ls -l /proc/$tracer/fd | grep -q bpf-prog || exit
        [ {guest.arch} = arm ] || grep -q 'bpf_prog_.*_tapline' /proc/kallsyms || exit
        kill -9 $tracer
        while grep -q . /sys/kernel/tracing/dynamic_events; do usleep 50000; done
        while grep -q 'bpf_prog_.*_tapline' /proc/kallsyms; do usleep 50000; done""")
