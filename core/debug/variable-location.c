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
#include "debug/convention.h"
#include "debug/go.h"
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

static bool depends_on_frame(const struct storage *storage)
{
	LIST_EACH (piece, &storage->pieces)
		if (term_contains(piece->term, TERM_REGISTER) ||
		    term_contains(piece->term, TERM_FLOAT_REGISTER) ||
		    (piece->term && piece->term->kind == TERM_MISSING))
			return true;
	return false;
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

static bool term_mentions(const struct term *term, const struct term *wanted)
{
	return term && ((term->kind == wanted->kind && term->number == wanted->number) ||
	                term_mentions(term->a, wanted) || term_mentions(term->b, wanted));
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

static bool is_in_language(struct function *function, int language)
{
	return dwarf_srclang(&function->unit->die) == language;
}

/* Returns the parameter's index in it, or SIZE_MAX. */
static size_t read_signature(const struct position *pos, struct variable *variable,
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

/* Where the caller put a parameter, or NULL. */
static const struct storage *as_passed(const struct position *pos, struct variable *variable)
{
	struct function *function = pos->instance->function;
	struct signature signature;

	if (is_in_language(function, DW_LANG_Go))
		return go_argument(pos, &variable->die);
	size_t index = read_signature(pos, variable, &signature);

	if (index != SIZE_MAX && is_in_language(function, DW_LANG_Rust))
		return rust_keeps_parameters(pos, &signature)
		               ? rust_argument(pos, &signature, index)
		               : NULL;
	if (index == SIZE_MAX || !follows_convention(pos))
		return NULL;
	return convention_argument(pos, &signature, index);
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
		passed = as_passed(pos, variable);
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

static bool is_in_registers(const struct storage *storage)
{
	LIST_EACH (piece, &storage->pieces)
		if (piece->kind != PIECE_NUMBER || (piece->term->kind != TERM_REGISTER &&
		                                    piece->term->kind != TERM_FLOAT_REGISTER))
			return false;
	return true;
}

/* Whether the first instructions use a register before they change it. */
static bool code_uses(const struct position *pos, uint32_t number)
{
	const struct tapline_arch *arch = position_arch(pos);
	struct tapline_code code = code_at(pos->object, pos->address, pos->address);
	struct tapline_instruction instruction;

	for (; arch->describe_effects && code_decode(pos->object, &code, &instruction);
	     code_advance(&code, &instruction)) {
		struct tapline_effects effects = { .size = sizeof(effects) };
		const struct tapline_effect *effect = effects.items;

		/* Only a move or a sum: other operations also serve to clear a register, and a push
		 * to align the stack. */
		if (arch->describe_effects(&code, &effects) && effects.count == 1 &&
		    effect->kind <= TAPLINE_EFFECT_ADD)
			for (const struct tapline_datum *read = &effect->a; read;
			     read = read == &effect->a ? &effect->b : NULL)
				if (read->kind >= TAPLINE_DATUM_REGISTER &&
				    read->base == (int32_t)number)
					return true;
		if ((instruction.flow != TAPLINE_FLOW_NEXT &&
		     instruction.flow != TAPLINE_FLOW_LANDING) ||
		    !instruction.knows_effects || instruction.writes >> number & 1)
			break;
	}
	return false;
}

/* clang's callers leave out an argument that is never used, and it then describes nothing by it. */
static bool is_passed_in(const struct position *entry, const struct term *place)
{
	variable_list variables =
		variables_of(entry, entry->instance->function->instances.items[0]);

	LIST_EACH (variable, &variables) {
		const struct storage *storage = position_locate(entry, &variable->die);

		LIST_EACH (piece, &storage->pieces)
			if (term_mentions(piece->term, place))
				return true;
	}
	return place->kind == TERM_REGISTER && code_uses(entry, (uint32_t)place->number);
}

static const struct storage *only_later_value(const struct position *pos)
{
	return position_missing(
		pos,
		term_unavailable(pos->arena, "the debuginfo may have only a later value of it"));
}

/* The general register that holds all of a value; else NULL. */
static const struct term *sole_register(const struct storage *storage)
{
	const struct piece *piece =
		storage && storage->pieces.count == 1 ? storage->pieces.items : NULL;
	const struct term *term =
		piece && piece->kind == PIECE_NUMBER ? term_low_bits(piece->term, 1) : NULL;

	return term && term->kind == TERM_REGISTER ? term : NULL;
}

/* The first parameter to which the convention gives a register; else SIZE_MAX. */
static size_t rank_of(const struct position *entry, const struct signature *signature,
                      const struct term *place)
{
	for (size_t i = 0; i < signature->parameters.count; i++) {
		const struct term *given = sole_register(convention_argument(entry, signature, i));

		if (given && given->number == place->number)
			return i;
	}
	return SIZE_MAX;
}

/*
 * For a function whose convention is its own. That may have lost parameters, but the others come
 * in order, each in a place of its own. A constant is either what every caller passes or what the
 * function has assigned, and only the source can tell which.
 */
static bool may_be_later_value(const struct position *entry, struct variable *variable,
                               const struct storage *described)
{
	variable_list variables = variables_of(entry, variable->instance);
	const struct term *own = sole_register(described);
	bool is_constant = !depends_on_frame(described);
	bool is_suspect = !own;
	bool comes_later = false;
	struct signature signature;

	read_signature(entry, variable, &signature);
	LIST_EACH (other, &variables) {
		comes_later |= other->die.addr == variable->die.addr;
		if (!own || !other->is_parameter || other->die.addr == variable->die.addr)
			continue;
		const struct term *place = sole_register(position_locate(entry, &other->die));
		size_t own_rank = rank_of(entry, &signature, own);
		size_t rank = place ? rank_of(entry, &signature, place) : SIZE_MAX;
		bool is_out_of_order =
			place &&
			(place->number == own->number ||
		         (MAX(rank, own_rank) != SIZE_MAX && (rank > own_rank) != comes_later));

		if (is_out_of_order && parameter_reassigned(entry, other) != REASSIGNED)
			return true;
		is_suspect |= !place || is_out_of_order;
	}
	enum reassigned verdict =
		is_suspect ? parameter_reassigned(entry, variable) : NOT_REASSIGNED;

	return verdict == REASSIGNED || (verdict == SOURCE_NOT_FOUND && is_constant);
}

/*
 * If a function begins by changing a parameter, and that takes no code, LLVM describes the new
 * value from the first instruction on.
 */
static const struct storage *as_arrived_in_llvm(const struct position *entry,
                                                struct variable *variable,
                                                const struct storage *described,
                                                const struct storage *passed)
{
	const struct type *type = debug_type_of(entry->debug, &variable->die);
	const struct piece *only = described->pieces.count == 1 ? described->pieces.items : NULL;

	if (passed && is_in_registers(passed) && (position_arch(entry)->word_size == 8 || only)) {
		struct storage *used = ARENA_NEW(entry->arena, struct storage);

		used->big_endian = passed->big_endian;
		LIST_EACH (piece, &passed->pieces)
			LIST_ADD(entry->arena, &used->pieces,
			         is_passed_in(entry, piece->term)
			                 ? *piece
			                 : (struct piece){
						   PIECE_NUMBER, piece->bit_size,
						   .term = term_optimized_out(entry->arena) });
		/* A function of a 32-bit machine may have been given other registers. */
		if (position_arch(entry)->word_size == 8 || !storage_absence(used))
			return used;
	}
	if (only && only->kind == PIECE_NUMBER && type->kind != TYPE_STRUCT &&
	    type_size(type) <= 8 && term_low_bits(only->term, 1)->kind >= TERM_ADD)
		return only_later_value(entry);
	return !storage_absence(described) && may_be_later_value(entry, variable, described)
	               ? only_later_value(entry)
	               : described;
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
			passed = as_passed(pos, variable);
		return passed ? passed : storage;
	}
	passed = as_passed(pos, variable);
	entry.view = LAST_VIEW;
	if (passed && storage_absence(storage) &&
	    (!storage_absence(position_locate(&entry, &variable->die)) ||
	     (is_in_language(function, DW_LANG_Rust) &&
	      rust_is_behind_pointer(pos, &variable->die))))
		return passed;
	if (!function->is_optimized || storage->pieces.items->kind == PIECE_MEMORY)
		return storage;
	entry.address = code_after_preamble(pos->object, pos->address);
	return as_arrived_in_llvm(&entry, variable, storage, passed);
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
	const struct storage *passed = as_passed(pos, variable);
	bool is_at_entry = pos->address >= function->entry &&
	                   pos->address <= code_after_preamble(pos->object, function->entry);

	if (passed && is_same_storage(pos->arena, passed, described, type_size(type)))
		return described;
	/* What is meant for a 32-bit machine's stack may have come by regparm. */
	if (!is_doubtful && !(type_is_integer(type) && type->size > 8) &&
	    !(passed && (is_in_registers(passed) || position_arch(pos)->word_size == 8)))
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
	const struct storage *storage = is_at_entry && is_in_language(function, DW_LANG_Go)
	                                        ? as_passed(pos, variable)
	                                        : NULL;

	if (storage)
		return storage;
	storage =
		is_at_entry ? locate_at_entry(pos, variable) : position_locate(pos, &variable->die);
	if (storage->pieces.items->kind == PIECE_MEMORY && !depends_on_frame(storage))
		return storage; /* it is static */
	if (!variable->is_parameter && pos->begins_call && variable->instance == pos->instance)
		return position_missing(pos, term_unavailable(pos->arena, "it has no value yet"));
	if (variable->is_parameter && pos->begins_call && variable->instance == pos->instance &&
	    variable->instance->caller && !unit_is_by_gcc(function->unit) &&
	    !storage_absence(storage) && parameter_reassigned(pos, variable) == REASSIGNED)
		return only_later_value(pos);
	if (!has_single_location(variable) || !depends_on_frame(storage))
		return storage;
	if (!variable->is_in_block)
		return position_missing(pos,
		                        term_unavailable(pos->arena, "it is not in scope here"));
	if (variable->is_parameter && !variable->instance->caller && function->is_optimized &&
	    unit_is_by_gcc(function->unit) && is_in_registers(storage))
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
