"""The probes stay with the traced processes: through privileged programs, copies of files, and lost records."""

import os
import shutil
import signal
from pathlib import Path

import pytest
from harness import TREE, Background, need_tools, run, wait_until
from harness.tapline import has_probes
from tracefs_cases import hits_and_lost

FAMILY = TREE / "tests/cli/tracefs/family.c"
NOBODY = 65534
LIBRARY = "__attribute__((noipa)) int hit(int n) { return n + %d; }"
USER = """
#include <stdlib.h>
int hit(int n);
int main(int count, char **words) { hit(atoi(words[1])); return count > 2 && system(words[2]); }
"""


def install(source, path):
    path.parent.mkdir(exist_ok=True)
    path.unlink(missing_ok=True)
    return shutil.copy(source, path)


@pytest.fixture
def app(compile_c, tmp_path):
    return install(compile_c(FAMILY, "-O2 -g -fno-toplevel-reorder"), tmp_path / "app")


@pytest.fixture
def rebuilt(compile_c):
    return compile_c(FAMILY, "-O2 -g -fno-toplevel-reorder -DBUILD=1")


def privileged(program, mode):
    os.chown(program, NOBODY, NOBODY)
    os.chmod(program, mode)
    return program


def trace(tapline, program, *rest):
    return tapline("trace", "--format", "csv", "-x", program, "hit n", *rest)


def numbers(result):
    return [int(row["n"]) for row in result.csv()]


def trace_waiting(tapline, process, program, *options):
    tracer = tapline.start("trace", "--format", "csv", "-p", process.pid, "-x", program, "hit n", *options)
    tracer.wait_for("tracing")
    return tracer


def waiting(*command):
    process = Background(*command)
    process.wait_for("ready")
    return process


@pytest.mark.parametrize("mode", [0o2755, 0o4755])
def test_a_privileged_command_is_followed(tapline, app, mode):
    result = trace(tapline, privileged(app, mode), "-g", "-e", "sched:sched_process_fork", "--", app, 1)
    assert [row["n"] or row["event"][-4:] for row in result.csv()] == ["1", "fork", "2"]
    assert all("main" in row["stack"] for row in result.csv()) and "warning" not in result.stderr


def test_what_a_privileged_program_starts_is_followed(tapline, app, tmp_path):
    helper = privileged(install(app, tmp_path / "helper"), 0o2755)
    result = trace(tapline, app, "--", "sh", "-c", f"for n in 1 3 5; do {helper} 0 {app} $n & done; wait; {app} 7")
    assert sorted(numbers(result)) == list(range(1, 9)) and "warning" not in result.stderr


def test_a_running_process_is_followed_into_a_privileged_program(tapline, app):
    with waiting(privileged(app, 0o2755), 1, "wait", app, 3, app, 5) as process:
        tracer = trace_waiting(tapline, process, app)
        process.stop(signal.SIGUSR1, status=0)
        assert numbers(tracer.wait()) == [1, 2, 3, 4, 5, 6]


def test_a_privileged_program_that_slips_away_is_told_of(tapline, app):
    with waiting(privileged(app, 0o2755), 1, "wait", app, 3) as process:
        tracer = trace_waiting(tapline, process, app)
        with tracer.suspended():
            process.stop(signal.SIGUSR1, status=0)
        result = tracer.wait()
    assert numbers(result) == [1, 2] and f"process {process.pid} " in result.stderr and "not traced" in result.stderr


def test_a_process_is_probed_in_the_build_that_it_runs(tapline, app, rebuilt):
    with waiting(app, 1, "wait") as process:
        install(rebuilt, app)
        tracer = trace_waiting(tapline, process, app)
        process.stop(signal.SIGUSR1, status=0)
        assert numbers(tracer.wait()) == [1, 2]


def test_a_build_that_turns_up_later_is_told_of_even_when_quiet(tapline, app, rebuilt):
    result = trace(tapline, app, "-q", "--", "sh", "-c", f"{app} 1; rm {app}; cp {rebuilt} {app}; {app} 3")
    assert numbers(result) == [1, 2] and f"{app}, which is not traced: it is another build" in result.stderr


def test_copies_are_armed_as_they_turn_up(tapline, app, tmp_path):
    copies = [install(app, tmp_path / folder / "app") for folder in "ab"]
    script = "{0} 1 & {0} 3 & {1} 5 & wait; {0} 7 {1} 9 {2} 11".format(*copies, app)
    result = trace(tapline, app, "--", "sh", "-c", script)
    assert sorted(numbers(result)) == list(range(1, 13)) and "warning" not in result.stderr


def test_a_file_beneath_two_overlays_is_armed_once(tapline, app, tmp_path):
    need_tools("unshare")
    lower = install(app, tmp_path / "lower/app").parent
    mounts = "".join(f"mkdir {n} e{n}; mount -t overlay -o lowerdir={lower}:e{n} none {n}; " for n in "ab")
    result = trace(tapline, app, "--", "unshare", "--mount", "sh", "-c", mounts + "a/app 1; b/app 3; lower/app 5")
    assert numbers(result) == [1, 2, 3, 4, 5, 6] and "warning" not in result.stderr


@pytest.mark.parametrize("is_rebuilt", [False, True])
def test_a_process_in_another_mount_namespace(tapline, app, rebuilt, tmp_path, is_rebuilt):
    need_tools("unshare")
    own = install(rebuilt if is_rebuilt else app, tmp_path / "own/other")
    with waiting("unshare", "--mount", "sh", "-c", f"mount --bind {own} {app}; exec {app} 1 wait") as process:
        tracer = trace_waiting(tapline, process, app)
        process.stop(signal.SIGUSR1, status=0)
        assert numbers(tracer.wait()) == [1, 2]


@pytest.fixture
def bundler(compile_c, tmp_path):
    """A program with its own libhit in lib/. Another build of that is in other/."""
    for folder, step in (("lib", 1), ("other", 2)):
        library = compile_c(LIBRARY % step, "-O2 -g -shared -fPIC -Wl,-soname,libhit.so.1")
        install(library, tmp_path / folder / "libhit.so.1")
    flags = f"-O2 -Wl,-rpath,$ORIGIN/lib,--no-as-needed {tmp_path}/lib/libhit.so.1"
    return install(compile_c(USER, flags), tmp_path / "user")


@pytest.mark.parametrize("name", ["libhit", "hit"])
def test_a_command_is_probed_in_the_library_that_it_bundles(tapline, bundler, name):
    assert numbers(trace(tapline, name, "--", bundler, 7)) == [7]


def test_a_library_named_by_its_path_is_probed_though_the_command_loads_another(tapline, bundler):
    result = trace(tapline, "other/libhit.so.1", "--", bundler, 7, "LD_LIBRARY_PATH=other ./user 8")
    assert numbers(result) == [8] and "lib/libhit.so.1, which is not traced" in result.stderr


def test_an_overwritten_program_runs_its_own_code(tapline, app, rebuilt, tmp_path):
    first = install(app, tmp_path / "first")
    script = f"{app} 1 && cat {rebuilt} >{app} && {app} 3 && cat {first} >{app} && {app} 5"
    result = trace(tapline, app, "--", "sh", "-c", script)
    assert numbers(result) == [1, 2, 5, 6] and "being overwritten" in result.stderr


def test_a_build_written_over_the_program_is_neither_probed_nor_read(tapline, compile_c, tmp_path):
    source = """
        __attribute__((noipa)) int hit(int n) { return n; }
        __attribute__((noipa, aligned(128))) int CALLER(void) { return hit(NUMBER) - NUMBER; }
        int main(void) { return CALLER() + !__builtin_frame_address(0); }"""
    old, new = (compile_c(source, f"-O0 -g -DCALLER={name} -DNUMBER={n}") for name, n in (("old", 1), ("new", 2)))
    app = install(old, tmp_path / "app")
    result = tapline(
        "trace", "-g", "-x", app, "hit n", "--format", "folded", "--", "sh", "-c",
        f"{app} && cat {new} >{app} && {app} && : >{app}",
    )
    assert "main;old;hit 1" in result.stdout and "new" not in result.stdout and "another build" in result.stderr


def test_a_killed_trace_leaves_no_definition(tapline, app):
    with waiting(app, 1, "wait") as process:
        tracer = trace_waiting(tapline, process, app)
        assert has_probes(tracer.pid)
        tracer.stop(signal.SIGKILL)
        wait_until(lambda: not has_probes(tracer.pid))


def test_a_refused_tracepoint_ends_only_a_trace_of_nothing_else(tapline):
    if not Path("/sys/kernel/tracing/events/irq_vectors/irq_work_exit").exists():
        pytest.skip("this kernel has no tracepoint that refuses to be sampled")
    refused = ("trace", "-e", "irq_vectors:irq_work_exit")
    result = tapline(*refused, "-e", "sched:sched_process_exec", "--", "true")
    assert hits_and_lost(result) == (1, 0) and "irq_work_exit" in result.stderr
    assert "sudo" not in tapline(*refused, "--", "true", status=1).stderr


RENAMES = r"""
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
__attribute__((noipa)) void hit(int n) { __asm__ volatile("" ::"r"(n)); }
static void call(void *library, int n) { ((void (*)(void (*)(int), int))dlsym(library, "entry"))(hit, n); }
static void pause_at(const char *step) {
    sigset_t wanted;
    int number;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGUSR1);
    sigprocmask(SIG_BLOCK, &wanted, NULL);
    fprintf(stderr, "%s\n", step);
    sigwait(&wanted, &number);
}
int main(int count, char **words) {
    void *library = dlopen(words[1], RTLD_NOW);
    pause_at("ready");
    for (int i = 0; i < 50000; i++) prctl(PR_SET_NAME, "filler");
    dlclose(library);
    library = dlopen(words[2], RTLD_NOW);
    prctl(PR_SET_NAME, "bravo");
    call(library, 1);
    pause_at("renamed");
    call(library, 2);
}
"""
CALLER = """
__attribute__((noipa)) static void in_NAME(void (*f)(int), int n) { f(n); __asm__ volatile(""); }
void entry(void (*f)(int), int n) { in_NAME(f, n); __asm__ volatile(""); }
"""


def test_names_and_frames_are_unknown_and_then_right_after_their_records_were_lost(tapline, compile_c, tmp_path):
    program = install(compile_c(RENAMES), tmp_path / "renames")
    libraries = [compile_c(CALLER.replace("NAME", name), "-O2 -g -shared -fPIC") for name in ("alpha", "bravo")]
    with waiting(program, *libraries) as process:
        tracer = trace_waiting(tapline, process, program, "-g", "-o", "live.csv", "-o", "r.data", "-o", "r.json")
        with tracer.suspended():
            os.kill(process.pid, signal.SIGUSR1)
            process.wait_for("renamed")
        wait_until(lambda: '"type":"event"' in (tmp_path / "r.json").read_text())
        process.stop(signal.SIGUSR1, status=0)
        tracer.wait()
    replay = tapline("report", "-i", "r.data", "--format", "csv")
    assert [row["comm"] for row in replay.csv()] == ["?", "bravo"]
    assert "in_bravo" in replay.csv()[1]["stack"] and "in_alpha" not in replay.stdout
    assert replay.stdout_bytes == (tmp_path / "live.csv").read_bytes()
    assert run("tail", "-1", tmp_path / "r.json").json()[0]["task_gaps"] > 0
