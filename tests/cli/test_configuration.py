"""Where settings come from, and what a mistake in them gets."""

import os
import re
import shutil

import pytest
from harness import TREE, missing, need_root


def colour(result):
    return re.search(r"^ +color = (\w+)", result.stdout, re.M)[1]


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def test_each_layer_overrides_the_one_before(tapline, tmp_path):
    prefix = tmp_path / "moved"
    (prefix / "bin").mkdir(parents=True)
    shutil.copy(tapline.path, prefix / "bin")
    shutil.copytree(tapline.plugins, prefix / "bin/plugins", ignore=shutil.ignore_patterns("*.o", "*.Po", "*.ko"))
    tapline.path = prefix / "bin/tapline"
    assert colour(tapline("plugins")) == "auto"
    system = re.search(r"cannot read (\S+/tapline.ini)", tapline("plugins", "-v").stderr)[1]
    if not system.startswith(str(prefix)):
        missing("this build keeps its system file outside its prefix")
    write(prefix / os.path.relpath(system, prefix), "[output.text]\ncolor = never\n")
    assert colour(tapline("plugins")) == "never"
    write(tmp_path / ".config/tapline/tapline.ini", "[output.text]\ncolor = always\n")
    assert colour(tapline("plugins")) == "always"
    write(tmp_path / "team.ini", "[output.text]\ncolor = auto\n")
    assert colour(tapline("plugins", "-c", "team.ini")) == "auto"
    assert colour(tapline("plugins", "--set", "output.text.color=never", "-c", "team.ini")) == "never"


def test_the_sample_file_states_valid_defaults(tapline, tmp_path):
    sample = (TREE / "conf/tapline.ini").read_text()
    write(tmp_path / "all.ini", re.sub(r"^;", "", sample, flags=re.M))
    plain, stated = tapline("plugins"), tapline("plugins", "-c", "all.ini")
    assert stated.stderr == ""
    assert "set by all.ini" in stated.stdout
    assert re.findall(r"\w+ = \S*", stated.stdout) == re.findall(r"\w+ = \S*", plain.stdout)


@pytest.mark.parametrize("text, expected", [
    ("[tapline]\n\nbackned = kmod\n", "t.ini:3: unknown key 'backned' in [tapline]\n  did you mean backend?"),
    ("[output.text]\ncolour = never\n", "t.ini:2: unknown key 'colour' in [output.text]\n  did you mean color?"),
    ("[probe.a]\nzzz = 1\n", "it has the keys probe, exec, module"),
    ("[trace]\nformat = csv\n", "'format' belongs in [tapline]"),
    ("[trcae]\ncount = 1\n", "t.ini:2: this key is in an unknown section, [trcae]\n  did you mean trace?"),
    ("[output.text]\ncolor = pink\n", "t.ini:2: 'pink' is no value for color\n  give one of auto|always|never"),
    ("[trace]\ncount = many\n", "t.ini:2: 'many' is no value for count"),
    ("[trace]\nduration = 5 fortnights\n", "t.ini:2: '5 fortnights' is no value for duration"),
    ("[trace]\nwhere = n >\n", "t.ini:2: --where, column 4"),
    ("[probe.a]\nprobe = work n->\n", "t.ini:2: "),
    ("[probe.a]\nexec = ./app\n", "[probe.a] has no probe"),
    ("[tapline]\nplugin_path = /usr:plugins\n", "t.ini:2: plugin_path '/usr:plugins' is not absolute"),
    ("[tapline]\n\033[2J = 1\n", "unknown key '\\x1b[2j'"),
])
def test_a_mistake_gets_its_place_and_a_remedy(tapline, tmp_path, text, expected):
    write(tmp_path / "t.ini", text)
    assert expected in tapline("trace", "--dry-run", "-c", "t.ini", "main", status=1).stderr


def test_a_section_for_a_missing_plugin_is_only_a_warning(tapline, tmp_path):
    write(tmp_path / "t.ini", "[output.cvs]\na = 1\nb = 2\n")
    stderr = tapline("plugins", "-c", "t.ini").stderr
    assert stderr.count("t.ini:") == 1 and "did you mean csv?" in stderr


def test_nothing_is_read_from_the_current_folder(tapline, tmp_path):
    for name in ("tapline.ini", "conf/tapline.ini", "tapline/tapline.ini", ".config/tapline/tapline.ini"):
        write(tmp_path / name, "no INI file\n")
    write(tmp_path / "plugins/output-text.so", "no plugin\n")
    assert tapline("plugins", env={"XDG_CONFIG_HOME": ".", "HOME": "."}).stderr == ""


def test_what_anyone_can_write_is_refused(tapline, tmp_path):
    folder = tmp_path / "open"
    file = write(folder / "below/t.ini", "[output.text]\ncolor = never\n")
    (tmp_path / "link.ini").symlink_to("open/below/t.ini")
    for culprit, mode in ((file, 0o666), (file.parent, 0o777), (folder, 0o777)):
        culprit.chmod(mode)
        for path in (file, "link.ini"):
            assert "world-writable" in tapline("plugins", "-c", path, status=1).stderr
        culprit.chmod(mode & 0o755)
    folder.chmod(0o1777)
    assert colour(tapline("plugins", "-c", "link.ini")) == "never"


def test_a_sticky_folder_guards_only_ones_own_entries(tapline, tmp_path):
    need_root()
    file = write(tmp_path / "sticky/t.ini", "")
    file.parent.chmod(0o1777)
    os.chown(file, 54321, 54321)
    assert "world-writable" in tapline("plugins", "-c", file, status=1).stderr
    tapline("plugins", "-c", file, env={"SUDO_UID": 54321})


def test_an_unsafe_user_file_is_skipped_with_a_warning(tapline, tmp_path):
    write(tmp_path / ".config/tapline/tapline.ini", "[output.text]\ncolor = never\n").chmod(0o666)
    result = tapline("plugins")
    assert colour(result) == "auto" and "world-writable" in result.stderr


@pytest.mark.parametrize("arguments, expected", [
    (["trcae"], "did you mean trace?"),
    (["trace"], "give a probe"),
    (["trace", "f", "--frmat", "csv"], "did you mean --format?"),
    (["trace", "f", "-Z"], "unknown option -Z"),
    (["trace", "f", "-o"], "-o needs a value"),
    (["trace", "f", "--all=1"], "--all takes no value"),
    (["trace", "f", "--"], "a command must follow"),
    (["trace", "f", "-p", "1x"], "-p takes process ids"),
    (["trace", "f", "-p", "1", "-a"], "not both"),
    (["trace", "f", "--count", "0"], "at least 1"),
    (["trace", "f", "--count", "-1"], "whole number"),
    (["trace", "f", "--duration", "soon"], "such as 10s"),
    (["trace", "f", "--stack", "lbr"], "none|fp|dwarf"),
    (["trace", "f", "--call-graph=lbr"], "none|fp|dwarf"),
    (["trace", "f", "/bin/sh"], "put -- before the command"),
    (["trace", "f", "--stack-size", "1M"], "8 to 64K"),
    (["trace", "f", "--where", "n = 1"], "write =="),
    (["trace", "f", "-o", "-", "-o", "-"], "only one output"),
    (["trace", "f", "--set", "color"], "SECTION.KEY=VALUE"),
    (["report", "a.data", "b.data"], "give one recording"),
    (["plugins", "x"], "unexpected argument"),
])
def test_wrong_usage_exits_with_2(tapline, arguments, expected):
    result = tapline(*arguments, status=2)
    assert expected in result.stderr and result.stdout == ""


def test_help_and_version(tapline):
    assert re.fullmatch(r"tapline \d+\.\d+\.\d+\n", tapline("--version").stdout)
    assert "Examples:" in tapline("--help").stdout
    for command in ("trace", "why", "graph", "probe", "report", "plugins"):
        text = tapline(command, "--help").stdout
        assert text.startswith(f"Usage: tapline {command}") and "Example" in text
        assert tapline("help", command).stdout == text
