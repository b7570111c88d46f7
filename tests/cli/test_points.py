"""One call, or one pass through a line, is one hit, however it was compiled."""

import pytest
from harness import run
from hits import COMPILERS, build, events, line_of, trace, values

FLOW = r"""
volatile int sink, fuel;
#define APART __attribute__((noinline, noipa))
#define INLINE static inline __attribute__((always_inline))
#define TWICE(v) do { note(v); note(v); } while (0)
APART int note(int v) { return sink = v; }
APART void spin(int tag)
{
	do
		sink = tag;
	while (--fuel > 0);
}
INLINE void drain(int tag)
{
	do
		sink = tag;
	while (--fuel > 0);
}
APART void loops(int n)
{
	int i = 0;

	while (note(i) < n) {
		TWICE(i); /* macro */
		note(note(1) + /* split */
		     note(2));
		fuel = 3;
		drain(i);
		i = note(i) + 1; /* last */
	}
}
APART int leave(int how)
{
	int result = note(-22);

	if (how == 0)
		goto out;
	result = -9;
	if (note(how) == 1)
		goto out;
	result = note(0);
	note(1);
out:
	return result; /* only */
}
APART int early(int how)
{
	if (note(how) == 0)
		return 1;
	if (note(how) == 1)
		return -1;
	int sum = note(how) + note(how);

	sink = sum;
	return sum; /* final */
}
APART int folded(int n)
{
	int unused = n * 2; /* unused */

	/* comment */
	return note(n); /* used */
}
int main(void)
{
	fuel = 4;
	spin(7);
	loops(3);
	for (int how = 0; note(how) < 3; how++)
		leave(how), early(how);
	return folded(0);
}
"""


@pytest.mark.parametrize("compiler", [*COMPILERS, "gcc -O3 -flto"])
def test_one_pass_is_one_hit(tapline, compile_c, compiler):
    program = build(compile_c, FLOW, compiler, "-w")
    marks = ["macro", "split", "last"] + ([] if compiler == "clang -O2" else ["final"])
    probes = [f"{mark}={line_of(FLOW, mark)}" for mark in marks]
    found = events(tapline, program, "spin tag", "back=spin%return", "whole=spin%call", "drain", *probes)
    expected = {"spin": 1, "back": 1, "whole": 1, "drain": 3, "macro": 3, "split": 3, "last": 3, "final": 1}
    assert {name: len(hits) for name, hits in found.items()} == {
        name: count for name, count in expected.items() if name != "final" or name in marks
    }
    assert values(found, "spin") == [{"tag": 7}]


@pytest.mark.parametrize("compiler", ["gcc -O0", "gcc -O2", "clang -O0"])
def test_a_last_return_is_hit_on_every_path(tapline, compile_c, compiler):
    found = events(tapline, build(compile_c, FLOW, compiler, "-w"), f"only={line_of(FLOW, 'only')}")
    assert len(found["only"]) == 3


@pytest.mark.parametrize("early", ["if (return_early) return 0;", "LEAVE_IF(return_early);"])
def test_a_last_return_is_not_hit_by_an_earlier_one(tapline, compile_c, early):
    source = f"""#define LEAVE_IF(test) do {{ if (test) return 0; }} while (0)
volatile int sink;
__attribute__((noipa)) int work(int return_early)
{{
	{early}
	sink = 1;
	return sink; /* last */
}}
int main(void) {{ return work(1) + work(0) + work(1) != 1; }}
"""
    assert len(events(tapline, build(compile_c, source, "gcc -O2"), f"last={line_of(source, 'last')}")["last"]) == 1


MACROS = """
#define LEAVE_IF(test) do { if (test) return 0; } while (0)
#define unless(test) do { if (!(test)) return note(5); } while (0)
#define VALUE_OF(x) ({ int value = (x); if (value < 0) return value; value; })
#define CHECK(test) if (!(test)) return -1
#define NEED(test) if (!(test)) return -1
#define NOTE_IF(test) do { if (test) note(0); } while (0)
"""


@pytest.mark.parametrize("compiler", ["gcc -O2", "gcc -Os"])
@pytest.mark.parametrize("body, passes", [
    ("NEED(!n);", 1),
    ("LEAVE_IF(n);\nsink = 1;", 1),
    ("unless(!n);\nif (sink) note(2);\nnote(1);", 1),
    ("int got = VALUE_OF(-n);\nnote(got);", 1),
    ("CHECK(!n);", 1),
    ("NOTE_IF(n);", 3),
    ("NOTE_IF(n);\nif (n == 2) goto out;\nnote(1);\nout:", 3),
])
def test_a_last_return_is_not_hit_by_one_in_a_headers_macro(tapline, compile_c, tmp_path, compiler, body, passes):
    (tmp_path / "macros.h").write_text(MACROS)
    # Only a header in quotes is read; the other macros must show by their code or their names.
    header = f'"{tmp_path}/macros.h"' if "NEED" in body else f"<{tmp_path}/macros.h>"
    source = f"""#include {header}
volatile int sink;
__attribute__((noipa)) int note(int n) {{ return sink = n; }}
__attribute__((noipa)) int work(int n)
{{
	{body}
	return sink; /* last */
}}
int main(void) {{ for (int n = 0; n < 3; n++) work(n); return 0; }}
"""
    assert len(events(tapline, build(compile_c, source, compiler), f"last={line_of(source, 'last')}")["last"]) == passes


@pytest.mark.parametrize("mark", ["unused", "comment"])
def test_a_line_without_code_names_the_nearest(tapline, compile_c, mark):
    program = build(compile_c, FLOW, "gcc -O2", "-w")
    message = tapline("trace", "--dry-run", "-x", program, line_of(FLOW, mark), status=1).stderr
    assert "has no code of its own" in message and line_of(FLOW, "used") in message


@pytest.mark.parametrize(
    ("point", "words"),
    [
        ("spinn", "did you mean spin?"),
        ("note+1", "inside an instruction"),
        ("note+4000", "beyond the end"),
        ("drain%return", "inlined everywhere"),
        ("spin@other.c", "there is one in prog.c"),
        ("prg.c:3", "did you mean prog.c?"),
        ("spin;nothing", "no line of spin matches"),
        ("spin%return $retval", "returns nothing"),
    ],
)
def test_a_wrong_point_says_what_to_try(tapline, compile_c, point, words):
    program = build(compile_c, FLOW, "gcc -O2", "-w")
    assert words in tapline("trace", "--dry-run", "-x", program, point, status=1).stderr


def test_a_glob_gives_an_event_for_each_function(tapline, compile_c):
    found = events(tapline, build(compile_c, FLOW, "gcc -O2", "-w"), "l[eo]* how")
    assert values(found, "leave") == [{"how": how} for how in range(3)]
    assert values(found, "loops") == [{"how": "unavailable"}]


def test_steps_show_lines_and_what_changed(tapline, compile_c):
    source = """int halve(int n)
        {
            int half = n / 2;
            if (half > 9)
                half = 9;
            n = half + 1;
            return n;
        }
        int main(void) { return halve(8) + halve(8) != 10; }
    """
    steps = events(tapline, build(compile_c, source, "gcc -O0"), "halve:* $vars")["halve"]
    expected = [
        ("int halve(int n)", {"n": 8}),
        ("int half = n / 2;", {}),
        ("if (half > 9)", {"half": 4}),
        ("n = half + 1;", {}),
        ("return n;", {"n": 5}),
        ("}", {}),
    ]
    assert [(step["source"].strip(), step["args"]) for step in steps] == expected * 2


CALLS = r"""
#include <pthread.h>
#include <setjmp.h>
#include <unistd.h>
#define APART __attribute__((noinline, noipa))
volatile long sink;
jmp_buf away;
APART long sum(long n, const char *who) { long rest = n ? sum(n - 1, who) : 0; sink = rest; return rest + n; }
APART int nap(int ms) { if (!ms) longjmp(away, 1); usleep(ms * 1000); return -ms; }
static void *work(void *n) { for (int i = 0; i < 50; i++) sum((long)n, "worker"); return 0; }
int main(void)
{
	pthread_t threads[3];

	for (long i = 0; i < 3; i++)
		pthread_create(&threads[i], 0, work, (void *)(i + 2));
	if (!setjmp(away))
		nap(0);
	nap(20);
	for (long i = 0; i < 3; i++)
		pthread_join(threads[i], 0);
	return 0;
}
"""


@pytest.mark.parametrize("compiler", ["gcc -O0", "gcc -O2"])
def test_calls_pair_across_threads_recursion_and_jumps(tapline, compile_c, compiler):
    program = build(compile_c, CALLS, compiler, "-pthread")
    found = events(tapline, program, "sum%call $params", "nap%call ms", "back=sum%return n $retval")
    for name in ("sum", "back"):
        calls = values(found, name)
        assert len(calls) == 50 * (3 + 4 + 5)
        assert all(call["retval"] == call["n"] * (call["n"] + 1) // 2 for call in calls)
    assert {call["who"] for call in values(found, "sum")} == {"worker"}
    (nap,) = values(found, "nap")
    assert (nap["ms"], nap["retval"]) == (20, -20) and nap["duration_ns"] >= 20_000_000


@pytest.mark.parametrize("probe", ["tree%call n", "tree%return"])
@pytest.mark.parametrize("way_out", ["return 0", "return leap()"])
def test_deep_returns_are_seen(tapline, compile_c, probe, way_out):
    source = """volatile int sink;
        __attribute__((noipa)) int leap(void) { return 0; }
        __attribute__((noipa)) int tree(int n) { if (n > 0) tree(n - 1); if (n == 2) tree(0); sink = n; WAY_OUT; }
        int main(void) { return tree(99) + tree(63); }
    """
    program = build(compile_c, source.replace("WAY_OUT", way_out), "gcc -O2")
    assert "166 hits, 0 lost, 0 missed" in trace(tapline, program, probe).stderr


def test_calls_are_never_mispaired_when_events_are_lost(tapline, compile_c):
    source = """__attribute__((noipa)) long same(long n) { return n; }
        int main(void)
        {
            kill(getppid(), SIGSTOP);
            for (long n = 0; n < 4000; n++) {
                if (n == 2000)
                    kill(getppid(), SIGCONT);
                same(n);
            }
            return 0;
        }
    """
    program = build(compile_c, "#include <signal.h>\n#include <unistd.h>\n" + source, "gcc -O2")
    result = trace(tapline, program, "--set", "backend.tracefs.ring_size=8K", "--format", "csv", "same%call n")
    assert " 0 lost" not in result.stderr
    assert result.csv() and all(row["n"] in (row["retval"], "<unavailable>") for row in result.csv())


def test_lines_are_found_when_lto_links_in_another_folder(tapline, tmp_path):
    (tmp_path / "src").mkdir()
    (tmp_path / "src/prog.c").write_text(FLOW)
    run("gcc", "-O2", "-g", "-flto", "-w", "-c", "prog.c", cwd=tmp_path / "src")
    run("gcc", "-O2", "-g", "-flto", "-o", "prog", "src/prog.o", cwd=tmp_path)
    found = events(tapline, tmp_path / "prog", f"last=src/{line_of(FLOW, 'last')} i", "like=loops;*TWICE* i")
    assert values(found, "last") == values(found, "like") == [{"i": i} for i in range(3)]


THROWING = """
__attribute__((noipa)) int risky(int n) { if (n > 5) throw n; return n + 1; }
__attribute__((noipa)) int leap(int n) { return risky(n); }
__attribute__((noipa)) int careful(int n) { try { return leap(n); } catch (int) { return -1; } }
int main() { return careful(9) + careful(0); }
"""


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_an_exception_passes_through_a_traced_call(tapline, compile_c, level):
    found = events(tapline, compile_c(THROWING, ["-g", level], cc="g++"), "risky%call n", "careful%call n")
    assert [(call["n"], call["retval"]) for call in values(found, "risky")] == [(0, 1)]
    assert [(call["n"], call["retval"]) for call in values(found, "careful")] == [(9, -1), (0, 1)]


INNER_FUNCTIONS = r"""
volatile int sink;
namespace farm { inline namespace v1 { int herd = 5; __attribute__((noinline)) void feed(int n) { sink = n; } } }
int main(int one, char **)
{
	auto add = [one](int more) {
		sink = one + more;
	};
	add(sink + 2);
#pragma omp parallel num_threads(1)
	for (int i = 0; i < 2 * one; i++)
		sink = i;
	for (int turn = 0; turn < 2 * one; turn++) {
#line 40 "grammar.y"
		farm::feed(turn);
	}
}
"""


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_lines_in_lambdas_parallel_regions_and_generated_code(tapline, compile_c, level):
    program = compile_c(INNER_FUNCTIONS, f"-g {level} -fopenmp", cc="g++")
    found = events(tapline, program, "lambda=prog.cc:7 more", "region=prog.cc:12 i", "action=grammar.y:40 turn",
                   "fed=farm::feed n farm::herd")
    assert values(found, "lambda") == [{"more": 2}]
    assert values(found, "region") == [{"i": 0}, {"i": 1}]
    assert values(found, "action") == [{"turn": 0}, {"turn": 1}]
    assert values(found, "fed") == [{"n": 0, "herd": 5}, {"n": 1, "herd": 5}]


def test_a_loop_that_only_a_computed_goto_enters(tapline, compile_c):
    source = """volatile long sink;
        __attribute__((noipa)) int spin(int n)
        {
            static void *const labels[] = { &&one, &&two };
            int i = 0;
            goto *labels[n & 1];
        one: sink = i++; if (i > 2) return 0; /* turn */
        two: sink = i += 2;
            goto *labels[0];
        }
        int main(void) { return spin(0); }
    """
    found = events(tapline, build(compile_c, source, "gcc -O2"), f"turn={line_of(source, 'turn')} i")
    assert values(found, "turn") == [{"i": 0}, {"i": 3}]


FOLDED = """struct group { int tasks, mask; };
__attribute__((noinline)) void enable(struct group *group) { group->mask++; }
static int vet(struct group *group, int is_domain)
{
	if (is_domain) {
		if (group->tasks && group->mask) /* settles */
			return -95;
	}
	if (group->tasks) /* folded */
		return -16;
	return 0;
}
__attribute__((noinline)) int work(struct group *group, int is_domain)
{
	int error = vet(group, is_domain); /* plain */
	if (!error)
		enable(group);
	return error;
}
int main(int one, char **words) { struct group group = { one, 0 }; return work(&group, one) != -16; }
"""


def test_a_line_that_is_folded_into_an_earlier_test_is_named(tapline, compile_c):
    program = build(compile_c, FOLDED, "gcc -O2")
    settles, folded = (int(line_of(FOLDED, mark).partition(":")[2]) for mark in ("settles", "folded"))
    steps = trace(tapline, program, "vet:*").stdout.splitlines()
    assert f"/* settles */  /* line {folded} may follow unseen" in steps[-1]
    assert not any("unseen" in step for step in steps[:-1])
    assert f"vet:{folded - 3} may give no hit when it follows vet:{settles - 3}" in trace(
        tapline, program, f"vet:{folded - 3}").stderr
    assert "may give no hit" not in trace(tapline, program, f"vet:{settles - 3}").stderr
