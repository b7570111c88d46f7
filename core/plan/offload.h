/* SPDX-License-Identifier: MIT */
/* What a backend that evaluates expressions can take over from the host, at each site of a plan. */
#ifndef PLAN_OFFLOAD_H
#define PLAN_OFFLOAD_H

#include <tapline/expression.h>

#include "plan/plan.h"

struct site_offload {
	/* The report that all its hits go to, if dropping one changes nothing else; or NULL. */
	const struct plan_action *report;
	/* Each of these may be NULL. */
	const struct tapline_condition *condition;
	const struct tapline_expression *filter;
	const struct tapline_aggregation *aggregation;
	const struct tapline_pairing *pairing;
};

struct offload {
	struct arena *arena;
	const struct plan *plan;
	struct site_offload *sites; /* one for each of the plan's */
};

/* Finds the reports. A return has one only if the backend could pair it with its entry. */
struct offload offload_begin(struct arena *arena, const struct plan *plan);
/* Once the filters and aggregations are set: pairs the calls that have either. */
void offload_pair_calls(struct offload *offload);

const struct tapline_expression *expression_make(struct arena *arena,
                                                 struct tapline_expression parts);
const struct tapline_expression *expression_constant(struct arena *arena, uint64_t number);
const struct tapline_expression *expression_with(struct arena *arena, enum tapline_opcode opcode,
                                                 const struct tapline_expression *left,
                                                 uint64_t right);
const struct tapline_expression *
expression_sign_extend(struct arena *arena, const struct tapline_expression *number, unsigned bits);

/* These give NULL if no expression can say it. */
const struct tapline_expression *expression_of_term(const struct offload *offload,
                                                    const struct term *term);
const struct tapline_expression *expression_of_string(const struct offload *offload,
                                                      const struct term *term);
/* Of a report's string, or of its integer, with the sign of that. */
const struct tapline_expression *expression_of_field(const struct offload *offload,
                                                     const struct plan_action *report, int field);

#endif
