/* SPDX-License-Identifier: MIT */
/*
 * Both languages take a small structure apart, and give each number in it a register of its own.
 * Go's rules are published. Rust's are not, so only what all its versions do is relied on.
 */
#include "debug/languages.h"

#include <string.h>

#include "debug/floats.h"
#include "debug/type-dwarf.h"

typedef LIST_OF(struct member) scalar_list;

/* False if some part is neither a number nor a pointer. */
static bool add_scalars(struct arena *arena, const struct type *type, uint64_t bit_offset,
                        int depth, scalar_list *scalars)
{
	if (type_size(type) == 0)
		return true;
	if (type->kind != TYPE_STRUCT) {
		LIST_ADD(arena, scalars, { .type = type, .bit_offset = bit_offset });
		return type_size(type) <= 8 &&
		       (type_is_integer(type) || type->kind == TYPE_POINTER ||
		        type->kind == TYPE_FLOAT);
	}
	const struct type_body *body = type_body(type);

	LIST_EACH (member, &body->members)
		if (depth == DIE_MAX_DEPTH ||
		    !add_scalars(arena, member->type, bit_offset + member->bit_offset, depth + 1,
		                 scalars))
			return false;
	return !body->problem && body->variants.count == 0;
}

static int compare_scalars(const void *a, const void *b)
{
	return COMPARE(((const struct member *)a)->bit_offset,
	               ((const struct member *)b)->bit_offset);
}

/* In the order of memory. None if the type has other parts. */
static scalar_list scalars_of(struct arena *arena, const struct type *type)
{
	scalar_list scalars = { 0 };

	if (!add_scalars(arena, type, 0, 0, &scalars))
		scalars.count = 0;
	LIST_SORT(&scalars, compare_scalars);
	return scalars;
}

static struct storage *new_storage(const struct position *pos)
{
	struct storage *storage = ARENA_NEW(pos->arena, struct storage);

	storage->big_endian = position_arch(pos)->big_endian;
	return storage;
}

/* Scalars come in the order of memory. What lies between them is padding. */
static void add_piece(struct arena *arena, struct storage *storage, const struct member *scalar,
                      const struct term *value)
{
	uint64_t size = type_size(scalar->type);
	uint64_t filled = 0;

	LIST_EACH (piece, &storage->pieces)
		filled += piece->bit_size;
	if (scalar->bit_offset > filled)
		LIST_ADD(arena, &storage->pieces,
		         { PIECE_NUMBER, scalar->bit_offset - filled,
		           .term = term_optimized_out(arena) });
	LIST_ADD(arena, &storage->pieces,
	         { PIECE_NUMBER, 8 * size, .term = value, .length = size });
}

/* Gives the integers and the floats their registers in turn. NULL if there are too few. */
static const struct storage *in_turn(const struct position *pos, const scalar_list *scalars,
                                     const uint32_t *registers, size_t register_count)
{
	struct storage *storage = new_storage(pos);
	uint32_t used = 0, floats = 0;

	LIST_EACH (scalar, scalars) {
		bool is_float = scalar->type->kind == TYPE_FLOAT;

		if (!is_float && used == register_count)
			return NULL;
		add_piece(
			pos->arena, storage, scalar,
			is_float ? float_register_numbered(pos->arena, position_arch(pos), floats++)
				 : term_register(pos->arena, registers[used++]));
	}
	return scalars->count ? storage : NULL;
}

/* With repr(C), which debuginfo does not show, a wrapped float travels as an integer. */
static bool wraps_a_float(const struct type *type, int depth)
{
	if (type->kind != TYPE_STRUCT || depth == DIE_MAX_DEPTH)
		return false;
	LIST_EACH (member, &type_body(type)->members)
		if ((member->type->kind == TYPE_FLOAT && member->type->size == type_size(type)) ||
		    wraps_a_float(member->type, depth + 1))
			return true;
	return false;
}

/* An extern "C" function looks the same, but would take no type of Rust's own library by value. */
static bool is_rusts_own(const struct type *type)
{
	const char *name = type->kind == TYPE_STRUCT ? type_body(type)->scoped_name : NULL;

	return name && text_matches_any("&*|(*|core::*|alloc::*|std::*", name);
}

static bool is_by_address(const struct position *pos, const struct type *type)
{
	return type_size(type) > 2 * (uint64_t)position_arch(pos)->word_size;
}

/* Adds the words that a parameter becomes. False where that is in doubt. */
static bool lower_parameter(const struct position *pos, const struct type *type,
                            struct signature *lowered)
{
	scalar_list scalars = scalars_of(pos->arena, type);
	unsigned word = position_arch(pos)->word_size;

	if (type_size(type) == 0)
		return type->kind == TYPE_STRUCT || type->kind == TYPE_INTEGER;
	if (is_by_address(pos, type)) {
		LIST_ADD(pos->arena, &lowered->parameters, type_pointer_to(pos->arena, type, word));
		return is_rusts_own(type);
	}
	LIST_EACH (scalar, &scalars)
		LIST_ADD(pos->arena, &lowered->parameters, scalar->type);
	return (scalars.count == 1 || (scalars.count == 2 && is_rusts_own(type))) &&
	       !wraps_a_float(type, 0);
}

const struct storage *rust_argument(const struct position *pos, const struct signature *signature,
                                    size_t index)
{
	const struct type *result = signature->result;
	const struct type *type = signature->parameters.items[index];
	size_t result_scalars = scalars_of(pos->arena, result).count;
	struct signature lowered = { .result = type_builtin(pos->arena, "void", 0) };
	size_t first = 0;

	/* Versions disagree on whether a result of just two words goes by a hidden pointer. */
	if (position_arch(pos)->word_size != 8 ||
	    (type_size(result) > 8 && !is_by_address(pos, result) && result_scalars != 2))
		return NULL;
	if (is_by_address(pos, result))
		lowered.result = result;
	for (size_t i = 0; i <= index; i++) {
		first = lowered.parameters.count;
		if (!lower_parameter(pos, signature->parameters.items[i], &lowered))
			return NULL;
	}
	scalar_list scalars = scalars_of(pos->arena, type);
	struct storage *storage = new_storage(pos);

	for (size_t i = first; i < lowered.parameters.count; i++) {
		const struct storage *word = convention_argument(pos, &lowered, i);
		unsigned bits = 8 * (unsigned)type_size(lowered.parameters.items[i]);

		if (!word)
			return NULL;
		if (is_by_address(pos, type))
			return storage_in_memory(pos->arena, storage->big_endian,
			                         storage_read(pos->arena, word, 0, bits), false);
		add_piece(pos->arena, storage, &scalars.items[i - first],
		          storage_read(pos->arena, word, 0, bits));
	}
	return storage->pieces.count ? storage : NULL;
}

const struct storage *rust_result(const struct position *pos, const struct type *type)
{
	const struct tapline_arch *arch = position_arch(pos);
	scalar_list scalars = scalars_of(pos->arena, type);
	int low = tapline_register_with_role(arch, TAPLINE_REGISTER_RESULT);
	int high = tapline_register_with_role(arch, TAPLINE_REGISTER_RESULT_HIGH);

	if (arch->word_size != 8 || low == TAPLINE_NONE || high == TAPLINE_NONE ||
	    scalars.count > 2 || wraps_a_float(type, 0))
		return NULL;
	return in_turn(pos, &scalars, (uint32_t[]){ (uint32_t)low, (uint32_t)high }, 2);
}
