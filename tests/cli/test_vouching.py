"""The tracefs backend gives a value only if it can tell it from a failed read."""

import pytest
from bpf_cases import FLAGS, POINTERS, RACE, tally

NONE = {"<fault>", "<unavailable>"}


def trace(tapline, compile_c, probe, *words, flags="", guards="yes"):
    program = compile_c(POINTERS, f"{FLAGS} {flags}")
    return tapline("trace", "-b", "tracefs", "--set", f"backend.tracefs.guards={guards}", "--format", "csv",
                   "-x", program, probe, "--", program, *words)


@pytest.mark.parametrize("flags", ["", "-O0"])
def test_a_pointer_that_another_thread_changes_gives_no_wrong_value(tapline, compile_c, flags):
    result = trace(tapline, compile_c, RACE, "race", 20000, flags=flags)
    rows = result.csv()
    assert {row["number"] for row in rows} <= {"111", "256"} | NONE and len(rows) == 20000
    assert {row["name"] for row in rows} <= {"alpha", "bravo"} | NONE
    assert result.stderr.count("cannot tell it from a failed read") == 1


@pytest.mark.parametrize("guards", ["yes", "no"])
def test_a_bad_pointer_never_gives_a_zero(tapline, compile_c, guards):
    counts = tally(trace(tapline, compile_c, "look valid item->number", "crowd", 3000, guards=guards).csv(),
                   "valid", "number")
    assert {number for valid, number in counts if valid == "0"} <= NONE and counts["1", "111"] == 8000
    assert (("1", "0") in counts, ("0", "<fault>") in counts) == (guards == "yes",) * 2
