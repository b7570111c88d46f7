/* SPDX-License-Identifier: MIT */
/* C's + and -, and the kernel's container_of(). */
#include <errno.h>

#include "debug/type-dwarf.h"
#include "plan/lvalue.h"

enum { INT_SIZE = 4 };

/* A value as C's operators take it: an integer of at least an int's size, or a pointer. */
struct addend {
	const struct type *type;
	const struct term *number;
	struct lvalue original;
};

static const struct type *promoted(struct arena *arena, const struct lvalue *lvalue)
{
	const struct type *type = lvalue->type;
	uint64_t bits = lvalue->bit_size ? lvalue->bit_size : 8 * type->size;

	return bits < 8 * (uint64_t)INT_SIZE ? type_integer(arena, INT_SIZE, true)
	                                     : type_integer(arena, type->size, type->is_signed);
}

static int evaluate_addend(const struct lexical_scope *scope, const struct expression *expression,
                           struct addend *addend)
{
	struct arena *arena = scope->pos.arena;
	struct lvalue *lvalue = &addend->original;
	bool user;

	if (lvalue_of_expression(scope, expression, lvalue) != 0)
		return -1;
	const struct type *type = lvalue->type;

	if (!lvalue->string && type->kind == TYPE_ARRAY) {
		addend->type =
			type_pointer_to(arena, type->target, position_arch(&scope->pos)->word_size);
		addend->number = lvalue_address(scope, lvalue, &user);
		return 0;
	}
	if (lvalue->string || (type->kind != TYPE_POINTER && !type_is_integer(type)) ||
	    type->size > 8) {
		tapline_error_set(scope->error, EINVAL, "cannot do arithmetic on %s",
		                  lvalue->string ? "a string" : type_spelling(arena, type));
		return tapline_fail_hint(scope->error,
		                         "it takes pointers, and integers of up to 64 bits");
	}
	addend->type = type->kind == TYPE_POINTER ? type : promoted(arena, lvalue);
	addend->number = lvalue_read_as_shown(scope, lvalue);
	if (expression->kind == EXPRESSION_NUMBER &&
	    expression->number == (int32_t)expression->number)
		addend->type = type_integer(arena, INT_SIZE, true);
	return 0;
}

/* As in GNU C, a pointer to void or to code moves by bytes. */
static const struct term *stride_of(const struct lexical_scope *scope, const struct type *pointer)
{
	const struct type *target = pointer->target;
	const struct term *size = type_size_at(&scope->pos, target);

	if (target->kind == TYPE_VOID || target->kind == TYPE_FUNCTION)
		return term_constant(scope->pos.arena, 1);
	if (size->kind == TERM_CONSTANT && size->number == 0)
		return term_unavailable(scope->pos.arena,
		                        "the size of what it points to is not known");
	return size;
}

static struct lvalue of_integers(const struct lexical_scope *scope, enum term_kind operation,
                                 const struct addend *left, const struct addend *right)
{
	const struct type *type = left->type->size > right->type->size ? left->type : right->type;

	if (left->type->size == right->type->size && !left->type->is_signed)
		type = left->type;
	return lvalue_of_number(
		scope, type, term_binary(scope->pos.arena, operation, left->number, right->number));
}

static struct lvalue moved_pointer(const struct lexical_scope *scope, enum term_kind operation,
                                   const struct addend *pointer, const struct addend *count)
{
	struct arena *arena = scope->pos.arena;
	const struct term *distance =
		term_binary(arena, TERM_MULTIPLY, count->number, stride_of(scope, pointer->type));

	return lvalue_of_number(scope, pointer->type,
	                        term_binary(arena, operation, pointer->number, distance));
}

static int of_pointers(const struct lexical_scope *scope, enum term_kind operation,
                       const struct addend *left, const struct addend *right, struct lvalue *lvalue)
{
	struct arena *arena = scope->pos.arena;
	unsigned size = (unsigned)left->type->size;
	const struct term *stride = stride_of(scope, left->type);
	const struct term *bytes = term_binary(arena, operation, left->number, right->number);

	/* Registers and raw fetches have that type, whatever they hold. */
	if (operation == TERM_ADD && right->type->target->kind == TYPE_VOID) {
		*lvalue = moved_pointer(scope, operation, left, right);
		return 0;
	}
	if (operation == TERM_ADD || !term_equal(stride, stride_of(scope, right->type))) {
		tapline_error_set(scope->error, EINVAL, "cannot %s %s and %s",
		                  operation == TERM_ADD ? "add" : "take the difference of",
		                  type_spelling(arena, left->type),
		                  type_spelling(arena, right->type));
		return tapline_fail_hint(scope->error, "cast them, as in (long)VALUE");
	}
	bytes = term_extend(arena, bytes, 8 * size, true);
	*lvalue = lvalue_of_number(scope, type_integer(arena, size, true),
	                           term_binary(arena, TERM_DIVIDE_SIGNED, bytes, stride));
	return 0;
}

int lvalue_of_sum(const struct lexical_scope *scope, const struct expression *sum,
                  struct lvalue *lvalue)
{
	enum term_kind operation = sum->kind == EXPRESSION_SUM ? TERM_ADD : TERM_SUBTRACT;
	struct addend left;
	struct addend right;

	if (evaluate_addend(scope, sum->operand, &left) != 0 ||
	    evaluate_addend(scope, sum->other, &right) != 0)
		return -1;
	if (right.type->kind != TYPE_POINTER) {
		*lvalue = left.type->kind == TYPE_POINTER
		                  ? moved_pointer(scope, operation, &left, &right)
		                  : of_integers(scope, operation, &left, &right);
	} else if (left.type->kind == TYPE_POINTER) {
		if (of_pointers(scope, operation, &left, &right, lvalue) != 0)
			return -1;
	} else if (operation == TERM_ADD) {
		*lvalue = moved_pointer(scope, operation, &right, &left);
	} else {
		tapline_error_set(scope->error, EINVAL, "cannot take a pointer from an integer");
		return tapline_fail_hint(scope->error, "cast it, as in (long)VALUE");
	}
	lvalue_require(scope, lvalue, left.original.condition, left.original.otherwise);
	lvalue_require(scope, lvalue, right.original.condition, right.original.otherwise);
	return 0;
}

/* Each unit describes a type anew, so only what is sure to differ counts. */
static bool may_point_to(const struct type *pointer, const struct type *member)
{
	if (pointer->kind != TYPE_POINTER || pointer->target->kind == TYPE_VOID)
		return true;
	if (member->kind == TYPE_ARRAY && pointer->target->kind != TYPE_ARRAY)
		member = member->target;
	return pointer->target->kind == member->kind &&
	       (type_size(pointer->target) == 0 || type_size(pointer->target) == type_size(member));
}

int lvalue_of_container(const struct lexical_scope *scope, const struct expression *call,
                        struct lvalue *lvalue)
{
	struct arena *arena = scope->pos.arena;
	unsigned word = position_arch(&scope->pos)->word_size;
	struct addend pointer;
	struct lvalue member;
	bool user;

	if (evaluate_addend(scope, call->operand, &pointer) != 0 ||
	    lvalue_of_expression(scope, call->other, &member) != 0)
		return -1;
	const struct term *offset = lvalue_address(scope, &member, &user);

	if (offset->kind != TERM_CONSTANT)
		return tapline_fail(scope->error, EINVAL,
		                    "container_of() needs a member at a fixed place in %s",
		                    call->name);
	if (pointer.type->size < word || !may_point_to(pointer.type, member.type)) {
		tapline_error_set(scope->error, EINVAL,
		                  "container_of() was given %s, but that member of %s is %s",
		                  type_spelling(arena, pointer.original.type), call->name,
		                  type_spelling(arena, member.type));
		return tapline_fail_hint(scope->error,
		                         "give it a pointer to the member, or cast to (void *)");
	}
	*lvalue = lvalue_of_number(scope,
	                           type_pointer_to(arena, scope_find_type(scope, call->name), word),
	                           term_binary(arena, TERM_SUBTRACT, pointer.number, offset));
	lvalue_require(scope, lvalue, pointer.original.condition, pointer.original.otherwise);
	return 0;
}
