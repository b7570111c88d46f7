"""Runs the parts of the test suite, two at a time, and adds up their results. scripts/test is the way in."""

import argparse
import os
import re
import subprocess
import sys
import threading
import time
from collections import Counter, deque
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from guests.catalog import GUESTS

TREE = Path(__file__).resolve().parents[1]
LOGS = TREE / "build/logs"
FAILURE_LOG_LINES = 300


@dataclass(frozen=True)
class Part:
    name: str
    packages: str
    command: str
    # Parts that arm probes in this machine's kernel take turns, since some tests look at all of its probes.
    traces_here: bool = False
    unit_test_build: str | None = None


def make_check(name: str, build: str) -> Part:
    command = f"scripts/build {build} && make -k -s -j$(nproc) -C build/{build} check VERBOSE=1"
    return Part(name, "build check", command, traces_here=True, unit_test_build=build)


def guest_part(name: str) -> Part:
    packages = f"build check vm vm-{GUESTS[name].architecture.name}"
    command = f"scripts/vm --prepare {name} && TAPLINE=$PWD/build/native/tapline pytest-3 -q tests/guest --guest {name}"
    return Part(name, packages, command)


PARTS = [
    make_check("check", "native"),
    make_check("asan", "asan"),
    Part(
        "slow", "build check slow",
        "scripts/build native && TAPLINE=$PWD/build/native/tapline pytest-3 -q -n auto tests/slow", traces_here=True,
    ),
    # The other parts have run the command-line tests; a few that arm nothing show that the tarball has them.
    Part(
        "distcheck", "build check",
        "scripts/build native && make -s -j$(nproc) -C build/native distcheck DISTCHECK_CONFIGURE_FLAGS=--enable-werror"
        " PYTEST_FLAGS='-q -k \"test_layering and not deleting\"'",
    ),
    *map(guest_part, GUESTS),
    Part("lint", "build lint", "scripts/lint"),
]


def count_pytest(report: Path) -> Counter[str]:
    counts: Counter[str] = Counter()
    for case in ElementTree.parse(report).iter("testcase") if report.exists() else ():
        outcomes = {child.tag for child in case}
        counts["failed" if outcomes & {"failure", "error"} else "skipped" if "skipped" in outcomes else "passed"] += 1
    return counts


def count_cmocka(build: Path, since: float) -> Counter[str]:
    counts: Counter[str] = Counter()
    for result in build.glob("tests/**/*.trs"):
        if result.stat().st_mtime >= since:
            log = result.with_suffix(".log").read_text(errors="replace")
            counts["passed"] += len(re.findall(r"^\[ +OK \]", log, re.MULTILINE))
            counts["skipped"] += len(set(re.findall(r"^\[ +SKIPPED \] (\w+)$", log, re.MULTILINE)))
            if re.search(r":test-result: (FAIL|ERROR)", result.read_text()):
                counts["failed"] += len(set(re.findall(r"^\[ +FAILED +\] (\w+)$", log, re.MULTILINE))) or 1
    return counts


def describe(counts: Counter[str]) -> str:
    skipped = f", {counts['skipped']} skipped" if counts["skipped"] else ""
    return f"{counts['passed']} passed, {counts['failed']} failed{skipped}"


def run_part(part: Part) -> Counter[str]:
    log, report = LOGS / f"{part.name}.log", LOGS / f"{part.name}.xml"
    report.unlink(missing_ok=True)
    environment = os.environ | {
        "PYTEST_ADDOPTS": f"--junitxml={report} --durations=10 {os.environ.get('PYTEST_ADDOPTS', '')}",
        "PYTHONDONTWRITEBYTECODE": "1",
    }
    start = time.time()
    with open(log, "wb") as output:
        status = subprocess.call(
            part.command, shell=True, cwd=TREE, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )

    counts = count_pytest(report)
    if part.unit_test_build:
        unit = count_cmocka(TREE / "build" / part.unit_test_build, start)
        # cmocka skips for want of a tool, and so does the build for want of cmocka.
        unit["failed"] += os.environ.get("CI") == "true" and bool(unit["skipped"] or not unit["passed"])
        counts += unit
    # A part with no tests to count, such as the linters or a build that broke, counts as one.
    if status != 0 and not counts["failed"]:
        counts["failed"] = 1
    elif not counts.total():
        counts["passed"] = 1

    lines = log.read_text(errors="replace").splitlines()
    shown = lines[-FAILURE_LOG_LINES:] if status != 0 else [line for line in lines if line.startswith("SKIP")]
    shown.append(f"{part.name:10} {time.time() - start:4.0f} s   {describe(counts)}   {log.relative_to(TREE)}")
    print("\n".join(shown), flush=True)
    return counts


def run_parts(parts: list[Part]) -> Counter[str]:
    here = deque(part for part in parts if part.traces_here)
    anywhere = deque(part for part in parts if not part.traces_here)
    results: list[Counter[str]] = []

    def work(*queues: deque[Part]) -> None:
        for queue in queues:
            while True:
                try:
                    part = queue.popleft()
                except IndexError:
                    break
                results.append(run_part(part))

    second = threading.Thread(target=work, args=(anywhere,), daemon=True)
    second.start()
    work(here, anywhere)
    second.join()
    return sum(results, Counter(failed=len(parts) - len(results)))


def main() -> int:
    names = [part.name for part in PARTS]
    parser = argparse.ArgumentParser(prog="scripts/test", description="Installs what the tests need and runs them.")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(names)}, or guests; all by default")
    wanted = [name for word in parser.parse_args().parts for name in (GUESTS if word == "guests" else [word])]
    if unknown := set(wanted) - set(names):
        parser.error(f"there is no part named {unknown.pop()}; see --help")
    parts = [part for part in PARTS if not wanted or part.name in wanted]

    groups = {group for part in parts for group in part.packages.split()}
    if subprocess.call([str(TREE / "scripts/install-packages"), *sorted(groups)]) != 0:
        return 1
    LOGS.mkdir(parents=True, exist_ok=True)
    print(f"Running {', '.join(part.name for part in parts)}", flush=True)
    total = run_parts(parts)
    print(describe(total))
    return 1 if total["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
