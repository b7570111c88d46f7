"""A guest as a board: it has no debuginfo, and tapline-agent speaks through a serial port."""

import os
import select
import shlex
import socket
import tempfile
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from typing import BinaryIO

from .host import CACHE
from .machine import PORT, Machine

CHUNK_SIZE = 1 << 16

# In a mount namespace of its own, so that the guest is as it was afterwards.
SCRIPT = """
for folder in /usr/lib/debug /usr/src {cache} /root/.cache; do mount -t tmpfs -o mode=755 tmpfs "$folder"; done
{{ :
{setup}
}} || exit
tapline-agent <>"$(echo {port})" >&0
"""


def serve(
    machine: Machine, source: int, sink: int, messages: BinaryIO, setup: str = "", timeout: float | None = None
) -> int:
    """Runs SETUP and then the agent, which reads from SOURCE and writes to SINK. Returns its exit status."""
    script = SCRIPT.format(cache=shlex.quote(str(CACHE)), setup=setup, port=PORT)
    ended, end = os.pipe()

    def upwards() -> None:
        with suppress(OSError):
            while ended not in select.select([source, ended], [], [])[0] and (chunk := os.read(source, CHUNK_SIZE)):
                port.sendall(chunk)
        with suppress(OSError):
            port.shutdown(socket.SHUT_WR)

    def downwards() -> None:
        with suppress(OSError), open(sink, "wb", closefd=False) as output:
            while chunk := port.recv(CHUNK_SIZE):
                output.write(chunk)
                output.flush()

    with machine.connect_port() as port:
        relays = [threading.Thread(target=relay, daemon=True) for relay in (upwards, downwards)]
        for relay in relays:
            relay.start()
        try:
            return machine.run(f"unshare -m sh -c {shlex.quote(script)}", messages, messages, timeout=timeout)
        finally:
            os.close(end)
            for relay in relays:
                relay.join(1)
            os.close(ended)


@contextmanager
def link_to(server: Callable[[int, int], object]) -> Iterator[list[str]]:
    """Gives the options with which one tapline reaches SERVER, which is called with a source and a sink for serve()."""
    def open_and_serve() -> None:
        with open(f"{folder}/down", "wb") as down, open(f"{folder}/up", "rb") as up:
            server(up.fileno(), down.fileno())

    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(1) as pool:
        for name in ("down", "up"):
            os.mkfifo(f"{folder}/{name}")
        served = pool.submit(open_and_serve)
        try:
            yield ["--remote", f"cat {folder}/down & exec cat >{folder}/up", "--link-timeout", "2m"]
        finally:
            # If no tapline came, these end the wait for one.
            while not wait([served], 0.05).done:
                for name in ("down", "up"):
                    os.close(os.open(f"{folder}/{name}", os.O_RDWR))
            served.result()
