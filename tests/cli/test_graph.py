"""tapline graph on programs. Each expected tree was read from the program's source."""

import csv
import json
import re

import pytest
from harness import TREE

SOURCE = TREE / "tests/cli/graph/calls.c"


def outline(rows):
    """Each call as DEPTH:FUNCTION=RESULT, with ! if it failed, + if calls are left out, and ? if it did not return."""
    return " ".join(
        f"{row['depth']}:{row['function']}" + (f"={row['retval']}" if row["retval"] else "")
        + "!" * int(row["failed"]) + "+" * int(row["partial"]) + "?" * (row["note"] == "it did not return")
        for row in rows
    )


def trees(rows):
    return re.split(r" (?=0:)", outline(rows))


def top(n):
    return (
        f"0:top={n + 40} 1:leaf={2 * n} 1:nothing 1:check={'0' if n == 1 else '-22!'} 1:is_big={n - 1} "
        f"1:tail={2 * n + 2} 2:leaf={2 * n + 2} 1:factorial=6 2:factorial=2 3:factorial=1 1:pointed=110 2:leaf=10 "
        + ("1:tail=16 2:leaf=16 " if n == 1 else "1:pointed=114 2:leaf=14 ")
        + f"1:pass_on={2 * n + 100} 2:pointed={2 * n + 100} 3:leaf={2 * n} 1:qsort 2:compare=6 3:leaf=6 "
        f"1:catch=19 2:_setjmp=0 2:jump? 3:leaf={2 * n} 3:longjmp? 2:leaf=18 1:close=-1!" + " 1:usleep=0" * (n == 2)
    )


@pytest.fixture(scope="module")
def program(compile_c):
    return compile_c(SOURCE, "-O2 -g -pthread", name="calls")


@pytest.fixture
def graph(tapline, program):
    return lambda *words: tapline("graph", "-x", program, "--format", "csv", *words, "--", program)


@pytest.fixture(scope="module")
def written(module_tapline, program):
    """The folder with one trace in each format."""
    names = ["g.txt", "g.csv", "g.json", "g.chrome", "g.folded", "g.svg", "g.data"]
    result = module_tapline("graph", "-x", program, "top", *(f"-o{name}" for name in names), "--", program)
    assert "2 calls with 53 inner calls, 0 lost, 0 missed returns" in result.stderr
    return module_tapline.cwd


@pytest.fixture
def rows(written):
    return list(csv.DictReader((written / "g.csv").open(newline="")))


def test_every_kind_of_call_is_nested_with_its_result(rows):
    assert trees(rows) == [top(1), top(2)]
    assert [row["n"] for row in rows if row["n"]] == ["1", "2"]


@pytest.mark.parametrize("cc, flags, backend", [("gcc", "-O0 -g", "bpf"), ("gcc", "-O2 -g -fno-plt", "tracefs")])
def test_other_builds_give_the_same_tree(tapline, compile_c, cc, flags, backend):
    program = compile_c(SOURCE, flags + " -pthread", cc=cc)
    rows = tapline("graph", "-b", backend, "-x", program, "--format", "csv", "top", "--", program).csv()
    # tracefs cannot read a table by its index, so the function is known only once it is entered.
    assert trees(rows) == [top(1), top(2)]


def test_calls_have_their_sites_and_lie_within_their_callers(rows):
    lines = SOURCE.read_text().splitlines()
    around = []
    for row in rows:
        if row["depth"] == "1" and row["function"] not in ("pointed", "tail"):
            assert row["function"] + "(" in lines[int(row["location"].rpartition(":")[2]) - 1]
        start = int(row["time"].replace(".", ""))
        end = start + int(row["duration_ns"]) if row["duration_ns"].isdigit() else None
        around[int(row["depth"]):] = [(start, end)]
        assert all(a <= start and (not b or not end or end <= b) for a, b in around)
    assert int(rows[-1]["duration_ns"]) >= 20_000_000


def test_text_is_indented_and_marks_failures(written):
    text = (written / "g.txt").read_text()
    assert re.search(r"top\(n=2\) = 42  [\d.]+ m?s\n", text)
    assert re.search(r"s  check\(\) = -22  <- failed +calls\.c:40\n +[\d.]+ .?s  is_big\(\) = true ", text)
    assert re.search(r"s      factorial\(\) = 1 ", text)


def test_json_has_the_same_calls(written, rows):
    events = [line["args"] for line in map(json.loads, (written / "g.json").open()) if line["type"] == "event"]
    assert [(str(e["depth"]), e["function"]) for e in events] == [(row["depth"], row["function"]) for row in rows]


def test_chrome_has_a_slice_for_each_call(written, rows):
    events = json.loads((written / "g.chrome").read_text())["traceEvents"]
    assert {e["name"]: e["args"]["name"] for e in events if e["ph"] == "M"} == {
        "process_name": "calls", "thread_name": "calls"}
    assert [(e["name"], round(e["ts"] * 1000), round(e["dur"] * 1000)) for e in events if e["ph"] == "X"] == [
        (row["function"], int(row["time"].replace(".", "")), int(row["duration_ns"]))
        for row in rows if row["duration_ns"].isdigit()]
    assert [e["name"] for e in events if e.get("cat") == "failed"] == ["close", "check", "close"]


def test_chrome_starts_any_call_at_its_entry(tapline, program):
    tapline("trace", "-x", program, "factorial%call depth", "--count", "3", "-oc.csv", "-oc.chrome", "--", program)
    rows = list(csv.DictReader((tapline.cwd / "c.csv").open(newline="")))
    slices = [e for e in json.loads((tapline.cwd / "c.chrome").read_text())["traceEvents"] if e["ph"] == "X"]
    assert [(e["name"], e["args"]["depth"], e["args"]["retval"]) for e in slices] == [
        ("factorial", 1, 1), ("factorial", 2, 2), ("factorial", 3, 6)]
    assert [round((e["ts"] + e["dur"]) * 1000) for e in slices] == [int(row["time"].replace(".", "")) for row in rows]


def test_a_flame_graph_weighs_by_time(written, rows):
    weights = {path: int(weight) for path, weight in map(str.split, (written / "g.folded").open())}
    assert sum(weights.values()) == sum(int(row["duration_ns"]) for row in rows if row["depth"] == "0")
    assert weights["calls;top;usleep"] == int(rows[-1]["duration_ns"])
    assert weights["calls;top;catch;jump;leaf"] > 0
    assert "top by duration_ns" in (written / "g.svg").read_text()


def test_a_recording_gives_the_same_again(tapline, written):
    names = ["g.txt", "g.csv", "g.chrome", "g.folded"]
    assert "warning" not in tapline("report", written / "g.data", *(f"-o{name}" for name in names)).stderr
    for name in names:
        assert (tapline.cwd / name).read_text() == (written / name).read_text()
    assert trees(tapline("report", written / "g.data", "--where", "n == 2", "--format", "csv").csv()) == [top(2)]
    table = tapline("report", written / "g.data", "--by", "function", "--top", "1", "--format", "csv").csv()
    assert [(row["function"], row["count"]) for row in table] == [("leaf", "16")]


def test_depth_and_where(graph):
    assert outline(graph("top", "--depth", "1", "--where", "duration_ns > 20ms && n == 2").csv()) == (
        "0:top=42 1:leaf=4 1:nothing 1:check=-22! 1:is_big=1 1:tail=6+ 1:factorial=6+ 1:pointed=110+ 1:pointed=114+ "
        "1:pass_on=104+ 1:qsort 1:catch=19+ 1:close=-1! 1:usleep=0")


def test_recursive_calls_are_never_outermost(graph):
    rows = graph("factorial", "--depth", "1", "--count", "2").csv()
    assert outline(rows) == "0:factorial=6 1:factorial=2+ 0:factorial=6 1:factorial=2+"
    assert rows[0]["arg_depth"] == "3"
    assert graph("factorial", "--where", "retval == 2").csv() == []


@pytest.mark.parametrize("function, expected", [
    ("even", ["0:even=1 1:odd=1 2:even=1 3:odd=1 4:even=1"]),
    ("yield", ["0:yield=21 1:leaf=0 1:swapcontext=0 1:leaf=20", "0:yield=23 1:leaf=2 1:swapcontext=0 1:leaf=22"]),
    ("meet", ["0:meet=23 1:leaf=2 1:leaf=22", "0:meet=25 1:leaf=4 1:leaf=24"]),
    ("escape", ["0:escape=1 1:leaf=0", "0:escape? 1:jump? 2:leaf=2 2:longjmp?"]),
    ("divide", ["0:divide=0 1:leaf=0", "0:divide=1 1:leaf=2"]),
    ("leave", ["0:leave? 1:leaf=2 1:exit?"]),
])
def test_calls_that_do_not_simply_return(graph, function, expected):
    rows = [row for row in graph(function).csv() if row["function"] not in ("pthread_barrier_wait", "fork", "wait")]
    assert sorted(trees(rows)) == expected


def test_exceptions_and_virtual_calls(tapline, compile_c):
    program = compile_c("""
        #define KEPT __attribute__((noinline))
        struct Base { virtual int run(int) = 0; };
        KEPT void raise(int n) { throw n; }
        struct Risky : Base { KEPT int run(int n) override { if (n) raise(n); return 5; } };
        KEPT int attempt(Base *base, int n) { try { base->run(n); raise(2); } catch (int e) { return e; } return 0; }
        int main() { Risky risky; return attempt(&risky, 0) + attempt(&risky, 1) != 3; }
    """, "-O0 -g", cc="g++")
    rows = tapline("graph", "-x", program, "--format", "csv", "attempt", "--", program).csv()
    assert trees(row for row in rows if not row["function"].startswith("__cxa")) == [
        "0:attempt=2 1:Risky::run=5 1:raise?", "0:attempt=1 1:Risky::run? 2:raise?"]


RESULTS = """
    #define KEPT __attribute__((noinline))
    volatile int sink;
    KEPT static int unused(int n) { sink = n; return n + 1000; }
    KEPT static int tested(int n) { sink = n; return n + 1; }
    KEPT static int passed(int n) { sink = n; return n + 2; }
    KEPT void store(int n) { sink = n + sink * 0; }
    KEPT int outer(int n) { unused(n); store(n); sink = 1; if (tested(n) > 9) store(0); return passed(n); }
    int main(int count, char **words) { return outer(count) != 3; }
"""


@pytest.mark.parametrize("flags, expected", [
    ("-O2 -g", "0:outer=3 1:unused=<unavailable> 1:store 1:tested=2 1:passed=3"),
    ("-O2", "0:outer=0x3 1:unused 1:store 1:tested=0x2 1:passed=0x3"),
])
def test_a_register_that_holds_no_result_is_not_shown(tapline, compile_c, flags, expected):
    program = compile_c(RESULTS, flags, cc="clang")
    result = tapline("graph", "-x", program, "--format", "csv", "outer", "--", program)
    assert outline(result.csv()) == expected and "this clang" not in result.stderr


def test_says_what_it_has_not_looked_inside(graph):
    result = graph("top", "--max-probes", "3", "--count", "1", "--inside", "tail")
    assert "1:tail=4 2:leaf=4 1:factorial=6+ 1:pointed=110+" in outline(result.csv())
    assert "not looked inside" in result.stderr and "--inside " in result.stderr


@pytest.mark.parametrize("words, status, message", [
    (["top:3"], 1, "does not name one whole function"),
    (["top", "leaf"], 2, "give one function"),
    (["top", "--depth", "-1"], 2, "--depth takes a number"),
    (["top", "--inside", "laef"], 1, "did you mean leaf"),
])
def test_bad_requests(tapline, program, words, status, message):
    assert message in tapline("graph", "-x", program, "--dry-run", *words, status=status).stderr
