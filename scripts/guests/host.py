"""Commands, locks and the cache on the host."""

import fcntl
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

TREE = Path(__file__).resolve().parents[2]
CACHE = Path(
    os.environ.get("TAPLINE_GUEST_CACHE")
    or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tapline-guests"
).resolve()
# The start of a command whose mounts no other process sees.
OWN_MOUNTS = ("unshare", "--mount", *([] if os.geteuid() == 0 else ["--map-root-user"]))


class GuestError(Exception):
    """A guest could not be prepared or started."""


def say(message: str) -> None:
    print(f"vm: {message}", file=sys.stderr, flush=True)


def run(*command: str | Path, cwd: Path | None = None, env: Mapping[str, str] | None = None) -> str:
    """Returns a command's standard output, or raises with all that it printed."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("MAKE", "MFLAGS"))}
    environment |= {"LC_ALL": "C", "PATH": f"/usr/lib/ccache:{os.environ['PATH']}:/usr/sbin:/sbin", **(env or {})}
    try:
        result = subprocess.run(
            command, cwd=cwd, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True,
            errors="replace", umask=0o022,
        )
    except OSError as error:
        raise GuestError(f"cannot run {command[0]}: {error.strerror}") from error
    if result.returncode < 0:
        raise RuntimeError(f"{' '.join(map(str, command))} died of signal {-result.returncode}:\n{result.stderr}")
    if result.returncode != 0:
        raise GuestError(f"{' '.join(map(str, command))} failed:\n{result.stdout}{result.stderr}")
    return result.stdout


@contextmanager
def locked(path: Path) -> Iterator[None]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{path}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def cached(folder: Path, activity: str, fill: Callable[[Path], object]) -> Path:
    """Returns FOLDER, first having FILL make it if it is missing. It appears whole or not at all."""
    if not folder.exists():
        with locked(folder):
            if not folder.exists():
                say(activity)
                partial = Path(f"{folder}.partial")
                shutil.rmtree(partial, ignore_errors=True)
                partial.mkdir()
                fill(partial)
                partial.rename(folder)
    return folder


def link(path: Path, target: str | Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.symlink_to(target)
