/* SPDX-License-Identifier: MIT */
/* C's operators on places. */
#include "plan/place.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

struct scope scope_of_point(const struct point *point, bool at_return, struct tapline_error *error)
{
	return (struct scope){ point, point->spot, at_return, .error = error };
}

struct place place_in_memory(const struct scope *scope, const struct type *type,
                             const struct term *address, bool user)
{
	const struct spot *spot = &scope->spot;
	bool is_kernel = object_describe(spot->object)->kind != TAPLINE_OBJECT_PROGRAM;

	return (struct place){ type, .storage = storage_in_memory(spot->arena,
		                                                  spot_arch(spot)->big_endian,
		                                                  address, user && is_kernel) };
}

struct place place_of_number(const struct scope *scope, const struct type *type,
                             const struct term *number)
{
	const struct spot *spot = &scope->spot;

	return (struct place){ type, .storage = storage_of_number(
					     spot->arena, spot_arch(spot)->big_endian, number, 8) };
}

static struct place unavailable(const struct scope *scope, const struct type *type,
                                const char *reason)
{
	return place_of_number(scope, type, term_unavailable(scope->spot.arena, reason));
}

const struct term *place_read(const struct scope *scope, const struct place *place)
{
	struct arena *arena = scope->spot.arena;
	uint64_t bits = place->bit_size ? place->bit_size : 8 * type_size(place->type);

	if (bits == 0 || bits > 64)
		return term_unavailable(arena, "it is wider than 64 bits; try :x64[2]");
	if (place->type->is_reversed && place->bit_size)
		return term_unavailable(arena, "it is a bitfield in the other byte order");
	const struct term *number =
		storage_read(arena, place->storage, place->bit_offset, (unsigned)bits);
	bool is_signed = place->type->is_signed && type_is_integer(place->type);

	if (place->type->is_reversed)
		number = term_with(arena, TERM_SWAP_BYTES, number, bits / 8);
	return is_signed ? term_extend(arena, number, (unsigned)bits, true) : number;
}

const struct term *place_address(const struct scope *scope, const struct place *place, bool *user)
{
	uint64_t offset = place->bit_offset;
	const struct piece *piece =
		storage_piece_at(place->storage, &offset, 8 * type_size(place->type));
	const struct term *absence = storage_absence(place->storage);

	*user = piece && piece->user;
	if (!piece || piece->kind != PIECE_MEMORY || place->bit_size)
		return absence ? absence
		               : term_unavailable(scope->spot.arena, "it is not in memory here");
	return term_with(scope->spot.arena, TERM_ADD, piece->term, offset / 8);
}

struct place place_pointee(const struct scope *scope, const struct place *pointer)
{
	uint64_t offset = pointer->bit_offset;
	const struct piece *piece = storage_piece_at(pointer->storage, &offset, 1);

	if (piece && piece->kind == PIECE_POINTER)
		return (struct place){ pointer->type->target, piece->pointee,
			               .bit_offset = 8 * (uint64_t)piece->pointee_offset };
	return place_in_memory(scope, pointer->type->target, place_read(scope, pointer),
	                       scope->user);
}

struct place place_of_member(const struct scope *scope, const struct place *whole,
                             const struct member *member)
{
	if (member->is_virtual)
		return unavailable(scope, member->type, "it is in a virtual base class");
	return (struct place){ member->type, whole->storage, whole->bit_offset + member->bit_offset,
		               .bit_size = member->bit_size };
}

struct place place_of_element(const struct place *array, const struct type *type, uint64_t index)
{
	return (struct place){ type, array->storage,
		               .bit_offset = array->bit_offset + 8 * index * type_size(type) };
}

static const char *spelling(const struct scope *scope, const struct place *place)
{
	return place->string ? "a string" : type_spelling(scope->spot.arena, place->type);
}

static int refuse_member(const struct scope *scope, const struct place *whole, const char *name,
                         const struct suggestions *near)
{
	const struct type_body *body = type_body(whole->type);
	string_list names = { 0 };

	if (body->problem) {
		tapline_error_set(scope->error, EINVAL, "cannot look inside %s: %s",
		                  spelling(scope, whole), body->problem);
		return tapline_fail_hint(scope->error,
		                         "read it with a raw fetch, such as +8(%%di):u32");
	}
	tapline_error_set(scope->error, ENOENT, "%s has no member %s", spelling(scope, whole),
	                  name);
	LIST_EACH (member, &body->members)
		if (member->name)
			LIST_ADD(scope->spot.arena, &names, member->name);
	if (!suggestions_hint(near, scope->error) && names.count > 0)
		tapline_error_hint(scope->error, "it has %.900s",
		                   text_join(scope->spot.arena, &names, ", "));
	return -1;
}

static int select_member(const struct scope *scope, const struct expression *expression,
                         struct place *place)
{
	bool is_arrow = expression->kind == EXPRESSION_ARROW;
	enum type_kind kind = place->type->kind;
	bool is_pointer = kind == TYPE_POINTER || kind == TYPE_ARRAY;
	const struct type *whole = is_pointer ? place->type->target : place->type;
	struct suggestions near = { .wanted = expression->name };
	struct member member;

	if (whole->kind != TYPE_STRUCT) {
		tapline_error_set(scope->error, EINVAL, "%s has no members, so it has no %s",
		                  spelling(scope, place), expression->name);
		return tapline_fail_hint(scope->error, "cast it: ((struct NAME *)VALUE)->%s",
		                         expression->name);
	}
	if (is_arrow != is_pointer) {
		tapline_error_set(scope->error, EINVAL, "%s is %s", spelling(scope, place),
		                  is_pointer ? "a pointer or array" : "no pointer");
		return tapline_fail_hint(scope->error, "write %s%s", is_pointer ? "->" : ".",
		                         expression->name);
	}
	if (is_pointer)
		*place = kind == TYPE_ARRAY ? place_of_element(place, whole, 0)
		                            : place_pointee(scope, place);
	if (!type_find_member(whole, expression->name, &member, &near))
		return refuse_member(scope, place, expression->name, &near);
	*place = place_of_member(scope, place, &member);
	return 0;
}

/* Moves on by a number of elements that may be negative, or known only at the hit. */
static struct place step_over(const struct scope *scope, const struct place *first,
                              const struct term *index)
{
	struct arena *arena = scope->spot.arena;
	uint64_t size = type_size(first->type);
	bool user;
	const struct term *address = place_address(scope, first, &user);

	if (index->kind == TERM_CONSTANT && (index->number == 0 || address->kind == TERM_MISSING))
		return place_of_element(first, first->type, index->number);
	if (size == 0)
		return unavailable(scope, first->type,
		                   "the size of its elements is not a constant");
	const struct term *distance = term_with(arena, TERM_MULTIPLY, index, size);

	return place_in_memory(scope, first->type, term_binary(arena, TERM_ADD, address, distance),
	                       user);
}

static int dereference(const struct scope *scope, const struct term *index, struct place *place)
{
	const struct type *type = place->type;

	if ((type->kind != TYPE_POINTER && type->kind != TYPE_ARRAY) ||
	    type->target->kind == TYPE_VOID || type->target->kind == TYPE_FUNCTION) {
		tapline_error_set(scope->error, EINVAL, "%s points to nothing that can be read",
		                  spelling(scope, place));
		return tapline_fail_hint(scope->error, "cast it: *(int *)VALUE");
	}
	/* An array of one at the end of a structure is an old way to say "of any length". */
	if (type->has_count && type->count > 1 && index->kind == TERM_CONSTANT &&
	    index->number >= type->count)
		return tapline_fail(scope->error, ERANGE,
		                    "index %" PRId64 " is outside an array of %" PRIu64,
		                    (int64_t)index->number, type->count);
	struct place first = type->kind == TYPE_ARRAY ? place_of_element(place, type->target, 0)
	                                              : place_pointee(scope, place);

	*place = step_over(scope, &first, index);
	return 0;
}

static int select_element(const struct scope *scope, const struct expression *expression,
                          struct place *place)
{
	struct place index;

	if (place_of_expression(scope, expression->index, &index) != 0)
		return -1;
	if (index.string || !type_is_integer(index.type))
		return tapline_fail(scope->error, EINVAL, "an index must be an integer, not %s",
		                    spelling(scope, &index));
	return dereference(scope, place_read(scope, &index), place);
}

static int cast(const struct scope *scope, const struct expression *expression, struct place *place)
{
	const struct type *type = scope_find_type(scope, expression->name);
	enum type_kind from = place->type->kind;
	bool user;

	if (!type)
		return -1;
	for (unsigned i = 0; i < expression->pointer_depth; i++)
		type = type_pointer_to(scope->spot.arena, type, spot_arch(&scope->spot)->word_size);
	if (from == TYPE_STRUCT || from == TYPE_FLOAT ||
	    !(type_is_integer(type) || type->kind == TYPE_POINTER)) {
		tapline_error_set(scope->error, EINVAL, "cannot cast %s to %s",
		                  spelling(scope, place), type_spelling(scope->spot.arena, type));
		return tapline_fail_hint(scope->error,
		                         "cast a pointer to it instead: *(TYPE *)&VALUE");
	}
	if (place->is_raw || (from == TYPE_POINTER && type->kind == TYPE_POINTER)) {
		place->type = type;
		place->is_raw = false;
		return 0;
	}
	const struct term *number =
		from == TYPE_ARRAY ? place_address(scope, place, &user) : place_read(scope, place);

	if (type->kind == TYPE_BOOL)
		number = term_binary(scope->spot.arena, TERM_LESS,
		                     term_constant(scope->spot.arena, 0), number);
	*place = place_of_number(scope, type, number);
	return 0;
}

static int apply(const struct scope *scope, const struct expression *expression,
                 struct place *place)
{
	struct arena *arena = scope->spot.arena;
	bool user;

	if (place_of_expression(scope, expression->operand, place) != 0)
		return -1;
	if (place->string)
		return tapline_fail(scope->error, EINVAL, "$comm can only stand by itself");
	switch (expression->kind) {
	case EXPRESSION_INDEX:
		return select_element(scope, expression, place);
	case EXPRESSION_DEREFERENCE:
		return dereference(scope, term_constant(arena, 0), place);
	case EXPRESSION_CAST:
		return cast(scope, expression, place);
	case EXPRESSION_ADDRESS_OF:
		*place = place_of_number(
			scope,
			type_pointer_to(arena, place->type, spot_arch(&scope->spot)->word_size),
			place_address(scope, place, &user));
		return 0;
	default:
		return select_member(scope, expression, place);
	}
}

static int evaluate(const struct scope *scope, const struct expression *expression,
                    struct place *place)
{
	switch (expression->kind) {
	case EXPRESSION_NAME:
		return place_of_name(scope, expression, place);
	case EXPRESSION_RETVAL:
		return place_of_result(scope, place);
	case EXPRESSION_MEMBER:
	case EXPRESSION_ARROW:
	case EXPRESSION_INDEX:
	case EXPRESSION_DEREFERENCE:
	case EXPRESSION_ADDRESS_OF:
	case EXPRESSION_CAST:
		return apply(scope, expression, place);
	default:
		return place_of_fetch(scope, expression, place);
	}
}

int place_of_expression(const struct scope *scope, const struct expression *expression,
                        struct place *place)
{
	if (evaluate(scope, expression, place) != 0)
		return -1;
	if (!place->string && place->type->is_reference)
		*place = place_pointee(scope, place);
	return 0;
}
