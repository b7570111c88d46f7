"""What a guest boots from: an initramfs, and the host folders that it mounts."""

import lzma
import shlex
import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from .catalog import Guest
from .host import CACHE, TREE, link, locked, run
from .kernel import Kernel
from .userland import build_index, build_module, build_tapline, sysroot

BOOT_MODULES = ("virtio_pci", "virtio_console", "virtiofs")


@dataclass(frozen=True)
class Image:
    kernel: Kernel
    sysroot: Path
    build: Path
    module: Path
    index: Path


def prepare(guest: Guest) -> Image:
    """Fetches and builds whatever the guest lacks."""
    run(TREE / "scripts/install-packages", "build", "vm", f"vm-{guest.architecture.name}")
    kernel = Kernel(guest)
    with ThreadPoolExecutor(2) as pool:
        source = pool.submit(lambda: kernel.source)
        build = build_tapline(guest.architecture)
        index = build_index(kernel)
        source.result()
    return Image(kernel, sysroot(guest.architecture), build, build_module(kernel), index)


def stage(image: Image, folder: Path) -> None:
    """Lays out the files that are one boot's own, so that no later build changes them under the guest."""
    with locked(image.build):
        run("make", "-s", "-C", image.build, "install", f"DESTDIR={folder}")
    (folder / "usr/local").mkdir(parents=True, exist_ok=True)
    shutil.copytree(image.index, folder / "cache")

    modules = folder / "modules"
    modules.mkdir()
    for entry in image.kernel.modules.iterdir():
        if entry.name.startswith("modules.") and entry.suffix != ".bin":
            shutil.copy(entry, modules)
    (modules / "kernel").mkdir()
    (modules / "updates").mkdir()
    shutil.copy(image.module, modules / "updates")
    with open(modules / "modules.dep", "a") as dependencies:
        dependencies.write(f"updates/{image.module.name}:\n")


def write_initramfs(image: Image, shares: Sequence[Path], output: Path) -> None:
    kernel = image.kernel
    root = output.with_suffix(".root")
    for name in ("bin", "boot", "etc", "lib/early"):
        (root / name).mkdir(parents=True)
    shutil.copy(Path(__file__).with_name("init"), root)
    shutil.copy(kernel.busybox, root / "bin")
    shutil.copy(kernel.config, root / f"boot/config-{kernel.release}")
    link(root / "bin/sh", "busybox")
    for position, module in enumerate(kernel.load_order(BOOT_MODULES)):
        content = lzma.decompress(module.read_bytes()) if module.suffix == ".xz" else module.read_bytes()
        (root / f"lib/early/{position:02}.ko").write_bytes(content)

    settings = {
        "GUEST": kernel.guest.name,
        "GUEST_CACHE": CACHE,
        "TREE": TREE,
        "KERNEL_SOURCE": kernel.source,
        "KERNEL_DEBUG": kernel.debug,
        "KERNEL_MODULES": kernel.modules,
    }
    (root / "etc/guest").write_text("".join(f"{name}={shlex.quote(str(value))}\n" for name, value in settings.items()))
    (root / "etc/shares").write_text("".join(f"{share}\n" for share in shares))
    run("sh", "-c", 'find . | cpio --quiet -o -H newc -R 0:0 -O "$0"', output, cwd=root)
    shutil.rmtree(root)
