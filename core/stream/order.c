/* SPDX-License-Identifier: MIT */
/* A binary heap of copies, which lie in blocks that are reused: no allocation in a steady state. */
#include "stream/order.h"

#include <stdalign.h>
#include <stdlib.h>

#include "base/memory.h"

enum { BLOCK_SIZE = 256 << 10 };

struct block {
	struct block *next_spare;
	size_t used, capacity;
	size_t records; /* that are still held */
	alignas(uint64_t) unsigned char bytes[];
};

struct entry {
	uint64_t time, sequence;
	const struct tapline_record *record;
	struct block *block;
};

struct order {
	record_handler handler;
	void *context;
	struct entry *heap;
	size_t count, capacity;
	struct block *filling, *spare;
	size_t bytes_in_use, most_bytes;
	uint64_t sequence, last_time, late;
};

static void retire_block(struct order *order, struct block *block)
{
	order->bytes_in_use -= block->capacity;
	if (block->capacity > BLOCK_SIZE) {
		free(block);
		return;
	}
	block->next_spare = order->spare;
	order->spare = block;
}

static void start_block(struct order *order, size_t needed)
{
	size_t capacity = GREATER(needed, (size_t)BLOCK_SIZE);

	if (order->filling && order->filling->records == 0)
		retire_block(order, order->filling);
	struct block *block = capacity == BLOCK_SIZE ? order->spare : NULL;

	if (block)
		order->spare = block->next_spare;
	else
		block = heap_resize(NULL, 1, sizeof(*block) + capacity);
	*block = (struct block){ .capacity = capacity };
	order->filling = block;
	order->bytes_in_use += capacity;
}

struct order *order_create(size_t most_bytes, record_handler handler, void *context)
{
	struct order *order = heap_alloc(1, sizeof(*order));

	*order = (struct order){ .handler = handler, .context = context, .most_bytes = most_bytes };
	start_block(order, 0);
	return order;
}

static void let_go(struct order *order, struct block *block)
{
	if (--block->records > 0)
		return;
	if (block == order->filling)
		block->used = 0;
	else
		retire_block(order, block);
}

void order_destroy(struct order *order)
{
	if (!order)
		return;
	for (size_t i = 0; i < order->count; i++)
		let_go(order, order->heap[i].block);
	free(order->filling);
	while (order->spare) {
		struct block *block = order->spare;

		order->spare = block->next_spare;
		free(block);
	}
	free(order->heap);
	free(order);
}

static bool is_before(const struct entry *a, const struct entry *b)
{
	return a->time != b->time ? a->time < b->time : a->sequence < b->sequence;
}

static void sift_up(struct entry *heap, size_t hole, struct entry entry)
{
	for (; hole > 0 && is_before(&entry, &heap[(hole - 1) / 2]); hole = (hole - 1) / 2)
		heap[hole] = heap[(hole - 1) / 2];
	heap[hole] = entry;
}

static void pass_on_oldest(struct order *order)
{
	struct entry *heap = order->heap;
	struct entry oldest = heap[0];
	size_t count = --order->count;
	size_t hole = 0;

	/* The last entry is among the latest, so it is cheaper to sink the hole to the bottom. */
	for (size_t child = 1; child < count; hole = child, child = 2 * child + 1) {
		child += child + 1 < count && is_before(&heap[child + 1], &heap[child]);
		heap[hole] = heap[child];
	}
	sift_up(heap, hole, heap[count]);
	if (oldest.record->kind == TAPLINE_RECORD_SAMPLE) {
		order->late += oldest.time < order->last_time;
		order->last_time = GREATER(order->last_time, oldest.time);
	}
	order->handler(order->context, oldest.record);
	// NOLINTNEXTLINE(clang-analyzer-unix.Malloc): a block is freed only with its last record
	let_go(order, oldest.block);
}

static const struct tapline_record *store(struct order *order, const struct tapline_record *record,
                                          uint32_t capture_count)
{
	for (;;) {
		struct block *block = order->filling;
		size_t size = block->capacity - block->used;
		const struct tapline_record *copy =
			record_copy(record, capture_count, block->bytes + block->used, &size);

		if (copy) {
			block->used += size;
			block->records++;
			return copy;
		}
		start_block(order, size);
	}
}

void order_add(struct order *order, const struct tapline_record *record, uint32_t capture_count)
{
	const struct tapline_record *copy = store(order, record, capture_count);

	if (order->count == order->capacity) {
		order->capacity = GREATER(2 * order->capacity, (size_t)1024);
		order->heap = heap_resize(order->heap, order->capacity, sizeof(*order->heap));
	}
	sift_up(order->heap, order->count++,
	        (struct entry){ record->time, order->sequence++, copy, order->filling });
	while (order->count > 0 && order->bytes_in_use > order->most_bytes)
		pass_on_oldest(order);
}

void order_release(struct order *order, uint64_t watermark)
{
	while (order->count > 0 && order->heap[0].time <= watermark)
		pass_on_oldest(order);
}

uint64_t order_late(const struct order *order)
{
	return order->late;
}
