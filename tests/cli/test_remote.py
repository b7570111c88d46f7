"""--remote, with an agent on this machine. tests/slow/test_ssh.py and tests/guest/test_agent.py go further."""

import os
import re
import shutil
import signal
import sys
from pathlib import Path

import pytest
from harness import TREE, run, wait_until
from harness.tapline import has_probes
from tracefs_cases import hits_and_lost

COUNTER = r"""
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
__attribute__((noipa)) int work(int n) { return n % 3; }
int main(int count, char **words)
{
	for (int n = 0; n < atoi(words[1]); n++)
		work(n);
	fclose(fopen("done", "w"));
	if (count > 2) {
		printf("%d waits\n", getpid());
		fflush(stdout);
		pause();
	}
	return 0;
}
"""

# Passes on its input, but nothing between the appearances of two files.
VALVE = """
import os, sys, time
while chunk := os.read(0, 65536):
    while os.path.exists(sys.argv[1]) and not os.path.exists(sys.argv[2]):
        time.sleep(0.01)
    sys.stdout.buffer.write(chunk)
    sys.stdout.flush()
"""


@pytest.fixture
def agent(tapline):
    return tapline.build / "tapline-agent"


@pytest.fixture
def through(agent):
    """The options for a link, in which AGENT and VALVE stand for those programs. A busy machine cannot break it."""
    def options(command="AGENT", timeout="2m"):
        command = command.replace("AGENT", str(agent)).replace("VALVE", f"{sys.executable} -Sc '{VALVE}'")
        return ["--remote", command, "--link-timeout", timeout]

    return options


@pytest.fixture
def counter(compile_c, tmp_path):
    """A copy, so that any probe on it is this test's."""
    return Path(shutil.copy(compile_c(COUNTER, name="counter"), tmp_path))


@pytest.fixture
def jobs(compile_c, tmp_path):
    """A stripped program, whose debuginfo is only in the folder "sysroot"."""
    for folder in ("board", "sysroot"):
        (tmp_path / folder).mkdir()
    whole = shutil.copy(compile_c(TREE / "examples/jobs.c", name="jobs"), tmp_path / "sysroot/any-name")
    run("strip", "-o", tmp_path / "board/jobs", whole)
    return tmp_path / "board/jobs"


def status_of(pid):
    """The fields of its stat file, from the state on."""
    return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()


def has_ended(pid):
    try:
        return status_of(pid)[0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


@pytest.mark.parametrize("backend", ["bpf", "tracefs"])
def test_values_and_stacks_come_from_a_stripped_program(tapline, through, jobs, backend):
    result = tapline(
        "trace", *through(), "-b", backend, "--sysroot", "sysroot", "-x", jobs, "-g", "work%call n job->id", "--", jobs
    )
    call = r"work\(n=(\d+), id=(\d)\) = (\d+).*\n +run_queue\S+ +\S+/board/jobs +\S*jobs.c:27"
    assert re.findall(call, result.stdout) == [("10", "1", "1065"), ("20", "2", "2360"), ("30", "3", "4545")]
    assert "3 hits, 0 lost" in result.stderr


def test_graph_and_why(tapline, through, jobs):
    common = [*through(), "--sysroot", "sysroot", "-x", jobs, "--format", "csv"]
    quietly = ["--", "sh", "-c", f"exec {jobs} >/dev/null"]
    calls = tapline("graph", *common, "run_queue", *quietly).csv()
    assert [f"{row['depth']} {row['retval']}" for row in calls] == ["0 7970", "1 1065", "1 2360", "1 4545"]
    assert "return job->cost;" in tapline("why", *common, "work", "--where", "retval == 2360", *quietly).stdout


@pytest.mark.parametrize("probe", ["work", "work%call"])
def test_a_recording_gains_lines_from_a_sysroot(tapline, jobs, probe):
    """It is made with symbols alone, and the program is gone when it is read."""
    run("strip", "--strip-debug", "-o", jobs, tapline.cwd / "sysroot/any-name")
    tapline("trace", "-x", jobs, "-g", probe, "-o", "board.data", "--", jobs)
    jobs.unlink()
    assert "jobs.c" not in tapline("report", "board.data").stdout
    lines = re.findall(r"(\w+)\+.*jobs.c:(\d+)", tapline("report", "board.data", "--sysroot", "sysroot").stdout)
    assert lines[-2:] == [("run_queue", "27"), ("main", "40")] and len(lines) == (12 if probe == "work" else 6)


def test_another_build_is_refused_by_name(tapline, through, jobs, compile_c):
    shutil.copy(compile_c(TREE / "examples/jobs.c", "-O1 -g", name="jobs"), tapline.cwd / "sysroot")
    result = tapline("trace", *through("cd board; AGENT"), "-x", "sysroot/jobs", "work", "--", jobs, status=1)
    assert re.search(rf"sysroot/jobs does not match {jobs} on .*: its build-id is \w+, not \w+", result.stderr)
    assert not result.stdout


def test_the_command_has_our_streams_and_status(tapline, through, counter):
    text = bytes(range(256)) * 4096
    script = "cat; echo complaint >&2; exit 7"
    result = tapline("trace", *through(), "-x", counter, "work", "--", "sh", "-c", script, stdin=text, status=7)
    assert result.stdout_bytes == text and result.stderr.startswith("complaint\n")


def test_ctrl_c_reaches_the_command(tapline, through, counter):
    script = f"trap 'echo caught' INT; trap '' TERM; {counter} 2 wait"
    tracer = tapline.start("trace", *through(), "-x", counter, "work n", "--", "sh", "-c", script)
    tracer.wait_for("waits")
    os.killpg(tracer.pid, signal.SIGINT)
    result = tracer.wait(None)
    assert "caught" in result.stdout and "2 hits, 0 lost" in result.stderr


def test_nothing_is_left_when_tapline_is_killed(tapline, through, counter):
    tracer = tapline.start("trace", *through(), "-b", "tracefs", "-x", counter, "work n", "--", counter, "2", "wait")
    tracer.wait_for("waits")
    command = re.search(r"(\d+) waits", tracer.so_far().stdout)[1]
    agent = status_of(command)[1]
    assert has_probes(agent)
    tracer.stop(signal.SIGKILL)
    wait_until(lambda: has_ended(agent) and has_ended(command) and not has_probes(agent))


def test_the_probes_go_when_the_link_falls_silent(tapline, through, counter):
    link = through("VALVE cut never | sh -c 'echo $$ >agent; exec AGENT'", "500ms")
    script = f"touch cut; exec {counter} 2 wait"
    result = tapline("trace", *link, "-b", "tracefs", "-x", counter, "work n", "--", "sh", "-c", script, status=1)
    assert "heard nothing for 0.5 s" in result.stderr and "--link-timeout" in result.stderr
    wait_until(lambda: not has_probes((tapline.cwd / "agent").read_text().strip()))


def test_a_stalled_link_loses_events_only_with_a_count(tapline, through, counter):
    total = 30000
    result = tapline(
        "trace", *through("AGENT | VALVE stall done"), "--set", "backend.tracefs.ring_size=64K", "-x", counter,
        "--format", "csv", "work n", "--", "sh", "-c", f"touch stall; exec {counter} {total}",
    )
    hits, lost = hits_and_lost(result)
    assert len(result.csv()) == hits and hits + lost == total


def test_filters_and_tables_need_almost_no_bandwidth(tapline, through, counter):
    rows = tapline(
        "trace", *through("AGENT | tee received"), "-x", counter, "--format", "csv", "work%call n", "--where", "n >= 3",
        "--by", "retval", "--", counter, "9003",
    ).csv()
    assert sorted((row["retval"], row["count"]) for row in rows) == [("0", "3000"), ("1", "3000"), ("2", "3000")]
    assert (tapline.cwd / "received").stat().st_size < 9003 * 4


def test_a_mismatch_names_both_versions(tapline, agent):
    own = run(agent, "--version").stdout.split()[-1]
    newer = "echo tapline-agent speaks protocol 77, version 9.0"
    result = tapline("trace", "--remote", newer, "work", "--dry-run", status=1)
    assert "protocol 77, version 9.0" in result.stderr and f"tapline speaks protocol {own}," in result.stderr
    result = run(agent, stdin="tapline speaks protocol 77, version 9.0\n", status=1)
    assert "protocol 77, version 9.0" in result.stderr and f"agent speaks protocol {own}," in result.stderr


@pytest.mark.parametrize("command, message", [
    ("exit 127", "install tapline-agent there"),
    ("echo Welcome", "it printed: Welcome"),
    ("AGENT | { head -n 1; echo 'a daemon writes to the console'; cat; }", "damaged on its way"),
])
def test_a_bad_link_is_explained(tapline, through, counter, command, message):
    assert message in tapline("trace", *through(command), "-x", counter, "work", "--dry-run", status=1).stderr


def test_the_protocols_page_has_each_message_by_its_number():
    defined = re.findall(r"MESSAGE_(\w+) = (\d+)", (TREE / "core/remote/protocol.h").read_text())
    page = (TREE / "docs/agent-protocol.md").read_text()
    documented = set(re.findall(r"`([A-Z_]+)` \((\d+)\)", page))
    for numbers, names in re.findall(r"^\| ([\d, ]+) \| (`.*?) \|", page, re.MULTILINE):
        documented |= set(zip(re.findall(r"\w+", names), numbers.split(", ")))
    assert len(defined) > 40 and documented == set(defined)


def test_the_agent_needs_no_debuginfo_library_and_opens_no_port(agent):
    assert not re.search(r"libdw|libelf|libinih", run("readelf", "--dynamic", agent).stdout)
    assert not re.search(r" U (bind|listen|connect)\b", run("nm", "--dynamic", agent).stdout)
