"""`make bench` still measures. Its figures mean nothing at this size, so none is judged."""

import sys

import pytest
from harness import TREE, need_root, need_tools, run


@pytest.mark.exclusive
def test_the_rows_that_need_no_kernel(tapline):
    need_root()
    need_tools("perf", "time")
    result = run(sys.executable, "-B", TREE / "bench/speed.py", "--tapline", tapline.path, "--events", 500,
                 "--repeats", 1, "print", "record", "live", "scaling", status=None)
    assert result.stderr == ""
    assert sum(line.endswith(("met |", "MISSED |")) for line in result.lines) == 9
    assert "| 500 events with stacks, recorded by tapline, as text |" in result.stdout
    assert "| 0 lost | none lost: met |" in result.stdout
