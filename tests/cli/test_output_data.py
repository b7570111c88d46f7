"""The CSV and JSON outputs, read back by other people's parsers."""

import csv
import io
import json
import math

from harness import need_tools, run
from scripted import (
    CALL, FAULT, HEX, HOSTILE, KERNEL, OPTIMIZED_OUT, STEP, TRUNCATED, UNAVAILABLE, UNSIGNED, Frame, Location, Type,
    Value, absent, frames, script_fixture,
)

__all__ = ["script_fixture"]
FIXED = "time,cpu,pid,tid,comm,event,location".split(",")


def table(result):
    return list(csv.reader(io.StringIO(result.stdout_bytes.decode(), newline=""), strict=True))


def records(result):
    def refuse(constant):
        raise ValueError(f"{constant} is not JSON")

    def unique(pairs):
        assert len(dict(pairs)) == len(pairs)
        return dict(pairs)

    lines = result.stdout_bytes.decode().split("\n")
    assert lines.pop() == "" and all(line.isprintable() for line in lines)
    return [json.loads(line, parse_constant=refuse, object_pairs_hook=unique) for line in lines]


def test_csv_has_a_column_for_each_name(script):
    script.event(Type("read", ("n", "retval", "duration_ns"), CALL), 1, Value(-21, label="-EISDIR"), 1500,
                 at=Location("read a.c:3"))
    script.lost(5)
    script.event(Type("open", ("path", "n", "p")), "", Value(status=OPTIMIZED_OUT), Value(255, HEX), cpu=-1)
    assert script.report("csv").stdout_bytes == (
        b"time,cpu,pid,tid,comm,event,location,n,path,p,retval,duration_ns\r\n"
        b"5.000001001,1,40,41,app,read,read a.c:3,1,,,-21,1500\r\n"
        b'5.000003003,,40,41,app,open,,<optimized out>,"",0xff,,\r\n'
    )
    assert b"\r" not in script.report("csv", "--set", "output.csv.line_ending=lf").stdout_bytes


def test_no_two_values_share_a_heading(script):
    names = ("pid", "arg_pid", "stack", "source", "retval", "retval", "duration_ns")
    script.event(Type("f", names, CALL), *range(7))
    heading, row = table(script.report("csv"))
    assert heading == [*FIXED, "arg_arg_pid", "arg_pid", "arg_stack", "source", "arg_retval", "retval", "duration_ns"]
    assert row[7:] == list("0123456")
    assert records(script.report("json"))[1]["args"] == {
        "pid": 0, "arg_pid": 1, "stack": 2, "source": 3, "arg_retval": 4, "retval": 5, "duration_ns": 6,
    }


def test_csv_stacks_steps_and_composites(script):
    step = Type("f", ("source", "pair"), STEP)
    script.event(step, absent(), {"a": [1, 2], "b": "x"}, at=Location("f", source="\t++i;"), cut=True,
                 stack=[Frame("in", inlined=True), Frame("map<a, b>;"), Frame(None, address=0xabc)])
    script.event(step, Value("ab", status=TRUNCATED), absent(), stack=frames("f main"))
    script.event(step, 1, 2)
    assert [row[7:] for row in table(script.report("csv"))] == [
        ["arg_source", "pair", "source", "stack"],
        ["", '{a={1,2}, b="x"}', "'++i;", "in;map<a, b>\\x3b;0xabc;[cut]"],
        ["ab<truncated>", "", "", "f;main"],
        ["1", "2", "", ""],
    ]


def test_csv_keeps_foreign_text_as_text(script):
    for text in HOSTILE:
        script.event(Type("f", ("s", "n", "x")), text, -1, -math.inf, comm=text, at=Location(text), stack=[Frame(text)])
    rows = table(script.report("csv"))[1:]
    assert [row[7] for row in rows] == [
        'say "hi", twice', "two\nlines\r\n", r"\x1b]0;title\x07\x1b[2J", "'=cmd()|' /C calc'!A0", "'+1", "'-1", "'@x",
        "'\t=1", "' =1", "<script>alert(1)</script>", "]]></svg>&amp;", r"bad \xff\xc3( \xed\xa0\x80", "a;b 7",
        "back\\slash", "caf\u00e9 \U0001f600", r"\xc2\x9b31m \xe2\x80\xaeevil\xe2\x80\xa8\xef\xbf\xbf", "%s%n",
    ]
    for row in rows:
        assert row[4] == row[6] == row[7] and row[8:10] == ["-1", "-inf"]
        assert row[10].isprintable() and ";" not in row[10] and row[10].strip()[0] not in "=+-@"


def test_json_tells_where_it_came_from_and_what_was_lost(script):
    script.event(Type("f", ("n",)), 1, at=Location("f+4 a.c:3", "f", "a.c", 3), cut=True, stack=[
        Frame("in", 0, 2**64 - 4096, "[kernel]", "a.h", 7, KERNEL, True), Frame("main", 4), Frame(None, object=None),
    ])
    script.lost(5)
    header, event, lost, summary = records(script.report("json"))
    assert header.pop("tapline") and header == {
        "type": "header", "version": 1, "host": "box", "kernel": "6.1.0-scripted", "machine": "x86_64", "cpus": 2,
        "wall_clock_offset_ns": script.wall_clock_offset,
        "event_types": [
            {"name": "f", "group": "probe", "kind": "probe", "fields": [{"name": "n", "type": "signed", "size": 8}]},
        ],
    }
    assert event == {
        "type": "event", "time_ns": 5_000_001_001, "cpu": 1, "pid": 40, "tid": 41, "comm": "app", "event": "f",
        "group": "probe", "kind": "probe", "location": "f+4 a.c:3", "function": "f", "file": "a.c", "line": 3,
        "args": {"n": 1}, "stack_cut": True, "stack": [
            {"function": "in", "address": "0xfffffffffffff000", "context": "kernel", "object": "[kernel]",
             "file": "a.h", "line": 7, "inlined": True},
            {"function": "main", "offset": 4, "address": "0x1000", "context": "user", "object": "/bin/app",
             "inlined": False},
            {"function": None, "address": "0x1000", "context": "user", "inlined": False},
        ],
    }
    assert lost == {"type": "lost", "time_ns": 5_000_002_002, "until_ns": 5_000_002_002, "cpu": 0, "count": 5}
    assert summary == {"type": "summary", "events": 1, "lost": 5, "missed_returns": 0, "missed_hits": 0,
                       "unpaired_returns": 0, "cut": False}


def test_json_values_are_typed_and_exact(script):
    values = {
        "least": -2**63, "most": Value(2**64 - 1, UNSIGNED), "p": Value(2**64 - 1, HEX), "error": Value(-2, label="-E"),
        "real": 1e100, "nan": math.nan, "gone": Value(status=UNAVAILABLE), "skipped": absent(),
        "short": Value("ab", status=TRUNCATED), "job": {"ids": [1, Value(status=FAULT)], None: {"u": 2}},
    }
    script.event(Type("f", tuple(values)), *values.values())
    event = records(script.report("json"))[1]
    assert event["args"] == {
        "least": -2**63, "most": 2**64 - 1, "p": "0xffffffffffffffff", "error": -2, "real": 1e100, "nan": "nan",
        "gone": None, "short": "ab", "job": {"ids": [1, None], "1": {"u": 2}},
    }
    assert event["status"] == {"gone": "unavailable", "short": "truncated", "job.ids[1]": "fault"}


def test_jq_can_have_big_integers_exact(script):
    need_tools("jq")
    script.event(Type("f", ("n",)), 2**53 - 1)
    script.event(Type("f", ("n",)), -2**53 - 1)
    stream = script.report("json", "--set", "output.json.big_integers=string").stdout_bytes
    assert run("jq", ".args.n // empty", stdin=stream).lines == [str(2**53 - 1), f'"{-2**53 - 1}"']


def test_json_keeps_every_byte_of_a_string(script):
    need_tools("jq")
    texts = [*HOSTILE, bytes(range(256))]
    script.host = HOSTILE[11]
    for text in texts:
        name = text.strip(b"\0")
        script.event(Type("f", ("s",)), text, comm=name, at=Location(*[name] * 3, 1, name), stack=[Frame(name)])
    result = script.report("json")
    events = records(result)[1:-1]
    assert [bytes.fromhex(event["raw"]["s"]) if "raw" in event else event["args"]["s"].encode()
            for event in events] == texts
    assert events[11]["args"]["s"] == events[11]["comm"] == "bad \ufffd\ufffd( \ufffd\ufffd\ufffd"
    assert [json.loads(line) for line in run("jq", "-ac", ".args // empty", stdin=result.stdout_bytes).lines] == [
        event["args"] for event in events
    ]
