/* SPDX-License-Identifier: MIT */
/* A binary heap of copies, which lie in blocks that are reused: no allocation in a steady state. */
#include "stream/order.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

enum { BLOCK_SIZE = 256 << 10, DEEPEST_VALUE = 32 };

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

/* Copies into the room that is left, and counts on beyond it, so that a second try can fit. */
struct copier {
	unsigned char *start;
	size_t used, room;
};

static size_t size_of_kind(uint32_t kind)
{
	static const size_t sizes[] = {
		[TAPLINE_RECORD_SAMPLE] = sizeof(struct tapline_sample),
		[TAPLINE_RECORD_LOST] = sizeof(struct tapline_lost),
		[TAPLINE_RECORD_MAPPING] = sizeof(struct tapline_mapping),
		[TAPLINE_RECORD_COMM] = sizeof(struct tapline_comm),
		[TAPLINE_RECORD_FORK] = sizeof(struct tapline_fork),
		[TAPLINE_RECORD_EXIT] = sizeof(struct tapline_record),
	};

	return kind < COUNT_OF(sizes) ? sizes[kind] : 0;
}

const struct tapline_record *record_complete(const struct tapline_record *record,
                                             union any_record *spare)
{
	size_t size = size_of_kind(record->kind);

	if (size == 0 || record->size < sizeof(*record))
		return NULL;
	if (record->size >= size)
		return record;
	memset(spare, 0, size);
	memcpy(spare, record, record->size);
	spare->record.size = (uint32_t)size;
	return &spare->record;
}

/* NULL once the room has run out. */
static void *reserve(struct copier *copier, size_t length)
{
	size_t start = copier->used;

	copier->used += (length + sizeof(uint64_t) - 1) & ~(sizeof(uint64_t) - 1);
	return copier->used <= copier->room ? copier->start + start : NULL;
}

static void *copy_bytes(struct copier *copier, const void *bytes, size_t length)
{
	void *copy = bytes ? reserve(copier, length) : NULL;

	return copy ? memcpy(copy, bytes, length) : NULL;
}

static const char *copy_text(struct copier *copier, const char *text)
{
	return text ? copy_bytes(copier, text, strlen(text) + 1) : NULL;
}

static const struct tapline_value *const *copy_values(struct copier *copier,
                                                      const struct tapline_value *const *values,
                                                      uint32_t count, unsigned depth)
{
	const struct tapline_value **copies =
		values ? reserve(copier, count * sizeof(const struct tapline_value *)) : NULL;

	for (uint32_t i = 0; values && i < count; i++) {
		struct tapline_value value = { 0 };

		memcpy(&value, values[i], LESSER(values[i]->size, sizeof(value)));
		bool nested =
			value.kind == TAPLINE_VALUE_ARRAY || value.kind == TAPLINE_VALUE_STRUCT;

		if (nested && depth == DEEPEST_VALUE)
			value = (struct tapline_value){ .status = TAPLINE_UNAVAILABLE };
		value.size = sizeof(value);
		value.bytes = copy_bytes(copier, nested ? NULL : value.bytes, value.length);
		value.children = copy_values(copier, nested ? value.children : NULL, value.length,
		                             depth + 1);
		value.name = copy_text(copier, value.name);
		value.label = copy_text(copier, value.label);
		const struct tapline_value *copy = copy_bytes(copier, &value, sizeof(value));

		if (copies)
			copies[i] = copy;
	}
	return copies;
}

static const struct tapline_captured *
copy_captured(struct copier *copier, const struct tapline_sample *sample, uint32_t count)
{
	struct tapline_captured *copies = reserve(copier, count * sizeof(*copies));

	for (uint32_t i = 0; i < count; i++) {
		struct tapline_captured captured =
			*TAPLINE_AT(sample->captured, sample->captured_stride, i);

		captured.bytes = copy_bytes(copier, captured.bytes, captured.length);
		if (copies)
			copies[i] = captured;
	}
	return copies;
}

static const struct tapline_stack *copy_stack(struct copier *copier,
                                              const struct tapline_stack *stack)
{
	if (!stack)
		return NULL;
	struct tapline_stack copy = *stack;

	copy.size = sizeof(copy);
	copy.frames = copy_bytes(copier, stack->frames,
	                         stack->frame_count * sizeof(const struct tapline_frame *));
	copy.addresses =
		copy_bytes(copier, stack->addresses, stack->frame_count * sizeof(uint64_t));
	return copy_bytes(copier, &copy, sizeof(copy));
}

static void copy_sample_parts(struct copier *copier, struct tapline_sample *sample,
                              uint32_t capture_count)
{
	size_t register_count = (size_t)__builtin_popcountll(sample->user_register_mask);

	sample->comm = copy_text(copier, sample->comm);
	if (sample->type) {
		sample->values = copy_values(copier, sample->values, sample->type->field_count, 0);
	} else {
		sample->captured = copy_captured(copier, sample, capture_count);
		sample->captured_stride = sizeof(*sample->captured);
	}
	sample->chain = copy_bytes(copier, sample->chain, sample->chain_length * sizeof(uint64_t));
	sample->user_registers =
		copy_bytes(copier, sample->user_registers, register_count * sizeof(uint64_t));
	sample->user_stack = copy_bytes(copier, sample->user_stack, sample->user_stack_length);
	sample->stack = copy_stack(copier, sample->stack);
}

static const struct tapline_record *
copy_record(struct copier *copier, const struct tapline_record *record, uint32_t capture_count)
{
	size_t size = size_of_kind(record->kind);
	union any_record copy;

	memcpy(&copy, record, size);
	copy.record.size = (uint32_t)size;
	if (record->kind == TAPLINE_RECORD_SAMPLE) {
		copy_sample_parts(copier, &copy.sample, capture_count);
	} else if (record->kind == TAPLINE_RECORD_COMM) {
		copy.comm.comm = copy_text(copier, copy.comm.comm);
	} else if (record->kind == TAPLINE_RECORD_MAPPING) {
		struct tapline_mapping *mapping = &copy.mapping;

		mapping->path = copy_text(copier, mapping->path);
		mapping->reference = copy_text(copier, mapping->reference);
		mapping->build_id = copy_bytes(copier, mapping->build_id, mapping->build_id_length);
	}
	return copy_bytes(copier, &copy, size);
}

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
	let_go(order, oldest.block);
}

static const struct tapline_record *store(struct order *order, const struct tapline_record *record,
                                          uint32_t capture_count)
{
	for (;;) {
		struct block *block = order->filling;
		struct copier copier = { block->bytes + block->used, 0,
			                 block->capacity - block->used };
		const struct tapline_record *copy = copy_record(&copier, record, capture_count);

		if (copy) {
			block->used += copier.used;
			block->records++;
			return copy;
		}
		start_block(order, copier.used);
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
