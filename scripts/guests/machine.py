"""A running guest."""

import re
import select
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import BinaryIO

from . import shares
from .host import CACHE, TREE, GuestError
from .image import Image, stage, write_initramfs

MEMORY = "2G"
BOOT_TIMEOUT_SECONDS = 300
POLL_SECONDS = 0.05
PORT = "/dev/vport*p2"

KERNEL_OPTIONS = (
    "loglevel=5 oops=panic panic=-1 cryptomgr.notests "
    # A busy host starves the emulated CPUs, which is no fault of the code under test.
    "no_timer_check nosoftlockup rcupdate.rcu_cpu_stall_suppress=1 sysctl.kernel.hung_task_timeout_secs=0"
)
KERNEL_TROUBLE = re.compile(
    r"\b(Oops|BUG:|kernel BUG at|WARNING: |Kernel panic|Internal error:|Unable to handle kernel|general protection)"
)


class GuestDied(Exception):
    """The guest crashed, or was stopped because a command ran out of time."""


class Machine:
    """Boots IMAGE. The guest can read and write each of SHARED at the path that it has on the host."""

    def __init__(self, image: Image, shared: Sequence[Path] = ()):
        self._folder = Path(tempfile.mkdtemp(prefix="tapline-vm-"))
        self._processes: list[subprocess.Popen[bytes]] = []
        self._control, guest_end = socket.socketpair()
        self._jobs = 0
        self._log_position = 0
        try:
            with guest_end:
                self._boot(image, shared, guest_end)
            self._await_reply(BOOT_TIMEOUT_SECONDS, lambda: None)
        except GuestDied as error:
            logs = "".join(log.read_text(errors="replace") for log in sorted(self._folder.glob("*.log")))
            self.stop()
            raise GuestError(f"{image.kernel.guest.name} did not boot: {error}\n{logs}") from error
        except BaseException:
            self.stop()
            raise
        self.new_kernel_log()

    def _boot(self, image: Image, shared: Sequence[Path], control: socket.socket) -> None:
        folder = self._folder
        stage(image, folder / "stage")
        write_initramfs(image, shared, folder / "initramfs")
        (folder / "jobs").mkdir()
        (folder / "console.log").touch()
        fixed = {"tree": TREE, "guests": CACHE, "usr": image.sysroot / "usr"}
        live = {"jobs": folder / "jobs"} | {str(number): path for number, path in enumerate(shared)}
        self._processes.append(shares.serve(folder / "fixed", fixed, {"stage": folder / "stage"}, coherent=False))
        self._processes.append(shares.serve(folder / "live", {}, live, coherent=True))
        with open(folder / "qemu.log", "wb") as log:
            self._processes.append(subprocess.Popen(
                [*shares.TIED_TO_PARENT, *_qemu_command(image, control.fileno())], cwd=folder,
                pass_fds=[control.fileno()], stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True,
            ))

    def _await_reply(self, timeout: float | None, meanwhile: Callable[[], None]) -> str:
        start = time.monotonic()
        reply = b""
        while not reply.endswith(b"\n"):
            if select.select([self._control], [], [], POLL_SECONDS)[0]:
                try:
                    received = self._control.recv(64)
                except ConnectionError:
                    received = b""
                if not received:
                    raise GuestDied("the guest stopped")
                reply += received
            elif timeout is not None and time.monotonic() - start > timeout:
                raise GuestDied(f"no answer in {timeout:g} s")
            meanwhile()
        return reply.decode()

    def run(
        self, script: str, stdout: BinaryIO, stderr: BinaryIO, *, stdin: bytes = b"", timeout: float | None = None
    ) -> int:
        """Runs shell commands, passing on their output as it comes, and returns their exit status."""
        self._jobs += 1
        job = self._folder / "jobs" / str(self._jobs)
        job.mkdir()
        (job / "script").write_text(script, errors="surrogateescape")
        (job / "stdin").write_bytes(stdin)
        # Files, because a process that relayed a pipe would show up in the very traces that it carried.
        with open(job / "stdout", "w+b") as guest_stdout, open(job / "stderr", "w+b") as guest_stderr:
            def relay() -> None:
                for source, sink in ((guest_stdout, stdout), (guest_stderr, stderr)):
                    sink.write(source.read())
                    sink.flush()

            try:
                self._control.sendall(f"{job.name}\n".encode())
                return int(self._await_reply(timeout, relay))
            except BrokenPipeError as error:
                raise GuestDied("the guest stopped") from error
            finally:
                relay()

    def connect_port(self) -> socket.socket:
        """The other end of the guest's PORT, which reads as ended once this is closed."""
        port = socket.socket(socket.AF_UNIX)
        port.connect(str(self._folder / "port.socket"))
        return port

    def new_kernel_log(self) -> str:
        """What the console has shown since the last call: the kernel's warnings and anything graver."""
        with open(self._folder / "console.log", "rb") as log:
            log.seek(self._log_position)
            text = log.read()
        self._log_position += len(text)
        return text.decode(errors="replace").replace("\r", "")

    def stop(self) -> None:
        for process in reversed(self._processes):
            process.kill()
            process.wait()
        self._control.close()
        shutil.rmtree(self._folder, ignore_errors=True)


def _qemu_command(image: Image, control: int) -> list[str]:
    architecture = image.kernel.guest.architecture
    # With a thread for each CPU, QEMU 7.2 can keep running code that was patched while another CPU ran it: on x86 a
    # probe's passing int3, on arm64 a static key's old state. Only 32-bit ARM always stops its other CPUs to patch.
    accelerator = "tcg" if architecture.name == "armhf" else "tcg,thread=single"
    command = [
        *architecture.qemu, "-accel", accelerator, "-smp", "2", "-nodefaults", "-display", "none", "-no-reboot",
        "-nic", "none", "-serial", "file:console.log", "-m", MEMORY,
        "-object", f"memory-backend-memfd,id=memory,size={MEMORY},share=on", "-M", "memory-backend=memory",
        "-kernel", str(image.kernel.vmlinuz), "-initrd", "initramfs",
        "-append", f"console={architecture.console} {KERNEL_OPTIONS}",
        "-chardev", f"socket,id=control,fd={control}",
        "-device", "virtio-serial-pci,max_ports=3", "-device", "virtserialport,chardev=control,nr=1",
        "-chardev", "socket,id=port,path=port.socket,server=on,wait=off", "-device", "virtserialport,chardev=port,nr=2",
    ]
    for tag in ("fixed", "live"):
        command += ["-chardev", f"socket,id={tag},path={tag}.socket"]
        command += ["-device", f"vhost-user-fs-pci,chardev={tag},tag={tag}"]
    return command
