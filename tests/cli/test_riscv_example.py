"""The example architecture, built against the installed SDK alone, resolves probes in a RISC-V program."""

import re

import pytest
from harness import need_tools
from installed_examples import install_with_examples

PROGRAM = """
struct job { long id; const char *name; };
volatile long sink;

__attribute__((noinline)) long work(long n, struct job *job)
{
    sink = job->id;
    while (sink < n)
        sink += *job->name;
    return sink;
}

void _start(void)
{
    struct job job = { sink, "fetch" };
    sink = work(sink, &job);
}
"""


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    return install_with_examples(tmp_path_factory, ["arch-riscv64"])


@pytest.fixture
def program(compile_c):
    need_tools("ld.lld")
    flags = "--target=riscv64-linux-gnu -march=rv64gc -mno-relax -O2 -g -nostdlib -static -fuse-ld=lld"
    return compile_c(PROGRAM, flags, cc="clang")


def test_without_it_the_missing_plugin_is_named(tapline, program):
    assert "arch" in tapline("probe", "-x", program, "-D", "work n", status=1).stderr


def test_it_resolves_parameters_members_lines_and_results(tapline, installed, program):
    tapline.path = installed
    assert "riscv64" in tapline("plugins").stdout

    entry = tapline("probe", "-x", program, "-D", "work n job->id job->name:string").stdout
    assert entry.split()[2:] == ["n=%a0:s64", "id=+0(%a1):s64", "name=+0(+8(%a1)):string"]
    assert "a0" in tapline("trace", "--dry-run", "-x", program, "work%return $retval").stdout
    assert re.search(r"work\+\d+", tapline("trace", "--dry-run", "-x", program, "work:4 n").stdout)


def test_its_decoder_knows_where_instructions_start(tapline, installed, program):
    tapline.path = installed
    # The function starts with a compressed load and a whole lui.
    for offset, status in (2, 0), (4, 1), (6, 0):
        tapline("trace", "--dry-run", "-x", program, f"work+{offset}", status=status)
