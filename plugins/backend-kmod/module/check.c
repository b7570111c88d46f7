/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The checker: what it finds sound, the interpreter runs without looking again. */
#include "program.h"

static bool is_width(__u32 size)
{
	return size == 1 || size == 2 || size == 4 || size == 8;
}

static bool operands_fit(const struct program *program, const struct kmod_op *op)
{
	bool plain_read = (op->flags & ~KMOD_READ_USER) == 0;

	switch (op->code) {
	case KMOD_OP_REGISTER:
		if (op->flags == KMOD_READ_FLOATS)
			return program->is_in_program && is_width(op->size) &&
			       op->operand <= KMOD_FLOATS_SIZE - op->size;
		return !op->flags && is_width(op->size) && op->operand < program->registers_size &&
		       op->operand + op->size <= program->registers_size;
	case KMOD_OP_IMMEDIATE:
		return !op->flags && !op->size;
	case KMOD_OP_PLACE:
		return !op->flags && op->size < program->place_count;
	case KMOD_OP_STATE:
		return !op->flags && !op->size && op->operand < KMOD_STATE_COUNT;
	case KMOD_OP_COMM:
		return !op->flags && !op->size && op->operand < KMOD_COMM_SIZE / sizeof(__u64);
	case KMOD_OP_LOAD:
		return plain_read && is_width(op->size);
	case KMOD_OP_STORE_BYTES:
		return plain_read && op->size <= KMOD_MAX_FIXED;
	case KMOD_OP_STORE_STRING:
		return plain_read && op->size > 0 && op->size <= KMOD_MAX_TEXT;
	default:
		return !op->flags && !op->size && !op->operand;
	}
}

static enum program_flaw follow_depth(__u16 code, __u32 *depth)
{
	if (code < KMOD_OP_LOAD)
		return ++*depth > KMOD_MAX_DEPTH ? PROGRAM_TOO_DEEP : PROGRAM_SOUND;
	if (code == KMOD_OP_LOAD)
		return *depth >= 1 ? PROGRAM_SOUND : PROGRAM_UNBALANCED;
	if (op_is_store(code) ? *depth != 1 : *depth < 2)
		return PROGRAM_UNBALANCED;
	--*depth;
	return PROGRAM_SOUND;
}

/*
 * A string's 8 bytes cover its padding, and the byte read past its limit to see if it ends there.
 */
static __u32 fixed_size(const struct kmod_op *op)
{
	if (!op_is_store(op->code))
		return 0;
	return sizeof(struct kmod_value) +
	       (op->code == KMOD_OP_STORE_BYTES ? KMOD_ALIGN(op->size) : sizeof(__u64));
}

enum program_flaw program_check(struct program *program)
{
	__u32 depth = 0, fixed = 0, text = 0;

	if (program->count > KMOD_MAX_OPS)
		return PROGRAM_TOO_LONG;
	for (__u32 i = 0; i < program->count; i++) {
		const struct kmod_op *op = &program->ops[i];
		enum program_flaw flaw;

		if (op->code < KMOD_OP_REGISTER || op->code > KMOD_OP_STORE_STRING ||
		    (program->is_filter && op_is_store(op->code)))
			return PROGRAM_UNKNOWN_OPERATION;
		if (!operands_fit(program, op))
			return PROGRAM_BAD_OPERAND;
		flaw = follow_depth(op->code, &depth);
		if (flaw != PROGRAM_SOUND)
			return flaw;
		program->reads_floats |= op->flags == KMOD_READ_FLOATS;
		fixed += fixed_size(op);
		if (op->code == KMOD_OP_STORE_STRING)
			text += op->size;
	}
	if (depth != (program->is_filter && program->count > 0 ? 1 : 0))
		return PROGRAM_UNBALANCED;
	if (fixed > KMOD_MAX_FIXED)
		return PROGRAM_TOO_MUCH_DATA;
	program->text_room = text < KMOD_MAX_TEXT ? text : KMOD_MAX_TEXT;
	program->max_size = fixed + KMOD_ALIGN(program->text_room);
	return PROGRAM_SOUND;
}
