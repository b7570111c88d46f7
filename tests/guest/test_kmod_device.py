"""The module under bad input and hard use, driven without the plugin. The harness fails on any oops or warning."""

import pytest
from guests import machine
from harness import TREE

SOURCES = TREE / "tests/guest/kmod"
MODULE_SOURCES = TREE / "plugins/backend-kmod/module"
MODULE = "/lib/modules/$(uname -r)/updates/tapline.ko"

# What a hit runs through on any of the architectures: the module's calls, theirs, and the way to the handler.
CALLED_AT_A_HIT = """
    copy_from_kernel_nofault copy_from_kernel_nofault_allowed copy_from_user_nmi arm_copy_from_user
    __arch_copy_from_user memcpy memset ktime_get_mono_fast_ns __task_pid_nr_ns irq_work_queue llist_add_batch
    arch_irq_work_raise __unwind_start unwind_next_frame unwind_get_return_address get_stack_info walk_stackframe
    unwind_frame stack_trace_save arch_stack_walk __kernel_text_address search_exception_tables fixup_exception
    __rcu_read_lock rcu_is_watching get_kprobe pre_handler_kretprobe _raw_spin_lock_irqsave try_to_wake_up vfs_read
    _raw_spin_unlock_irqrestore
""".split()


def build(guest, name):
    flags = f"-O2 -Wall -Wextra -Werror -D_GNU_SOURCE -pthread -I{MODULE_SOURCES}"
    return guest.compile([SOURCES / f"{name}.c", SOURCES / "client.c"], flags, name=name)


@pytest.fixture
def stress(guest):
    program = build(guest, "stress")
    return lambda arguments: guest.run(f"[ -e /dev/tapline ] || modprobe tapline; {program} {arguments}")


def test_refuses_what_is_malformed_and_runs_what_is_not(guest):
    guest.run(f"modprobe tapline && {build(guest, 'malformed')}")


def test_a_storm_on_both_cpus_is_counted_exactly(stress):
    stress("storm")


def test_sigkill_in_mid_storm_removes_the_probes(stress):
    stress("kill")


def test_closing_removes_the_probes_though_the_rings_are_mapped(stress):
    stress("close")


def test_a_cpu_goes_offline_and_comes_back(stress):
    stress("offline")


def test_several_traces_at_once_each_get_every_hit(stress):
    stress("several")


def test_missed_returns_are_counted_exactly(stress):
    stress("sleepers")


def test_survives_probes_on_what_the_handlers_call(guest, stress):
    armed = stress("probe " + " ".join(CALLED_AT_A_HIT)).lines
    assert {"copy_from_kernel_nofault", "__kernel_text_address", "try_to_wake_up"} <= set(armed)
    assert not {"get_kprobe", "pre_handler_kretprobe"} & set(armed)
    # It is notrace, but not in the oldest kernels.
    assert ("ktime_get_mono_fast_ns" in armed) == (guest.kernel.version < (5, 15))


@pytest.fixture
def small_guest(guest, monkeypatch):
    """At each load and unload, 32-bit ARM flushes the TLB page by page across all of its low memory."""
    if guest.arch == "arm":
        guest.shut_down()
        monkeypatch.setattr(machine, "KERNEL_OPTIONS", machine.KERNEL_OPTIONS + " mem=144M")
    yield guest
    if guest.arch == "arm":
        guest.shut_down()


@pytest.mark.guests("*-6.1", "x86-newest")
def test_100_rounds_of_load_arm_and_unload(small_guest):
    program = build(small_guest, "stress")
    small_guest.run(f"[ ! -e /dev/tapline ] || rmmod tapline; {program} rounds {MODULE} 100")
    small_guest.check_no_probes()
