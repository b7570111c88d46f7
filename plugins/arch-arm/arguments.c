/* SPDX-License-Identifier: MIT */
/* The procedure call standards of both widths. */
#include <elf.h>

#include "arch-arm/arm.h"

enum { MAX_MEMBERS = 4, ARM_FLOAT_WORDS = 16, ARM64_ARGUMENTS = 8, ARM64_LARGEST = 16 };

/* Where the next argument goes. */
struct allocator {
	uint32_t word_size;
	uint32_t register_count;
	uint32_t next_register;
	uint32_t stack_words;
	uint32_t floats_used; /* arm64: how many registers. Else: a bit for each word of them */
};

/* Of a float, or a structure of a few equal ones: the width of each. Else 0. */
static uint32_t float_width_of(const struct tapline_parameter *value)
{
	const struct tapline_scalar *first = value->scalars;
	uint32_t covered = 0;

	for (uint32_t i = 0; i < value->scalar_count; i++) {
		const struct tapline_scalar *scalar = &value->scalars[i];

		if (scalar->kind == TAPLINE_SCALAR_INTEGER || scalar->width != first->width ||
		    (scalar->kind == TAPLINE_SCALAR_VECTOR) !=
		            (first->kind == TAPLINE_SCALAR_VECTOR) ||
		    scalar->width > 16 || scalar->offset / scalar->width >= MAX_MEMBERS ||
		    (scalar->kind == TAPLINE_SCALAR_VECTOR && scalar->width < 8))
			return 0;
		covered |= 1U << scalar->offset / scalar->width;
	}
	return covered && (uint32_t)__builtin_popcount(covered) * first->width == value->width
	               ? first->width
	               : 0;
}

static void add_floats(struct tapline_argument_place *place, const struct tapline_parameter *value,
                       uint32_t offset, uint32_t stride)
{
	uint32_t width = float_width_of(value);

	for (uint32_t i = 0; i < value->width / width; i++)
		tapline_place_add(place, width, true, offset + i * stride);
}

static void take_stack(struct allocator *next, uint32_t words, bool is_aligned,
                       struct tapline_argument_place *place)
{
	next->stack_words += is_aligned ? next->stack_words % 2 : 0;
	place->stack_offset = (int64_t)next->stack_words * next->word_size;
	next->stack_words += words;
}

static uint32_t words_of(const struct allocator *next, uint32_t width)
{
	return (width + next->word_size - 1) / next->word_size;
}

/* What is aligned to two words starts at an even register or stack slot. */
static void take(struct allocator *next, uint32_t words, bool is_aligned, bool may_split,
                 struct tapline_argument_place *place)
{
	next->next_register += is_aligned ? next->next_register % 2 : 0;
	if (next->next_register + words > next->register_count && !may_split)
		next->next_register = next->register_count;
	for (; words > 0 && next->next_register < next->register_count; words--)
		tapline_place_add(place, next->word_size, false, next->next_register++);
	if (words > 0)
		take_stack(next, words, is_aligned, place);
}

static bool has_double_word(const struct allocator *next, const struct tapline_parameter *value)
{
	for (uint32_t i = 0; i < value->scalar_count; i++)
		if (value->scalars[i].width > next->word_size)
			return true;
	return false;
}

/* A structure may have been given more alignment, or less, than its members show. */
static bool alignment_is_in_doubt(const struct allocator *next,
                                  const struct tapline_parameter *value)
{
	return !value->is_naturally_aligned && (next->next_register % 2 || next->stack_words % 2) &&
	       (value->width % (2 * next->word_size) == 0 || has_double_word(next, value));
}

static bool arm_uses_floats(const struct tapline_signature *signature)
{
	return (signature->elf_flags & EF_ARM_ABI_FLOAT_HARD) && !signature->in_kernel &&
	       !signature->variadic;
}

/* Of old files, which do not say where floats go. */
static bool arm_floats_are_in_doubt(const struct tapline_signature *signature,
                                    const struct tapline_parameter *value)
{
	return float_width_of(value) > 0 &&
	       (float_width_of(value) % 4 || float_width_of(value) > 8 ||
	        !(signature->elf_flags & (EF_ARM_ABI_FLOAT_HARD | EF_ARM_ABI_FLOAT_SOFT)));
}

/* The caller says where to build it, and the callee need not say so again. */
static bool in_callers_memory(struct tapline_argument_place *place, uint32_t word_size,
                              uint32_t number)
{
	place->part_count = 0;
	tapline_place_add(place, word_size, false, number);
	place->is_indirect = place->is_at_entry = true;
	return true;
}

bool arm_locate_result(const struct tapline_signature *signature,
                       struct tapline_argument_place *place)
{
	const struct tapline_parameter *result = signature->result;

	if (result->is_by_reference)
		return in_callers_memory(place, 4, 0);
	if (!result->follows_c || arm_floats_are_in_doubt(signature, result))
		return false;
	if (float_width_of(result) && arm_uses_floats(signature)) {
		add_floats(place, result, 0, float_width_of(result));
		return true;
	}
	if (result->parameter_class == TAPLINE_PARAMETER_AGGREGATE && result->width > 4)
		return result->scalars->kind != TAPLINE_SCALAR_VECTOR &&
		       in_callers_memory(place, 4, 0);
	tapline_place_add(place, 4, false, 0);
	tapline_place_add(place, 4, false, 1);
	return result->width <= 8;
}

/* A float may fill the gap that a double has left, until one goes to the stack. */
static void arm_take_floats(struct allocator *next, const struct tapline_parameter *value,
                            struct tapline_argument_place *place)
{
	uint32_t words = value->width / 4, step = float_width_of(value) / 4;

	for (uint32_t first = 0; first + words <= ARM_FLOAT_WORDS; first += step) {
		uint32_t wanted = ((1U << words) - 1) << first;

		if (!(next->floats_used & wanted)) {
			next->floats_used |= wanted;
			add_floats(place, value, 4 * first, 4 * step);
			return;
		}
	}
	next->floats_used = UINT32_MAX;
	take_stack(next, words, step == 2, place);
}

bool arm_locate_argument(const struct tapline_signature *signature, uint32_t index,
                         struct tapline_argument_place *place)
{
	const struct tapline_parameter *result = signature->result;
	struct allocator next = { .word_size = 4, .register_count = 4 };

	if (index >= signature->parameter_count)
		return false;
	/* What fits no result registers is built where a hidden first argument points. */
	if (result->parameter_class == TAPLINE_PARAMETER_AGGREGATE) {
		struct tapline_argument_place built = { .size = sizeof(built) };

		if (!arm_locate_result(signature, &built))
			return false;
		next.next_register = built.is_indirect;
	}
	for (uint32_t i = 0; i <= index; i++) {
		const struct tapline_parameter *value = signature->parameters[i];

		place->part_count = 0;
		place->is_indirect = value->is_by_reference;
		if (value->is_by_reference)
			take(&next, 1, false, false, place);
		else if (!value->follows_c || arm_floats_are_in_doubt(signature, value) ||
		         alignment_is_in_doubt(&next, value))
			return false;
		else if (float_width_of(value) && arm_uses_floats(signature))
			arm_take_floats(&next, value, place);
		else
			take(&next, words_of(&next, value->width), has_double_word(&next, value),
			     next.stack_words == 0, place);
	}
	return true;
}

enum { ARM64_RESULT_ADDRESS = 8 };

static bool arm64_take(struct allocator *next, const struct tapline_parameter *value,
                       struct tapline_argument_place *place)
{
	uint32_t width = float_width_of(value), words = words_of(next, value->width);

	place->part_count = 0;
	place->is_indirect = value->is_by_reference || (!width && value->width > ARM64_LARGEST);
	if (!value->follows_c && !value->is_by_reference)
		return false;
	if (place->is_indirect) {
		take(next, 1, false, false, place);
		return true;
	}
	if (width && next->floats_used + value->width / width <= ARM64_ARGUMENTS) {
		add_floats(place, value, 16 * next->floats_used, 16);
		next->floats_used += value->width / width;
		return true;
	}
	if (alignment_is_in_doubt(next, value))
		return false;
	if (width) {
		next->floats_used = ARM64_ARGUMENTS;
		take_stack(next, words, has_double_word(next, value), place);
	} else {
		take(next, words, has_double_word(next, value), false, place);
	}
	return true;
}

/* A large result is built where x8 pointed, which the function need not keep. */
bool arm64_locate_result(const struct tapline_signature *signature,
                         struct tapline_argument_place *place)
{
	struct allocator next = { .word_size = 8, .register_count = ARM64_ARGUMENTS };

	if (!arm64_take(&next, signature->result, place))
		return false;
	/* LLVM may pass the address to a function whose callers it knows as any other argument. */
	return !place->is_indirect ||
	       (!signature->is_private && in_callers_memory(place, 8, ARM64_RESULT_ADDRESS));
}

bool arm64_locate_argument(const struct tapline_signature *signature, uint32_t index,
                           struct tapline_argument_place *place)
{
	struct allocator next = { .word_size = 8, .register_count = ARM64_ARGUMENTS };

	for (uint32_t i = 0; i <= index; i++)
		if (i == signature->parameter_count ||
		    !arm64_take(&next, signature->parameters[i], place))
			return false;
	return true;
}
