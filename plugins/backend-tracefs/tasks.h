/* SPDX-License-Identifier: MIT */
/* What /proc and /sys say about threads, CPUs and namespaces. */
#ifndef TRACEFS_TASKS_H
#define TRACEFS_TASKS_H

#include <tapline/plugin.h>

/* Release `items` with free(). */
struct id_list {
	int32_t *items;
	uint32_t count;
};

/* Both append, and return false only if memory has run out. A process that is gone has none. */
bool tasks_threads_of(int32_t pid, struct id_list *threads);
/* Those that are offline too. */
bool tasks_present_cpus(struct id_list *cpus);

/* Whether our process ids are the ones that the kernel's filters see. */
bool tasks_ids_are_global(void);
/* What our CLOCK_MONOTONIC exceeds the kernel's by, in a time namespace. */
int64_t tasks_clock_offset(void);

#endif
