"""The accuracy that docs/why.md states is what a run gives."""

import json
import re

import pytest
from harness import TREE
from made_up_failures import judge, make_up


@pytest.mark.parametrize("cc", ["gcc", "clang"])
def test_the_deciding_test_is_named_as_often_as_stated(tapline, compile_c, cc):
    stated = re.search(rf"^\| {cc} .*\| (\d+) \| (\d+) \| 0 \|$", (TREE / "docs/why.md").read_text(), re.MULTILINE)
    failures = sure = 0
    for source, causes in map(make_up, range(40)):
        program = compile_c(source, "-O2 -g -w", cc=cc)
        lines = map(json.loads, tapline("why", "-x", program, "work", "--format", "json", "--", program).lines)
        named, false = judge([line for line in lines if line["type"] == "event"], causes)
        assert false == []
        failures, sure = failures + len(causes), sure + len(named)
    assert failures == int(stated[1]) and sure >= int(stated[2])
