/* SPDX-License-Identifier: MIT */
/* For arch plugins: builds the description of an instruction's effects. */
#ifndef COMMON_EFFECTS_H
#define COMMON_EFFECTS_H

#include <tapline/arch.h>

#define UNKNOWN_OPERAND ((struct tapline_datum){ TAPLINE_DATUM_UNKNOWN, TAPLINE_NONE, 0 })

enum {
	WHEN_LESS = TAPLINE_WHEN_NEGATIVE ^ TAPLINE_WHEN_OVERFLOW,
	WHEN_ABOVE = TAPLINE_WHEN_CARRY & ~TAPLINE_WHEN_ZERO,
	WHEN_GREATER = 0xffff & ~(WHEN_LESS | TAPLINE_WHEN_ZERO),
};

static inline struct tapline_datum constant_operand(int64_t number)
{
	return (struct tapline_datum){ TAPLINE_DATUM_CONSTANT, TAPLINE_NONE, number };
}

static inline struct tapline_datum register_operand(uint32_t index)
{
	return (struct tapline_datum){ TAPLINE_DATUM_REGISTER, (int32_t)index, 0 };
}

static inline struct tapline_datum memory_operand(int32_t base, int64_t offset)
{
	return (struct tapline_datum){ TAPLINE_DATUM_MEMORY, base, offset };
}

static inline struct tapline_effect *add_effect(struct tapline_effects *effects,
                                                enum tapline_effect_kind kind, unsigned width,
                                                struct tapline_datum to, struct tapline_datum a,
                                                struct tapline_datum b)
{
	struct tapline_effect *effect = &effects->items[effects->count++];

	*effect = (struct tapline_effect){
		(uint8_t)kind, TAPLINE_ALWAYS, (uint8_t)width, (uint8_t)width, to, a, b
	};
	return effect;
}

static inline struct tapline_effect *add_move(struct tapline_effects *effects, unsigned width,
                                              struct tapline_datum to, struct tapline_datum from)
{
	return add_effect(effects, TAPLINE_EFFECT_MOVE, width, to, from, UNKNOWN_OPERAND);
}

/* A move of the low `bytes`. */
static inline void add_widening(struct tapline_effects *effects, unsigned width,
                                struct tapline_datum to, struct tapline_datum from, unsigned bytes,
                                bool is_signed)
{
	add_effect(effects, is_signed ? TAPLINE_EFFECT_EXTEND : TAPLINE_EFFECT_MOVE, width, to,
	           from, UNKNOWN_OPERAND)
		->source_width = (uint8_t)bytes;
}

static inline struct tapline_effect *add_comparison(struct tapline_effects *effects, unsigned width,
                                                    struct tapline_datum a, struct tapline_datum b)
{
	return add_effect(effects, TAPLINE_EFFECT_COMPARE, width, UNKNOWN_OPERAND, a, b);
}

static inline void add_test(struct tapline_effects *effects, unsigned width, struct tapline_datum a,
                            struct tapline_datum b)
{
	add_effect(effects, TAPLINE_EFFECT_TEST, width, UNKNOWN_OPERAND, a, b);
}

static inline void add_offset(struct tapline_effects *effects, unsigned width, uint32_t index,
                              int64_t offset)
{
	add_effect(effects, TAPLINE_EFFECT_ADD, width, register_operand(index),
	           register_operand(index), constant_operand(offset));
}

/* Sets the flags, in a way that is not described. */
static inline struct tapline_effect *add_unknown_flags(struct tapline_effects *effects)
{
	return add_comparison(effects, 4, UNKNOWN_OPERAND, UNKNOWN_OPERAND);
}

#endif
