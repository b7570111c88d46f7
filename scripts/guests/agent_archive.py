"""scripts/build-agent: the agent for a board that has nothing but glibc."""

import argparse
import re
import shutil
import sys
import tempfile
from pathlib import Path

from .catalog import AMD64, ARM64, ARMHF, Architecture
from .host import TREE, GuestError, run
from .userland import configure_arguments, sysroot

ARCHITECTURES = {architecture.name: architecture for architecture in (ARMHF, ARM64, AMD64)}
GLIBC = re.compile(r"(ld-linux.*|lib(c|m|dl|pthread))\.so\.\d+")
# $ORIGIN must pass through make and then the shell. Unlike RUNPATH, an RPATH also serves the libraries' own needs.
FIND_BUNDLED = r"LDFLAGS=-Wl,--disable-new-dtags,-rpath,\$$ORIGIN/libraries"


def bundle_libraries(architecture: Architecture, user: Path, folder: Path) -> None:
    """Copies all that USER loads, besides glibc."""
    for name in re.findall(r"\(NEEDED\).*\[(.+)\]", run("readelf", "--dynamic", user)):
        if not GLIBC.fullmatch(name) and not (folder / name).exists():
            shutil.copy(sysroot(architecture) / "usr/lib" / architecture.triplet / name, folder)
            bundle_libraries(architecture, folder / name, folder)


def build(architecture: Architecture) -> Path:
    name = f"agent-{architecture.name}"
    archive = TREE / f"build/tapline-{name}.tar.gz"
    run(TREE / "scripts/install-packages", name)
    run(TREE / "scripts/build", name, "--enable-agent-only", FIND_BUNDLED, *configure_arguments(architecture))
    with tempfile.TemporaryDirectory() as stage:
        prefix = Path(stage) / "usr/local"
        run("make", "-s", "-C", TREE / "build" / name, "install-strip", f"DESTDIR={stage}")
        plugins = (prefix / "lib/tapline").rename(prefix / "lib/tapline-agent")
        (plugins / "libraries").mkdir(mode=0o755)
        for plugin in plugins.glob("*.so"):
            bundle_libraries(architecture, plugin, plugins / "libraries")
        # Without bin and lib themselves, whose owners and modes on the board must stay.
        run("tar", "-czf", archive, "--owner=0", "--group=0", "-C", prefix, "bin/tapline-agent", "lib/tapline-agent")
    return archive


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="scripts/build-agent",
        description="Builds tapline-agent against Debian's libraries, and prints the path of an archive to unpack in "
        "the board's /usr or /usr/local. It holds the plugins, and the libraries that they need besides glibc.",
    )
    parser.add_argument("architecture", choices=ARCHITECTURES)
    try:
        print(build(ARCHITECTURES[parser.parse_args().architecture]))
    except GuestError as error:
        print(f"build-agent: {str(error).rstrip()}", file=sys.stderr)
        return 1
    return 0


sys.exit(main())
