/* SPDX-License-Identifier: MIT */
/* What /proc and /sys say about threads, CPUs and namespaces. */
#ifndef TRACEFS_TASKS_H
#define TRACEFS_TASKS_H

#include "lib/proc.h"

/* Release `items` with free(). */
struct id_list {
	int32_t *items;
	uint32_t count;
};

/* Appends them, those that are offline too. False if memory has run out. */
bool tasks_present_cpus(struct id_list *cpus);

/* Whether the process has any page of the mapping, or is not there to ask. */
bool tasks_has_touched(const struct tapline_mapping *mapping);
/* Whether a stopped process has yet to run its program's first instruction. */
bool tasks_is_at_entry(int32_t pid);
/* The first stack pointer that the process had; 0 if it has none. */
uint64_t tasks_stack_start(int32_t pid);
/* Binds the calling thread to a CPU. False if that is offline or forbidden. */
bool tasks_move_to_cpu(int32_t cpu);

/* Whether our process ids are the ones that the kernel's filters see. */
bool tasks_ids_are_global(void);
/* What our CLOCK_MONOTONIC exceeds the kernel's by, in a time namespace. */
int64_t tasks_clock_offset(void);

#endif
