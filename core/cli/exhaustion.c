/* SPDX-License-Identifier: MIT */
#include "cli/exhaustion.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"

enum { MAX_ATTEMPTS = 4 };

static void (*watcher)(void *context);
static void *watcher_context;

void exhaustion_watch(void (*rescue)(void *context), void *context)
{
	watcher = rescue;
	watcher_context = context;
}

void memory_exhausted(void)
{
	/* Of the threads that make an index, the first to get here ends the process. */
	static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
	static int attempts;

	pthread_mutex_lock(&lock);
	if (watcher && attempts++ < MAX_ATTEMPTS)
		watcher(watcher_context);
	else
		fputs("tapline: out of memory\n", stderr);
	_exit(EXIT_FAILURE);
}
