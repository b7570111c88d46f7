/* SPDX-License-Identifier: MIT */
/*
 * A per-CPU symbol's address is that of a pattern, and each CPU's copy lies __per_cpu_offset[cpu]
 * beyond it. The pattern's section either starts at 0 or moves with the rest of the kernel. A
 * module's pattern is given a place when the module is loaded, which its `struct module` tells.
 */
#include "debug/per-cpu.h"

#include "debug/global.h"
#include "debug/type-dwarf.h"

#define SECTION ".data..percpu"
#define OFFSETS "__per_cpu_offset"

bool address_is_per_cpu(struct object *object, uint64_t address)
{
	return object_describe(object)->kind != TAPLINE_OBJECT_PROGRAM &&
	       text_equal(object_section_at(object, address), SECTION);
}

static const struct term *symbol_address(const struct position *pos, const char *name)
{
	const struct term *address = global_symbol_address(pos, name);

	return address ? address
	               : term_unavailable(pos->arena,
	                                  arena_format(pos->arena,
	                                               "it is per-CPU, and %s is not known", name));
}

const struct term *per_cpu_pointer(const struct position *pos, const struct term *pointer)
{
	struct arena *arena = pos->arena;
	unsigned word = position_arch(pos)->word_size;
	const struct term *cpu =
		term_make(arena, (struct term){ TERM_SPECIAL, .width = TAPLINE_OP_CPU });
	const struct term *entry = term_binary(arena, TERM_ADD, symbol_address(pos, OFFSETS),
	                                       term_with(arena, TERM_MULTIPLY, cpu, word));
	const struct term *offset = term_load(arena, entry, word, false);

	for (const struct term *part = term_low_bits(pointer, 8 * word);; part = part->a) {
		if (term_equal(part, offset))
			return pointer;
		if (part->kind != TERM_ADD)
			return term_binary(arena, TERM_ADD, offset, pointer);
	}
}

static const struct term *pattern_of_module(const struct position *pos)
{
	struct tapline_error ignored;
	const struct type *module =
		pos->debug ? debug_find_type(pos->debug, NULL, "struct module", &ignored) : NULL;
	struct member member;

	if (!module || !type_find_member(module, "percpu", &member, NULL))
		return term_unavailable(pos->arena,
		                        "it is per-CPU, and struct module is not known");
	return term_load(pos->arena,
	                 term_with(pos->arena, TERM_ADD, symbol_address(pos, "__this_module"),
	                           member.bit_offset / 8),
	                 position_arch(pos)->word_size, false);
}

const struct term *per_cpu_variable(const struct position *pos, struct object *object,
                                    uint64_t address)
{
	const struct term *base = symbol_address(pos, OFFSETS);
	uint64_t base_address = base->number;
	size_t length;

	if (object_describe(object)->kind == TAPLINE_OBJECT_MODULE) {
		base = object_section(object, SECTION, &base_address, &length)
		               ? pattern_of_module(pos)
		               : term_unavailable(pos->arena,
		                                  "it is per-CPU, and only debuginfo is here");
	} else if (address_is_per_cpu(object, 0)) {
		base = term_constant(pos->arena, 0);
		base_address = 0;
	}
	return term_with(pos->arena, TERM_ADD, per_cpu_pointer(pos, base), address - base_address);
}
