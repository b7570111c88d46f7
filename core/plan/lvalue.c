/* SPDX-License-Identifier: MIT */
/*
 * C's operators on lvalues. Nothing is read here: a member moves the offset in the same storage,
 * and a dereference makes new storage at the pointer's term. So a structure in registers, or behind
 * a pointer that was optimised away, needs no special case. Indexing a container or choosing a
 * variant adds a condition, which is tested at each hit.
 */
#include "plan/lvalue.h"

#include <errno.h>
#include <inttypes.h>

#include "debug/type-dwarf.h"

struct lexical_scope scope_of_point(const struct point *point, bool at_return,
                                    struct tapline_error *error)
{
	return (struct lexical_scope){ point, point->pos, at_return, .error = error };
}

struct lvalue lvalue_in_memory(const struct lexical_scope *scope, const struct type *type,
                               const struct term *address, bool user)
{
	const struct position *pos = &scope->pos;
	bool is_kernel = object_describe(pos->object)->kind != TAPLINE_OBJECT_PROGRAM;

	return (struct lvalue){ type, .storage = storage_in_memory(pos->arena,
		                                                   position_arch(pos)->big_endian,
		                                                   address, user && is_kernel) };
}

struct lvalue lvalue_of_number(const struct lexical_scope *scope, const struct type *type,
                               const struct term *number)
{
	const struct position *pos = &scope->pos;

	return (struct lvalue){ type, .storage = storage_of_number(pos->arena,
		                                                   position_arch(pos)->big_endian,
		                                                   number, 8) };
}

static struct lvalue unavailable(const struct lexical_scope *scope, const struct type *type,
                                 const char *reason)
{
	return lvalue_of_number(scope, type, term_unavailable(scope->pos.arena, reason));
}

const struct term *lvalue_read(const struct lexical_scope *scope, const struct lvalue *lvalue)
{
	struct arena *arena = scope->pos.arena;
	uint64_t bits = lvalue->bit_size ? lvalue->bit_size : 8 * type_size(lvalue->type);

	if (bits == 0 || bits > 64)
		return term_unavailable(arena, "it is wider than 64 bits; try :x64[2]");
	if (lvalue->type->is_reversed && lvalue->bit_size)
		return term_unavailable(arena, "it is a bitfield in the other byte order");
	const struct term *number =
		storage_read(arena, lvalue->storage, lvalue->bit_offset, (unsigned)bits);
	bool is_signed = lvalue->type->is_signed && type_is_integer(lvalue->type);

	if (lvalue->type->is_reversed)
		number = term_with(arena, TERM_SWAP_BYTES, number, bits / 8);
	return is_signed ? term_extend(arena, number, (unsigned)bits, true) : number;
}

const struct term *lvalue_read_as_shown(const struct lexical_scope *scope,
                                        const struct lvalue *lvalue)
{
	const struct type *type = lvalue->type;
	const struct term *number = lvalue_read(scope, lvalue);

	if (!type->is_big_endian || type->is_reversed || lvalue->storage->big_endian ||
	    lvalue->bit_size)
		return number;
	return term_with(scope->pos.arena, TERM_SWAP_BYTES, number, type->size);
}

const struct term *lvalue_address(const struct lexical_scope *scope, const struct lvalue *lvalue,
                                  bool *user)
{
	uint64_t offset = lvalue->bit_offset;
	const struct piece *piece =
		storage_piece_at(lvalue->storage, &offset, 8 * type_size(lvalue->type));
	const struct term *absence = storage_absence(lvalue->storage);

	*user = piece && piece->user;
	if (!piece || piece->kind != PIECE_MEMORY || lvalue->bit_size)
		return absence ? absence
		               : term_unavailable(scope->pos.arena, "it is not in memory here");
	return term_with(scope->pos.arena, TERM_ADD, piece->term, offset / 8);
}

struct lvalue lvalue_pointee(const struct lexical_scope *scope, const struct lvalue *pointer)
{
	uint64_t offset = pointer->bit_offset;
	const struct piece *piece = storage_piece_at(pointer->storage, &offset, 1);

	if (piece && piece->kind == PIECE_POINTER)
		return (struct lvalue){ pointer->type->target, piece->pointee,
			                .bit_offset = 8 * (uint64_t)piece->pointee_offset };
	return lvalue_in_memory(scope, pointer->type->target, lvalue_read(scope, pointer),
	                        scope->user);
}

static struct lvalue virtual_base(const struct lexical_scope *scope, const struct lvalue *whole,
                                  const struct member *base)
{
	struct arena *arena = scope->pos.arena;
	unsigned word = position_arch(&scope->pos)->word_size;
	bool user;
	const struct term *address = lvalue_address(scope, whole, &user);
	const struct term *entry = term_with(arena, TERM_ADD, term_load(arena, address, word, user),
	                                     (uint64_t)base->vtable_offset);

	if (!base->vtable_offset)
		return unavailable(scope, base->type, "it is in a virtual base class");
	return lvalue_in_memory(
		scope, base->type,
		term_binary(arena, TERM_ADD, address, term_load(arena, entry, word, user)), user);
}

struct lvalue lvalue_of_member(const struct lexical_scope *scope, const struct lvalue *whole,
                               const struct member *member)
{
	struct member inner;

	if (member->is_virtual && !member->name)
		return virtual_base(scope, whole, member);
	/* Go by way of each base class, since a virtual one may be anywhere. */
	if (member->is_virtual)
		LIST_EACH (base, &type_body(whole->type)->members)
			if (!base->name &&
			    type_find_member(base->type, member->name, &inner, NULL)) {
				struct lvalue part = lvalue_of_member(scope, whole, base);

				return lvalue_of_member(scope, &part, &inner);
			}
	if (member->is_virtual)
		return unavailable(scope, member->type, "its offset is not a constant");
	return (struct lvalue){ member->type, whole->storage,
		                whole->bit_offset + member->bit_offset,
		                .bit_size = member->bit_size };
}

struct lvalue lvalue_of_element(const struct lvalue *array, const struct type *type, uint64_t index)
{
	return (struct lvalue){ type, array->storage,
		                .bit_offset = array->bit_offset + 8 * index * type_size(type) };
}

const struct term *lvalue_length(const struct lexical_scope *scope, const struct lvalue *whole,
                                 const struct container *container)
{
	struct arena *arena = scope->pos.arena;

	if (!container->length.type)
		return term_constant(arena, container->count);
	struct lvalue data = lvalue_of_member(scope, whole, &container->data);
	struct lvalue length = lvalue_of_member(scope, whole, &container->length);

	if (length.type->kind != TYPE_POINTER)
		return lvalue_read(scope, &length);
	return term_with(arena, TERM_DIVIDE,
	                 term_binary(arena, TERM_SUBTRACT, lvalue_read(scope, &length),
	                             lvalue_read(scope, &data)),
	                 type_size(data.type->target));
}

const struct term *lvalue_tag(const struct lexical_scope *scope, const struct lvalue *whole)
{
	const struct member *tag = &type_body(whole->type)->discriminant;

	if (!tag->type)
		return term_constant(scope->pos.arena, 0);
	return storage_read(scope->pos.arena, whole->storage, whole->bit_offset + tag->bit_offset,
	                    8 * (unsigned)type_size(tag->type));
}

/* Replaces an lvalue with one that was reached from it, and so exists on the same condition. */
static void move_to(struct lvalue *lvalue, struct lvalue next)
{
	next.condition = lvalue->condition;
	next.otherwise = lvalue->otherwise;
	*lvalue = next;
}

void lvalue_require(const struct lexical_scope *scope, struct lvalue *lvalue,
                    const struct term *condition, const char *otherwise)
{
	if (!condition)
		return;
	if (lvalue->condition && !text_equal(lvalue->otherwise, otherwise))
		otherwise = "<unavailable>";
	/* If the first fails, the second may be unreadable. */
	if (lvalue->condition)
		condition = term_select(scope->pos.arena, lvalue->condition, condition,
		                        term_constant(scope->pos.arena, 0));
	lvalue->condition = condition;
	lvalue->otherwise = otherwise;
}

/* Replaces a smart pointer with a plain one. */
static void unwrap_pointer(const struct lexical_scope *scope, struct lvalue *lvalue)
{
	struct container container;
	struct member held;
	bool user;

	if (!type_as_container(scope->pos.arena, lvalue->type, &container) ||
	    container.kind != CONTAINER_POINTER)
		return;
	const struct type *pointer = container.data.type;

	if (container.held_member &&
	    (pointer->target->kind != TYPE_STRUCT ||
	     !type_find_member(pointer->target, container.held_member, &held, NULL)))
		return;
	move_to(lvalue, lvalue_of_member(scope, lvalue, &container.data));
	if (!container.held_member)
		return;
	struct lvalue value = lvalue_pointee(scope, lvalue);
	struct type borrow = *type_pointer_to(scope->pos.arena, held.type, pointer->size);

	borrow.is_borrow = true;
	value = lvalue_of_member(scope, &value, &held);
	move_to(lvalue,
	        lvalue_of_number(scope, arena_copy(scope->pos.arena, &borrow, sizeof(borrow)),
	                         lvalue_address(scope, &value, &user)));
}

static bool select_variant(const struct lexical_scope *scope, const char *name,
                           struct lvalue *lvalue)
{
	struct arena *arena = scope->pos.arena;
	const struct type_body *body = type_body(lvalue->type);
	const struct variant *chosen = NULL;
	const struct term *is_tagged = term_constant(arena, 0);

	LIST_EACH (variant, &body->variants)
		chosen = text_equal(variant->member.name, name) ? variant : chosen;
	if (!chosen)
		return false;
	LIST_EACH (variant, &body->variants)
		if (chosen->is_default ? !variant->is_default : variant == chosen)
			is_tagged = term_binary(arena, TERM_OR, is_tagged,
			                        term_with(arena, TERM_EQUAL,
			                                  lvalue_tag(scope, lvalue), variant->tag));
	lvalue_require(scope, lvalue, term_with(arena, TERM_XOR, is_tagged, chosen->is_default),
	               "<another variant>");
	move_to(lvalue, lvalue_of_member(scope, lvalue, &chosen->member));
	return true;
}

static const char *spelling(const struct lexical_scope *scope, const struct lvalue *lvalue)
{
	return lvalue->string ? "a string" : type_spelling(scope->pos.arena, lvalue->type);
}

static int refuse_member(const struct lexical_scope *scope, const struct lvalue *whole,
                         const char *name, const struct suggestions *near)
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
			LIST_ADD(scope->pos.arena, &names, member->name);
	if (!suggestions_hint(near, scope->error) && names.count > 0)
		tapline_error_hint(scope->error, "it has %.900s",
		                   text_join(scope->pos.arena, &names, ", "));
	return -1;
}

/* Rust's dot looks through any number of references and smart pointers. */
static void look_through(const struct lexical_scope *scope, const char *name, struct lvalue *lvalue)
{
	struct container container;

	for (int depth = 0; depth < DIE_MAX_DEPTH; depth++) {
		const struct type *type = lvalue->type;
		const struct type *inner = type->is_borrow ? type->target : type;

		if (!(type->is_borrow && inner->is_borrow) &&
		    !(type_as_container(scope->pos.arena, inner, &container) &&
		      container.held_member &&
		      !type_find_member(inner, name, &(struct member){ 0 }, NULL)))
			return;
		if (type->is_borrow)
			move_to(lvalue, lvalue_pointee(scope, lvalue));
		else
			unwrap_pointer(scope, lvalue);
	}
}

static int select_member(const struct lexical_scope *scope, const struct expression *expression,
                         struct lvalue *lvalue)
{
	look_through(scope, expression->name, lvalue);
	/* Rust and Go write a dot for both. */
	bool is_arrow = expression->kind == EXPRESSION_ARROW || lvalue->type->is_borrow;

	if (is_arrow)
		unwrap_pointer(scope, lvalue);
	enum type_kind kind = lvalue->type->kind;
	bool is_pointer = kind == TYPE_POINTER || kind == TYPE_ARRAY;
	const struct type *whole = is_pointer ? lvalue->type->target : lvalue->type;
	struct suggestions near = { .wanted = expression->name };
	struct member member;

	if (whole->kind != TYPE_STRUCT) {
		tapline_error_set(scope->error, EINVAL, "%s has no members, so it has no %s",
		                  spelling(scope, lvalue), expression->name);
		return tapline_fail_hint(scope->error, "cast it: ((struct NAME *)VALUE)->%s",
		                         expression->name);
	}
	if (is_arrow != is_pointer) {
		tapline_error_set(scope->error, EINVAL, "%s is %s", spelling(scope, lvalue),
		                  is_pointer ? "a pointer or array" : "no pointer");
		return tapline_fail_hint(scope->error, "write %s%s", is_pointer ? "->" : ".",
		                         expression->name);
	}
	if (is_pointer)
		move_to(lvalue, kind == TYPE_ARRAY ? lvalue_of_element(lvalue, whole, 0)
		                                   : lvalue_pointee(scope, lvalue));
	if (select_variant(scope, expression->name, lvalue))
		return 0;
	if (!type_find_member(whole, expression->name, &member, &near))
		return refuse_member(scope, lvalue, expression->name, &near);
	move_to(lvalue, lvalue_of_member(scope, lvalue, &member));
	return 0;
}

/* Moves on by a number of elements that may be negative, or known only at the hit. */
static struct lvalue step_over(const struct lexical_scope *scope, const struct lvalue *first,
                               const struct term *index)
{
	struct arena *arena = scope->pos.arena;
	const struct term *size = type_size_at(&scope->pos, first->type);
	bool user;
	const struct term *address = lvalue_address(scope, first, &user);

	if (index->kind == TERM_CONSTANT && (index->number == 0 || address->kind == TERM_MISSING))
		return lvalue_of_element(first, first->type, index->number);
	if (size->kind == TERM_CONSTANT && size->number == 0)
		return unavailable(scope, first->type,
		                   "the size of its elements is not a constant");
	const struct term *distance = term_binary(arena, TERM_MULTIPLY, index, size);

	return lvalue_in_memory(scope, first->type, term_binary(arena, TERM_ADD, address, distance),
	                        user);
}

static int dereference(const struct lexical_scope *scope, const struct term *index,
                       struct lvalue *lvalue)
{
	unwrap_pointer(scope, lvalue);
	const struct type *type = lvalue->type;

	if ((type->kind != TYPE_POINTER && type->kind != TYPE_ARRAY) ||
	    type->target->kind == TYPE_VOID || type->target->kind == TYPE_FUNCTION) {
		tapline_error_set(scope->error, EINVAL, "%s points to nothing that can be read",
		                  spelling(scope, lvalue));
		return tapline_fail_hint(scope->error, "cast it: *(int *)VALUE");
	}
	/* An array of one at the end of a structure is an old way to say "of any length". */
	if (type->has_count && type->count > 1 && index->kind == TERM_CONSTANT &&
	    index->number >= type->count)
		return tapline_fail(scope->error, ERANGE,
		                    "index %" PRId64 " is outside an array of %" PRIu64,
		                    (int64_t)index->number, type->count);
	struct lvalue first = type->kind == TYPE_ARRAY ? lvalue_of_element(lvalue, type->target, 0)
	                                               : lvalue_pointee(scope, lvalue);

	move_to(lvalue, step_over(scope, &first, index));
	return 0;
}

/* Moves an element that is past the end to address 0, so that nothing is read in its place. */
static void keep_within(const struct lexical_scope *scope, const struct term *index,
                        const struct term *length, struct lvalue *element)
{
	struct arena *arena = scope->pos.arena;
	bool user;
	const struct term *address = lvalue_address(scope, element, &user);

	/* Backends neither divide nor compare. */
	if (length->kind == TERM_DIVIDE) {
		index = term_binary(arena, TERM_MULTIPLY, index, length->b);
		length = length->a;
	}
	const struct term *inside =
		term_binary(arena, TERM_AND, term_binary(arena, TERM_SUBTRACT, index, length),
	                    term_with(arena, TERM_XOR, index, UINT64_MAX));

	inside = term_with(arena, TERM_SHIFT_RIGHT_SIGNED, inside, 63);
	if (address->kind != TERM_MISSING && inside->kind != TERM_CONSTANT)
		move_to(element,
		        lvalue_in_memory(scope, element->type,
		                         term_binary(arena, TERM_MASKED, address, inside), user));
}

static int select_element(const struct lexical_scope *scope, const struct expression *expression,
                          struct lvalue *lvalue)
{
	struct lvalue index;

	if (lvalue_of_expression(scope, expression->other, &index) != 0)
		return -1;
	if (index.string || !type_is_integer(index.type))
		return tapline_fail(scope->error, EINVAL, "an index must be an integer, not %s",
		                    spelling(scope, &index));
	const struct term *number = lvalue_read(scope, &index);
	struct container container;

	lvalue_require(scope, lvalue, index.condition, index.otherwise);
	if (lvalue->type->is_borrow &&
	    (lvalue->type->target->kind == TYPE_ARRAY ||
	     type_as_container(scope->pos.arena, lvalue->type->target, &container)))
		move_to(lvalue, lvalue_pointee(scope, lvalue));
	if (!type_as_container(scope->pos.arena, lvalue->type, &container) ||
	    container.kind == CONTAINER_POINTER)
		return dereference(scope, number, lvalue);
	const struct term *length = lvalue_length(scope, lvalue, &container);

	lvalue_require(scope, lvalue, term_binary(scope->pos.arena, TERM_LESS, number, length),
	               "<out of range>");
	move_to(lvalue, lvalue_of_member(scope, lvalue, &container.data));
	if (dereference(scope, number, lvalue) != 0)
		return -1;
	keep_within(scope, number, length, lvalue);
	return 0;
}

static int cast(const struct lexical_scope *scope, const struct expression *expression,
                struct lvalue *lvalue)
{
	const struct type *type = scope_find_type(scope, expression->name);
	enum type_kind from = lvalue->type->kind;
	bool user;

	if (!type)
		return -1;
	for (unsigned i = 0; i < expression->pointer_depth; i++)
		type = type_pointer_to(scope->pos.arena, type,
		                       position_arch(&scope->pos)->word_size);
	if (from == TYPE_STRUCT || from == TYPE_FLOAT ||
	    !(type_is_integer(type) || type->kind == TYPE_POINTER)) {
		tapline_error_set(scope->error, EINVAL, "cannot cast %s to %s",
		                  spelling(scope, lvalue), type_spelling(scope->pos.arena, type));
		return tapline_fail_hint(scope->error,
		                         "cast a pointer to it instead: *(TYPE *)&VALUE");
	}
	if (lvalue->is_raw || (from == TYPE_POINTER && type->kind == TYPE_POINTER)) {
		lvalue->type = type;
		lvalue->is_raw = false;
		return 0;
	}
	const struct term *number = from == TYPE_ARRAY ? lvalue_address(scope, lvalue, &user)
	                                               : lvalue_read(scope, lvalue);

	if (type->kind == TYPE_BOOL)
		number = term_binary(scope->pos.arena, TERM_LESS,
		                     term_constant(scope->pos.arena, 0), number);
	move_to(lvalue, lvalue_of_number(scope, type, number));
	return 0;
}

static int apply(const struct lexical_scope *scope, const struct expression *expression,
                 struct lvalue *lvalue)
{
	struct arena *arena = scope->pos.arena;
	bool user;

	if (lvalue_of_expression(scope, expression->operand, lvalue) != 0)
		return expression->kind == EXPRESSION_MEMBER &&
		                       expression->operand->kind == EXPRESSION_NAME &&
		                       lvalue_in_package(scope, expression->operand->name,
		                                         expression->name, lvalue)
		               ? 0
		               : -1;
	if (lvalue->string)
		return tapline_fail(scope->error, EINVAL, "$comm can only stand by itself");
	switch (expression->kind) {
	case EXPRESSION_INDEX:
		return select_element(scope, expression, lvalue);
	case EXPRESSION_DEREFERENCE:
		return dereference(scope, term_constant(arena, 0), lvalue);
	case EXPRESSION_CAST:
		return cast(scope, expression, lvalue);
	case EXPRESSION_ADDRESS_OF:
		move_to(lvalue,
		        lvalue_of_number(scope,
		                         type_pointer_to(arena, lvalue->type,
		                                         position_arch(&scope->pos)->word_size),
		                         lvalue_address(scope, lvalue, &user)));
		return 0;
	default:
		return select_member(scope, expression, lvalue);
	}
}

static int evaluate(const struct lexical_scope *scope, const struct expression *expression,
                    struct lvalue *lvalue)
{
	switch (expression->kind) {
	case EXPRESSION_NAME:
		return lvalue_of_name(scope, expression, lvalue);
	case EXPRESSION_RETVAL:
		return lvalue_of_result(scope, lvalue);
	case EXPRESSION_SUM:
	case EXPRESSION_DIFFERENCE:
		return lvalue_of_sum(scope, expression, lvalue);
	case EXPRESSION_CONTAINER_OF:
		return lvalue_of_container(scope, expression, lvalue);
	case EXPRESSION_MEMBER:
	case EXPRESSION_ARROW:
	case EXPRESSION_INDEX:
	case EXPRESSION_DEREFERENCE:
	case EXPRESSION_ADDRESS_OF:
	case EXPRESSION_CAST:
		return apply(scope, expression, lvalue);
	default:
		return lvalue_of_fetch(scope, expression, lvalue);
	}
}

int lvalue_of_expression(const struct lexical_scope *scope, const struct expression *expression,
                         struct lvalue *lvalue)
{
	if (evaluate(scope, expression, lvalue) != 0)
		return -1;
	if (!lvalue->string && lvalue->type->is_reference)
		move_to(lvalue, lvalue_pointee(scope, lvalue));
	return 0;
}
