"""ABI 1 is kept for good. abi-1/ has its first headers, and abi-1.1/ those of the next release. Neither changes."""

import functools
import json
import re
import shutil

import pytest
from harness import TREE, need_tools, run
from scripted import ABI_1

SDK = TREE / "core/include"
TARGETS = ["x86_64-linux-gnu", "i686-linux-gnu", "arm-linux-gnueabihf", "aarch64-linux-gnu"]
ABI_1_1 = ABI_1.with_name("abi-1.1")
# These are embedded in others, or lie in arrays with no stride, so even growing at the end would break a plugin.
NEVER_GROW = {"tapline_registers"}.union(*(
    re.findall(r"never grows[^/]*/\nstruct (\w+)", header.read_text()) for header in ABI_1_1.glob("tapline/*.h")
))
STRICT = ["-fsyntax-only", "-Wall", "-Wextra", "-Werror"]


def include_all(folder):
    return "".join(f"#include <{folder.name}/{header.name}>\n" for header in sorted(folder.glob("*.h")))


def aged(text):
    return text.replace("tapline", "frozen").replace("TAPLINE", "FROZEN")


def structure_checks(node):
    name = node["name"]
    for member in (child for child in node["inner"] if child["kind"] == "FieldDecl"):
        field = member["name"]
        yield f"offsetof(struct {name}, {field}) == offsetof(struct {aged(name)}, {field})"
        yield f"__builtin_types_compatible_p(__typeof__(((struct {name} *)0)->{field}), {member['type']['qualType']})"
    yield f"sizeof(struct {name}) {'==' if name in NEVER_GROW else '>='} sizeof(struct {aged(name)})"


@functools.cache
def checks_of(frozen):
    """What must hold of today's headers, as C expressions. The frozen names have `frozen` for `tapline`."""
    need_tools("clang")
    everything = include_all(frozen / "tapline")
    tree = run("clang", "-fsyntax-only", "-Xclang", "-ast-dump=json", f"-I{frozen}", "-xc", "-", stdin=everything)
    macros = run("clang", "-dM", "-E", f"-I{frozen}", "-", stdin=everything)
    constants = re.findall(r"#define (TAPLINE_\w+) +\S", macros.stdout)
    found = []
    for node in (node for node in json.loads(tree.stdout)["inner"] if node.get("name", "").startswith("tapline_")):
        if node["kind"] == "EnumDecl":
            constants += [child["name"] for child in node["inner"] if child["kind"] == "EnumConstantDecl"]
        elif node["kind"] == "RecordDecl" and node.get("completeDefinition"):
            found += structure_checks(node)
        elif node["kind"] == "FunctionDecl":
            found.append(f"__builtin_types_compatible_p(__typeof__({node['name']}), {node['type']['qualType']})")
    return found + [f"(long long){name} == (long long){aged(name)}" for name in constants]


def compare(frozen, sdk, folder, compiler="gcc", status=0):
    need_tools(compiler)
    (folder / "frozen").mkdir()
    for header in (frozen / "tapline").glob("*.h"):
        (folder / "frozen" / header.name).write_text(aged(header.read_text()))
    source = include_all(frozen / "tapline") + include_all(folder / "frozen")
    source += "".join(f'_Static_assert({check}, "{check}");\n' for check in checks_of(frozen))
    return run(compiler, "-fsyntax-only", f"-I{sdk}", f"-I{folder}", "-xc", "-", stdin=source, status=status)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("frozen", [ABI_1, ABI_1_1], ids=lambda path: path.name)
def test_every_frozen_member_and_constant_is_kept(frozen, target, tmp_path):
    assert len(checks_of(frozen)) > 500
    compare(frozen, SDK, tmp_path, f"{target}-gcc")


@pytest.mark.parametrize("header, old, new, named", [
    ("output.h", "\tuint32_t needs;", "\tuint64_t added;\n\tuint32_t needs;", "tapline_output, needs"),
    ("output.h", "int (*flush)(void *instance,", "int (*flush)(void *instance, int added,", "->flush"),
    ("event.h", "TAPLINE_FAULT = 3", "TAPLINE_FAULT = 9", "TAPLINE_FAULT"),
    ("record.h", "(uint64_t)-512", "(uint64_t)-513", "TAPLINE_CHAIN_USER"),
    ("error.h", "\n};", "\n\tint added;\n};", "sizeof(struct tapline_error)"),
    ("record.h", "least, most;", "least, most, added;", "sizeof(struct tapline_measure)"),
    ("record.h", "TAPLINE_RECORD_COUNTS = 9", "TAPLINE_RECORD_COUNTS = 99", "TAPLINE_RECORD_COUNTS"),
])
def test_a_break_would_be_noticed(tmp_path, header, old, new, named):
    changed = shutil.copytree(SDK, tmp_path / "sdk", copy_function=shutil.copyfile) / "tapline" / header
    changed.write_text(changed.read_text().replace(old, new, 1))
    assert named in compare(ABI_1_1, tmp_path / "sdk", tmp_path, status=1).stderr


@pytest.mark.parametrize("compiler", ["gcc -xc -std=c99 -Wpedantic", "g++ -xc++ -std=c++11", "clang -xc++ -std=c++20"])
def test_each_header_compiles_alone(compiler, tmp_path):
    need_tools(compiler.split()[0])
    for header in (SDK / "tapline").glob("*.h"):
        (tmp_path / header.stem).write_text(f"#include <tapline/{header.name}>\n" * 2)
    run(*compiler.split(), *STRICT, f"-I{SDK}", *(path for path in tmp_path.iterdir() if path.is_file()))
