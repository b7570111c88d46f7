"""Files by perf record, with perf script as the judge."""

import os
import re

import pytest
from harness import TREE, need_root, run
from harness.tools import perf
from stock_file import StockFile

PROGRAM = r"""
#define _GNU_SOURCE
#include <sched.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>
volatile long sink;
__attribute__((noipa)) int work(int n, const char *name) { sink = *name; return -n; }
__attribute__((noipa)) void outer(int n) { sink = work(n, "bake"); close(1000 + n); sink++; }
int main(void)
{
    cpu_set_t all, one;
    sched_getaffinity(0, sizeof(all), &all);
    for (int n = 0; n < 400; n++) {
        /* Hops between CPUs, so that the file is out of order. */
        CPU_ZERO(&one);
        CPU_SET(n / 7 % 2, &one);
        sched_setaffinity(0, sizeof(one), &one);
        outer(n);
    }
    return 0;
}
"""
GROUP = f"stock_test_{os.getpid()}"
DEFERRED = 2**64 - 640


@pytest.fixture(scope="module")
def program(compile_c):
    return compile_c(PROGRAM, "-O2 -g -fno-omit-frame-pointer", name="bakery")


@pytest.fixture
def record(program, tmp_path):
    """Records the program's two probes and a tracepoint in tmp_path/perf.data."""
    need_root()

    def record_with(*options):
        events = ("-e", f"{GROUP}:*", "-e", "syscalls:sys_enter_close")
        done = perf("record", "-q", "-N", "--no-bpf-event", "-m", "8M", *events, *options, "--", program, cwd=tmp_path)
        if "-" in options:
            (tmp_path / "perf.data").write_bytes(done.stdout_bytes)
        return tmp_path / "perf.data"

    probes = ("-a", f"{GROUP}:work=work n name=name:string", "-a", f"{GROUP}:back=work%return result=$retval:s32")
    perf("probe", "-q", "-x", program, *probes, cwd=tmp_path)
    yield record_with
    perf("probe", "-q", "-d", f"{GROUP}:*", cwd=tmp_path)


@pytest.mark.exclusive
@pytest.mark.parametrize("options", ["-g", "-z --call-graph dwarf,4096", "-o - -z"])
def test_events_equal_those_of_perf_script(tapline, record, tmp_path, options):
    file = record(*options.split())
    rows = tapline("report", "-i", file, "--format", "csv").csv()

    shown = perf("script", "-G", "--ns", "-F", "comm,tid,cpu,time,event", "-i", file, cwd=tmp_path).stdout
    expected = re.findall(r"(\S+) +(\d+) +\[0*(\d+)\] +([\d.]+): +\w+:(\w+):", shown)
    assert [(row["comm"], row["tid"], row["cpu"], row["time"], row["event"].split(":")[-1]) for row in rows] == expected
    hits = [row for row in rows if row["n"]]
    assert [(row["n"], row["name"]) for row in hits] == [(str(n), "bake") for n in range(400)]
    assert [row["result"] for row in rows if row["result"]] == [str(-n) for n in range(400)]
    assert [int(row["fd"], 0) for row in rows if row["fd"]][-400:] == list(range(1000, 1400))
    assert all(row["location"].startswith("work") for row in hits)
    if "dwarf" in options:
        assert {re.sub(";main;.*;", ";main;", row["stack"]) for row in hits} == {"work;outer;main;_start"}
        assert re.search(r"close;outer;main;.*_start$", rows[-1]["stack"])
    elif "-g" in options:
        assert all(re.match("work;(outer;)?main;", row["stack"]) for row in hits)


@pytest.mark.exclusive
def test_a_cut_pipe_keeps_its_whole_events(tapline, record):
    data = record("-o", "-").read_bytes()
    whole = tapline("report", "-i", "-", "--format", "csv", stdin=data)
    cut = tapline("report", "-i", "-", "--format", "csv", stdin=data[:-20001])
    assert "cut" in cut.stderr and "cut" not in whole.stderr
    assert 800 < len(cut.lines) < len(whole.lines)
    assert set(cut.lines) < set(whole.lines)


def test_a_counter_is_an_event_with_a_period(tapline, compile_c, tmp_path):
    need_root()
    spinner = compile_c("#include <time.h>\nint main(void) { while (clock() < CLOCKS_PER_SEC / 50); }", name="spinner")
    perf("record", "-q", "-N", "--no-bpf-event", "-e", "cpu-clock", "-c", "100000", "--", spinner, cwd=tmp_path)
    rows = tapline("report", "--format", "csv").csv()
    assert len(rows) == len(perf("script", cwd=tmp_path).lines) > 0
    assert all(row["event"].endswith("cpu-clock") and row["period"] == "100000" for row in rows)


@pytest.mark.parametrize("word", [4, 8])
@pytest.mark.parametrize("order", "<>")
def test_each_byte_order_and_word_size(tapline, tmp_path, order, word):
    file = StockFile(order, word)
    most = 2 ** (8 * word) - 2
    file.sample(2, 3000, 5, b"oats", most)
    file.end_round()
    file.sample(1, 2000, -3)
    (tmp_path / "perf.data").write_bytes(bytes(file))

    shown = perf("script", "-F", "trace", cwd=tmp_path).lines
    assert shown == ["depth=-3 crop=rye rows=7", f"depth=5 crop=oats rows={most}"]
    rows = tapline("report", "--format", "csv").csv()
    assert [f"depth={row['depth']} crop={row['crop']} rows={row['rows']}" for row in rows] == shown
    assert [(row["comm"], row["cpu"]) for row in rows] == [("farmer", "1"), ("farmer", "2")]
    assert {row["stack"] for row in rows} == {"0x8010;0x8020"}


def test_losses_are_counted_once(tapline, tmp_path):
    file = StockFile()
    file.sample(1, 1000, 1)
    file.side_record(2, file.pack("QQ", 1, 30), 2000)
    file.side_record(13, file.pack("Q", 42), 0)
    (tmp_path / "perf.data").write_bytes(bytes(file))
    lines = tapline("report", "--format", "json").json()
    assert [line["count"] for line in lines if line["type"] == "lost"] == [30]
    assert lines[-1]["lost"] == 42


def test_a_hardware_trace_is_skipped_with_a_warning(tapline, tmp_path):
    file = StockFile()
    file.record(71, file.pack("Q", 24) + bytes(32))
    file.data += b"\xff" * 24
    file.sample(1, 1000, 1)
    (tmp_path / "perf.data").write_bytes(bytes(file))
    replay = tapline("report", "--format", "csv")
    assert len(replay.csv()) == 1
    assert "hardware trace" in replay.stderr


def test_what_cannot_be_read_is_named(tapline, tmp_path):
    file = StockFile()
    file.sample(1, 1000, 1)
    (tmp_path / "cut.data").write_bytes(bytes(file)[:500])
    assert "was cut, and has lost the names" in tapline("report", "-i", "cut.data", status=1).stderr
    assert "--threads" in tapline("report", "-i", tmp_path, status=1).stderr
    (tmp_path / "perf.data").write_bytes(bytes(file))
    piped = run("sh", "-c", 'cat perf.data | "$0" report -i -', tapline.path, cwd=tmp_path, env=tapline.env, status=1)
    assert "cannot be read through a pipe" in piped.stderr

    (tmp_path / "perf.data").write_bytes(bytes(file).replace(b"char[] crop", b"char[\xed crop"))
    assert "the format of an event is malformed" in tapline("report", status=1).stderr

    file.sample(9, 2000, 2)
    (tmp_path / "perf.data").write_bytes(bytes(file))
    replay = tapline("report", "--format", "csv", status=1)
    assert "a sample belongs to none of its events" in replay.stderr
    assert [row["depth"] for row in replay.csv()] == ["1"]


def test_a_kept_file_of_a_kprobe_in_another_machine_s_module(tapline):
    replay = tapline("report", "-i", TREE / "tests/cli/recordings/perf-6.1-pipe-zstd.data", "--format", "csv")
    assert [(row["comm"], row["event"], row["cmd"]) for row in replay.csv()] == [("asker", "ask", "19583")]


def stock_file(depth):
    file = StockFile()
    file.sample(1, 1000, depth)
    return bytes(file)


@pytest.mark.parametrize("first", [
    stock_file(1),
    *((TREE / "tests/cli/recordings" / name).read_bytes() for name in ("arm-v1.data", "perf-6.1-pipe-zstd.data")),
], ids=["perf", "own", "pipe"])
def test_a_second_recording_is_not_passed_over(tapline, tmp_path, first):
    (tmp_path / "one.data").write_bytes(first)
    (tmp_path / "two.data").write_bytes(first + stock_file(2))
    result = tapline("report", "two.data", status=1)
    assert result.stdout == tapline("report", "one.data").stdout
    assert f"another recording from byte {len(first)} on" in result.stderr


@pytest.mark.parametrize("order", "<>")
def test_deferred_user_frames_join_their_samples(tapline, tmp_path, order):
    file = StockFile(order)
    for depth, cookie in enumerate((7, 7, 8)):
        file.sample(1, 1000 + depth, depth, chain=(0x8010, DEFERRED, cookie), context=-128)
    file.sample(1, 2000, 3)
    for _ in range(3):
        file.end_round()
    file.side_record(22, file.pack("4Q", 7, 2, 0x4010, 0x4020), 3000)
    (tmp_path / "perf.data").write_bytes(bytes(file))
    stacks = [row["stack"] for row in tapline("report", "--format", "csv").csv()]
    assert stacks == ["0x8010;0x4010;0x4020", "0x8010;0x4010;0x4020", "0x8010;[cut]", "0x8010;0x8020"]
