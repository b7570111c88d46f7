/* SPDX-License-Identifier: MIT */
#include "debug/term.h"

#include <tapline/cursor.h>

#include "debug/floats.h"

enum { MAX_WEIGHT = 2000 };

const struct term *term_make(struct arena *arena, struct term parts)
{
	const struct term *operands[] = { parts.a, parts.b, parts.c };

	parts.weight = 1;
	for (size_t i = 0; i < COUNT_OF(operands); i++) {
		bool is_spared =
			parts.kind == TERM_SELECT && i > 0 && operands[3 - i]->kind != TERM_MISSING;

		if (operands[i] && operands[i]->kind == TERM_MISSING && !is_spared)
			return operands[i];
		parts.weight += operands[i] ? operands[i]->weight : 0;
	}
	if (parts.weight > MAX_WEIGHT)
		return term_unavailable(arena, "its expression is too long");
	return arena_copy(arena, &parts, sizeof(parts));
}

const struct term *term_missing(struct arena *arena, enum tapline_status status, const char *reason)
{
	return term_make(arena, (struct term){ TERM_MISSING, .status = status, .reason = reason });
}

const struct term *term_unavailable(struct arena *arena, const char *reason)
{
	return term_missing(arena, TAPLINE_UNAVAILABLE, reason);
}

const struct term *term_optimized_out(struct arena *arena)
{
	return term_missing(arena, TAPLINE_OPTIMIZED_OUT, "it is optimized out here");
}

const struct term *term_constant(struct arena *arena, uint64_t number)
{
	return term_make(arena, (struct term){ TERM_CONSTANT, .number = number });
}

const struct term *term_register(struct arena *arena, uint32_t index)
{
	return term_make(arena, (struct term){ TERM_REGISTER, .number = index });
}

const struct term *term_float_register(struct arena *arena, uint64_t offset)
{
	return term_make(arena, (struct term){ TERM_FLOAT_REGISTER, .number = offset });
}

const struct term *term_select(struct arena *arena, const struct term *test,
                               const struct term *then, const struct term *otherwise)
{
	if (test->kind == TERM_CONSTANT)
		return test->number ? then : otherwise;
	return term_make(arena, (struct term){ TERM_SELECT, .a = test, .b = then, .c = otherwise });
}

const struct term *term_load(struct arena *arena, const struct term *address, uint32_t width,
                             bool user)
{
	return term_make(arena, (struct term){ TERM_LOAD, width, .user = user, .a = address });
}

static bool divide(enum term_kind kind, uint64_t a, uint64_t b, uint64_t *result)
{
	bool wants_quotient = kind == TERM_DIVIDE || kind == TERM_DIVIDE_SIGNED;

	if (b == 0)
		return false;
	if (kind == TERM_DIVIDE || kind == TERM_REMAINDER)
		*result = wants_quotient ? a / b : a % b;
	else if ((int64_t)b == -1) /* the least number would overflow */
		*result = wants_quotient ? -a : 0;
	else
		*result = (uint64_t)(wants_quotient ? (int64_t)a / (int64_t)b
		                                    : (int64_t)a % (int64_t)b);
	return true;
}

static uint64_t compute(enum term_kind kind, uint64_t a, uint64_t b)
{
	switch (kind) {
	case TERM_ADD:
		return a + b;
	case TERM_SUBTRACT:
		return a - b;
	case TERM_MULTIPLY:
		return a * b;
	case TERM_AND:
		return a & b;
	case TERM_OR:
		return a | b;
	case TERM_XOR:
		return a ^ b;
	case TERM_SHIFT_LEFT:
		return b < 64 ? a << b : 0;
	case TERM_SHIFT_RIGHT:
		return b < 64 ? a >> b : 0;
	case TERM_SHIFT_RIGHT_SIGNED:
		return (uint64_t)((int64_t)a >> MIN(b, 63U));
	case TERM_SIGN_EXTEND:
		return (uint64_t)tapline_sign_extend(a, (unsigned)b);
	case TERM_SWAP_BYTES:
		return b > 0 && b <= 8 ? __builtin_bswap64(a) >> (64 - 8 * b) : 0;
	case TERM_EQUAL:
		return a == b;
	case TERM_LESS:
		return a < b;
	default:
		return (int64_t)a < (int64_t)b;
	}
}

bool term_apply(enum term_kind kind, uint64_t a, uint64_t b, uint64_t *result)
{
	if (kind >= TERM_DIVIDE && kind <= TERM_REMAINDER_SIGNED)
		return divide(kind, a, b, result);
	if (kind >= TERM_FLOAT_ADD)
		return float_apply(kind, a, b, result);
	if (kind == TERM_MASKED) {
		*result = a;
		return true;
	}
	if (kind == TERM_SURE_OF_SIGN) {
		*result = a;
		/* A sum may have carried into the next bit. */
		return a >> (b - 1) == 0 || a >> (b + 1) != 0;
	}
	*result = compute(kind, a, b);
	return true;
}

static bool changes_nothing(enum term_kind kind, const struct term *a, uint64_t b)
{
	switch (kind) {
	case TERM_ADD:
	case TERM_OR:
	case TERM_XOR:
	case TERM_SHIFT_LEFT:
	case TERM_SHIFT_RIGHT:
	case TERM_SHIFT_RIGHT_SIGNED:
		return b == 0;
	case TERM_MULTIPLY:
		return b == 1;
	case TERM_SIGN_EXTEND:
		return b >= 64;
	case TERM_AND:
		return tapline_low_bits(~b, a->kind == TERM_LOAD || a->kind == TERM_SLICE
		                                    ? 8 * a->width
		                                    : 64) == 0;
	default:
		return false;
	}
}

const struct term *term_binary(struct arena *arena, enum term_kind kind, const struct term *a,
                               const struct term *b)
{
	uint64_t folded;
	int64_t offset;

	if (a->kind == TERM_CONSTANT && b->kind == TERM_CONSTANT)
		return term_apply(kind, a->number, b->number, &folded)
		               ? term_constant(arena, folded)
		               : term_optimized_out(arena);
	if (a->kind == TERM_CONSTANT && (kind == TERM_ADD || kind == TERM_OR))
		return term_binary(arena, kind, b, a);
	if (b->kind != TERM_CONSTANT)
		return term_make(arena, (struct term){ kind, .a = a, .b = b });
	if (kind == TERM_SUBTRACT)
		return term_with(arena, TERM_ADD, a, -b->number);
	if (changes_nothing(kind, a, b->number))
		return a;
	const struct term *base = term_split_offset(a, &offset);

	if (kind == TERM_ADD && base != a)
		return term_with(arena, TERM_ADD, base, (uint64_t)offset + b->number);
	return term_make(arena, (struct term){ kind, .a = a, .b = b });
}

const struct term *term_with(struct arena *arena, enum term_kind kind, const struct term *a,
                             uint64_t b)
{
	return term_binary(arena, kind, a, term_constant(arena, b));
}

const struct term *term_extend(struct arena *arena, const struct term *term, unsigned bits,
                               bool is_signed)
{
	term = term_low_bits(term, bits);
	return is_signed ? term_with(arena, TERM_SIGN_EXTEND, term, bits)
	                 : term_with(arena, TERM_AND, term, tapline_low_bits(UINT64_MAX, bits));
}

const struct term *term_convert(struct arena *arena, const struct term *term,
                                enum number_format from, enum number_format to)
{
	return from == to ? term : term_with(arena, TERM_FLOAT_CONVERT, term, CONVERSION(from, to));
}

/* Makes the term anew in each case of its operands' choices. */
static const struct term *distribute(struct arena *arena, struct term parts)
{
	const struct term **operand = parts.b && parts.b->kind == TERM_SELECT ? &parts.b : &parts.a;
	const struct term *inner = *operand;

	if (inner->kind == TERM_SELECT) {
		*operand = inner->b;
		const struct term *then = distribute(arena, parts);

		*operand = inner->c;
		return term_select(arena, inner->a, then, distribute(arena, parts));
	}
	if (inner->kind == TERM_INITIAL && term_reads_memory(&parts)) {
		parts.a = inner->a;
		return parts.a ? term_make(arena, parts) : term_constant(arena, 0);
	}
	if (inner->kind == TERM_INITIAL && parts.kind == TERM_ADD) {
		const struct term *sum =
			inner->a ? term_binary(arena, TERM_ADD, inner->a, parts.b) : NULL;

		return term_make(arena, (struct term){ TERM_INITIAL, .a = sum });
	}
	return parts.kind >= TERM_ADD ? term_binary(arena, parts.kind, parts.a, parts.b)
	                              : term_make(arena, parts);
}

const struct term *term_with_choices_first(struct arena *arena, const struct term *term)
{
	struct term parts = *term;

	if (!term_contains(term, TERM_SELECT) || term->kind == TERM_ENTRY)
		return term;
	if (term->kind == TERM_SELECT)
		return term_select(arena, term->a, term_with_choices_first(arena, term->b),
		                   term_with_choices_first(arena, term->c));
	parts.a = term_with_choices_first(arena, term->a);
	parts.b = term->b ? term_with_choices_first(arena, term->b) : NULL;
	return distribute(arena, parts);
}

const struct term *term_split_offset(const struct term *term, int64_t *offset)
{
	bool has_offset = term->kind == TERM_ADD && term->b->kind == TERM_CONSTANT;

	*offset = has_offset ? (int64_t)term->b->number : 0;
	return has_offset ? term->a : term;
}

const struct term *term_low_bits(const struct term *term, unsigned bits)
{
	while (term->b && term->b->kind == TERM_CONSTANT &&
	       ((term->kind == TERM_SIGN_EXTEND && term->b->number >= bits) ||
	        (term->kind == TERM_AND && tapline_low_bits(~term->b->number, bits) == 0)))
		term = term->a;
	return term;
}

bool term_reads_memory(const struct term *term)
{
	return term->kind == TERM_LOAD || term->kind == TERM_BLOCK || term->kind == TERM_STRING;
}

bool term_equal(const struct term *a, const struct term *b)
{
	if (a == b || !a || !b)
		return a == b;
	return a->kind == b->kind && a->width == b->width && a->user == b->user &&
	       a->at_entry == b->at_entry && a->number == b->number && a->object == b->object &&
	       a->status == b->status && term_equal(a->a, b->a) && term_equal(a->b, b->b) &&
	       term_equal(a->c, b->c);
}

bool term_contains(const struct term *term, enum term_kind kind)
{
	return term && (term->kind == kind || term_contains(term->a, kind) ||
	                term_contains(term->b, kind) || term_contains(term->c, kind));
}

bool term_mentions(const struct term *term, const struct term *wanted)
{
	return term && ((term->kind == wanted->kind && term->number == wanted->number) ||
	                term_mentions(term->a, wanted) || term_mentions(term->b, wanted));
}
