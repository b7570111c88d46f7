/* SPDX-License-Identifier: MIT */
/* Calling conventions: System V's for both modes, and the i386 kernel's regparm(3). */
#include "arch-x86/x86.h"

/* Where the next value goes. */
struct allocator {
	const uint32_t *registers;
	uint32_t registers_left;
	uint32_t word_size;
	int64_t stack_offset;
	uint32_t floats_used;
};

/* What each eight bytes of a small value travel in. */
enum route { IN_NOTHING, IN_VECTOR, IN_WHOLE_VECTOR, IN_INTEGER, IN_X87, IN_MEMORY, IN_DOUBT };

enum { FLOAT_ARGUMENTS = 8, LARGEST_IN_REGISTERS = 16, LARGEST_ALIGNMENT = 64 };

static void take_stack(struct allocator *next, uint32_t width, struct tapline_argument_place *place)
{
	uint32_t words = (width + next->word_size - 1) / next->word_size;

	place->part_count = 0;
	place->stack_offset = next->stack_offset;
	next->stack_offset += (int64_t)words * next->word_size;
}

static void take_register(struct allocator *next, struct tapline_argument_place *place)
{
	tapline_place_add(place, next->word_size, false, *next->registers++);
	next->registers_left--;
}

static void take_address(struct allocator *next, struct tapline_argument_place *place)
{
	place->part_count = 0;
	if (next->registers_left > 0)
		take_register(next, place);
	else
		take_stack(next, next->word_size, place);
	place->is_indirect = true;
}

static bool is_one_vector(const struct tapline_parameter *value)
{
	return value->scalar_count == 1 && value->scalars->kind == TAPLINE_SCALAR_VECTOR;
}

/* A vector of 32 bytes or more has a register only if the compiler was told of AVX. */
static enum route route_of(const struct tapline_parameter *value, uint32_t word)
{
	enum route route = IN_NOTHING;

	if (value->width > LARGEST_IN_REGISTERS)
		return is_one_vector(value) ? IN_DOUBT : IN_MEMORY;
	if (!value->follows_c)
		return IN_DOUBT;
	for (uint32_t i = 0; i < value->scalar_count; i++) {
		const struct tapline_scalar *scalar = &value->scalars[i];
		enum route own = scalar->kind == TAPLINE_SCALAR_INTEGER ? IN_INTEGER : IN_VECTOR;

		if (scalar->offset % scalar->width != 0)
			return IN_MEMORY;
		if (scalar->width > 8 && own == IN_VECTOR)
			own = value->scalar_count > 1                      ? IN_DOUBT
			      : scalar->kind == TAPLINE_SCALAR_LONG_DOUBLE ? IN_X87
			                                                   : IN_WHOLE_VECTOR;
		if (scalar->offset < 8 * (word + 1) && scalar->offset + scalar->width > 8 * word &&
		    own > route)
			route = own;
	}
	return route == IN_NOTHING ? IN_DOUBT : route;
}

/* Returns the route that keeps it out of the registers, or IN_NOTHING if it has been placed. */
static enum route take_registers(struct allocator *next, const struct tapline_parameter *value,
                                 struct tapline_argument_place *place)
{
	enum route routes[] = { route_of(value, 0),
		                value->width > 8 ? route_of(value, 1) : IN_NOTHING };
	enum route worst = routes[0] > routes[1] ? routes[0] : routes[1];
	uint32_t integers = (routes[0] == IN_INTEGER) + (routes[1] == IN_INTEGER);
	uint32_t floats = (routes[0] != IN_INTEGER) + (routes[1] == IN_VECTOR);

	place->part_count = 0;
	if (worst > IN_INTEGER)
		return worst;
	if (integers > next->registers_left || next->floats_used + floats > FLOAT_ARGUMENTS)
		return IN_MEMORY;
	for (uint32_t i = 0; i < integers + floats; i++)
		if (routes[i] == IN_INTEGER)
			take_register(next, place);
		else
			tapline_place_add(place, routes[i] == IN_VECTOR ? 8 : 16, true,
			                  X86_XMM(next->floats_used++));
	return IN_NOTHING;
}

bool x86_64_locate_result(const struct tapline_signature *signature,
                          struct tapline_argument_place *place)
{
	static const uint32_t order[] = { X86_AX, X86_DX };
	const struct tapline_parameter *result = signature->result;
	struct allocator next = { order, 2, .word_size = 8 };
	enum route route =
		result->is_by_reference ? IN_MEMORY : take_registers(&next, result, place);

	if (route == IN_X87 ||
	    (result->is_complex && result->scalars->kind == TAPLINE_SCALAR_LONG_DOUBLE))
		for (uint32_t i = 0; i < result->scalar_count; i++)
			tapline_place_add(place, 16, true, X86_ST(i));
	else if (route == IN_MEMORY)
		take_address(&next, place);
	/* LLVM spares a function whose callers it knows from giving the address back. */
	if (place->is_indirect && signature->is_private) {
		place->parts->number = X86_DI;
		place->is_at_entry = true;
	}
	return route != IN_DOUBT;
}

/* Only a structure's size hints at how far it may have been aligned. */
static bool align_stack(struct allocator *next, const struct tapline_parameter *value)
{
	uint32_t least = 8, most = value->width & -value->width;

	for (uint32_t i = 0; i < value->scalar_count; i++)
		if (value->scalars[i].width == 16 && most >= 16)
			least = 16;
	most = most < least ? least : most > LARGEST_ALIGNMENT ? LARGEST_ALIGNMENT : most;
	next->stack_offset += (8 - next->stack_offset) & (least - 1);
	return value->is_naturally_aligned || (next->stack_offset - 8) % most == 0;
}

bool x86_64_locate_argument(const struct tapline_signature *signature, uint32_t index,
                            struct tapline_argument_place *place)
{
	static const uint32_t order[] = { X86_DI, X86_SI, X86_DX, X86_CX, X86_R8, X86_R9 };
	struct allocator next = { order, 6, 8, .stack_offset = 8 };

	if (index >= signature->parameter_count ||
	    (signature->result->width > 0 && !x86_64_locate_result(signature, place)))
		return false;
	if (place->is_indirect)
		take_address(&next, place);
	for (uint32_t i = 0; i <= index; i++) {
		const struct tapline_parameter *parameter = signature->parameters[i];

		place->is_indirect = false;
		if (parameter->is_by_reference) {
			take_address(&next, place);
			continue;
		}
		enum route route = take_registers(&next, parameter, place);

		if (route == IN_NOTHING)
			continue;
		/* gcc and clang disagree on an __int128 that does not fit. */
		if (route == IN_DOUBT || !parameter->follows_c || !align_stack(&next, parameter) ||
		    (parameter->parameter_class == TAPLINE_PARAMETER_INTEGER &&
		     parameter->width > 8))
			return false;
		take_stack(&next, parameter->width, place);
	}
	return true;
}

bool i386_locate_result(const struct tapline_signature *signature,
                        struct tapline_argument_place *place)
{
	static const uint32_t order[] = { X86_AX, X86_DX };
	const struct tapline_parameter *result = signature->result;
	struct allocator next = { order, 2, .word_size = 4 };

	if (result->parameter_class == TAPLINE_PARAMETER_FLOAT) {
		tapline_place_add(place, result->width, true, X86_ST(0));
		return result->width <= 12 && !signature->is_private;
	}
	if (result->parameter_class == TAPLINE_PARAMETER_INTEGER ||
	    (result->is_complex && result->width == 8)) {
		take_register(&next, place);
		take_register(&next, place);
		return result->width <= 8;
	}
	/* The kernel returns small structures in registers, or not, by their shape. */
	take_address(&next, place);
	return !is_one_vector(result) && (result->width > LARGEST_IN_REGISTERS ||
	                                  (result->follows_c && !signature->in_kernel));
}

bool i386_locate_argument(const struct tapline_signature *signature, uint32_t index,
                          struct tapline_argument_place *place)
{
	static const uint32_t order[] = { X86_AX, X86_DX, X86_CX };
	const struct tapline_parameter *result = signature->result;
	struct allocator next = { order, signature->in_kernel && !signature->variadic ? 3 : 0, 4,
		                  .stack_offset = 4 };

	if (index >= signature->parameter_count)
		return false;
	if (result->parameter_class == TAPLINE_PARAMETER_AGGREGATE) {
		if (signature->in_kernel || result->is_complex || is_one_vector(result))
			return false;
		take_stack(&next, 4, place);
	}
	for (uint32_t i = 0; i <= index; i++) {
		const struct tapline_parameter *parameter = signature->parameters[i];
		uint32_t words = parameter->width > 4 ? 2 : 1;

		if (parameter->parameter_class == TAPLINE_PARAMETER_AGGREGATE ||
		    parameter->width == 0 || parameter->width > 12)
			return false;
		place->part_count = 0;
		if (parameter->parameter_class == TAPLINE_PARAMETER_INTEGER) {
			if (words <= next.registers_left) {
				while (words-- > 0)
					take_register(&next, place);
				continue;
			}
			/* Once an integer has gone to the stack, all later ones follow it. */
			next.registers_left = 0;
		}
		take_stack(&next, parameter->width, place);
	}
	return true;
}
