"""Recordings of real kernels: replayed on the host, read by stock perf, and made by it."""

import re

import pytest
from harness import need_tools, run

PROGRAM = r"""
#include <fcntl.h>
#include <sys/ioctl.h>
volatile int sink;
__attribute__((noipa)) void ask(int device) { sink = ioctl(device, 0x4c7f, 4242); }
int main(void) { ask(open("/dev/loop0", O_RDONLY)); return sink != -1; }
"""
ENDINGS = ("txt", "csv", "json")


@pytest.fixture(scope="module")
def program(guest):
    guest.run("modprobe loop")
    yield guest.compile(PROGRAM, "-O2 -g -marm -funwind-tables" if guest.arch == "arm" else "-O2 -g", name="asker")
    guest.run("rmmod loop")


def outputs(folder, stem, endings):
    return [word for ending in endings for word in ("-o", folder / f"{stem}.{ending}")]


def frames_in(script):
    return re.findall(r"^\t *[0-9a-f]+ (\S+)", script, re.MULTILINE)


@pytest.mark.parametrize("backend", ["bpf", "kmod"])
def test_a_recording_replays_on_the_host_and_perf_reads_it(guest, tapline, program, tmp_path, backend):
    need_tools("perf")
    probe = "lo_ioctl cmd arg disk=bdev->bd_disk->disk_name:string"
    live = outputs(tmp_path, "live", ("data", *ENDINGS))
    guest.tapline("trace", "-b", backend, "-g", "-m", "loop", probe, *live, "--", program)

    tapline("report", "-i", "live.data", *outputs(tmp_path, "replay", ENDINGS))
    for ending in ENDINGS:
        assert (tmp_path / f"replay.{ending}").read_text() == (tmp_path / f"live.{ending}").read_text()
    assert re.search(r"lo_ioctl;.*sys_ioctl;.*;ask;main;", (tmp_path / "replay.csv").read_text())

    script = ("perf", "script", "-i", tmp_path / "live.data", "--no-inline", "-F", "comm,event,trace,ip,sym")
    here = {"HOME": tmp_path, "DEBUGINFOD_URLS": None}
    shown = run(*script, env=here).stdout
    assert re.search(r'asker .*:lo_ioctl: \S+ cmd=19583 arg=4242 disk="loop0"', shown)
    assert frames_in(shown)[:3] == ["[unknown]"] * 3, "the host's kernel must not lend its names"
    names = frames_in(run(*script, "-k", guest.kernel.vmlinux, env=here).stdout)
    assert re.search(r"sys_ioctl;.*;ask;main;", ";".join(names))
    if guest.name == "x86-6.1" and backend == "bpf":
        names = frames_in(guest.run(" ".join(map(str, script))).stdout)
        assert names[:2] == ["lo_ioctl", "blkdev_ioctl"] and {"ask", "main"} <= set(names)


@pytest.mark.guests("x86-6.1")
def test_a_file_by_perf_record_gets_kernel_and_module_names(guest, program):
    rows = guest.run(f"""
        events=/sys/kernel/tracing/kprobe_events
        echo 'p:stock/ask loop:lo_ioctl cmd=%dx:u32' >>$events
        perf record -q -N --no-bpf-event -e stock:ask --call-graph dwarf -o stock.data {program}
        echo '-:stock/ask' >>$events
        tapline report -i stock.data --format csv
    """).csv()
    assert [(row["comm"], row["cmd"]) for row in rows] == [("asker", "19583")]
    assert rows[0]["location"].startswith("lo_ioctl+0")
    assert re.match(r"lo_ioctl;blkdev_ioctl;.*;ask;main;", rows[0]["stack"])
