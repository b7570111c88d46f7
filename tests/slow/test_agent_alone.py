"""The agent builds with nothing but a compiler, and needs little memory."""

import os
import re

from harness import CONFIGURE, run
from harness.tools import OUTSIDE_MAKE
from tracefs_cases import hits_and_lost

STORM = r"""
#include <stdlib.h>
#include <string.h>
__attribute__((noipa)) int work(char *bytes) { return *bytes; }
int main(void)
{
	char bytes[32768];

	/* Stacks that differ cannot be folded. */
	for (int n = 0; n < 5000; n++)
		work(memset(bytes, n, sizeof(bytes)));
	return 0;
}
"""
# Passes nothing on while the file "stall" exists.
VALVE = """
import os, sys, time
while chunk := os.read(0, 65536):
    while os.path.exists("stall"):
        time.sleep(0.01)
    sys.stdout.buffer.write(chunk)
    sys.stdout.flush()
"""


def test_builds_without_libraries_and_keeps_no_backlog(tapline, compile_c, tmp_path):
    (build := tmp_path / "build").mkdir()
    options = {"cwd": build, "env": OUTSIDE_MAKE, "timeout": 1200}
    run(
        CONFIGURE, "--enable-agent-only", "--enable-werror", "--disable-dependency-tracking", "CFLAGS=-O0",
        "PKG_CONFIG_LIBDIR=/nonexistent", f"--prefix={tmp_path}/board", **options,
    )
    run("make", "-s", f"-j{os.cpu_count()}", "install", **options)
    assert sorted(path.name for path in (tmp_path / "board").rglob("*") if path.is_file()) == [
        "arch-arm.so", "arch-x86.so", "backend-kmod.so", "backend-tracefs.so", "tapline-agent",
    ]

    storm = compile_c(STORM)
    script = f"touch stall; {storm}; grep RssAnon /proc/$PPID/status >done; rm stall"
    result = tapline(
        "trace", "--remote", f"board/bin/tapline-agent | python3 -Sc '{VALVE}'", "--link-timeout", "2m",
        "-g", "-x", storm, "work", "-o", "/dev/null", "--", "sh", "-c", script,
    )
    assert sum(hits_and_lost(result)) == 5000
    assert int(re.search(r"(\d+) kB", (tmp_path / "done").read_text())[1]) < 16 << 10
