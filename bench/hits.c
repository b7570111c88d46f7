/* SPDX-License-Identifier: MIT */
/* Calls work() as fast as it can, by two paths, and says how long that took. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* The assembly keeps each call from being dropped, or turned into a jump. */
#define KEEP(value) __asm__ volatile("" : : "r"(value))

__attribute__((noinline)) void work(long n, long size)
{
	KEEP(n + size);
}

__attribute__((noinline)) void middle(long n)
{
	work(n, n & 255);
	KEEP(n);
}

__attribute__((noinline)) void outer(long n)
{
	if (n & 1)
		middle(n);
	else
		work(n, 4096);
	KEEP(n);
}

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
	long count = argc > 1 ? strtol(argv[1], NULL, 10) : 1;
	double start = now();

	for (long n = 0; n < count; n++)
		outer(n);
	fprintf(stderr, "loop took %f\n", now() - start);
	return 0;
}
