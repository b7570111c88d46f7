"""Call stacks of programs: equal to gdb's, whole, and named only from the very file."""

import json
import os
import re
import shutil

import pytest
from harness import Background, missing, need_tools, run, wait_until
from harness.tools import build_id
from stack_helpers import FROM_WORK, LIBRARY, PATHS, events, holds_in_order, line_of, names, to_main

POINTERS = "-O2 -g -fno-omit-frame-pointer"
PLAIN = [*FROM_WORK, "take", "main"]


@pytest.fixture
def program(compile_c):
    return compile_c(PATHS, "-O2 -g")


@pytest.fixture
def library(compile_c):
    return compile_c(LIBRARY, "-O2 -g -shared -fPIC", name="libbounce.so")


def trace(tapline, program, *arguments, probes=("work",), options=("-g",), under=()):
    command = *under, program, *arguments
    return events(tapline("trace", "--format", "json", *options, "-x", program, *probes, "--", *command))


def gdb_stacks(program, point, arguments):
    need_tools("gdb")
    script = PATHS.with_name("backtraces.gdb")
    result = run("gdb", "-nx", "-batch", "-ex", f"break {point}", "-x", script, "--args", program, *arguments,
                 env={"DEBUGINFOD_URLS": None})
    return [json.loads(line[6:]) for line in result.lines if line.startswith("STACK ")]


def comparable(function, file, line):
    """libc's functions have several names, so its frames are told by their lines, or by their number alone."""
    if file and file.endswith(("paths.c", "libbounce.c")):
        return function, line
    return (os.path.basename(file), line) if file else None


@pytest.mark.parametrize("cc, flags", [
    ("gcc", "-O2 -g"),
    ("gcc", "-O0 -g -no-pie"),
    ("gcc", "-O2 -g -fno-asynchronous-unwind-tables"),
    ("clang", "-O2 -g"),
    ("i686-linux-gnu-gcc", "-O2 -g"),
])
def test_stacks_equal_gdbs(tapline, compile_c, cc, flags):
    program = compile_c(PATHS, flags, cc=cc)
    library = compile_c(LIBRARY, f"{flags} -shared -fPIC".replace("-no-pie", ""), cc=cc, name="libbounce.so")
    paths = ["plain", "recurse=3", "big", "tail", "sort", "signal", "signal-info", "thread", library, "exit"]
    if cc == "clang":
        # gdb does not understand clang's tail calls, and makes up a line where clang gives a call none.
        paths = [path for path in paths if path not in ("tail", "exit")]
    ours = trace(tapline, program, *paths, probes=["leaf+0"])
    theirs = gdb_stacks(program, "*leaf", paths)

    assert len(ours) == len(theirs) == len(paths)
    for path, event, backtrace in zip(paths, ours, theirs):
        # gdb misses this tail call, for the version in its symbol's name.
        stack = [frame for frame in event["stack"] if frame["function"] != "pthread_kill"]
        frames = [comparable(frame["function"], frame.get("file"), frame.get("line")) for frame in stack]
        assert frames[1:] == [comparable(*frame) for frame in backtrace[1:]], path
        assert names(event)[0] == "leaf"
        assert not event["stack_cut"], path


def test_a_large_table_of_frames_does_not_multiply_the_files_mappings(tapline, compile_c):
    """Ten mappings of a vmlinux leave a 32-bit tapline no room."""
    chain = [f"step{number}" for number in range(20)]
    program = compile_c(r"""
        #include <unistd.h>
        #define STEP(name, next) __attribute__((noipa)) int name(void) { return next() + 1; }
        __asm__(".rept 12000\n.cfi_startproc\nnop\n.cfi_endproc\n.endr");
        STEP(step0, getpid)
        """ + "".join(f"STEP({outer}, {inner})\n" for inner, outer in zip(chain, chain[1:])) + """
        int main(void) { return step19() + pause(); }""", "-O2 -g -fno-asynchronous-unwind-tables")
    running = tapline.start("trace", "--format", "json", "-g", "-x", program, "step0", "-o", "out", "--", program)
    output = tapline.cwd / "out"
    wait_until(lambda: output.exists() and '"stack_cut"' in output.read_text())

    assert re.findall(r'"(step\d+|main)"', output.read_text().partition('"stack"')[2]) == [*chain, "main"]
    with open(f"/proc/{running.pid}/maps") as maps:
        assert maps.read().count(str(program)) <= 2


@pytest.mark.parametrize("cc, flags", [("gcc", POINTERS), ("clang", "-O0 -g"), ("i686-linux-gnu-gcc", POINTERS)])
def test_frame_pointers_give_the_direct_caller_at_every_instruction(tapline, compile_c, cc, flags):
    program = compile_c(PATHS, flags, cc=cc)
    probes = []
    for function in ("leaf", "work"):
        listing = run("objdump", f"--disassemble={function}", "--no-show-raw-insn", program).stdout
        addresses = [int(text, 16) for text in re.findall(r"^ +(\w+):", listing, re.MULTILINE)]
        probes += [f"{function}+{address - addresses[0]}" for address in addresses]
    found = trace(tapline, program, "big", probes=probes, options=["--stack", "fp"])

    assert len(found) == len(probes) > 10
    whole = [*FROM_WORK, "big", "take", "main"]
    for event in found:
        assert to_main(event) in (whole, ["leaf", *whole])
        assert not event["stack_cut"]


def test_frame_pointers_count_recursion_rightly(tapline, compile_c):
    found = trace(tapline, compile_c(PATHS, POINTERS), "recurse=60", probes=["recurse"], options=["--stack", "fp"])
    assert [to_main(event) for event in found] == [["recurse"] * depth + ["take", "main"] for depth in range(1, 62)]


def test_frame_pointers_stop_rather_than_skip_a_function(tapline, compile_c, program):
    (sorting,) = trace(tapline, compile_c(PATHS, POINTERS), "sort", options=["--stack", "fp"])
    assert names(sorting)[:2] == ["work", "compare"] and "take" not in names(sorting) and sorting["stack_cut"]
    (without,) = trace(tapline, program, "plain", options=["--stack", "fp"])
    assert names(without) == FROM_WORK[:3] and without["stack_cut"]


@pytest.mark.parametrize("cc", ["gcc", "i686-linux-gnu-gcc"])
def test_frame_pointers_serve_where_there_are_no_tables(tapline, compile_c, cc):
    program = compile_c(PATHS, "-O1 -fno-omit-frame-pointer -fno-asynchronous-unwind-tables", cc=cc)
    (event,) = trace(tapline, program, "plain")
    assert to_main(event) == ["work", "middle", "outer", "take", "main"]


@pytest.mark.parametrize("cc", ["gcc", "clang"])
def test_tail_calls_are_frames(tapline, compile_c, cc):
    (event,) = trace(tapline, compile_c(PATHS, "-O2 -g", cc=cc), "tail")
    assert to_main(event) == ["work", "jumper", "hopper", "take", "main"]
    assert event["stack"][1]["line"] == line_of("return work(n + 1)")


def test_frames_tell_function_offset_object_and_line(tapline, program):
    (event,) = trace(tapline, program, "plain")
    work, helper, middle = event["stack"][:3]
    starts = {line.split()[-1]: line.split()[0] for line in run("nm", "--defined-only", program).lines}

    assert (work["offset"], work["object"], work["inlined"]) == (0, str(program), False)
    assert (helper["inlined"], helper["line"]) == (True, line_of("return work(n) + sink"))
    assert (middle["inlined"], middle["line"]) == (False, line_of("return helper(n)"))
    assert middle["file"].endswith("paths.c")
    assert int(middle["address"], 16) == int(starts["middle"], 16) + middle["offset"]


@pytest.mark.parametrize("mode", ["dwarf", "fp"])
def test_a_deep_stack_is_marked_as_cut(tapline, compile_c, mode):
    program = compile_c(PATHS, POINTERS)
    shallow, deep = trace(tapline, program, "plain", "recurse=50", options=["--stack", mode, "--stack-depth", "20"])
    assert not shallow["stack_cut"]
    assert deep["stack_cut"] and names(deep) == ["work"] + ["recurse"] * 19


def test_the_default_depth_is_255_and_the_copy_may_end_sooner(tapline, program):
    (event,) = trace(tapline, program, "recurse=400")
    assert event["stack_cut"] and len(event["stack"]) == 255
    (event,) = trace(tapline, program, "big", options=["-g", "--stack-size", "1K"])
    assert event["stack_cut"] and names(event) == [*FROM_WORK, "big"]


@pytest.mark.parametrize("mode", ["dwarf", "fp"])
def test_return_probes_leave_no_trampoline_in_stacks(tapline, compile_c, mode):
    probes = ["leaf", "big%return", "outer%call", "recurse%return", "hopper%return", "jumper%return"]
    program = compile_c(PATHS, POINTERS)
    found = trace(tapline, program, "big", "recurse=3", "tail", probes=probes, options=["--stack", mode])

    assert [to_main(event)[1:-2] for event in found if names(event)[0] == "leaf"] == [
        [*FROM_WORK, "big"], ["work"] + ["recurse"] * 4, ["work", "jumper", "hopper"],
    ]
    assert len(found) == 11
    assert all(to_main(event)[-2:] == ["take", "main"] for event in found)


def test_forked_children_and_later_programs_are_named(tapline, program):
    found = trace(tapline, program, "plain", "fork", under=["sh", "-c", '"$@"; exec "$@"', "sh"])
    assert [to_main(event) for event in found] == [PLAIN, ["work", "finish", "give_up", "take", "main"]] * 2


def test_a_stripped_object_shows_addresses_and_is_still_unwound(tapline, program, tmp_path):
    stripped = tmp_path / "stripped"
    run("strip", "-K", "work", "-R", ".note.gnu.build-id", "-o", stripped, program)
    (event,) = trace(tapline, stripped, "plain")
    assert names(event)[:5] == ["work", None, None, None, None]
    assert "libc" in event["stack"][5]["object"] and not event["stack_cut"]


def test_a_running_process_is_named_from_its_deleted_file(tapline, compile_c, program, tmp_path):
    copy = shutil.copy(program, tmp_path / "prog")
    reader, writer = os.pipe()
    with Background("sh", "-c", f'exec "$0" wait plain </proc/{os.getpid()}/fd/{reader}', copy) as process:
        wait_until(lambda: os.readlink(f"/proc/{process.pid}/exe") == str(copy))
        os.replace(shutil.copy(compile_c(PATHS, "-O0 -g"), tmp_path / "new"), copy)
        tracer = tapline.start("trace", "-g", "--format", "json", "-x", "libc", "getpgid", "-p", process.pid)
        tracer.wait_for("tracing")
        os.write(writer, b"x")
        (event,) = events(tracer.wait())
    os.close(reader)
    os.close(writer)
    assert to_main(event)[1:] == PLAIN


def test_a_library_is_named_as_its_own_mount_namespace_has_it(tapline, compile_c, program, library, tmp_path):
    need_tools("unshare")
    if run("unshare", "-m", "true", status=None).status:
        missing("mount namespaces are not allowed here")
    decoy = compile_c(LIBRARY.replace("bounce", "decoy"), "-O2 -g -shared -fPIC", name="libbounce.so")
    script = f'mount --bind {library} {decoy}; "$@"; while [ ! -e {tmp_path}/seen ]; do sleep 0.01; done'
    tracer = tapline.start("trace", "-g", "--format", "json", "-x", program, "work", "--",
                           "unshare", "-m", "sh", "-c", script, "sh", program, decoy)
    tracer.wait_for('"stack"')
    (tmp_path / "seen").touch()
    (event,) = events(tracer.wait())
    assert to_main(event) == [*FROM_WORK, "bounce", "take", "main"]


@pytest.mark.parametrize("cc", ["gcc", "i686-linux-gnu-gcc"])
def test_a_tracepoints_stack_runs_from_the_kernel_through_the_vdso(tapline, compile_c, cc):
    program = compile_c(PATHS, "-O2 -g", cc=cc)
    found = events(tapline("trace", "-g", "--format", "json", "-e", "raw_syscalls:sys_enter", "--", program, "vdso"))
    event = found[-2]

    assert event["stack"][0]["context"] == "kernel"
    assert next(frame for frame in event["stack"] if frame["context"] == "user")["object"] == "[vdso]"
    assert holds_in_order(names(event, "user"), ["take", "main"]) and not event["stack_cut"]


def record_with_perf(program, *options):
    need_tools("perf")
    # Without the cache and the search for BPF programs, perf starts and ends at once.
    run("perf", "record", "-N", "--no-bpf-event", *options, "--call-graph", "dwarf", "-e", "syscalls:sys_enter_getpgid",
        program, "plain", cwd=program.parent)


@pytest.mark.parametrize("option", ["--buildid-all", "--no-buildid"])
def test_a_recording_is_named_only_from_the_same_build(tapline, compile_c, program, tmp_path, option):
    copy = shutil.copy(program, tmp_path / "prog")
    record_with_perf(copy, option)
    (event,) = events(tapline("report", "--format", "json"))
    assert to_main(event)[1:] == PLAIN

    shutil.copyfile(compile_c(PATHS, "-O0 -g"), copy)
    (event,) = events(tapline("report", "--format", "json"))
    assert {frame["function"] for frame in event["stack"] if frame.get("object") == str(copy)} == {None}


def test_a_recording_is_named_from_debuginfo_alone(tapline, compile_c, tmp_path):
    copy = shutil.copy(compile_c(PATHS, POINTERS), tmp_path / "prog")
    record_with_perf(copy, "--buildid-all")
    name = build_id(copy)
    debuginfo = tmp_path / f"debug/.build-id/{name[:2]}/{name[2:]}.debug"
    debuginfo.parent.mkdir(parents=True)
    run("objcopy", "--only-keep-debug", copy, debuginfo)
    os.remove(copy)

    (event,) = events(tapline("report", "--format", "json", "--set", f"tapline.debuginfo_path={tmp_path}/debug"))
    assert to_main(event)[1:] == PLAIN
