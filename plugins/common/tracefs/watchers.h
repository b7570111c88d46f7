/* SPDX-License-Identifier: MIT */
/*
 * Threads that act on a side record before the task that it is about runs on. Each CPU has its own,
 * bound to it and of real-time priority, and a ring that wakes them with every record. So a watcher
 * preempts that very task while it is still in the kernel. One is always idle, as a job can be
 * long.
 */
#ifndef TRACEFS_WATCHERS_H
#define TRACEFS_WATCHERS_H

#include <semaphore.h>

#include "common/tracefs/streams.h"
#include "lib/time-heap.h"

struct job {
	uint32_t task;
	struct tapline_mapping about; /* records of other kinds have just the header */
};

/* Set the first four, and zero the rest. */
struct watchers {
	struct streams *streams;
	/* Takes each record in order of time, under `lock`. Returns its job's task, or 0. */
	uint32_t (*sort)(void *context, const struct tapline_record *record);
	void (*work)(void *context, const struct job *job);
	void *context;

	atomic_bool is_ending;
	pthread_mutex_t lock;
	struct watched_cpu *cpus; /* one for each CPU */
	struct time_heap heap;
	struct perf_decoded *decoded;
	sem_t is_ready;
	int64_t clock_offset;
	bool has_told_of_loss;
};

int watchers_start(struct watchers *watchers, struct tapline_error *error);
/* Sorts the records that are waiting. Needs `lock`. */
void watchers_catch_up(struct watchers *watchers);
/* Does the last jobs first. */
void watchers_stop(struct watchers *watchers);

#endif
