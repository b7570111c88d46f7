/* SPDX-License-Identifier: MIT */
/*
 * hits THREADS CALLS [wait|churn]: each thread calls hit() and then the kernel's vfs_write(), with
 * the numbers from 0. `wait` first waits for SIGUSR1. `churn` meanwhile keeps starting threads.
 */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define MAX_THREADS 512

struct pair {
	long number;
	char *first, *second;
};

static long calls;
static int sink;
static pthread_rwlock_t gate = PTHREAD_RWLOCK_INITIALIZER;

__attribute__((noipa)) static long hit(long n, const struct pair *pair)
{
	return write(sink, pair, (size_t)n);
}

static void *work(void *unused)
{
	char first[24], second[24];

	pthread_rwlock_rdlock(&gate);
	for (long n = 0; n < calls; n++) {
		snprintf(first, sizeof(first), "a%ld", n);
		snprintf(second, sizeof(second), "b%ld", n);
		hit(n, &(struct pair){ n, first, second });
	}
	return unused;
}

int main(int count, char **words)
{
	static pthread_t threads[MAX_THREADS];
	const struct timespec moment = { 0, 500000 };
	long wanted = strtol(words[1], NULL, 10);
	const char *mode = count > 3 ? words[3] : "";
	sigset_t go;

	calls = strtol(words[2], NULL, 10);
	sink = open("/dev/null", O_WRONLY);
	sigemptyset(&go);
	sigaddset(&go, SIGUSR1);
	sigprocmask(SIG_BLOCK, &go, NULL);
	pthread_rwlock_wrlock(&gate);
	for (long i = 0; i < wanted; i++) {
		pthread_create(&threads[i], NULL, work, NULL);
		if (strcmp(mode, "churn") == 0)
			nanosleep(&moment, NULL);
		if (mode[0] && i == (mode[0] == 'w' ? wanted - 1 : wanted / 4))
			dprintf(1, "ready\n");
	}
	if (mode[0])
		sigwaitinfo(&go, NULL);
	pthread_rwlock_unlock(&gate);
	for (long i = 0; i < wanted; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
