"""Nothing of the user's is destroyed, and no reader keeps the probes armed."""

import fcntl
import json
import os
import pty
import resource
import shutil
import signal
import subprocess
import termios
from pathlib import Path
from xml.etree import ElementTree

import pytest
from harness import Background, run, wait_until
from harness.tapline import has_probes

LIBRARY = "int add_one(int n) { return n + 1; }\n"
# app CALLS [FILE]: makes the calls, then maps FILE and waits. With 0, it calls for ever.
PROGRAM = r"""
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
#include "app.h"

__attribute__((noipa)) int work(int n) { return add_one(n); }

int main(int argc, char **argv)
{
    for (int n = 0, calls = atoi(argv[1]); !calls || n < calls; n++)
        work(n);
    if (argc > 2) {
        mmap(NULL, 4096, PROT_READ, MAP_SHARED, open(argv[2], O_RDONLY), 0);
        close(creat("called", 0600));
        pause();
    }
    return 0;
}
"""
TRACE = ("trace", "-x", "./app", "work n")


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("built")
    sources = {"lib.c": LIBRARY, "app.c": PROGRAM, "app.h": "int add_one(int);\n", "other.c": "int other;\n"}
    for name, text in sources.items():
        (folder / name).write_text(text)
    flags = ("-g", "-O1", f"-fdebug-prefix-map={folder}=.")
    run("gcc", *flags, "-shared", "-fPIC", "lib.c", "-o", "libone.so", cwd=folder)
    run("gcc", *flags, "app.c", "other.c", "-o", "app", "-L.", "-lone", "-Wl,-rpath,$ORIGIN", cwd=folder)
    return folder


@pytest.fixture(autouse=True)
def project(built, tmp_path):
    shutil.copytree(built, tmp_path, dirs_exist_ok=True)
    (tmp_path / "t.ini").write_text("[trace]\nstack_depth = 9\n")
    (tmp_path / "data").write_text("data")
    for name, text in (("run.sh", "#!/bin/sh\n./app 1\n"), ("crlf.sh", "#!/bin/sh\r\n./app 1\r\n")):
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


@pytest.mark.parametrize("link", [None, os.symlink, os.link])
@pytest.mark.parametrize("name", ["app", "libone.so", "app.c", "t.ini", "run.sh", "data"])
def test_an_input_is_no_output(tapline, tmp_path, name, link):
    if link:
        link(tmp_path / name, tmp_path / "alias")
    before = contents(tmp_path)
    result = tapline("trace", "-c", "t.ini", "-x", "app", "work", "-o", "alias" if link else name,
                     "--", "run.sh", "data", env={"PATH": f"{tmp_path}:{os.environ['PATH']}"}, status=1)
    assert "both read and written" in result.stderr and contents(tmp_path) == before


def test_a_source_of_another_unit_is_no_output(tapline):
    assert "a source file" in tapline(*TRACE, "-o", "other.c", "--", "./app", 1, status=1).stderr


def test_a_file_that_a_traced_process_has_mapped_is_no_output(tapline, tmp_path):
    with Background("./app", 1, "data", cwd=tmp_path) as traced:
        wait_until((tmp_path / "called").exists)
        assert f"mapped by process {traced.pid}" in tapline(*TRACE, "-p", traced.pid, "-o", "data", status=1).stderr


def test_a_backup_replaces_neither_an_input_nor_an_output(tapline, tmp_path):
    for calls in (3, 1):
        tapline(*TRACE, "-o", "r.data", "--", "./app", calls)
    before = contents(tmp_path)
    assert "both read and written" in tapline("report", "-i", "r.data.old", "-o", "r.data", status=1).stderr
    for first, second in (("r.data", "r.data.old"), ("r.data.old", "r.data")):
        assert "two outputs" in tapline(*TRACE, "-o", first, "-o", second, "--", "./app", 1, status=1).stderr
    (tmp_path / "ahead.csv").symlink_to("new.csv")
    assert "two outputs" in tapline(*TRACE, "-o", "new.csv", "-o", "ahead.csv", "--", "./app", 1, status=1).stderr
    assert contents(tmp_path) == before


def test_old_outputs_stay_until_the_command_has_started(tapline, tmp_path):
    outputs = ("-o", "v.csv", "-o", "v.data")
    for calls in (30, 2):
        tapline(*TRACE, *outputs, "--", "./app", calls)
    before = contents(tmp_path)
    assert len(before["v.csv"].splitlines()) == 3 and len(tapline("report", "v.data").lines) == 2
    assert "cannot run" in tapline(*TRACE, *outputs, "-o", "new.csv", "--", "./crlf.sh", status=1).stderr
    assert contents(tmp_path) == before


def full_pipe():
    reader, writer = os.pipe()
    os.write(writer, b"\n" * fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ))
    return reader, writer


def stopped_terminal():
    reader, writer = pty.openpty()
    termios.tcflow(writer, termios.TCOOFF)
    return reader, writer


@pytest.mark.parametrize("ending", ["duration", "count", "signal", "exit"])
def test_a_stalled_reader_delays_no_ending_and_loses_nothing(tapline, tmp_path, ending):
    options = {"duration": ("--duration", "100ms"), "count": ("--count", 5000)}.get(ending, ())
    command = {"signal": (5000, "data"), "exit": (5000,)}.get(ending, (0,))
    reader, writer = full_pipe()
    tracer = tapline.start(*TRACE, *options, "--format", "json", "-o", "-", "-o", "copy.json", "--", "./app", *command,
                           stdout=writer)
    os.close(writer)
    if ending == "signal":
        wait_until((tmp_path / "called").exists)
        tracer.process.send_signal(signal.SIGTERM)
    copy = tmp_path / "copy.json"
    wait_until(lambda: copy.exists() and b'"summary"' in copy.read_bytes()[-500:] and not has_probes(tracer.pid))
    with open(reader, "rb") as pipe:
        assert pipe.read().lstrip() == copy.read_bytes()
    tracer.wait()
    assert ending == "duration" or json.loads(copy.read_text().splitlines()[-2])["args"]["n"] == 4999


@pytest.mark.parametrize("stalled", [full_pipe, stopped_terminal])
def test_a_stalled_standard_error_delays_no_ending(tapline, tmp_path, stalled):
    reader, writer = stalled()
    with Background("./app", 0, cwd=tmp_path) as traced:
        tracer = tapline.start(*TRACE, "-p", traced.pid, "--count", 3, "-o", "-", "-o", "copy.json",
                               stdout=writer, stderr=writer)
        copy = tmp_path / "copy.json"
        wait_until(lambda: copy.exists() and '"summary"' in copy.read_text() and not has_probes(tracer.pid))
    wait_until(lambda: tracer.process.send_signal(signal.SIGTERM) or tracer.process.poll() is not None)
    tracer.wait()
    os.close(reader)
    os.close(writer)


def test_nothing_is_armed_until_a_fifo_has_a_reader(tapline, tmp_path):
    os.mkfifo(tmp_path / "fifo")
    tracer = tapline.start(*TRACE, "-o", "fifo", "--", "./app", 2)
    wait_until(lambda: "poll" in Path(f"/proc/{tracer.pid}/wchan").read_text())
    assert not has_probes(tracer.pid)
    assert "before fifo had a reader" in tracer.stop(signal.SIGTERM, status=1).stderr
    tracer = tapline.start(*TRACE, "-o", "fifo", "--", "./app", 2)
    assert len((tmp_path / "fifo").read_text().splitlines()) == 2
    tracer.wait()


def test_a_signal_before_arming_ends_a_background_job(tapline, tmp_path):
    os.mkfifo(tmp_path / "slow.ini")
    tracer = tapline.start(*TRACE, "-c", "slow.ini", "--", "./app", 1, "data",
                           preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_IGN))
    with open(tmp_path / "slow.ini", "w"):
        tracer.process.send_signal(signal.SIGINT)
    tracer.wait(status=-signal.SIGINT)


# Each call has a stack of its own, so the flame graph grows without end.
BRANCHES = r"""
#include <unistd.h>
#define BRANCH(name) __attribute__((noipa)) void name(unsigned path, int depth) { \
    if (!depth) work(path); else (path & 1 ? left : right)(path >> 1, depth - 1); }
void left(unsigned, int), right(unsigned, int);
__attribute__((noipa)) void work(unsigned path) {}
BRANCH(left) BRANCH(right)
int main(void) { for (unsigned n = 0;; n++) left(n, 100); }
"""


@pytest.mark.parametrize("probe", ["work", "left%call path depth"])
def test_running_out_of_memory_still_completes_the_outputs(tapline, compile_c, tmp_path, probe):
    if "libasan" in run("ldd", tapline.path).stdout:
        pytest.skip("AddressSanitizer cannot live with a limit on memory")
    program = compile_c(BRANCHES, "-O0 -g")
    tracer = tapline.start("trace", "-x", program, probe, "-o", "graph.svg", "-o", "-", "--stack", "fp", "--", program,
                           stdout=subprocess.PIPE)
    tracer.process.stdout.readline()
    resource.prlimit(tracer.pid, resource.RLIMIT_AS, (used := address_space(tracer.pid), used))
    while tracer.process.stdout.read(1 << 20):
        pass
    said = tracer.wait(status=1).stderr
    assert "out of memory" in said and " hits, " in said and not has_probes(tracer.pid)
    assert "main" in "".join(ElementTree.parse(tmp_path / "graph.svg").getroot().itertext())


def address_space(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[0]) * resource.getpagesize()
