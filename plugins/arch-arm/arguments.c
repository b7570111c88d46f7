/* SPDX-License-Identifier: MIT */
/* The procedure call standards of both widths. */
#include "arch-arm/arm.h"

/* Where the next argument goes. */
struct allocator {
	uint32_t word_size;
	uint32_t register_count;
	uint32_t next_register;
	uint32_t stack_words;
};

/* An integer of two words starts at an even register or stack slot. */
static void take(struct allocator *next, uint32_t words, bool aligned,
                 struct tapline_argument_place *place)
{
	if (aligned)
		next->next_register += next->next_register % 2;
	if (next->next_register + words <= next->register_count) {
		place->register_count = words;
		place->stack_offset = 0;
		for (uint32_t i = 0; i < words; i++)
			place->registers[i] = next->next_register++;
		return;
	}
	next->next_register = next->register_count;
	if (aligned)
		next->stack_words += next->stack_words % 2;
	place->register_count = 0;
	place->stack_offset = (int64_t)next->stack_words * next->word_size;
	next->stack_words += words;
}

static bool take_parameter(struct allocator *next, const struct tapline_parameter *parameter,
                           bool is_plain, struct tapline_argument_place *place)
{
	uint32_t words = (parameter->width + next->word_size - 1) / next->word_size;

	if (words == 0 || words > 2)
		return false;
	if (parameter->parameter_class == TAPLINE_PARAMETER_INTEGER) {
		take(next, words, words == 2, place);
		return true;
	}
	/*
	 * Floats in a structure have their own registers. A structure of two words
	 * has an alignment that is not known here, which matters at an odd register.
	 */
	if (parameter->parameter_class != TAPLINE_PARAMETER_AGGREGATE || !is_plain ||
	    (words == 2 && (next->next_register % 2 || next->stack_words % 2)))
		return false;
	take(next, words, false, place);
	return true;
}

bool arm_locate_argument(const struct tapline_signature *signature, uint32_t index,
                         struct tapline_argument_place *place)
{
	const struct tapline_parameter *result = signature->result;
	struct allocator next = { .word_size = 4, .register_count = 4 };

	if (index >= signature->parameter_count)
		return false;
	/* A structure of more than a word is built where a hidden first argument points. */
	if (result && result->parameter_class == TAPLINE_PARAMETER_AGGREGATE) {
		if (!signature->plain_aggregates)
			return false;
		next.next_register = result->width > 4;
	}
	/* A float ends certainty: whether it takes a general register depends on the float ABI. */
	for (uint32_t i = 0; i <= index; i++)
		if (!take_parameter(&next, signature->parameters[i], signature->plain_aggregates,
		                    place))
			return false;
	return true;
}

bool arm64_locate_argument(const struct tapline_signature *signature, uint32_t index,
                           struct tapline_argument_place *place)
{
	struct allocator next = { .word_size = 8, .register_count = 8 };
	uint32_t floats = 0;

	if (index >= signature->parameter_count)
		return false;
	for (uint32_t i = 0; i <= index; i++) {
		const struct tapline_parameter *parameter = signature->parameters[i];

		if (parameter->parameter_class == TAPLINE_PARAMETER_FLOAT) {
			if (i == index || parameter->width > 8 || ++floats > 8)
				return false;
		} else if (!take_parameter(&next, parameter, signature->plain_aggregates, place)) {
			return false;
		}
	}
	return true;
}
