"""The index is a cache: whatever happens to it costs time, and never an answer."""

import random
import re

import pytest
from harness import run

SOURCE = "".join(f"__attribute__((noipa)) static int step{n}(int v) {{ return v + {n}; }}\n" for n in range(80))
SOURCE += "static inline int inner(int v) { return step7(v); }\n"
SOURCE += "int main(int argc, char **argv) { return inner(argc)" + "".join(f"+step{n}(1)" for n in range(80)) + "; }\n"


@pytest.fixture
def ask(tapline, compile_c, tmp_path):
    program = compile_c(SOURCE)
    arguments = ("trace", "--dry-run", "-x", program, "inner v", "prog.c:3 v", "step1? v")
    return lambda cache=tmp_path, way=tapline: way(*arguments, env={"XDG_CACHE_HOME": cache})


def test_it_is_kept_and_used(ask, tmp_path):
    answer = ask().stdout
    (index,) = (tmp_path / "tapline").iterdir()
    made = index.stat().st_ino
    assert "inner: 1 site" in answer and ask().stdout == answer
    assert index.stat().st_ino == made


def test_damage_changes_no_answer_and_is_repaired(ask, tmp_path):
    answer = ask().stdout
    (index,) = (tmp_path / "tapline").iterdir()
    whole = index.read_bytes()
    seeded = random.Random(1)

    def flip(at):
        return whole[:at] + bytes([whole[at] ^ 1 << seeded.randrange(8)]) + whole[at + 1:]

    def after_asking(damaged):
        index.write_bytes(damaged)
        assert ask().stdout == answer
        return index.read_bytes()

    # Each query reads the header, and this one the entries of its names.
    read = [*range(0, 28, 3), *(whole.index(name) + 1 for name in (b"inner\0", b"step12\0", b"prog.c\0"))]
    for damaged in [b"", whole[:20], whole[:-1], bytes(len(whole)), *map(flip, read)]:
        assert after_asking(damaged) == whole
    # What no query reads may stay as it is.
    for damaged in map(flip, seeded.sample(range(len(whole)), 12)):
        assert after_asking(damaged) in (whole, damaged)


def test_a_cache_that_cannot_be_written_costs_only_time(ask, tmp_path):
    (tmp_path / "file").write_text("")
    assert ask(tmp_path / "file/cache").stdout == ask("/proc/none").stdout == ask().stdout


def test_a_limit_on_file_sizes_costs_only_time(ask, tapline, tmp_path):
    def limited(*arguments, env):
        return run("prlimit", "--fsize=1024", tapline.path, *arguments, env=tapline.env | env)

    assert "inner: 1 site" in ask(way=limited).stdout
    assert not list(tmp_path.glob("tapline/*"))


def test_runs_can_build_it_at_once(ask, tapline, tmp_path):
    runs = [ask(way=tapline.start) for _ in range(4)]
    assert {each.wait().stdout for each in runs} == {ask().stdout}
    assert len(list((tmp_path / "tapline").iterdir())) == 1


@pytest.fixture(scope="module")
def units(tmp_path_factory):
    """Three units that each inline one function. Each is longer than what is sampled to tell builds apart."""
    folder = tmp_path_factory.mktemp("units")
    for unit in range(3):
        (folder / f"{unit}.c").write_text(
            "".join(f"int fill{unit}_{n}(int a, long b) {{ return a + b; }}\n" for n in range(60))
            + "static inline __attribute__((always_inline)) int inner(volatile int *v) { return *v; }\n"
            + f"int {['main', 'second', 'third'][unit]}(void) {{ return inner(&(int){{ 0 }}); }}\n"
        )
    return sorted(folder.iterdir())


@pytest.mark.parametrize(
    "at, damage",
    [(0, b"\xf5\xff\xff\xff"), (4, b"\x63"), (60, b"\xff" * 300), (60, bytes(1000))],
    ids=["length", "version", "entries", "zeros"],
)
def test_a_corrupt_unit_is_told_of_and_spoils_no_index(tapline, compile_c, units, tmp_path, at, damage):
    whole, broken = compile_c(units, "-O1 -g"), tmp_path / "broken"
    listing = run("readelf", "-SW", "--debug-dump=info", "--dwarf-depth=1", whole).stdout
    at += int(re.search(r"\.debug_info +\S+ +\S+ (\w+)", listing)[1], 16)
    at += int(re.findall(r"Unit @ offset (\w+)", listing)[1], 16)
    content = whole.read_bytes()
    broken.write_bytes(content[:at] + damage + content[at + len(damage):])

    def ask(program):
        return tapline("probe", "-x", program, "-D", "inner", env={"XDG_CACHE_HOME": tmp_path})

    assert f"{broken} is corrupt" in ask(broken).stderr
    answer = ask(whole)
    assert len(answer.lines) == 3 and answer.stderr == ""
    assert f"{broken} is corrupt" in ask(broken).stderr


def test_a_missing_dwo_is_told_of(tapline, units, tmp_path):
    run("gcc", "-O1", "-g", "-gsplit-dwarf", *units, "-o", "split", cwd=tmp_path)
    (tmp_path / "split-1.dwo").unlink()
    answer = tapline("probe", "-x", "split", "-D", "inner")
    assert len(answer.lines) == 2 and "lacks the .dwo file of 1 unit" in answer.stderr
