"""tapline why --rerun on programs: from a failed call down to the test where its error began."""

import json

import pytest
from harness import Background

PROGRAM = r"""
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

#ifdef __clang__
#define APART __attribute__((noinline))
#else
#define APART __attribute__((noipa))
#endif

volatile int sink, zero;
APART void tidy(void) { sink++; }

static inline int check_size(int size)
{
    if (size < 0)
        return -ERANGE;
    tidy();
    if (size > 4096)
        return -EINVAL;
    return zero;
}

APART int set_size(const char *text, int size)
{
    int error = -EINVAL;

    if (*text == 'q')
        goto out;
    tidy();
    error = check_size(size);
    if (error)
        goto out;
    sink = size;
out:
    tidy();
    return error;
}

APART bool is_allowed(const char *text)
{
    if (*text == '\0')
        return false;
    tidy();
    if (*text == 'r')
        return false;
    tidy();
    return true;
}

APART int load(const char *path)
{
    int file = open(path, O_RDONLY);

    if (file < 0)
        return -errno;
    close(file);
    return 0;
}

int (*volatile setter)(const char *, int) = set_size;
APART int forward(const char *text, int size) { return setter(text, size); }

APART int configure(const char *text, int size)
{
    int error;

    if (!is_allowed(text))
        return -EACCES;
    error = forward(text, size);
    if (error == -ERANGE) {
        tidy();
        return -EDOM;
    }
    if (error)
        return error;
    return load(text);
}

int main(int argc, char **argv)
{
    int size = 0, result;

    if (argc > 3)
        fputs("ready\n", stderr);
    do {
        sscanf(argv[2], "%d", &size);
        result = configure(argv[1], size);
    } while (argc > 3 && usleep(1000) == 0);
    puts("ran");
    return result != 0;
}
"""


@pytest.fixture(params=["gcc"])
def program(compile_c, request):
    return compile_c(PROGRAM, "-O2 -g", cc=request.param)


def origins(text):
    return [row for row in map(json.loads, text.splitlines()) if row["type"] == "origin"]


def explain(tapline, tmp_path, program, *words):
    result = tapline("why", "--rerun", "-x", program, "-o", "why.json", "configure", "--", program, *words, status=1)
    (origin,) = origins((tmp_path / "why.json").read_text())
    assert result.stdout.count("ran") == origin["runs"] <= 5
    return origin


@pytest.mark.parametrize("program", ["gcc", "clang"], indirect=True)
def test_descends_through_a_pointer_a_tail_call_and_an_inlined_function(tapline, tmp_path, program):
    origin = explain(tapline, tmp_path, program, "a", "5000")
    assert (origin["source"], origin["values"], origin["sure"]) == ("if (size > 4096)", "size=5000", True)
    assert [link["function"] for link in origin["chain"]] == ["configure", "forward", "set_size", "check_size"]


def test_follows_an_error_that_was_changed_on_the_way(tapline, tmp_path, program):
    origin = explain(tapline, tmp_path, program, "a", "-1")
    assert (origin["source"], origin["sure"]) == ("if (size < 0)", True)
    assert " becomes " in origin["chain"][0]["note"]


def test_shows_the_test_inside_a_bool_helper(tapline, tmp_path, program):
    origin = explain(tapline, tmp_path, program, "root", "1")
    assert (origin["source"], origin["sure"]) == ("if (!is_allowed(text))", True)
    assert [line["source"] for line in origin["details"]] == ["if (*text == 'r')"]


def test_ends_at_a_failed_system_call(tapline, tmp_path, program):
    origin = explain(tapline, tmp_path, program, "missing", "1")
    assert (origin["function"], origin["syscall"], origin["error"]) == ("load", "openat", "ENOENT")


def test_prints_the_test_first_and_then_the_way_up(tapline, program):
    lines = tapline("why", "--rerun", "-x", program, "configure", "--", program, "quick", "1", status=1).lines
    lines = [" ".join(line.split()) for line in lines if line != "ran"]
    assert lines[0].startswith("configure(") and lines[1] == "began in set_size"
    assert "if (*text == 'q')" in lines[2] and 'text="quick"' in lines[2]
    assert [line.split()[0] for line in lines[3:]] == ["came", "forward", "configure"]


def test_runs_the_command_once_unless_asked_and_says_how_to_go_on(tapline, program):
    result = tapline("why", "-x", program, "configure", "--", program, "a b", "5000", status=1)
    assert result.lines.count("ran") == 1
    assert f"tapline why --rerun -x {program} configure -- {program} 'a b' 5000" in result.stderr


def test_goes_deeper_each_time_that_a_process_fails(tapline, program):
    with Background(program, "a", "5000", "forever") as process:
        process.wait_for("ready")
        result = tapline("why", "--rerun", "-x", program, "-p", process.pid, "--count=1", "--format=json", "configure")
    (origin,) = origins(result.stdout)
    assert (origin["source"], origin["sure"]) == ("if (size > 4096)", True)


def test_a_value_that_the_debuginfo_calls_constant_is_withheld(tapline, compile_c, tmp_path):
    """gcc can go on giving a variable's first value after it has folded a later one into the test."""
    source = PROGRAM.replace("if (size > 4096)", "int most = 4096;\n    if (size > most)")
    origin = explain(tapline, tmp_path, compile_c(source, "-O2 -g"), "a", "5000")
    assert (origin["source"], origin["values"]) == ("if (size > most)", "size=5000")
