"""Runs inside gdb: writes the integer variables at the first hits of each site in sites.json to values.json."""

import json

import gdb

HITS = 6
INTEGERS = (gdb.TYPE_CODE_INT, gdb.TYPE_CODE_CHAR, gdb.TYPE_CODE_BOOL, gdb.TYPE_CODE_ENUM)


def visible_integers(address):
    """The innermost variable of each name, out to the function or inlined function around the address."""
    symbols = {}
    block = gdb.block_for_pc(address)
    while block and not block.is_static and not block.is_global:
        for symbol in block:
            if symbol.is_variable or symbol.is_argument or symbol.addr_class == gdb.SYMBOL_LOC_CONST:
                symbols.setdefault(symbol.name, symbol)
        block = None if block.function else block.superblock
    return [symbol for symbol in symbols.values() if is_integer_variable(symbol)]


def is_integer_variable(symbol):
    kind = symbol.type.strip_typedefs()
    if kind.code == gdb.TYPE_CODE_ENUM and symbol.name in kind.keys():
        return False
    return kind.code in INTEGERS and kind.sizeof <= 8


class Site(gdb.Breakpoint):
    def __init__(self, address):
        super().__init__(f"*{address}", internal=True)
        self.symbols = visible_integers(address)
        self.hits = []

    def stop(self):
        values = {}
        for symbol in self.symbols:
            try:
                values[symbol.name] = int(symbol.value(gdb.newest_frame()))
            except gdb.error:
                pass  # optimized out
        self.hits.append(values)
        self.enabled = len(self.hits) < HITS
        return False


def main():
    gdb.execute("set breakpoint always-inserted on")
    gdb.execute("set exec-wrapper env -i")
    gdb.execute("tbreak *main")
    gdb.execute("run")
    bias = int(gdb.parse_and_eval("$pc"))
    with open("sites.json") as file:
        sites = {name: Site(bias + from_main) for name, from_main in json.load(file).items()}
    gdb.execute("continue")
    with open("values.json", "w") as file:
        json.dump({name: site.hits for name, site in sites.items() if any(site.hits)}, file)


main()
