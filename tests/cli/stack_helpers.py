"""What the tests of stacks share, on this machine and in guests."""

from pathlib import Path

PATHS = Path(__file__).parent / "stacks/paths.c"
LIBRARY = """
volatile int sink;
int bounce(int (*callback)(int))
{
    return callback(1) + sink;
}
"""
FROM_WORK = ["work", "helper", "middle", "outer"]


def events(result):
    return [record for record in result.json() if record["type"] == "event"]


def names(event, context=None):
    return [frame["function"] for frame in event["stack"] if context in (None, frame["context"])]


def to_main(event):
    """The program's frames, without those of libc's that call main."""
    found = names(event, "user")
    assert "main" in found, event["stack"]
    return found[: found.index("main") + 1]


def holds_in_order(found, wanted):
    rest = iter(found)
    return all(name in rest for name in wanted)


def line_of(text):
    (number,) = [number for number, line in enumerate(PATHS.read_text().splitlines(), 1) if text in line]
    return number
