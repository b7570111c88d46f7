/* SPDX-License-Identifier: MIT */
#include "debug/passed.h"

#include <string.h>

#include "debug/go.h"
#include "debug/rust.h"
#include "debug/type-dwarf.h"

/* A compiler may pass arguments as it likes in other languages, or to a static function. */
static bool follows_convention(const struct position *pos)
{
	struct function *function = pos->instance->function;
	struct symbol symbol;

	if (die_number(&function->die, DW_AT_calling_convention, DW_CC_normal) != DW_CC_normal ||
	    !(die_is_in_c(&function->unit->die) || die_is_in_cxx(&function->unit->die)))
		return false;
	if (!function->is_optimized)
		return true;
	if (!object_symbol_at(pos->object, function->entry, &symbol) || strchr(symbol.name, '.'))
		return false;
	return symbol.global ||
	       (unit_is_by_gcc(function->unit) && position_arch(pos)->word_size == 8);
}

/*
 * An optimised function may have lost a parameter, or have what a pointer led to in its place. So
 * each of them must be in use, and where the debuginfo names a register, it must be the expected
 * one.
 */
static bool rust_keeps_parameters(const struct position *pos, const struct signature *signature)
{
	struct function *function = pos->instance->function;
	struct position entry = *pos;
	size_t index = 0;

	entry.address = function->entry;
	entry.view = 0;
	if (die_number(&function->die, DW_AT_calling_convention, DW_CC_normal) != DW_CC_normal)
		return false;
	DIE_EACH_CHILD (child, &function->die) {
		if (dwarf_tag(child) != DW_TAG_formal_parameter)
			continue;
		if (index == signature->parameters.count ||
		    debug_type_of(pos->debug, child) != signature->parameters.items[index])
			return false;
		const struct type *type = signature->parameters.items[index];
		const struct storage *described = position_locate(&entry, child);
		const struct storage *passed = rust_argument(&entry, signature, index++);
		const struct term *first = storage_read(pos->arena, described, 0, 8);
		bool is_in_register = described->pieces.items->kind == PIECE_NUMBER &&
		                      first->kind != TERM_MISSING;

		if (type_size(type) > 0 && !dwarf_hasattr(child, DW_AT_location))
			return false;
		if (is_in_register && passed &&
		    !term_mentions(first, term_low_bits(storage_read(pos->arena, passed, 0, 8), 1)))
			return false;
	}
	return index == signature->parameters.count;
}

size_t parameter_signature(const struct position *pos, struct variable *variable,
                           struct signature *signature)
{
	struct function *function = pos->instance->function;
	Dwarf_Die origin = die_origin(&function->die);
	size_t index = SIZE_MAX;

	*signature = (struct signature){ .result = debug_type_of(pos->debug, &function->die) };
	DIE_EACH_CHILD (child, &origin) {
		if (dwarf_tag(child) == DW_TAG_GNU_formal_parameter_pack)
			return SIZE_MAX;
		signature->is_variadic |= dwarf_tag(child) == DW_TAG_unspecified_parameters;
		if (dwarf_tag(child) != DW_TAG_formal_parameter)
			continue;
		if (child->addr == die_origin(&variable->die).addr)
			index = signature->parameters.count;
		LIST_ADD(pos->arena, &signature->parameters, debug_type_of(pos->debug, child));
	}
	return index;
}

const struct storage *parameter_as_passed(const struct position *pos, struct variable *variable)
{
	struct function *function = pos->instance->function;
	struct signature signature;

	if (function_is_in_language(function, DW_LANG_Go))
		return go_argument(pos, &variable->die);
	size_t index = parameter_signature(pos, variable, &signature);

	if (index != SIZE_MAX && function_is_in_language(function, DW_LANG_Rust))
		return rust_keeps_parameters(pos, &signature)
		               ? rust_argument(pos, &signature, index)
		               : NULL;
	if (index == SIZE_MAX || !follows_convention(pos))
		return NULL;
	return convention_argument(pos, &signature, index);
}
