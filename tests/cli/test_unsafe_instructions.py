"""A probe at an instruction that uprobes get wrong is hit once a pass, and the program is unchanged."""

import platform

import pytest
from harness import run

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the instructions are x86-64's")

SOURCE = r"""
#include <stdio.h>

long work(long n);
asm(".text; .globl work; .type work, @function; work: .cfi_startproc\n"
    "mov %rdi, -8(%rsp); mov %rdi, %r8; mov $39, %eax; lea -64(%rsp), %rdi; mov $9, %ecx\n"
    "INSTRUCTION\n"
    "lea seven(%rip), %rdx; mov (%rdx), %rdx; add %rdx, %r8; mov %r8, %rax; add -8(%rsp), %rax; ret\n"
    ".cfi_endproc; .size work, . - work\n"
    ".data; seven: .quad 7; .text");

int main(void)
{
    for (long n = 0; n < 5; n++)
        printf("%ld\n", work(n));
    return 0;
}
"""
OFFSET = 23


@pytest.mark.parametrize("instruction", [
    "syscall", "rep stosb", "xchg %rax, %r8", ".byte 0x0f, 0x1f, 0x44, 0, 0", "pushf; popf; mov %r8, -8(%rsp)",
    "vcmpeqps %xmm0, %xmm0, %xmm0", "vpxor %xmm0, %xmm0, %xmm0", "lock incq -8(%rsp)",
])
def test_each_pass_is_one_hit(tapline, compile_c, instruction):
    program = compile_c(SOURCE.replace("INSTRUCTION", instruction))
    result = tapline("trace", "-x", program, "-o", "/dev/null", f"work+{OFFSET}", "--", program)

    assert result.stdout == run(program).stdout
    assert " 5 hits" in result.stderr
