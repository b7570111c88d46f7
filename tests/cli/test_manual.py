"""The manual page and bash completion keep up with the command."""

import re
import shlex

import pytest
from harness import TREE, missing, run

COMMANDS = ["trace", "why", "graph", "probe", "report", "plugins"]
BASH_COMPLETION = "/usr/share/bash-completion/bash_completion"


def long_options(text):
    text = re.sub(r"--\[no-\]([a-z-]+)", r"--\1 --no-\1", text)
    return set(re.findall(r"--[a-z][a-z-]*", text))


def options_in_help(tapline, command):
    lines = re.findall(r"^ {1,8}(-\S.*?)(?:  .*)?$", tapline(command, "--help").stdout, re.MULTILINE)
    options = long_options("\n".join(lines))
    assert "--help" in options
    return options


def test_the_manual_has_each_option_and_no_other(tapline):
    documented = long_options((TREE / "packaging/tapline.1").read_text().replace("\\-", "-"))
    real = {"--version"}.union(*(options_in_help(tapline, command) for command in COMMANDS))
    assert documented == real


@pytest.fixture
def complete(tapline):
    """What bash offers at the end of a line, given as the words that readline would make of it."""
    if run("test", "-f", BASH_COMPLETION, status=None).status:
        missing("bash-completion is not installed")

    def offers(*words):
        words = [str(tapline.path), *map(str, words)]
        script = f"""
            . {BASH_COMPLETION}; . {shlex.quote(str(TREE / "packaging/tapline.bash"))}
            COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)) COMP_LINE="$*"
            COMP_POINT=${{#COMP_LINE}}
            _tapline tapline "${{@: -1}}" "${{@: -2:1}}"
            printf '%s\\n' "${{COMPREPLY[@]}}"
        """
        return set(run("bash", "-c", script, "bash", *words, cwd=tapline.cwd, env=tapline.env).lines) - {""}

    return offers


def test_completes_commands_and_options(tapline, complete):
    assert complete("p") == {"probe", "plugins"}
    for command in COMMANDS:
        assert complete(command, "--") == options_in_help(tapline, command)


def test_completes_plugins(complete):
    assert complete("trace", "--format", "f") == {"folded", "flamegraph"}
    assert complete("trace", "-b", "t") == {"tracefs"}


def test_completes_functions_and_variables(complete, compile_c):
    program = compile_c(TREE / "examples/jobs.c", name="jobs")
    assert complete("trace", "-x", program, "run_") == {"run_queue"}
    assert complete("why", "-x", program, "'wo") == {"work"}
    assert complete("trace", "-x", program, "'work n j") == {"work n job"}
    assert complete("trace", "-x", program, "'step=wo") == {"step=work"}
    assert "truncate" in complete("trace", "-x", "trunca")


def test_completes_the_traced_command(complete):
    assert "truncate" in complete("trace", "vfs_read", "--", "trunca")


def test_offers_no_name_that_the_shell_would_run(complete, compile_c, tmp_path):
    program = compile_c(r"""
        void odd(void) __asm__("\"odd$(>ran)\"");
        void odd(void) {}
        void oddly(void) {}
        int main(void) { return 0; }
    """)
    assert complete("trace", "-x", program, "odd") - {"odd"} == {"oddly"}
    assert not (tmp_path / "ran").exists()
