"""A trace's probes are gone before its outputs have the last events, however long those take."""

import re
import shutil

import pytest
from harness import TREE, Background, run, wait_until

PROGRAM = r"""
#include <fcntl.h>
#include <unistd.h>

__attribute__((noipa)) int work(int n) { return n + 1; }
int main(void) { close(creat("started", 0600)); for (;;) usleep(work(999)); }
"""
# Writes the first byte of `work` in the traced process: at the first event, and at the end.
PEEKER = r"""
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <tapline/output.h>
#include <unistd.h>

static int peek(void)
{
    unsigned char byte = 0;
    int memory = open(getenv("MEMORY"), O_RDONLY);

    pread(memory, &byte, 1, strtol(getenv("ADDRESS"), NULL, 16));
    dprintf(2, "[%02x]\n", byte);
    return close(memory);
}

static int seen;
static int begin(void *instance, const struct tapline_trace *trace, struct tapline_error *error) { return 0; }
static int record(void *instance, const struct tapline_record *record, struct tapline_error *error)
{
    return seen++ ? 0 : peek();
}
static int end(void *instance, const struct tapline_totals *totals, struct tapline_error *error) { return peek(); }

static const struct tapline_output peeker = {
    { TAPLINE_DESCRIBE(peeker, TAPLINE_PLUGIN_OUTPUT), .name = "peeker", .summary = "reads a byte" },
    .begin = begin, .record = record, .end = end };

const struct tapline_plugin *const *tapline_plugins(void)
{
    static const struct tapline_plugin *const list[] = { &peeker.plugin, 0 };
    return list;
}
"""
BREAKPOINT = "[cc]"


@pytest.mark.parametrize("backend", ["tracefs", "bpf"])
def test_the_breakpoint_is_gone_when_the_outputs_end(tapline, compile_c, tmp_path, backend):
    program = compile_c(PROGRAM, "-O2 -g -no-pie")
    (tmp_path / "vendor").mkdir()
    shutil.copy(compile_c(PEEKER, ["-shared", "-fPIC", f"-I{TREE}/core/include"]), tmp_path / "vendor/output-peeker.so")
    with Background(program, cwd=tmp_path) as process:
        wait_until((tmp_path / "started").exists)
        tapline.env["MEMORY"] = f"/proc/{process.pid}/mem"
        tapline.env["ADDRESS"] = re.search(r"^(\w+) T work$", run("nm", program).stdout, re.M)[1]
        result = tapline("trace", "--set", f"tapline.plugin_path={tmp_path}/vendor", "-b", backend, "-x", program,
                         "-p", process.pid, "--count", 3, "--format", "peeker", "work n")
    during, after = re.findall(r"^\[\w\w\]$", result.stderr, re.M)
    assert during == BREAKPOINT and after not in (BREAKPOINT, "[00]")
