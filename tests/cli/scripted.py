"""Feeds chosen events to the outputs, through the real host and abi-1/backend-scripted.c."""

import struct
from collections import namedtuple
from pathlib import Path

import pytest

ABI_1 = Path(__file__).parent / "abi-1"

OK, TRUNCATED, OPTIMIZED_OUT, FAULT, UNAVAILABLE, ABSENT = range(6)
SIGNED, UNSIGNED, HEX, FLOAT, STRING, ARRAY, STRUCT = range(1, 8)
PROBE, RETURN, CALL, STEP, TRACEPOINT, FAILURE, TRAIL = range(7)
KERNEL, USER, HYPERVISOR = range(1, 4)

Value = namedtuple("Value", "content kind status label width", defaults=(0, None, OK, None, 8))
Type = namedtuple("Type", "name fields kind group", defaults=((), PROBE, "probe"))
Location = namedtuple("Location", "text function file line source", defaults=(None, None, 0, None))
Frame = namedtuple(
    "Frame", "function offset address object file line context inlined",
    defaults=(0, 0x1000, "/bin/app", None, 0, USER, False),
)
KINDS = {int: SIGNED, float: FLOAT, str: STRING, bytes: STRING, list: ARRAY, dict: STRUCT}

HOSTILE = [
    b'say "hi", twice', b"two\nlines\r\n", b"\x1b]0;title\x07\x1b[2J", b"=cmd()|' /C calc'!A0", b"+1", b"-1", b"@x",
    b"\t=1", b" =1", b"<script>alert(1)</script>", b"]]></svg>&amp;", b"bad \xff\xc3( \xed\xa0\x80", b"a;b 7",
    b"back\\slash", "caf\u00e9 \U0001f600".encode(), "\u009b31m \u202eevil\u2028\uffff".encode(), b"%s%n",
]


def absent():
    return Value(status=ABSENT)


def frames(names):
    """Frames of a program, the innermost first."""
    return [Frame(name) for name in names.split()]


def text_word(text):
    return "-" if text is None else "x" + (text.encode() if isinstance(text, str) else text).hex()


def as_value(value):
    value = value if isinstance(value, Value) else Value(value)
    return value._replace(kind=value.kind or KINDS[type(value.content)])


def value_words(value, name=None):
    content, kind, status, label, width = as_value(value)
    words = [text_word(name), status, kind, width, text_word(label)]
    if kind == STRING:
        return [*words, text_word(content)]
    if kind in (ARRAY, STRUCT):
        members = content.items() if kind == STRUCT else [(None, item) for item in content]
        return [*words, len(content), *(word for key, item in members for word in value_words(item, key))]
    return [*words, struct.unpack("Q", struct.pack("d", content))[0] if kind == FLOAT else content]


class Script:
    def __init__(self, tapline, plugin):
        self.tapline = tapline
        self.plugin = plugin
        self.host = "box"
        self.wall_clock_offset = 1_700_000_000_000_000_000
        self.cut = False
        self._has_stacks = False
        self._items = {}
        self._field_kinds = {}
        self._records = []
        self._time = 5_000_000_000

    def _item(self, item):
        return -1 if item is None else self._items.setdefault((type(item), item), len(self._items))

    def _header(self, word, cpu, pid, tid):
        self._time += 1001
        self._records += [word, self._time, cpu, pid, tid]

    def event(self, event_type, *values, at=None, stack=None, cut=False, comm="app", cpu=1, pid=40, tid=41, times=1):
        self._field_kinds.setdefault(event_type, [as_value(value).kind for value in values])
        self._has_stacks |= stack is not None
        for _ in range(times):
            self._header("event", cpu, pid, tid)
            self._records += [text_word(comm), self._item(event_type), self._item(at)]
            self._records += [word for value in values for word in value_words(value)]
            self._records += [0] if stack is None else [1, int(cut), len(stack), *map(self._item, stack)]

    def lost(self, count):
        self._header("lost", 0, -1, -1)
        self._records.append(count)

    def _item_words(self, item):
        if not isinstance(item, Type):
            parts = [int(part) if isinstance(part, int) else text_word(part) for part in item]
            return [type(item).__name__.lower(), *parts]
        fields = [word for name, kind in zip(item.fields, self._field_kinds[item]) for word in (text_word(name), kind)]
        return ["type", item.kind, text_word(item.group), text_word(item.name), len(item.fields), *fields]

    def arguments(self, *arguments):
        """Writes the script, and returns the arguments that report it."""
        words = [text_word(self.host), self.wall_clock_offset, int(self.cut), int(self._has_stacks), len(self._items)]
        words += [word for _, item in self._items for word in self._item_words(item)]
        (self.tapline.cwd / "script").write_text("".join(f"{word} " for word in words + self._records))
        setting = f"tapline.plugin_path={self.plugin.parent}"
        return ["report", "--set", setting, "-b", "scripted", "-i", "script", *arguments]

    def report(self, output_format, *arguments, **options):
        __tracebackhide__ = True
        return self.tapline(*self.arguments("--format", output_format, *arguments), **options)


def build_against_abi_1(compile_c, sources, name):
    return compile_c(sources, f"-shared -fPIC -fvisibility=hidden -D_GNU_SOURCE -I{ABI_1}", name=name)


@pytest.fixture(name="script")
def script_fixture(tapline, compile_c):
    return Script(tapline, build_against_abi_1(compile_c, ABI_1 / "backend-scripted.c", "backend-scripted.so"))
