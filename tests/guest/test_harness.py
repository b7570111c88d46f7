"""The guests are what the other tests take them for, and the harness notices harm."""

import pytest

PRINT_WORD_SIZE = '#include <stdio.h>\nint main(void) { printf("%zu", sizeof(long)); return 3; }\n'


def test_runs_a_dynamic_program_on_the_right_kernel(guest):
    result = guest.run(f"uname -r >&2; {guest.compile(PRINT_WORD_SIZE)}", status=3)
    assert (result.stdout, result.stderr) == (str(guest.word_size), f"{guest.kernel.release}\n")


def test_files_pass_both_ways(guest, tmp_path):
    for content in (b"\0\xff first", b"\0\xff again"):
        (tmp_path / "in").write_bytes(content)
        guest.run(f"cp {tmp_path}/in {tmp_path}/out")
        assert (tmp_path / "out").read_bytes() == content
    guest.write("/tmp/note", b"\r\n\0")
    assert guest.read("/tmp/note") == b"\r\n\0"


def test_has_modules_debuginfo_and_source(guest):
    guest.run("""set -e
        modprobe loop; grep -q '^loop ' /proc/modules; rmmod loop
        test -s /usr/lib/debug/boot/vmlinux-$(uname -r)
        test -s /usr/lib/debug/lib/modules/$(uname -r)/kernel/drivers/block/loop.ko
        test -s /usr/src/linux/fs/open.c
        ip link show lo | grep -q UP""")


@pytest.mark.guests("x86-6.1")
def test_a_probe_left_behind_fails(guest):
    guest.run("echo p:left/behind vfs_read >>/sys/kernel/tracing/kprobe_events")
    with pytest.raises(pytest.fail.Exception, match="left/behind"):
        guest.check_no_probes()


@pytest.mark.guests("x86-6.1")
def test_a_kernel_warning_fails(guest):
    with pytest.raises(pytest.fail.Exception, match="oops or a warning"):
        guest.run("echo '<4>WARNING: CPU: 0 PID: 1 at nowhere' >/dev/kmsg")


@pytest.mark.guests("x86-6.1")
def test_a_crash_fails_and_the_guest_comes_back(guest):
    with pytest.raises(pytest.fail.Exception, match="(?s)the guest stopped.*before.*Kernel panic"):
        guest.run("echo before; echo c >/proc/sysrq-trigger")
    assert guest.run("echo after").stdout == "after\n"
