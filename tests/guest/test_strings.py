"""Strings at the edge of readable memory, as a kernel site and a program's site read them."""

import re

PROGRAM = r"""
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <uchar.h>
#include <unistd.h>

__attribute__((noipa)) void look(const char *s) { syscall(SYS_mkdirat, -7, s, 0); }

int main(void)
{
    char *pages = mmap(NULL, 3 * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *edge = pages + 4096, *hole = pages + 8192;

    memset(pages, 0, 8192);
    mprotect(hole, 4096, PROT_NONE);
    look(memcpy(hole - 16, "runs into a hole", 16));
    look(memcpy(hole - 16, "ends just there", 16));
    look(memcpy(edge - 12, "a whole line", 13));
    look(memcpy(pages, u"wide", 10));
    return 0;
}
"""
WHOLE = ['"ends just there"', '"a whole line"']


def strings(guest, *arguments):
    return re.findall(r's=(".*?"(?:\.\.\.)?|<[a-z ]+>)', guest.tapline("trace", *arguments).stdout)


def test_a_string_with_no_end_never_looks_whole(guest):
    program = guest.compile(PROGRAM, "-O2 -g" + " -marm" * guest.kernel.guest.name.startswith("arm-"))
    assert strings(guest, "-x", program, "look s", "--", program)[:3] == ['"runs into a hole"...', *WHOLE]
    for backend in ("tracefs", "kmod"):
        narrow, wide = "getname_flags s=filename:ustring", "getname_flags s=(char16_t*)filename:ustring"
        assert strings(guest, "-b", backend, narrow, "--", program)[-4:-1] == ["<fault>", *WHOLE]
        # There the function is inlined and the pointer lies in memory, so tracefs cannot prove its read.
        may_lack = ["<unavailable>"] if (backend, guest.name) == ("tracefs", "x86-newest") else []
        assert strings(guest, "-b", backend, wide, "--", program)[-1] in ['"wide"', *may_lack]
