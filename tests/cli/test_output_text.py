"""The text output, fed with chosen events."""

import os
import pty
import re

import pytest
from scripted import (
    CALL, FAILURE, FAULT, HEX, HOSTILE, HYPERVISOR, KERNEL, STEP, TRACEPOINT, TRAIL, UNAVAILABLE, Frame, Location, Type,
    Value, absent, script_fixture,
)

__all__ = ["script_fixture"]
WORK = Type("work", ("n", "name"))
ORIGIN = len("     5.000001 [001] app                  41  ")


def bodies(result):
    """Each line without its time, CPU and task."""
    return [line[ORIGIN:] if re.match(r" +5\.\d{6} \[001", line) else line for line in result.lines]


def test_columns_are_aligned_and_losses_are_in_place(script):
    script.event(WORK, 777, "zero", at=Location("work+4 app.c:9"))
    script.lost(12)
    script.event(Type("sched_switch", ("p", "q"), TRACEPOINT, "sched"), Value(255, HEX), Value(status=FAULT),
                 comm="kworker/u8:1-ev", tid=4194303, cpu=17)
    script.event(Type("bare"), comm="caf\u00e9", tid=-1, cpu=-1)
    assert script.report("text").lines == [
        '     5.000001 [001] app                  41  work                n=777 name="zero"  at work+4 app.c:9',
        "     5.000002 [000] --- 12 events lost ---",
        "     5.000003 [017] kworker/u8:1-ev 4194303  sched:sched_switch  p=0xff q=<fault>",
        "     5.000004 [---] caf\u00e9                  -  bare",
    ]


def test_calls_show_their_result_and_duration(script):
    read = Type("vfs_read", ("count", "pos", "retval", "duration_ns"), CALL)
    durations = {1_500_000: "1.5 ms", 999: "999 ns", 1049: "1.0 us", 999_949: "999.9 us", 999_950: "1.0 ms",
                 999_950_000: "1.000 s", 61_234_567_890: "61.235 s"}
    for duration in durations:
        script.event(read, 10, 0, Value(-21, label="-EISDIR"), duration)
    script.event(Type("sync", ("duration_ns",), CALL), Value(status=UNAVAILABLE))
    assert bodies(script.report("text")) == [
        *(f"vfs_read(count=10, pos=0) = -EISDIR  {shown}" for shown in durations.values()),
        "sync()  duration_ns=<unavailable>",
    ]


def test_steps_show_source_and_changed_values(script):
    step = Type("sum", ("i", "total"), STEP)
    script.event(step, 0, 5, at=Location("", "sum", "a.c", 9, "\tfor (;;)\r"))
    script.event(step, absent(), 6, at=Location("", "sum", "a.c", 10, '\t\tputs("\\n");'))
    script.event(step, absent(), absent(), at=Location("", "sum", "/home/me/a.c", 11, "}"))
    script.event(step, 1, absent(), at=Location("", "sum", "a.c", 12))
    assert bodies(script.report("text")) == [
        f"sum  a.c:9    {'    for (;;)':48}  i=0 total=5",
        "sum  a.c:10   " + '        puts("\\n");'.ljust(48) + "  total=6",
        "sum  a.c:11   }",
        "sum  a.c:12    i=1",
    ]


def test_failures_read_as_a_report(script):
    failure, trail = Type("trunc", ("fd", "retval", "calls"), FAILURE), Type("trunc", ("note",), TRAIL)
    script.event(failure, 3, Value(-22, label="-EINVAL"), 2)
    script.event(trail, absent(), at=Location("", "trunc", "open.c", 160, "f = get(fd);"))
    script.event(trail, "this test decided", at=Location("", "trunc", "open.c", 176, "if (!S_ISREG(mode))"))
    script.event(failure, 9, Value(-9, label="-EBADF"), 1)
    assert bodies(script.report("text")) == [
        "trunc(fd=3) = -EINVAL  (2 calls took this trail)",
        "    open.c:160  f = get(fd);",
        f"    open.c:176  {'if (!S_ISREG(mode))':48}  <- this test decided",
        "",
        "trunc(fd=9) = -EBADF  (1 call)",
    ]


def test_stacks_mark_inlined_unnamed_and_cut(script):
    script.event(Type("hit"), cut=True, stack=[
        Frame(None, 0, 0xfff0, None, context=HYPERVISOR),
        Frame("fdget", 0, 0x10, "[kernel]", "file.h", 63, KERNEL, True),
        Frame("ksys_read", 0x1c, 0x10, "[kernel]", "rw.c", 604, KERNEL),
        Frame(None, 0, 0x1234, "/lib/libx.so"),
    ])
    assert bodies(script.report("text")) == [
        "hit",
        "        0xfff0 (hypervisor)",
        "        fdget (inlined)  [kernel]  file.h:63",
        "        ksys_read+0x1c  [kernel]  rw.c:604",
        "        0x1234  /lib/libx.so",
        "        [cut]",
        "",
    ]


def test_foreign_text_cannot_drive_the_terminal_or_forge_a_line(script):
    for text in HOSTILE:
        script.event(Type(text, (text,), STEP), text, comm=text, at=Location(text, text, text, 1, text),
                     stack=[Frame(text, object=text, file=text)])
    lines = script.report("text").stdout_bytes.decode().split("\n")
    assert len(lines) == 3 * len(HOSTILE) + 1
    assert all(line.isprintable() for line in lines)
    assert lines[3].endswith(r'="two\nlines\r\n"')


def test_long_values_are_whole(script):
    script.event(WORK, list(range(3000)), "\n" * 70000)
    assert bodies(script.report("text")) == [
        "work  n={" + ",".join(map(str, range(3000))) + '} name="' + "\\n" * 70000 + '"'
    ]


@pytest.mark.parametrize("environment, setting, coloured", [
    ({}, "auto", True), ({"NO_COLOR": "1"}, "auto", False), ({"NO_COLOR": ""}, "auto", True),
    ({"TERM": "dumb"}, "auto", False), ({}, "never", False), ({"NO_COLOR": "1"}, "always", True),
])
def test_colour_on_a_terminal(script, environment, setting, coloured):
    script.event(WORK, 1, "x", at=Location("work app.c:9"), stack=[Frame("work")])
    reader, terminal = pty.openpty()
    with open(reader, "rb", 0) as screen, open(terminal, "wb", 0) as line:
        script.report("text", f"--set=output.text.color={setting}", stdout=line, env={"TERM": "xterm", **environment})
        line.write(b"$")
        shown = b""
        while not shown.endswith(b"$"):
            shown += screen.read(4096)
    assert (b"\x1b[" in shown) == coloured
    assert re.sub(rb"\x1b\[\d+m|\r|\$", b"", shown) == script.report("text").stdout_bytes


def test_other_clocks_and_no_location(script):
    script.event(WORK, 1, "x", at=Location("work app.c:9"), times=2)
    relative = script.report("text", "--set", "output.text.time=relative", "--set", "output.text.location=no")
    assert [line.split()[0] for line in relative.lines] == ["0.000000", "0.000001"]
    assert relative.lines[0].endswith('name="x"')
    wall = ("text", "--set", "output.text.time=wall")
    assert script.report(*wall, env={"TZ": "UTC-1"}).stdout.startswith("23:13:25.000001 ")
    script.wall_clock_offset = 0
    assert "no wall clock" in script.report(*wall).stderr


@pytest.mark.parametrize("output_format", ["text", "csv", "json", "tree", "folded", "flamegraph"])
def test_a_full_disk_fails_and_a_closed_pipe_does_not(script, output_format):
    script.event(WORK, 1, "x", stack=[Frame("work")])
    with open("/dev/full", "wb") as full:
        assert "No space left" in script.report(output_format, stdout=full, status=1).stderr
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as closed:
        assert "Broken pipe" not in script.report(output_format, stdout=closed).stderr
