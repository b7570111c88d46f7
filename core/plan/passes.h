/* SPDX-License-Identifier: MIT */
/*
 * One pass through a line, or one call of an inlined function, can run over many rows of the line
 * table. This finds the rows at which passes begin.
 */
#ifndef PLAN_PASSES_H
#define PLAN_PASSES_H

#include "plan/flow.h"

enum pass_start {
	NEVER_BEGINS,
	ALWAYS_BEGINS,
	SOMETIMES_BEGINS, /* it depends on the way there, which guards watch */
};

struct pass_row {
	struct row *row;
	bool is_own;         /* else it belongs to something else, and ends a pass or may */
	bool precedes_label; /* only control that falls into its address passes it */
	enum pass_start begins;
};

typedef LIST_OF(struct pass_row) pass_row_list;

/* A hidden site. Once one that `suppresses` is hit, the next guarded hit is not reported. */
struct guard {
	uint64_t address;
	bool suppresses; /* else it undoes that */
};

typedef LIST_OF(struct guard) guard_list;

enum pass_rule {
	/* Marks are statements' true beginnings: any other mark ends a pass. */
	PASS_ENDS_AT_OTHER,
	/* Marks interleave: a pass ends when a loop around an own mark and another goes round. */
	PASS_ENDS_WITH_TURN,
	/* Likewise, but the loop must be around the pass's beginning, or closed by another. */
	PASS_ENDS_WITH_OUTER_TURN,
};

/* Marks are in the order of their rows. Sets whether each begins a pass. */
guard_list find_passes(struct flow *flow, pass_row_list *marks, enum pass_rule rule);
/* Suppresses the hit at the edge's end when control comes along it. */
void guard_edge(struct flow *flow, guard_list *guards, const struct edge *edge);

#endif
