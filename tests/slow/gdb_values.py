"""Runs inside gdb: writes the numbers at the first hits of each site in sites.json to values.json.

Each is keyed by an expression that tapline takes, and is an integer, or a float's width and value.
"""

import json
import math
import re

import gdb

HITS = 6
MEMBERS = 3
INTEGERS = (gdb.TYPE_CODE_INT, gdb.TYPE_CODE_CHAR, gdb.TYPE_CODE_BOOL, gdb.TYPE_CODE_ENUM)
REFERENCES = (gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF)
NAME = re.compile(r"[A-Za-z_]\w*$")
SYMBOL = re.compile(r"^Symbol (\w+) is (.*?)(?=^Symbol |\Z)", re.DOTALL | re.MULTILINE)
RANGE = re.compile(r"Range (0x\w+)-(0x\w+): (.*?)(?=Range |\Z)", re.DOTALL)


def visible_symbols(address):
    """The innermost variable of each name, out to the function or inlined function around the address."""
    symbols = {}
    block = gdb.block_for_pc(address)
    while block and not block.is_static and not block.is_global:
        for symbol in block:
            if symbol.is_variable or symbol.is_argument or symbol.addr_class == gdb.SYMBOL_LOC_CONST:
                symbols.setdefault(symbol.name, symbol)
        block = None if block.function else block.superblock
    return [symbol for symbol in symbols.values() if NAME.match(symbol.name) and not is_enumerator(symbol)]


def is_enumerator(symbol):
    kind = symbol.type.strip_typedefs()
    return kind.code == gdb.TYPE_CODE_ENUM and symbol.name in [key.rpartition("::")[2] for key in kind.keys()]


def is_number(kind):
    return kind.strip_typedefs().code in (*INTEGERS, gdb.TYPE_CODE_FLT) and 0 < kind.sizeof <= 8


def number_of(value):
    return [value.type.sizeof, float(value)] if value.type.strip_typedefs().code == gdb.TYPE_CODE_FLT else int(value)


def described_sizes(address):
    """Where the debuginfo describes only the first bytes of a variable, gdb makes up zeros for the rest."""
    sizes = {}
    try:
        scope = gdb.execute(f"info scope *{address}", to_string=True)
    except gdb.error:
        return sizes  # it cannot print every expression that it can run
    for name, text in SYMBOL.findall(scope):
        for start, end, place in RANGE.findall(text):
            if int(start, 16) <= address < int(end, 16):
                text = place
        word = 8 if re.search(r"stack_value|a variable in", text) else math.inf
        sizes.setdefault(name, sum(map(int, re.findall(r"(\d+)-byte piece", text))) or word)
    return sizes


def numbers_in(name, value, size):
    """Itself, or else the first few of its members: in a structure, or behind `this` or `self`."""
    kind = value.type.strip_typedefs()
    joint = "."
    if kind.code in REFERENCES or (kind.code == gdb.TYPE_CODE_PTR and name in ("this", "self")):
        joint = "." if kind.code in REFERENCES else "->"
        value, size = value.referenced_value(), math.inf
        kind = value.type.strip_typedefs()
    if is_number(kind):
        return {name: value} if joint == "." else {}
    if kind.code != gdb.TYPE_CODE_STRUCT or kind.dynamic:
        return {}
    fields = [field for field in kind.fields() if NAME.match(field.name or "") and hasattr(field, "bitpos")]
    return {name + joint + field.name: value[field] for field in fields[:MEMBERS]
            if is_number(field.type) and field.bitpos // 8 + field.type.sizeof <= size}


class Site(gdb.Breakpoint):
    def __init__(self, address, thread_locals):
        super().__init__(f"*{address}", internal=True)
        self.symbols = visible_symbols(address)
        self.symbols += thread_locals if self.symbols else []
        self.sizes = described_sizes(address) if self.symbols else {}
        self.hits = []

    def stop(self):
        values = {}
        for symbol in self.symbols:
            try:
                # Rust's enumerations are dynamic until a value settles which variant they are.
                kind = symbol.type.strip_typedefs()
                if (kind.target() if kind.code == gdb.TYPE_CODE_PTR else kind).dynamic:
                    continue
                size = self.sizes.get(symbol.name, math.inf)
                for name, value in numbers_in(symbol.name, symbol.value(gdb.newest_frame()), size).items():
                    if not value.is_optimized_out:
                        values[name] = number_of(value)
            except gdb.error:
                pass  # optimized out, or behind a bad pointer
        self.hits.append(values)
        self.enabled = len(self.hits) < HITS
        return False


def main():
    with open("sites.json") as file:
        wanted = json.load(file)
    gdb.execute("set language c")
    gdb.execute("set breakpoint always-inserted on")
    gdb.execute("set exec-wrapper env -i")
    gdb.execute("tbreak *main")
    gdb.execute("run")
    bias = int(gdb.parse_and_eval("$pc"))
    thread_locals = [gdb.lookup_static_symbol(name) or gdb.lookup_global_symbol(name) for name in wanted["threads"]]
    thread_locals = [symbol for symbol in thread_locals if symbol]
    sites = {name: Site(bias + from_main, thread_locals) for name, from_main in wanted["sites"].items()}
    gdb.execute("continue")
    with open("values.json", "w") as file:
        json.dump({name: site.hits for name, site in sites.items() if any(site.hits)}, file)


main()
