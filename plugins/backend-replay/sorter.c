/* SPDX-License-Identifier: MIT */
#include "backend-replay/sorter.h"

#include <stdlib.h>
#include <string.h>

enum { BLOCK_SIZE = 256 * 1024 };

struct block {
	struct block *next; /* among the spare ones */
	uint32_t used;
	uint32_t users; /* its runs, and the sorter while it fills it */
	_Alignas(8) unsigned char bytes[BLOCK_SIZE];
};

static uint32_t room_for(uint32_t length)
{
	return (uint32_t)sizeof(struct sorted) + (length + 7) / 8 * 8;
}

static void let_go(struct sorter *sorter, struct block *block)
{
	if (!block || --block->users > 0)
		return;
	block->next = sorter->spare;
	sorter->spare = block;
	sorter->held -= sizeof(*block);
}

static bool is_before(const struct run *a, const struct run *b)
{
	return a->time != b->time ? a->time < b->time : a->arrival < b->arrival;
}

/* The heap has had room for the open run since that was opened. */
static void close_run(struct sorter *sorter)
{
	if (!sorter->open.block)
		return;

	size_t at = sorter->run_count++;

	for (; at > 0 && is_before(&sorter->open, &sorter->heap[(at - 1) / 2]); at = (at - 1) / 2)
		sorter->heap[at] = sorter->heap[(at - 1) / 2];
	sorter->heap[at] = sorter->open;
	sorter->open.block = NULL;
}

static bool renew_block(struct sorter *sorter)
{
	struct block *block = sorter->spare ? sorter->spare : malloc(sizeof(*block));

	if (!block)
		return false;
	if (block == sorter->spare)
		sorter->spare = block->next;
	block->used = 0;
	block->users = 1;
	sorter->held += sizeof(*block);
	let_go(sorter, sorter->filling);
	sorter->filling = block;
	return true;
}

static bool open_run(struct sorter *sorter, uint64_t time, uint32_t room)
{
	close_run(sorter);
	if (sorter->run_count == sorter->run_capacity) {
		size_t capacity = 2 * sorter->run_capacity + 16;
		struct run *heap = reallocarray(sorter->heap, capacity, sizeof(*heap));

		if (!heap)
			return false;
		sorter->heap = heap;
		sorter->run_capacity = capacity;
	}
	if ((!sorter->filling || BLOCK_SIZE - sorter->filling->used < room) && !renew_block(sorter))
		return false;
	sorter->filling->users++;
	sorter->open = (struct run){ time, sorter->arrivals++, sorter->filling,
		                     sorter->filling->used, sorter->filling->used };
	return true;
}

bool sorter_add(struct sorter *sorter, uint64_t time, uint32_t tag, const void *bytes,
                uint16_t length)
{
	uint32_t room = room_for(length);
	struct run *run = &sorter->open;

	if ((!run->block || time < sorter->last_time || BLOCK_SIZE - run->end < room) &&
	    !open_run(sorter, time, room))
		return false;

	struct sorted *record = (struct sorted *)(run->block->bytes + run->end);

	*record = (struct sorted){ time, tag, length };
	memcpy(record->bytes, bytes, length);
	run->end += room;
	run->block->used = run->end;
	sorter->last_time = time;
	return true;
}

static void sift_down(struct sorter *sorter)
{
	struct run *heap = sorter->heap;

	for (size_t at = 0, child = 1; child < sorter->run_count; at = child, child = 2 * at + 1) {
		if (child + 1 < sorter->run_count && is_before(&heap[child + 1], &heap[child]))
			child++;
		if (!is_before(&heap[child], &heap[at]))
			return;

		struct run moved = heap[at];

		heap[at] = heap[child];
		heap[child] = moved;
	}
}

const struct sorted *sorter_take(struct sorter *sorter, uint64_t limit)
{
	let_go(sorter, sorter->spent);
	sorter->spent = NULL;
	close_run(sorter);
	if (sorter->run_count == 0 || sorter->heap->time > limit)
		return NULL;

	struct run *run = sorter->heap;
	const struct sorted *record = (const struct sorted *)(run->block->bytes + run->start);

	run->start += room_for(record->length);
	if (run->start < run->end) {
		run->time = ((const struct sorted *)(run->block->bytes + run->start))->time;
	} else {
		sorter->spent = run->block;
		*run = sorter->heap[--sorter->run_count];
	}
	sift_down(sorter);
	return record;
}

void sorter_release(struct sorter *sorter)
{
	close_run(sorter);
	for (size_t i = 0; i < sorter->run_count; i++)
		let_go(sorter, sorter->heap[i].block);
	let_go(sorter, sorter->spent);
	let_go(sorter, sorter->filling);
	while (sorter->spare) {
		struct block *next = sorter->spare->next;

		free(sorter->spare);
		sorter->spare = next;
	}
	free(sorter->heap);
}
