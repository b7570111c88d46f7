"""The kernel's own idioms: the current task, per-CPU variables, lists, packets, flags and print formats."""

import re

import pytest

WORKLOAD = r"""
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <net/if.h>
#include <sched.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>
static void send_from(int cpu, int udp)
{
	struct sockaddr_in to = { AF_INET, htons(8080), { htonl(0x7f000005 + cpu) } };
	cpu_set_t set = { { 1 << cpu } };

	sched_setaffinity(0, sizeof(set), &set);
	sendto(udp, "hello", 5, 0, (struct sockaddr *)&to, sizeof(to));
}
int main(void)
{
	struct ifreq loopback = { .ifr_name = "lo", .ifr_flags = IFF_UP };
	int udp = socket(AF_INET, SOCK_DGRAM, 0);
	int child = fork();

	if (child == 0)
		return 0;
	ioctl(udp, SIOCSIFFLAGS, &loopback);
	fprintf(stderr, "own=%d child=%d\n", getpid(), child);
	send_from(0, udp);
	if (setuid(1234) == 0)
		send_from(1, udp);
	return usleep(1000);
}
"""
HEADER = "((struct iphdr *)(skb->head + skb->network_header))"
SEND = (f"ip_output own=$current->tgid on=runqueues.cpu running=runqueues.curr->tgid {HEADER}->daddr:ipv4"
        f" data={HEADER}->tot_len-28 child=container_of($current->children.next, struct task_struct, sibling)->tgid"
        " same=this_cpu_ptr(&runqueues)->cpu")


@pytest.fixture
def workload(guest):
    return guest.compile(WORKLOAD, "-O2 -static")


def sent(result):
    own, child = re.search(r"own=(\d+) child=(\d+)", result.stderr).groups()
    return [f'own={own} on={cpu} running={own} daddr="127.0.0.{5 + cpu}" data=5 child={child} same={cpu}'
            for cpu in (0, 1)]


# The per-CPU symbols of these three start at zero, are addresses of 64 bits, and of 32.
@pytest.mark.guests("x86-5.10", "x86-newest", "arm-6.1")
def test_idioms_and_print_formats(guest, workload):
    result = guest.tapline("trace", SEND, "__alloc_skb gfp_mask", "-e", "kmem:kmalloc", "-e", "sched:sched_switch",
                           "--", workload)
    assert re.findall(r"own=.* data=5 .* same=\d+", result.stdout) == sent(result)
    assert "gfp_mask=GFP_KERNEL" in result.stdout
    assert re.search(r"call_site=[a-z_.0-9]+\+0x[0-9a-f]+ .* gfp_flags=GFP_KERNEL\b", result.stdout)
    assert re.search(r'prev_comm="prog" .* prev_state=S ', result.stdout)


@pytest.mark.guests("arm-6.1")
@pytest.mark.parametrize("backend", ["bpf", "kmod"])
def test_where_takes_the_user_and_the_cgroup(guest, workload, backend):
    result = guest.tapline("trace", "-b", backend, SEND, "--where", "uid == 1234 && cgroup == 1", "--", workload)
    assert re.findall(r"own=.* data=5 .* cgroup=\d+", result.stdout) == [sent(result)[1] + " uid=1234 cgroup=1"]


@pytest.mark.guests("arm-6.1")
def test_tracefs_says_what_it_cannot_read(guest):
    said = guest.tapline("trace", "-b", "tracefs", "--dry-run", SEND, status=None).stderr
    assert "it takes the current task, which this backend cannot read" in said
    assert re.search(r"runqueues.cpu cannot be had .* this backend cannot", said)
