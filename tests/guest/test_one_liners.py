"""Each command of docs/one-liners.md answers its question about a known workload."""

import re

import pytest
from harness import TREE

pytestmark = pytest.mark.guests("x86-6.1")

COMMANDS = dict(re.findall(r"^\| (.*?)\? \|.*\| `(tapline .*)` \|$", (TREE / "docs/one-liners.md").read_text(), re.M))
WORKLOAD = (
    "sh -c 'dd if=/dev/zero of=/dev/null bs=5000 count=7 status=none; cat /missing 2>/dev/null; "
    "(sleep 1; echo) | dd of=/dev/null bs=77 count=1 status=none; trap : USR1; kill -USR1 $$'"
)
ANSWERS = {
    "Which files are opened": r'filename="/dev/zero"\) = 3',
    "Which opens fail": r'filename="/missing"\) = -ENOENT',
    "Which programs start": r"sched_process_exec .*filename=\"/bin/sh\"",
    "Who makes the most system calls": r"^dd +\d+",
    "How many bytes does each program read": r"^dd +\d+ +3\d,?\d\d\d +1 +5,?000",
    "How large are its reads": r"^ +5,?000 +7 \|#",
    "How long do they take": r"^dd +\d+\n +duration_ns: ",
    "Which reads are slow": r"vfs_read\(count=77\) = 1 ",
    "Which files are read most": r"^zero +7 +35,?000",
    "How often is each function called": r"^vfs_write +10$",
    "By which paths": r"vfs_write\n +ksys_write\n",
    "Who sends signals": r"signal_generate .*sig=10",
}


@pytest.mark.parametrize("question", ANSWERS | COMMANDS)
def test_one_liner(guest, question):
    result = guest.run(f"{COMMANDS[question]} -- {WORKLOAD}")
    assert re.search(ANSWERS[question], result.stdout, re.MULTILINE), result
