"""tapline probe on real kernels: offline from their files, and live."""

import re

import pytest
from harness import need_tools, run

TRACING = "/sys/kernel/tracing"
COUNT = {"x86": "%dx:x64", "arm": "%r2:x32", "arm64": "%x2:x64"}
READ = "dd if=/dev/zero of=/dev/null bs=777 count=3 2>/dev/null"


def arch_of(kernel):
    return kernel.guest.name.partition("-")[0]


def test_another_kernel_is_explored_offline(tapline, kernel):
    def probe(*arguments, **options):
        return tapline("probe", "-k", kernel.vmlinux, "-s", kernel.source, *arguments, **options)

    assert probe("-D", "vfs_read count").lines == [f"p:probe/vfs_read vfs_read+0 count={COUNT[arch_of(kernel)]}"]
    assert probe("-V", "vfs_read").lines[1:] == [
        "\t@<vfs_read+0>",
        "\t\tchar*\tbuf",
        "\t\tloff_t*\tpos",
        "\t\tsize_t\tcount",
        "\t\tstruct file*\tfile",
    ]
    heading, first = probe("-L", "vfs_read").lines[:2]
    assert heading == f"<vfs_read@{kernel.source}/fs/read_write.c:0>" and first.startswith("      0  ssize_t vfs_read(")
    assert probe("-F", "vfs_rea[d]").lines == ["vfs_read"]
    assert probe("-m", "loop", "-D", "loop_add i").stdout.startswith("p:probe/loop_add loop:loop_add+0 i=%")
    assert "did you mean loop" in probe("-m", "lop", "-F", status=1).stderr
    assert "does not match the running kernel" in probe("-n", "vfs_read", status=1).stderr


@pytest.mark.guests("arm-6.1")
def test_an_arm_module_is_explored_offline(tapline, kernel):
    result = tapline("probe", "-m", kernel.debug_module("drm"), "-D", "drm_open filp")
    assert result.lines == ["p:probe/drm_open drm:drm_open+0 filp=%r1:x32"]
    # The kernel's variables are not to be had from this machine's kernel.
    tapline("probe", "-m", kernel.debug_module("drm"), "-D", "drm_open @jiffies", status=1)
    tapline("probe", "-k", kernel.vmlinux, "-m", "drm", "-D", "drm_open @jiffies")


@pytest.mark.guests("arm-6.1")
def test_arm_hazards_are_refused_or_told(tapline, kernel):
    probe = ["probe", "-k", kernel.vmlinux, "-D"]
    assert "tapline trace" in tapline(*probe, "do_truncate length", status=1).stderr
    assert "more than one register" in tapline(*probe, "vfs_llseek%return $retval", status=1).stderr
    assert "can crash the kernel" in tapline(*probe, "vfs_read%return").stderr


@pytest.mark.guests("x86-6.1")
def test_definitions_are_perfs(tapline, kernel, tmp_path):
    need_tools("perf")
    probes = ["vfs_read count file->f_flags file->f_path.dentry->d_name.name:string", "vfs_read%return $retval"]
    arguments = ["probe", "-k", kernel.vmlinux, *(word for probe in probes for word in ("-D", probe))]
    assert tapline(*arguments).stdout == run("perf", *arguments, env={"HOME": tmp_path}).stdout


def recorded(guest, event, workload):
    """What the kernel itself prints for a persistent probe."""
    switch = f"{TRACING}/events/{event.replace(':', '/')}/enable"
    trace = f"{TRACING}/trace"
    return guest.run(f"echo >{trace}; echo 1 >{switch}; {workload}; echo 0 >{switch}; cat {trace}").stdout


def test_a_persistent_probe_is_added_listed_and_deleted(guest):
    added = guest.tapline("probe", "-a", "vfs_read count file->f_mode", "-a", "vfs_read%return $retval")
    assert "  probe:vfs_read       (on vfs_read with count f_mode=file->f_mode)\n" in added.stderr
    assert recorded(guest, "probe:vfs_read", READ).count("count=0x309 ") == 3
    assert guest.tapline("probe", "-l").lines == [
        "  probe:vfs_read       (on vfs_read@fs/read_write.c with count f_mode)",
        "  probe:vfs_read__return (on vfs_read%return@fs/read_write.c with arg1)",
    ]
    assert guest.tapline("probe", "-d", "vfs_*").stderr.count("Removed event: probe:vfs_read") == 2


@pytest.mark.guests("x86-6.1")
def test_perf_records_a_persistent_probe(guest):
    guest.tapline("probe", "vfs_read count name=file->f_path.dentry->d_name.name:string")
    script = f"perf record -q -N -B --synth=no -e probe:vfs_read -- {READ} && perf script -F trace"
    assert guest.run(script).stdout.count('count=0x309 name="zero"') == 3
    guest.tapline("probe", "-d", "probe:vfs_read")


def test_a_module_is_probed_before_and_after_it_loads(guest):
    guest.run("rmmod loop", status=None)
    guest.tapline("probe", "-m", "loop", "loop_add i")
    assert re.findall(r" i=(\d+)", recorded(guest, "probe:loop_add", "modprobe loop max_loop=3")) == ["0", "1", "2"]
    guest.tapline("probe", "-m", "loop", "lo_release max_loop")
    assert "max_loop=3" in recorded(guest, "probe:lo_release", "cat /dev/loop0")
    assert "(on loop_add@drivers/block/loop.c in loop with i)" in guest.tapline("probe", "-l").stdout
    guest.run("tapline probe -d '*' && rmmod loop")


@pytest.mark.guests("x86-6.1", "arm-6.1")
def test_refused_sites(guest):
    """The kernel's blacklist has notify_die; its namesakes can be probed."""
    assert "notify_die" in guest.tapline("probe", "-a", "vfs_read", "-a", "notify_die", status=1).stderr
    guest.check_no_probes()
    assert "left out a site" in guest.tapline("probe", "--no-inlines", "notify_[cd][hi][ae]*").stderr
    assert "probe:notify_change" in guest.tapline("probe", "-d", "notify_*").stderr
