"""Runs real programs with `%call` on every function that libc and libstdc++ export."""

import os
import re
import shutil
import subprocess
import time
from pathlib import Path

from guests.catalog import AMD64
from guests.host import run
from guests.userland import build_tapline

from . import results

LIBRARIES = ("libc.so.6", "libstdc++.so.6")
# These exports resolve to code of the kernel's, which cannot be probed.
IN_VDSO = {"time", "gettimeofday", "__gettimeofday"}
TIMEOUT_SECONDS = 3600

# Each unwinds, jumps out of calls, handles signals and starts others, in its own ways.
PROGRAMS = {
    "bash": ["bash", "--norc", "-c", """
        trap 'echo signal' USR1; kill -USR1 $$
        f() { for i in 1 2 3; do ((i == $1)) && return $i; done; }; f 2; echo $?
        (: ${unset?}) 2>&1; eval 'if' 2>&1; [[ abc =~ b(c) ]] && echo ${BASH_REMATCH[1]}
        printf '%5.2f %q\\n' 3.14159 'a b' | sort; echo $(echo inner) /etc/passw[d] ~root"""],
    "perl": ["perl", "-e", """
        use POSIX; eval { die "thrown\\n" }; print $@;
        eval { local $SIG{USR1} = sub { die "signal\\n" }; kill USR1 => $$; sleep 9 }; print $@;
        print join(",", sort { $a <=> $b } map { $_ * 7 % 11 } 1..9), strftime("%F\\n", gmtime 0), `echo child`;
        print scalar(getpwuid 0), "\\n"; exit 3"""],
    "python": ["/usr/bin/python3", "-IS", "-c", """if True:
        import ctypes, os, signal, threading
        signal.signal(signal.SIGUSR1, lambda *_: print("signal")); signal.raise_signal(signal.SIGUSR1)
        thread = threading.Thread(target=print, args=["thread"]); thread.start(); thread.join()
        print(ctypes.CDLL(None).abs(-4), os.system("exit 2"))"""],
    "gdb": [
        "gdb", "-nx", "-batch", "-ex", "print 1/0", "-ex", "print nothing", "-ex", "print sizeof(long) * 3",
        "-ex", "info files", "-ex", "python print(6 * 7)", "/bin/true",
    ],
}


def _outcome(command: list[str]) -> tuple[int, str, str]:
    done = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace", timeout=TIMEOUT_SECONDS
    )
    return done.returncode, done.stdout, done.stderr


def soak() -> None:
    """The programs get their own copies of the libraries, so that no other process meets a probe."""
    tapline = build_tapline(AMD64) / "tapline"
    folder = results.FOLDER / "libraries"
    folder.mkdir(parents=True, exist_ok=True)
    probes: list[str] = []
    for name in LIBRARIES:
        copy = shutil.copy(run("gcc", f"-print-file-name={name}").strip(), folder / name)
        exports = re.findall(r" [TWi] (\w+)", run("nm", "-D", "--defined-only", copy))
        probes += ["-x", str(copy), *(f"{function}%call" for function in sorted(set(exports) - IN_VDSO))]
    for name, program in PROGRAMS.items():
        path = results.path_of("programs", name, "all")
        if not results.has_passed(path):
            command = ["env", f"LD_LIBRARY_PATH={folder}", "sh", "-c", 'exec "$@" 2>&1', "sh", *program]
            _try(path, tapline, probes, command)


def _try(path: Path, tapline: Path, probes: list[str], command: list[str]) -> None:
    trace = [str(tapline), "trace", "--no-inlines", "--max-probes", "100000", "-o", os.devnull, *probes]
    result = results.Result(sum(probe.endswith("%call") for probe in probes))
    plan = _outcome([*trace, "--dry-run"])[1]
    result.sites = sum(map(int, re.findall(r"^(?:\S+: )?(\d+) (?:hidden )?sites?\b", plan, re.MULTILINE)))
    untraced = _outcome(command)
    start = time.monotonic()
    status, output, errors = _outcome([*trace, "--", *command])
    result.seconds, result.hits = time.monotonic() - start, results.count_hits(errors)
    if (status, output) != untraced[:2]:
        result.fault = "the output or the status differs"
    elif status in (126, 127):
        result.fault = "the program did not start"
    elif not result.hits:
        result.fault = "nothing was hit"
    log = f"[untraced: {untraced[0]}]\n{untraced[1]}\n[traced: {status}]\n{output}\n[errors]\n{errors}"
    results.save(path, result, log)
