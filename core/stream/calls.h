/* SPDX-License-Identifier: MIT */
/*
 * Notes on calls under way, by thread and frame. Calls that never return would pile up, so only
 * the most recent are kept.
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
	struct call_key key;
	uint64_t time;
	struct call_note *outer; /* one that it hides */
	size_t size;
	max_align_t content[];
};

/* Zeroed, it is empty and ready. */
struct calls {
	struct map recent, older;
	size_t recent_size;
};

/* Returns a note with `size` bytes of content to fill in. It replaces, or else hides, any other. */
struct call_note *calls_add(struct calls *calls, struct call_key key, uint64_t time, size_t size,
                            bool replaces);
struct call_note *calls_find(const struct calls *calls, struct call_key key);
void calls_remove(struct calls *calls, struct call_key key);
/* Forgets all, and frees all. */
void calls_clear(struct calls *calls);

#endif
