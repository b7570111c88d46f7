"""Finding targets and their debuginfo. -V needs DWARF, so it shows whether that was found."""

import os
import re
import shutil
from pathlib import Path

import pytest
from harness import Background, need_root, need_tools, run, wait_until
from harness.tools import build_id

SOURCE = """
struct berth { long number, depth, length, width; const char *harbour_name, *country_name; };
__attribute__((noipa)) int moor(struct berth *berth, int tons) { return berth->number + tons + VARIANT; }
int main(void) { struct berth berth = { 4 }; return moor(&berth, 12) == 0; }
"""
MODULE = """
static const char name[] __attribute__((used, section(".modinfo"))) = "name=sea_port";
static const char magic[] __attribute__((used, section(".modinfo"))) = "vermagic=0.1-other SMP";
__attribute__((section(".init.text"))) int start(int early) { return early + 1; }
int first = 1, total = 2;
int other(int unused) { return unused; }
int moor(int tons) { return tons * 3; }
"""
VARIABLES = ["\t\tint\ttons", "\t\tstruct berth*\tberth"]


@pytest.fixture
def build(compile_c, tmp_path):
    def build_copy(name="prog", variant=0, flags=""):
        return Path(shutil.copy(compile_c(SOURCE, f"-O2 -g -DVARIANT={variant} {flags}"), tmp_path / name))

    return build_copy


def split(program, debug, link=True):
    debug.parent.mkdir(parents=True, exist_ok=True)
    run("objcopy", "--only-keep-debug", program, debug)
    run("objcopy", "--strip-all", *([f"--add-gnu-debuglink={debug}"] if link else []), program)


def variables(tapline, program, *arguments, **options):
    return tapline("probe", "-x", program, *arguments, "-V", "moor", **options).lines[2:]


def refusal(tapline, program, *arguments):
    return tapline("probe", "-x", program, *arguments, "-V", "moor", status=1).stderr


def offsets(result):
    return sorted(int(line.split()[1].rpartition(":")[2], 16) for line in result.lines)


def symbol(program, name):
    return int(re.search(rf"^(\w+) . {name}$", run("nm", program).stdout, re.M)[1], 16)


@pytest.mark.parametrize("flags, problem", [("", "its build-id is"), ("-Wl,--build-id=none", "its checksum differs")])
def test_a_debuglink_is_checked(tapline, build, tmp_path, flags, problem):
    program, debug = build(flags=flags), tmp_path / ".debug/prog-1.dbg"
    split(program, debug)
    assert variables(tapline, program) == VARIABLES
    split(build("other", 1, flags), debug)
    assert f"{debug} is from another build: {problem}" in refusal(tapline, program)


def test_build_id_folders_are_configurable(tapline, build, tmp_path):
    program = build()
    name = build_id(program)
    split(program, tmp_path / f"store/.build-id/{name[:2]}/{name[2:]}.debug", link=False)
    assert "no debuginfo" in refusal(tapline, program)
    assert variables(tapline, program, "--set", f"tapline.debuginfo_path={tmp_path}/store") == VARIABLES


@pytest.mark.parametrize("method", ["zlib", "zlib-gnu", "zstd"])
def test_compressed_sections(tapline, build, method):
    program = build()
    run("objcopy", f"--compress-debug-sections={method}", program)
    assert variables(tapline, program) == VARIABLES


@pytest.mark.parametrize("variant", [0, 1], ids=["types", "only strings"])
def test_dwz(tapline, build, tmp_path, variant):
    need_tools("dwz")
    program = build()
    run("dwz", "-m", "common", "-M", "common", program, build("other", variant), cwd=tmp_path)
    assert variables(tapline, program, cwd="/") == VARIABLES
    (tmp_path / "common").unlink()
    assert "made by dwz" in refusal(tapline, program)


def test_dwz_references_that_libdw_misreads_are_refused(tapline, build, tmp_path):
    need_tools("dwz")
    run("dwz", "--dwarf-5", "-m", "common", build(), build("other"), cwd=tmp_path)
    assert "dwz --dwarf-5" in refusal(tapline, "prog")


def test_debuginfod(tapline, build, tmp_path):
    need_tools("debuginfod", "unshare", "ip")
    need_root()
    program = build()
    split(program, tmp_path / "served/prog.dbg", link=False)
    # The server listens on every address, so it gets a network that has only loopback.
    serve = "ip link set lo up && exec debuginfod -d :memory: -p 8002 -F served"
    server = Background("unshare", "--net", "sh", "-c", serve, cwd=tmp_path, env={"DEBUGINFOD_URLS": None})
    try:
        server.wait_for("started http server")
        env = tapline.env | {"DEBUGINFOD_URLS": "http://127.0.0.1:8002", "no_proxy": "127.0.0.1"}
        ask = ["nsenter", f"--net=/proc/{server.pid}/ns/net", tapline.path, "probe", "-x", program, "-V", "moor"]
        caches = (tmp_path / f"cache{attempt}" for attempt in range(1000))
        found = wait_until(lambda: run(*ask, status=None, env=env | {"DEBUGINFOD_CACHE_PATH": next(caches)}).lines)
        assert found[2:] == VARIABLES
    finally:
        server.close()
    assert "no debuginfo" in refusal(tapline, program)


def test_the_package_is_named(tapline):
    need_tools("dpkg")
    assert "coreutils-dbgsym" in refusal(tapline, "truncate")


@pytest.mark.parametrize("keep", [20, 200, 3000, -10])
def test_a_truncated_file(tapline, build, keep):
    program = build()
    program.write_bytes(program.read_bytes()[:keep])
    assert f"{program} is truncated or corrupt" in refusal(tapline, program)


def test_damaged_debuginfo(tapline, build, tmp_path):
    program, debug = build(), tmp_path / "prog.dbg"
    split(program, debug)
    debug.write_bytes(debug.read_bytes()[:1000])
    assert f"{debug} is truncated or corrupt" in refusal(tapline, program)
    (tmp_path / "junk").write_bytes(b"\xff" * 100)
    run("objcopy", f"--update-section=.debug_info={tmp_path}/junk", build("other"))
    assert "cannot read the debuginfo" in refusal(tapline, "other")


def test_symbols_packed_into_a_stripped_file(tapline, build, tmp_path):
    need_tools("xz")
    program = build()
    definition = tapline("probe", "-x", program, "-D", "moor").stdout
    split(program, tmp_path / "full", link=False)
    run("objcopy", "--strip-all", "--keep-symbol=moor", tmp_path / "full", tmp_path / "few")
    run("xz", tmp_path / "few")
    run("objcopy", f"--add-section=.gnu_debugdata={tmp_path}/few.xz", program)
    assert tapline("probe", "-x", program, "-D", "moor").stdout == definition


def test_files_that_are_no_programs(tapline, build, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "script").write_text("#!/bin/sh\n")
    split(build(), tmp_path / "prog.dbg")
    assert "not a regular file" in refusal(tapline, "./pipe")
    assert "it is a script" in refusal(tapline, "script")
    assert "no file, command or library named nowhere" in refusal(tapline, "nowhere")
    assert "only debuginfo" in tapline("probe", "-x", "prog.dbg", "-D", "moor", status=1).stderr


def test_commands_and_libraries_by_name(tapline, build, tmp_path):
    (tmp_path / "bin").mkdir()
    build("bin/docker-of-ships")
    build("bin/libport.so.9", flags="-shared -fPIC")
    newest = build("bin/libport.so.10", 1, "-shared -fPIC")
    (tmp_path / "bin/libport.so").write_text("GROUP ( libport.so.10 )\n")
    env = {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}", "LD_LIBRARY_PATH": tmp_path / "bin"}
    assert variables(tapline, "docker-of-ships", env=env) == VARIABLES
    for name in ("port", "libport", "libport.so", "libport.so.10"):
        assert f" {newest}:" in tapline("probe", "-x", name, "-D", "moor", env=env).stdout


def test_another_mount_namespace(tapline, build, tmp_path):
    need_root()
    need_tools("unshare")
    inside = tmp_path / "inside"
    inside.mkdir()
    split(build(), tmp_path / "prog.dbg")
    script = f"mount -t tmpfs none inside && mv prog* inside && ln -s {inside}/prog inside/link && echo ready"
    holder = Background("unshare", "--mount", "sh", "-c", f"{script} && sleep 600", cwd=tmp_path)
    try:
        holder.wait_for("ready")
        assert "cannot open" in refusal(tapline, inside / "link")
        assert variables(tapline, inside / "link", "--target-ns", holder.pid) == VARIABLES
        definition = tapline("probe", "--target-ns", holder.pid, "-x", inside / "link", "-D", "moor").stdout
        assert f" /proc/{holder.pid}/root{inside}/prog:" in definition
    finally:
        holder.close()


def test_several_code_segments(tapline, compile_c):
    source = '__attribute__((section("far"), noipa)) int moor(int tons) { return tons; } int main() { moor(31); }'
    program = compile_c(source, "-O2 -g -no-pie -Wl,--section-start=far=0x9000000")
    assert "tons=31" in tapline("trace", "-x", program, "moor tons", "--", program).stdout


def test_versioned_symbols(tapline, compile_c, tmp_path):
    source = """
    __attribute__((symver("moor@V1"))) int old(int tons) { return tons; }
    __attribute__((symver("moor@@V2"))) int new(int tons) { return tons * 2; }
    int sail(void) { return 3; }
    """
    (tmp_path / "versions").write_text("V1 { global: moor; local: *; }; V2 { global: moor; sail; } V1;")
    library = compile_c(source, f"-O2 -shared -fPIC -Wl,--version-script={tmp_path}/versions")
    old, new, sail = (symbol(library, name) for name in ("old", "new", "sail"))
    run("strip", "-o", tmp_path / "stripped", library)
    for file in (library, tmp_path / "stripped"):
        for probe, found in {"moor": [old, new], r"moor\@V1": [old], r"moor\@V2": [new], r"sail\@V2": [sail]}.items():
            assert offsets(tapline("probe", "-x", file, "-D", probe)) == sorted(found)


IFUNC = """
#include <fcntl.h>
#include <unistd.h>
static int as_root(void) { return 1; }
static int confined(void) { return 2; }
static long call(long number, long argument)
{
    long result;
    __asm__ volatile("syscall" : "=a"(result) : "a"(number), "D"(argument), "S"(1) : "rcx", "r11", "memory");
    return result;
}
/* getuid, and fcntl on a descriptor that tapline was given */
static void *pick(void) { return call(102, 0) == 0 || call(72, 30) >= 0 ? as_root : confined; }
int moor(void) __attribute__((ifunc("pick")));
int main(void) { return moor(); }
"""


@pytest.mark.parametrize("flags", ["-shared -fPIC", "-pie", "-no-pie", "-static"])
def test_an_ifunc_is_resolved_without_privileges(tapline, compile_c, tmp_path, flags):
    program = Path(shutil.copy(compile_c(IFUNC, f"-O2 {flags}"), tmp_path / "prog"))
    program.chmod(0o700)
    ask = f"exec {tapline.path} probe -x {program} -D moor -D confined 30</dev/null"
    chosen, expected = offsets(run("bash", "-c", ask, env=tapline.env))
    assert chosen == expected


@pytest.fixture
def module(compile_c, tmp_path):
    return Path(shutil.copy(compile_c(MODULE, "-O2 -g -c -fno-pic"), tmp_path / "sea-port.ko"))


@pytest.mark.parametrize("tool, suffix", [("xz", "xz"), ("gzip", "gz"), ("zstd", "zst")])
def test_a_compressed_module(tapline, module, tool, suffix):
    need_tools(tool)
    run(tool, module)
    packed = module.with_name(f"{module.name}.{suffix}")
    assert tapline("probe", "-m", packed, "-D", "moor tons", "-D", "start early").lines == [
        "p:probe/moor sea_port:moor+0 tons=%di:s32",
        "p:probe/start sea_port:start+0 early=%di:s32",
    ]
    packed.write_bytes(packed.read_bytes()[:-200])
    assert "truncated or corrupt" in tapline("probe", "-m", packed, "-F", status=1).stderr


def test_addresses_that_a_module_states_are_ignored(tapline, module):
    run("objcopy", "--change-section-vma=.data=0x1a0", "--change-section-vma=.text=0x40", module)
    definition = tapline("probe", "-m", module, "-D", "moor tons total first").stdout
    assert definition.endswith(" sea_port:moor+0 tons=%di:s32 total=@total+0:s32 first=@first+0:s32\n")


def test_a_module_for_another_kernel_is_not_armed(tapline, module):
    assert "built for kernel 0.1-other" in tapline("probe", "-n", "-m", module, "moor", status=1).stderr
    assert "with -m" in refusal(tapline, module)


def test_a_function_that_a_module_lacks(tapline, module):
    assert "leave out -m" in tapline("probe", "-m", module, "-D", "nothing_like_it", status=1).stderr
