"""--ssh, through an OpenSSH server of the test's own on loopback."""

import os
import re
import shutil
import signal
import socket
import threading
from contextlib import suppress

import pytest
from guests.catalog import AMD64
from guests.debian import Archive, unpack
from guests.host import CACHE, OWN_MOUNTS, cached
from harness import TREE, Background, need_root, need_tools, run, wait_until
from harness.tapline import find_binary, has_probes

# Its accounts and its folder in /run exist only in its own mount namespace.
START = 'mount --bind passwd /etc/passwd && mount -t tmpfs tmpfs /run && mkdir -m 755 /run/sshd && exec "$@"'


def unpack_sshd():
    """Installing the package would start a server for everybody."""
    def fill(folder):
        Archive(AMD64).download(["openssh-server", "libwrap0", "libnsl2", "libtirpc3"], folder)
        for package in list(folder.glob("*.deb")):
            unpack(package, folder)

    return cached(CACHE / "sshd", "fetching sshd", fill)


@pytest.fixture
def board(tmp_path):
    """The options that lead to it. It serves one connection, with keys that are made for it."""
    need_root()
    need_tools("ssh", "ssh-keygen", "apt-get")
    root = unpack_sshd()
    for key in ("host", "user"):
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / key)
    (tmp_path / "passwd").write_text(f"board:*:0:0::{tmp_path}:/bin/sh\nsshd:*:65534:65534::/:/bin/false\n")
    (tmp_path / "known").write_text(f"board {(tmp_path / 'host.pub').read_text()}")
    (tmp_path / "sshd.conf").write_text(
        f"HostKey {tmp_path}/host\nAuthorizedKeysFile {tmp_path}/user.pub\nStrictModes no\nLoginGraceTime 0\n"
        f"AuthenticationMethods publickey\nSetEnv PATH={find_binary().parent}:/usr/bin\n"
    )
    servers = []

    def serve():
        with suppress(OSError), listener.accept()[0] as connection:
            servers.append(Background(
                *OWN_MOUNTS, "sh", "-c", f"exec <&1; {START}", "sh", root / "usr/sbin/sshd", "-ie", "-f", "sshd.conf",
                cwd=tmp_path, stdout=connection, env={"LD_LIBRARY_PATH": root / "usr/lib/x86_64-linux-gnu"},
            ))

    with socket.create_server(("127.0.0.1", 0)) as listener:
        (tmp_path / "ssh.conf").write_text(
            f"Hostname 127.0.0.1\nPort {listener.getsockname()[1]}\nHostKeyAlias board\nBatchMode yes\n"
            f"UserKnownHostsFile {tmp_path}/known\nIdentityFile {tmp_path}/user\nIdentityAgent none\n"
        )
        thread = threading.Thread(target=serve)
        thread.start()
        yield ["--ssh", f"-F {tmp_path}/ssh.conf board@board", "--link-timeout", "2m"]
        listener.shutdown(socket.SHUT_RDWR)
        thread.join()
    for server in servers:
        server.close()


@pytest.fixture
def jobs(compile_c, tmp_path):
    return shutil.copy(compile_c(TREE / "examples/jobs.c", name="jobs"), tmp_path)


def start_waiting(tapline, board, jobs):
    """Returns tapline, and the agent's pid."""
    script = f"{jobs}; echo agent $PPID; exec sleep 600"
    tracer = tapline.start("trace", *board, "-b", "tracefs", "-x", jobs, "work n", "--", "sh", "-c", script)
    tracer.wait_for("n=30")
    agent = wait_until(lambda: re.search(r"agent (\d+)\n", tracer.so_far().stdout))[1]
    assert has_probes(agent)
    return tracer, agent


def test_traces_a_command(tapline, board, jobs):
    script = f"{jobs}; cat; echo $SSH_CONNECTION >&2; exit 7"
    result = tapline("trace", *board, "-x", jobs, "-g", "work%call n", "--", "sh", "-c", script, stdin="in\n", status=7)
    assert re.findall(r"work\(n=(\d+)\).*\n +run_queue.*jobs.c:27", result.stdout) == ["10", "20", "30"]
    assert {"total cost: 7970", "in"} <= set(result.lines) and "127.0.0.1" in result.stderr


def test_ctrl_c_ends_the_trace_and_not_the_link(tapline, board, jobs):
    tracer, agent = start_waiting(tapline, board, jobs)
    os.killpg(tracer.pid, signal.SIGINT)
    assert "3 hits, 0 lost" in tracer.wait().stderr and not has_probes(agent)


def test_the_probes_go_when_ssh_dies(tapline, board, jobs):
    link = ["--remote", f"echo $$ >ssh.pid; exec ssh {board[1]} tapline-agent", *board[2:]]
    tracer, agent = start_waiting(tapline, link, jobs)
    os.kill(int((tapline.cwd / "ssh.pid").read_text()), signal.SIGKILL)
    assert "the link to the agent was closed" in tracer.wait(1).stderr
    wait_until(lambda: not has_probes(agent))
