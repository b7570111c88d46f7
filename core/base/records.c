/* SPDX-License-Identifier: MIT */
#include "base/records.h"

#include <string.h>

#include "base/memory.h"

enum { DEEPEST_VALUE = 32 };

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

		memcpy(&value, values[i], MIN(values[i]->size, sizeof(value)));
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
	sample->kernel_stack =
		copy_bytes(copier, sample->kernel_stack, sample->kernel_stack_length);
	sample->stack = copy_stack(copier, sample->stack);
}

static const struct tapline_record *
copy_whole(struct copier *copier, const struct tapline_record *record, uint32_t capture_count)
{
	size_t size = size_of_kind(record->kind);
	void *start = reserve(copier, size);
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
	return copier->used <= copier->room ? memcpy(start, &copy, size) : NULL;
}

const struct tapline_record *record_copy(const struct tapline_record *record,
                                         uint32_t capture_count, void *room, size_t *size)
{
	struct copier copier = { room, 0, *size };
	const struct tapline_record *copy = copy_whole(&copier, record, capture_count);

	*size = copier.used;
	return copy;
}
