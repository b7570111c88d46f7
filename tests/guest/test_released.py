"""The command lines in the first release's documentation still work.

Those that trace or explore are planned on the host. With TAPLINE_TEST_THOROUGH all run in a guest, which takes minutes.
"""

import os
import re
import shlex
import shutil

import pytest
from harness import TREE

pytestmark = pytest.mark.guests("x86-6.1")

RELEASED = TREE / "tests/cli/released"
COMMANDS = (RELEASED / "commands.txt").read_text().splitlines()
APP = """
#include <unistd.h>
struct job { int id; char *name; };
int work(int n, struct job *job) { return n + job->id; }
int run_job(struct job *job) { return usleep(11000) + work(1, job); }
int save(char *path) { return write(1, path, 1); }
int main(void) { char name[] = "\\n"; return run_job(&(struct job){ 4, name }) + save(name) != 6; }
"""


@pytest.fixture(autouse=True)
def files_that_they_name(kernel, compile_c, tmp_path):
    (tmp_path / "build").mkdir()
    for name in ("app", "jobs", "build/server"):
        shutil.copy(compile_c(APP, "-O0 -g"), tmp_path / name)
    shutil.copy(RELEASED / "slow-jobs.ini", tmp_path)
    (tmp_path / "linux").symlink_to(kernel.source)
    (tmp_path / "vmlinux").symlink_to(kernel.vmlinux)


def test_each_is_planned(tapline, kernel):
    tapline.env["XDG_CACHE_HOME"] = TREE / "build/index" / kernel.guest.name
    for _, command, *words in map(shlex.split, COMMANDS):
        words = words[:words.index("--")] if "--" in words else words
        if command in ("trace", "why"):
            assert tapline(command, "--dry-run", "-k", "vmlinux", "-s", "linux", *words).stdout
        elif "-k" in words:
            assert "vfs_read" in tapline(command, "-s", "linux", *words).stdout


@pytest.mark.skipif(not os.environ.get("TAPLINE_TEST_THOROUGH"), reason="set TAPLINE_TEST_THOROUGH to run them")
def test_each_runs(guest, tmp_path):
    """With Debian's commands, as busybox's read less."""
    guest.run("hostname >/etc/hostname; ! grep -q '^loop ' /proc/modules || rmmod loop")
    for line in COMMANDS:
        traces = line.split()[1] in ("trace", "why")
        ending = " --duration 1s" if traces and not re.search(" -- | --duration ", line) else ""
        sources = " -s linux" if " -L " in line else ""
        script = f"cd {tmp_path}; PATH=/usr/local/bin:/usr/bin:/bin; {line}{ending}{sources}"
        result = guest.run(script, status=None if traces else 0, timeout=1200)
        if traces:
            assert re.search(rf"^tapline: {'' if ending else '(?!0)'}\d+ (hit|call)s?\b", result.stderr, re.M), result
