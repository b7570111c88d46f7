"""All backends pass the conformance suite, and see the same values and stacks."""

import pytest
from harness import TREE

SUITE = TREE / "tests/conformance"
BACKENDS = ["bpf", "tracefs", "kmod"]


@pytest.fixture(scope="module")
def outcomes(guest, tmp_path_factory):
    """For each backend: its TAP, and what each check saw."""
    workload = guest.compile(SUITE / "workload.c", "-O2 -g -fno-omit-frame-pointer -pthread", name="workload")
    found = {}
    for backend in BACKENDS:
        seen = tmp_path_factory.mktemp(backend)
        tap = guest.run(f"""
            [ ! -e /sys/module/loop ] || rmmod loop
            $TREE/tests/conformance/run -w {workload} -o /tmp/{backend} {backend} --set backend.{backend}.ring_size=2M
            cp /tmp/{backend}/*.seen {seen} && rm -r /tmp/{backend}""").stdout
        found[backend] = tap, {path.name: path.read_text() for path in seen.iterdir()}
    return found


@pytest.mark.parametrize("backend", BACKENDS)
def test_passes_every_check(outcomes, backend):
    tap, _ = outcomes[backend]
    *results, plan = tap.splitlines()
    assert all(line.startswith("ok ") and "SKIP" not in line for line in results), tap
    assert plan == f"1..{len(results)}"


def test_values_and_stacks_are_equal(outcomes):
    _, expected = outcomes["tracefs"]
    assert {"values.seen", "stacks.seen", "frame_pointers.seen", "module.seen"} <= set(expected)
    assert outcomes["bpf"][1] == outcomes["kmod"][1] == expected


@pytest.mark.guests("x86-6.1")
def test_the_suite_fails_a_backend_that_drops_an_event(guest):
    workload = guest.compile(SUITE / "workload.c", "-O2 -g -fno-omit-frame-pointer -pthread", name="workload")
    result = guest.run(f"$TREE/tests/conformance/run -w {workload} -c order kmod --count 99", status=1)
    assert result.lines[0] == "not ok 1 - order" and "# -100" in result.lines
