"""tapline's own recordings: replayed, read by stock perf, cut and damaged."""

import os
import re
import signal
import stat
import struct
from pathlib import Path

import pytest
from harness import run, wait_until
from harness.tools import build_id, perf

SAMPLES = Path(__file__).with_name("recordings")
ENDINGS = ("txt", "csv", "json", "folded", "svg")
PROGRAM = r"""
#include <stdio.h>
#include <unistd.h>
enum oven { COLD, HOT };
struct job { int id; const char *name; enum oven oven; double grams; short trays[2]; };
volatile long sink;
__attribute__((noipa)) int work(int n, struct job *job)
{
    int next = n + 16;
    sink = n;
    sink = job ? job->id : 0;
    return n == 2 ? -22 : next;
}
static inline __attribute__((always_inline)) void inner(int n, struct job *job) { sink = work(n, job); }
__attribute__((noipa)) void outer(int n, struct job *job) { inner(n, job); sink++; }
int main(int count, char **arguments)
{
    struct job jobs[] = { { 7, "bake", HOT, 2.5, { 1, -2 } }, { 0, "\"%s\n\033[2J\377", COLD, 0, { 0, 0 } } };
    outer(-3, &jobs[0]);
    outer(0, &jobs[1]);
    outer(2, 0);
    for (int i = 0; count > 1 && i < 2000; i++)
        outer(100 + i, &jobs[0]);
    if (count > 2)
        pause();
    return 0;
}
"""
VALUES = "values=work:3 n next job->id job->name:string job->oven job"
PROBES = (VALUES, "whole=work all=*job", "work%call n", "back=work%return $retval", "step=work:* $vars")


@pytest.fixture(scope="module")
def program(compile_c):
    return compile_c(PROGRAM, name="bakery")


@pytest.fixture(scope="module")
def live(module_tapline, program):
    """The folder of one run, which wrote a recording and each other format."""
    outputs = [word for ending in ("data", *ENDINGS) for word in ("-o", f"live.{ending}")]
    module_tapline("trace", "-g", "-x", program, *outputs, *PROBES, "--", program)
    return module_tapline.cwd


def sample_ends(data):
    """Where each whole sample ends, by perf's framing alone."""
    at, size = struct.unpack_from("=QQ", data, 40)
    end = min(at + size, len(data)) if size else len(data)
    ends = []
    while at + 8 <= end:
        kind, _, length = struct.unpack_from("=IHH", data, at)
        at += length
        if kind == 9 and at <= end:
            ends.append(at)
    return ends


def test_a_replay_equals_the_live_run(tapline, live, tmp_path):
    tapline("report", "-i", live / "live.data", *(word for ending in ENDINGS for word in ("-o", f"live.{ending}")))
    for ending in ENDINGS:
        assert (tmp_path / f"live.{ending}").read_text() == (live / f"live.{ending}").read_text()
    text = (live / "live.txt").read_text()
    for part in ("id=<fault>", "oven=HOT", "grams=2.5", "work(n=2) = -", "inner (inlined)", "sink = n;"):
        assert part in text


def test_a_recording_of_a_replay_is_the_same_recording(tapline, live, tmp_path):
    tapline("report", "-i", live / "live.data", "-o", "again.data")
    again = tapline("report", "-i", "-", "--format", "json", stdin=(tmp_path / "again.data").read_bytes())
    assert again.stdout == (live / "live.json").read_text()
    assert perf("script", "-i", "again.data", cwd=tmp_path).stdout == perf("script", "-i", "live.data", cwd=live).stdout


def test_perf_script_shows_names_and_every_argument(live):
    shown = perf("script", "-i", "live.data", "-G", cwd=live)
    assert shown.stderr == ""
    hits = re.findall(r"bakery .*:values: \S+ (.*)", shown.stdout)
    assert [re.sub("0x[0-9a-f]{2,}", "POINTER", hit) for hit in hits] == [
        'n=-3 next=13 id=7 name="bake" oven=1 job=POINTER',
        r'n=0 next=16 id=0 name="\"%s\n\x1b[2J\xff" oven=0 job=POINTER',
        "n=2 next=18 id=<fault> name=<fault> oven=<fault> job=0x0",
    ]
    assert re.search(r"all={id=7, name=\S+, oven=HOT, grams=2.5, trays={1,-2}}", shown.stdout)
    assert re.search(r":work\w*: \S+ n=2 retval=-22 duration_ns=\d+\n", shown.stdout)
    assert re.search(r":step: \(\w+ line 10\)", shown.stdout)


def test_perf_names_the_frames(live):
    stacks = perf("script", "-i", "live.data", "-F", "event,ip,sym", "--no-inline", cwd=live).stdout.split("\n\n")
    names = [re.findall(r"^\t +[0-9a-f]+ (\S+)", stack, re.MULTILINE) for stack in stacks if ":values:" in stack]
    assert [(stack[:3], stack[-1]) for stack in names] == [(["work", "outer", "main"], "_start")] * 3
    report = perf("report", "-i", "live.data", "--stdio", "--no-inline", "-g", "folded,0,callee", "--no-children",
                  "--sort", "comm,sym", cwd=live)
    assert re.search(r"100.00% +bakery +\[\.\] work\n\S+ work;outer;main;", report.stdout)


def test_perf_misses_no_kernel_in_a_program_s_recording(live):
    assert perf("report", "-i", "live.data", "--stdio", "--no-inline", cwd=live).stderr == ""


def test_build_ids_and_the_architecture_are_recorded(live, program):
    assert f"{build_id(program)} {program}" in perf("buildid-list", "-i", "live.data", cwd=live).lines
    assert f"# arch : {os.uname().machine}" in perf("report", "-i", "live.data", "--header-only", cwd=live).lines


def test_a_recording_is_private_and_keeps_the_one_before(tapline, live, tmp_path):
    (tmp_path / "run.data").write_text("before")
    tapline("report", "-i", live / "live.data", "-o", "run.data")
    assert stat.S_IMODE((tmp_path / "run.data").stat().st_mode) == 0o600
    assert (tmp_path / "run.data.old").read_text() == "before"


@pytest.mark.exclusive
def test_a_killed_trace_keeps_its_events(tapline, program, tmp_path):
    file = tmp_path / "killed.data"
    trace = tapline.start("trace", "-x", program, "-o", file, VALUES, "--", program, "long", "wait")
    wait_until(lambda: file.exists() and file.stat().st_size > 104 and len(sample_ends(file.read_bytes())) == 2003)
    trace.stop(signal.SIGKILL)
    trace.close()
    tapline("trace", "-x", program, "work", "--", program)  # removes the probe that the dead one left

    replay = tapline("report", "-i", file, "--format", "csv", "-o", "-", "-o", "mended.data")
    assert [row["n"] for row in replay.csv()] == [str(n) for n in (-3, 0, 2, *range(100, 2100))]
    assert "cut" in replay.stderr
    assert perf("script", "-i", "mended.data", cwd=tmp_path).stdout.count('name="bake"') == 2001


def test_a_full_disk_keeps_every_whole_event(tapline, program, tmp_path):
    command = (tapline.path, "trace", "-x", program, "-o", "full.data", VALUES, "--", program, "long")
    failed = run("prlimit", "--fsize=100003", *command, cwd=tmp_path, env=tapline.env, status=1)
    assert "cannot write to full.data" in failed.stderr
    whole = len(sample_ends((tmp_path / "full.data").read_bytes()))
    replay = tapline("report", "-i", "full.data", "--format", "csv")
    assert whole > 100
    assert [row["n"] for row in replay.csv()] == [str(n) for n in (-3, 0, 2, *range(100, 97 + whole))]
    assert "cut" in replay.stderr


def test_damage_is_an_error_after_the_events_before_it(tapline, live, tmp_path):
    data = bytearray((live / "live.data").read_bytes())
    data[sample_ends(data)[4] - 20] ^= 1
    (tmp_path / "damaged.data").write_bytes(data)
    replay = tapline("report", "-i", "damaged.data", "--format", "csv", status=1)
    assert re.search(r"damaged.data is corrupt at byte \d+: a record does not match its checksum", replay.stderr)
    assert len(replay.csv()) == 4


@pytest.mark.parametrize("content, message", [
    (b"", "is empty"),
    (b"time,cpu,pid\n", "is not a perf.data recording"),
    (b"PERFILE2h", "was cut before its first event"),
    (b"PERFFILE" + bytes(200), "perf before 3.4"),
    (b"PERFILE2" + b"\xff" * 200, "is corrupt at byte 0"),
])
def test_what_is_no_recording_is_named(tapline, tmp_path, content, message):
    (tmp_path / "perf.data").write_bytes(content)
    assert message in tapline("report", status=1).stderr


def test_version_1_from_an_arm_guest_replays_here(tapline):
    """The CSV was written by the live run, beside the recording."""
    recording = SAMPLES / "arm-v1.data"
    live = (SAMPLES / "arm-v1.csv").read_text()
    assert tapline("report", "-i", recording, "--format", "csv").lines == live.splitlines()
    assert tapline("report", "-i", recording, "--format", "json").json()[0]["machine"] == "armv7l"
    text = tapline("report", "-i", recording).stdout
    assert 'lo_ioctl(cmd=19583, arg=4242, disk="loop0", nowhere=<fault>) = -EINVAL' in text
    assert re.search(r"vfs_ioctl \(inlined\).*fs/ioctl.c:51", text)


def test_perf_reads_scheduler_events_with_its_own_plugin(tapline, compile_c, tmp_path):
    sleeper = compile_c("#include <unistd.h>\nint main(void) { return usleep(20000); }", name="sleep")
    tapline("trace", "-e", "sched:sched_switch", "-o", "perf.data", "--", sleeper)
    assert "prev_comm=sleep " in perf("script", cwd=tmp_path).stdout
    with_plugins = run("perf", "script", cwd=tmp_path, env={"TRACEEVENT_PLUGIN_DIR": "/usr/lib/traceevent/plugins"})
    assert re.search(r"sleep:\d+ \[\d+\] \S+ ==> ", with_plugins.stdout)
