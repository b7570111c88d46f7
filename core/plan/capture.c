/* SPDX-License-Identifier: MIT */
#include "plan/capture.h"

#include <errno.h>
#include <tapline/backend.h>

#include "object/object.h"

struct emitter {
	struct arena *arena;
	unsigned word_size;
	uint32_t abilities;
	LIST_OF(struct tapline_op) ops;
	struct tapline_error *error;
};

const char *capture_state_name(uint32_t opcode)
{
	static const char *const names[] = {
		"the task's user",  "the task's cgroup",  "the current task",
		"the CPU's number", "the thread pointer", "a floating-point register",
	};

	return names[opcode - TAPLINE_OP_UID];
}

static int emit(struct emitter *emitter, const struct term *term, unsigned depth);

static int add(struct emitter *emitter, struct tapline_op op)
{
	LIST_ADD(emitter->arena, &emitter->ops, op);
	return 0;
}

/* False, with nothing emitted, if the mask is beyond the backend. */
static bool emit_masked(struct emitter *emitter, const struct term *term, unsigned depth)
{
	size_t count = emitter->ops.count;

	if (emit(emitter, term_binary(emitter->arena, TERM_AND, term->b, term->a), depth) == 0)
		return true;
	emitter->ops.count = count;
	return false;
}

static int emit_address(struct emitter *emitter, const struct term *address, unsigned depth,
                        int64_t *offset)
{
	unsigned bits = 8 * emitter->word_size;
	const struct term *base = address;
	uint64_t total = 0;

	do {
		address = base;
		base = term_split_offset(term_low_bits(address, bits), offset);
		total += (uint64_t)*offset;
	} while (base != address);
	*offset = bits == 32 ? (int32_t)total : (int64_t)total;
	if (base->kind != TERM_MASKED)
		return emit(emitter, base, depth);
	if (emit_masked(emitter, base, depth))
		return 0;
	return emit_address(emitter, term_with(emitter->arena, TERM_ADD, base->a, total), depth,
	                    offset);
}

static int emit_place(struct emitter *emitter, const struct term *term)
{
	struct tapline_place *place = ARENA_NEW(emitter->arena, struct tapline_place);

	if (object_place(term->object, term->number, place, emitter->error) != 0)
		return -1;
	return add(emitter, (struct tapline_op){ TAPLINE_OP_ADDRESS, .place = place });
}

static int emit_special(struct emitter *emitter, uint16_t code, int64_t operand)
{
	if (code >= TAPLINE_OP_UID && !(emitter->abilities & TAPLINE_CAN_READ_STATE))
		return tapline_fail(emitter->error, ENOTSUP,
		                    "it takes %s, which this backend cannot read",
		                    capture_state_name(code));
	return add(emitter, (struct tapline_op){ code, .operand = operand });
}

static int emit_arithmetic(struct emitter *emitter, const struct term *term, unsigned depth)
{
	if (term->kind < TERM_ADD || term->kind > TERM_SIGN_EXTEND)
		return tapline_fail(emitter->error, ENOTSUP,
		                    "its address takes a division or a test");
	if (!(emitter->abilities & TAPLINE_CAN_COMPUTE))
		return tapline_fail(emitter->error, ENOTSUP,
		                    "its address takes arithmetic, which this backend cannot do");
	if (term->kind == TERM_SIGN_EXTEND) {
		uint64_t spare = 64 - term->b->number;

		return emit(emitter,
		            term_with(emitter->arena, TERM_SHIFT_RIGHT_SIGNED,
		                      term_with(emitter->arena, TERM_SHIFT_LEFT, term->a, spare),
		                      spare),
		            depth);
	}
	if (emit(emitter, term->a, depth) != 0 || emit(emitter, term->b, depth + 1) != 0)
		return -1;
	_Static_assert(TERM_SHIFT_RIGHT_SIGNED - TERM_ADD ==
	                       TAPLINE_OP_SHIFT_RIGHT_SIGNED - TAPLINE_OP_ADD,
	               "terms and opcodes list arithmetic in one order");
	return add(emitter,
	           (struct tapline_op){ .code = TAPLINE_OP_ADD + (term->kind - TERM_ADD) });
}

static int emit(struct emitter *emitter, const struct term *term, unsigned depth)
{
	int64_t operand = (int64_t)term->number;

	if (depth >= TAPLINE_MAX_OP_DEPTH)
		return tapline_fail(emitter->error, E2BIG, "its address takes too much arithmetic");
	switch (term->kind) {
	case TERM_MISSING:
		return tapline_fail(emitter->error, ENOENT, "%s", term->reason);
	case TERM_CONSTANT:
		return add(emitter,
		           (struct tapline_op){ TAPLINE_OP_IMMEDIATE, .operand = operand });
	case TERM_REGISTER:
		return add(emitter,
		           (struct tapline_op){ TAPLINE_OP_REGISTER,
		                                .flags = term->is_frame ? TAPLINE_OP_IS_FRAME : 0,
		                                .operand = operand });
	case TERM_FLOAT_REGISTER:
		return emit_special(emitter, TAPLINE_OP_FLOAT_REGISTER, operand);
	case TERM_SPECIAL:
		return emit_special(emitter, (uint16_t)term->width, operand);
	case TERM_ADDRESS:
		return emit_place(emitter, term);
	case TERM_LOAD:
		if (emit_address(emitter, term->a, depth, &operand) != 0)
			return -1;
		return add(emitter, (struct tapline_op){ TAPLINE_OP_LOAD, (uint8_t)term->width,
		                                         term->user, .operand = operand });
	case TERM_MASKED:
		return emit_masked(emitter, term, depth) ? 0 : emit(emitter, term->a, depth);
	case TERM_ENTRY:
		return tapline_fail(
			emitter->error, ENOTSUP,
			"the pointer is known only from the function's entry, too late to "
			"read through it; FUNC%%call reads at the entry");
	default:
		return emit_arithmetic(emitter, term, depth);
	}
}

int capture_of_term(struct arena *arena, const struct term *term, unsigned word_size,
                    uint32_t abilities, struct tapline_capture *capture,
                    struct tapline_error *error)
{
	struct emitter emitter = { arena, word_size, abilities, .error = error };
	int result = 0;

	*capture = (struct tapline_capture){ sizeof(*capture),
		                             .op_stride = sizeof(struct tapline_op) };
	if (term->kind == TERM_COMM) {
		capture->store = TAPLINE_STORE_COMM;
	} else if (term_reads_memory(term)) {
		capture->store =
			term->kind == TERM_STRING ? TAPLINE_STORE_STRING : TAPLINE_STORE_BYTES;
		capture->length = term->width;
		capture->space = term->user ? TAPLINE_SPACE_USER : TAPLINE_SPACE_OWN;
		result = emit_address(&emitter, term->a, 0, &capture->offset);
	} else {
		capture->store = TAPLINE_STORE_NUMBER;
		capture->length = term->kind == TERM_FLOAT_REGISTER ? 8 : word_size;
		result = emit(&emitter, term, 0);
	}
	capture->ops = emitter.ops.items;
	capture->op_count = (uint32_t)emitter.ops.count;
	return result;
}
