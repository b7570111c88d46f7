"""The command line of scripts/soak."""

import argparse
import signal
import sys

from guests.catalog import GUESTS
from guests.host import GuestError
from guests.machine import GuestDied

from . import programs, results, why
from .kernel import MODES, KernelSoak

PARTS = ["programs", *GUESTS]
ALL_MODES = [*MODES, why.MODE]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/soak",
        description="Checks that kernels and programs behave the same under thousands of probes.",
        epilog="What has passed is not run again: delete build/soak, which has the logs too, to start afresh.",
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; all by default")
    parser.add_argument("--mode", action="append", choices=ALL_MODES, help="in guests, only this mode; repeatable")
    parser.add_argument("--functions", type=int, default=1000, metavar="N", help="of each kernel, or errors (1000)")
    parser.add_argument("--batch", type=int, default=100, metavar="N", help="functions to probe at once (100)")
    parser.add_argument("--report", action="store_true", help="run nothing, and print the figures so far")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"there is no part named {unknown.pop()}; choose from {', '.join(PARTS)}")
    if min(arguments.functions, arguments.batch) < 1:
        parser.error("--functions and --batch must be at least 1")
    return arguments


def soak(part: str, arguments: argparse.Namespace) -> None:
    if part == "programs":
        programs.soak()
        return
    kernel = KernelSoak(GUESTS[part])
    try:
        kernel.soak(arguments.mode or ALL_MODES, arguments.functions, arguments.batch)
    finally:
        kernel.stop()


def main() -> int:
    arguments = parse_arguments()
    has_run = True
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda caught, _: sys.exit(128 + caught))
    for part in [] if arguments.report else arguments.parts or PARTS:
        try:
            soak(part, arguments)
        except (GuestError, GuestDied) as error:
            print(f"soak: {part}: {str(error)[-2000:]}", file=sys.stderr)
            has_run = False
    return 0 if results.print_table() and has_run else 1


sys.exit(main())
