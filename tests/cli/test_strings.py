"""Strings at the edge of readable memory, and wide ones."""

import pytest

PROGRAM = r"""
#include <string.h>
#include <sys/mman.h>
#include <uchar.h>
#include <wchar.h>

struct label { int id; char16_t brief[4]; wchar_t full[8]; };

#define SINK(name, type) __attribute__((noipa)) void name(type s) { asm volatile("" : : "r"(s) : "memory"); }
SINK(narrow, const char *)
SINK(wide, const wchar_t *)
SINK(half, char16_t *)
SINK(whole, const char32_t *)
SINK(labelled, struct label *)

int main(void)
{
    char *pages = (char *)mmap(NULL, 3 * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *edge = pages + 4096, *hole = pages + 8192;
    wchar_t endless[400] = { 0 };
    struct label label = { 1, { 'f', 'u', 'l', 'l' }, L"añ" };

    memset(pages, 0, 8192);
    mprotect(hole, 4096, PROT_NONE);
    narrow((char *)memcpy(hole - 5, "xxxxx", 5));
    narrow((char *)memcpy(hole - 5, "ends", 5));
    narrow((char *)memcpy(edge - 12, "a whole line", 13));
    narrow(hole);

    wide(L"żółw 🐢");
    wide(L"");
    wide((wchar_t *)memcpy(hole - 12, L"cut", 12));
    wide((wchar_t *)memcpy(hole - 12, L"ok", 12));
    wide((wchar_t *)memcpy(edge - 12, L"all", 16));
    wide(wmemset(endless, 'w', 399));
    wide(NULL);
    half((char16_t *)u"é 🐢");
    whole(U"€\x110000");
    labelled(&label);
    return 0;
}
"""


@pytest.fixture(params=["-O2 -g", "-O0 -g -x c++"])
def shown(request, tapline, compile_c):
    program = compile_c(PROGRAM, request.param)

    def trace(probe):
        lines = tapline("trace", "-x", program, probe, "--set", "output.text.location=no", "--", program).lines
        return [line.split("v=", 1)[1] for line in lines]

    return trace


def test_only_a_nul_that_was_read_ends_a_string(shown):
    assert shown("narrow v=s:string") == ['"xxxxx"...', '"ends"', '"a whole line"', "<fault>"]


def test_wide_strings_are_whole_or_marked(shown):
    expected = ['"żółw 🐢"', '""', '"cut"...', '"ok"', '"all"', f'"{"w" * 256}"...']
    assert shown("wide v=s:string") == [*expected, "<fault>"]
    assert shown("wide v=s") == [*expected, "0x0"]
    assert shown("wide v=s:string(2)")[0] == '"żó"...'


def test_each_width_of_character_and_arrays_of_them(shown):
    assert shown("half v=s:string") == ['"é 🐢"']
    assert shown("whole v=s") == [r'"€\xf4\x90\x80\x80"']
    assert shown("labelled v=s->brief w=s->full:string") == ['"full" w="añ"']
    assert shown("labelled v=*s") == ['{id=1, brief="full", full="añ"}']
