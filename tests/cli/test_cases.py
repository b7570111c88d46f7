"""Kinds of program and debuginfo on which tracers go wrong.

A case is a folder in cases/ with sources and a file `case` of shell assignments: `build` (makes ./prog), `probe`,
`expect` (one line for each hit) and optionally `target`. Every expected value agrees with gdb.
"""

import csv
import shutil
from pathlib import Path

import pytest
from harness import need_tools, run

CASES = sorted(path.parent for path in Path(__file__).with_name("cases").glob("*/case"))
READ_CASE = r'target=./prog; . ./case; printf "%s\0" "$build" "$probe" "$expect" "$target"'


def test_there_are_cases():
    assert len(CASES) >= 26


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_case(tapline, tmp_path, case):
    need_tools("gcc", "g++", "clang", "go", "rustc")
    folder = tmp_path / "case"
    shutil.copytree(case, folder, copy_function=shutil.copyfile)
    # make distcheck takes the sources' write permission away.
    run("chmod", "-R", "u+w", folder)
    build, probe, expect, target, _ = run("bash", "-c", READ_CASE, cwd=folder).stdout.split("\0")
    run("bash", "-c", build, cwd=folder)

    tapline("trace", "-x", target, "--format", "csv", "-o", "hits.csv", probe, "--", "./prog", cwd=folder)

    expected = [dict(pair.split("=") for pair in line.split()) for line in expect.splitlines()]
    with open(folder / "hits.csv", newline="", errors="replace") as hits:
        assert [{name: row.get(name) for name in expected[0]} for row in csv.DictReader(hits)] == expected
