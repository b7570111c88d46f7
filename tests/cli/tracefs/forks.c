/* SPDX-License-Identifier: MIT */
/* forks FILE: once FILE exists, takes turns with 100 children on one CPU. All call hit(). */
#define _GNU_SOURCE
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

__attribute__((noipa)) static int hit(int n)
{
	return n;
}

int main(int count, char **words)
{
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	sched_setaffinity(0, sizeof(one), &one);
	hit(-1);
	while (count > 1 && access(words[1], F_OK) != 0)
		usleep(1000);
	for (int n = 0; n < 100; n++) {
		if (fork() == 0)
			_exit(hit(n));
		wait(NULL);
		hit(n);
	}
	return 0;
}
