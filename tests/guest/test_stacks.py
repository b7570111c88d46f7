"""Known call paths come out whole, from the kernel into the program, and ARM's hazards do no harm."""

import re

import pytest
from harness import run
from stack_helpers import FROM_WORK, PATHS, events, holds_in_order, names, to_main

PLAIN = [*FROM_WORK, "take", "main"]
POINTERS = "-O2 -g -fno-omit-frame-pointer"


def trace(guest, *arguments):
    return events(guest.tapline("trace", "--format", "json", *arguments))


def assert_sound(event):
    contexts = [frame["context"] for frame in event["stack"]]
    assert contexts == sorted(contexts) and not event["stack_cut"], event["stack"]
    assert all(name and "trampoline" not in name for name in names(event, "kernel")), event["stack"]


def real_names(event):
    return [frame["function"] for frame in event["stack"] if not frame["inlined"]]


def test_paths_run_from_a_kernel_function_to_main(guest):
    program = guest.compile(PATHS)
    paths = ["plain", "big", "sort", "signal", "signal-info", "thread", "vdso"]
    *found, in_vdso = trace(guest, "-g", "security_task_getpgid", "posix_cpu_clock_get", "--", program, *paths)
    wanted = [
        PLAIN,
        [*FROM_WORK, "big", "take", "main"],
        ["work", "compare", "take", "main"],
        [*FROM_WORK, "handler", "take", "main"],
        [*FROM_WORK, "handler", "take", "main"],
        [*FROM_WORK, "worker", "start_thread"],
    ]

    assert len(found) == len(wanted)
    for event, path in zip(found, wanted):
        assert_sound(event)
        assert names(event)[:2] == ["security_task_getpgid", "do_getpgid"]
        assert event["stack"][1]["file"].endswith("kernel/sys.c") and event["stack"][1]["line"]
        assert holds_in_order(names(event, "user"), path), event["stack"]
    assert to_main(found[0])[1:] == PLAIN
    assert to_main(in_vdso)[-2:] == ["take", "main"]


def test_frame_pointers_run_from_a_kernel_function_to_main(guest):
    program = guest.compile(PATHS, POINTERS)
    (event,) = trace(guest, "--stack", "fp", "security_task_getpgid", "--", program, "big")
    assert_sound(event)
    assert to_main(event)[1:] == [*FROM_WORK, "big", "take", "main"]


@pytest.mark.parametrize("mode", ["dwarf", "fp"])
def test_uprobes_have_the_direct_caller(guest, mode):
    program = guest.compile(PATHS, POINTERS + " -marm" * (guest.arch == "arm"))
    found = trace(guest, "--stack", mode, "-x", program, "work+0", "leaf+0", "middle%return", "--", program, "big")
    whole = [*FROM_WORK, "big", "take", "main"]
    assert [to_main(event) for event in found[:2]] == [whole, ["leaf", *whole]]
    assert to_main(found[2])[-4:] == whole[-4:]


def test_no_instruction_of_a_prologue_gives_a_wrong_caller(guest, kernel):
    """arm64's chain lacks the caller there. arm's is junk, and so is x86's at a push of one byte."""
    objdump = f"{kernel.guest.architecture.tool_prefix}objdump"
    symbols = run("nm", "-gp", kernel.vmlinux).stdout
    start = int(re.search(r"^(\w+) T vfs_read$", symbols, re.MULTILINE)[1], 16)
    limits = f"--start-address={start:#x}", f"--stop-address={start + 32:#x}"
    listing = run(objdump, "-d", "--insn-width=16", *limits, kernel.vmlinux).stdout
    # The kernel keeps calls and nops there for ftrace.
    instructions = re.findall(r"^ *(\w+):\t([^\t]*)\t(?!nop|bl|call|endbr|\.byte)", listing, re.MULTILINE)[:5]
    lengths = {int(address, 16) - start: len(bytes.fromhex(code)) for address, code in instructions}
    offsets = sorted({0, *lengths})
    probes = [f"vfs_read+{offset}" for offset in offsets]
    found = trace(guest, "-g", *probes, "--", guest.compile(PATHS), "wait")[-len(probes):]

    assert len({event["event"] for event in found}) == len(probes) >= 5
    assert_sound(found[0])
    assert real_names(found[0])[:2] == ["vfs_read", "ksys_read"]
    for offset, event in zip(offsets, found):
        if not event["stack_cut"]:
            assert real_names(event) == real_names(found[0]), offset
        else:
            assert (guest.arch, real_names(event), lengths[offset]) == ("x86", ["vfs_read"], 1), offset


def test_return_probes_have_stacks_and_spoil_no_others(guest):
    """On arm, asking for the chain of a return probe on vfs_read oopses the kernel."""
    found = trace(guest, "-g", "vfs_read%return", "rw_verify_area", "--", guest.compile(PATHS), *["wait"] * 100)[-200:]

    assert len(found) == 200
    for inner, returned in zip(found[::2], found[1::2]):
        assert real_names(inner)[:3] == ["rw_verify_area", "vfs_read", "ksys_read"]
        assert "ksys_read" in real_names(returned)[:2]
        for event in inner, returned:
            assert_sound(event)
            assert to_main(event)[-2:] == ["take", "main"]


def test_an_interrupts_stack_goes_on_into_what_it_interrupted(guest):
    found = trace(guest, "-g", "-e", "timer:hrtimer_expire_entry", "--", guest.compile(PATHS), "spin")
    spinning = [event for event in found if "spin" in names(event)]

    assert spinning
    for event in found:
        assert holds_in_order(names(event, "kernel"), ["__hrtimer_run_queues", "hrtimer_interrupt"]), event["stack"]
    for event in spinning:
        assert_sound(event)
        assert to_main(event)[-3:] == ["spin", "take", "main"]


def test_a_module_that_loads_during_the_trace_is_named(guest):
    guest.run("rmmod loop", status=None)
    found = trace(guest, "-g", "device_add_disk", "--", "modprobe", "loop", "max_loop=1")
    guest.run("rmmod loop")

    (caller,) = [frame for frame in found[0]["stack"] if frame["function"] == "loop_add"]
    assert caller["object"] == "[loop]" and caller["file"].endswith("drivers/block/loop.c")


def test_a_value_in_a_register_pair_is_whole(guest):
    (event,) = trace(guest, "do_truncate length", "--where", "length > 0", "--", "truncate", "-s", "5368709120", "big")
    assert event["args"] == {"length": 5368709120}


@pytest.mark.guests("arm-*")
def test_thumb_is_refused_with_the_reason(guest):
    program = guest.compile(PATHS)
    assert "Thumb" in guest.tapline("trace", "-x", program, "work", "--", program, "plain", status=1).stderr


@pytest.mark.guests("arm-*")
def test_arms_own_tables_serve_without_debuginfo(guest):
    program = guest.compile(PATHS, "-O2 -funwind-tables")
    (event,) = trace(guest, "-g", "security_task_getpgid", "--", program, "big")
    assert to_main(event)[1:] == ["work", "middle", "outer", "big", "take", "main"]


@pytest.mark.guests("arm64-*")
def test_the_ftrace_site_is_refused_with_the_reason(guest):
    assert "ftrace" in guest.tapline("trace", "vfs_read+4", "--", "true", status=1).stderr


@pytest.mark.guests("arm64-*")
def test_a_prologue_under_return_probes_skips_no_caller(guest):
    found = trace(guest, "-g", "vfs_read+8", "vfs_read%return", "--", guest.compile(PATHS), "wait")
    inner = found[-2]
    assert real_names(inner)[:2] == (["vfs_read"] if inner["stack_cut"] else ["vfs_read", "ksys_read"])


@pytest.mark.guests("arm-*")
@pytest.mark.parametrize("backend", ["tracefs", "kmod"])
def test_stacks_are_whole_where_the_kernel_cannot_unwind(guest, backend):
    """This function shares its unwind entry with the one before it. vfs_read+4 is in a prologue."""
    probes = "security_task_getpgid+0", "security_task_getpgid%call", "vfs_read+4"
    program = guest.compile(PATHS)
    *_, entered, returned, read = trace(guest, "-b", backend, "-g", *probes, "--", program, "plain", "wait")

    assert names(entered)[:2] == ["security_task_getpgid", "do_getpgid"]
    assert names(returned) == names(entered)[1:]
    assert names(read, "kernel")[:2] == ["vfs_read", "ksys_read"]
    for event in entered, returned, read:
        assert_sound(event)
        assert to_main(event)[-2:] == ["take", "main"]


@pytest.mark.guests("arm-*")
def test_idle_tasks_have_whole_stacks_under_a_return_probe(guest):
    found = trace(guest, "-a", "-g", "default_idle_call%return", "arch_cpu_idle", "--", "sleep", "0.1")

    idle = [event for event in found if event["event"] == "arch_cpu_idle"]
    assert idle
    for event in idle:
        assert "do_idle" in names(event), event["stack"]


FAULT_IN_A_COPY = """
#include <sys/mman.h>
#include <unistd.h>
int main(void)
{
    char *page = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    int ends[2];
    return pipe(ends) || write(ends[1], "hello", 5) != 5 || read(ends[0], page, 5) != 5;
}
"""


@pytest.mark.guests("arm64-*")
def test_a_function_stopped_without_a_frame_keeps_its_caller(guest):
    found = trace(guest, "-g", "handle_mm_fault", "--", guest.compile(FAULT_IN_A_COPY))
    (event,) = [event for event in found if "pipe_read" in names(event)]

    assert_sound(event)
    assert "__arch_copy_to_user _copy_to_iter copy_page_to_iter pipe_read" in " ".join(real_names(event))


@pytest.mark.guests("arm-*")
def test_tracepoints_whose_handlers_are_called_inline_have_stacks(guest):
    tracepoints = "-e", "signal:signal_deliver", "-e", "sched:sched_switch"
    found = trace(guest, "-g", *tracepoints, "--", guest.compile(PATHS), "signal", "thread")
    (signalled,) = [event for event in found if event["event"] == "signal_deliver"]
    switches = [real_names(event) for event in found if event["event"] == "sched_switch"]

    assert_sound(signalled)
    assert real_names(signalled)[:2] == ["get_signal", "do_work_pending"]
    assert to_main(signalled)[-2:] == ["take", "main"]
    assert ["__schedule", "schedule"] in [stack[:2] for stack in switches]
