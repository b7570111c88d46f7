"""Finding plugins, and refusing broken ones."""

import os
import re
import shutil

import pytest
from harness import TREE

PLUGIN = """
#include <tapline/output.h>

static int begin(void *instance, const struct tapline_trace *trace, struct tapline_error *error) { return 0; }
static int record(void *instance, const struct tapline_record *record, struct tapline_error *error) { return 0; }
static int end(void *instance, const struct tapline_totals *totals, struct tapline_error *error) { return 0; }

static struct {
    struct tapline_output output;
    char from_a_later_version[4096];
} acme = { { { TAPLINE_DESCRIBE(acme, TAPLINE_PLUGIN_OUTPUT), .name = "acme", .summary = "a vendor's" },
             .extensions = ".acme", .begin = begin, .record = record, .end = end }, "x" };
static const struct tapline_plugin later_kind = { TAPLINE_DESCRIBE(later_kind, 99), .name = "later" };

const struct tapline_plugin *const *tapline_plugins(void)
{
    static const struct tapline_plugin *const list[] = { &later_kind, &acme.output.plugin, 0 };
    CHANGE;
    return list;
}
"""


@pytest.fixture
def vendor(tmp_path, compile_c):
    """Puts a plugin into a folder that the user's configuration names."""
    folder = tmp_path / "vendor"
    folder.mkdir()
    (tmp_path / ".config/tapline").mkdir(parents=True)
    (tmp_path / ".config/tapline/tapline.ini").write_text(f"[tapline]\nplugin_path = {folder}\n")

    def install(name, change="", flags=()):
        built = compile_c(PLUGIN, ["-shared", "-fPIC", f"-I{TREE}/core/include", f"-DCHANGE={change}", *flags])
        return folder / os.path.basename(shutil.copy(built, folder / name))

    return install


def plan(tapline, *arguments, status=0):
    return tapline("trace", "--dry-run", "-e", "sched:sched_switch", *arguments, status=status)


def loaded(result):
    return re.findall(r"loaded \S*/(\S+)", result.stderr)


def test_only_the_plugins_in_use_are_loaded(tapline):
    assert loaded(plan(tapline, "-v")) == ["output-text.so", "backend-bpf.so"]
    assert loaded(plan(tapline, "-v", "-o", "hits.CSV")) == ["output-csv.so", "backend-bpf.so"]


def test_a_plugin_is_found_whatever_its_file_is_called(tapline, vendor):
    path = vendor("libodd.so")
    assert f"output acme: a vendor's\n    from {path}\n" in tapline("plugins").stdout
    plan(tapline, "--format", "acme")
    assert "output-text.so" not in loaded(plan(tapline, "-v", "-o", "out.acme"))


def test_the_first_folder_wins(tapline, vendor):
    vendor("mine.so", 'acme.output.plugin.name = "text"')
    assert "output-text.so (hidden by an earlier one)" in tapline("plugins").stdout
    assert "output-text.so" not in loaded(plan(tapline, "-v"))


def test_a_broken_replacement_is_not_passed_over_in_silence(tapline, vendor):
    path = vendor("output-text.so", "acme.output.plugin.abi_version = 2")
    assert plan(tapline).stderr.count(f"warning: cannot load the plugin {path}") == 1


def test_a_missing_plugin_is_named_with_those_that_exist(tapline):
    stderr = plan(tapline, "--format", "cvs", status=1).stderr
    assert "no output plugin called 'cvs'" in stderr and "did you mean csv?" in stderr and "plugin_path" in stderr


@pytest.mark.parametrize("change, flags, expected", [
    ("acme.output.plugin.abi_version = 2", [], "it has ABI version 2, and tapline has 1"),
    ("acme.output.plugin.size = 0", [], "no size or no name"),
    ("acme.output.plugin.size = sizeof(struct tapline_plugin)", [], "lacks begin(), record() or end()"),
    ("acme.output.plugin.kind = TAPLINE_PLUGIN_ARCH", [], "the arch 'acme' needs"),
    ("", ["-Dtapline_plugins=other"], "does not export tapline_plugins()"),
    ("void nowhere(void); nowhere()", [], "undefined symbol: nowhere"),
    ("__builtin_trap()", [], "it crashed"),
])
def test_an_incompatible_plugin_is_explained(tapline, vendor, change, flags, expected):
    path = vendor("output-acme.so", change, flags)
    stderr = plan(tapline, "--format", "acme", status=1).stderr
    assert f"cannot load the plugin {path}: " in stderr and expected in stderr and "remove it" in stderr


def test_a_damaged_file_costs_only_its_own_plugins(tapline, vendor):
    path = vendor("output-acme.so")
    whole = path.read_bytes()
    for damaged in (b"", b"#!/bin/sh\n" * 99, whole[:64], whole[:5000], whole[:-1], whole[:4] + b"\3" + whole[5:]):
        path.write_bytes(damaged)
        assert f"cannot load the plugin {path}" in plan(tapline, "--format", "acme", status=1).stderr
    plan(tapline)
    listing = tapline("plugins", status=1)
    assert "output text:" in listing.stdout and str(path) in listing.stderr


@pytest.mark.parametrize("culprit, mode", [("vendor", 0o777), ("vendor", 0o1777), ("vendor/output-acme.so", 0o777)])
def test_world_writable_code_never_runs(tapline, vendor, tmp_path, culprit, mode):
    vendor("output-acme.so", 'fclose(fopen("ran", "w"))')
    (tmp_path / culprit).chmod(mode)
    assert "world-writable" in plan(tapline, "--format", "acme", status=1).stderr
    assert not (tmp_path / "ran").exists()
    (tmp_path / culprit).chmod(0o755)
    plan(tapline, "--format", "acme")
    assert (tmp_path / "ran").exists()
