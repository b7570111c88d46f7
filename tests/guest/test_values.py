"""Kernel values, against workloads whose values are known."""

import re

import pytest

BACKENDS = ["bpf", "tracefs", "kmod"]

WORKLOAD = r"""
#include <arpa/inet.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>
enum { SLEEPERS = 200 };
static int ends[2];
static void *sleeper(void *size)
{
	char buffer[SLEEPERS + 1];
	return (void *)(long)read(ends[0], buffer, (size_t)size);
}
static void sleep_together(void)
{
	pthread_t threads[SLEEPERS];
	pthread_attr_t small;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 1 << 17);
	for (long i = 0; i < SLEEPERS; i++)
		pthread_create(&threads[i], &small, sleeper, (void *)(i + 1));
	usleep(300000);
	close(ends[1]);
	for (long i = 0; i < SLEEPERS; i++)
		pthread_join(threads[i], 0);
}
int main(int argc, char **argv)
{
	struct sockaddr_in to = { AF_INET, htons(8080), { htonl(0x7f000001) } };
	int file = open("/tmp/known", O_CREAT | O_RDWR, 0600);
	char buffer[16];

	if (argc > 1 && pipe(ends) == 0) {
		sleep_together();
		return 0;
	}
	return ftruncate(file, -1) + ftruncate(99, 1) + ftruncate(open("/dev/null", O_RDWR), 2) + ftruncate(file, 4321) +
	       read(open("/", O_RDONLY), buffer, 10) +
	       connect(socket(AF_INET, SOCK_STREAM, 0), (struct sockaddr *)&to, sizeof(to)) != -5;
}
"""


@pytest.fixture
def workload(guest):
    return guest.compile(WORKLOAD, "-O2 -pthread -static")


def test_the_first_example(guest):
    probe = "vfs_read count name=file->f_path.dentry->d_name.name:string"
    result = guest.tapline("trace", probe, "--", "dd", "if=/dev/zero", "of=/dev/null", "bs=777", "count=5")
    assert result.stdout.count('count=777 name="zero"') == 5


@pytest.mark.parametrize("backend", BACKENDS)
def test_values_read_as_a_person_would(guest, workload, backend):
    short_name = "d_iname" if guest.kernel.version < (6, 14) else "d_shortname.string"
    probes = [
        "vfs_read%call count",
        "tcp_v4_connect ((struct sockaddr_in *)uaddr)->sin_port ((struct sockaddr_in *)uaddr)->sin_addr:ipv4"
        " sk->__sk_common.skc_prot->name sk->__sk_common.skc_prot->close init_task.comm",
        f"do_truncate length short=dentry->{short_name}:string",
    ]
    text = guest.tapline("trace", "-b", backend, *probes, "--", workload).stdout
    assert "vfs_read(count=10) = -EISDIR" in text
    name = "<unavailable>" if backend == "tracefs" else '"TCP"'
    assert f'sin_port=8080 sin_addr="127.0.0.1" name={name} close=tcp_close comm="swapper/0"' in text
    assert 'length=4321 short="known"' in text


def ftruncate_source(kernel):
    """The number of the function's first line, and its lines up to the closing brace."""
    lines = (kernel.source / "fs/open.c").read_text().splitlines()
    start = next(number for number, text in enumerate(lines) if text.startswith("long do_sys_ftruncate("))
    return start + 1, lines[start:lines.index("}", start)]


@pytest.mark.guests("x86-6.1")
@pytest.mark.parametrize("source", [["-s", "/usr/src/linux"], []])
def test_a_last_return_is_hit_on_every_path(guest, workload, source):
    _, lines = ftruncate_source(guest.kernel)
    probes = [f"last=do_sys_ftruncate:{len(lines) - 1}", "call=do_sys_ftruncate"]
    rows = guest.tapline("trace", *source, "--format", "csv", *probes, "--", workload).csv()
    assert [row["event"] for row in rows] == ["call", "last"] * 4


@pytest.mark.guests("x86-6.1")
def test_an_entry_value_outlives_its_register(guest, workload):
    first, lines = ftruncate_source(guest.kernel)
    line = first + next(number for number, text in enumerate(lines) if "S_ISREG" in text)
    probe = f"fs/open.c:{line} fd length error"
    assert "fd = (u32)entry(" in guest.tapline("trace", "--dry-run", probe).stdout
    rows = guest.tapline("trace", "--format", "csv", probe, "--", workload).csv()
    assert [(row["fd"], row["length"], row["error"]) for row in rows] == [("4", "2", "-22"), ("3", "4321", "-22")]


@pytest.mark.parametrize("backend", BACKENDS)
def test_no_sleeping_caller_is_missed(guest, workload, backend):
    result = guest.tapline("trace", "-b", backend, "--format", "csv", "vfs_read%call count", "--", workload, "sleep")
    assert sorted((int(row["count"]), row["retval"]) for row in result.csv()) == [(n, "0") for n in range(1, 201)]
    assert ", 0 missed returns" in result.stderr


@pytest.mark.guests("x86-6.1")
def test_sites_that_cannot_be_armed_fail_no_others(guest, workload):
    result = guest.tapline("trace", "--format", "csv", "kmalloc_array n size", "--", workload, timeout=300)
    refused, total = map(int, re.search(r"(\d+) of (\d+) sites are not armed", result.stderr).groups())
    assert 0 < refused < total / 2 and "init code" in result.stderr


PREDICATED = r"""
__attribute__((noipa)) void work(int n)
{
	__asm__ volatile("cmp %0, #1" : : "r"(n) : "cc");
	__asm__ volatile("addeq r3, r3, #1\n addle r3, r3, #2" : : "r"(n) : "r3");
	__asm__ volatile("beq 1f\n add r3, r3, #3\n 1:" : : "r"(n) : "r3");
}
int main(void) { work(0); work(1); work(2); return 0; }
"""


@pytest.mark.guests("arm-6.1")
def test_a_line_that_begins_with_a_conditional_instruction_is_hit_either_way(guest):
    program = guest.compile(PREDICATED, "-O2 -g -marm")
    probes = ("adds=work:3 n", "jump=work:4 n")
    rows = guest.tapline("trace", "-x", program, "--format", "csv", *probes, "--", program).csv()
    assert [(row["event"], row["n"]) for row in rows] == [(event, n) for n in "012" for event in ("adds", "jump")]
