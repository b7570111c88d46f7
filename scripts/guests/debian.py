"""Debian packages of any architecture and release, fetched without touching the system's apt state."""

import re
import subprocess
import time
from pathlib import Path

from .catalog import AMD64, Architecture
from .host import CACHE, TREE, GuestError, link, locked, run

LISTS_LIFETIME_SECONDS = 3600
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


def package_group(name: str) -> list[str]:
    return run(TREE / "scripts/install-packages", "--list", name).split()


class Archive:
    """The host's apt sources, as a system of one architecture with nothing installed would see them.

    With SUITE, it is that alone, from the mirror that the host uses.
    """

    def __init__(self, architecture: Architecture, suite: str | None = None):
        self._suite = suite
        self._state = CACHE / "-".join(filter(None, ["apt", architecture.name, suite]))
        settings = {
            "Dir::State::lists": self._state / "lists",
            "Dir::State::status": self._state / "status",
            "Dir::State::extended_states": self._state / "extended_states",
            "Dir::Cache": self._state,
            "Dir::Cache::pkgcache": "pkgcache.bin",
            "Dir::Cache::srcpkgcache": "srcpkgcache.bin",
            "APT::Architecture": architecture.name,
            "APT::Architectures": architecture.name,
            "Acquire::Languages": "none",
            "Acquire::Retries": "3",
            "Debug::NoLocking": "true",
        }
        if suite:
            settings |= {"Dir::Etc::sourcelist": self._state / "sources.list", "Dir::Etc::sourceparts": "/dev/null"}
        self._options = [f"-o{name}={value}" for name, value in settings.items()]
        self._update()

    def _update(self) -> None:
        stamp = self._state / "status"
        with locked(self._state):
            if stamp.exists() and time.time() - stamp.stat().st_mtime < LISTS_LIFETIME_SECONDS:
                return
            (self._state / "lists/partial").mkdir(parents=True, exist_ok=True)
            if self._suite:
                line = f"deb [signed-by={KEYRING}] {Archive(AMD64).mirror()} {self._suite} main\n"
                (self._state / "sources.list").write_text(line)
            stamp.touch()
            try:
                run("apt-get", *self._options, "-qq", "update")
                run("apt-cache", *self._options, "show", "linux-libc-dev")
            except BaseException:
                stamp.unlink()
                raise

    def mirror(self) -> str:
        mirrors = run("apt-get", *self._options, "indextargets", "--format", "$(REPO_URI)", "Label: Debian").split()
        if not mirrors:
            raise GuestError("none of apt's sources is a mirror of Debian; add one")
        return mirrors[0]

    def dependencies(self, package: str) -> list[str]:
        listing = run("apt-cache", *self._options, "depends", "--important", package)
        return re.findall(r"Depends: ([\w.+-]+)", listing)

    def download(self, packages: list[str], folder: Path) -> None:
        run("apt-get", *self._options, "-qq", "download", *packages, cwd=folder)

    def download_with_dependencies(self, packages: list[str], folder: Path) -> None:
        plan = run("apt-get", *self._options, "--simulate", "--no-install-recommends", "install", *packages)
        self.download(re.findall(r"^Inst (\S+)", plan, re.MULTILINE), folder)


def unpack(package: Path, folder: Path, *members: str) -> None:
    """Unpacks a .deb, or only the named members, in which case it stops reading at the last of them."""
    with subprocess.Popen(
        ["dpkg-deb", "--fsys-tarfile", package], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as reader:
        tar = subprocess.run(
            ["tar", "-x", "--no-same-owner", "--keep-directory-symlink", "-C", str(folder)]
            + (["--occurrence", *members] if members else []),
            stdin=reader.stdout, stderr=subprocess.PIPE, text=True,
        )
    if tar.returncode != 0:
        raise GuestError(f"cannot unpack {package}:\n{tar.stderr}")


def merge_usr(root: Path) -> None:
    """Makes /bin and its like links into /usr, so that packages of every release unpack to the same places."""
    for name in ("bin", "sbin", "lib", "lib64"):
        (root / "usr" / name).mkdir(parents=True)
        link(root / name, f"usr/{name}")
