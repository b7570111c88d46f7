"""The bpf backend on this machine's kernel, with uprobes in programs of our own."""

import os
import shlex
from pathlib import Path

import pytest
from bpf_cases import (
    CALLS, FLAGS, INDEXED, INDEXED_VALUES, POINTERS, RACE, STACKS, UNTOUCHED, UNTOUCHED_VALUES, WHOLE_ITEMS, folded,
    once_taught, tally, values
)
from harness import need_root, need_tools, run

COUNT = 3000
# It holds some dozens of hits, and the program stops tapline while it makes its thousands.
SMALL_RING = ("--set", "backend.bpf.ring_size=16K")
WORK = "work%call n job->low job->high job->colour job->name job->large"


@pytest.fixture
def pointers(compile_c):
    return compile_c(POINTERS, FLAGS)


@pytest.fixture
def calls(compile_c):
    return compile_c(CALLS, FLAGS)


def trace(tapline, program, probe, *options, backend="bpf", run=()):
    return tapline("trace", "-b", backend, "--format", "csv", "-x", program, probe, *options, "--", program, *run)


def test_values_behind_one_pointer_come_from_one_object(tapline, pointers):
    rows = trace(tapline, pointers, RACE, run=("race", 20000)).csv()
    assert len(rows) == 20000 and set(tally(rows, "number", "twice", "name")) <= WHOLE_ITEMS


def test_threads_that_preempt_each_other_keep_their_own_values(tapline, pointers):
    rows = trace(tapline, pointers, "look valid item->number", run=("crowd", 3000)).csv()
    assert tally(rows, "valid", "number") == {("1", "111"): 8000, ("0", "<fault>"): 8000, ("1", "0"): 8000}


@pytest.mark.parametrize("cc, flags", [("gcc", ""), ("gcc", "-O0"), ("i686-linux-gnu-gcc", "-static")])
def test_an_index_may_be_a_variable(tapline, compile_c, cc, flags):
    need_tools(cc)
    program = compile_c(POINTERS, f"{FLAGS} {flags}", cc=cc)
    assert values(trace(tapline, program, INDEXED, run=["index"]).csv(), "number", "short") == INDEXED_VALUES


def test_a_page_that_is_not_resident_is_read(tapline, pointers):
    assert values(trace(tapline, pointers, UNTOUCHED, run=["untouched"]).csv(), "name", "number") == UNTOUCHED_VALUES


def test_each_of_many_sites_reads_its_own_values(tapline, compile_c):
    """They span several pages, so many share the low bits of their addresses."""
    numbers = range(600)
    program = compile_c(
        "".join(f"__attribute__((noipa)) int f{n}(int *p) {{ int *q = p + {n}; return *q + {n}; }}\n" for n in numbers)
        + "int main(void) { static int all[1200]; " + "".join(f"all[0] = {n}; f{n}(all);" for n in numbers) + "}"
    )
    rows = trace(tapline, program, "f[0-9]* first=p[0]", "--max-probes", 600).csv()
    assert values(rows, "event", "first") == [(f"f{n}", str(n)) for n in numbers]


# Each keeps few enough of the hits for the small ring, and the kernel can decide it for all but a few others.
KERNEL_TESTS = [
    "n == 7", "n < 3 || n > 2996", "!(n >= 4)", "retval == -2", "retval == -ENOENT && n > 2000", "high == -100",
    "low == 7 && high < -90", "large > 18446744073709551610", "(n & 255) == 3", "colour == BLUE && n < 30",
    "name == read && n <= 20", "name == 'read*' && n < 20", "name != '' && n < 9", "name == '*der' && n < 20",
    "comm == prog && n == 1", "comm != prog", "event == 'work' && n == 2", "n < high", "tid != pid",
    "duration_ns > 1000000000000",
]


@pytest.mark.parametrize("test", KERNEL_TESTS)
def test_where_runs_in_the_kernel_and_agrees_with_tapline(tapline, calls, every_call, test):
    result = trace(tapline, calls, WORK, "--where", test, *SMALL_RING, run=(COUNT, "stop"))
    expected = tapline("report", "-i", every_call, "--where", test, "--format", "csv").csv()
    names = "n", "low", "high", "colour", "name", "large", "retval"
    assert values(result.csv(), *names) == values(expected, *names) and " 0 lost" in result.stderr


@pytest.fixture(scope="module")
def every_call(module_tapline, compile_c, tmp_path_factory):
    program, recording = compile_c(CALLS, FLAGS), tmp_path_factory.mktemp("calls") / "calls.data"
    module_tapline("trace", "-b", "bpf", "-x", program, WORK, "-o", recording, "--", program, COUNT)
    return recording


def test_a_call_that_the_kernel_pairs_has_its_arguments_and_duration(tapline, calls):
    rows = trace(tapline, calls, "slow%call milliseconds", "--where", "duration_ns >= 300000000 && milliseconds").csv()
    assert values(rows, "milliseconds", "retval") == [("300", "301")] and int(rows[0]["duration_ns"]) >= 300000000


TABLES = [
    "--by comm", "--by name,colour --sum n", "--by low --sum retval", "--by retval --sum high", "--by name --hist n",
    "--by colour --hist high --sum n", "--by comm --hist retval", "--by low --hist colour", "--by comm --sum large",
    "--by comm --hist name", "--by high --where 'n > 100 && retval >= 0'", "--by n",
]


@pytest.mark.parametrize("options", TABLES)
def test_the_kernel_counts_what_tapline_would(tapline, calls, every_call, options):
    words = shlex.split(options)
    result = trace(tapline, calls, WORK, *words, *SMALL_RING, run=(COUNT, "stop"))
    assert result.csv() == tapline("report", "-i", every_call, *words, "--format", "csv").csv()
    assert " 0 lost" in result.stderr


STACK_RING = ("--set", "backend.bpf.ring_size=256K")


@pytest.mark.parametrize("flags, words", [
    ("-O2 -g", ["leaf n", "--weight", "n"]),
    ("-O2 -g -fno-omit-frame-pointer", ["leaf", "--stack", "fp"]),
])
def test_the_kernel_counts_the_stacks_that_tapline_would(tapline, compile_c, flags, words):
    program = compile_c(STACKS, flags)
    words = "trace", "-x", program, *words
    result = once_taught(lambda pause: tapline(*words, *STACK_RING, "-oall.tree", "-oall.folded", "-oall.svg", "--",
                                               program, 500, pause))
    once = tapline(*words, "-b", "tracefs", "--format", "folded", "--", program, 1, 0).stdout
    assert folded((tapline.cwd / "all.folded").read_text()) == folded(once, 500) and "deep_left;descend" in once
    negative = 1000 if "--weight" in words else 0
    assert f"Samples: {4000 - negative} " in (tapline.cwd / "all.tree").read_text()
    assert f"{4000 - negative} events" in (tapline.cwd / "all.svg").read_text()
    assert ("left out 1000 events" in result.stderr) == bool(negative)


def test_the_kernel_counts_by_caller(tapline, compile_c):
    program = compile_c(STACKS, "-O2 -g")
    result = once_taught(lambda pause: trace(tapline, program, "leaf%call", "--by", "caller", *STACK_RING,
                                             run=(500, pause)))
    assert values(result.csv(), "caller", "count") == [("middle", "3000"), ("compare", "500"), ("main", "500")]


def test_a_library_in_anothers_place_has_its_own_stacks(tapline, compile_c):
    libraries = [compile_c(f"""
        __attribute__((noipa)) static int {name}(int (*call)(void)) {{ return call() + 1; }}
        int run(int (*call)(void)) {{ return {name}(call) + 1; }}
    """, "-O2 -g -shared -fPIC", name=f"{name}.so") for name in ("one", "two")]
    program = compile_c("""
        #include <dlfcn.h>
        #include <signal.h>
        #include <unistd.h>
        __attribute__((noipa)) int leaf(void) { return 0; }
        int main(int count, char **paths) {
            for (volatile int i = 1; i < count; i++) {
                void *library = dlopen(paths[i], RTLD_NOW);
                ((int (*)(int (*)(void)))dlsym(library, "run"))(leaf);
                dlclose(library);
                if (i == 1) usleep(150000), kill(getppid(), SIGSTOP);
            }
            return kill(getppid(), SIGCONT);
        }""", "-O2 -g -Wl,--no-as-needed -ldl")
    rows = trace(tapline, program, "leaf", "--by", "caller", run=libraries + libraries[:1]).csv()
    assert values(rows, "caller", "count") == [("one", "2"), ("two", "1")]


def test_the_kernel_counts_at_many_sites(tapline, compile_c):
    names = [f"f{number}" for number in range(600)]
    program = compile_c(f"""
        #include <signal.h>
        #include <unistd.h>
        {"".join(f"void {name}(void) {{}}" for name in names)}
        int main(void) {{
            kill(getppid(), SIGSTOP);
            for (int i = 0; i < 5; i++) {{ {"();".join(names)}(); }}
            return kill(getppid(), SIGCONT);
        }}""", "-O0 -g")
    result = trace(tapline, program, "f[0-9]*", "--max-probes", "600", "--by", "event", *SMALL_RING)
    assert tally(result.csv(), "event", "count") == {(name, "5"): 1 for name in names} and " 0 lost" in result.stderr


def test_hits_that_find_the_kernels_table_full_are_counted_all_the_same(tapline, calls):
    result = trace(tapline, calls, "work n", "--by", "n", run=[34000])
    assert tally(result.csv(), "count") == {("1",): 34000} and "the kernel's table was full" in result.stderr


def test_each_hit_is_in_one_interval(tapline, calls):
    rows = trace(tapline, calls, "work%call n", "--by", "comm", "--sum", "n", "--interval", "20ms", run=[20000]).csv()
    assert sum(int(row["count"]) for row in rows) == 20000
    assert sum(int(row["sum_n"]) for row in rows) == sum(range(20000))


def test_tables_by_user_and_cgroup(tapline, calls):
    path = next(line[3:] for line in Path("/proc/self/cgroup").read_text().splitlines() if line.startswith("0::"))
    folder = next(line.split()[1] for line in Path("/proc/mounts").read_text().splitlines() if " cgroup2 " in line)
    rows = trace(tapline, calls, "work", "--by", "uid,cgroup", run=[10]).csv()
    assert values(rows, "uid", "cgroup", "count") == [(str(os.getuid()), str(os.stat(folder + path).st_ino), "10")]


def test_auto_says_what_it_chooses(tapline, calls):
    assert "backend bpf: " in tapline("trace", "--dry-run", "-x", calls, "work n").stdout
    assert "backend tracefs: it was" in tapline("trace", "--dry-run", "-b", "tracefs", "-x", calls, "work").stdout
    assert "-b auto chooses bpf: " in tapline("plugins").stdout


# Runs a command to which the kernel says that it has no BPF.
WITHOUT_BPF = r"""
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int count, char **words)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_bpf, 0, 1),
        BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | ENOSYS), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
    };

    return count < 2 || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 4, rules }) ||
           execv(words[1], words + 1);
}
"""


def test_auto_is_tracefs_without_bpf(tapline, compile_c, calls):
    need_root()

    def without(*arguments, status=0):
        wrapper = compile_c(WITHOUT_BPF, name="without")
        return run(wrapper, tapline.path, "trace", "-x", calls, *arguments, env=tapline.env, status=status)

    plan = without("--dry-run", "work n").stdout
    assert "backend tracefs: the best that can run here (not bpf: this kernel has no BPF)" in plan
    assert "n=1" in without("work n", "--", calls, 2).stdout
    assert "-b tracefs needs no BPF" in without("-b", "bpf", "work job->low", "--", calls, 2, status=1).stderr


def test_what_is_set_for_tracefs_holds_unless_it_is_set_for_bpf(tapline, calls):
    def name(*settings):
        options = [word for setting in settings for word in ("--set", f"backend.{setting}")]
        return trace(tapline, calls, "work job->name", *options, run=[3]).csv()[2]["name"]

    assert name("tracefs.string_size=2") == "re<truncated>"
    assert name("bpf.string_size=3", "tracefs.string_size=2") == "rea<truncated>"
