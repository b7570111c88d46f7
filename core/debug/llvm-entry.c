/* SPDX-License-Identifier: MIT */
#include "debug/llvm-entry.h"

#include "debug/code.h"
#include "debug/passed.h"
#include "debug/reassigned.h"
#include "debug/type-dwarf.h"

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

const struct storage *llvm_only_later_value(const struct position *pos)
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
	bool is_constant = !storage_depends_on_frame(described);
	bool is_suspect = !own;
	bool comes_later = false;
	struct signature signature;

	parameter_signature(entry, variable, &signature);
	size_t own_rank = own ? rank_of(entry, &signature, own) : SIZE_MAX;

	LIST_EACH (other, &variables) {
		comes_later |= other->die.addr == variable->die.addr;
		if (!own || !other->is_parameter || other->die.addr == variable->die.addr)
			continue;
		const struct term *place = sole_register(position_locate(entry, &other->die));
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

const struct storage *llvm_parameter_at_entry(const struct position *entry,
                                              struct variable *variable,
                                              const struct storage *described,
                                              const struct storage *passed)
{
	const struct type *type = debug_type_of(entry->debug, &variable->die);
	const struct piece *only = described->pieces.count == 1 ? described->pieces.items : NULL;

	if (passed && storage_is_in_registers(passed) &&
	    (position_arch(entry)->word_size == 8 || only)) {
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
		return llvm_only_later_value(entry);
	return !storage_absence(described) && may_be_later_value(entry, variable, described)
	               ? llvm_only_later_value(entry)
	               : described;
}
