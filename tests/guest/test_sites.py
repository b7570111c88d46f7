"""Instructions that kernels probe wrongly are left alone, and stacks hang no kernel."""

import re
import struct

import pytest
from harness import run
from tracefs_cases import hits_and_lost

SWITCH = "/proc/sys/debug/kprobes-optimization"


def instructions(kernel, function):
    """Gives (offset, length, text) for each of a function's instructions."""
    objdump = f"{kernel.guest.architecture.tool_prefix}objdump"
    symbol = re.search(rf"^(\w+) (\w+) [tT] {re.escape(function)}$", run("nm", "-pS", kernel.vmlinux).stdout, re.M)
    start, size = int(symbol[1], 16), int(symbol[2], 16)
    limits = f"--start-address={start:#x}", f"--stop-address={start + size:#x}"
    listing = run(objdump, "-d", "--insn-width=16", *limits, kernel.vmlinux).stdout
    found = re.findall(r"^ *(\w+):\t([^\t]*)\t(.*)", listing, re.M)
    return [(int(address, 16) - start, len(bytes.fromhex(code)), text) for address, code, text in found]


def armed_offsets(guest, *probes):
    listing = guest.tapline("trace", "-o", "/dev/null", *probes, "--", "cat", "/sys/kernel/debug/kprobes/list").stdout
    return {int(offset, 16) for offset in re.findall(rf" {probes[0].split('+')[0]}\+0x(\w+)", listing)}


@pytest.mark.guests("x86-6.*")
@pytest.mark.parametrize("backend", ["tracefs", "kmod"])
def test_a_prefixed_call_is_probed_at_a_neighbour(guest, kernel, backend):
    """These kernels would return from it into its last byte. Of the function's two, tmpfs runs one."""
    offsets = [offset for offset, _, text in instructions(kernel, "sget_fc") if text.startswith("cs call")]
    probes = " ".join(f"sget_fc+{offset}" for offset in offsets)
    mount = "sh -c 'mount -t tmpfs none /mnt && umount /mnt && cat /sys/kernel/debug/kprobes/list'"
    result = guest.run(f"tapline trace -b {backend} -o /dev/null {probes} -- {mount}")

    assert " sget_fc+0x" in result.stdout and not any(f" sget_fc+{at:#x} " in result.stdout for at in offsets)
    assert "1 hit," in result.stderr


@pytest.mark.guests("x86-6.1")
def test_an_optimised_probe_covers_no_target_of_the_cold_part(guest, kernel):
    function = "load_module"
    targets = {
        int(match[1], 16) for _, _, text in instructions(kernel, f"{function}.cold")
        if (match := re.match(rf"j\w+ +\w+ <{function}\+0x(\w+)>", text))
    }
    before = [at for at, length, _ in instructions(kernel, function) if length < 5 and at + length in targets]
    wait = "until grep -q OPTIMIZED /sys/kernel/debug/kprobes/list; do :; done; cat /sys/kernel/debug/kprobes/list"
    probes = "vfs_read+5", *(f"{function}+{offset}" for offset in before)
    listing = guest.tapline("trace", "-o", "/dev/null", *probes, "--", "sh", "-c", wait).stdout
    optimised = [int(offset, 16) for offset in re.findall(rf" {function}\+0x(\w+).*OPTIMIZED", listing)]

    assert before and f" {function}+" in listing
    assert not [offset for offset in optimised if targets & set(range(offset + 1, offset + 5))]


@pytest.mark.guests("arm-*")
def test_an_instruction_that_may_fault_is_not_probed(guest, kernel, tmp_path):
    """Its emulation would oops on the bad pointer that it is there to survive."""
    objcopy = f"{kernel.guest.architecture.tool_prefix}objcopy"
    run(objcopy, "-O", "binary", "-j", "__ex_table", kernel.vmlinux, tmp_path / "table")
    listed = {address for address, _ in struct.iter_unpack("<II", (tmp_path / "table").read_bytes())}
    start = int(re.search(r"^(\w+) T __d_lookup_rcu$", run("nm", "-gp", kernel.vmlinux).stdout, re.M)[1], 16)
    offsets = {offset for offset, _, _ in instructions(kernel, "__d_lookup_rcu") if start + offset in listed}
    armed = armed_offsets(guest, "__d_lookup_rcu+0", *(f"__d_lookup_rcu+{offset}" for offset in offsets))

    assert offsets and len(armed) > 1 and not armed & offsets


@pytest.mark.guests("arm-*")
@pytest.mark.parametrize("backend", ["tracefs", "kmod"])
def test_stacks_at_a_lock_that_interrupts_take_hang_nothing(guest, backend):
    result = guest.run(f"""
        tapline trace -b {backend} -a -g _raw_spin_lock -o /dev/null -- sh -c 'sleep 0.3; cat {SWITCH}'
        until [ $(cat {SWITCH}) = 1 ]; do :; done
        ! dmesg | grep unwind:""")

    assert result.stdout == "0\n" and hits_and_lost(result)[0] > 0


@pytest.mark.guests("arm-*")
@pytest.mark.parametrize("setting, value", [("randomize_va_space", 0), ("panic_on_warn", 1)])
def test_no_copy_of_a_stack_reaches_the_end_of_user_memory(guest, setting, value):
    """The shell calls dup2 with a stack pointer that is no multiple of 8, at which the kernel would warn."""
    result = guest.run(f"""
        old=$(cat /proc/sys/kernel/{setting}); echo {value} >/proc/sys/kernel/{setting}
        tapline trace -g ksys_dup3 -- sh -c 'echo >/dev/null'
        echo $old >/proc/sys/kernel/{setting}""")

    assert "ksys_dup3" in result.stdout
    assert f"only 192 bytes of each program's stack are copied, since kernel.{setting}" in result.stderr


@pytest.mark.guests("arm-*")
def test_the_optimiser_resumes_after_the_last_trace_even_if_that_is_killed(guest):
    trace = "tapline trace -q -g -o /dev/null vfs_rename --"
    result = guest.run(f"""
        {trace} sh -c 'touch first; until [ -e second ]; do sleep 0.1; done' & first=$!
        until [ -e first ]; do sleep 0.1; done
        {trace} sh -c 'touch second; while [ -e first ]; do sleep 0.1; done' & second=$!
        wait $first; cat {SWITCH}; kill -9 $second; rm first second
        until [ $(cat {SWITCH}) = 1 ]; do sleep 0.1; done
        {trace} true""")

    assert result.stdout == "0\n"


@pytest.mark.guests("arm-6.1")
def test_constants_among_the_code_are_not_probed(tapline, guest, kernel):
    """The function has jump tables, and a literal pool right after its call to __stack_chk_fail."""
    words = [f"load_balance+{at}" for at, _, text in instructions(kernel, "load_balance") if text.startswith(".word")]
    plan = tapline("why", "--dry-run", "-k", kernel.vmlinux, "-s", kernel.source, "load_balance").stdout

    assert len(words) > 4 and "load_balance+" in plan and not set(words) & set(plan.split())
    for word in words[0], words[-1]:
        assert "a constant among the code" in guest.run(f"tapline trace {word} -- true", status=None).stderr
