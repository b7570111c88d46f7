/* SPDX-License-Identifier: MIT */
/*
 * calls COUNT [stop]: calls work() that often, and then slow() twice. With `stop` its parent, the
 * tracer, is stopped meanwhile, so only what the kernel drops or counts can fit a small ring.
 */
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#define PROBED __attribute__((noipa))

enum colour { RED, GREEN, BLUE };

struct job {
	unsigned low : 3;
	int high : 9;
	enum colour colour;
	const char *name;
	unsigned long long large;
};

PROBED int work(int n, const struct job *job)
{
	return job && n % 100 != 99 ? n % 7 : -2;
}

PROBED int slow(int milliseconds)
{
	if (milliseconds > 0)
		usleep((useconds_t)milliseconds * 1000);
	return milliseconds + 1;
}

int main(int argc, char **argv)
{
	static const char *const names[] = { "", "read", "reader", "write" };
	long count = argc > 1 ? strtol(argv[1], NULL, 10) : 0;

	if (argc > 2)
		kill(getppid(), SIGSTOP);
	for (int n = 0; n < count; n++) {
		struct job job = { (unsigned)n % 8, n % 200 - 100, (enum colour)(n % 3),
			           names[n % 4], ~0ULL - (unsigned)n };

		work(n, n == 5 ? NULL : &job);
	}
	slow(0);
	slow(300);
	if (argc > 2)
		kill(getppid(), SIGCONT);
	return EXIT_SUCCESS;
}
