"""The index is a cache: whatever happens to it costs time, and never an answer."""

import random

import pytest

SOURCE = "".join(f"__attribute__((noipa)) static int step{n}(int v) {{ return v + {n}; }}\n" for n in range(80))
SOURCE += "static inline int inner(int v) { return step7(v); }\n"
SOURCE += "int main(int argc, char **argv) { return inner(argc)" + "".join(f"+step{n}(1)" for n in range(80)) + "; }\n"


@pytest.fixture
def ask(tapline, compile_c, tmp_path):
    program = compile_c(SOURCE)
    arguments = ("trace", "--dry-run", "-x", program, "inner v", "prog.c:3 v", "step1? v")
    return lambda cache=tmp_path, run=tapline: run(*arguments, env={"XDG_CACHE_HOME": cache})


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
    places = [*range(0, 80, 7), *seeded.sample(range(80, len(whole)), 12)]
    flipped = [whole[:at] + bytes([whole[at] ^ 1 << seeded.randrange(8)]) + whole[at + 1:] for at in places]
    for damaged in [b"", whole[:20], whole[:-1], bytes(len(whole)), *flipped]:
        index.write_bytes(damaged)
        assert ask().stdout == answer
        assert index.read_bytes() == whole or damaged in flipped


def test_a_cache_that_cannot_be_written_costs_only_time(ask, tmp_path):
    (tmp_path / "file").write_text("")
    assert ask(tmp_path / "file/cache").stdout == ask("/proc/none").stdout == ask().stdout


def test_runs_can_build_it_at_once(ask, tapline, tmp_path):
    runs = [ask(run=tapline.start) for _ in range(4)]
    assert {run.wait().stdout for run in runs} == {ask().stdout}
    assert len(list((tmp_path / "tapline").iterdir())) == 1
