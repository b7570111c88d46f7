/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The interpreter. */
#ifdef __KERNEL__
#include <linux/string.h>
#else
#include <string.h>
#endif

#include "program.h"

/* Strings are read in aligned pieces: none crosses into a page that the string does not reach. */
#define STRING_PIECE 64U

struct machine {
	const struct program_input *input;
	__u64 stack[KMOD_MAX_DEPTH];
	__u32 depth;
	__u32 status; /* of the value being computed; once it has failed, nothing more is read */
	__u32 text_room;
	bool is_in_program;
};

static void fail(struct machine *machine, enum kmod_status status)
{
	if (machine->status == KMOD_OK)
		machine->status = status;
}

/* Copies of a constant size become plain loads. */
static __u64 widen(const void *bytes, __u32 width)
{
	__u16 two;
	__u32 four;
	__u64 eight;

	switch (width) {
	case 1:
		return *(const __u8 *)bytes;
	case 2:
		memcpy(&two, bytes, sizeof(two));
		return two;
	case 4:
		memcpy(&four, bytes, sizeof(four));
		return four;
	default:
		memcpy(&eight, bytes, sizeof(eight));
		return eight;
	}
}

static __u64 half_of_comm(const char *comm, __u64 half)
{
	char padded[KMOD_COMM_SIZE] = { 0 };

	for (__u32 i = 0; i < KMOD_COMM_SIZE - 1 && comm[i]; i++)
		padded[i] = comm[i];
	return widen(padded + half * sizeof(__u64), sizeof(__u64));
}

static __u64 produce(struct machine *machine, const struct kmod_op *op)
{
	const struct program_input *input = machine->input;

	switch (op->code) {
	case KMOD_OP_REGISTER:
		if (op->flags != KMOD_READ_FLOATS)
			return widen((const char *)input->registers + op->operand, op->size);
		if (input->floats)
			return widen((const char *)input->floats + op->operand, op->size);
		fail(machine, KMOD_UNAVAILABLE);
		return 0;
	case KMOD_OP_IMMEDIATE:
		return op->operand;
	case KMOD_OP_PLACE:
		if (!input->places[op->size])
			fail(machine, KMOD_UNAVAILABLE);
		return input->places[op->size] + op->operand;
	case KMOD_OP_STATE:
		return input->state[op->operand];
	case KMOD_OP_COMM:
		return half_of_comm(input->comm, op->operand);
	default:
		fail(machine, KMOD_UNAVAILABLE);
		return 0;
	}
}

static bool fetch(struct machine *machine, const struct kmod_op *op, void *to, __u64 base,
                  __u32 size)
{
	enum memory_kind kind = op->flags & KMOD_READ_USER ? MEMORY_USER : MEMORY_KERNEL;

	if (machine->status == KMOD_OK && size > 0 &&
	    !memory_read(to, (unsigned long)(base + op->operand), size,
	                 machine->is_in_program ? MEMORY_PROGRAM : kind))
		machine->status = KMOD_FAULT;
	return machine->status == KMOD_OK;
}

static __u64 load(struct machine *machine, const struct kmod_op *op, __u64 base)
{
	__u64 bytes = 0;

	return fetch(machine, op, &bytes, base, op->size) ? widen(&bytes, op->size) : 0;
}

static __u64 combine(__u16 code, __u64 a, __u64 b)
{
	switch (code) {
	case KMOD_OP_ADD:
		return a + b;
	case KMOD_OP_SUBTRACT:
		return a - b;
	case KMOD_OP_MULTIPLY:
		return a * b;
	case KMOD_OP_AND:
		return a & b;
	case KMOD_OP_OR:
		return a | b;
	case KMOD_OP_XOR:
		return a ^ b;
	case KMOD_OP_SHIFT_LEFT:
		return b < 64 ? a << b : 0;
	case KMOD_OP_SHIFT_RIGHT:
		return b < 64 ? a >> b : 0;
	case KMOD_OP_SHIFT_RIGHT_SIGNED:
		return (__u64)((__s64)a >> (b < 64 ? b : 63));
	case KMOD_OP_EQUAL:
		return a == b;
	default:
		return a < b;
	}
}

/* NOLINTBEGIN(clang-analyzer-core.*): the checker has proved that each pop finds a number. */
static void compute(struct machine *machine, const struct kmod_op *op)
{
	__u64 *next = machine->stack + machine->depth;

	if (op->code < KMOD_OP_LOAD) {
		*next = produce(machine, op);
		machine->depth++;
	} else if (op->code == KMOD_OP_LOAD) {
		next[-1] = load(machine, op, next[-1]);
	} else {
		next[-2] = combine(op->code, next[-2], next[-1]);
		machine->depth--;
	}
}

static __u32 copy_string(struct machine *machine, const struct kmod_op *op, char *to)
{
	__u32 limit = op->size < machine->text_room ? op->size : machine->text_room;
	__u64 base = machine->stack[0];
	__u32 length = 0;

	if (machine->status != KMOD_OK)
		return 0;
	while (length <= limit) {
		__u32 end = length + STRING_PIECE -
		            ((__u32)(base + op->operand + length) & (STRING_PIECE - 1));

		if (end > limit + 1)
			end = limit + 1;
		if (!fetch(machine, op, to + length, base + length, end - length) &&
		    (length < limit || length == 0))
			return 0;
		if (machine->status != KMOD_OK)
			break;
		for (; length < end; length++)
			if (!to[length])
				return length;
	}
	machine->status = KMOD_TRUNCATED;
	return limit;
}

static __u32 store(struct machine *machine, const struct kmod_op *op, struct kmod_value *value)
{
	void *bytes = value + 1;
	__u32 length = 0;

	if (op->code == KMOD_OP_STORE_STRING) {
		length = copy_string(machine, op, bytes);
		machine->text_room -= length;
	} else if (op->code == KMOD_OP_STORE_BYTES) {
		if (fetch(machine, op, bytes, machine->stack[0], op->size))
			length = op->size;
	} else if (machine->status == KMOD_OK) {
		*(__u64 *)bytes = machine->stack[0];
		length = sizeof(__u64);
	}
	value->status = machine->status;
	value->length = length;
	machine->status = KMOD_OK;
	machine->depth = 0;
	return sizeof(*value) + KMOD_ALIGN(length);
}

/* The stack is left alone: clearing it would cost more than most programs do. */
static void reset(struct machine *machine, const struct program *program,
                  const struct program_input *input)
{
	machine->input = input;
	machine->depth = 0;
	machine->status = KMOD_OK;
	machine->text_room = program->text_room;
	machine->is_in_program = program->is_in_program;
}

bool program_accepts(const struct program *filter, const struct program_input *input)
{
	struct machine machine;

	reset(&machine, filter, input);
	for (__u32 i = 0; i < filter->count; i++)
		compute(&machine, &filter->ops[i]);
	return machine.depth == 0 || machine.status != KMOD_OK || machine.stack[0] != 0;
}

__u32 program_capture(const struct program *program, const struct program_input *input,
                      void *values)
{
	struct machine machine;
	__u32 size = 0;

	reset(&machine, program, input);
	for (__u32 i = 0; i < program->count; i++) {
		const struct kmod_op *op = &program->ops[i];

		if (op_is_store(op->code))
			size += store(&machine, op, (struct kmod_value *)((char *)values + size));
		else
			compute(&machine, op);
	}
	return size;
}
/* NOLINTEND(clang-analyzer-core.*) */
