"""What a soak has done so far, kept in files so that it can be stopped and taken up again."""

import json
import re
from dataclasses import asdict, dataclass
from pathlib import Path

from guests.host import TREE

FOLDER = TREE / "build/soak"


@dataclass
class Result:
    """Of one run of tapline."""

    functions: int
    sites: int = 0
    hits: int = 0
    seconds: float = 0
    fault: str = ""


def path_of(part: str, mode: str, name: str) -> Path:
    return FOLDER / part / mode / f"{name}.json"


def has_passed(path: Path) -> bool:
    return path.exists() and not Result(**json.loads(path.read_text())).fault


def save(path: Path, result: Result, log: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.with_suffix(".log").write_text(log)
    path.write_text(json.dumps(asdict(result)))
    print(
        f"{path.relative_to(FOLDER).with_suffix('')}: {result.functions} functions, {result.sites} sites, "
        f"{result.hits} hits, {result.seconds:.0f} s: {result.fault or 'clean'}", flush=True,
    )


def count_hits(summary: str) -> int:
    """Those that were lost count too, since their probes ran."""
    match = re.search(r"(\d+) hits?\b.*?(\d+) lost", summary.replace(",", ""))
    return int(match[1]) + int(match[2]) if match else 0


def print_table() -> bool:
    """Returns whether all is clean."""
    faults = []
    folders = sorted({path.parent for path in FOLDER.glob("*/*/*.log")})
    print("| Where | Mode | Functions | Sites | Hits | Seconds | Runs that failed |\n|---|---|---|---|---|---|---|")
    for folder in folders:
        results = {path: Result(**json.loads(path.read_text())) for path in sorted(folder.glob("*.json"))}
        failed = [f"{path.with_suffix('.log')}: {result.fault}" for path, result in results.items() if result.fault]
        columns = "functions", "sites", "hits", "seconds"
        sums = (sum(getattr(result, name) for result in results.values()) for name in columns)
        print(f"| {folder.parent.name} | {folder.name} |", *(f"{each:,.0f} |" for each in sums), f"{len(failed)} |")
        faults += failed
    print(*faults, sep="\n")
    return bool(folders) and not faults
