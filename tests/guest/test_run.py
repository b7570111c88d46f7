"""Tracing a whole system: scopes, mixed targets, and never tracing the trace's own output."""

import re

import pytest

# Runs a command on a terminal of its own, and copies what that shows, as sshd or tmux would.
TERMINAL = r"""
#include <pty.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    char bytes[4096];
    int master, length;

    if (forkpty(&master, NULL, NULL, NULL) == 0)
        return execvp(argv[1], argv + 1);
    while ((length = read(master, bytes, sizeof(bytes))) > 0)
        write(1, bytes, length);
    return 0;
}
"""
# Likewise through a pair of sockets, as a service manager would.
RELAY = r"""
#include <sys/socket.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    char bytes[4096];
    int ends[2], length;

    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends);
    if (fork() == 0)
        return dup2(ends[1], 1), execvp(argv[1], argv + 1);
    close(ends[1]);
    while ((length = read(ends[0], bytes, sizeof(bytes))) > 0)
        write(1, bytes, length);
    return 0;
}
"""
WRITER = r"""
#include <unistd.h>
__attribute__((noipa)) int put(int length) { static char bytes[999]; return write(1, bytes, length) < 0; }
int main(void) { return put(777); }
"""
# The command goes on until its first write has come out at the far end, and been passed on once more.
WRITES = """tapline trace -a --format csv 'vfs_write count' -- sh -c '
    for size in 777 778; do
        dd if=/dev/zero of=/dev/null bs=$size count=1 2>/dev/null
        until grep -q ",$size" shown; do sleep 0.1; done
    done'"""


@pytest.mark.guests("x86-6.1", "arm-6.1")
@pytest.mark.parametrize("way", ["pipes", "late reader", "terminal", "socket"])
def test_those_who_carry_the_output_are_not_traced(guest, way):
    if way == "pipes":
        pipeline = f"{WRITES} | cat | cat"
    elif way == "late reader":
        pipeline = f"{WRITES} | (read header; cat; true)"
    else:
        pipeline = f"{guest.compile(TERMINAL if way == 'terminal' else RELAY, '-O1', name='carrier')} {WRITES} | cat"
    result = guest.run(f": >shown; {pipeline} >shown; cat shown")
    writers = re.findall(r"^[\d.]+,\d+,\d+,\d+,([^,]*),", result.stdout, re.M)
    assert "dd" in writers and not {"cat", "carrier", "tapline"} & set(writers)
    assert re.search(r"not traced, as they carry the output: .*cat \(\d+\)", result.stdout + result.stderr)


@pytest.mark.guests("x86-*", "arm64-6.1")
def test_one_trace_mixes_the_kernel_and_a_program(guest):
    program = guest.compile(WRITER, "-O2 -g")
    guest.run(f"tapline trace -o hits.csv -x {program} 'put length' --kernel 'vfs_write count' -- {program} >/dev/null")
    rows = guest.run("cat hits.csv").csv()
    assert [(row["event"], row["length"], row["count"]) for row in rows] == [
        ("put", "777", ""), ("vfs_write", "", "777")]


@pytest.mark.parametrize("backend", ["tracefs", "kmod"])
def test_where_count_and_hist_on_a_kernel_function(guest, backend):
    result = guest.run(f"""tapline trace -b {backend} -a --format csv 'vfs_read count' --count 4 --hist count \
        --where 'comm == "d?" && (count == 777 || !(count <= 65536))' -- sh -c '
            for size in 777 5 70000; do dd if=/dev/zero of=/dev/null bs=$size count=2 2>/dev/null; done
            exec sleep 999'""")
    assert [row["count"] for row in result.csv()] == ["777", "777", "70000", "70000"]
    assert re.search(r"  777 +2 \|#+\n  70000 +2 \|#+\n", result.stderr)
