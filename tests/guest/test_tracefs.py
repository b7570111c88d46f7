"""The tracefs and bpf backends on real kernels: each hazard of their probe interface."""

import re
import shlex
from collections import Counter

import pytest
from tracefs_cases import (
    FAULT, FORKS, HITS, POINTERS, PROGRAM_PROBE, SHELL, check_pointers, compile_program, hits_and_lost, values_of,
)

TRACING = "/sys/kernel/tracing"
# Where vfs_write() has its second argument, the user's buffer.
BUFFER = {"x86": "%si", "arm": "%r1", "arm64": "%x1"}


def trace(guest, *arguments, form="csv"):
    return guest.tapline("trace", "--format", form, *arguments)


def words_at(guest, space):
    """The first two words of what vfs_write() is given, and the first of what its third points to."""
    buffer, word = BUFFER[guest.arch], guest.word_size
    return (
        f"value=+{space}0({buffer}):s{8 * word} text=+{space}0(+{space}{word}({buffer})):string"
        f" deep=+{space}0(+{space}{2 * word}({buffer})):s{8 * word}"
    )


def test_faults_and_long_strings_in_a_program(guest):
    program = compile_program(guest, POINTERS)
    check_pointers(trace(guest, "-b", "bpf", "-x", program, PROGRAM_PROBE, "--", program, form="json"), longest=256)
    result = trace(guest, "-b", "tracefs", "-x", program, PROGRAM_PROBE, "--", program, form="json")
    # ARM kernels give up early on a word that runs into a hole, so the string there cannot be known to be whole.
    at_edge = {"arm": "end...", "arm64": "e..."}.get(guest.arch, "end")
    check_pointers(result, longest=256, at_edge=at_edge, may_lack=True)


@pytest.mark.guests("x86-*")
def test_a_descendant_keeps_its_probes_when_its_children_exit(guest):
    program = compile_program(guest, FORKS)
    result = guest.run(
        f"""{SHELL}
        rm -f go; : >out
        tapline trace -x {program} 'hit n' -- sh -c '{program} go; true' >out &
        await n=-1 out; touch go; wait $!
        """
    )
    assert hits_and_lost(result) == (201, 0)


@pytest.mark.parametrize("backend", ["bpf", "tracefs"])
def test_faults_and_long_strings_in_user_memory(guest, backend):
    program = compile_program(guest, POINTERS)
    # Three such strings in one record would make the kernel drop it, and warn.
    more = " ".join(f"more{n}=+u{n}(+u{guest.word_size}({BUFFER[guest.arch]})):string" for n in (1, 2))
    result = trace(guest, "-b", backend, f"vfs_write {words_at(guest, 'u')} {more}", "--", program, form="json")
    check_pointers(result, longest=4096, may_lack=backend == "tracefs")


@pytest.mark.parametrize("backend", ["bpf", "tracefs"])
def test_a_wild_kernel_pointer_is_a_fault_and_not_the_last_value(guest, backend):
    program = compile_program(guest, POINTERS)
    probe = f"vfs_write {words_at(guest, '')} name=file->f_path.dentry->d_name.name:string file->f_inode->i_rdev"
    result = trace(guest, "-b", backend, probe, "--", program, form="json")
    # Behind a second pointer, tracefs cannot tell a failed read from a zero.
    deep = [FAULT, "<unavailable>"] if backend == "tracefs" else [FAULT]
    assert {values_of(result)[1], values_of(result)[10]} <= {(FAULT, FAULT, value) for value in deep}
    events = [line["args"] for line in result.json() if line["type"] == "event"]
    assert {(event["name"], event["i_rdev"]) for event in events} == {("null", 1 << 20 | 3)}


@pytest.mark.parametrize("backend", ["bpf", "tracefs"])
def test_parts_of_a_hit_stay_together_and_losses_add_up(guest, backend):
    program, buffer, word = compile_program(guest, HITS), BUFFER[guest.arch], guest.word_size
    probe = f"vfs_write count a=+u0(+u{word}({buffer})):string b=+u0(+u{2 * word}({buffer})):string"
    result = guest.run(
        f"""{SHELL}
        {program} 2 1500 wait >state & program=$!; await ready state
        begin -b {backend} --set backend.tracefs.ring_size=32K -p $program {shlex.quote(probe)}
        kill -STOP $tracer; kill -USR1 $program; wait $program; kill -CONT $tracer; wait $tracer
        cat out; cat err >&2
        """
    )
    kept, lost = hits_and_lost(result)
    assert (kept, kept + lost) == (len(result.csv()), 3000) and lost > 0
    for row in result.csv():
        assert row["a"] == "a" + row["count"] and row["b"] in ("b" + row["count"], "<unavailable>")
    assert sum(row["b"] == "<unavailable>" for row in result.csv()) <= 2


@pytest.mark.parametrize("backend", ["bpf", "tracefs"])
def test_parts_of_a_return_stay_together(guest, backend):
    probe = "d_path%return path=+0($retval):string rest=+1($retval):string end=+2($retval):string"
    script = "cd /usr/lib; ls -l /proc/self/cwd; cd /sys; ls -l /proc/self/cwd"
    rows = trace(guest, "-b", backend, probe, "--", "sh", "-c", f"({script}) >/dev/null").csv()
    assert {"/usr/lib", "/sys"} <= {row["path"] for row in rows}
    assert all((row["rest"], row["end"]) == (row["path"][1:], row["path"][2:]) for row in rows)


SLEEPERS = """
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>
static int gate;
static sem_t started;
static void *sleeper(void *tid) {
    eventfd_t taken;
    *(long *)tid = syscall(SYS_gettid);
    sem_post(&started);
    return (void *)read(gate, &taken, sizeof(taken));
}
static int sleeps_in_read(long tid) {
    char text[64] = "";
    sprintf(text, "/proc/self/task/%ld/stat", tid);
    FILE *file = fopen(text, "r");
    fgets(text, sizeof(text), file);
    fclose(file);
    return strstr(text, ") S ") != NULL;
}
int main(void) {
    static pthread_t threads[200];
    long tid;
    gate = eventfd(0, EFD_SEMAPHORE);
    sem_init(&started, 0, 0);
    for (int i = 0; i < 200; i++) {
        pthread_create(&threads[i], NULL, sleeper, &tid);
        sem_wait(&started);
        while (!sleeps_in_read(tid)) usleep(100);
    }
    eventfd_write(gate, 200);
    for (int i = 0; i < 200; i++) pthread_join(threads[i], NULL);
}
"""


@pytest.mark.parametrize("room, seen", [(0, 200), (50, 50)])
def test_200_sleepers_return_or_are_counted_as_missed(guest, room, seen):
    program = guest.compile(SLEEPERS, "-O1 -w -pthread")
    result = trace(guest, "--set", f"backend.tracefs.max_active={room}", "eventfd_read%return $retval", "--", program)
    assert len(result.csv()) == seen
    assert f" {200 - seen} missed returns" in result.stderr


def test_tracing_write_everywhere_does_not_feed_itself(guest):
    result = guest.run(f"{SHELL}begin -a 'vfs_write count'; echo $tracer >&2; printf 1234567 >/dev/null; end")
    tracer = result.stderr.split()[0]
    assert "7" in {row["count"] for row in result.csv()}
    assert tracer not in {row["pid"] for row in result.csv()}


def test_a_killed_run_is_swept_and_nobody_elses_probe_is(guest):
    result = guest.run(
        f"""{SHELL}
        echo 'p:tapline_mine/keep vfs_read' >>{TRACING}/kprobe_events
        begin -a do_truncate do_truncate%return; kill -KILL $(pidof probe-janitor) $tracer; wait $tracer
        grep -c tapline_[0-9] {TRACING}/kprobe_events
        tapline trace -e sched:sched_process_exec -- true >/dev/null
        cat {TRACING}/kprobe_events
        echo '-:tapline_mine/keep' >>{TRACING}/kprobe_events
        """
    )
    assert result.lines == ["2", "p:tapline_mine/keep vfs_read"]


def test_a_module_is_traced_from_when_it_loads_and_after_a_reload(guest):
    result = guest.run(
        f"""{SHELL}
        rmmod loop 2>/dev/null
        begin -a -m loop 'loop_add i'
        modprobe loop max_loop=2; rmmod loop; modprobe loop max_loop=1; rmmod loop
        end
        """
    )
    assert [row["i"] for row in result.csv()] == ["0", "1", "0"]


@pytest.mark.guests("x86-6.12")
def test_a_modules_global_is_found_again_after_a_reload(guest):
    result = guest.run(
        f"""{SHELL}
        modprobe loop max_loop=1
        begin -a -m loop 'loop_add max_loop'
        rmmod loop; modprobe loop max_loop=2; rmmod loop
        end
        """
    )
    assert [row["max_loop"] for row in result.csv()] == ["2", "2"]


@pytest.mark.guests("x86-6.1")
def test_hits_in_another_build_of_a_module_are_left_out(guest, tmp_path):
    module = bytearray(guest.run("cat /lib/modules/$(uname -r)/kernel/drivers/block/loop.ko").stdout_bytes)
    module[module.index(b"\x14\0\0\0\x03\0\0\0GNU\0") + 12] ^= 1
    (tmp_path / "loop.ko").write_bytes(module.removesuffix(b"~Module signature appended~\n"))
    result = guest.run(f"{SHELL}begin -a -m loop 'loop_add i'; insmod {tmp_path}/loop.ko; end; rmmod loop")
    assert "another build" in result.stderr and result.csv() == []


def test_a_cpu_that_comes_back_is_traced_again(guest):
    result = guest.run(
        f"""{SHELL}
        begin -a --where 'count == 11' 'vfs_write count'
        echo 0 >/sys/devices/system/cpu/cpu1/online; echo 1 >/sys/devices/system/cpu/cpu1/online
        await 'CPU 1 has come online' err
        taskset 2 printf 12345678901 >/dev/null; taskset 1 printf 12345678901 >/dev/null
        end
        """
    )
    assert [row["cpu"] for row in result.csv()] == ["1", "0"]


def test_refused_sites_are_told_by_reason(guest):
    blacklisted = {"x86": "do_int3", "arm": "kprobe_handler", "arm64": "kprobe_breakpoint_handler"}[guest.arch]
    result = guest.tapline("trace", blacklisted, "--", "true", status=1)
    assert "blacklisted" in result.stderr
    result = guest.tapline("trace", "ftrace_ops_assist_func", "--", "true", status=1)
    assert re.search("notrace|blacklisted", result.stderr)


def test_many_sites_share_few_events(guest):
    result = guest.run(f"{SHELL}begin -a 'vfs_fallocate:* $params'; cat {TRACING}/kprobe_events >&2; end")
    events = Counter(re.findall(r"^[pr]\d*:(\S+)", result.stderr, re.MULTILINE))
    assert sum(events.values()) >= 8 and len(events) <= 3


@pytest.mark.guests("x86-6.1")
def test_tracefs_is_mounted_and_rcu_is_left_as_it_was(guest):
    result = guest.run(
        f"""
        umount {TRACING}
        tapline trace --set backend.tracefs.rcu_expedited=yes 'vfs_write count' -- echo 12345 >out
        grep -c 'count=6' out; grep -c 'tracefs {TRACING} ' /proc/mounts; cat /sys/kernel/rcu_expedited
        """
    )
    assert result.lines == ["1", "1", "0"]


@pytest.mark.guests("arm-6.1")
def test_a_persistent_return_probe_is_recorded_without_the_stack_that_would_crash(guest):
    result = guest.run(
        f"""
        echo 'r:mine/back vfs_read n=$retval:s32' >>{TRACING}/kprobe_events
        tapline trace -g --format csv -e mine:back -- dd if=/dev/zero of=/dev/null bs=777 count=300
        echo '-:mine/back' >>{TRACING}/kprobe_events
        """
    )
    assert Counter(row["n"] for row in result.csv())["777"] == 300


@pytest.mark.guests("arm-6.1")
@pytest.mark.parametrize("function", ["_raw_spin_lock_irqsave", "_raw_spin_unlock_irqrestore"])
def test_what_the_trap_itself_runs_is_refused(guest, function):
    assert "would hang" in guest.tapline("trace", function, "--", "true", status=1, timeout=120).stderr
