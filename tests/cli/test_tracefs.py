"""The tracefs and bpf backends on this machine's kernel, with uprobes in programs of our own."""

import os
import re
import shutil
import signal
from collections import Counter
from pathlib import Path

import pytest
from harness import Background, need_tools, run
from harness.tapline import has_probes
from tracefs_cases import FAULT, FORKS, HITS, POINTERS, PROGRAM_PROBE, check_pointers, hits_and_lost, values_of

TRACEFS = ("-b", "tracefs")


@pytest.fixture
def hits(compile_c, tmp_path):
    """A copy for each test, so that no other test's probes are in it."""
    return shutil.copy(compile_c(HITS, "-O2 -g -pthread"), tmp_path / "hits")


def trace(tapline, program, probe, *options, arguments=(), form="csv"):
    return tapline("trace", "--format", form, *options, "-x", program, probe, "--", program, *arguments)


def start_waiting(program, *arguments):
    process = Background(program, *arguments)
    process.wait_for("ready")
    return process


def attach(tapline, process, program, probe, *options):
    tracer = tapline.start("trace", "--format", "csv", *options, "-p", process.pid, "-x", program, probe)
    tracer.wait_for("tracing")
    return tracer


def test_every_fault_is_told_from_a_zero_and_from_an_empty_string(tapline, compile_c):
    result = trace(tapline, compile_c(POINTERS), PROGRAM_PROBE, form="json")
    check_pointers(result, longest=256)
    assert "backend.tracefs.string_size" in result.stderr


def test_tracefs_gives_the_right_value_or_none(tapline, compile_c):
    result = trace(tapline, compile_c(POINTERS), PROGRAM_PROBE, *TRACEFS, form="json")
    check_pointers(result, longest=256, may_lack=True)


def test_a_string_can_be_longer_than_a_record(tapline, compile_c):
    option = "backend.tracefs.string_size=4096"
    check_pointers(trace(tapline, compile_c(POINTERS), PROGRAM_PROBE, "--set", option, form="json"), longest=4096)


def test_without_guards_null_is_still_a_fault(tapline, compile_c):
    result = trace(tapline, compile_c(POINTERS), PROGRAM_PROBE, *TRACEFS, "--set", "backend.tracefs.guards=no",
                   form="json")
    assert values_of(result)[:2] == [(7, "hello", 7), (FAULT, FAULT, FAULT)]


def test_a_32_bit_program_gives_the_right_value_or_none(tapline, compile_c):
    need_tools("i686-linux-gnu-gcc")
    program = compile_c(
        """
        struct job { int id; };
        __attribute__((noipa)) int work(struct job *job, int next_word) { return job->id + next_word; }
        int main(void) { struct job job = { 7 }; return work(&job, 0) + work(&job, 1) != 15; }
        """,
        "-O2 -g -static",
        cc="i686-linux-gnu-gcc",
    )
    result = trace(tapline, program, "work job->id next_word", *TRACEFS)
    assert [(row["id"], row["next_word"]) for row in result.csv()] == [("7", "0"), ("<unavailable>", "1")]
    assert result.stderr.count("cannot tell it from a failed read") == 1


@pytest.mark.parametrize("backend", ["bpf", "tracefs"])
def test_more_arguments_than_a_probe_takes(tapline, compile_c, backend):
    program = compile_c(
        """
        __attribute__((noipa)) int sum(int *v) { return v[0]; }
        int main(void) { int v[200]; for (int i = 0; i < 200; i++) v[i] = 3 * i; return sum(v); }
        """
    )
    [row] = trace(tapline, program, "sum " + " ".join(f"v{i}=v[{i}]" for i in range(200)), "-b", backend).csv()
    assert [int(row[f"v{i}"]) for i in range(200)] == list(range(0, 600, 3))


@pytest.mark.parametrize("probe", ["hit n pair->number pair->first:string pair->second:string", "hit%return n=$retval"])
def test_parts_of_a_hit_stay_together_across_threads(tapline, hits, probe):
    rows = trace(tapline, hits, probe, "--set", "backend.tracefs.string_size=2048", arguments=(4, 300)).csv()
    assert Counter(int(row["n"]) for row in rows) == {n: 4 for n in range(300)}
    assert [float(row["time"]) for row in rows] == sorted(float(row["time"]) for row in rows)
    if "pair" in probe:
        assert all((r["number"], r["first"], r["second"]) == (r["n"], "a" + r["n"], "b" + r["n"]) for r in rows)


@pytest.mark.parametrize("probe", ["hit n", "hit n pair->first:string pair->second:string"])
def test_losses_at_the_very_end_are_counted(tapline, hits, probe):
    options = ("--set", "backend.tracefs.ring_size=16K", "--set", "backend.tracefs.string_size=2048")
    with start_waiting(hits, 2, 2000, "wait") as process:
        tracer = attach(tapline, process, hits, probe, *options)
        with tracer.suspended():
            process.stop(signal.SIGUSR1, status=0)
        result = tracer.wait()
    kept, lost = hits_and_lost(result)
    assert (kept, kept + lost) == (len(result.csv()), 4000)
    assert lost > 0


def test_threads_that_start_while_attaching_are_traced_once(tapline, hits):
    with start_waiting(hits, 400, 2, "churn") as process:
        tracer = attach(tapline, process, hits, "hit n")
        process.stop(signal.SIGUSR1, status=0)
        rows = tracer.wait().csv()
    assert Counter(Counter(row["tid"] for row in rows).values()) == {2: 400}


def test_another_process_of_the_same_program_is_left_out(tapline, hits):
    with start_waiting(hits, 1, 3, "wait") as process:
        tracer = attach(tapline, process, hits, "hit n")
        run(hits, 1, 50)
        process.stop(signal.SIGUSR1, status=0)
        assert [(int(row["pid"]), row["n"]) for row in tracer.wait().csv()] == [(process.pid, n) for n in "012"]


def test_a_descendant_keeps_its_probes_when_its_children_exit(tapline, compile_c, tmp_path):
    program = compile_c(FORKS)
    tracer = tapline.start("trace", "-x", program, "hit n", "--", "sh", "-c", f"{program} go; true")
    tracer.wait_for("n=-1")
    (tmp_path / "go").touch()
    assert hits_and_lost(tracer.wait()) == (201, 0)


def test_a_condition_is_tested_before_the_ring(tapline, hits):
    with start_waiting(hits, 1, 5000, "wait") as process:
        options = ("--set", "backend.tracefs.ring_size=16K", "--where", "n >= 4998 || number == 5")
        tracer = attach(tapline, process, hits, "hit n pair->number", *options)
        with tracer.suspended():
            process.stop(signal.SIGUSR1, status=0)
        result = tracer.wait()
    assert [row["n"] for row in result.csv()] == ["5", "4998", "4999"]
    assert hits_and_lost(result) == (3, 0)


def test_a_path_may_hold_what_the_kernels_syntax_cannot(tapline, hits, tmp_path):
    folder = tmp_path / ("a b:c #d " + "e" * 200)
    folder.mkdir()
    program = shutil.copy(hits, folder / "hi ts")
    assert [row["n"] for row in trace(tapline, program, "hit n", arguments=(1, 2)).csv()] == ["0", "1"]


def test_a_markers_semaphore_is_raised_while_it_is_armed(tapline, compile_c):
    program = compile_c(
        """
        #define _SDT_HAS_SEMAPHORES 1
        #include <sys/sdt.h>
        __attribute__((section(".probes"))) volatile unsigned short app_tick_semaphore;
        int main(void) { if (app_tick_semaphore) DTRACE_PROBE1(app, tick, 42); }
        """
    )
    assert [row["arg1"] for row in trace(tapline, program, "%sdt_app:tick").csv()] == ["42"]


def test_hits_keep_their_own_times_in_a_time_namespace(tapline, hits):
    command = ("unshare", "--time", "--monotonic", 10**8, "--fork", tapline.path, "trace", "--format", "json")
    result = run(*command, "-x", hits, "hit n", "--", hits, 1, 20, env=tapline.env)
    times = [line["time_ns"] for line in result.json() if line["type"] == "event"]
    assert len(set(times)) > 10 and min(times) > 10**17


def test_an_instruction_that_cannot_be_stepped_fails_alone(tapline, compile_c):
    program = compile_c(
        r"""
        __attribute__((noipa)) void at_a(void) { __asm__(""); }
        __attribute__((naked)) void at_b(void) { __asm__("int3\nret"); }
        __attribute__((noipa)) void at_c(void) { __asm__("nop"); }
        int main(void) { at_a(); at_c(); }
        """,
        "-O2 -g -fcf-protection=none",
    )
    result = tapline("trace", "--format", "csv", "-x", program, "at_?", "--", program)
    assert [row["location"][:4] for row in result.csv()] == ["at_a", "at_c"]
    assert "1 of 3 sites are not armed" in result.stderr


@pytest.mark.exclusive
def test_a_dead_runs_probes_are_swept_and_a_live_runs_are_not(tapline, hits):
    with start_waiting(hits, 1, 3, "wait") as process:
        live = attach(tapline, process, hits, "hit n")
        dead = attach(tapline, process, hits, "work")
        # Its only child is the one that would clean up after it.
        os.kill(int(Path(f"/proc/{dead.pid}/task/{dead.pid}/children").read_text()), signal.SIGKILL)
        dead.stop(signal.SIGKILL)
        assert has_probes(dead.pid)
        # From another pid namespace, neither owner's pid can be seen.
        sweeper = ("unshare", "--pid", "--fork", "--mount-proc", tapline.path, "trace", "-x", hits, "hit n")
        result = run(*sweeper, "--", hits, 1, 2, env=tapline.env)
        assert hits_and_lost(result) == (2, 0)
        assert has_probes(live.pid) and not has_probes(dead.pid)
        process.stop(signal.SIGUSR1, status=0)
        assert len(live.wait().csv()) == 3
    assert not has_probes(live.pid)


def test_tracepoints_and_probes_come_in_one_stream(tapline, hits):
    options = ("-e", "sched:sched_process_e[x]*", "-e", "sched:sched_process_exit")
    rows = trace(tapline, hits, "hit n", *options, arguments=(1, 1)).csv()
    names = [re.sub(".*process_", "", row["event"]) for row in rows]
    assert names == ["exec", "hit", "exit", "exit"]
    assert rows[0]["filename"] == str(hits)


def test_an_unknown_tracepoint_gets_near_names(tapline, hits):
    result = tapline("trace", "-e", "sched:sched_swich", "--", hits, 1, 1, status=1)
    assert "sched:sched_switch" in result.stderr
