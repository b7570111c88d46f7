"""Runs clang-tidy on C files with the flags that make gives them, skipping those that it has passed unchanged."""

import hashlib
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TREE = Path(__file__).resolve().parents[1]
BUILD = TREE / "build/native"
PASSED = TREE / "build/tidy"

# Code here that make does not build is checked all the same. Elsewhere such a file is a program for the tests to
# trace, odd on purpose, or needs the kernel's headers.
ALSO_CHECKED = ("examples/", "bench/", "tests/fuzz/")
USUAL_FLAGS = ["-std=gnu11", "-include", "config.h", "-I."]
USUAL_FLAGS += [f"-I{TREE / folder}" for folder in (".", "core/include", "core", "plugins", "tests")]


def flags_from_make() -> dict[str, list[str]]:
    # Every object depends on config.h, so pretending that it has changed lists them all.
    command = ["make", "--dry-run", "--what-if=config.h", "V=1", "all-am", "check-programs"]
    flags: dict[str, list[str]] = {}
    for line in subprocess.check_output(command, cwd=BUILD, text=True).splitlines():
        if match := re.search(r"gcc (.*) -MT .* -c -o \S+ .*?[`\s](?:\.\./[\w.]+/)?(\w[\w./-]*\.c)\b(?: &&\\)?$", line):
            flags.setdefault(match[2], shlex.split(match[1]))
    if not flags:
        sys.exit("tidy.py: make listed no compiler command")
    return flags


def complaints(file: str, flags: list[str]) -> str:
    source = TREE / file
    # With comments, so that NOLINT counts.
    text = subprocess.run(["gcc", "-E", "-C", *flags, source], cwd=BUILD, capture_output=True).stdout
    settings = b"".join(path.read_bytes() for folder in source.parents for path in folder.glob(".clang-tidy"))
    stamp = PASSED / hashlib.sha256(text + settings + source.read_bytes()).hexdigest()
    if stamp.exists():
        return ""
    command = ["clang-tidy", "--quiet", str(source), "--", *flags, "-Wno-error", "-Wno-unknown-warning-option"]
    result = subprocess.run(command, cwd=BUILD, capture_output=True, text=True)
    if result.returncode != 0:
        return result.stdout or f"{file}: clang-tidy failed\n{result.stderr}"
    stamp.touch()
    return ""


def main(files: list[str]) -> int:
    PASSED.mkdir(exist_ok=True)
    flags = flags_from_make()
    checked = [file for file in files if file in flags or file.startswith(ALSO_CHECKED)]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        reports = list(pool.map(lambda file: complaints(file, flags.get(file, USUAL_FLAGS)), checked))
    found = "".join(reports).replace(f"{BUILD}/../../", "").replace(f"{TREE}/", "")
    # A header's fault is found once for each file that includes it.
    print(*dict.fromkeys(re.split(r"(?m)^(?=\S+ error: )", found)), sep="", end="")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
