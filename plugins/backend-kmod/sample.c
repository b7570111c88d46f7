/* SPDX-License-Identifier: MIT */
#include "backend-kmod/sample.h"

#include <tapline/cursor.h>

static uint32_t status_of(uint32_t status)
{
	switch (status) {
	case KMOD_OK:
		return TAPLINE_OK;
	case KMOD_TRUNCATED:
		return TAPLINE_TRUNCATED;
	case KMOD_FAULT:
		return TAPLINE_FAULT;
	default:
		return TAPLINE_UNAVAILABLE;
	}
}

static const void *take_padded(struct tapline_cursor *cursor, uint32_t size)
{
	const void *bytes = tapline_take_bytes(cursor, size);

	tapline_take_bytes(cursor, -size & 7);
	return bytes;
}

static struct tapline_captured take_value(struct tapline_cursor *cursor, uint32_t store)
{
	const struct kmod_value *value = tapline_take_bytes(cursor, sizeof(*value));

	if (!value)
		return (struct tapline_captured){ 0 };

	struct tapline_captured captured = { .status = status_of(value->status) };

	if (store == TAPLINE_STORE_NUMBER) {
		captured.number = tapline_take_unsigned(cursor, value->length);
	} else {
		captured.length = value->length;
		captured.bytes = take_padded(cursor, value->length);
	}
	return captured;
}

/* Samples hold registers in perf's order. */
static void decode_registers(const struct tapline_arch *arch, const unsigned char *saved,
                             uint32_t size, struct decoded_sample *decoded)
{
	uint64_t by_index[TAPLINE_MAX_REGISTERS];
	uint64_t mask = 0;
	uint32_t count = 0;

	for (uint32_t i = 0; i < arch->register_count; i++) {
		const struct tapline_register *known = tapline_register_at(arch, i);

		if ((uint32_t)known->perf_index >= TAPLINE_MAX_REGISTERS ||
		    known->pt_regs_offset < 0 || known->pt_regs_offset + known->width > size)
			continue;

		struct tapline_cursor cursor = tapline_cursor_over(saved + known->pt_regs_offset,
		                                                   known->width, arch->big_endian);

		by_index[known->perf_index] = tapline_take_unsigned(&cursor, known->width);
		mask |= UINT64_C(1) << known->perf_index;
	}
	for (uint32_t index = 0; index < TAPLINE_MAX_REGISTERS; index++)
		if (mask >> index & 1)
			decoded->registers[count++] = by_index[index];
	decoded->sample.user_register_mask = mask;
	decoded->sample.user_registers = decoded->registers;
}

static void decode_kernel_stack(uint32_t size, struct tapline_cursor *cursor,
                                struct tapline_sample *sample)
{
	const struct kmod_kernel_stack *copy = take_padded(cursor, size);

	if (!copy || size < sizeof(*copy))
		return;
	sample->kernel_stack_pointer = copy->stack_pointer;
	sample->kernel_frame_pointer = copy->frame_pointer;
	sample->kernel_stack = (const unsigned char *)(copy + 1);
	sample->kernel_stack_length = size - sizeof(*copy);
}

static void decode_stack(const struct tapline_arch *arch, const struct kmod_record *record,
                         struct tapline_cursor *cursor, struct decoded_sample *decoded)
{
	struct tapline_sample *sample = &decoded->sample;

	sample->chain = tapline_take_bytes(cursor, record->chain_length * sizeof(uint64_t));
	sample->chain_length = record->chain_length;
	sample->chain_cut = record->chain_cut;
	sample->link_register = record->link_register;
	decode_kernel_stack(record->kernel_stack_size, cursor, sample);

	const unsigned char *saved = take_padded(cursor, record->user_registers_size);

	if (!saved || record->user_registers_size == 0)
		return;
	decode_registers(arch, saved, record->user_registers_size, decoded);
	sample->user_word_size = record->user_word_size;
	sample->user_stack = take_padded(cursor, record->user_stack_size);
	sample->user_stack_length = record->user_stack_size;
}

static uint32_t context_of(const struct tapline_site *site)
{
	return site->place->object->kind == TAPLINE_OBJECT_PROGRAM ? TAPLINE_CONTEXT_USER
	                                                           : TAPLINE_CONTEXT_KERNEL;
}

bool sample_decode(const struct tapline_request *request, const struct kmod_record *record,
                   int32_t cpu, struct decoded_sample *decoded)
{
	if (record->size < sizeof(*record) || record->site >= request->site_count)
		return false;

	const struct tapline_site *site = request->sites[record->site];
	struct tapline_cursor cursor = tapline_cursor_over(
		record + 1, record->size - sizeof(*record), TAPLINE_HOST_IS_BIG_ENDIAN);

	decoded->sample = (struct tapline_sample){
		.record = { sizeof(struct tapline_sample), TAPLINE_RECORD_SAMPLE, record->time,
		            record->pid, record->tid, cpu, context_of(site) },
		.comm = record->comm,
		.address = record->address,
		.site = record->site,
		.captured_stride = sizeof(struct tapline_captured),
		.captured = decoded->captured,
	};
	for (uint32_t i = 0; i < site->capture_count && i < MAX_CAPTURES; i++) {
		if (site->captures[i]->store == TAPLINE_STORE_COMM)
			decoded->captured[i] = (struct tapline_captured){
				.length = (uint32_t)strnlen(record->comm, sizeof(record->comm)),
				.bytes = (const unsigned char *)record->comm,
			};
		else
			decoded->captured[i] = take_value(&cursor, site->captures[i]->store);
	}
	if (record->chain_length > 0)
		decode_stack(request->arch, record, &cursor, decoded);
	return !cursor.overrun && cursor.left == 0;
}
