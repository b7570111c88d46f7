/* SPDX-License-Identifier: MIT */
/* Calling conventions: System V's for both modes, and the i386 kernel's regparm(3). */
#include "arch-x86/x86.h"

/* Where the next argument goes. */
struct allocator {
	const uint32_t *registers;
	uint32_t registers_left;
	uint32_t word_size;
	int64_t stack_offset;
};

static void take_stack(struct allocator *next, uint32_t width, struct tapline_argument_place *place)
{
	uint32_t words = (width + next->word_size - 1) / next->word_size;

	place->register_count = 0;
	place->stack_offset = next->stack_offset;
	next->stack_offset += (int64_t)words * next->word_size;
}

static bool take_registers(struct allocator *next, uint32_t width,
                           struct tapline_argument_place *place)
{
	uint32_t words = width > next->word_size ? 2 : 1;

	if (words > next->registers_left)
		return false;
	place->register_count = words;
	place->stack_offset = 0;
	for (uint32_t i = 0; i < words; i++)
		place->registers[i] = *next->registers++;
	next->registers_left -= words;
	return true;
}

static bool returns_aggregate(const struct tapline_signature *signature)
{
	return signature->result &&
	       signature->result->parameter_class == TAPLINE_PARAMETER_AGGREGATE;
}

bool x86_64_locate_argument(const struct tapline_signature *signature, uint32_t index,
                            struct tapline_argument_place *place)
{
	static const uint32_t order[] = { X86_DI, X86_SI, X86_DX, X86_CX, X86_R8, X86_R9 };
	struct allocator next = { order, 6, 8, 8 };
	uint32_t floats = 0;

	if (index >= signature->parameter_count)
		return false;
	/* A large result is built where a hidden first argument points; in C++, so may any be. */
	if (returns_aggregate(signature) && signature->result->width > 16)
		take_registers(&next, 8, place);
	else if (returns_aggregate(signature) && !signature->plain_aggregates)
		return false;

	for (uint32_t i = 0; i <= index; i++) {
		const struct tapline_parameter *parameter = signature->parameters[i];
		uint32_t width = parameter->width;

		if (width == 0)
			return false;
		if (parameter->parameter_class == TAPLINE_PARAMETER_FLOAT) {
			if (i == index || width > 8 || ++floats > 8)
				return false;
			continue;
		}
		/* Floats in a structure travel in vector registers. */
		if (parameter->parameter_class != TAPLINE_PARAMETER_INTEGER &&
		    !signature->plain_aggregates)
			return false;
		if (width <= 16 && take_registers(&next, width, place))
			continue;
		/*
		 * gcc and clang disagree on a pair that does not fit. Anything larger has an
		 * alignment that is not known here, which matters unless it comes first.
		 */
		if (width > 8 && (width <= 16 || next.stack_offset != 8))
			return false;
		take_stack(&next, width, place);
	}
	return true;
}

bool i386_locate_argument(const struct tapline_signature *signature, uint32_t index,
                          struct tapline_argument_place *place)
{
	static const uint32_t order[] = { X86_AX, X86_DX, X86_CX };
	struct allocator next = { order, signature->in_kernel && !signature->variadic ? 3 : 0, 4,
		                  4 };

	if (index >= signature->parameter_count)
		return false;
	if (returns_aggregate(signature)) {
		/* The kernel returns small structures in registers, or not, by their shape. */
		if (signature->in_kernel)
			return false;
		take_stack(&next, 4, place);
	}
	for (uint32_t i = 0; i <= index; i++) {
		const struct tapline_parameter *parameter = signature->parameters[i];

		if (parameter->parameter_class == TAPLINE_PARAMETER_AGGREGATE ||
		    parameter->width == 0 || parameter->width > 12)
			return false;
		if (parameter->parameter_class == TAPLINE_PARAMETER_INTEGER) {
			if (take_registers(&next, parameter->width, place))
				continue;
			/* Once an integer has gone to the stack, all later ones follow it. */
			next.registers_left = 0;
		}
		take_stack(&next, parameter->width, place);
	}
	return true;
}
