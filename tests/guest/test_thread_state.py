"""What a trap does not save: floating-point registers, and the pointer to thread-local storage."""

import pytest

LIBRARY = r"""
__thread int depth = 100;
static __thread short dives;
int dive(int metres) { dives++; return depth += metres; }
"""

SOURCE = r"""
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>
#define KEEP __attribute__((noipa))
struct point { float x, y; };
struct wide { long list[5]; };
__thread long served = 10;
int (*dive)(int);
volatile float taste;
/* On 32-bit ARM a probe has to move past the store. */
KEEP double brew(double litres, int cups, volatile float *to, float strength)
{
    *to = strength;
    __asm__ volatile("nop" : "+r"(cups) : : "memory");
    return litres * cups + strength;
}
KEEP struct point flip(struct point at) { sched_yield(); return (struct point){ at.y, at.x }; }
KEEP struct wide fill(long n) { return (struct wide){ { n, 0, 0, 0, -n } }; }
KEEP int serve(int guests, const int *untouched) { return served += guests + !untouched; }
KEEP int fail(void) { return chdir("/dev/null"); }
static void *other(void *page) { serve(2, page); dive(2); dive(3); return 0; }
int main(int count, char **words)
{
    void *page = mmap(0, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    pthread_t thread;
    double sum = 0;

    dive = dlsym(dlopen(words[1], RTLD_NOW), "dive");
    for (int i = 0; i < 50; i++)
        sum += brew(i + 0.5, 2, &taste, -i / 4.0f);
    serve(30, page);
    dive(20);
    pthread_create(&thread, 0, other, page);
    pthread_join(thread, 0);
    serve(1, page);
    dive(1);
    return sum != 2193.75 || flip((struct point){ 1.5, -2 }).x != -2 || fill(7).list[4] != -7 || fail() != -1;
}
"""


def columns(rows, event, *names):
    return [tuple(row[name] for name in names) for row in rows if row["event"] == event]


@pytest.fixture
def command(guest):
    mode = " -marm" * (guest.arch == "arm")
    return [guest.compile(SOURCE, "-O2 -g -pthread -ldl" + mode),
            guest.compile(LIBRARY, "-O2 -g -shared -fPIC" + mode, name="libsea.so")]


@pytest.mark.parametrize("backend", ["auto", "kmod"])
def test_floats_and_thread_locals(guest, command, backend):
    program, library = command
    done = guest.tapline(
        "trace", "-b", backend, "--format", "csv", "-x", program, "brew%call litres cups strength", "flip%call at",
        "fill%call", "serve guests served zero=*untouched", "fail%call errno", "-x", library, "dive depth dives",
        "--", *command)
    rows = done.csv()
    brewed = columns(rows, "brew", "litres", "cups", "strength", "retval")
    if backend == "auto" and (guest.arch == "arm" or guest.name == "x86-5.10"):
        assert set(brewed) == {("<unavailable>", "2", "<unavailable>", "<unavailable>")}
        assert "-b kmod" in done.stderr
    else:
        assert [tuple(map(float, row)) for row in brewed] == [(i + 0.5, 2, -i / 4, 1.75 * i + 1) for i in range(50)]
        assert columns(rows, "flip", "at", "retval") == [("{x=1.5, y=-2}", "{x=-2, y=1.5}")]
    assert columns(rows, "fill", "retval") == [("{list={7,0,0,0,-7}}",)]
    assert columns(rows, "serve", "guests", "served") == [("30", "10"), ("2", "10"), ("1", "40")]
    assert columns(rows, "dive", "depth", "dives") == [("100", "0"), ("100", "0"), ("102", "1"), ("120", "1")]
    assert columns(rows, "fail", "errno") == [("20",)]
    if backend == "kmod":
        assert columns(rows, "serve", "zero") == [("0",)] * 3


@pytest.mark.guests("arm-6.1", "x86-newest")
def test_the_module_follows_a_programs_stack_and_leaves_others_alone(guest, command):
    line = " ".join(map(str, command))
    done = guest.run(f"tapline trace -b kmod -g -x {command[0]} 'brew litres' --where 'litres > 49' -- sh -c '{line}'"
                     f" && {line}")
    assert "litres=49.5" in done.stdout and "main" in done.stdout
    assert " 1 hit," in done.stderr
