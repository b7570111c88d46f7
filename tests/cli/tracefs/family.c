/* SPDX-License-Identifier: MIT */
/*
 * family N [wait] [PROGRAM...]: calls hit(N), forks a child that calls hit(N + 1), and then runs
 * PROGRAM. With "wait", it first waits for SIGUSR1.
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef BUILD
#define BUILD 0
#endif

#if BUILD
/* In another build, other code is where hit() was. */
__attribute__((noipa, used)) static int price(int cents, int count)
{
	return cents * count;
}
#endif

__attribute__((noipa)) static int hit(int n)
{
	return n + 1;
}

int main(int count, char **words)
{
	int n = count > 1 ? (int)strtol(words[1], NULL, 10) : 0, next = 2, number;
	sigset_t wanted;

	if (count > next && strcmp(words[next], "wait") == 0) {
		sigemptyset(&wanted);
		sigaddset(&wanted, SIGUSR1);
		sigprocmask(SIG_BLOCK, &wanted, NULL);
		fputs("ready\n", stderr);
		sigwait(&wanted, &number);
		next++;
	}
#if BUILD
	if (price(250, 4) != 1000)
		return 1;
#endif
	n = hit(n);
	if (fork() == 0)
		_exit(hit(n));
	wait(NULL);
	if (count > next)
		execv(words[next], words + next);
	return count > next;
}
