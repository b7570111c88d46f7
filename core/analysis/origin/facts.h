/* SPDX-License-Identifier: MIT */
/*
 * What is known of a routine's values at one instruction, on some of the paths that lead there. It
 * is just enough to follow an error: constants, which cells hold the same value, and what the tests
 * on the way have shown of its sign.
 */
#ifndef ANALYSIS_ORIGIN_FACTS_H
#define ANALYSIS_ORIGIN_FACTS_H

#include "analysis/origin/routines.h"

/* Sets of these say what a number can be. */
enum sign { SIGN_ERRNO = 1, SIGN_ZERO = 2, SIGN_POSITIVE = 4, SIGN_NEGATIVE = 8, SIGN_ANY = 15 };
enum { SIGN_COUNT = 4, MAX_FACTS = 20 };

enum fact_kind { FACT_SIGNS, FACT_CONSTANT, FACT_ADDRESS /* in the frame */ };

struct fact {
	int64_t number;
	uint8_t cell;
	uint8_t kind; /* enum fact_kind */
	uint8_t signs;
	uint8_t copy;     /* cells with the same number here, unless it is 0, hold one value */
	uint8_t observed; /* it holds in this call, but the code does not make it so */
	uint8_t unused[3];
};

/* It has no padding, so equal ones are equal bytes once they have been tidied. */
struct facts {
	int64_t compared_with;
	uint16_t flags;                 /* the states that they can be in */
	uint16_t flags_for[SIGN_COUNT]; /* those that each sign of the compared value gives */
	uint8_t compared;               /* that value's `copy`; or 0 */
	uint8_t compared_width;         /* in bytes; it only keeps unlike comparisons apart */
	uint8_t flags_observed;
	uint8_t count;
	uint8_t unused[2];
	struct fact items[MAX_FACTS];
};

#define NO_FACTS ((struct facts){ .flags = UINT16_MAX })
#define ANY_VALUE ((struct fact){ .signs = SIGN_ANY })

static inline size_t facts_size(const struct facts *facts)
{
	return offsetof(struct facts, items) + facts->count * sizeof(*facts->items);
}

struct fact fact_constant(int64_t number, bool observed);
/* Of an int, if the upper half is clear. */
int64_t fact_number(struct fact fact);
bool fact_may_be(struct fact fact, int64_t number);
/* What holds of both. It counts as observed. */
struct fact fact_join(struct fact a, struct fact b);

struct fact facts_get(const struct facts *facts, uint32_t cell);
void facts_set(struct facts *facts, uint32_t cell, struct fact fact);
/* The cell that a datum stands for, also through a pointer into the frame; or TAPLINE_NONE. */
int32_t facts_cell_of(const struct facts *facts, const struct routine *routine,
                      const struct tapline_datum *datum);
/* The register in which a call gets a pointer to the variable around a slot; or TAPLINE_NONE. */
int32_t facts_pointer_to(const struct facts *facts, const struct routine *routine, uint32_t cell);

/* These return false for a contradiction. */
/* Runs an instruction's own effects, given whether its condition holds. */
bool facts_run(struct facts *facts, const struct op *op, bool holds);
bool facts_observe(struct facts *facts, uint32_t cell, uint64_t number);
bool facts_observe_flags(struct facts *facts, uint32_t state);

void facts_return_from_call(struct facts *facts, const struct routine *routine, struct fact result);
/* After a fault, any register that was clear may hold the error. */
void facts_fault(struct facts *facts);
void facts_forget_observed(struct facts *facts);
/* Keeps only these cells, and puts the rest in a standard form. */
void facts_tidy(struct facts *facts, uint64_t cells);

#endif
