"""Programs' returns, in each architecture's code and through each kernel's uprobes."""

import pytest
from harness import run

SOURCE = r"""
#include <setjmp.h>
#include <stdlib.h>
#define KEEP __attribute__((noipa))
jmp_buf out;
volatile int sink;
KEEP int leaf(int n) { if (n == 3) longjmp(out, 1); return n * 2 + sink; }
int (*volatile pointer)(int) = leaf;
const char *volatile text = "77";
KEEP int ends(int n)
{
    switch (n) {
    case 0: return 100;
    case 1: return leaf(n) + 1;
    case 2: case 3: return leaf(n);
    case 4: return pointer(n);
    case 5: return (int)strtol(text, 0, 10);
    case 6: sink = 0; return -6;
    }
    abort();
}
int (*volatile entry)(int) = ends;
int main(void)
{
    volatile int sum = 0;

    for (volatile int n = 0; n < 7; n++)
        if (!setjmp(out))
            sum += ends(n);
    return sum + leaf(9) + entry(2) + entry(4) != 216;
}
"""


@pytest.mark.parametrize("has_debuginfo", [True, False])
def test_each_way_out_is_seen_or_counted(guest, tmp_path, has_debuginfo):
    program = guest.compile(SOURCE, "-O2 -g" + " -marm" * (guest.arch == "arm"))
    if not has_debuginfo:
        run(guest.cc.replace("gcc", "strip"), "--strip-debug", "-o", tmp_path / "bare", program)
        program = tmp_path / "bare"
    done = guest.tapline("trace", "-x", program, "--format", "csv", "ends%call r=$retval:s32", "--", program)
    assert [int(row["r"]) for row in done.csv()] == [100, 3, 4, 8, 77, -6, 4]
    assert " 0 lost, 1 missed return" in done.stderr
