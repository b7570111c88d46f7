"""What the ABI puts outside the integer registers: floats, long and returned values, thread-locals and errno."""

import pytest
from hits import build, events, line_of, texts, trace, values

SOURCE = r"""
#include <fcntl.h>
#include <stdio.h>
#define KEEP __attribute__((noinline))
#define ESCAPE(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")
struct mixed { float share; int n; double rest; };
struct large { double list[4]; };
volatile int one = 1;
volatile double sink;
__thread struct { int calls; const char *name; } mine = { 5, "main" };
KEEP struct mixed twice(struct mixed mixed) { mixed.n++; mixed.share *= 2; return mixed; }
KEEP long double product(long double a, float b) { mine.calls++; return a * b; }
static KEEP struct large spread(double n) { struct large all = { { n, 2 } }; ESCAPE(&all); fflush(0); return all; }
KEEP int skip(const char *text, int a, int b) { int was = a; a = b; b = was; text += 2; return *text + a - b; }
KEEP void grid(int rows, int columns)
{
    int cells[rows][columns];
    for (int i = 0; i < rows * columns; i++)
        cells[i / columns][i % columns] = i;
    ESCAPE(cells);
    sink = rows; /* filled */
    ESCAPE(cells);
    sink = rows + columns;
}
int main(void)
{
    sink = twice((struct mixed){ 0.1f * one, 3 * one, -4.5 * one }).share;
    for (int i = 0; i < 3; i++)
        sink = product(1.5L * one, i % 2 + 0.5f * one);
    sink = spread(0.25 * one).list[1] + skip(&"abcd"[one], one, 2 * one);
    grid(2 * one, 3 * one);
    return open("/dev/null/x", O_RDONLY) != -1 || fopen("/dev/null/y", "r") || open("/dev/null", O_RDONLY) < 0;
}
"""


@pytest.mark.parametrize("compiler", ["gcc -O0", "gcc -O2", "clang -O2"])
def test_values_by_the_abi(tapline, compile_c, compiler):
    found = events(tapline, build(compile_c, SOURCE, compiler), "twice%call mixed", "product%call a b mine.calls",
                   "spread%call", "skip text a b", f"grid={line_of(SOURCE, 'filled')} cells")
    (call,) = values(found, "twice")
    assert call["mixed"] == {"share": 0.1, "n": 3, "rest": -4.5}
    assert call["retval"] == {"share": 0.2, "n": 4, "rest": -4.5}
    assert [(call["a"], call["b"], call["calls"], call["retval"]) for call in values(found, "product")] == [
        (1.5, 0.5, 5, 0.75), (1.5, 1.5, 6, 2.25), (1.5, 0.5, 7, 0.75)]
    assert [call["retval"] for call in values(found, "spread")] == [{"list": [0.25, 2, 0, 0]}]
    assert values(found, "skip") == [{"text": "bcd", "a": 1, "b": 2}]
    assert values(found, "grid") == [{"cells": [[0, 1, 2], [3, 4, 5]]}]


def test_where_and_by(tapline, compile_c):
    program = build(compile_c, SOURCE, "gcc -O2")
    assert texts(tapline, program, "product b mine.calls", "--where", "b > 0.75 && calls > 5") == ["b=1.5 calls=6"]
    trace(tapline, program, "product b mine.name", "--by", "b,name", "-o", "rows.csv")
    assert (tapline.cwd / "rows.csv").read_text().split() == [
        "event,b,name,count", "product,0.5,main,2", "product,1.5,main,1"]


def test_a_failed_libc_call_shows_errno(tapline, compile_c):
    program = build(compile_c, SOURCE, "gcc -O2")
    shown = tapline("trace", "-x", "libc", "open%call file", "fopen%call", "--", program).stdout
    assert 'open(file="/dev/null/x") = -1 ENOTDIR' in shown and "fopen() = 0x0 ENOTDIR" in shown
    assert shown.count("ENOTDIR") == 3


def test_a_marker_of_a_thread_local_variable(tapline, compile_c):
    source = """#include <sys/sdt.h>
        __thread int before = 1, laps = 76;
        __attribute__((noinline)) void lap(void) { STAP_PROBE1(track, lap, laps); }
        int main(void) { laps += before; lap(); return 0; }
    """
    assert texts(tapline, build(compile_c, source, "gcc -O2"), "%track:lap") == ["arg1=77"]
