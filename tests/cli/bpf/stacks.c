/* SPDX-License-Identifier: MIT */
/*
 * stacks ROUNDS PAUSE: reaches leaf() by many paths, some with the very same stack pointer. It does
 * so once, and gives its parent, the tracer, PAUSE milliseconds to learn them. It then stops the
 * tracer during the other rounds, so only what the kernel counts can fit a small ring.
 */
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#define KEPT __attribute__((noinline))

static volatile int sink;

KEPT int leaf(int n)
{
	sink = (int)lseek(-1, n, SEEK_SET);
	return n;
}

KEPT int middle(int n)
{
	return leaf(n) + sink;
}

KEPT int left(int n)
{
	return middle(n) + sink;
}

KEPT int right(int n)
{
	return middle(-n) - sink;
}

KEPT int jump(int n)
{
	return left(n + 1);
}

/* Its frame is found by a register that its callees save. */
KEPT int roomy(int n)
{
	volatile char room[n];

	room[0] = 1;
	return right(n) + room[0];
}

/* It goes deeper than the copy of the stack that comes with frame pointers. */
KEPT int descend(int n)
{
	volatile char room[64];

	room[0] = (char)n;
	return (n ? descend(n - 1) : middle(1)) + room[0];
}

KEPT int deep_left(int n)
{
	return descend(n) + sink;
}

KEPT int deep_right(int n)
{
	return descend(n) - sink;
}

static int compare(const void *a, const void *b)
{
	return leaf(*(const int *)a) - *(const int *)b;
}

static int (*volatile const paths[])(int) = {
	leaf, left, right, jump, roomy, deep_left, deep_right
};

int main(int argc, char **argv)
{
	long rounds = argc > 2 ? strtol(argv[1], NULL, 10) : 0;

	for (volatile long round = 0; round < rounds; round++) {
		int pair[] = { 2, 1 };

		for (volatile size_t i = 0; i < sizeof(paths) / sizeof(*paths); i++)
			paths[i](12);
		qsort(pair, 2, sizeof(*pair), compare);
		if (round == 0) {
			usleep((useconds_t)strtol(argv[2], NULL, 10) * 1000);
			kill(getppid(), SIGSTOP);
		}
	}
	return kill(getppid(), SIGCONT);
}
