"""The command line of scripts/vm."""

import argparse
import re
import signal
import sys
from pathlib import Path

from . import agent
from .catalog import GUESTS, Guest
from .host import GuestError, say
from .image import prepare
from .kernel import Kernel
from .machine import KERNEL_TROUBLE, GuestDied, Machine
from .userland import build_module, build_tapline, sysroot

KERNEL_PARTS = ("vmlinux", "source", "headers", "modules", "debug", "config")
EXIT_GUEST_FAILED = 125

USAGE = """scripts/vm [--share DIR]... [--timeout SECONDS] GUEST 'SHELL COMMANDS'
       scripts/vm [--share DIR]... --agent GUEST ['SHELL COMMANDS']
       scripts/vm --path GUEST PART
       scripts/vm --prepare GUEST"""

EPILOG = f"""
The commands run as root in busybox's shell, in a writable /tmp. This tree is read-only at $TREE, and the kernel's
source is in /usr/src/linux. The exit status is the commands' own, or {EXIT_GUEST_FAILED} if the guest could not start,
ran out of time, or logged an oops or a warning.

examples:
  scripts/vm x86-6.1 'tapline trace "vfs_read count" -- cat /proc/version'
  scripts/vm --share /tmp/out arm-6.1 'tapline trace -g vfs_read -o /tmp/out/arm.data -- cat /proc/version'
  tapline probe -k "$(scripts/vm --path arm-6.1 vmlinux)" -V vfs_read
  tapline trace --remote 'scripts/vm --agent arm-6.1' -k "$(scripts/vm --path arm-6.1 vmlinux)" vfs_read -- ls
"""


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/vm", usage=USAGE, epilog=EPILOG, formatter_class=argparse.RawDescriptionHelpFormatter,
        description="Boots a Debian kernel under QEMU with this tree's tapline, preparing whatever is missing.",
    )
    parser.add_argument("guest", choices=GUESTS, metavar="GUEST", help=", ".join(GUESTS))
    parser.add_argument("words", nargs="*", help=argparse.SUPPRESS)
    parser.add_argument(
        "--share", action="append", default=[], type=Path, metavar="DIR",
        help="let the guest read and write DIR, at the same path",
    )
    parser.add_argument("--timeout", type=float, metavar="SECONDS", help="stop the commands after this long")
    parser.add_argument(
        "--path", action="store_true",
        help=f"print where a PART is on the host: {', '.join(KERNEL_PARTS)}, sysroot, build, or MODULE.ko",
    )
    parser.add_argument(
        "--agent", action="store_true",
        help="hide all debuginfo and sources, run any commands, then join standard input and output to tapline-agent",
    )
    parser.add_argument("--prepare", action="store_true", help="fetch and build, but do not boot")
    arguments = parser.parse_intermixed_args()
    if not (arguments.words or arguments.prepare or arguments.agent):
        parser.error("name a PART" if arguments.path else "give the commands to run")
    return arguments


def path_of(guest: Guest, part: str) -> Path:
    kernel = Kernel(guest)
    if part in KERNEL_PARTS:
        return Path(getattr(kernel, part))
    if part == "sysroot":
        return sysroot(guest.architecture)
    if part == "build":
        return build_tapline(guest.architecture)
    if part == "tapline.ko":
        return build_module(kernel)
    if part.endswith(".ko"):
        return kernel.debug_module(part.removesuffix(".ko"))
    raise GuestError(f"there is no part named {part}; see --help")


def run_commands(guest: Guest, script: str, shared: list[Path], timeout: float | None, with_agent: bool) -> int:
    image = prepare(guest)
    for name in re.findall(r"(?:\s-m\s*|--module[= ]|\bmodprobe )['\"]?([\w-]+)", script):
        if image.kernel.has_module(name):
            image.kernel.debug_module(name)
    for folder in shared:
        folder.mkdir(parents=True, exist_ok=True)

    machine = Machine(image, [folder.resolve() for folder in shared])
    try:
        if with_agent:
            status = agent.serve(machine, sys.stdin.fileno(), sys.stdout.fileno(), sys.stderr.buffer, script, timeout)
        else:
            status = machine.run(script, sys.stdout.buffer, sys.stderr.buffer, timeout=timeout)
        log = machine.new_kernel_log()
        if KERNEL_TROUBLE.search(log):
            raise GuestError(f"the guest's kernel logged an oops or a warning:\n{log}")
        return status
    except GuestDied as error:
        raise GuestError(f"{error}\n{machine.new_kernel_log()}") from error
    finally:
        machine.stop()


def main() -> int:
    arguments = parse_arguments()
    guest = GUESTS[arguments.guest]
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda caught, _: sys.exit(128 + caught))
    try:
        if arguments.path:
            print(*(path_of(guest, part) for part in arguments.words), sep="\n")
        elif arguments.prepare:
            prepare(guest)
        else:
            return run_commands(guest, " ".join(arguments.words), arguments.share, arguments.timeout, arguments.agent)
    except GuestError as error:
        say(str(error).rstrip())
        return EXIT_GUEST_FAILED
    return 0


sys.exit(main())
