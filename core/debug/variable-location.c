/* SPDX-License-Identifier: MIT */
/*
 * DWARF's location for a variable is believed, except where compilers are known to misdescribe it:
 * a single location that claims to hold before the prologue has stored the value, a list that
 * starts late, or registers that gcc has not tracked. A parameter is then read where the calling
 * convention puts it, if that is sure, and anything else is withheld.
 */
#include "debug/variable.h"

#include <string.h>

#include "debug/code.h"
#include "debug/llvm-entry.h"
#include "debug/passed.h"
#include "debug/reassigned.h"
#include "debug/rust.h"
#include "debug/type-dwarf.h"

/* Whether one expression claims to hold all through the variable's scope. */
static bool has_single_location(struct variable *variable)
{
	Dwarf_Attribute location;
	Dwarf_Block block;

	return dwarf_attr_integrate(&variable->die, DW_AT_location, &location) &&
	       dwarf_formblock(&location, &block) == 0;
}

static bool is_in_opening(const struct function *function, const struct row *row)
{
	LIST_EACH (first, &function->rows)
		if (first->address >= function->entry)
			return row->at.line == first->at.line && row->at.column == first->at.column;
	return false;
}

/* Optimising gcc spreads the prologue among the first statements, but keeps its position. */
static uint64_t settled_address(struct function *function)
{
	uint64_t settled = function->entry + 1;

	if (!function->marks_statements)
		return function_prologue_end(function);
	LIST_EACH (range, &function->ranges)
		if (range->start <= function->entry && function->entry < range->end)
			LIST_EACH (row, &function->rows)
				if (row->address >= function->entry && row->end > row->address &&
				    row->end <= range->end && is_in_opening(function, row))
					settled = row->end;
	return settled;
}

static bool only_prologue_has_run(const struct position *pos)
{
	struct function *function = pos->instance->function;

	LIST_EACH (row, &function->rows)
		if (row->address >= function->entry && row->address < pos->address &&
		    row->end > row->address && row->at.line != 0 && !is_in_opening(function, row))
			return false;
	return true;
}

/* Arguments that the caller left on the stack are there from the start. */
static bool is_in_callers_frame(const struct position *pos, const struct storage *storage)
{
	const struct piece *piece = storage->pieces.items;
	int64_t offset;
	int64_t frame_offset;

	return unit_is_by_gcc(pos->instance->function->unit) && storage->pieces.count == 1 &&
	       piece->kind == PIECE_MEMORY && piece->term->kind != TERM_MISSING &&
	       term_equal(term_split_offset(piece->term, &offset),
	                  term_split_offset(position_frame_address(pos), &frame_offset)) &&
	       offset >= frame_offset;
}

/* As when C++ passes an object by a hidden reference. */
static bool is_behind_argument(const struct position *pos, const struct storage *storage)
{
	const uint32_t frame_roles =
		TAPLINE_REGISTER_SP | TAPLINE_REGISTER_FRAME | TAPLINE_REGISTER_PRESERVED;
	const struct term *address = storage->pieces.items->term;

	return address && address->kind == TERM_REGISTER && !address->is_frame &&
	       !(tapline_register_at(position_arch(pos), (uint32_t)address->number)->roles &
	         frame_roles);
}

static const struct storage *before_prologue_end(const struct position *pos,
                                                 struct variable *variable,
                                                 const struct storage *described)
{
	struct function *function = pos->instance->function;
	bool is_in_register =
		described->pieces.items->kind != PIECE_MEMORY || is_behind_argument(pos, described);
	const struct storage *passed = NULL;

	if ((is_in_register && function->is_optimized) || is_in_callers_frame(pos, described))
		return described;
	if (variable->is_parameter && !variable->instance->caller && only_prologue_has_run(pos))
		passed = parameter_as_passed(pos, variable);
	if (!passed)
		return position_missing(
			pos, term_unavailable(pos->arena, "the prologue has not stored it yet"));
	if (pos->address == function->entry)
		return passed;
	uint64_t size = type_size(debug_type_of(pos->debug, &variable->die));
	const struct term *value =
		size <= 8 ? storage_read(pos->arena, passed, 0, 8 * (unsigned)size)
			  : term_unavailable(pos->arena, "the prologue has not stored it yet");

	return storage_of_number(pos->arena, passed->big_endian, position_entry_value(pos, value),
	                         8);
}

static bool has_gaps(const struct storage *storage)
{
	LIST_EACH (piece, &storage->pieces)
		if (piece->term && piece->term->kind == TERM_MISSING)
			return true;
	return false;
}

/* Some compilers begin a parameter's list only after the function's preamble. */
static const struct storage *locate_at_entry(const struct position *pos, struct variable *variable)
{
	struct function *function = variable->instance->function;
	bool is_arriving = pos->begins_call || pos->line == 0;
	struct position entry = *pos;

	entry.view = is_arriving ? 0 : pos->view;
	const struct storage *storage = position_locate(&entry, &variable->die);

	if (storage_absence(storage) && !has_single_location(variable)) {
		entry.address = code_after_preamble(pos->object, pos->address);
		storage = position_locate(&entry, &variable->die);
	}
	if (!is_arriving ||
	    (has_single_location(variable) && storage->pieces.items->kind == PIECE_MEMORY))
		return storage;
	const struct storage *passed = NULL;

	if (unit_is_by_gcc(function->unit)) {
		/*
		 * gcc describes a parameter late if a loop begins at the entry, or if its address
		 * is taken. One of several words it may not describe at all.
		 */
		if (has_gaps(storage) &&
		    (dwarf_hasattr(&variable->die, DW_AT_location) ||
		     type_size(debug_type_of(pos->debug, &variable->die)) > 8 ||
		     debug_type_of(pos->debug, &variable->die)->is_complex))
			passed = parameter_as_passed(pos, variable);
		return passed ? passed : storage;
	}
	passed = parameter_as_passed(pos, variable);
	entry.view = LAST_VIEW;
	if (passed && storage_absence(storage) &&
	    (!storage_absence(position_locate(&entry, &variable->die)) ||
	     (function_is_in_language(function, DW_LANG_Rust) &&
	      rust_is_behind_pointer(pos, &variable->die))))
		return passed;
	if (!function->is_optimized || storage->pieces.items->kind == PIECE_MEMORY)
		return storage;
	entry.address = code_after_preamble(pos->object, pos->address);
	return llvm_parameter_at_entry(&entry, variable, storage, passed);
}

static bool is_in_preserved_registers(const struct position *pos, const struct storage *storage)
{
	LIST_EACH (piece, &storage->pieces)
		if (piece->term->kind != TERM_REGISTER ||
		    !(tapline_register_at(position_arch(pos), (uint32_t)piece->term->number)
		              ->roles &
		      TAPLINE_REGISTER_PRESERVED))
			return false;
	return true;
}

static bool is_same_storage(struct arena *arena, const struct storage *a, const struct storage *b,
                            uint64_t size)
{
	for (uint64_t byte = 0; byte < size; byte++)
		if (!term_equal(storage_read(arena, a, 8 * byte, 8),
		                storage_read(arena, b, 8 * byte, 8)))
			return false;
	return true;
}

static bool tracks_variables(const struct unit *unit)
{
	return !strstr(unit->producer, " -fno-var-tracking ") &&
	       !text_ends_with(unit->producer, " -fno-var-tracking");
}

/*
 * Where gcc has not followed a parameter's moves, as happens to one of two words, it names the
 * registers that it chose for it as if they held it throughout. The calling convention shows that
 * up. Other parameters are believed, since DWARF is silent on conventions such as ms_abi.
 */
static const struct storage *correct_untracked(const struct position *pos,
                                               struct variable *variable,
                                               const struct storage *described)
{
	struct function *function = variable->instance->function;
	const struct type *type = debug_type_of(pos->debug, &variable->die);
	bool is_preserved = is_in_preserved_registers(pos, described);
	bool is_doubtful = is_preserved || !tracks_variables(function->unit);

	if (!is_doubtful && described->pieces.count == 1)
		return described;
	const struct storage *passed = parameter_as_passed(pos, variable);
	bool is_at_entry = pos->address >= function->entry &&
	                   pos->address <= code_after_preamble(pos->object, function->entry);

	if (passed && is_same_storage(pos->arena, passed, described, type_size(type)))
		return described;
	/* What is meant for a 32-bit machine's stack may have come by regparm. */
	if (!is_doubtful && !(type_is_integer(type) && type->size > 8) &&
	    !(passed && (storage_is_in_registers(passed) || position_arch(pos)->word_size == 8)))
		return described;
	if (is_at_entry && passed)
		return passed;
	if (!is_at_entry && is_preserved &&
	    (pos->address < function->entry || pos->address >= settled_address(function)))
		return described;
	return position_missing(
		pos, term_unavailable(pos->arena, "the compiler has not tracked where it moves"));
}

const struct storage *variable_storage(const struct position *pos, struct variable *variable)
{
	struct function *function = variable->instance->function;
	bool is_at_entry = variable->is_parameter && pos->address == function->entry &&
	                   !variable->instance->caller;
	/* Go's debuginfo has gaps at an entry, but its convention has none. */
	const struct storage *storage = is_at_entry && function_is_in_language(function, DW_LANG_Go)
	                                        ? parameter_as_passed(pos, variable)
	                                        : NULL;

	if (storage)
		return storage;
	storage =
		is_at_entry ? locate_at_entry(pos, variable) : position_locate(pos, &variable->die);
	if (storage->pieces.items->kind == PIECE_MEMORY && !storage_depends_on_frame(storage))
		return storage; /* it is static */
	if (!variable->is_parameter && pos->begins_call && variable->instance == pos->instance)
		return position_missing(pos, term_unavailable(pos->arena, "it has no value yet"));
	if (variable->is_parameter && pos->begins_call && variable->instance == pos->instance &&
	    variable->instance->caller && !unit_is_by_gcc(function->unit) &&
	    !storage_absence(storage) && parameter_reassigned(pos, variable) == REASSIGNED)
		return llvm_only_later_value(pos);
	if (!has_single_location(variable) || !storage_depends_on_frame(storage))
		return storage;
	if (!variable->is_in_block)
		return position_missing(pos,
		                        term_unavailable(pos->arena, "it is not in scope here"));
	if (variable->is_parameter && !variable->instance->caller && function->is_optimized &&
	    unit_is_by_gcc(function->unit) && storage_is_in_registers(storage))
		return correct_untracked(pos, variable, storage);
	/*
	 * The prologue stores no locals, and gcc finds them by a frame address that is always
	 * right.
	 */
	if (!variable->is_parameter && function->marks_statements &&
	    pos->address != function->entry)
		return storage;
	if (pos->address >= function->entry && pos->address < settled_address(function))
		return before_prologue_end(pos, variable, storage);
	return storage;
}
