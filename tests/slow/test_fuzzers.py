"""Each libFuzzer target builds, and survives a short seeded run. scripts/fuzz runs them for longer."""

from harness import TREE, need_tools, run

NAMES = sorted(path.stem.removeprefix("fuzz-") for path in (TREE / "tests/fuzz").glob("fuzz-*.c"))


def test_each_target_survives_a_short_run():
    need_tools("clang")
    # So short a run would not repay the time that optimising takes.
    done = run(TREE / "scripts/fuzz", "-seed=1", "-runs=20000", "-max_total_time=5", env={"CFLAGS": "-O0 -g1"},
               timeout=1200)
    assert NAMES and done.stderr.count("\nDone ") == len(NAMES)
