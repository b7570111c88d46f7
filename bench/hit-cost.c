/* SPDX-License-Identifier: MIT */
/*
 * hit-cost BATCHES [traced]: prints the nanoseconds that a write to /dev/null takes, in the fastest
 * batch. With `traced` its parent, the tracer, is stopped meanwhile, so only the kernel's part
 * counts.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define BATCH 100

static long long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000LL + time.tv_nsec;
}

int main(int count, char **words)
{
	long batches = count > 1 ? strtol(words[1], NULL, 10) : 0;
	int null = open("/dev/null", O_WRONLY);
	long long best = 0;

	if (count > 2)
		kill(getppid(), SIGSTOP);
	/* The kernel turns a new breakpoint into a jump only after a while. */
	usleep(500000);
	for (long batch = 0; batch < batches; batch++) {
		long long start = now();

		for (int i = 0; i < BATCH; i++)
			if (write(null, "", 1) != 1)
				abort();

		long long taken = now() - start;

		if (batch == 0 || taken < best)
			best = taken;
	}
	if (count > 2)
		kill(getppid(), SIGCONT);
	printf("%lld\n", best / BATCH);
	return 0;
}
