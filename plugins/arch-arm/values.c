/* SPDX-License-Identifier: MIT */
/* What the common integer instructions of ARM and A64 do with values. Thumb is not described. */
#include "arch-arm/arm.h"
#include "common/effects.h"

/* Each is followed by its opposite. */
static uint16_t condition_of(uint32_t code)
{
	static const uint16_t conditions[] = {
		TAPLINE_WHEN_ZERO,     TAPLINE_WHEN_CARRY, TAPLINE_WHEN_NEGATIVE,
		TAPLINE_WHEN_OVERFLOW, WHEN_ABOVE,         (uint16_t)~WHEN_LESS,
		WHEN_GREATER
	};

	if (code >= 14)
		return 0;
	return (uint16_t)(code & 1 ? ~conditions[code >> 1] : conditions[code >> 1]);
}

uint32_t arm_flag_state(uint64_t flags)
{
	return bit_field((uint32_t)flags, 28, 4);
}

static struct tapline_datum inverted(struct tapline_datum operand, int64_t plus)
{
	return operand.kind == TAPLINE_DATUM_CONSTANT ? constant_operand(~operand.number + plus)
	                                              : UNKNOWN_OPERAND;
}

/* Of an addition or a subtraction. Adding 0 carries otherwise than subtracting it. */
static void set_flags(struct tapline_effects *effects, unsigned width, bool subtracts,
                      struct tapline_datum a, struct tapline_datum b)
{
	add_comparison(effects, width, a,
	               subtracts  ? b
	               : b.number ? inverted(b, 1)
	                          : UNKNOWN_OPERAND);
}

/* The flags are set first, as the result may replace an operand. */
static void add_sum(struct tapline_effects *effects, unsigned width, bool subtracts,
                    bool sets_flags, struct tapline_datum to, struct tapline_datum a,
                    struct tapline_datum b)
{
	if (sets_flags)
		set_flags(effects, width, subtracts, a, b);
	if (to.kind != TAPLINE_DATUM_REGISTER)
		return;
	if (b.kind == TAPLINE_DATUM_CONSTANT && b.number == 0)
		add_move(effects, width, to, a);
	else
		add_effect(effects, subtracts ? TAPLINE_EFFECT_SUBTRACT : TAPLINE_EFFECT_ADD, width,
		           to, a, b);
}

/* 32-bit ARM */

static struct tapline_datum arm_register(uint32_t word, unsigned lowest)
{
	uint32_t index = bit_field(word, lowest, 4);

	return index == ARM_PC ? UNKNOWN_OPERAND : register_operand(index);
}

static struct tapline_datum second_operand(uint32_t word)
{
	if (bit_field(word, 25, 1))
		return constant_operand((int32_t)arm_constant_of(word));
	return bit_field(word, 4, 8) ? UNKNOWN_OPERAND : arm_register(word, 0);
}

static void describe_data(uint32_t word, struct tapline_effects *effects)
{
	enum { AND, EOR, SUB, RSB, ADD, TST = 8, TEQ, CMP, CMN, ORR, MOV, BIC, MVN };
	struct tapline_datum to = arm_register(word, 12), a = arm_register(word, 16);
	struct tapline_datum b = second_operand(word);
	uint32_t operation = bit_field(word, 21, 4);
	bool sets_flags = bit_field(word, 20, 1);

	switch (operation) {
	case SUB:
	case ADD:
		add_sum(effects, 4, operation == SUB, sets_flags, to, a, b);
		return;
	case RSB:
		add_sum(effects, 4, true, sets_flags, to, b, a);
		return;
	case CMP:
	case CMN:
		set_flags(effects, 4, operation == CMP, a, b);
		return;
	case TST:
		add_test(effects, 4, a, b);
		return;
	case TEQ:
		add_unknown_flags(effects);
		return;
	case MOV:
		add_move(effects, 4, to, b);
		break;
	case MVN:
		add_move(effects, 4, to, inverted(b, 0));
		break;
	case AND:
	case BIC:
		add_effect(effects, TAPLINE_EFFECT_AND, 4, to, a,
		           operation == BIC ? inverted(b, 0) : b);
		break;
	case EOR:
	case ORR:
		add_effect(effects, operation == EOR ? TAPLINE_EFFECT_XOR : TAPLINE_EFFECT_OR, 4,
		           to, a, b);
		break;
	default: /* with the carry */
		add_move(effects, 4, to, UNKNOWN_OPERAND);
		if (sets_flags)
			add_unknown_flags(effects);
		return;
	}
	if (sets_flags)
		add_test(effects, 4, to, to);
}

/* Of `count` registers in a row. `offset` is negative if it is in a register. */
static void describe_transfer(uint32_t word, struct tapline_effects *effects, bool loads,
                              unsigned bytes, unsigned count, int64_t offset)
{
	uint32_t base = bit_field(word, 16, 4), first = bit_field(word, 12, 4);
	bool is_before = bit_field(word, 24, 1), is_known = offset >= 0 && base != ARM_PC;

	offset = bit_field(word, 23, 1) ? offset : -offset;
	for (unsigned i = 0; i < count; i++) {
		/* The base may be among them. */
		unsigned half = count == 2 && first == base ? 1 - i : i;
		struct tapline_datum value = arm_register((first + half) << 12, 12);
		struct tapline_datum memory =
			is_known ? memory_operand((int32_t)base,
		                                  (is_before ? offset : 0) + 4 * (int64_t)half)
				 : memory_operand(TAPLINE_NONE, 0);

		if (loads)
			add_widening(effects, 4, value, memory, bytes, false);
		else
			add_move(effects, bytes, memory, value);
	}
	if (is_before && !bit_field(word, 21, 1))
		return;
	if (is_known)
		add_offset(effects, 4, base, offset);
	else
		add_move(effects, 4, arm_register(word, 16), UNKNOWN_OPERAND);
}

static void describe_multiple(uint32_t word, struct tapline_effects *effects)
{
	int32_t base = (int32_t)bit_field(word, 16, 4);
	int64_t size = 4 * (int64_t)__builtin_popcount(word & 0xffff);
	bool is_up = bit_field(word, 23, 1), is_before = bit_field(word, 24, 1);
	int64_t offset = (is_up ? 0 : -size) + (is_up == is_before ? 4 : 0);

	for (uint32_t index = 0; index < ARM_PC; index++) {
		if (!bit_field(word, index, 1))
			continue;
		if (bit_field(word, 20, 1))
			add_move(effects, 4, register_operand(index), memory_operand(base, offset));
		else
			add_move(effects, 4, memory_operand(base, offset), register_operand(index));
		offset += 4;
	}
	if (bit_field(word, 21, 1))
		add_offset(effects, 4, (uint32_t)base, is_up ? size : -size);
}

/* Halfwords, signed bytes and pairs. */
static void describe_odd_transfer(uint32_t word, struct tapline_effects *effects)
{
	uint32_t form = bit_field(word, 5, 2);
	bool loads = bit_field(word, 20, 1);
	int64_t offset =
		bit_field(word, 22, 1) ? (int64_t)(bit_field(word, 8, 4) << 4 | (word & 15)) : -1;

	if (loads || form == 1)
		describe_transfer(word, effects, loads, form == 2 ? 1 : 2, 1, offset);
	else
		describe_transfer(word, effects, form == 2, 4, 2, offset);
	if (loads && form != 1)
		effects->items[0].kind = TAPLINE_EFFECT_EXTEND;
}

static void describe_arm(uint32_t word, struct tapline_effects *effects)
{
	struct tapline_datum to = arm_register(word, 12);
	bool is_special = (word & 0x01900000) == 0x01000000;

	if ((word & 0x0ff00000) == 0x03000000) { /* movw */
		add_move(effects, 4, to,
		         constant_operand(bit_field(word, 16, 4) << 12 | (word & 0xfff)));
	} else if ((word & 0x0ff00000) == 0x03400000) { /* movt, which only follows a movw */
		add_effect(effects, TAPLINE_EFFECT_OR, 4, to, to,
		           constant_operand(
				   (int32_t)(bit_field(word, 16, 4) << 28 | (word & 0xfff) << 16)));
	} else if ((word & 0x0f900ff0) == 0x01900f90) { /* ldrex */
		add_move(effects, 4, to, memory_operand((int32_t)bit_field(word, 16, 4), 0));
	} else if ((word & 0x0f0000f0) == 0x00000090) { /* products */
		add_move(effects, 4, arm_register(word, 16), UNKNOWN_OPERAND);
		if (bit_field(word, 23, 1))
			add_move(effects, 4, to, UNKNOWN_OPERAND);
	} else if ((word & 0x0e000090) == 0x00000090 && (word & 0x60)) {
		describe_odd_transfer(word, effects);
	} else if (bit_field(word, 26, 2) == 0 && !is_special && (word & 0x02000090) != 0x90) {
		describe_data(word, effects);
	} else if (bit_field(word, 26, 2) == 1 && (word & 0x02000010) != 0x02000010) {
		describe_transfer(word, effects, bit_field(word, 20, 1),
		                  bit_field(word, 22, 1) ? 1 : 4, 1,
		                  bit_field(word, 25, 1) ? -1 : (int64_t)(word & 0xfff));
	} else if (bit_field(word, 25, 3) == 4) {
		describe_multiple(word, effects);
	} else if (bit_field(word, 25, 3) != 5 && (word & 0x0f100010) != 0x0e000010) {
		/* Neither a branch nor mcr. The rest write the usual register, or name pc there. */
		add_move(effects, 4, to, UNKNOWN_OPERAND);
	}
}

bool arm_describe_values(const struct tapline_code *code, struct tapline_effects *effects)
{
	uint32_t word = word_at(code, 0);

	if (arm_is_thumb(code))
		return false;
	effects->condition = condition_of(word >> 28);
	if (word >> 28 != 15)
		describe_arm(word, effects);
	for (uint32_t i = 0; effects->condition && i < effects->count; i++)
		effects->items[i].when = TAPLINE_IF_TRUE;
	return true;
}

/* A64 */

/* Where 31 is the zero register. Writing to that constant does nothing. */
static struct tapline_datum general(uint32_t word, unsigned lowest)
{
	uint32_t index = bit_field(word, lowest, 5);

	return index == ARM64_SP ? constant_operand(0) : register_operand(index);
}

static struct tapline_datum general_or_sp(uint32_t word, unsigned lowest)
{
	return register_operand(bit_field(word, lowest, 5));
}

/* A run of ones, rotated within an element that is then repeated. */
static int64_t bit_pattern(uint32_t word)
{
	uint32_t ones = bit_field(word, 10, 6), size = 64;

	if (!bit_field(word, 22, 1))
		for (size = 32; size > 2 && (ones & size); size /= 2)
			continue;
	uint32_t turn = bit_field(word, 16, 6) & (size - 1);
	uint64_t element = tapline_low_bits(UINT64_MAX, (ones & (size - 1)) + 1);

	if (turn)
		element = tapline_low_bits(element >> turn | element << (size - turn), size);
	for (; size < 64; size *= 2)
		element |= element << size;
	return (int64_t)element;
}

static void describe_logic(uint32_t word, struct tapline_effects *effects, unsigned width,
                           struct tapline_datum to, struct tapline_datum b)
{
	static const enum tapline_effect_kind kinds[] = { TAPLINE_EFFECT_AND, TAPLINE_EFFECT_OR,
		                                          TAPLINE_EFFECT_XOR, TAPLINE_EFFECT_AND };
	uint32_t operation = bit_field(word, 29, 2);
	struct tapline_datum a = general(word, 5);

	if (operation == 3)
		add_test(effects, width, a, b);
	if (operation == 1 && a.kind == TAPLINE_DATUM_CONSTANT)
		add_move(effects, width, to, b);
	else
		add_effect(effects, kinds[operation], width, operation == 3 ? general(word, 0) : to,
		           a, b);
}

static void describe_wide_move(uint32_t word, struct tapline_effects *effects, unsigned width)
{
	struct tapline_datum to = general(word, 0);
	unsigned shift = 16 * bit_field(word, 21, 2);
	uint64_t part = (uint64_t)bit_field(word, 5, 16) << shift;

	if (bit_field(word, 29, 2) != 3) {
		add_move(effects, width, to,
		         constant_operand((int64_t)(bit_field(word, 30, 1) ? part : ~part)));
		return;
	}
	add_effect(effects, TAPLINE_EFFECT_AND, width, to, to,
	           constant_operand((int64_t) ~(UINT64_C(0xffff) << shift)));
	add_effect(effects, TAPLINE_EFFECT_OR, width, to, to, constant_operand((int64_t)part));
}

static void describe_selection(uint32_t word, struct tapline_effects *effects, unsigned width)
{
	struct tapline_datum to = general(word, 0), other = general(word, 16);
	bool inverts = bit_field(word, 30, 1), adds = bit_field(word, 10, 1);

	effects->condition = condition_of(bit_field(word, 12, 4));
	add_move(effects, width, to, general(word, 5))->when = TAPLINE_IF_TRUE;
	if (inverts)
		add_effect(effects, TAPLINE_EFFECT_SUBTRACT, width, to, constant_operand(adds - 1),
		           other);
	else
		add_sum(effects, width, false, false, to, other, constant_operand(adds));
	effects->items[effects->count - 1].when = TAPLINE_IF_FALSE;
}

static void describe_a64_transfer(uint32_t word, struct tapline_effects *effects)
{
	bool is_pair = (word & 0x38000000) == 0x28000000, is_scaled = bit_field(word, 24, 1);
	unsigned bytes = is_pair ? 4U << (word >> 31) : 1U << (word >> 30);
	uint32_t form = bit_field(word, 22, is_pair ? 1 : 2);
	uint32_t indexing = is_pair     ? bit_field(word, 23, 2)
	                    : is_scaled ? 0
	                                : bit_field(word, 10, 2);
	bool is_indexed = !is_pair && !is_scaled && bit_field(word, 21, 1);
	int64_t offset = is_pair     ? tapline_sign_extend(bit_field(word, 15, 7), 7) * bytes
	                 : is_scaled ? (int64_t)bit_field(word, 10, 12) * bytes
	                             : tapline_sign_extend(bit_field(word, 12, 9), 9);
	int32_t base = is_indexed ? TAPLINE_NONE : (int32_t)bit_field(word, 5, 5);

	for (unsigned i = 0; i <= is_pair; i++) {
		/* The base may be among them. */
		unsigned half = is_pair && general(word, 0).base == base ? 1 - i : i;
		struct tapline_datum value = general(word, half ? 10 : 0);
		struct tapline_datum memory =
			memory_operand(base, (indexing == 1 ? 0 : offset) + (int64_t)half * bytes);

		if (form == 0)
			add_move(effects, bytes, memory, value);
		else if (bytes < 8 || form == 1) /* no prefetch */
			add_widening(effects, form == 3 ? 4 : 8, value, memory, bytes,
			             form > 1 || (is_pair && bit_field(word, 30, 1)));
	}
	if (!is_indexed && (indexing & 1))
		add_offset(effects, 8, (uint32_t)base, offset);
}

static bool describe_a64_branch(uint32_t word, struct tapline_effects *effects, unsigned width)
{
	if ((word & 0xff000010) == 0x54000000)
		effects->condition = condition_of(word & 15);
	if ((word & 0x7c000000) != 0x34000000)
		return (word & 0xfff00000) != 0xd5300000; /* mrs writes a register */
	uint32_t bit = (word >> 31) << 5 | bit_field(word, 19, 5);
	bool is_sign = bit_field(word, 25, 1) && bit == 8 * width - 1;
	struct tapline_datum tested = general(word, 0);

	effects->has_own_test = true;
	effects->condition = condition_of((is_sign ? 5 : 0) ^ bit_field(word, 24, 1));
	add_test(effects, width, tested,
	         is_sign || !bit_field(word, 25, 1)
	                 ? tested
	                 : constant_operand((int64_t)(UINT64_C(1) << bit)));
	return true;
}

static bool describe_a64_data(uint32_t word, struct tapline_effects *effects, unsigned width)
{
	bool subtracts = bit_field(word, 30, 1), sets_flags = bit_field(word, 29, 1);
	struct tapline_datum to = general(word, 0), a = general(word, 5);
	struct tapline_datum b = bit_field(word, 10, 6) ? UNKNOWN_OPERAND : general(word, 16);
	uint32_t kept = bit_field(word, 10, 6) + 1;

	if ((word & 0x1f800000) == 0x11000000) {
		add_sum(effects, width, subtracts, sets_flags,
		        sets_flags ? to : general_or_sp(word, 0), general_or_sp(word, 5),
		        constant_operand(bit_field(word, 10, 12) << 12 * bit_field(word, 22, 1)));
	} else if ((word & 0x1f000000) == 0x0b000000) {
		add_sum(effects, width, subtracts, sets_flags, to, a,
		        bit_field(word, 21, 1) ? UNKNOWN_OPERAND : b);
	} else if ((word & 0x1f800000) == 0x12000000) {
		describe_logic(word, effects, width, general_or_sp(word, 0),
		               constant_operand(bit_pattern(word)));
	} else if ((word & 0x1f000000) == 0x0a000000) {
		describe_logic(word, effects, width, to,
		               bit_field(word, 21, 1) ? inverted(b, 0) : b);
	} else if ((word & 0x1f800000) == 0x12800000) {
		describe_wide_move(word, effects, width);
	} else if ((word & 0x3fbf0000) == 0x13000000 && (kept == 8 || kept == 16 || kept == 32)) {
		add_widening(effects, width, to, a, kept / 8, !subtracts);
	} else if ((word & 0x3fe00800) == 0x1a800000) {
		describe_selection(word, effects, width);
	} else if ((word & 0x3fe00410) == 0x3a400000) { /* ccmp, ccmn */
		effects->condition = condition_of(bit_field(word, 12, 4));
		set_flags(effects, width, subtracts, a,
		          bit_field(word, 11, 1) ? constant_operand(bit_field(word, 16, 5))
		                                 : general(word, 16));
		effects->items[0].when = TAPLINE_IF_TRUE;
		add_unknown_flags(effects)->when = TAPLINE_IF_FALSE;
	} else if ((word & 0x3fe00000) == 0x3a000000) { /* adcs, sbcs */
		return false;
	} else {
		add_move(effects, width, to, UNKNOWN_OPERAND);
	}
	return true;
}

bool arm64_describe_values(const struct tapline_code *code, struct tapline_effects *effects)
{
	uint32_t word = word_at(code, 0);
	unsigned width = word >> 31 ? 8 : 4;

	if (bit_field(word, 26, 3) == 4 || bit_field(word, 25, 3) == 5)
		return describe_a64_data(word, effects, width);
	if (bit_field(word, 26, 3) == 5) {
		if (!describe_a64_branch(word, effects, width))
			add_move(effects, 8, general(word, 0), UNKNOWN_OPERAND);
	} else if ((word & 0x3f000000) == 0x08000000) { /* exclusive, or ordered */
		if (bit_field(word, 22, 1))
			add_widening(effects, 8, general(word, 0),
			             memory_operand((int32_t)bit_field(word, 5, 5), 0),
			             1U << (word >> 30), false);
		else
			add_move(effects, 8, general(word, 16), UNKNOWN_OPERAND);
	} else if ((word & 0x3f200c00) == 0x38200000) { /* atomic */
		add_move(effects, 8, general(word, 0), memory_operand(TAPLINE_NONE, 0));
	} else if ((word & 0x2e000000) == 0x28000000) {
		describe_a64_transfer(word, effects);
	} else {
		return false;
	}
	return true;
}
