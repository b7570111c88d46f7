"""Host folders for a guest, through virtiofs: Debian's cloud kernels have no 9p."""

import shlex
import socket
import subprocess
from collections.abc import Mapping
from pathlib import Path

from .host import OWN_MOUNTS

VIRTIOFSD = "/usr/lib/qemu/virtiofsd"

# A process started this way is killed when ours ends, however it ends.
TIED_TO_PARENT = ("setpriv", "--pdeathsig", "KILL")


def serve(
    root: Path, read_only: Mapping[str, Path], writable: Mapping[str, Path], *, coherent: bool
) -> subprocess.Popen[bytes]:
    """Serves the folders, each under its name, on the socket ROOT.socket.

    The guest caches all of a share that is not coherent, which is several times faster under emulation, but then it
    misses changes that the host makes. The mounts exist only in the daemon's own namespace.
    """
    steps = []
    for options, folders in (("bind,ro", read_only), ("bind", writable)):
        for name, folder in folders.items():
            (root / name).mkdir(parents=True)
            steps.append(["mount", "-o", options, str(folder), str(root / name)])

    with socket.socket(socket.AF_UNIX) as listener, open(f"{root}.log", "wb") as log:
        listener.bind(f"{root}.socket")
        listener.listen()
        cache = "cache=auto,timeout=0" if coherent else "cache=always"
        steps.append([
            "exec", VIRTIOFSD, f"--fd={listener.fileno()}", "-o", f"source={root}",
            "-o", f"{cache},sandbox=chroot,log_level=err",
        ])
        return subprocess.Popen(
            [*OWN_MOUNTS, *TIED_TO_PARENT, "sh", "-ec", "\n".join(map(shlex.join, steps))],
            pass_fds=[listener.fileno()], stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True,
        )
