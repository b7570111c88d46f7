"""Every number that gdb shows at a seeded sample of statements, hit by hit, in code that we did not write.

TAPLINE_TEST_SEED chooses another sample, and TAPLINE_TEST_THOROUGH a larger one.
"""

import bisect
import csv
import json
import os
import random
import re
import struct
from collections import Counter, defaultdict
from pathlib import Path

import pytest
from harness import missing, need_tools, run

HERE = Path(__file__).parent
SEED = int(os.environ.get("TAPLINE_TEST_SEED", "1"))
SITES = 4000 if os.environ.get("TAPLINE_TEST_THOROUGH") else 600
BUILDS = [
    ("png", "gcc", "-O0 -gdwarf-5"),
    ("png", "gcc", "-O2 -gdwarf-5"),
    ("png", "clang", "-O2 -gdwarf-4"),
    ("jpeg", "gcc", "-O2 -gdwarf-5 -flto"),
    ("jpeg", "gcc", "-Os -gdwarf-4"),
    ("jpeg", "clang", "-O1 -gdwarf-5"),
    ("text", "gcc", "-O3 -gdwarf-4"),
    ("text", "clang", "-O0 -gdwarf-5"),
    ("text", "clang", "-O2 -gdwarf-5 -flto"),
    ("hash", "gcc", "-O2 -gdwarf-5"),
    ("hash", "gcc", "-Og -gdwarf-4 -DXXH_NO_INLINE_HINTS=1"),
    ("hash", "clang", "-O3 -gdwarf-5"),
    ("library", "g++", "-O2 -gdwarf-5"),
    ("library", "rustc", "-g -C opt-level=1 -C prefer-dynamic -C rpath"),
]
SUFFIXES = {"g++": ".cc", "rustc": ".rs"}
STATEMENT = re.compile(r"^\S+\.(?:h|tcc|rs) +\d+ +0x([0-9a-f]+) .*x$", re.MULTILINE)
THREAD_LOCAL = re.compile(r" TLS .* (\w+)$", re.MULTILINE)


def sample_sites(program, optimized):
    """Statements of the library's code by their addresses, each with its distance from main."""
    rows = [line.split() for line in run("nm", "-nS", "--defined-only", program).lines]
    functions = [(int(row[0], 16), int(row[1], 16), row[3]) for row in rows if len(row) == 4 and row[2] in "tTW"]
    main = next(start for start, _, name in functions if name == "main")
    sites = {}
    for text in STATEMENT.findall(run("readelf", "-W", "--debug-dump=decodedline", program).stdout):
        address = int(text, 16)
        start, size, _ = functions[bisect.bisect(functions, (address + 1,)) - 1]
        # Before an unoptimized prologue, gdb shows the stack's leftovers as the parameters.
        if start <= address < start + size and (optimized or address > start) and address != main:
            sites[hex(address)] = address - main
    return dict(random.Random(SEED).sample(sorted(sites.items()), min(SITES, len(sites))))


def ask_gdb(program, sites, folder):
    thread_locals = sorted(set(THREAD_LOCAL.findall(run("readelf", "-Ws", program).stdout)))
    (folder / "sites.json").write_text(json.dumps({"sites": sites, "threads": thread_locals}))
    (folder / "values.json").unlink(missing_ok=True)
    run("gdb", "-nx", "-batch", "-x", HERE / "gdb_values.py", program, cwd=folder, env={"DEBUGINFOD_URLS": None})
    values = json.loads((folder / "values.json").read_text())
    return {
        (site, hit, name): value
        for site, hits in values.items() for hit, variables in enumerate(hits) for name, value in variables.items()
    }


def ask_tapline(tapline, program, wanted):
    """Addresses and the environment are as under gdb, so that pointers held in integers are equal too."""
    names = defaultdict(dict)
    for site, _, name in wanted:
        names[site][name] = None
    sites = list(names)
    probes = [f"s{i}={site} " + " ".join(f"v{j}={name}" for j, name in enumerate(names[site]))
              for i, site in enumerate(sites)]
    tapline("trace", "-x", program, "-o", "hits.csv", *probes, "--", "setarch", "-R", "env", "-i", program)
    hits = Counter()
    values = {}
    with open(tapline.cwd / "hits.csv", newline="") as file:
        for row in csv.DictReader(file):
            site = sites[int(row["event"][1:])]
            for j, name in enumerate(names[site]):
                if (site, hits[site], name) in wanted:
                    values[site, hits[site], name] = row[f"v{j}"]
            hits[site] += 1
    return values


def is_same(number, text):
    if text is None or isinstance(number, int):
        return text == str(number)
    form = {4: "f", 8: "d"}[number[0]]
    are_nans = str(number[1]) == text.lstrip("-") == "nan"
    return are_nans or struct.pack(form, number[1]) == struct.pack(form, float(text))


def describe(keys, expected, got):
    first_hits = {(site, name): (site, hit, name) for site, hit, name in sorted(keys, reverse=True)}
    return "\n".join(
        f"'{key[0]} {key[2]}' hit {key[1]}: gdb {expected[key]}, tapline {got.get(key)}" for key in first_hits.values()
    )


@pytest.mark.parametrize("workload, compiler, flags", BUILDS)
def test_values_equal_those_of_gdb(tapline, compile_c, tmp_path, workload, compiler, flags):
    need_tools("gdb", "nm", "readelf", "setarch")
    if not all(Path("/usr/include", header).exists() for header in ("stb/stb_image.h", "xxhash.h")):
        missing("libstb-dev or libxxhash-dev is not installed; scripts/test installs them")
    source = HERE / "workloads" / (workload + SUFFIXES.get(compiler, ".c"))
    program = compile_c(source, flags if compiler == "rustc" else f"{flags} -w -lm", cc=compiler)
    sites = sample_sites(program, "-O0" not in flags)
    expected = ask_gdb(program, sites, tmp_path)
    got = ask_tapline(tapline, program, expected)

    withheld = {key for key in expected if got.get(key) in ("<optimized out>", "<unavailable>", "<fault>")}
    different = {key for key in expected if key not in withheld and not is_same(expected[key], got.get(key))}
    # A variable that is not yet set may hold a stack canary or the like: then gdb disagrees with itself.
    for _ in range(3):
        if different:
            again = ask_gdb(program, sites, tmp_path)
            different = {key for key in different if str(again.get(key)) == str(expected[key])}

    floats = sum(not isinstance(number, int) for number in expected.values())
    print(f"{program}: {len(expected)} values, {floats} floats, {len(withheld)} withheld, {len(different)} different")
    print(describe(withheld, expected, got))
    assert len(expected) >= 300
    assert not different, f"in {program}:\n{describe(different, expected, got)}"
    # In xxHash, gcc leaves some parameters to be found in the caller, which only gdb does.
    assert len(withheld) <= (0.03 if workload == "hash" else 0.01) * len(expected)
