"""What the bpf backend's tests share between this machine and the guests."""

from collections import Counter

from harness import TREE

POINTERS = TREE / "tests/cli/bpf/pointers.c"
CALLS = TREE / "tests/cli/bpf/calls.c"
STACKS = TREE / "tests/cli/bpf/stacks.c"
FLAGS = "-O2 -g -pthread"

RACE = "look number=holder->item->number twice=holder->item->twice name=holder->item->name:string"
WHOLE_ITEMS = {("111", "222", "alpha"), ("256", "512", "bravo"), ("<fault>",) * 3}
INDEXED = "pick number=items[i]->number short=numbers[i]"
INDEXED_VALUES = [("111", "-1"), ("<fault>", "2"), ("256", "-3"), ("<fault>", "4")]
UNTOUCHED = "look name=item->name:string(4) number=holder->item->number"
UNTOUCHED_VALUES = [("\\x7fELF<truncated>", "0")]


def values(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]


def once_taught(trace):
    """The result of trace(pause) with the first pause that lets tapline teach the kernel all the stacks."""
    for pause in (150, 1500, 15000):
        result = trace(pause)
        if " 0 lost" in result.stderr:
            break
    assert " 0 lost" in result.stderr
    return result


def folded(text, factor=1):
    return {path: int(weight) * factor for path, weight in (line.rsplit(" ", 1) for line in text.splitlines())}


def tally(rows, *names):
    return Counter(values(rows, *names))
