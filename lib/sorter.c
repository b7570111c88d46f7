/* SPDX-License-Identifier: MIT */
#include "lib/sorter.h"

/* Small enough for malloc() to reuse without asking the kernel. */
enum { BLOCK_SIZE = 120 * 1024 };

struct sorter_block {
	size_t used, capacity;
	size_t users; /* its records, and the sorter while it fills it */
	_Alignas(8) unsigned char bytes[];
};

static void let_go(struct sorter *sorter, struct sorter_block *block)
{
	if (!block || --block->users > 0)
		return;
	sorter->held -= block->capacity;
	free(block);
}

static bool make_room(struct sorter *sorter, size_t size)
{
	if (sorter->filling && sorter->filling->capacity - sorter->filling->used >= size)
		return true;

	size_t capacity = size > BLOCK_SIZE ? size : BLOCK_SIZE;
	struct sorter_block *block = malloc(sizeof(*block) + capacity);

	if (!block)
		return false;
	*block = (struct sorter_block){ .capacity = capacity, .users = 1 };
	sorter->held += capacity;
	let_go(sorter, sorter->filling);
	sorter->filling = block;
	return true;
}

void *sorter_add(struct sorter *sorter, uint64_t time, uint32_t tag, uint32_t length)
{
	size_t size = sizeof(struct sorted) + ((size_t)length + 7) / 8 * 8;

	if (!time_heap_reserve(&sorter->runs, sorter->runs.count + 1) || !make_room(sorter, size))
		return NULL;

	struct sorter_block *block = sorter->filling;
	struct sorted *record = (struct sorted *)(block->bytes + block->used);

	*record = (struct sorted){ time, tag, length, .block = block };
	block->used += size;
	block->users++;
	if (sorter->newest && sorter->newest->time <= time)
		sorter->newest->next = record;
	else
		time_heap_add(&sorter->runs,
		              (struct time_entry){ time, sorter->run_count++, record });
	sorter->newest = record;
	return record->bytes;
}

const struct sorted *sorter_take(struct sorter *sorter, uint64_t limit)
{
	struct sorted *record = time_heap_first(&sorter->runs, limit);

	// NOLINTNEXTLINE(clang-analyzer-unix.Malloc): a block is freed only with its last record
	let_go(sorter, sorter->spent);
	sorter->spent = record ? record->block : NULL;
	if (record == sorter->newest)
		sorter->newest = NULL;
	if (record && record->next)
		time_heap_replace(&sorter->runs,
		                  (struct time_entry){ record->next->time,
		                                       sorter->runs.entries->rank, record->next });
	else if (record)
		time_heap_remove(&sorter->runs);
	return record;
}

void sorter_release(struct sorter *sorter)
{
	while (sorter_take(sorter, UINT64_MAX))
		continue;
	let_go(sorter, sorter->filling);
	free(sorter->runs.entries);
}
