/* SPDX-License-Identifier: MIT */
/*
 * The module's checker and interpreter. Whatever is found sound runs with buffers of just the size
 * that the checker promised, so the sanitizers see any step outside them.
 */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "backend-kmod/module/program.h"

#define REGISTERS_SIZE 72
#define PLACE_COUNT 2

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Of each four pages, one is unmapped, one has short strings, and two have no NUL at all. */
bool memory_read(void *to, unsigned long address, size_t size, enum memory_kind kind)
{
	for (size_t i = 0; i < size; i++) {
		unsigned long page = ((address + i) / 4096 + kind) % 4;

		if (page == 0)
			return false;
		((unsigned char *)to)[i] = page == 1 ? (unsigned char)((address + i) % 37) : 'x';
	}
	return true;
}

/* Four bytes make an operation that is often valid. One with the top bit set is taken raw. */
static uint32_t decode(const uint8_t *data, size_t size, struct kmod_op *ops)
{
	uint32_t count = 0;

	for (size_t at = 0; at + 4 <= size; at += 4) {
		if (data[at] & 0x80 && at + 1 + sizeof(*ops) <= size) {
			memcpy(&ops[count++], data + at + 1, sizeof(*ops));
			at += sizeof(*ops) - 3;
			continue;
		}
		ops[count++] = (struct kmod_op){
			.code = data[at] & 31,
			.flags = data[at] >> 5 & 1,
			.size = (uint32_t)data[at + 1] << (data[at] & 0x40 ? 8 : 0),
			.operand = (uint64_t)data[at + 2] << (data[at + 3] % 64),
		};
	}
	return count;
}

static void check_values(const struct program *program, const char *values, uint32_t size)
{
	uint32_t at = 0;

	for (uint32_t i = 0; i < program->count; i++) {
		if (!op_is_store(program->ops[i].code))
			continue;

		const struct kmod_value *value = (const void *)(values + at);

		if (value->status > KMOD_UNAVAILABLE ||
		    (value->status >= KMOD_FAULT && value->length))
			abort();
		if (program->ops[i].code == KMOD_OP_STORE_STRING &&
		    (value->length > program->ops[i].size || memchr(value + 1, 0, value->length)))
			abort();
		at += sizeof(*value) + KMOD_ALIGN(value->length);
	}
	if (at != size || size > program->max_size)
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const __u64 places[PLACE_COUNT] = { 8190, 0 };
	static const char comm[KMOD_COMM_SIZE] = "sixteen letters!";
	static const unsigned char registers[REGISTERS_SIZE] = { 1, 16, 0, 0, 0, 0, 0, 0, 255 };
	static const unsigned char floats[KMOD_FLOATS_SIZE];
	const struct program_input input = { registers, places, comm, { 7 }, floats };
	struct kmod_op *ops = malloc((size / 4 + 1) * sizeof(*ops));
	struct program program = { .ops = ops,
		                   .count = decode(data, size, ops),
		                   .registers_size = REGISTERS_SIZE,
		                   .place_count = PLACE_COUNT,
		                   .is_in_program = size % 2 };

	if (program_check(&program) == PROGRAM_SOUND && program.count > 0) {
		char *values = malloc(program.max_size);

		check_values(&program, values, program_capture(&program, &input, values));
		free(values);
	}
	program.is_filter = true;
	if (program_check(&program) == PROGRAM_SOUND)
		program_accepts(&program, &input);
	free(ops);
	return 0;
}
