"""A program's returns are seen without touching its return addresses, or else are counted as missed."""

import random
import re

import pytest
from harness import run
from hits import build, events, trace, values

KEEP = "#define KEEP __attribute__((noinline, used))\nvolatile int sink;\n"
OPTIMISING = ["gcc -O2 -fno-ipa-icf -fno-ipa-cp", "clang -Os", "gcc -O2 -fno-ipa-icf -fno-ipa-cp -fno-plt -no-pie"]


def results(tapline, program, *probes):
    """Each return as (function, result), and how many were missed."""
    done = trace(tapline, program, "--format", "csv", *probes)
    missed = int(re.search(r" 0 lost, (\d+) missed return", done.stderr)[1])
    assert "unpaired" not in done.stderr
    return [(row["event"].removesuffix("__return"), int(row["r"])) for row in done.csv()], missed


def returns_of(*functions):
    return [f"{function}%return r=$retval:s32" for function in functions]


def stripped(program, tmp_path, *options):
    run("strip", *options, "-o", tmp_path / "bare", program)
    return tmp_path / "bare"


class MadeUpProgram:
    """Functions that end in every way, and what they return when run. `fuel` ends the recursion."""

    WAYS = {
        "return": "return n + {k};",
        "jump": "return f{to}(n / 7 + {k}, fuel - 1);",
        "pointer": "return table[{to}](n / 5 + {k}, fuel - 1);",
        "call": "return f{to}(n / 3 + {k}, fuel - 1) + 1;",
        "catch": "try {{ sink = table[{to}](n + {k}, fuel - 1); }} catch (int) {{ sink = 0; }} return {k};",
        "library": "return (int)strtol(text[{k} % 3], 0, 10);",
        "throw": "throw n;",
    }

    def __init__(self, seed, ways):
        chance = random.Random(seed)
        self.functions = [
            [(chance.choice(ways), chance.choice([to for to in range(8) if to != own]), chance.randrange(1, 999))
             for _ in range(6)]
            for own in range(8)
        ]
        self.returns = []
        self.thrown = 0
        for n in range(240):
            try:
                self.call(n % 8, n * 31, 5)
            except LookupError:
                pass

    def call(self, number, n, fuel):
        way, to, k = self.functions[number][n % 6] if fuel else ("return", 0, 0)
        result = n + k if way == "return" else [1, 22, 333][k % 3] if way == "library" else k
        try:
            if way == "throw":
                raise LookupError
            if way in ("jump", "pointer", "call"):
                result = self.call(to, n // {"jump": 7, "pointer": 5, "call": 3}[way] + k, fuel - 1) + (way == "call")
        except LookupError:
            self.thrown += 1
            raise
        if way == "catch":
            try:
                self.call(to, n + k, fuel - 1)
            except LookupError:
                pass
        self.returns.append((f"f{number}", result))
        return result

    @property
    def source(self):
        names = [f"f{number}" for number in range(8)]
        lines = ["#include <stdlib.h>", KEEP, 'extern "C" {', *(f"int {name}(int, int);" for name in names),
                 f"int (*volatile table[])(int, int) = {{ {', '.join(names)} }};",
                 'const char *volatile text[] = { "1", "22", "333" };']
        for name, cases in zip(names, self.functions):
            lines += [f"KEEP int {name}(int n, int fuel) {{ if (!fuel) return n; switch ((unsigned)n % 6) {{"]
            lines += [f"case {i}: {self.WAYS[way].format(to=to, k=k)}" for i, (way, to, k) in enumerate(cases)]
            lines += ["} abort(); }"]
        lines += ["}", "int main() { for (int n = 0; n < 240; n++) try { table[n % 8](n * 31, 5); } catch (int) {} }"]
        return "\n".join(lines)


@pytest.mark.parametrize("has_debuginfo", [True, False])
@pytest.mark.parametrize("seed, compiler", enumerate(OPTIMISING * 2))
def test_every_return_is_seen_or_counted_and_none_is_made_up(tapline, compile_c, tmp_path, seed, compiler,
                                                             has_debuginfo):
    jumps_blindly = seed >= len(OPTIMISING)
    made = MadeUpProgram(seed, [way for way in MadeUpProgram.WAYS if way != "pointer" or jumps_blindly] + ["jump"])
    program = build(compile_c, made.source, compiler.replace("gcc", "g++").replace("clang", "clang++"), "-rdynamic")
    program = program if has_debuginfo else stripped(program, tmp_path)
    for function in (f"f{seed}", f"f{seed + 2}"):
        expected = [pair for pair in made.returns if pair[0] == function]
        seen, missed = results(tapline, program, *returns_of(function))
        rest = iter(expected)
        assert seen and all(pair in rest for pair in seen)
        assert len(expected) <= len(seen) + missed <= len(expected) + made.thrown
        assert seen == expected or jumps_blindly
    if not jumps_blindly:
        seen, _ = results(tapline, program, *returns_of("f?"))
        assert sorted(seen) == sorted(made.returns)


BLIND = KEEP + r"""
#include <setjmp.h>
jmp_buf out;
KEEP int twice(int n) { if (n == 3) longjmp(out, 1); return 2 * n; }
int (*volatile next)(int) = twice;
KEEP int relay(int n) { return next(n + 1); }
KEEP int lend(int n) { return relay(n + 10); }
int (*volatile first)(int) = relay;
int main(void)
{
    for (volatile int n = 0; n < 4; n++)
        if (!setjmp(out))
            relay(n);
    sink = lend(0);
    sink = first(100);
    return 0;
}
"""


@pytest.mark.parametrize("compiler", [*OPTIMISING, "gcc -O2 -mindirect-branch=thunk -fcf-protection=none",
                                      "gcc -O2 -mindirect-branch=thunk-inline -fcf-protection=none",
                                      "i686-linux-gnu-gcc -O2 -static"])
def test_a_jump_through_a_pointer_is_seen_after_the_call_or_counted(tapline, compile_c, compiler):
    seen, missed = results(tapline, build(compile_c, BLIND, compiler), *returns_of("relay"))
    assert ([result for _, result in seen], missed) == ([2, 4, 8, 22], 1)


@pytest.mark.parametrize("compiler", ["gcc -O0", "gcc -O2", "i686-linux-gnu-gcc -O2 -static"])
@pytest.mark.parametrize("names", ["all", "only its own"])
def test_a_call_that_grows_a_split_stack_returns_once(tapline, compile_c, tmp_path, compiler, names):
    source = KEEP + """
        KEEP int deep(int n) { volatile char room[2000]; room[0] = 1; return n ? deep(n - 1) + room[0] : 0; }
        int main(void) { return deep(200) != 200; }"""
    program = build(compile_c, source, compiler, "-fsplit-stack")
    program = program if names == "all" else stripped(program, tmp_path, "-K", "deep")
    seen, missed = results(tapline, program, *returns_of("deep"))
    found = [result for _, result in seen]

    assert found == sorted(set(found)) and len(found) + missed == 201
    assert missed < 50 if compiler.startswith("i686") else not missed


def test_a_callback_is_followed_into_a_library(tapline, compile_c):
    source = KEEP + """#include <stdlib.h>
        #include <string.h>
        KEEP int compare(const void *a, const void *b) { return strcmp(a, b); }
        int main(void) { char words[][2] = { "c", "a" }; qsort(words, 2, 2, compare); return strcmp(words[0], "a"); }
    """
    assert results(tapline, build(compile_c, source, "gcc -O2 -fno-builtin"), *returns_of("compare")) == (
        [("compare", 2)], 0)


@pytest.mark.parametrize("flags", ["-O2", "-O2 -fno-plt"])
def test_a_library_function_is_seen_after_the_programs_calls_and_in_its_overrides(tapline, compile_c, flags):
    library = compile_c("""int hook(int n) { return n; }
        int apply(int (*function)(int), int n) { return function(n); }
        int notify(int n) { return hook(n + 1); }
    """, "-O2 -g -shared -fPIC", name="libblind.so")
    program = compile_c("""int apply(int (*)(int), int), notify(int);
        int hook(int n) { return 10 * n; }
        int (*volatile later)(int) = notify;
        int main(void) { return apply(hook, 4) + later(2) != 70; }
    """, [*flags.split(), library])
    done = tapline("trace", "-x", library, "--format", "csv", *returns_of("apply", "notify"), "--", program)
    assert [row["r"] for row in done.csv()] == ["40", "30"] and " 0 missed" in done.stderr


def test_a_library_is_left_alone_when_all_callers_are_known(tapline, compile_c):
    source = KEEP + """#include <stdlib.h>
        KEEP void drop(void *p) { sink++; free(p); }
        int main(void) { drop(malloc(1)); return 0; }
    """
    plan = tapline("trace", "--dry-run", "-x", build(compile_c, source, "gcc -O2"), "drop%call").stdout
    assert "drop: 1 site" in plan and "seen after the call, at main+" in plan


def test_a_followed_call_has_its_arguments_and_its_callers(tapline, compile_c):
    source = KEEP + """KEEP int last(int n) { return n * 2 + sink; }
        KEEP int middle(int n) { return last(n + 1); }
        KEEP int outer(int n) { return middle(n) + last(50); }
        int main(void) { return outer(4) - 110; }
    """
    (call,) = events(tapline, build(compile_c, source, "gcc -O2"), "-g", "middle%call n")["middle"]
    assert (call["args"]["n"], call["args"]["retval"]) == (4, 10)
    assert [frame["function"] for frame in call["stack"]][:2] == ["outer", "main"]


DATA_IN_CODE = r"""
int pick(int), halt(int);
asm(".text; .globl pick; .type pick, @function; pick: .cfi_startproc;"
    "  lea 1f(%rip), %rdx; movzbl (%rdx, %rdi), %eax; ret;"
    "1: .byte 0xc3, 0xc3, 0xc3; .cfi_endproc; .size pick, . - pick;"
    ".globl halt; .type halt, @function; halt: .cfi_startproc; test %edi, %edi; jnz 2f; movzbl 3f(%rip), %eax; ret;"
    "2: call abort@plt; 3: .byte 0xc3; .cfi_endproc; .size halt, . - halt");
int main(void) { return pick(0) + pick(2) + halt(0) != 3 * 0xc3; }
"""


def test_data_among_code_is_not_taken_for_returns(tapline, compile_c):
    seen, missed = results(tapline, compile_c(DATA_IN_CODE, "-O2"), *returns_of("pick", "halt"))
    assert (sorted(seen), missed) == ([("halt", 0xc3), ("pick", 0xc3), ("pick", 0xc3)], 0)


def test_a_tail_call_that_cannot_be_probed_is_seen_just_before(tapline, compile_c):
    """Uprobes take a long jump to the next instruction for a NOP."""
    source = r"""int head(int), (*volatile call)(int) = head;
        asm(".text; .globl head, rest; .type head, @function; .type rest, @function;"
            "head: add $2, %edi; .byte 0xe9, 0, 0, 0, 0; .size head, . - head;"
            "rest: lea 1(%rdi), %eax; ret; .size rest, . - rest");
        int main(void) { return call(4) - 7; }
    """
    assert results(tapline, compile_c(source, "-O2"), *returns_of("head")) == ([("head", 7)], 0)


@pytest.mark.parametrize("debuginfo", ["-g", "-g0"])
def test_a_loop_to_the_first_instruction_is_one_call(tapline, compile_c, debuginfo):
    source = KEEP + """KEEP int done(int n) { return n + sink; }
        KEEP int spin(volatile int *n) { while (--*n) continue; return done(7); }
        int main(void) { int n = 5; return spin(&n) - 7; }
    """
    program = compile_c(source, ["-Os", debuginfo])
    assert results(tapline, program, "spin%call r=$retval:s32") == ([("spin", 7)], 0)


def test_a_child_returns_from_the_calls_that_it_forked_in(tapline, compile_c):
    source = KEEP + """#include <sys/wait.h>
        #include <unistd.h>
        KEEP int split(void) { return fork() == 0; }
        KEEP int start(int tag) { sink = tag; return split(); }
        int main(void) { if (!start(9)) wait(0); return 0; }
    """
    calls = values(events(tapline, build(compile_c, source, "gcc -O2"), "start%call tag"), "start")
    assert sorted((call["tag"], call["retval"]) for call in calls) == [(9, 0), (9, 1)]


def test_the_outermost_of_very_many_calls_keeps_its_arguments(tapline, compile_c):
    source = KEEP + """KEEP long down(long d) { if (!d) return 0; long r = down(d - 1); sink = 0; return r + 1; }
        int main(void) { return down(70000) != 70000; }
    """
    done = trace(tapline, build(compile_c, source, "gcc -O2"), "down%call d", "--format", "csv",
                 "--set", "backend.tracefs.ring_size=32M", "--where", "retval > 69998")
    assert [row["d"] for row in done.csv()] == ["69999", "70000"] and "unpaired" not in done.stderr


def test_a_function_that_never_returns_can_be_traced(tapline, compile_c):
    program = build(compile_c, KEEP + "#include <stdlib.h>\nKEEP void quit(void) { exit(0); } int main() { quit(); }",
                    "gcc -O2")
    assert "never comes" in tapline("trace", "--dry-run", "-x", program, "quit%call").stdout
    assert "0 hits, 0 lost, 0 missed" in trace(tapline, program, "quit%call").stderr


def test_a_result_that_cannot_be_shown_as_asked_is_an_error(tapline, compile_c):
    program = build(compile_c, KEEP + "KEEP void f(void) { sink++; } int main(void) { f(); }", "gcc -O2")
    assert "returns nothing" in trace(tapline, program, "f%call $retval:string", status=1).stderr
