"""The life of a trace: scopes, limits, filters, outputs, endings and exit statuses."""

import csv
import json
import os
import re
import resource
import signal
import subprocess
from pathlib import Path

import pytest
from harness import Background, wait_until
from harness.tapline import has_probes

# prog CALLS [wait|forever|threads|STATUS]
PROGRAM = r"""
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

__attribute__((noipa)) int work(int n, unsigned size, const char *name) { return n % 3 ? n : -22; }
__attribute__((noipa)) void rest(int turn) { asm volatile(""); }

static int calls;

static void *run(void *unused)
{
    char names[][8] = { "alpha", "beta" };

    for (int n = 0; n < calls; n++)
        work(n - 2, 1u << n % 32, names[n % 2]);
    return unused;
}

int main(int argc, char **argv)
{
    const char *mode = argc > 2 ? argv[2] : "0";
    pthread_t threads[3];

    calls = atoi(argv[1]);
    while (!strcmp(mode, "gate") && access("go", F_OK))
        usleep(1000);
    for (int i = 0; i < 3 && !strcmp(mode, "threads"); i++)
        pthread_create(&threads[i], NULL, run, NULL);
    for (int i = 0; i < 3 && !strcmp(mode, "threads"); i++)
        pthread_join(threads[i], NULL);
    do
        run(NULL);
    while (!strcmp(mode, "forever"));
    rest(1);
    if (!strcmp(mode, "wait"))
        pause();
    if (!strcmp(mode, "abort"))
        raise(SIGKILL);
    return atoi(mode);
}
"""
WORK = "work n size name:string"


@pytest.fixture(scope="module")
def program(compile_c):
    return compile_c(PROGRAM, "-O2 -g -pthread", name="worker")


@pytest.fixture
def trace(tapline, program):
    def run(*options, command=("8",), probe=WORK, **more):
        return tapline("trace", "-x", program, probe, *options, "--", program, *command, **more)

    return run


def numbers(rows):
    return [int(row["n"]) for row in rows]


def rows_of(path):
    return list(csv.DictReader(path.open(newline="")))


def test_the_summary_counts_hits(trace):
    result = trace("--format", "csv")
    assert numbers(result.csv()) == list(range(-2, 6))
    assert result.stderr == "tapline: 8 hits, 0 lost, 0 missed returns\n"
    assert trace("-q").stderr == ""


def test_threads_come_out_in_order_of_time(trace):
    rows = trace("--format", "csv", command=("2000", "threads")).csv()
    assert len(rows) == 8000 and len({row["tid"] for row in rows}) == 4
    times = [tuple(map(int, row["time"].split("."))) for row in rows]
    assert times == sorted(times)


def test_the_status_is_the_commands_own(trace):
    trace(command=("1", "7"), status=7)
    trace(command=("1", "abort"), status=128 + signal.SIGKILL)


def test_a_command_that_cannot_run_loses_nothing(tapline, program, tmp_path):
    (tmp_path / "kept.csv").write_text("kept")
    for command, expected in (("no-such-command", "no such command"), ("./kept.csv", "Permission denied")):
        assert expected in tapline("trace", "-x", program, WORK, "-o", "kept.csv", "--", command, status=1).stderr
    tapline("trace", "-x", program, "wrok", "-o", "kept.csv", "--", program, "1", status=1)
    assert (tmp_path / "kept.csv").read_text() == "kept"


def test_a_running_process_is_traced_until_it_ends(tapline, program, tmp_path):
    with Background(program, "3", "gate", cwd=tmp_path) as traced, Background(program, "9", "gate", cwd=tmp_path):
        tracer = tapline.start("trace", "-x", program, WORK, "--format", "csv", "-p", traced.pid)
        tracer.wait_for("tracing 1 site; Ctrl-C ends")
        (tmp_path / "go").touch()
        rows = tracer.wait().csv()
    assert numbers(rows) == [-2, -1, 0]
    assert {(row["pid"], row["comm"]) for row in rows} == {(str(traced.pid), "worker")}
    assert "no process" in tapline("trace", "-x", program, WORK, "-p", 2**31 - 1, status=1).stderr


def test_count_and_duration_end_the_command(trace):
    result = trace("--format", "csv", "--count", "5", "--where", "n > 0", command=("4", "forever"))
    assert numbers(result.csv()) == [1] * 5
    assert " 5 hits" in result.stderr
    assert "0 missed returns" in trace("--duration", "20ms", command=("1", "wait")).stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_the_trace_cleanly(tapline, program, tmp_path, number):
    tracer = tapline.start("trace", "-x", program, WORK, "rest", "-o", "-", "-o", "hits.json", "--", program, 4, "wait")
    tracer.wait_for("rest")  # so events are shown while nothing else happens
    assert has_probes(tracer.pid)
    result = tracer.stop(number, status=0)
    records = [json.loads(line) for line in (tmp_path / "hits.json").read_text().splitlines()]
    assert " 5 hits, 0 lost" in result.stderr and records[-1]["type"] == "summary"
    assert not has_probes(tracer.pid)
    assert not Path(f"/proc/{records[1]['pid']}").exists()


@pytest.mark.parametrize("mode", ["forever", "wait"])
def test_a_closed_pipe_ends_the_trace_cleanly(tapline, program, mode):
    tracer = tapline.start("trace", "-x", program, WORK, "--", program, 1, mode, stdout=subprocess.PIPE)
    assert b"n=-2" in tracer.process.stdout.readline()
    tracer.process.stdout.close()
    assert "Broken pipe" not in tracer.wait().stderr
    assert not has_probes(tracer.pid)


def test_a_second_signal_gives_up_on_a_reader_that_has_stalled(tapline, program):
    tracer = tapline.start("trace", "-x", program, WORK, "--", program, 9, "forever", stdout=subprocess.PIPE)
    threads = Path(f"/proc/{tracer.pid}/task")
    wait_until(lambda: any("pipe_write" in path.read_text() for path in threads.glob("*/wchan")))
    wait_until(lambda: tracer.process.send_signal(signal.SIGTERM) or tracer.process.poll() is not None)
    tracer.wait()
    assert not has_probes(tracer.pid)


def test_a_full_disk_is_a_failure_that_spares_the_other_outputs(trace, tmp_path):
    result = trace("-o", "/dev/full", "-o", "hits.json", command=("9", "forever"), status=1)
    assert "/dev/full: No space left on device" in result.stderr
    assert json.loads((tmp_path / "hits.json").read_text().splitlines()[-1])["type"] == "summary"


def test_a_file_size_limit_is_a_failure_too(trace):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100000, 100000))

    assert "File too large" in trace("-o", "hits.csv", command=("9", "forever"), preexec_fn=limit, status=1).stderr


def test_each_output_has_its_own_format(trace, tapline, tmp_path):
    result = trace("-o", "-", "-o", "a.csv", "--format", "json", "-o", "b.csv", "-o", "run.data")
    assert len(result.lines) == 8 and 'n=-2 size=1 name="alpha"' in result.lines[0]
    assert numbers(rows_of(tmp_path / "a.csv")) == list(range(-2, 6))
    assert json.loads((tmp_path / "b.csv").read_text().splitlines()[1])["args"]["n"] == -2
    assert tapline("report", "-i", "run.data").stdout == result.stdout
    trace("-o", "c", "--format", "csv", "-o", "d", "--format", "json")
    assert len(rows_of(tmp_path / "c")) == 8 and (tmp_path / "d").read_text().startswith("{")


def test_a_recording_is_private_and_the_old_one_is_kept(trace, tapline, tmp_path):
    trace("-o", "perf.data", command=("2",))
    trace("-o", "perf.data", command=("6",))
    assert os.stat(tmp_path / "perf.data").st_mode & 0o777 == 0o600
    assert len(tapline("report", "perf.data.old").lines) == 2
    rows = tapline("report", "--format", "csv", "--where", "name == beta", "--count", "2").csv()
    assert numbers(rows) == [-1, 1]
    assert "both read and written" in tapline("report", "-o", "./perf.data", status=1).stderr


def test_a_bad_destination_is_refused_before_anything_runs(trace, program):
    assert "No such file" in trace("-o", "nowhere/a.csv", status=1).stderr
    assert "two outputs go to" in trace("-o", "a.csv", "-o", "./a.csv", status=1).stderr
    assert "both read and written" in trace("-o", program, status=1).stderr
    assert "needs a file" in trace("--format", "perf.data", stdout=subprocess.PIPE, status=1).stderr


def test_a_recording_on_standard_output_has_the_file_to_itself(tapline, trace, program, tmp_path):
    with open(tmp_path / "a.data", "w") as file:
        result = tapline("trace", "-x", program, "work n", "--format", "perf.data", "--",
                         "sh", "-c", f"echo noise; {program} 2", stdout=file)
        assert "noise" in result.stderr and "cut" not in tapline("report", "a.data").stderr
        assert "needs a file" in trace("--format", "perf.data", stdout=file, status=1).stderr
    with open(tmp_path / "b.data", "a") as file:
        assert "needs a file" in trace("--format", "perf.data", stdout=file, status=1).stderr


def test_the_time_of_a_call_goes_to_the_function_and_not_its_caller(tapline, program):
    folded = tapline("trace", "-x", program, "work%call", "--format", "folded", "--", program, "3").stdout
    assert folded.endswith(";main;run;work 3\n")


def test_likely_slips_get_a_word(trace):
    assert "no format has the ending .cvs" in trace("-o", "a.cvs").stderr
    assert "no value was called PAGE_SIZE" in trace("--where", "size == PAGE_SIZE").stderr
    assert "errno name" in trace("--where", "n == -EINVALL", status=2).stderr


def test_paths_in_a_file_start_from_its_folder_or_the_home(tapline, program, tmp_path):
    (tmp_path / "team").mkdir()
    (tmp_path / "team/server").symlink_to(program)
    (tmp_path / "team/t.ini").write_text("[trace]\nexec = server\nprobe = work n\noutput = ~/hits.txt\n")
    tapline("trace", "-c", "team/t.ini", "--", program, "1", env={"HOME": tmp_path / "team"})
    assert "n=-2" in (tmp_path / "team/hits.txt").read_text()


@pytest.mark.parametrize("where, expected", [
    ("n < 0", [-2, -1]),
    ("!(n <= 3) || size == 1", [-2, 4, 5]),
    ("size > -1 && n != 4294967295 && n < 0", [-2, -1]),
    ("size & 6 && n != 0 || n == 5", [-1, 5]),
    ('name == "b*" && comm == "work*" && n > 0', [1, 3, 5]),
    ('name != "alpha" && !(comm == "w?rker")', []),
    ("pid == 1", []),
])
def test_where_keeps_the_same_events_in_the_kernel_and_outside(trace, where, expected):
    assert numbers(trace("--format", "csv", "--where", where).csv()) == expected


def test_where_is_pushed_into_the_kernel(trace):
    tiny = ("--set", "backend.tracefs.ring_size=4K")
    result = trace(*tiny, "--format", "csv", "--where", "n == 19997", command=("20000",), probe="work n")
    assert numbers(result.csv()) == [19997] and "1 hit, 0 lost" in result.stderr


def test_where_and_hist_take_a_calls_results(trace):
    result = trace("--format", "csv", "--where", "retval == -EINVAL && duration_ns < 1h", "--hist", "duration_ns",
                   "--hist", "name", probe="work%call n name:string")
    assert numbers(result.csv()) == [0, 3]
    assert re.search(r"^duration_ns of work\w*: 2 values, min [\d.]+ [num]?s", result.stderr, re.M)
    assert re.search(r'"alpha" +1 \|#+\n +"beta" +1 \|#+\n', result.stderr)


def test_unknown_names_are_refused_before_arming(trace):
    for option in ("--where", "--hist", "--weight"):
        assert "did you mean size?" in trace(option, "sise", status=1).stderr
    assert "drop every event of rest" in trace("rest turn", "--where", "n == 1").stderr


def test_a_file_can_hold_the_whole_trace(tapline, program, tmp_path):
    folder = tmp_path / "team"
    folder.mkdir()
    (folder / "app").symlink_to(program)
    (folder / "t.ini").write_bytes(b"\xef\xbb\xbf" + b"\r\n".join([
        b"[Trace]", b"  Exec = ./app", b"  where = \"n >= 4 || event == 'Break_time'\" ; late ones",
        b"  output = hits.csv", b"[probe.job]", b"  probe = 'work n'",
        b"[probe Break-time]", b"  probe = rest;*asm* turn"]))
    tapline("trace", "-c", "team/t.ini", "--", program, 8)
    assert [(row["event"], row["n"], row["turn"]) for row in rows_of(tmp_path / "hits.csv")] == [
        ("job", "4", ""), ("job", "5", ""), ("Break_time", "", "1")]
    result = tapline("trace", "-c", "team/t.ini", "--use", "job", "--where", "n == 0", "--format", "csv",
                     "--", program, 8)
    assert numbers(result.csv()) == [0]
    assert "did you mean job?" in tapline("trace", "-c", "team/t.ini", "--use", "jbo", status=1).stderr


def test_each_exec_is_for_the_probes_after_it(tapline, program, compile_c):
    first = compile_c("#include <unistd.h>\nint main(int argc, char **argv) { return execv(argv[1], argv + 1); }")
    rows = tapline("trace", "--format", "csv", "-x", first, "outer=main argc", "-x", program, "inner=main argc",
                   "--", first, program, "1").csv()
    assert [(row["event"], row["comm"], row["argc"]) for row in rows] == [
        ("outer", "prog", "3"), ("inner", "worker", "2")]
    assert len(tapline("trace", "rest", "-x", program, "--", program, "1").lines) == 1


def test_stacks_come_by_flag_or_for_an_output_that_needs_them(trace):
    assert trace("--call-graph", "dwarf", "--format", "csv", command=("1",)).csv()[0]["stack"].startswith("work;run;")
    assert ";main;" in trace("--format", "folded").stdout
    assert ";main;" not in trace("--format", "folded", "--stack", "none").stdout


def test_a_forgotten_exec_is_suggested(tapline, program):
    assert f"-x {program}" in tapline("trace", "--dry-run", "no_such_work n", "--", program, "1", status=1).stderr


def test_a_dry_run_runs_and_writes_nothing(trace, tmp_path):
    result = trace("--dry-run", "-o", "hits.csv", command=("1", "7"))
    assert "work" in result.stdout and "size" in result.stdout and result.stderr == ""
    assert not (tmp_path / "hits.csv").exists()
