"""Each libFuzzer target builds, and survives a short seeded run. scripts/fuzz runs them for longer."""

from harness import TREE, need_tools, run

NAMES = sorted(path.stem.removeprefix("fuzz-") for path in (TREE / "tests/fuzz").glob("fuzz-*.c"))


def test_each_target_survives_a_short_run():
    need_tools("clang")
    done = run(TREE / "scripts/fuzz", "-seed=1", "-runs=20000", "-max_total_time=10", timeout=1200)
    assert NAMES and done.stderr.count("\nDone ") == len(NAMES)
