"""The example output and backend, built as their authors would build them: against the installed SDK alone."""

import pytest
from harness import TREE, run
from installed_examples import install_with_examples
from scripted import build_against_abi_1

EXAMPLES = ["output-logfmt", "backend-thread"]
PROGRAM = r"""
#include <stdlib.h>
__attribute__((noipa)) long work(long n, const char *name) { return n + *name - 'a'; }
int main(int argc, char **argv)
{
    for (long n = 0; n < atol(argv[1]); n++)
        work(n, "b\n");
    return 0;
}
"""


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    return install_with_examples(tmp_path_factory, EXAMPLES)


@pytest.fixture
def trace(tapline, installed, compile_c):
    tapline.path = installed
    program = compile_c(PROGRAM)
    return lambda *arguments, calls=2, **options: tapline(
        "trace", "-x", program, *arguments, "--", program, calls, **options
    )


def test_they_are_listed_and_export_one_symbol(tapline, installed):
    tapline.path = installed
    listing = tapline("plugins").stdout
    for name in EXAMPLES:
        path = next(installed.parents[1].rglob(f"{name}.so"))
        assert str(path) in listing
        assert run("nm", "-D", "--defined-only", "--just-symbols", path).lines == ["tapline_plugins"]


def test_the_output_is_chosen_by_extension_and_takes_its_option(trace, tmp_path):
    trace("-g", "work n name", "--set", "output.logfmt.tag=ci", "-o", "hits.logfmt")
    assert [line.split(" ", 1)[1] for line in (tmp_path / "hits.logfmt").read_text().splitlines()] == [
        f'tag="ci" comm="prog" event="work" n={n} name="b\\n" caller="main"' for n in range(2)
    ]


def test_the_backend_gives_what_tracefs_gives(trace):
    def calls(backend):
        rows = trace("-b", backend, "work%call n", "--format", "csv", calls=3).csv()
        return [(row["comm"], row["n"], row["retval"]) for row in rows]

    assert calls("thread") == calls("tracefs") == [("prog", "0", "1"), ("prog", "1", "2"), ("prog", "2", "3")]


def test_the_backend_accounts_for_every_hit_around_its_ring(trace):
    summary = trace("-b", "thread", "work n", "--format", "json", calls=25000).json()[-1]
    assert summary["events"] + summary["lost"] == 25000


def test_the_backend_says_what_it_cannot_read(trace):
    assert "reads only registers" in trace("-b", "thread", "work name:string", status=None).stderr


def test_built_against_the_frozen_headers_they_still_work(tapline, compile_c):
    plugins = [
        build_against_abi_1(compile_c, list((TREE / "examples" / name).glob("*.c")), f"{name}.so") for name in EXAMPLES
    ]
    program = compile_c(PROGRAM)
    result = tapline(
        "trace", *(f"--set=tapline.plugin_path={plugin.parent}" for plugin in plugins), "-b", "thread",
        "--format", "logfmt", "-x", program, "work n", "--", program, 2,
    )
    assert [line.split()[-1] for line in result.lines] == ["n=0", "n=1"]
