"""Each tapline command that README.md shows runs on every guest, and finds something."""

import os
import re
import shlex

import pytest
from harness import TREE

EXAMPLES = [
    shlex.split(line, comments=True)
    for line in re.findall(r"^ {4}(?:[#$] )?(tapline .*)", (TREE / "README.md").read_text(), re.MULTILINE)
]
# For the examples that watch the whole machine until they are stopped: a read that fails, and allocations.
BUSY = "while [ ! -e stop ]; do cat / /proc/version; sleep 0.2; done >/dev/null 2>&1"
# An emulated kernel takes minutes to arm more. Unless TAPLINE_TEST_THOROUGH is set, they are only planned.
FEW_SITES = 500


def count_sites(tapline, guest, words):
    """Plans a trace of the guest's kernel here, which is many times quicker."""
    planned = tapline("trace", "--dry-run", "-k", guest.kernel.vmlinux, *words[2:]).stdout
    return sum(map(int, re.findall(r"^\S+: (\d+) sites? in ", planned, re.MULTILINE)))


def test_the_examples_are_found():
    assert {words[1] for words in EXAMPLES} >= {"trace", "why", "probe"}


@pytest.mark.parametrize("words", EXAMPLES, ids=lambda words: re.sub(r"\W+", "-", " ".join(words[1:]))[:40])
def test_example(guest, tapline, tmp_path, words):
    app = guest.compile(TREE / "examples/jobs.c", "-O2 -g -marm" if guest.arch == "arm" else "-O2 -g", name="app")
    guest.run(f"cd {tmp_path} && cp {app} app && ln -s /usr/src/linux linux")
    command = shlex.join(str(guest.kernel.vmlinux) if word.endswith("VMLINUX") else word for word in words)
    traces = words[1] in ("trace", "why")
    if "--rerun" in words and guest.name != "arm64-6.1" and not os.environ.get("TAPLINE_TEST_THOROUGH"):
        pytest.skip("this emulated kernel is slow to start its function tracer; set TAPLINE_TEST_THOROUGH")
    if traces and "--" not in words:
        sites = count_sites(tapline, guest, words)
        assert sites > 0
        if sites > FEW_SITES and not os.environ.get("TAPLINE_TEST_THOROUGH"):
            pytest.skip(f"planned {sites} sites; set TAPLINE_TEST_THOROUGH to arm them too")
        command = f"{BUSY} & {command} --count 3; status=$?; touch stop; wait; exit $status"

    result = guest.run(f"cd {tmp_path}; {command}", status=None, timeout=1200)
    # The command that `why` explains is meant to fail.
    assert result.status == 0 or words[1] == "why", str(result)
    if traces:
        assert re.search(r"^tapline: [1-9]\d* (hit|call|run)s?\b", result.stderr, re.MULTILINE), str(result)
    own = words[:words.index("--")] if "--" in words else words
    assert (tmp_path / own[own.index("-o") + 1]).read_text() if "-o" in own else result.stdout
