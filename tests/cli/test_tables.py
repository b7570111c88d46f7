"""--by, --sum, --top, --interval, and --hist with weights or for each row."""

import csv
import os
import pty
import re

import pytest
from harness import wait_until
from stock_file import StockFile

PROGRAM = r"""
#include <stdlib.h>
#include <unistd.h>

volatile int sink;
__attribute__((noipa)) long store(const char *name, long count, const long *extra) { return count; }
__attribute__((noipa)) void often(const long *extra) { sink = store("log", 1, extra); }
__attribute__((noipa)) void seldom(long count) { sink = store("=data\n", count, NULL); }

int main(int argc, char **argv)
{
    long seven = 7;

    for (int i = 0; i < 5; i++)
        often(i ? &seven : NULL);
    seldom(100);
    seldom(-2);
    return argc > 1 && pause();
}
"""
STORE = "store%call name count extra=*extra"


@pytest.fixture(scope="module")
def program(compile_c):
    return compile_c(PROGRAM, "-O2 -g", name="keeper")


@pytest.fixture
def trace(tapline, program):
    def run(*options, probe=STORE, **more):
        return tapline("trace", "-x", program, probe, *options, "--", program, **more)

    return run


def test_rows_are_counted_and_the_largest_comes_first(trace):
    result = trace("--by", "comm,name")
    assert result.lines == ["comm    name     count", "keeper  log          5", r"keeper  =data\n      2"]
    assert "7 hits" in result.stderr
    assert trace("--by", "name", "--top", 1).lines == ["name  count", "log       5", "(1 more row)"]
    assert trace("--by", "name", "--where", "count == 42").lines == ["(no events)"]


@pytest.mark.parametrize("option", ["--sum", "--weight"])
def test_a_sum_sorts_the_rows(trace, option):
    assert trace("--by", "name", option, "retval", "--format", "csv").stdout.split("\r\n") == [
        "event,name,count,sum_retval,min_retval,max_retval", 'store,"\'=data\n",2,98,-2,100', "store,log,5,5,1,1", ""]


def test_what_could_not_be_read_has_a_row_of_its_own(trace):
    rows = trace("--by", "extra,count", "--format", "csv").csv()
    assert [(row["extra"], row["arg_count"], row["count"]) for row in rows] == [
        ("7", "1", "4"), ("<fault>", "-2", "1"), ("<fault>", "1", "1"), ("<fault>", "100", "1")]
    rows = [line for line in trace("--sum", "extra", "--format", "json").json() if line["type"] == "row"]
    assert [(row["columns"]["count"], row["columns"]["sum_extra"]) for row in rows] == [(4, 28), (3, None)]
    assert rows[1]["status"]["sum_extra"] == "fault"


@pytest.mark.parametrize("probe", ["store", "store%call", "store%return"])
def test_callers_and_stacks_are_keys(trace, probe):
    assert trace("--by", "caller", probe=probe).lines == ["caller  count", "often       5", "seldom      2"]
    rows = trace("--by", "stack", "--format", "csv", probe=probe).csv()
    assert [(re.search(r"(\w+);main;", row["stack"])[1], row["count"]) for row in rows] == [
        ("often", "5"), ("seldom", "2")]
    assert "\n    often\n    main\n" in trace("--by", "stack", probe=probe).stdout


def test_each_row_has_a_histogram(trace):
    result = trace("--by", "name", "--hist", "count", "--sum", "duration_ns")
    assert re.search(r"count: 2 values, min -2, mean 49, max 100\n +-2 +1 \|#{40}\n +100 +1 \|", result.stdout)
    assert re.search(r"^log +5( +[\d.]+ [num]?s){3}$", result.stdout, re.M) and "values" not in result.stderr
    row = trace("--by", "name", "--hist", "count,duration_ns", "--format", "json").json()[1]["columns"]
    assert row["hist_count"] == [{"value": 1, "count": 5}]
    assert sum(bar["count"] for bar in row["hist_duration_ns"]) == 5
    assert all(bar["to"] == 2 * bar["from"] for bar in row["hist_duration_ns"])


def test_a_recording_gets_the_events_and_gives_the_same_table(trace, tapline):
    table = ("--by", "caller,name", "--sum", "duration_ns", "--hist", "retval")
    assert trace(*table, "-o", "-", "-o", "perf.data").stdout == tapline("report", *table).stdout
    assert len(tapline("report", "--format", "csv").csv()) == 7
    assert "no output shows rows" in trace(*table, "-o", "perf.data").stderr


def test_wrong_names_are_refused(trace):
    assert "--by: no event has a value called 'nmae'" in trace("--by", "nmae", status=1).stderr
    assert "not a number" in trace("--sum", "name", status=1).stderr
    assert "at least 1" in trace("--top", 0, status=2).stderr
    assert "a time such as" in trace("--interval", "soon", status=2).stderr


def test_intervals_follow_the_recordings_clock(tapline, tmp_path):
    file = StockFile()
    for second, event in ((1, 1), (1.5, 2), (1.9, 1), (2.1, 1), (5000, 2)):
        file.sample(event, int(second * 1e9), 1)
    (tmp_path / "perf.data").write_bytes(bytes(file))
    rows = tapline("report", "--interval", "1s", "--format", "csv").csv()
    assert [(float(row["time"]), row["event"], row["count"]) for row in rows] == [
        (2, "sow", "2"), (2, "reap", "1"), (3, "sow", "1"), (5000, "reap", "1")]


def test_a_terminal_is_redrawn_even_while_nothing_happens(tapline, program):
    reader, writer = pty.openpty()
    tracer = tapline.start("trace", "-x", program, STORE, "--by", "name", "--interval", "20ms", "--", program, "wait",
                           stdout=writer)
    shown = bytearray()
    wait_until(lambda: shown.extend(os.read(reader, 4096)) or re.search(rb"(?s)data.*\033\[H\033\[J.*no events", shown))
    tracer.stop(status=0)
    os.close(reader)
    os.close(writer)


def test_a_full_table_still_counts_every_event(tapline, tmp_path):
    file, data = StockFile(), []
    for depth in range(100005):
        file.sample(1, 1000 + depth, depth)
        data.append(file.data)
        file.data = b""
    file.data = b"".join(data)
    (tmp_path / "perf.data").write_bytes(bytes(file))
    assert "5 events of further keys" in tapline("report", "-q", "--by", "depth", "-o", "t.csv").stderr
    rows = list(csv.DictReader((tmp_path / "t.csv").open(newline="")))
    assert (rows[0]["depth"], rows[0]["count"], len(rows)) == ("(others)", "5", 100001)


def test_a_histogram_sums_the_weight(tapline, tmp_path):
    file = StockFile()
    for time, (crop, depth) in enumerate([(b"rye", 1), (b"rye", 2), (b"oats", 40), (b"oats", -1)], 1):
        file.sample(1, time, depth, crop)
    (tmp_path / "perf.data").write_bytes(bytes(file))
    said = tapline("report", "--hist", "crop", "--weight", "depth").stderr
    assert re.findall(r'"(\w+)" +(\d+) \|', said) == [("oats", "40"), ("rye", "3")]
    assert "3 values; weighed by depth, 43 in all; left out 1 event" in said
    assert "not a number" in tapline("report", "--hist", "depth", "--weight", "crop", status=1).stderr
