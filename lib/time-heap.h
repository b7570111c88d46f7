/* SPDX-License-Identifier: MIT */
/*
 * Merges sequences that are each in order of time, such as the rings of all CPUs. Each has one
 * entry, with the time of its next record, and the oldest entry is the first.
 */
#ifndef LIB_TIME_HEAP_H
#define LIB_TIME_HEAP_H

#include <stdbool.h>
#include <stdint.h>

#include "lib/array.h"

struct time_entry {
	uint64_t time;
	uint64_t rank; /* decides between equal times: the lower goes first */
	void *item;
};

/* A zeroed one is empty. Release `entries` with free(). */
struct time_heap {
	struct time_entry *entries;
	size_t count, capacity;
};

static inline bool time_entry_precedes(const struct time_entry *a, const struct time_entry *b)
{
	return a->time != b->time ? a->time < b->time : a->rank < b->rank;
}

/* Makes room for this many entries in all. False if memory has run out. */
static inline bool time_heap_reserve(struct time_heap *heap, size_t count)
{
	while (heap->capacity < count)
		if (!APPEND(heap->entries, heap->capacity, (struct time_entry){ 0 }))
			return false;
	return true;
}

/* There must be room. */
static inline void time_heap_add(struct time_heap *heap, struct time_entry entry)
{
	size_t at = heap->count++;

	for (; at > 0 && time_entry_precedes(&entry, &heap->entries[(at - 1) / 2]);
	     at = (at - 1) / 2)
		heap->entries[at] = heap->entries[(at - 1) / 2];
	heap->entries[at] = entry;
}

/* The first entry's item, unless that is later than `limit`; else NULL. */
static inline void *time_heap_first(const struct time_heap *heap, uint64_t limit)
{
	return heap->count > 0 && heap->entries->time <= limit ? heap->entries->item : NULL;
}

/* Puts an entry in the place of the first. */
static inline void time_heap_replace(struct time_heap *heap, struct time_entry entry)
{
	struct time_entry *entries = heap->entries;
	size_t at = 0;

	for (size_t child = 1; child < heap->count; at = child, child = 2 * at + 1) {
		child += child + 1 < heap->count &&
		         time_entry_precedes(&entries[child + 1], &entries[child]);
		if (!time_entry_precedes(&entries[child], &entry))
			break;
		entries[at] = entries[child];
	}
	entries[at] = entry;
}

static inline void time_heap_remove(struct time_heap *heap)
{
	heap->count--;
	time_heap_replace(heap, heap->entries[heap->count]);
}

#endif
