"""tapline why on programs: each way that C code has of failing, from each compiler."""

import json
import re

import pytest
from made_up_failures import judge, make_up

PROGRAM = r"""
#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#ifdef __clang__
#define APART __attribute__((noinline))
#else
#define APART __attribute__((noipa))
#endif

volatile int sink, zero;
APART void release(int what) { sink = what; }
APART int permit(int mode) { return mode == 3 ? -EACCES : zero; }
APART int finish(int mode) { return mode == 4 ? -EIO : zero; }
int (*volatile hook)(int) = finish;

APART int resize(int mode, int length)
{
    int error = -EINVAL;

    if (length < 0)
        goto out;
    release(1);
    error = -EBADF;
    if (mode == 1 ||
        mode == 2) /* not { a block */
        goto put;
    error = permit(mode);
    if (error)
        goto put;
    sink = length;
    error = finish(mode);
put:
    if (length > 5)
        release(2);
    release(3);
out:
    return error;
}

APART int guarded(int open)
{
    int result = -EBADF;

    if (open) {
        release(1);
        sink = open;
        result = zero;
    }
    return result;
}

APART int pass_on(int mode)
{
    if (mode == 1)
        return -EPERM;
    release(mode);
    if (mode == 3)
        return permit(mode);
    return hook(mode);
}

APART int choose(int command)
{
    int result = zero;

    switch (command) {
    case 1:
        release(1);
        break;
    default:
        release(2);
        result = -ENOTTY;
        break;
    }
    release(3);
    return result;
}

APART char *find(const char *text, int count)
{
    for (int i = 0; i < count; i++) {
        release(i);
        if (text[i] == '!')
            return NULL;
    }
    release(count);
    return (char *)text;
}

APART int descend(int depth)
{
    if (depth == 0)
        return -ELOOP;
    int result = descend(depth - 1);
    sink = result;
    if (depth == 1)
        return zero;
    release(depth);
    if (result == 0)
        return -EDOM;
    return zero;
}

APART unsigned status_of(int n)
{
    if (n > 1)
        return 7;
    release(n);
    return zero;
}

static void *resize_often(void *mode)
{
    for (int i = 0; i < 100; i++)
        sink = resize((int)(long)mode, i % 10);
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t threads[5];

    sink = resize(0, -1);
    for (long mode = 0; mode < 5; mode++)
        pthread_create(&threads[mode], NULL, resize_often, (void *)mode);
    for (int mode = 0; mode < 5; mode++)
        pthread_join(threads[mode], NULL);
    for (int i = 0; i < 5; i++)
        sink = guarded(i) + pass_on(i) + choose(i) + status_of(i);
    sink = !find("abc!", 9) + !find("abcdef!", 9) + !find("abc", 3);
    sink = descend(2);
    return 0;
}
"""
EXIT = "this test sent it to the exit"


@pytest.fixture(scope="module", params=["gcc -O2", "gcc -O0", "clang -O2"])
def program(request, compile_c):
    cc, level = request.param.split()
    return compile_c(PROGRAM, f"{level} -g -pthread", cc=cc, name="failing")


@pytest.fixture(scope="module")
def plain(compile_c):
    return compile_c(PROGRAM, "-O2 -g -pthread", cc="gcc", name="failing")


def trails_of(result):
    """By error: the failure's row, and its lines as (source, note)."""
    trails = {}
    for row in result.csv():
        if row["calls"]:
            assert row["retval"] not in trails, result
            lines = []
            trails[row["retval"]] = (row, lines)
        else:
            lines.append((row["source"].strip(), row["note"]))
    return trails


def why(tapline, program, *arguments):
    return trails_of(tapline("why", "-x", program, "--format", "csv", *arguments, "--", program))


def suspects(lines):
    """Where clang has made one call of two, it cannot be sure."""
    return [source for source, note in lines if "sent it to the exit" in note]


def test_each_trail_is_counted_and_ends_with_its_test(tapline, program):
    trails = why(tapline, program, "resize")
    assert {error: int(row["calls"]) for error, (row, _) in trails.items()} == {
        "-22": 1, "-9": 200, "-13": 100, "-5": 100}
    assert (trails["-22"][0]["mode"], trails["-22"][0]["length"]) == ("0", "-1")
    assert trails["-22"][1][-1] == ("if (length < 0)", EXIT)
    assert trails["-9"][1][-1] == ("if (mode == 1 || mode == 2) /* not { a block */", EXIT)
    assert trails["-13"][1][-2:] == [("error = permit(mode);", "permit() returned -EACCES"), ("if (error)", EXIT)]
    assert trails["-5"][1][-1] == ("error = finish(mode);", "finish() returned -EIO")


def test_a_test_that_skips_the_work(tapline, program):
    assert why(tapline, program, "guarded")["-9"][1][-1] == ("if (open) {", EXIT)
    assert suspects(why(tapline, program, "choose")["-25"][1]) == ["switch (command) {"]


def test_tail_calls_and_calls_through_pointers(tapline, program):
    trails = why(tapline, program, "pass_on")
    assert trails["-1"][1][-1] == ("if (mode == 1)", EXIT)
    assert trails["-13"][1][-1] == ("return permit(mode);", "permit() returned -EACCES")
    assert trails["-5"][1][-1] == ("return hook(mode);", "hook() returned -EIO")


def test_null_is_a_failure_and_loops_are_folded(tapline, program):
    (row, lines), = why(tapline, program, "find").values()
    assert row["calls"] == "2" and lines[-1] == ("if (text[i] == '!')", EXIT)
    assert any("loop" in note for _, note in lines) and len(lines) < 10


def test_a_recursive_call_keeps_its_own_lines(tapline, program):
    trails = why(tapline, program, "descend")
    assert trails["-40"][1][-1] == ("if (depth == 0)", EXIT)
    sources = [source for source, _ in trails["-33"][1]]
    assert sources.count("if (depth == 0)") == 1 and suspects(trails["-33"][1]) == ["if (result == 0)"]


def test_where_says_what_a_failure_is(tapline, plain):
    assert "--where 'retval != 0'" in tapline("why", "-x", plain, "status_of", "--", plain, status=1).stderr
    row, lines = why(tapline, plain, "status_of", "--where", "retval == 7")["7"]
    assert row["calls"] == "3" and lines[-1] == ("if (n > 1)", EXIT)
    assert list(why(tapline, plain, "resize", "--where", "retval == -EIO")) == ["-5"]


def test_text_the_summary_and_a_replay(tapline, plain):
    result = tapline("why", "-x", plain, "resize", "-o", "-", "-o", "why.data", "--", plain)
    assert re.search(r"resize\(mode=0, length=-1\) = -EINVAL +\(1 call\)", result.stdout)
    assert "(200 calls took this trail)" in result.stdout
    assert result.stderr.endswith("\ntapline: 501 calls, 401 failed on 4 trails, 0 lost, 0 missed returns\n")
    assert tapline("report", "-i", "why.data").stdout == result.stdout
    first = result.stdout.split("\n\n")[0] + "\n"
    for choice in (["--count", "1"], ["--where", "length < 0"]):
        assert tapline("report", "-i", "why.data", *choice).stdout == first


def test_the_whole_trail_and_a_count(tapline, plain):
    (row, lines), = why(tapline, plain, "resize length", "--whole-trail", "--count", "1",
                        "--where", "retval == -EBADF").values()
    assert row["calls"] == "1" and "mode" not in row
    assert "release(3);" in [source for source, _ in lines]


def test_without_source_there_are_still_lines_and_callees(tapline, compile_c):
    program = compile_c(PROGRAM, "-O2 -g -pthread", name="sourceless")
    program.with_suffix(".c").unlink()
    result = tapline("why", "-x", program, "resize", "--", program)
    assert "-s" in result.stderr and "permit() returned -13" in result.stdout and "sourceless.c:" in result.stdout


def test_source_that_was_edited_since_is_not_trusted(tapline, compile_c):
    program = compile_c(PROGRAM, "-O2 -g -pthread", name="edited")
    source = program.with_suffix(".c")
    source.write_text(source.read_text().replace("    release(1);", "    sink = 0;\n    release(1);", 1))
    result = tapline("why", "-x", program, "resize", "--", program)
    assert "is not what was compiled" in result.stderr and "sent it" not in result.stdout


def test_a_trail_with_lost_events_says_so(tapline, compile_c):
    source = """
        #include <signal.h>
        #include <unistd.h>
        volatile int sink;
        __attribute__((noipa)) int flood(void)
        {
            kill(getppid(), SIGSTOP);
            for (int i = 0; i < 2000; i++)
                sink = i;
            kill(getppid(), SIGCONT);
            while (access("seen", F_OK))
                usleep(1000);
            return -5;
        }
        int main(void) { return flood() != -5; }"""
    program = compile_c(source)
    tracer = tapline.start("why", "-x", program, "flood", "--set", "backend.tracefs.ring_size=4K", "--", program)
    tracer.wait_for("lost ---")
    (tapline.cwd / "seen").touch()
    result = tracer.wait()
    assert "events were lost during this call" in result.stdout and EXIT not in result.stdout


def test_only_a_whole_function_can_be_asked_about(tapline, plain):
    assert "no line, offset or glob" in tapline("why", "-x", plain, "resize:3", status=1).stderr
    assert "did you mean resize?" in tapline("why", "-x", plain, "resise", status=1).stderr
    tapline("why", "-x", plain, "resize", "guarded", status=2)


UNPROBED = r"""
#include <errno.h>

volatile int sink, zero;
__attribute__((noipa)) int permit(void) { return zero; }
__attribute__((noipa)) int finish(void) { return zero - EIO; }
/* A uprobe cannot sit on a lock prefix, nor move past so many of them, nor back before a call. */
#define LOCKED(value) ({ __asm__ volatile(".rept 17; lock incl sink(%%rip); .endr" ::: "memory"); value; })

__attribute__((noipa)) int work(void)
{
    int error = permit();

    if (error)
        goto out;
    permit();
    error = LOCKED(finish());
out:
    sink = 1;
    return error;
}

int main(void) { return work() != -EIO; }
"""


def test_a_line_without_a_probe_is_inferred_and_said_to_be(tapline, compile_c):
    (_, lines), = why(tapline, compile_c(UNPROBED, "-O2 -g", cc="gcc"), "work").values()
    assert [line for line in lines if line[1]] == [
        ("error = LOCKED(finish());", "the result came from here (inferred: the line gave no hit)")]


@pytest.mark.parametrize("build, seed, least", [
    ("gcc -O0", 1, 24), ("gcc -O2", 17, 16), ("clang -O0", 3, 24), ("clang -O2", 12, 12), ("gcc -Os", 5, 16)])
def test_nothing_false_is_said_of_made_up_failures(tapline, compile_c, build, seed, least):
    source, causes = make_up(seed, stages=24)
    cc, level = build.split()
    program = compile_c(source, f"{level} -g -w", cc=cc)
    lines = tapline("why", "-x", program, "work", "--format", "json", "--", program).lines
    named, false = judge([event for event in map(json.loads, lines) if event["type"] == "event"], causes)
    assert false == [] and len(named) >= least


MISLEADING = r"""
#include <errno.h>

#define DEFINE_CALL(name) static inline __attribute__((always_inline)) int do_##name(int); \
    __attribute__((noipa)) int call_##name(int n) { return do_##name(n); } static inline int do_##name(int n)
volatile int sink, zero;
__attribute__((noipa)) int fetch(int n) { return zero - EIO * n; }
static inline int maybe_fetch(int n) { return n ? -EIO : fetch(n); }

__attribute__((noipa)) int joined(int n)
{
    int error = maybe_fetch(n);

    sink = error;
    return error;
}

__attribute__((noipa)) int merged(int a, int b)
{
    if (a == 1)
        return -EINVAL;
    if (a == 2)
        return -EINVAL;
    return fetch(b);
}

__attribute__((noipa)) int plain(int n)
{
    if (n)
        return -1;
    return fetch(n);
}

DEFINE_CALL(wrapped)
{
    if (n)
        return -EPERM;
    return fetch(n);
}

int main(void) { sink = joined(1) + merged(1, 0) + call_wrapped(1) + merged(0, 0) + plain(1); }
"""


@pytest.fixture(scope="module")
def misleading(compile_c):
    return compile_c(MISLEADING, "-O2 -g", cc="gcc")


def notes_of(trails):
    (_, lines), = trails.values()
    return [line for line in lines if line[1]]


def test_a_callee_that_was_jumped_over_returned_nothing(tapline, misleading):
    assert notes_of(why(tapline, misleading, "joined")) == [
        ("int error = maybe_fetch(n);", "error came from maybe_fetch()")]


def test_of_merged_tests_none_is_singled_out(tapline, misleading):
    maybe = "this test may have sent it to the exit"
    assert notes_of(why(tapline, misleading, "merged")) == [("if (a == 1)", maybe), ("if (a == 2)", maybe)]


def test_the_body_that_a_macro_wraps_is_followed(tapline, misleading):
    assert notes_of(why(tapline, misleading, "call_wrapped")) == [("if (n)", EXIT)]


def test_a_plain_minus_one_is_no_errno(tapline, misleading):
    assert "plain(n=1) = -1 " in tapline("why", "-x", misleading, "plain", "--", misleading).stdout


def test_a_success_is_blamed_on_no_line(tapline, misleading):
    _, lines = why(tapline, misleading, "merged", "--where", "a == 0")["0"]
    assert "return fetch(b);" in [source for source, _ in lines] and not any(note for _, note in lines)
