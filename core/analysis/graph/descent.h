/* SPDX-License-Identifier: MIT */
/* Chooses the functions to look inside, before it is known which of them will run. */
#ifndef ANALYSIS_GRAPH_DESCENT_H
#define ANALYSIS_GRAPH_DESCENT_H

#include "analysis/calls/calls.h"

/* Set the first five members and zero the rest. */
struct descent {
	struct callees *callees;
	struct call_tracker *tracker;
	const struct reporter *reporter;
	uint32_t max_depth;
	bool takes_plumbing; /* locks, allocators and the like, after all else */

	size_t sites;
	size_t left_out; /* functions for which there were no sites left */

	/* The rest is private. */
	struct arena arena;
	struct map candidates;
	LIST_OF(struct candidate *) waiting;
	bool has_pointer_targets, has_callbacks;
};

/* Looks inside these functions, and those under them, for about `budget` more sites. */
void descent_go(struct descent *descent, const callee_list *functions, uint32_t depth,
                size_t budget);
void descent_release(struct descent *descent);
/* Whether a kernel function belongs to the locks, the allocators and the like. */
bool is_plumbing(struct callees *callees, struct callee *callee);

#endif
