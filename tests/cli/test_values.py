"""Values are right, readable, or said to be missing."""

import re
import subprocess

import pytest
from hits import COMPILERS, build, events, line_of, texts, trace, values

KINDS = r"""
#include <arpa/inet.h>
#include <stdbool.h>
typedef unsigned short __be16;
enum mood { SAD = -2, CALM, GLAD = 7 };
struct hidden;
struct bits { signed char low : 3; unsigned wide : 29; long long deep : 50; } __attribute__((packed));
struct all {
	enum mood mood; bool on; char name[6]; const char *label; double ratio; float share;
	__be16 port; int grid[2][3]; struct bits bits; void (*hook)(void); struct all *next;
	unsigned long long big; struct hidden *hidden; char full[3];
};
struct pair { short x; struct { char tag[4]; bool ok; }; int list[2]; };
void ring(void) { __asm__ volatile(""); }
__attribute__((noinline)) void show(struct all *all, struct pair *pair, void *address, int i, signed char tiny)
{
	__asm__ volatile("" : : "r"(all), "r"(pair), "r"(address), "r"(i), "r"(tiny) : "memory");
}
struct hidden *make_hidden(void);
int main(void)
{
	static struct all all = { SAD, true, "pear", "a\"b\n", 0.25, 1.5, 0, { { 1, 2, 3 }, { 4, 5, -6 } },
		{ -3, 400000000, -5000000000000 }, ring, 0, 18446744073709551615ULL, 0, "abc" };
	struct pair pair = { -9, { "hi", true }, { 7, 8 } };
	struct sockaddr_in6 six = { .sin6_addr.s6_addr[15] = 1 };
	struct { struct sockaddr_in four; struct sockaddr_in6 six; } both =
		{ { AF_INET, htons(8080), { htonl(0x7f000001) } }, six };

	all.port = htons(443);
	all.hidden = make_hidden();
	show(&all, &pair, &both, 1, -100);
	return 0;
}
"""
HIDDEN = "struct hidden { long pad; int secret; } the = { 1, 42 };\nstruct hidden *make_hidden(void) { return &the; }\n"

READABLE = {
    "all->mood": "mood=SAD",
    "all->on": "on=true",
    "all->name": 'name="pear"',
    "all->full": 'full="abc"',
    "all->label": r'label="a\"b\n"',
    "all->ratio": "ratio=0.25",
    "all->share": "share=1.5",
    "all->port": "port=443",
    "cell=all->grid[1][2]": "cell=-6",
    "all->grid": "grid={{1,2,3},{4,5,-6}}",
    "all->bits.low": "low=-3",
    "all->bits.wide": "wide=400000000",
    "all->bits.deep": "deep=-5000000000000",
    "all->hook": "hook=ring",
    "all->next": "next=0x0",
    "lost=all->next->mood": "lost=<fault>",
    "all->big": "big=18446744073709551615",
    "all->hidden->secret": "secret=42",
    "*pair": 'pair={x=-9, tag="hi", ok=true, list={7,8}}',
    "((struct sockaddr_in *)address)->sin_port": "sin_port=8080",
    "((struct sockaddr_in *)address)->sin_addr:ipv4": 'sin_addr="127.0.0.1"',
    "six=+24(address):ipv6": 'six="::1"',
    "tiny": "tiny=-100",
    "wider=tiny:s64": "wider=-100",
    "hex=tiny:x": "hex=0x9c",
    "code=all->mood:errno": "code=-ENOENT",
    "bytes=all->name:u8[3]": "bytes={112,101,97}",
    "letter=all->name[1]:char": "letter='e'",
    "part=all->big:b4@2/8": "part=15",
    "$comm": 'comm="prog"',
    "moving=all->grid[0][i]": "moving=2",
}


@pytest.fixture(params=["gcc -O2 -gdwarf-4", "clang -O0 -gdwarf-5"])
def kinds(request, compile_c, tmp_path_factory):
    other = tmp_path_factory.getbasetemp() / "hidden.c"
    other.write_text(HIDDEN)
    return build(compile_c, KINDS, request.param, other)


def test_each_kind_of_value_reads_as_a_person_would(tapline, kinds):
    assert texts(tapline, kinds, "show " + " ".join(READABLE)) == [" ".join(READABLE.values())]


def test_csv_keeps_numbers_as_numbers(tapline, kinds):
    (row,) = trace(tapline, kinds, "--format", "csv", "show all->mood all->on all->port code=all->mood:errno").csv()
    assert [row[name] for name in ("mood", "on", "port", "code")] == ["-2", "1", "443", "-2"]


@pytest.mark.parametrize(
    ("argument", "words"),
    [
        ("pare", "did you mean pair?"),
        ("all->moood", "did you mean mood?"),
        ("all.mood", "write ->mood"),
        ("all->bits->low", "write .low"),
        ("all->grid[2]", "outside an array of 2"),
        ("address->x", "cast it"),
        ("((struct pari *)address)->x", "did you mean pair?"),
        ("tiny:string", "cannot be shown as a string"),
        ("%r99", "it has "),
    ],
)
def test_a_wrong_argument_says_what_to_try(tapline, compile_c, argument, words):
    program = build(compile_c, KINDS + HIDDEN, "gcc -O2")
    assert words in tapline("trace", "--dry-run", "-x", program, f"show {argument}", status=1).stderr


PLACES = r"""
volatile long sink;
#define APART __attribute__((noinline, noipa))
APART void touch(void *p) { __asm__ volatile("" : : "r"(p) : "memory"); }
APART long bumped(long n)
{
	n += 5;
	return n * sink; /* bumped */
}
APART void spilled(int first, int second)
{
	touch(&second);
	sink = first + second; /* spilled */
}
static inline __attribute__((always_inline)) void peek(const long *p, long least, unsigned part)
{
	sink = *p;
}
APART void implied(long a, long b)
{
	long local = a + 1;

	peek(&local, a < b ? a : b, (unsigned)b % 7);
}
APART void nested(int depth)
{
	if (depth > 0)
		nested(depth - 1);
	touch(0);
	sink = 2; /* nested */
}
int shade = 1;
APART void shaded(int n)
{
	sink = shade; /* global */
	int shade = n * 2;
	touch(&shade);
	{
		int shade = n * 3;
		touch(&shade);
		sink = shade; /* inner */
	}
	sink = shade; /* outer */
}
int main(void)
{
	bumped(10);
	spilled(3, -4);
	implied(-8, 100);
	nested(2);
	shaded(5);
	return 0;
}
"""


@pytest.mark.parametrize("compiler", [*COMPILERS, "clang -O2 -fcf-protection", "gcc -O2 -fpatchable-function-entry=5"])
def test_names_and_parameters_mean_what_they_do_in_c(tapline, compile_c, compiler):
    program = build(compile_c, PLACES, compiler, "-w")
    lines = {"bumped": "n", "global": "shade", "inner": "shade", "outer": "shade"}
    probes = [f"at_{mark}={line_of(PLACES, mark)} {name}" for mark, name in lines.items()]
    found = events(tapline, program, "bumped n", "spilled first second", "start=spilled+0 first second", *probes)
    assert values(found, "bumped") == [{"n": 10}]
    assert values(found, "spilled") == values(found, "start") == [{"first": 3, "second": -4}]
    expected = [[{"n": 15}], [{"shade": 1}], [{"shade": 15}], [{"shade": 10}]]
    assert [values(found, f"at_{mark}") for mark in lines] == expected


STRUCTURES = r"""
#define APART __attribute__((noinline))
#define ESCAPE(value) __asm__ volatile("" : : "r"(&(value)) : "memory")
struct pair { int x; long y; };
struct large { long list[5]; };
struct mixed { float share; long n; };
struct __attribute__((packed)) askew { char tag; int n; };
APART struct pair turn(struct pair pair, struct large large, int last)
{
	ESCAPE(pair); ESCAPE(large); ESCAPE(last);
	return (struct pair){ pair.x + last, pair.y + large.list[4] };
}
APART struct mixed blend(struct mixed mixed) { ESCAPE(mixed); return mixed; }
APART struct askew bend(struct askew askew) { ESCAPE(askew); return askew; }
int main(int n, char **words)
{
	return turn((struct pair){ -n, 20 }, (struct large){ { 1, 2, 3, 4, 5 } }, 7 * n).y - 25 +
	       blend((struct mixed){ 0.5, 3 * n }).n - 3 + bend((struct askew){ 1, 4 * n }).n - 4;
}
"""


@pytest.mark.parametrize("compiler", ["gcc -O2 -fstack-protector-all", "clang -O2"])
def test_structures_passed_and_returned_by_value(tapline, compile_c, compiler):
    found = events(tapline, build(compile_c, STRUCTURES, compiler), "turn%call pair large.list[4] last",
                   "blend%return $retval.n", "bend%return $retval.n")
    (call,) = values(found, "turn")
    assert (call["pair"], call["list"], call["last"]) == ({"x": -1, "y": 20}, 5, 7)
    assert call["retval"] == {"x": 6, "y": 25}
    assert (values(found, "blend__return"), values(found, "bend__return")) == ([{"n": 3}], [{"n": 4}])


def test_implicit_pointers_branches_and_entry_values(tapline, compile_c):
    program = build(compile_c, PLACES, "gcc -O2", "-w")
    probes = ["peek p value=*p least part", f"deep={line_of(PLACES, 'nested')} depth"]
    plan = tapline("trace", "--dry-run", "-x", program, *probes, status=1).stdout
    assert " ? " in plan and "entry(" in plan
    found = events(tapline, program, *probes)
    assert values(found, "peek") == [{"p": "optimized out", "value": -7, "least": -8, "part": 2}]
    assert values(found, "deep") == [{"depth": depth} for depth in range(3)]


def test_an_entry_that_was_not_seen_is_never_guessed(tapline, compile_c):
    source = r"""#include <stdio.h>
        volatile int sink;
        __attribute__((noipa)) void serve(int ticket)
        {
            puts(ticket ? "in" : "out"), fflush(stdout);
            getchar();
            sink = 1; /* served */
        }
        int main(void) { serve(41); serve(42); return 0; }
    """
    program = build(compile_c, source, "gcc -O2")
    with subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as served:
        served.stdout.readline()
        probe = f"{line_of(source, 'served')} ticket"
        tracer = tapline.start("trace", "-x", program, "-p", served.pid, "--format", "csv", probe)
        tracer.wait_for("tracing")
        served.communicate(b"\n\n")
    assert [row["ticket"] for row in tracer.wait().csv()] == ["<unavailable>", "42"]


def test_a_variable_that_is_nowhere_names_the_lines_that_have_it(tapline, compile_c):
    program = build(compile_c, PLACES, "gcc -O0", "-w")
    result = trace(tapline, program, "implied local")
    assert "local=<unavailable>" in result.stdout
    assert re.search(r"local cannot be had .*\n.*implied:4\b", result.stderr)


def test_a_librarys_variable_is_the_copy_that_the_program_uses(tapline, compile_c):
    library = compile_c("int level = 1;\nint get(void) { return level; }\n", "-O2 -g -shared -fPIC", name="liblevel.so")
    source = "extern int level; int get(void);\nint main(void) { level = 9; return get() != 9; }\n"
    program = compile_c(source, ["-O2", "-g", library, f"-Wl,-rpath,{library.parent}"])
    assert "level=9" in tapline("trace", "-x", library, "get level", "--", program).stdout


@pytest.mark.parametrize("compiler", ["gcc -O2", "gcc -O2 -flto"])
def test_another_files_static_variable_never_passes_for_ones_own(tapline, compile_c, tmp_path, compiler):
    (tmp_path / "other.c").write_text("static volatile int level = 50, spare = 6;\n"
                                      "int get(void) { return level + spare - 56; }\n")
    source = """static int level = 1; int get(void);
        __attribute__((noinline)) int work(void) { level = 2; return get(); }
        int main(void) { return work(); }
    """
    result = trace(tapline, build(compile_c, source, compiler, tmp_path / "other.c"), "work level spare")
    assert "level=<optimized out> spare=6" in result.stdout
    assert ("write spare@other.c" in result.stderr) and "level@" not in result.stderr


@pytest.mark.parametrize("compiler", ["gcc -O2", "clang -O2"])
def test_a_formula_that_loses_the_sign_gives_no_value(tapline, compile_c, compiler):
    source = """volatile int sink;
        __attribute__((noinline)) void work(int n)
        {
            int rest = n % 5, quarter = n >> 2;
            sink = n; /* here */
        }
        int main(int one, char **words) { work(13 * one); work(-13 * one); return 0; }
    """
    found = events(tapline, build(compile_c, source, compiler), f"here={line_of(source, 'here')} rest quarter")
    assert values(found, "here") == [{"rest": 3, "quarter": 3}, {"rest": "unavailable", "quarter": "unavailable"}]


def test_a_result_that_clang_may_have_dropped_is_not_trusted(tapline, compile_c):
    source = """volatile int sink;
        static __attribute__((noinline)) int work(int n) { sink = n; return n * 1234; }
        int main(int one, char **words) { work(one); return 0; }
    """
    result = trace(tapline, build(compile_c, source, "clang -O2"), "work%return $retval")
    assert "has dropped it" in result.stderr or "retval=<unavailable>" in result.stdout


def test_members_stored_in_the_other_byte_order(tapline, compile_c):
    source = """struct __attribute__((scalar_storage_order("big-endian"))) wire { short n; float share; int bits : 4; };
        void work(struct wire *wire) {}
        int main(void) { struct wire wire = { -2, 1.5, 3 }; work(&wire); return 0; }
    """
    assert texts(tapline, build(compile_c, source, "gcc -O0"), "work *wire") == [
        "wire={n=-2, share=1.5, bits=<unavailable>}"]


def test_cxx_references_bases_and_members_of_this(tapline, compile_c):
    source = """struct Pad { long pad = 1; }; struct Base { int id = 7; };
        namespace farm { int total = 3; struct Cow : Pad, Base { short age = 4; int feed(const int &hay); }; }
        int farm::Cow::feed(const int &hay) { return hay + id + age + total; }
        template <class T> T twice(T v) { return v + v; }
        int main() { farm::Cow cow; return cow.feed(twice(10)) + twice(2L) != 38; }
    """
    program = compile_c(source, "-O0 -g", cc="g++")
    found = events(tapline, program, "feed=Cow::feed hay this->id age farm::total", "twice v")
    assert values(found, "feed") == [{"hay": 20, "id": 7, "age": 4, "total": 3}]
    assert values(found, "twice") == [{"v": 10}, {"v": 2}]


def test_markers_bring_their_arguments(tapline, compile_c):
    source = """#include <sys/sdt.h>
        long stock[2] = { 5, -6 };
        int main(int argc, char **argv) { STAP_PROBE4(shop, sold, -argc, stock[1], 9, "tea"); return 0; }
    """
    for level in ("-O0", "-O2"):
        found = events(tapline, compile_c(source, level), "%shop:sold", "named=%sold item=$arg4:string")
        assert [values(found, "sold")[0][f"arg{number}"] for number in (1, 2, 3)] == [-1, -6, 9]
        assert values(found, "named") == [{"item": "tea"}]


REASSIGNING = """volatile int sink;
    KIND int constant(int x, int y) { x = 5; sink = y; return x + y; }
    KIND int copied(int x, int y) { x = y; sink = x; return x + 1; }
    KIND int swapped(int x, int y) { int t = x; x = y; y = t; sink = x; return x - y; }
    KIND int shifted(int x, int y)
    {
        x = y;
        y = 9;
        sink = x;
        return x + y;
    }
    KIND int later(int x, int y) { sink = x; x = y; sink = x; return x + 1; }
    KIND int summed(int x, int y) { x += 3; sink = x; return x + y; }
    KIND int fixed(int x, int y) { sink = x; return x + y; }
    int main(int one, char **words)
    {
        int x = one + 10, y = one + 20;
        sink = constant(x, y) + copied(x, y) + swapped(x, y) + shifted(x, y) +
            later(x, y) + summed(x, y) + fixed(11, y);
    }
"""


@pytest.mark.parametrize("kind", ["static", "static __attribute__((noinline))"])
def test_a_parameter_that_is_assigned_at_once_never_shows_its_later_value(tapline, compile_c, kind):
    program = build(compile_c, REASSIGNING.replace("KIND", kind), "clang -O2")
    names = re.findall(r"KIND int (\w+)", REASSIGNING)
    shown = dict(zip(names, texts(tapline, program, *(f"{name} x y" for name in names)), strict=True))
    assert all(re.fullmatch(r"x=(11|<.*>) y=(21|<.*>)", text) for text in shown.values()), shown
    assert shown["later"] == shown["summed"] == shown["fixed"] == "x=11 y=21"
    assert shown["constant"].endswith("y=21")
