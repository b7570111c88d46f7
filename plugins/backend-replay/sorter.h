/* SPDX-License-Identifier: MIT */
/*
 * Puts records in order of time, and equal times in order of arrival. perf writes each CPU's ring
 * in turn, so they come in long sorted runs, which are merged. A zeroed sorter is empty.
 */
#ifndef REPLAY_SORTER_H
#define REPLAY_SORTER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct sorted {
	uint64_t time;
	uint32_t tag; /* the caller's */
	uint32_t length;
	unsigned char bytes[];
};

struct sorter {
	struct run {
		uint64_t time; /* of the first record */
		uint64_t arrival;
		struct block *block;
		uint32_t start, end;
	} * heap, open; /* `open` is still growing, and is not in the heap */
	size_t run_count, run_capacity;
	uint64_t arrivals, last_time;
	struct block *filling, *spent, *spare;
	size_t held; /* bytes */
};

/* Copies the bytes. False without memory. */
bool sorter_add(struct sorter *sorter, uint64_t time, uint32_t tag, const void *bytes,
                uint16_t length);
/* Removes the oldest record, unless it is newer than `limit`. It lives until the next call. */
const struct sorted *sorter_take(struct sorter *sorter, uint64_t limit);
void sorter_release(struct sorter *sorter);

#endif
