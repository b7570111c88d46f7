/* SPDX-License-Identifier: MIT */
/*
 * Holds records, and gives them back in order of time; equal times keep their order. They mostly
 * come in long sorted runs, as each CPU's ring is read in turn, so only the runs are in a heap.
 */
#ifndef LIB_SORTER_H
#define LIB_SORTER_H

#include "lib/time-heap.h"

struct sorted {
	uint64_t time;
	uint32_t tag; /* the caller's */
	uint32_t length;
	struct sorted *next; /* in its run */
	struct sorter_block *block;
	_Alignas(8) unsigned char bytes[];
};

/* A zeroed sorter is empty. */
struct sorter {
	struct time_heap runs;
	struct sorted *newest; /* NULL once it has been taken */
	uint64_t run_count;
	struct sorter_block *filling, *spent;
	size_t held; /* bytes */
};

/* Returns room for the record's bytes, to be filled at once; NULL if memory has run out. */
void *sorter_add(struct sorter *sorter, uint64_t time, uint32_t tag, uint32_t length);
/* Removes the oldest record, unless it is newer than `limit`. It lives until the next is taken. */
const struct sorted *sorter_take(struct sorter *sorter, uint64_t limit);
void sorter_release(struct sorter *sorter);

#endif
