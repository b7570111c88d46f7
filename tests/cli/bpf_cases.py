"""What the bpf backend's tests share between this machine and the guests."""

from collections import Counter

from harness import TREE

POINTERS = TREE / "tests/cli/bpf/pointers.c"
CALLS = TREE / "tests/cli/bpf/calls.c"
FLAGS = "-O2 -g -pthread"

RACE = "look number=holder->item->number twice=holder->item->twice name=holder->item->name:string"
WHOLE_ITEMS = {("111", "222", "alpha"), ("256", "512", "bravo"), ("<fault>",) * 3}
INDEXED = "pick number=items[i]->number short=numbers[i]"
INDEXED_VALUES = [("111", "-1"), ("<fault>", "2"), ("256", "-3"), ("<fault>", "4")]
UNTOUCHED = "look name=item->name:string(4) number=holder->item->number"
UNTOUCHED_VALUES = [("\\x7fELF<truncated>", "0")]


def values(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]


def tally(rows, *names):
    return Counter(values(rows, *names))
