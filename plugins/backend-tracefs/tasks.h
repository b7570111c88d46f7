/* SPDX-License-Identifier: MIT */
/* What /proc and /sys say about threads, CPUs and namespaces. */
#ifndef TRACEFS_TASKS_H
#define TRACEFS_TASKS_H

#include <tapline/record.h>

/* Release `items` with free(). */
struct id_list {
	int32_t *items;
	uint32_t count;
};

/* These append, and return false only if memory has run out. A process that is gone has none. */
bool tasks_threads_of(int32_t pid, struct id_list *threads);
bool tasks_processes(struct id_list *processes);
/* Those that are offline too. */
bool tasks_present_cpus(struct id_list *cpus);

struct task_name {
	char text[16];
};

/* "?" if the thread is gone. */
struct task_name tasks_name(int32_t tid);
/* A number in /proc/TID/status, such as "PPid"; 0 if there is none. */
int32_t tasks_status_number(int32_t tid, const char *key);
/* Visits the mappings of code. */
void tasks_each_mapping(int32_t pid,
                        void (*visit)(void *context, const struct tapline_mapping *mapping),
                        void *context);
/* Whether the process has any page of the mapping, or is not there to ask. */
bool tasks_has_touched(const struct tapline_mapping *mapping);
/* Whether a stopped process has yet to run its program's first instruction. */
bool tasks_is_at_entry(int32_t pid);
/* Binds the calling thread to a CPU. False if that is offline or forbidden. */
bool tasks_move_to_cpu(int32_t cpu);

/* Whether our process ids are the ones that the kernel's filters see. */
bool tasks_ids_are_global(void);
/* What our CLOCK_MONOTONIC exceeds the kernel's by, in a time namespace. */
int64_t tasks_clock_offset(void);

#endif
