"""tapline probe, beside stock perf probe. Persistent probes go only into programs built here."""

import os
import shutil

import pytest
from harness import need_root, need_tools, run

SOURCE = """\
#include <stdio.h>
struct job { int id; char *name; };
int total;
const char *title = "jobs";

static inline __attribute__((always_inline)) int twice(int v)
{
    total += v;
    return total;
}

__attribute__((noinline)) int work(int n, struct job *job)
{
    int sum = n + job->id;

    printf("%d\\n", sum);
    return twice(sum);
}

int _hidden(void) { return 1; }

int main(int argc, char **argv)
{
    struct job job = { 7, "seven" };

    work(twice(argc), &job);
    return !argv;
}
"""
CXX = "namespace farm { struct Silo { int fill(int); }; int Silo::fill(int n) { return n; } } int main() {}"


@pytest.fixture(scope="module")
def app(compile_c):
    return compile_c(SOURCE, "-O2 -g", name="app")


@pytest.fixture(scope="module")
def plain(compile_c):
    return compile_c(SOURCE, "-O0 -g", name="app")


@pytest.fixture
def perf(tmp_path):
    need_tools("perf")
    return lambda *arguments: run("perf", *arguments, cwd=tmp_path, env={"HOME": tmp_path, "DEBUGINFOD_URLS": None})


@pytest.mark.parametrize("lines", ["work", "work:2-4", "work:2+3", "work@app.c:4", "app.c:12-18", "app.c:22"])
def test_lines_are_laid_out_as_by_perf(tapline, perf, plain, lines):
    ours, theirs = (tool("probe", "-x", plain, "-L", lines).lines for tool in (tapline, perf))
    assert ours[0] == theirs[0] and len(ours) == len(theirs)
    # perf misses some lines that have code.
    assert all(other in (line, f"{'':9}{line[9:]}") for line, other in zip(ours, theirs))


@pytest.mark.parametrize(
    "arguments",
    [
        ["-V", "work", "--filter", "!sum"],
        ["-V", "work%return", "-V", "_hidden", "--filter=!(s* | v)"],
        ["-V", "work", "--externs", "--filter", "t* & !*z"],
        ["-F", "w*|m*"],
        ["--funcs=_hid*"],
        ["-D", "work n job->id name=job->name:string job"],
        ["-D", "work n:u8 n:x job->id:u16 job:x64"],
        ["-D", "g:e=work%return $retval", "-D", "work x=+8(%si):u16 %di $comm"],
    ],
)
def test_results_are_perfs(tapline, perf, app, arguments):
    assert tapline("probe", "-x", app, *arguments).stdout == perf("probe", "-x", app, *arguments).stdout


def test_functions_leave_out_data_and_underscores(tapline, app):
    names = tapline("probe", app, "-F").lines
    assert {"main", "work"} <= set(names) and not {"total", "_hidden"} & set(names)
    assert names == sorted(names)


def test_cxx_names(tapline, compile_c):
    program = compile_c(CXX, "-g", cc="g++", name="silo++")
    assert tapline("probe", "-x", program, "-F", "farm*").lines == ["farm::Silo::fill"]
    assert tapline("probe", "-x", program, "--no-demangle", "-F", "*Silo*").lines == ["_ZN4farm4Silo4fillEi"]
    assert tapline("probe", "-x", program, "-D", "farm::Silo::fill").stdout.startswith("p:probe_silo/farm_Silo_fill ")


OVERLOADS = """
#include <string>
namespace { int hidden(int n) { return n; } }
namespace farm {
struct Silo {
    int level() const { return 1; }
    int level() { return 2; }
    operator int() const { return 3; }
    int label(const char *, unsigned) { return 4; }
    int label(const std::string &) { return 5; }
    int label(char *const *) { return 6; }
};
template <class T> T twice(T value) { return 2 * value; }
}
int main() {
    farm::Silo silo;
    const farm::Silo &view = silo;
    return hidden(silo) + view.level() + silo.level() + silo.label("", 0) + silo.label("") + silo.label((char **)0) +
           farm::twice(1L) + farm::twice(1);
}
"""


@pytest.mark.parametrize("flags", ["-g", "-g0"])
def test_cxx_names_as_people_write_them(tapline, compile_c, flags):
    program = compile_c(OVERLOADS, flags, cc="g++")
    meanings = {
        "Silo::level() const": "_ZNK4farm4Silo5levelEv",
        "farm::Silo::operator int": "_ZNK4farm4SilocviEv",
        "label(const char *, unsigned)": "_ZN4farm4Silo5labelEPKcj",
        "Silo::label(const std::string &)": "_ZN4farm4Silo5labelERK*",
        "::farm::Silo::label(char *const *)": "_ZN4farm4Silo5labelEPKPc",
        "twice<long>(long)": "_ZN4farm5twiceIlEET_S1_",
        "(anonymous namespace)::hidden": "_ZN12_GLOBAL__N_16hiddenEi",
    }

    def places(names):
        return [line.split()[1] for line in tapline("probe", "-x", program, *(f"-D{name}" for name in names)).lines]

    assert places(meanings) == places(meanings.values())
    assert len(places(["Silo::level(void)"])) == 2
    assert "farm::Silo::label(char* const*)" in tapline("probe", "-x", program, "-DSilo::label(int)", status=1).stderr


def names_of(result):
    return [line.split()[0] for line in result.lines]


def test_event_names(tapline, app, compile_c):
    probes = ["work", "work:4", "app.c:16", "twice", "_hid*%return"]
    assert names_of(tapline("probe", "-x", app, *(f"-D{probe}" for probe in probes))) == [
        "p:probe_app/work",
        "p:probe_app/work_L4",
        "p:probe_app/work_1",
        "p:probe_app/twice",
        "p:probe_app/twice",
        "r:probe_app/_hidden__return",
    ]
    program = compile_c(f"void {'f' * 80}(void) {{}} int main(void) {{}}")
    assert names_of(tapline("probe", "-x", program, "-D", "ff*%return")) == [f"r:probe_prog/{'f' * 55}__return"]


def test_an_address_names_its_event(tapline, app):
    address = tapline("probe", "-x", app, "-D", "work").stdout.split(":0x")[1].strip()
    assert names_of(tapline("probe", "-x", app, "-D", f"0x{address}")) == [f"p:probe_app/abs_{address}"]


def test_a_glob_with_too_many_sites_keeps_the_functions_that_are_not_inlined(tapline, app):
    result = tapline("probe", "-x", app, "--max-probes=2", "-D", "*w[oi]*")
    assert names_of(result) == ["p:probe_app/work"] and "--max-probes 3 takes them all" in result.stderr
    assert "the limit is 1" in tapline("probe", "-x", app, "--max-probes=1", "-D", "[wm]*", status=1).stderr


def test_a_very_wide_glob_is_refused_by_its_symbols(tapline, compile_c):
    labels = "".join(f"f{n}: ret\\n" for n in range(5000))
    program = compile_c(f'__asm__("{labels}"); int main(void) {{}}')
    assert "has thousands of sites" in tapline("probe", "-x", program, "-D", "f*", status=1).stderr


def test_ranges_are_perfs(tapline, perf, app):
    ours, theirs = (tool("probe", "-x", app, "-V", "work", "--range").lines for tool in (tapline, perf))
    assert ours[2].startswith("\t\t[INV]\tint\tsum\t@<work+[")
    assert ours[3:] == [line for line in theirs if line.startswith("\t\t[VAL]")]


def test_a_target_holds_for_the_probes_after_it(tapline, app, plain):
    paths = [line.split()[1] for line in tapline("probe", "-x", app, "-Dwork", "-x", plain, "-Dmain").lines]
    assert [path.partition(":")[0] for path in paths] == [str(app), str(plain)]
    assert str(app) in tapline("probe", "-Dwork", "-x", app).stdout


@pytest.mark.parametrize(
    "arguments, status, words",
    [
        ([], 2, "give a probe"),
        (["-V", "work", "-L", "work"], 2, "-L cannot be used with -V"),
        (["-D", "work", "n"], 2, "quote a probe"),
        (["--max-probes=0", "-D", "work"], 2, "positive number"),
        (["--max-probes=1", "-D", "twice"], 1, "2 sites, and the limit is 1"),
        (["--no-inlines", "-D", "twice"], 1, "inlined everywhere"),
        (["--cache", "-l"], 2, "markers need none"),
        (["-F", "a |"], 1, "bad filter at column 4"),
        (["-V", "work n"], 1, "without arguments"),
        (["-L", "work:4294967296"], 1, "at most"),
        (["-L", "work:500"], 1, "ends at its line"),
        (["-L", "app.c:500"], 1, "has only 28 lines"),
        (["-L", "wrok"], 1, "did you mean work"),
        (["-D", "printf"], 1, "app only calls it"),
        (["-D", "work%call"], 1, "tapline trace"),
        (["-D", "work n:ipv4"], 1, "tapline trace"),
    ],
)
def test_refusals(tapline, app, arguments, status, words):
    result = tapline("probe", "-x", app, *arguments, status=status)
    assert words in result.stderr and not result.stdout


def test_a_near_name_does_not_hide_that_debuginfo_is_missing(tapline, compile_c):
    result = tapline("probe", "-x", compile_c(SOURCE, "-O2 -g0"), "-D", "wrok", status=1)
    assert "did you mean work" in result.stderr and "need debuginfo" in result.stderr


def test_exploring_needs_no_root(tapline, app):
    need_root()
    need_tools("setpriv")
    without = ["setpriv", "--bounding-set=-all", "--inh-caps=-all", tapline.path, "probe", "-x", app]
    for arguments in (["-L", "work"], ["-V", "work"], ["-F"], ["-D", "work n"]):
        assert "work" in run(*without, *arguments, env=tapline.env).stdout


@pytest.fixture
def own(tapline, app, tmp_path):
    """A copy of the program whose name, and so whose group of events, nobody else has."""
    need_root()
    program = tmp_path / f"own{os.getpid()}"
    shutil.copy(app, program)
    yield program
    tapline("probe", "-d", f"probe_{program.name}:*", status=None)


def listed(tapline, own):
    return [line.split()[0].partition(":")[2] for line in tapline("probe", "-l", f"probe_{own.name}:*").lines]


@pytest.mark.exclusive
def test_add_list_and_delete_speak_as_perf(tapline, perf, own):
    add = ["probe", "-x", own, "-a", "work n job->id", "-a", "work%return $retval", "-a", "main"]
    show, delete = ["probe", f"--list=probe_{own.name}:*"], ["probe", "-d", f"probe_{own.name}:*"]
    ours = [tapline(*add), tapline(*show), tapline(*delete)]
    theirs = [perf(*add), perf(*show), perf(*delete)]
    assert [(one.stdout, one.stderr) for one in ours] == [(one.stdout, one.stderr) for one in theirs]
    assert len(ours[1].lines) == 3


@pytest.mark.exclusive
def test_perf_records_a_persistent_probe(tapline, perf, own):
    assert tapline("probe", "-q", own, "work", "n", "job->id", "job->name:string", "total").stderr == ""
    perf("record", "-N", "-e", f"probe_{own.name}:work", "--", own, "a", "b")
    assert 'n=3 id=7 name="seven" total=3' in perf("script").stdout


THROWS = """
extern "C" int puts(const char *);
__attribute__((noipa)) int half(int n) { if (n & 1) throw n; return n / 2; }
__attribute__((noipa)) int forward(int n) { return half(n + 2); }
int main() { for (int n = 14; n < 17; n++) try { half(n); } catch (int) { puts("caught"); } return forward(-2); }
"""


@pytest.mark.exclusive
def test_an_exception_passes_a_persistent_return_probe(tapline, perf, own, compile_c):
    shutil.copy(compile_c(THROWS, "-O2 -g", cc="g++"), own)
    tapline("probe", own, "half%return result=$retval:s32")
    assert perf("record", "-N", "-e", f"probe_{own.name}:half__return", "--", own).stdout == "caught\n"
    assert [line.split("result=")[1] for line in perf("script").lines] == ["7", "8", "0"]
    assert "tapline trace" in tapline("probe", own, "forward%return", status=1).stderr


def test_no_persistent_probe_replaces_a_return_address_that_is_needed(tapline, compile_c):
    without_debuginfo = compile_c(THROWS, "-O2", cc="g++")
    in_libc = [("libc.so.6", function) for function in ("dlsym", "_setjmp", "vfork", "swapcontext")]
    for file, function in [(without_debuginfo, "half"), *in_libc]:
        result = tapline("probe", "-x", file, "-D", f"{function}%return", status=None)
        assert result.stdout.startswith("p:") or "change a return address" in result.stderr, result


@pytest.mark.exclusive
def test_names_that_are_taken(tapline, own):
    tapline("probe", "-x", own, "work")
    assert 'event "work" already exists' in tapline("probe", "-x", own, "-a", "main", "-a", "work", status=1).stderr
    tapline("probe", "-x", own, "-n", "main")
    assert listed(tapline, own) == ["work"]
    tapline("probe", "-x", own, "-f", "work:4")
    tapline("probe", "-x", own, "-f", "work")
    tapline("probe", "-x", own, "-d", f"probe_{own.name}:work", "-a", "work n")
    assert listed(tapline, own) == ["work", "work_1", "work_L4"]
    assert "(on work:4@" in tapline("probe", "-l", f"probe_{own.name}:*4").stdout
    tapline("probe", "-n", "-d", f"probe_{own.name}:*")
    tapline("probe", "-d", f"probe_{own.name}:work_[0-9]")
    assert listed(tapline, own) == ["work", "work_L4"]
    assert "does not hit any event" in tapline("probe", "-d", f"probe_{own.name}:x", status=1).stderr
    assert tapline("probe", "-qd", f"probe_{own.name}:x", status=1).stderr == ""


@pytest.mark.exclusive
def test_a_failed_add_leaves_nothing(tapline, own):
    # Only the kernel knows that this name is taken by a field of its own.
    tapline("probe", "-x", own, "-a", "main", "-a", "work common_pid=n", status=1)
    tapline("probe", "-x", own, "-a", "main", "-a", "work nothing", status=1)
    assert listed(tapline, own) == []


VALUES = r"""
struct __attribute__((packed)) flags { unsigned char low : 3; unsigned wide : 20; int below : 5; };
struct trip { unsigned from, to; };
short table[2][3] = { { 1, 2, 3 }, { -4, 5, 6 } };
__attribute__((noipa)) int work(int n, struct flags *flags, struct trip trip, const char **words)
{
    int next = n + 16;

    __asm__ volatile("0: nop\n.pushsection .note.stapsdt, \"\", \"note\"\n.long 8, 2f - 1f, 3\n.asciz \"stapsdt\"\n"
                     "1: .quad 0b, 0, 0\n.asciz \"shop\", \"sold\", \"-4@%0 8@$9\"\n"
                     "2: .balign 4\n.popsection" :: "r"(n));
    return next;
}
int main(void)
{
    return !work(-7, &(struct flags){ 5, 999999, -2 }, (struct trip){ 12, 90 }, (const char *[]){ "a", "b" });
}
"""


@pytest.mark.exclusive
def test_the_kernel_reads_right_values(tapline, perf, own, compile_c):
    shutil.copy(compile_c(VALUES), own)
    group = f"probe_{own.name}"
    probe = "work n:s64 flags->low flags->wide trip.to row=table[1] one=table[1][0] **words:u8 k=\\3:u8 $comm"
    tapline("probe", "-x", own, "-a", probe, "-a", f"{group}:sold=%shop:sold")
    perf("record", "-N", "-e", f"{group}:*", "--", own)
    # perf script itself misprints arrays and negative shorts.
    shown = tapline("report", "-i", "perf.data").stdout
    assert f'n_s64=-7 low=5 wide=999999 to=90 row={{-4,5,6}} one=-4 words=97 k=3 arg9="{own.name}"' in shown
    assert "arg1=-7 arg2=0x9" in shown
    assert tapline("probe", "-x", own, "-D", "sdt_shop:sold").stdout.startswith("p:sdt_shop/sold ")


@pytest.mark.parametrize("probe", ["work:4 next", "work flags->below", "work words[n]", "work%return n", "work table"])
def test_what_the_kernel_would_get_wrong_is_refused(tapline, compile_c, probe):
    assert "tapline trace" in tapline("probe", "-x", compile_c(VALUES), "-D", probe, status=1).stderr
