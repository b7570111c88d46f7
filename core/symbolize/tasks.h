/* SPDX-License-Identifier: MIT */
/* Threads, processes and the code that they have mapped, as the side records tell them. */
#ifndef SYMBOLIZE_TASKS_H
#define SYMBOLIZE_TASKS_H

#include <tapline/record.h>

#include "base/map.h"

struct binary;

struct region {
	uint64_t start, end;
	uint64_t file_offset;
	struct binary *binary;
};

/* Code in one address space. Two with the same version hold the same; an empty one has 0. */
struct address_space {
	uint64_t version;
	struct region *regions; /* in order of address */
	size_t count;
};

struct process {
	int32_t pid, parent_pid;
	uint32_t thread_count;
	struct address_space space;
	uint64_t mapped_at; /* when the space was last known whole; 0 for the trace's start */
	uint64_t read_at;   /* when it was last read from /proc, after a gap */
};

struct thread {
	int32_t tid;
	uint64_t exit_number; /* 0 while it lives */
	char comm[32];        /* empty if unknown */
	uint64_t named_at;
	bool has_execed; /* and has not been seen outside the kernel's loader since */
	struct process *process;
};

/* A thread is still hit on its way out, after its exit record, so the last few are kept. */
#define TASKS_LINGERING 512

/* A zeroed one is empty and ready. */
struct tasks {
	struct map threads, processes;
	struct address_space kernel;
	uint64_t last_version;
	uint64_t exits;
	int32_t lingering[TASKS_LINGERING];
};

void tasks_release(struct tasks *tasks);

/* Both may give NULL. */
struct thread *tasks_thread(const struct tasks *tasks, int32_t tid);
struct process *tasks_process(const struct tasks *tasks, int32_t pid);
/* Finds the thread, or makes it. */
struct thread *tasks_meet(struct tasks *tasks, int32_t pid, int32_t tid);

void tasks_note_comm(struct tasks *tasks, const struct tapline_comm *comm);
void tasks_note_fork(struct tasks *tasks, const struct tapline_fork *fork);
void tasks_note_exit(struct tasks *tasks, const struct tapline_record *record);

/* The region replaces whatever it overlaps. One from 0 to INT64_MAX says that nothing is known. */
void tasks_map(struct tasks *tasks, struct address_space *space, const struct region *region);
const struct region *space_find(const struct address_space *space, uint64_t address);

#endif
