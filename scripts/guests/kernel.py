"""A guest's kernel in the cache: image, modules, debuginfo, headers and source, each unpacked when first asked for."""

import re
import shutil
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from .catalog import AMD64, Guest
from .debian import Archive, merge_usr, unpack
from .host import CACHE, GuestError, cached, link, locked, run

# Over half of the source, and in none of the guests' kernels.
UNUSED_SOURCE = ("Documentation", "tools", "drivers/gpu/drm/amd", "drivers/gpu/drm/i915", "drivers/staging")


def _series(release: str) -> tuple[int, int]:
    major, minor = re.findall(r"\d+", release)[:2]
    return int(major), int(minor)


def _source_package(release: str) -> str:
    return "linux-source-{}.{}".format(*_series(release))


class Kernel:
    def __init__(self, guest: Guest):
        self.guest = guest
        self._folder = CACHE / guest.name

    @cached_property
    def _packages(self) -> Path:
        return cached(self._folder / "packages", f"downloading the {self.guest.name} kernel", self._download)

    def _download(self, folder: Path) -> None:
        """Fetches every part at once, since the archive may have dropped this release by the time one is wanted."""
        archive = Archive(self.guest.architecture, self.guest.suite)
        debug = next(name for name in archive.dependencies(self.guest.debug_metapackage) if name.endswith("-dbg"))
        release = debug.removeprefix("linux-image-").removesuffix("-dbg")
        headers = f"linux-headers-{release}"
        needs = archive.dependencies(headers)
        common = [name for name in needs if name.endswith("-common")]
        image = f"linux-image-{release}"
        # Newer images only depend on the packages that have the files.
        parts = [name for name in archive.dependencies(image) if name.endswith(release)]
        archive.download([image, *parts, debug, headers, *common, _source_package(release)], folder)
        Archive(self.guest.architecture).download(["busybox-static"], folder)
        # Kbuild's tools run on the host.
        Archive(AMD64, self.guest.suite).download([name for name in needs if name.startswith("linux-kbuild-")], folder)
        (folder / "release").write_text(release)

    def _package(self, name: str) -> Path:
        return next(self._packages.glob(f"{name}_*.deb"))

    @cached_property
    def release(self) -> str:
        return (self._packages / "release").read_text()

    @property
    def version(self) -> tuple[int, int]:
        return _series(self.release)

    @cached_property
    def _image(self) -> Path:
        def fill(folder: Path) -> None:
            merge_usr(folder)
            for package in self._packages.glob(f"linux-*-{self.release}_*.deb"):
                if not package.name.startswith("linux-headers-"):
                    unpack(package, folder)
            unpack(self._package("busybox-static"), folder)
            run("depmod", "--basedir", folder, self.release)

        return cached(self._folder / "image", f"unpacking the {self.guest.name} kernel", fill)

    def _boot_file(self, name: str) -> Path:
        in_boot = self._image / f"boot/{name}-{self.release}"
        return in_boot if in_boot.exists() else self.modules / name

    @property
    def vmlinuz(self) -> Path:
        return self._boot_file("vmlinuz")

    @property
    def config(self) -> Path:
        return self._boot_file("config")

    @property
    def busybox(self) -> Path:
        return self._image / "bin/busybox"

    @property
    def modules(self) -> Path:
        """What the guest has as /lib/modules/RELEASE."""
        return self._image / "lib/modules" / self.release

    @cached_property
    def _module_files(self) -> dict[str, list[str]]:
        """For each module's name, its file and then those that it needs, as modules.dep orders them."""
        rows = (line.replace(":", "").split() for line in (self.modules / "modules.dep").read_text().splitlines())
        return {Path(row[0]).name.partition(".")[0].replace("-", "_"): row for row in rows}

    def has_module(self, name: str) -> bool:
        return name.replace("-", "_") in self._module_files

    def load_order(self, names: Iterable[str]) -> list[Path]:
        """The files to insert for these modules. One that is built in needs none."""
        files = (file for name in names for file in reversed(self._module_files.get(name, [])))
        return [self.modules / file for file in dict.fromkeys(files)]

    def _debug_member(self, module: str) -> str:
        if not self.has_module(module):
            raise GuestError(f"{self.guest.name} has no module named {module}")
        file = self._module_files[module.replace("-", "_")][0].removesuffix(".xz")
        return f"./usr/lib/debug/lib/modules/{self.release}/{file}"

    @cached_property
    def _debug_root(self) -> Path:
        in_boot = [f"boot/{name}-{self.release}" for name in ("vmlinux", "System.map")]
        with_modules = [f"lib/modules/{self.release}/{name}" for name in ("vmlinux", "System.map")]

        def fill(folder: Path) -> None:
            files, links = (in_boot, with_modules) if self.vmlinuz.parent.name == "boot" else (with_modules, in_boot)
            members = [f"./usr/lib/debug/{file}" for file in files]
            members += map(self._debug_member, self.guest.debug_modules)
            unpack(self._package(f"linux-image-{self.release}-dbg"), folder, *members)
            # The package's own links come at its very end, after a gigabyte of modules.
            for name in (links[0], f"vmlinux-{self.release}"):
                link(folder / "usr/lib/debug" / name, "../" * name.count("/") + files[0])

        return cached(self._folder / "debug", f"unpacking the {self.guest.name} debuginfo", fill)

    @property
    def debug(self) -> Path:
        """The kernel's share of the guest's /usr/lib/debug."""
        return self._debug_root / "usr/lib/debug"

    @property
    def vmlinux(self) -> Path:
        return self.debug / f"boot/vmlinux-{self.release}"

    def debug_module(self, name: str) -> Path:
        """A module with its debuginfo, which from now on is in the guest's /usr/lib/debug too."""
        member = self._debug_member(name)
        path = self._debug_root / member
        with locked(self._debug_root):
            if not path.exists():
                package = self._package(f"linux-image-{self.release}-dbg")
                scratch = cached(self._folder / name, f"unpacking {path.name}", lambda to: unpack(package, to, member))
                path.parent.mkdir(parents=True, exist_ok=True)
                (scratch / member).rename(path)
                shutil.rmtree(scratch)
        return path

    @property
    def headers(self) -> Path:
        """The folder to build modules against."""
        root = self._folder / "headers"
        flavour = f"usr/src/linux-headers-{self.release}"

        def fill(folder: Path) -> None:
            for pattern in ("linux-headers-*.deb", "linux-kbuild-*.deb"):
                for package in self._packages.glob(pattern):
                    unpack(package, folder)
            makefile = folder / flavour / "Makefile"
            makefile.write_text(re.sub(r"(?<=[\s=])/usr/src/", f"{root}/usr/src/", makefile.read_text()))

        return cached(root, f"unpacking the {self.guest.name} headers", fill) / flavour

    @property
    def source(self) -> Path:
        name = _source_package(self.release)
        package = self._package(name)

        def fill(folder: Path) -> None:
            tarball = f"./usr/src/{name}.tar.xz"
            unpack(package, folder, tarball)
            excludes = [f"--exclude={name}/{part}" for part in UNUSED_SOURCE]
            run("tar", "-xf", tarball, "--no-same-owner", "--strip-components=1", *excludes, cwd=folder)
            (folder / tarball).unlink()
            (folder / "usr/src").rmdir()

        version = package.name.split("_")[1].partition("-")[0]
        return cached(CACHE / f"linux-{version}", f"unpacking the source of Linux {version}", fill)
