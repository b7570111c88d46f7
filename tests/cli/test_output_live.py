"""One real trace of a program with hostile strings, written in every format at once."""

import csv
import json
import re
from xml.etree import ElementTree

import pytest
from harness import need_tools, run

COMM = '=<b>"a;\x1b[2J\n'
TEXT = b'=cmd() "q",\n\x1b[2J<script>\xff'
PROGRAM = r"""
#include <sys/prctl.h>
#define CALLED __attribute__((noipa))
static const char text[] = "=cmd() \"q\",\n\033[2J<script>\377";
CALLED void work(unsigned long size, const char *name) { }
CALLED void load(void) { work(10, text); }
CALLED void parse(void) { for (int i = 0; i < 5; i++) load(); for (int i = 0; i < 3; i++) work(100, text); }
CALLED void save(void) { work(25, text); work(25, text); }
int main(int argc, char **argv)
{
    if (argc > 1)
        prctl(PR_SET_NAME, argv[1]);
    parse();
    save();
    return 0;
}
"""
FLAGS = "-O0 -g"
EXTENSIONS = ["txt", "csv", "json", "folded", "tree", "svg"]


@pytest.fixture(scope="module")
def written(module_tapline, compile_c):
    program = compile_c(PROGRAM, FLAGS)
    files = [word for extension in EXTENSIONS for word in ("-o", f"out.{extension}")]
    module_tapline("trace", "-x", program, "work size name:string", "--weight", "size", *files, "--", program, COMM)
    return lambda extension: (module_tapline.cwd / f"out.{extension}").read_bytes().decode()


def test_text(written):
    assert written("txt").count(r'size=10 name="=cmd() \"q\",\n\x1b[2J<script>\xff"') == 5
    assert len(re.findall(r"^ +parse\+0x\w+  /\S+/prog  \S*prog\.c:7$", written("txt"), re.MULTILINE)) == 8


def test_csv(written):
    rows = list(csv.DictReader(written("csv").splitlines(keepends=True), strict=True))
    assert len(rows) == 10 and rows[0]["stack"].startswith("work;load;parse;main;")
    assert (rows[0]["comm"], rows[0]["name"]) == ("'=<b>\"a;\\x1b[2J\n", "'=cmd() \"q\",\n\\x1b[2J<script>\\xff")


def test_json(written):
    header, first, *_, summary = map(json.loads, written("json").splitlines())
    assert (first["comm"], bytes.fromhex(first["raw"]["name"]), summary["events"]) == (COMM, TEXT, 10)
    assert header["kernel"] == run("uname", "-r").stdout.strip()
    assert abs((first["time_ns"] + header["wall_clock_offset_ns"]) / 1e9 - int(run("date", "+%s").stdout)) < 3600


def test_graphs(written):
    assert [line.partition(";main;")[2] for line in written("folded").splitlines()] == [
        "parse;load;work 50", "parse;work 300", "save;work 50",
    ]
    assert "--87.50%--parse" in written("tree")
    assert "parse (size 350, 87.50%)" in ElementTree.fromstring(written("svg")).itertext()


def test_no_format_holds_a_control_character(written):
    for extension in EXTENSIONS:
        assert re.sub(r"\r?\n", "", written(extension)).isprintable()


@pytest.mark.parametrize("order", ["caller", "callee"])
def test_the_tree_is_drawn_as_perf_draws_it(tapline, compile_c, order):
    def graph(text):
        return [line.rstrip() for line in text.splitlines() if line.startswith(" " * 12)]

    need_tools("perf")
    # With its own entry point, the program has no frames that perf and tapline might name differently.
    program = compile_c(PROGRAM + 'void _exit(int);\nvoid begin(void) { _exit(main(1, 0)); }\n', f"{FLAGS} -e begin")
    ours = tapline("trace", "-x", program, "work", "-g", "--set", f"output.tree.order={order}", "--format", "tree",
                   "-o", "out.tree", "-o", "perf.data", "--", program)
    perf = run("perf", "report", "--stdio", "--no-children", "--no-inline", "-g", f"graph,0.5,{order}", cwd=tapline.cwd,
               env={"HOME": tapline.cwd})
    assert len(graph(perf.stdout)) > 10, ours
    assert graph((tapline.cwd / "out.tree").read_text()) == graph(perf.stdout)
