/* SPDX-License-Identifier: MIT */
#include "analysis/origin/facts.h"

#include <string.h>
#include <tapline/cursor.h>

#include "base/errno-names.h"

static enum sign sign_of(int64_t number)
{
	return number > 0                  ? SIGN_POSITIVE
	       : number == 0               ? SIGN_ZERO
	       : is_negative_errno(number) ? SIGN_ERRNO
	                                   : SIGN_NEGATIVE;
}

int64_t fact_number(struct fact fact)
{
	return (uint64_t)fact.number >> 32 ? fact.number : (int32_t)fact.number;
}

struct fact fact_constant(int64_t number, bool observed)
{
	struct fact fact = { number, .kind = FACT_CONSTANT, .observed = observed };

	fact.signs = (uint8_t)sign_of(fact_number(fact));
	return fact;
}

bool fact_may_be(struct fact fact, int64_t number)
{
	if (fact.kind == FACT_SIGNS)
		return fact.signs & sign_of(number);
	return fact.kind == FACT_CONSTANT && fact_number(fact) == number;
}

struct fact fact_join(struct fact a, struct fact b)
{
	if (a.kind == FACT_CONSTANT && b.kind == FACT_CONSTANT && a.number == b.number)
		return fact_constant(a.number, true);
	uint8_t signs = a.signs | b.signs;

	/* A pointer that is not NULL may look positive or negative, and so may a large int. */
	return (struct fact){ .signs = signs, .observed = signs != SIGN_ANY };
}

struct fact facts_get(const struct facts *facts, uint32_t cell)
{
	for (unsigned i = 0; i < facts->count; i++)
		if (facts->items[i].cell == cell)
			return facts->items[i];
	return ANY_VALUE;
}

static bool says_nothing(struct fact fact)
{
	return fact.kind == FACT_SIGNS && fact.signs == SIGN_ANY && !fact.copy;
}

/* They are kept in the order of their cells. Without room, it is only forgotten. */
void facts_set(struct facts *facts, uint32_t cell, struct fact fact)
{
	struct fact *at = facts->items, *end = at + facts->count;

	while (at < end && at->cell < cell)
		at++;
	bool exists = at < end && at->cell == cell;

	fact.cell = (uint8_t)cell;
	if (exists && says_nothing(fact)) {
		memmove(at, at + 1, (size_t)(end - at - 1) * sizeof(*at));
		facts->count--;
	} else if (exists) {
		*at = fact;
	} else if (!says_nothing(fact) && facts->count < MAX_FACTS) {
		memmove(at + 1, at, (size_t)(end - at) * sizeof(*at));
		*at = fact;
		facts->count++;
	}
}

int32_t facts_cell_of(const struct facts *facts, const struct routine *routine,
                      const struct tapline_datum *datum)
{
	if (datum->kind == TAPLINE_DATUM_REGISTER)
		return datum->base;
	if (datum->kind != TAPLINE_DATUM_MEMORY || datum->base == TAPLINE_NONE)
		return TAPLINE_NONE;
	struct fact base = facts_get(facts, (uint32_t)datum->base);

	for (uint32_t cell = CELL_OUT; base.kind == FACT_ADDRESS && cell < routine->cell_count;
	     cell++)
		if (routine->slots[cell].offset == base.number + datum->number)
			return (int32_t)cell;
	return TAPLINE_NONE;
}

int32_t facts_pointer_to(const struct facts *facts, const struct routine *routine, uint32_t cell)
{
	enum { LARGEST_STRUCTURE = 4096 };
	const struct frame_slot *slot = &routine->slots[cell];

	for (uint32_t i = 0; cell >= CELL_OUT && i < routine->argument_count; i++) {
		struct fact argument = facts_get(facts, routine->arguments[i]);

		if (argument.kind == FACT_ADDRESS && argument.number <= slot->offset &&
		    argument.number >= slot->owner - (cell == CELL_OUT ? LARGEST_STRUCTURE : 0) &&
		    slot->owner)
			return (int32_t)routine->arguments[i];
	}
	return TAPLINE_NONE;
}

/* So that its copies, and the flags, can refer to it. */
static struct fact read_datum(struct facts *facts, const struct routine *routine,
                              const struct tapline_datum *datum)
{
	int32_t cell = facts_cell_of(facts, routine, datum);

	if (datum->kind == TAPLINE_DATUM_CONSTANT)
		return fact_constant(datum->number, false);
	if (datum->kind == DATUM_FRAME_ADDRESS)
		return (struct fact){ datum->number, .kind = FACT_ADDRESS,
			              .signs = SIGN_POSITIVE | SIGN_NEGATIVE };
	if (cell == TAPLINE_NONE)
		return ANY_VALUE;
	struct fact fact = facts_get(facts, (uint32_t)cell);

	if (fact.kind != FACT_SIGNS || fact.copy)
		return fact;
	fact.copy = facts->compared;
	for (unsigned i = 0; i < facts->count; i++)
		fact.copy = MAX(fact.copy, facts->items[i].copy);
	fact.copy++;
	facts_set(facts, (uint32_t)cell, fact);
	return fact;
}

static uint16_t flags_of_comparison(int64_t a, int64_t b, unsigned bits)
{
	int64_t left = tapline_sign_extend((uint64_t)a, bits);
	int64_t right = tapline_sign_extend((uint64_t)b, bits);
	bool is_negative = tapline_sign_extend((uint64_t)left - (uint64_t)right, bits) < 0;

	return (uint16_t)(1U << ((is_negative ? TAPLINE_FLAG_NEGATIVE : 0) |
	                         (left == right ? TAPLINE_FLAG_ZERO : 0) |
	                         ((uint64_t)left >= (uint64_t)right ? TAPLINE_FLAG_CARRY : 0) |
	                         (is_negative != (left < right) ? TAPLINE_FLAG_OVERFLOW : 0)));
}

/* Machines differ in what a test leaves in the carry. */
static uint16_t flags_of_test(int64_t result, unsigned bits)
{
	uint16_t with_carry = flags_of_comparison(result, 0, bits);

	return with_carry | with_carry >> TAPLINE_FLAG_CARRY;
}

/* The ends of a sign's range, and the constant's neighbours, give all the flags that it can. */
static uint16_t flags_for_sign(unsigned index, int64_t constant, unsigned bits, bool is_second)
{
	int64_t largest = (int64_t)tapline_low_bits(UINT64_MAX, bits - 1);
	const int64_t ranges[SIGN_COUNT][2] = { { -LAST_ERROR_NUMBER, -1 },
		                                { 0, 0 },
		                                { 1, largest },
		                                { -largest - 1, -LAST_ERROR_NUMBER - 1 } };
	const int64_t *range = ranges[index];
	uint64_t near = (uint64_t)tapline_sign_extend((uint64_t)constant, bits);
	const int64_t samples[] = { range[0], range[1], (int64_t)(near - 1), (int64_t)near,
		                    (int64_t)(near + 1) };
	uint16_t flags = 0;

	for (size_t i = 0; i < COUNT_OF(samples); i++)
		if (samples[i] >= range[0] && samples[i] <= range[1])
			flags |= is_second ? flags_of_comparison(constant, samples[i], bits)
			                   : flags_of_comparison(samples[i], constant, bits);
	return flags;
}

static void forget_flags(struct facts *facts)
{
	memset(facts, 0, offsetof(struct facts, count));
	facts->flags = UINT16_MAX;
}

static void compare(struct facts *facts, const struct tapline_effect *effect, struct fact a,
                    struct fact b)
{
	bool is_test = effect->kind == TAPLINE_EFFECT_TEST;
	unsigned bits = 8U * effect->width;

	forget_flags(facts);
	if (a.kind == FACT_CONSTANT && b.kind == FACT_CONSTANT) {
		facts->flags = is_test ? flags_of_test(a.number & b.number, bits)
		                       : flags_of_comparison(a.number, b.number, bits);
		facts->flags_observed = a.observed || b.observed;
		return;
	}
	/* A bool is tested by its low byte, or its low bit. */
	bool is_same = is_test && a.kind == b.kind &&
	               (a.kind == FACT_ADDRESS || (a.copy && a.copy == b.copy));
	bool is_second = !is_test && a.kind == FACT_CONSTANT;
	struct fact value = is_second ? b : a;
	struct fact other = is_same ? fact_constant(0, false) : is_second ? a : b;

	if ((is_test && !is_same) || other.kind != FACT_CONSTANT || other.observed ||
	    (bits < 32 && (other.number || is_second)))
		return;
	facts->flags = 0;
	for (unsigned i = 0; i < SIGN_COUNT; i++) {
		uint16_t flags = flags_for_sign(i, other.number, MAX(bits, 32U), is_second);

		if (bits < 32 && 1U << i != SIGN_ZERO)
			flags = flags_of_comparison(1, 0, bits) | flags_of_comparison(-1, 0, bits);
		facts->flags_for[i] = is_test ? flags | flags >> TAPLINE_FLAG_CARRY : flags;
		facts->flags |= value.signs & 1U << i ? facts->flags_for[i] : 0;
	}
	facts->compared = value.copy;
	facts->compared_width = effect->width;
	facts->compared_with = (int64_t)tapline_low_bits((uint64_t)other.number, bits);
	facts->flags_observed = value.observed;
}

static void replace_copies(struct facts *facts, uint8_t copy, struct fact fact)
{
	for (unsigned i = 0; copy && i < facts->count; i++) {
		if (facts->items[i].copy != copy)
			continue;
		fact.cell = facts->items[i].cell;
		facts->items[i] = fact;
	}
}

static bool assume(struct facts *facts, uint16_t condition)
{
	uint8_t signs = 0;

	facts->flags &= condition;
	if (!facts->flags || !facts->compared)
		return facts->flags != 0;
	for (unsigned i = 0; i < SIGN_COUNT; i++)
		signs |= facts->flags_for[i] & facts->flags ? 1U << i : 0;
	for (unsigned i = 0; i < facts->count; i++)
		if (facts->items[i].copy == facts->compared)
			facts->items[i].signs &= signs;
	if (!(facts->flags & ~TAPLINE_WHEN_ZERO))
		replace_copies(facts, facts->compared, fact_constant(facts->compared_with, false));
	return true;
}

static struct fact moved(const struct tapline_effect *effect, struct fact from)
{
	unsigned bits = 8U * effect->source_width;
	bool is_signed = effect->kind == TAPLINE_EFFECT_EXTEND;
	uint64_t number = is_signed ? (uint64_t)tapline_sign_extend((uint64_t)from.number, bits)
	                            : tapline_low_bits((uint64_t)from.number, bits);

	if (from.kind == FACT_CONSTANT)
		return fact_constant((int64_t)tapline_low_bits(number, 8U * effect->width),
		                     from.observed);
	if (bits >= 32)
		return from;
	return (struct fact){ .signs = is_signed ? SIGN_ANY : SIGN_ZERO | SIGN_POSITIVE };
}

static struct fact computed(const struct tapline_effect *effect, struct fact a, struct fact b)
{
	static const enum term_kind terms[] = {
		[TAPLINE_EFFECT_ADD] = TERM_ADD, [TAPLINE_EFFECT_SUBTRACT] = TERM_SUBTRACT,
		[TAPLINE_EFFECT_AND] = TERM_AND, [TAPLINE_EFFECT_OR] = TERM_OR,
		[TAPLINE_EFFECT_XOR] = TERM_XOR,
	};
	uint64_t number = 0;

	if (effect->kind == TAPLINE_EFFECT_ADD && a.kind == FACT_ADDRESS &&
	    b.kind == FACT_CONSTANT && effect->to.base != effect->a.base) {
		a.number += b.number;
		return a;
	}
	if (effect->kind == TAPLINE_EFFECT_SUBTRACT && a.kind == FACT_CONSTANT && a.number == 0 &&
	    b.kind == FACT_SIGNS)
		return (struct fact){ .signs = b.signs & SIGN_ZERO ? SIGN_ANY
			                                           : SIGN_ANY & ~SIGN_ZERO,
			              .observed = b.observed };
	/* The shortest ways to load -1, which is -EPERM, and 0. */
	if (b.kind == FACT_CONSTANT && !b.observed &&
	    ((effect->kind == TAPLINE_EFFECT_OR && b.number == -1) ||
	     (effect->kind == TAPLINE_EFFECT_AND && b.number == 0)))
		a = b;
	if (a.kind != FACT_CONSTANT || b.kind != FACT_CONSTANT)
		return ANY_VALUE;
	term_apply(terms[effect->kind], (uint64_t)a.number, (uint64_t)b.number, &number);
	struct fact result = fact_constant((int64_t)tapline_low_bits(number, 8U * effect->width),
	                                   a.observed || b.observed);

	/* Or a loop would be followed turn by turn. */
	if (effect->kind <= TAPLINE_EFFECT_SUBTRACT && !(result.signs & (SIGN_ERRNO | SIGN_ZERO)) &&
	    effect->to.base == effect->a.base)
		return ANY_VALUE;
	return result;
}

static void run_effect(struct facts *facts, const struct routine *routine,
                       const struct tapline_effect *effect)
{
	int32_t cell = facts_cell_of(facts, routine, &effect->to);
	struct fact a = read_datum(facts, routine, &effect->a);
	struct fact b = read_datum(facts, routine, &effect->b);

	if (effect->kind >= TAPLINE_EFFECT_COMPARE)
		compare(facts, effect, a, b);
	else if (cell != TAPLINE_NONE)
		facts_set(facts, (uint32_t)cell,
		          effect->kind <= TAPLINE_EFFECT_EXTEND ? moved(effect, a)
		                                                : computed(effect, a, b));
}

bool facts_run(struct facts *facts, const struct op *op, bool holds)
{
	uint16_t condition = !op->condition ? UINT16_MAX
	                     : holds        ? op->condition
	                                    : (uint16_t)~op->condition;

	if (op->has_own_test) {
		struct facts before = *facts;

		run_effect(facts, op->routine, op->effects);
		bool is_possible = assume(facts, condition);
		bool is_confused = facts->compared && facts->compared == before.compared;

		memcpy(facts, &before, offsetof(struct facts, count));
		facts->compared = is_confused ? 0 : facts->compared;
		return is_possible;
	}
	if (op->condition && !assume(facts, condition))
		return false;
	for (uint32_t i = 0; i < op->effect_count; i++)
		if (op->effects[i].when != (holds ? TAPLINE_IF_FALSE : TAPLINE_IF_TRUE))
			run_effect(facts, op->routine, &op->effects[i]);
	return true;
}

bool facts_observe(struct facts *facts, uint32_t cell, uint64_t number)
{
	struct fact known = facts_get(facts, cell), seen = fact_constant((int64_t)number, true);

	/* Of a bool, only the low byte is sure to have been followed. */
	if (known.kind == FACT_CONSTANT && !known.observed)
		return (uint8_t)known.number == (uint8_t)number;
	if (known.kind == FACT_ADDRESS)
		return true;
	bool fits =
		known.observed ||
		(known.signs & (seen.signs | sign_of((int32_t)number) | sign_of((int64_t)number)));

	replace_copies(facts, known.copy, seen);
	facts_set(facts, cell, seen);
	return fits;
}

bool facts_observe_flags(struct facts *facts, uint32_t state)
{
	/* Compilers test no more of them than the instruction that set them is described as. */
	bool fits = facts->flags_observed ||
	            (facts->flags &
	             (state & TAPLINE_FLAG_ZERO ? TAPLINE_WHEN_ZERO : ~TAPLINE_WHEN_ZERO));

	if (!(facts->flags & 1U << state))
		forget_flags(facts);
	facts->flags = (uint16_t)(1U << state);
	facts->flags_observed = true;
	return fits;
}

void facts_return_from_call(struct facts *facts, const struct routine *routine, struct fact result)
{
	uint64_t lost = 0;

	for (unsigned i = 0; i < facts->count; i++) {
		struct fact fact = facts->items[i];

		/* A compiler that knows the callee may leave an error in any register. */
		if (fact.cell < CELL_FLAGS
		            ? !(routine->preserved & CELL_BIT(fact.cell)) &&
		                      fact.signs != SIGN_ERRNO
		            : facts_pointer_to(facts, routine, fact.cell) != TAPLINE_NONE)
			lost |= CELL_BIT(fact.cell);
	}
	facts_tidy(facts, ~(lost | CELL_BIT(CELL_FLAGS)));
	facts_set(facts, routine->result, result);
}

void facts_fault(struct facts *facts)
{
	for (unsigned i = facts->count; i-- > 0;)
		if (facts->items[i].cell < CELL_FLAGS && facts->items[i].signs == SIGN_ZERO)
			facts_set(facts, facts->items[i].cell, ANY_VALUE);
}

void facts_forget_observed(struct facts *facts)
{
	for (unsigned i = facts->count; i-- > 0;)
		if (facts->items[i].observed)
			facts_set(facts, facts->items[i].cell,
			          (struct fact){ .signs = SIGN_ANY, .copy = facts->items[i].copy });
	if (facts->flags_observed)
		forget_flags(facts);
}

void facts_tidy(struct facts *facts, uint64_t cells)
{
	uint8_t uses[2 * MAX_FACTS + TAPLINE_MAX_EFFECTS * 2] = { 0 },
							   numbers[sizeof(uses)] = { 0 };
	uint8_t kept = 0, next = 0;

	if (!(cells & CELL_BIT(CELL_FLAGS)))
		forget_flags(facts);
	uses[facts->compared]++;
	for (unsigned i = 0; i < facts->count; i++)
		uses[facts->items[i].copy] += (cells & CELL_BIT(facts->items[i].cell)) != 0;
	for (unsigned i = 0; i < facts->count; i++) {
		struct fact fact = facts->items[i];

		if (!(cells & CELL_BIT(fact.cell)))
			continue;
		if (fact.copy && uses[fact.copy] > 1 && !numbers[fact.copy])
			numbers[fact.copy] = ++next;
		fact.copy = numbers[fact.copy];
		if (!says_nothing(fact))
			facts->items[kept++] = fact;
	}
	facts->count = kept;
	facts->compared = numbers[facts->compared];
}
