"""Has `tapline why --rerun` explain each error of bench/errors.c, beside another user of ftrace."""

import csv
import re
import shlex
from pathlib import Path

from guests.catalog import Guest
from guests.host import TREE, run

from . import results

MODE = "why"

# The other user traces one function in every process, and has a probe.
SCRIPT = """
tracing=/sys/kernel/tracing
state() {{ (cd $tracing; cat current_tracer set_ftrace_filter set_ftrace_pid tracing_on kprobe_events; ls instances); }}
cp $share/errors .
./errors {name} 2>untraced
echo do_exit >$tracing/set_ftrace_filter; echo function >$tracing/current_tracer; echo >$tracing/trace
echo 'p:other/exit do_exit' >>$tracing/kprobe_events
state >before
mkdir -p $share/answers
tapline why -v --rerun -o - -o $share/answers/{name}.json -- \\
    sh -c 'wc -l </sys/kernel/debug/kprobes/list >>sites; exec ./errors {name} 2>>traced'
[ "$(sort -u traced)" = "$(cat untraced)" ] || echo "fault: the command's results differ"
state | cmp -s - before || echo "fault: the settings of ftrace have changed"
[ "$(grep -c ' errors-.* do_exit' $tracing/trace)" = "$(wc -l <traced)" ] || echo "fault: the other user missed calls"
sed 's/^/sites: /' sites; rm sites traced
echo '-:other/exit' >>$tracing/kprobe_events; echo nop >$tracing/current_tracer; echo >$tracing/set_ftrace_filter
"""


def build(guest: Guest, folder: Path) -> list[str]:
    """Returns the names of the errors."""
    compiler = f"{guest.architecture.tool_prefix}gcc"
    run(compiler, "-O1", "-D_GNU_SOURCE", "-static", "-o", folder / "errors", TREE / "bench/errors.c")
    with open(TREE / "bench/origins.tsv") as table:
        return [row["name"] for row in csv.DictReader(table, delimiter="\t")]


def script_for(name: str) -> str:
    return SCRIPT.format(name=shlex.quote(name))


def judge(result: results.Result, output: str, errors: str) -> None:
    result.functions = len(re.findall(r"^    \w+ ", output.partition("came up through")[2], re.MULTILINE)) + 1
    result.sites = sum(map(int, re.findall(r"^sites: (\d+)", output, re.MULTILINE)))
    result.hits = sum(map(int, re.findall(r" fits? (\d+) observations?$", errors, re.MULTILINE)))
    if fault := re.search(r"^fault: (.*)", output, re.MULTILINE):
        result.fault = fault[1]
    elif " 1 explained" not in errors:
        result.fault = "the failure was not explained"
