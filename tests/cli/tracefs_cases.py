"""What the tracefs backend's tests share between this machine and the guests."""

import re

import pytest
from harness import TREE

POINTERS = TREE / "tests/cli/tracefs/pointers.c"
HITS = TREE / "tests/cli/tracefs/hits.c"
FORKS = TREE / "tests/cli/tracefs/forks.c"
PROGRAM_PROBE = "look value=node->value text=node->text:string deep=node->next->value"
FAULT = "<fault>"

# `begin ARGUMENTS` starts a trace, and returns once it is armed. `end` stops it, and shows what it printed.
SHELL = """
await() { until grep -q "$1" "$2"; do kill -0 $! || { cat "$2" >&2; exit 99; }; usleep 20000; done; }
begin() { : >err; tapline trace --format csv "$@" >out 2>err & tracer=$!; await tracing err; }
end() { kill $tracer; wait $tracer; cat out; cat err >&2; }
"""


def compile_program(guest, source):
    return guest.compile(source, "-O2 -g -pthread" + (" -marm" if guest.arch == "arm" else ""))


def hits_and_lost(result):
    return tuple(int(n.replace(",", "")) for n in re.search(r"([\d,]+) hits?, ([\d,]+) lost", result.stderr).groups())


def values_of(result):
    """Each JSON event's value, text and deep. A string that was cut ends in dots."""

    def one(event, name):
        status = event.get("status", {}).get(name)
        if status == "truncated":
            return event["args"][name] + "..."
        return f"<{status}>" if status else event["args"][name]

    events = [line for line in result.json() if line["type"] == "event"]
    return [tuple(one(event, name) for name in ("value", "text", "deep")) for event in events]


def check_pointers(result, longest, at_edge="end", may_lack=False):
    """Checks a trace of pointers.c, in which strings are cut at LONGEST bytes.

    With MAY_LACK, all but the values of the first hit may be unavailable.
    """
    __tracebackhide__ = True
    cut = "x" * longest + "..."
    expected = [
        (7, "hello", 7),
        (FAULT, FAULT, FAULT),
        (0, "", 0),
        (7, "hello", 7),
        (FAULT, FAULT, FAULT),
        (8, FAULT, FAULT),
        (0, FAULT, FAULT),
        (9, at_edge, FAULT),
        (10, "x" * 4093 if longest > 4093 else cut, 7),
        (11, cut, 7),
        (FAULT, FAULT, FAULT),
    ]
    for number, found in enumerate(values_of(result)[1:len(expected)] if may_lack else [], 1):
        expected[number] = tuple(own if own == "<unavailable>" else true for own, true in zip(found, expected[number]))
    if values_of(result) != expected:
        pytest.fail(re.sub("x{20,}", lambda run: f"x*{len(run[0])}", f"{values_of(result)}\nis not\n{expected}"))
