"""Optimised builds of a real program count calls and lines, and show parameters, as the unoptimised build does."""

import json
from collections import Counter, defaultdict
from pathlib import Path

import pytest
from harness import missing

SOURCE = Path("/usr/share/doc/zlib1g-dev/examples/enough.c")
FUNCTIONS = "count examine been_here map enough cleanup string_init string_clear".split()


@pytest.fixture(scope="module")
def observe(module_tapline, compile_c):
    if not SOURCE.exists():
        missing(f"{SOURCE} is missing: install zlib1g-dev with its documentation")

    def run(compiler):
        cc, level = compiler.split()
        program = compile_c(SOURCE, [level, "-g", "-w"], cc=cc)
        probes = [probe for name in FUNCTIONS for probe in (f"{name} $params", f"{name}:*")]
        module_tapline("trace", "-x", program, "-o", "hits.json", *probes, "--", program, 12, 3, 6)
        calls, lines = defaultdict(list), Counter()
        for text in (module_tapline.cwd / "hits.json").read_text().splitlines():
            event = json.loads(text)
            if event.get("kind") == "step":
                lines[event["line"]] += 1
            elif event["type"] == "event":
                calls[event["event"]].append({name: v for name, v in event["args"].items() if isinstance(v, int)})
        return calls, lines

    return run


@pytest.fixture(scope="module")
def truth(observe):
    return observe("gcc -O0")


def count_values(calls):
    return sum(len(hit) for hits in calls.values() for hit in hits)


@pytest.mark.parametrize("compiler", ["gcc -O1", "gcc -O2", "gcc -Os", "clang -O0", "clang -O2"])
def test_optimising_changes_no_call_and_adds_no_pass(observe, truth, compiler):
    true_calls, true_lines = truth
    calls, lines = observe(compiler)
    assert set(true_calls) == set(FUNCTIONS)
    assert {name: len(hits) for name, hits in calls.items()} == {name: len(hits) for name, hits in true_calls.items()}
    assert all(hit.items() <= true.items() for name in calls for hit, true in zip(calls[name], true_calls[name]))
    assert count_values(calls) > 0.9 * count_values(true_calls) > 1000
    shared = lines.keys() & true_lines.keys()
    assert [line for line in shared if lines[line] > true_lines[line]] == []
    assert sum(lines[line] == true_lines[line] for line in shared) > 0.8 * len(shared) > 50
