/* SPDX-License-Identifier: MIT */
/* Folding, slicing and lowering must never change what a term is worth. */
#include <tapline/backend.h>
#include <tapline/cursor.h>

#include "debug/storage.h"
#include "plan/capture.h"
#include "stream/calls.h"
#include "unit/unit.h"

static const uint64_t registers[] = { 0xfedcba9876543210, 0x80000001, 3 };

static uint64_t worth(const struct term *term)
{
	uint64_t result = 0;

	if (term->kind == TERM_CONSTANT || term->kind == TERM_REGISTER)
		return term->kind == TERM_CONSTANT ? term->number : registers[term->number];
	assert_true(term_apply(term->kind, worth(term->a), worth(term->b), &result));
	return result;
}

static const struct term *random_term(struct arena *arena, uint64_t *seed, int depth,
                                      uint64_t *value)
{
	static const uint64_t constants[] = { 0, 1, 8, 32, 64, 0xff, UINT32_MAX, UINT64_MAX };
	uint64_t choice = next_random(seed);
	uint64_t b;

	if (depth == 0 && choice % 2) {
		*value = registers[choice / 2 % COUNT_OF(registers)];
		return term_register(arena, (uint32_t)(choice / 2 % COUNT_OF(registers)));
	}
	if (depth == 0)
		return term_constant(arena, *value = constants[choice / 2 % COUNT_OF(constants)]);
	enum term_kind kind = TERM_ADD + choice % (TERM_SHIFT_RIGHT_SIGNED - TERM_ADD + 1);
	const struct term *left = random_term(arena, seed, depth - 1, value);
	const struct term *right =
		random_term(arena, seed, (int)(next_random(seed) % (unsigned)depth), &b);
	unsigned bits = 8U << next_random(seed) % 4;
	bool is_signed = next_random(seed) % 2;

	term_apply(kind, *value, b, value);
	*value = is_signed ? (uint64_t)tapline_sign_extend(*value, bits)
	                   : tapline_low_bits(*value, bits);
	return term_extend(arena, term_binary(arena, kind, left, right), bits, is_signed);
}

static uint64_t run_capture(const struct tapline_capture *capture)
{
	uint64_t stack[TAPLINE_MAX_OP_DEPTH] = { 0 };
	size_t count = 0;

	for (const struct tapline_op *op = capture->ops; op < capture->ops + capture->op_count;
	     op++) {
		if (op->code >= TAPLINE_OP_ADD && count >= 2) {
			count--;
			term_apply(TERM_ADD + op->code - TAPLINE_OP_ADD, stack[count - 1],
			           stack[count], &stack[count - 1]);
		} else {
			assert_in_range(count, 0, TAPLINE_MAX_OP_DEPTH - 1);
			stack[count++] = op->code == TAPLINE_OP_REGISTER ? registers[op->operand]
			                                                 : (uint64_t)op->operand;
		}
	}
	assert_int_equal(count, 1);
	return stack[0] + (uint64_t)capture->offset;
}

static void folding_and_lowering_keep_the_value(void **state)
{
	struct arena arena = { 0 };
	struct tapline_capture capture;
	struct tapline_error error;
	uint64_t seed = 1;
	uint64_t value;

	(void)state;
	for (int i = 0; i < 5000; i++, arena_reset(&arena)) {
		const struct term *term = random_term(&arena, &seed, 1 + i % 4, &value);
		unsigned word_size = i % 2 ? 4 : 8;

		assert_int_equal(worth(term), value);
		assert_int_equal(capture_of_term(&arena, term_load(&arena, term, 1, false),
		                                 word_size, TAPLINE_CAN_COMPUTE, &capture, &error),
		                 0);
		assert_int_equal(tapline_low_bits(run_capture(&capture) ^ value, 8 * word_size), 0);
	}
	arena_release(&arena);
}

static void any_run_of_bits_is_read_in_either_byte_order(void **state)
{
	static const unsigned char bytes[] = { 0x9e, 0x37, 0x79, 0xb9, 0x7f,
		                               0x4a, 0x7c, 0x15, 0xf3, 0x9c };
	struct piece piece = { PIECE_BYTES, .bytes = bytes, .length = sizeof(bytes) };
	struct arena arena = { 0 };

	(void)state;
	for (unsigned i = 0; i < 2 * 16 * 64; i++, arena_reset(&arena)) {
		bool big_endian = i % 2;
		unsigned offset = i / 2 % 16;
		unsigned size = 1 + i / 32;
		uint64_t expected = 0;

		for (unsigned bit = 0; bit < size; bit++) {
			unsigned at = offset + bit;
			uint64_t set = bytes[at / 8] >> (big_endian ? 7 - at % 8 : at % 8) & 1;

			expected |= set << (big_endian ? size - 1 - bit : bit);
		}
		assert_int_equal(
			worth(storage_read(&arena, storage_of_piece(&arena, big_endian, piece),
		                           offset, size)),
			expected);
	}
	arena_release(&arena);
}

static void calls_that_never_return_are_forgotten(void **state)
{
	enum { CALLS = 400000 };
	struct calls calls = { .limit = 16 << 20 };

	(void)state;
	for (uint64_t frame = 0; frame < CALLS; frame++)
		calls_add(&calls, (struct call_key){ &calls, frame, 7 }, frame, 64, true);
	assert_in_range(calls.size, calls.limit / 4, calls.limit + 1024);
	assert_null(calls_find(&calls, (struct call_key){ &calls, 0, 7 }));
	assert_null(calls_find(&calls, (struct call_key){ &calls, CALLS - 1, 8 }));
	assert_int_equal(calls_find(&calls, (struct call_key){ &calls, CALLS - 20000, 7 })->time,
	                 CALLS - 20000);
	calls_clear(&calls);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(folding_and_lowering_keep_the_value),
		cmocka_unit_test(any_run_of_bits_is_read_in_either_byte_order),
		cmocka_unit_test(calls_that_never_return_are_forgotten),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
