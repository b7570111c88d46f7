"""The libraries of each architecture, and this tree built against them."""

import hashlib
import os
import shutil
from pathlib import Path

from .catalog import AMD64, Architecture
from .debian import Archive, merge_usr, package_group, unpack
from .host import CACHE, OWN_MOUNTS, TREE, GuestError, cached, link, locked, run, say
from .kernel import Kernel

MODULE_SOURCE = TREE / "plugins/backend-kmod/module"


def sysroot(architecture: Architecture) -> Path:
    """The root whose /usr the guest gets: the host's own for x86."""
    if architecture.native:
        return Path("/")
    return _root(f"sysroot-{architecture.name}", package_group("sysroot"), architecture)


def in_release(codename: str) -> list[str]:
    """The start of a command that has the compiler and libraries of this release of Debian as its /usr.

    All else is the host's, so paths stay what they are. The mount exists only in the command's own namespace.
    """
    root = _root(f"root-{codename}", package_group("build") + package_group("release"), AMD64, codename)
    return [
        *OWN_MOUNTS, "env", "PATH=/usr/bin:/usr/sbin", "sh", "-ec", 'mount --bind "$0" /usr; exec "$@"', f"{root}/usr",
    ]


def _root(name: str, packages: list[str], architecture: Architecture, suite: str | None = None) -> Path:
    """The packages and all that they need, unpacked. None of their scripts is run."""

    def fill(folder: Path) -> None:
        downloads = folder / "packages"
        merge_usr(folder)
        for needed in (downloads, folder / "usr/local", folder / "usr/src"):
            needed.mkdir()
        Archive(architecture, suite).download_with_dependencies(packages, downloads)
        for package in downloads.iterdir():
            unpack(package, folder)
        shutil.rmtree(downloads)
        if (folder / "usr/bin/gawk").exists():
            link(folder / "usr/bin/awk", "gawk")
        _confine_links(folder)

    digest = hashlib.sha256(" ".join(packages).encode()).hexdigest()[:8]
    return cached(CACHE / f"{name}-{digest}", f"fetching the {suite or architecture.name} libraries", fill)


def _confine_links(root: Path) -> None:
    """Makes absolute links relative, or the linker would follow them out to the host's libraries."""
    for path in list((root / "usr").rglob("*")):
        if path.is_symlink() and (target := path.readlink()).is_absolute():
            inside = root / "usr" / target.relative_to("/usr" if target.is_relative_to("/usr") else "/")
            link(path, os.path.relpath(inside, path.parent))


def configure_arguments(architecture: Architecture) -> list[str]:
    if architecture.native:
        return []
    root, triplet = sysroot(architecture), architecture.triplet
    return [
        f"--host={triplet}",
        f"CC={triplet}-gcc --sysroot={root}",
        f"PKG_CONFIG=env PKG_CONFIG_SYSROOT_DIR={root} pkg-config",
        f"PKG_CONFIG_LIBDIR={root}/usr/lib/{triplet}/pkgconfig:{root}/usr/share/pkgconfig",
    ]


def build_tapline(architecture: Architecture) -> Path:
    """Brings the architecture's build folder up to date, and returns it."""
    name = "native" if architecture.native else architecture.name
    run(TREE / "scripts/build", name, *configure_arguments(architecture))
    return TREE / "build" / name


def make_module(kernel: Kernel, folder: Path) -> None:
    """Runs Kbuild in FOLDER, with the compiler that built the kernel."""
    suite = kernel.guest.suite
    run(
        *(in_release(suite.removesuffix("-backports")) if suite else []),
        "make", "-s", f"-j{os.cpu_count()}", "-C", kernel.headers, f"M={folder}", "modules", "KCFLAGS=-Werror",
        f"CROSS_COMPILE={kernel.guest.architecture.tool_prefix}",
        "CONFIG_DEBUG_INFO_BTF_MODULES=",  # which would need pahole and a vmlinux among the headers
    )


def build_module(kernel: Kernel) -> Path:
    """Returns tapline.ko for this kernel."""
    sources = sorted(path for path in MODULE_SOURCE.rglob("*") if path.is_file())
    folder = TREE / "build/modules" / kernel.guest.name
    digest = hashlib.sha256(kernel.release.encode() + b"".join(path.read_bytes() for path in sources)).hexdigest()
    stamp = folder / f"{digest}.built"
    with locked(folder):
        if not stamp.exists():
            say(f"building the module for {kernel.guest.name}")
            shutil.rmtree(folder, ignore_errors=True)
            # Kbuild writes beside the source.
            shutil.copytree(MODULE_SOURCE, folder)
            make_module(kernel, folder)
            stamp.touch()
    return folder / "tapline.ko"


def build_index(kernel: Kernel) -> Path:
    """Returns an XDG_CACHE_HOME with the kernel's index, which takes an emulated guest twenty times as long to make."""
    folder = TREE / "build/index" / kernel.guest.name
    folder.mkdir(parents=True, exist_ok=True)
    tapline = build_tapline(AMD64) / "tapline"
    try:
        run(tapline, "probe", "-k", kernel.vmlinux, "-V", "vfs_read", env={"XDG_CACHE_HOME": str(folder)})
    except GuestError as error:
        say(f"the guest will have to index its kernel itself, because {str(error).strip()}")
    return folder
