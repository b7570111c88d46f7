/* SPDX-License-Identifier: MIT */
/*
 * Notes on calls under way, by thread and frame. Calls that never return could pile up, so beyond
 * a limit the older half of the notes goes.
 */
#ifndef STREAM_CALLS_H
#define STREAM_CALLS_H

#include <tapline/record.h>

#include "base/map.h"

struct call_key {
	const void *topic;
	uint64_t frame;
	int32_t tid;
};

struct call_note {
	uint64_t time;
	struct call_note *outer; /* one that it hides */
	size_t size;             /* of the content */
	uint32_t awaited;        /* returns that cannot be seen without it */
	bool in_program;
	max_align_t content[];
};

/* Set the limit and zero the rest. */
struct calls {
	size_t limit, size; /* in bytes */
	struct map threads; /* each a map of notes */
	uint64_t dropped;   /* the returns that were awaited by notes that had to go */
};

/* Returns a note with `size` bytes of content to fill in. It replaces, or else hides, any other. */
struct call_note *calls_add(struct calls *calls, struct call_key key, uint64_t time, size_t size,
                            bool replaces);
struct call_note *calls_find(const struct calls *calls, struct call_key key);
/* Removes a note, and brings back the one that it hid. */
void calls_remove(struct calls *calls, struct call_key key);
/* Removes the hidden ones too. */
void calls_remove_all(struct calls *calls, struct call_key key);
/* A new task is inside no call but, if it has a parent, those of the program that it copies. */
void calls_begin_thread(struct calls *calls, int32_t tid, int32_t parent_tid);
/* The thread has left its program, though it may still run in the kernel. */
void calls_end_program(struct calls *calls, int32_t tid);
/* Drops all, and frees all. */
void calls_clear(struct calls *calls);

#endif
