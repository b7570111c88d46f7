"""The layering rules of docs/architecture.md, checked on the source and on what was built from it."""

import re
import shutil

import pytest
from harness import TREE, need_tools, run

# Each may use only those before it.
CORE_LAYERS = [
    "base", "host", "spec", "system", "remote", "object", "debug", "syntax", "plan",
    "symbolize", "unwind", "stream", "filter", "analysis", "run", "cli", "agent",
]
SDK = TREE / "core/include"
LIB = TREE / "lib"

# Names that belong to plugins. The build gives the default backend and format to the core as macros.
PLUGIN_WORDS = re.compile(
    r"\bEM_(?!NONE\b)[A-Z0-9_]+\b|\b__(x86_64|i386|arm|aarch64)__\b|\b[ku]probe_events\b|/sys/kernel/(debug/)?tracing"
    r'|"(x86[-_]64|i386|arm|arm64|aarch64|tracefs|kmod|replay|csv|json|folded|flamegraph)"'
    r"|(?i:(?<![a-z])(x86|i386|amd64|arm64|aarch64|thumb|exidx|endbr|riscv|s390|ppc))|(?<![A-Z])ARM(?![A-Z])"
)


def sources(folder):
    files = sorted(path for path in folder.rglob("*.[ch]"))
    assert files, f"{folder} has no source"
    return files


def includes(file, search):
    """The tree's own files that FILE includes."""
    for name in re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', file.read_text(), re.MULTILINE):
        candidates = (folder / name for folder in (file.parent, *search, TREE / "core", TREE / "plugins", TREE))
        if found := next((path for path in candidates if path.is_file()), None):
            yield found.resolve()


def forbidden_includes(folder, allowed):
    return [
        f"{file.relative_to(TREE)} includes {header.relative_to(TREE)}"
        for file in sources(folder)
        for header in includes(file, [SDK])
        if not any(header.is_relative_to(place) for place in allowed)
    ]


def symbols(file, *options):
    need_tools("nm")
    return {line.split()[-1].partition("@")[0] for line in run("nm", *options, file).lines if " " in line}


def built_plugins(tapline):
    plugins = sorted(tapline.plugins.glob("*.so"))
    assert plugins
    return plugins


def test_every_core_folder_has_a_place_in_the_order():
    assert {path.name for path in (TREE / "core").iterdir() if path.is_dir()} == {"include", *CORE_LAYERS}


@pytest.mark.parametrize("layer", CORE_LAYERS)
def test_a_core_folder_includes_only_those_before_it(layer):
    allowed = [SDK, LIB, *(TREE / "core" / name for name in CORE_LAYERS[: CORE_LAYERS.index(layer) + 1])]
    assert forbidden_includes(TREE / "core" / layer, allowed) == []


def test_a_core_folder_calls_only_those_before_it(tapline):
    def is_current(path):
        """A build folder keeps the objects of files that have moved."""
        return (TREE / path.parent.relative_to(tapline.build) / f"{path.stem.split('-', 1)[-1]}.c").exists()

    objects = {layer: list(filter(is_current, (tapline.build / "core" / layer).rglob("*.o"))) for layer in CORE_LAYERS}
    need_tools("nm")

    def names(layer, option):
        return set(run("nm", "--extern-only", "--just-symbols", option, *objects[layer]).lines)

    defined = {layer: names(layer, "--defined-only") for layer in CORE_LAYERS}
    upward = [
        f"{layer} calls {name} in {later}"
        for position, layer in enumerate(CORE_LAYERS)
        # Whatever links the core decides what running out of memory does.
        for name in names(layer, "--undefined-only") - {"memory_exhausted"}
        for later in CORE_LAYERS[position + 1:]
        if name in defined[later]
    ]
    assert upward == []


def test_the_sdk_and_lib_include_nothing_of_the_core():
    assert forbidden_includes(SDK, [SDK]) == []
    assert forbidden_includes(LIB, [SDK, LIB]) == []


@pytest.mark.parametrize("name", sorted(path.name for path in (TREE / "plugins").iterdir() if path.is_dir()))
def test_a_plugin_includes_only_the_sdk_and_common(name):
    folder = TREE / "plugins" / name
    assert forbidden_includes(folder, [SDK, LIB, TREE / "plugins/common", folder]) == []


def words_in(layers, words):
    """Where WORDS match the code of these folders, comments aside."""
    return [
        f"{file.relative_to(TREE)}: {match[0]}"
        for layer in layers
        for file in sources(TREE / "core" / layer)
        for match in words.finditer(re.sub(r"/\*.*?\*/", "", file.read_text(), flags=re.DOTALL))
    ]


def test_the_core_names_no_architecture_backend_or_format():
    assert words_in(CORE_LAYERS, PLUGIN_WORDS) == []


def test_the_life_cycle_names_no_analysis():
    analyses = "|".join(path.name for path in (TREE / "core/analysis").iterdir() if path.is_dir())
    assert words_in(["run"], re.compile(rf'\b({analyses})(_\w+|/|")|\bhist|\btrail')) == []


def test_a_finished_plan_needs_no_libdw():
    headers = run("gcc", "-M", "-D_GNU_SOURCE", f"-I{SDK}", f"-I{TREE}/core", f"-I{TREE}", TREE / "core/plan/plan.h")
    assert "tapline/site.h" in headers.stdout and not re.search(r"libdw|libelf|dwarf\.h", headers.stdout)


def test_each_plugin_exports_one_symbol(tapline):
    for plugin in built_plugins(tapline):
        assert symbols(plugin, "--dynamic", "--defined-only") == {"tapline_plugins"}, plugin.name


def test_no_plugin_links_or_calls_the_core(tapline):
    core = symbols(tapline.build / "libcore.a", "--extern-only", "--defined-only")
    for plugin in built_plugins(tapline):
        assert symbols(plugin, "--dynamic", "--undefined-only") & core == set(), plugin.name
        units = re.findall(r"DW_AT_name .*: (\S+\.c)$", run("readelf", "-wi", "--dwarf-depth=1", plugin).stdout, re.M)
        assert [unit for unit in units if re.search(r"(^|/)core/", unit)] == [], plugin.name


PROGRAM = "__attribute__((noinline)) int work(int n) { return n * n; }\nint main(int c) { return work(c + 6) != 49; }\n"


@pytest.mark.parametrize(
    "plugin, options, named, others",
    [
        ("output-csv", ["--format", "csv"], "csv", []),
        ("output-text", [], "text", ["--format", "csv"]),
        ("backend-tracefs", ["-b", "tracefs"], "tracefs", []),
        ("backend-bpf", ["-b", "bpf"], "bpf", []),
        ("arch-x86", [], "arch", None),
        ("arch-arm", None, None, []),
    ],
)
def test_deleting_a_plugin_removes_only_its_ability(tapline, compile_c, tmp_path, plugin, options, named, others):
    """OPTIONS need the deleted plugin, and OTHERS do not."""
    program = compile_c(PROGRAM)
    (tmp_path / "copy/plugins").mkdir(parents=True)
    for path in built_plugins(tapline):
        if path.stem != plugin:
            shutil.copy(path, tmp_path / "copy/plugins")
    tapline.path = shutil.copy(tapline.path, tmp_path / "copy")

    if options is not None:
        message = tapline("trace", "-x", program, *options, "work n", "--", program, status=None)
        assert message.status in (1, 2) and named in message.stderr and "plugin" in message.stderr, message
    if others is not None:
        assert re.search(r"n=7|,7\b", tapline("trace", "-x", program, *others, "work n", "--", program).stdout)


def test_a_name_is_one_type_in_the_core():
    definition = re.compile(r"^(?:static const )?(?:struct|enum|union) (\w+) \{|^typedef .* (\w+);", re.MULTILINE)
    names = [tag or alias for folder in (TREE / "core", LIB) for file in sources(folder)
             for tag, alias in definition.findall(file.read_text())]
    assert len(names) > 300 and {name for name in names if names.count(name) > 1} == set()


def test_the_arm_plugin_and_the_module_avoid_the_same_trap_code():
    """Each must stand alone, so each has the list, and a name missing from one could hang a machine."""
    plugin, module = (
        re.findall(r'"(\w+)"', re.search(r"bool is_needed_by_trap.*?};", (TREE / path).read_text(), re.DOTALL)[0])
        for path in ("plugins/arch-arm/sites.c", "plugins/backend-kmod/module/site.c")
    )
    assert plugin == module and "unwind_" in plugin
