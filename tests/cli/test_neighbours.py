"""A probe on an instruction that cannot take one moves to a neighbour, and shows only what is the same there."""

import pytest
from harness import need_root, need_tools, run
from hits import events, trace, values

# Uprobes cannot step an instruction with a lock prefix. Each function gets n in %edi, and has one at its label.
SOURCE = r"""
int counter;
int ahead(int), behind(int), either(int), stuck(int);
#define FUNCTION(name, code) \
    asm(".text; .globl " #name "; .type " #name ", @function;" #name ": " code "; .size " #name ", . - " #name)
FUNCTION(ahead, "lock incl counter(%rip); lea 1(%rdi), %eax; ret");
FUNCTION(behind, "mov $5, %esi; lock incl counter(%rip); 1: lea 1(%rdi), %eax; ret; jmp 1b; test %eax, %eax");
FUNCTION(either, "test $1, %dil; jz 1f; lock incl counter(%rip); 1: mov %edi, %eax; ret");
FUNCTION(stuck, "1: lock incl counter(%rip); 2: dec %edi; js 3f; jz 2b; jmp 1b; 3: xor %eax, %eax; ret");
int main(void)
{
    for (int n = 0; n < 4; n++)
        ahead(n), behind(n), either(n), stuck(0);
    return counter != 14;
}
"""


@pytest.fixture
def program(compile_c):
    return compile_c(SOURCE, "-O2")


def test_an_entry_moves_ahead_and_withholds_memory(tapline, program):
    found = events(tapline, program, "ahead n=%di:s32 c=@counter:s32", "whole=ahead%call n=%di:s32 r=$retval:s32")
    assert values(found, "ahead") == [{"n": n, "c": "unavailable"} for n in range(4)]
    assert [(call["n"], call["r"]) for call in values(found, "whole")] == [(n, n + 1) for n in range(4)]


def test_a_site_moves_back_and_withholds_the_register_that_is_set_there(tapline, program):
    found = events(tapline, program, "behind+5 n=%di:s32 five=%si:s32 c=@counter:s32")
    assert values(found, "behind") == [{"n": n, "five": "unavailable", "c": c} for n, c in enumerate([1, 4, 8, 11])]


def test_a_site_on_a_branch_counts_only_the_way_that_was_meant(tapline, program):
    assert values(events(tapline, program, "either+6 n=%di:s32"), "either") == [{"n": 1}, {"n": 3}]


def test_a_site_without_a_neighbour_is_refused_but_ends_no_trace_of_others(tapline, program):
    assert "cannot probe stuck" in trace(tapline, program, "stuck", status=1).stderr
    both = trace(tapline, program, "stuck", "either").stderr
    assert "stuck is not traced" in both and "4 hits" in both


def test_a_jump_to_the_next_instruction_keeps_every_value(tapline, compile_c):
    """Unoptimised clang leaves many, and uprobes take them for NOPs. This one ends at a join."""
    source = """int twice(int n)
        {
            if (n & 1) {
                n *= 2;
                __asm__ volatile("jump: .byte 0xe9, 0, 0, 0, 0");
            }
            return n;
        }
        int main(void) { return twice(1) + twice(2) + twice(3) != 10; }
    """
    found = events(tapline, compile_c(source, "-O0 -g"), "at=jump n")
    assert values(found, "at") == [{"n": 2}, {"n": 6}]


# Prints the first bytes of outer as they are while it is traced.
CALLER = r"""
#include <stdio.h>
__attribute__((noipa)) int inner(int n) { return n; }
asm(".text; .globl outer; .type outer, @function; outer: push %rdi; call inner; pop %rdi; ret; .size outer, 8");
int outer(int);
int main(int argc, char **argv)
{
    const volatile unsigned char *code = (void *)outer;
    long call = 158; /* arch_prctl */

    if (argc > 1)
        asm volatile("syscall" : "+a"(call) : "D"(REQUEST), "S"(1L) : "rcx", "r11");
    printf("%02x %02x\n", code[0], code[1]);
    return outer(7) != 7;
}
"""
ARCH_SHSTK_ENABLE, ARCH_GET_FS = "0x5001L", "0x1003L"


@pytest.mark.parametrize("processor, tunables, asked, moves", [
    ("fpu", "glibc.cpu.hwcaps=SHSTK", ARCH_GET_FS, True),
    ("fpu user_shstk", "", ARCH_SHSTK_ENABLE, True),
    ("fpu user_shstk", "", ARCH_GET_FS, False),
    ("fpu", "", ARCH_SHSTK_ENABLE, False),
])
def test_a_site_moves_off_a_call_under_a_shadow_stack(tapline, compile_c, tmp_path, processor, tunables, asked, moves):
    need_root()
    need_tools("unshare")
    program = compile_c(CALLER, f"-O2 -DREQUEST={asked}")
    wrapper = ["env", f"GLIBC_TUNABLES={tunables}"] if tunables else []
    (tmp_path / "cpuinfo").write_text(f"flags\t\t: {processor}\n")
    result = run(
        "unshare", "--mount", "sh", "-ec", 'mount --bind cpuinfo /proc/cpuinfo; exec "$@"', "sh",
        tapline.path, "trace", "-x", program, "outer+1 n=%di:s32", "--", *wrapper, program,
        cwd=tmp_path, env=tapline.env,
    )

    assert ("cc e8" if moves else "57 cc") in result.lines and "n=7" in result.stdout, result
