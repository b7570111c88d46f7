"""Traces a program, and returns what was printed of each hit."""

import re

COMPILERS = ["gcc -O0", "gcc -O2", "gcc -Os -gdwarf-4", "clang -O0", "clang -O2"]


def build(compile_c, source, compiler, *more):
    cc, *flags = compiler.split()
    return compile_c(source, ["-g", *flags, *more], cc=cc)


def line_of(source, mark):
    """The probe point of the one line that ends with the comment /* MARK */."""
    (number,) = (number for number, text in enumerate(source.splitlines(), 1) if text.endswith(f"/* {mark} */"))
    return f"prog.c:{number}"


def trace(tapline, program, *probes, **options):
    return tapline("trace", "-x", program, *probes, "--", program, **options)


def events(tapline, program, *probes):
    """The JSON events, by name."""
    found = {}
    for record in trace(tapline, program, "--format", "json", *probes).json():
        if record["type"] == "event":
            found.setdefault(record["event"], []).append(record)
    return found


def values(found, name):
    """Each hit's arguments, with the status in the place of one that is missing."""
    return [event["args"] | event.get("status", {}) for event in found.get(name, [])]


def texts(tapline, program, *probes):
    """Each hit's arguments as the text output has them."""
    return [re.search(r" (\w+[=(].*?)(  at .*)?$", line)[1] for line in trace(tapline, program, *probes).lines]
