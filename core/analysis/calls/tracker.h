/* SPDX-License-Identifier: MIT */
/* What the files behind calls.h share. */
#ifndef ANALYSIS_CALLS_TRACKER_H
#define ANALYSIS_CALLS_TRACKER_H

#include "analysis/calls/calls.h"

/* What is probed of one function. */
struct probed_function {
	struct callee *callee;
	bool is_outermost;
	bool is_inside;  /* its call instructions are */
	bool is_watched; /* its entry and its return are */
	bool is_blind;   /* it can take no probes, so the functions that it calls are watched */
	bool is_partial; /* some call in it cannot be seen */
};

enum hook_kind { HOOK_ENTRY, HOOK_BEFORE, HOOK_AFTER, HOOK_RETURN };

/* What a hit of a code point means. */
struct hook {
	enum hook_kind kind;
	struct probed_function *function;
	const struct call_instruction *instruction;
	/* Of the two around one call: the distance to the other in the list, or 0. */
	int partner;
	bool is_armed;
};

struct call_tracker {
	struct call_tracker_options options;
	struct arena arena;
	LIST_OF(struct probed_function *) functions;
	struct map functions_by_callee;
	LIST_OF(struct hook) hooks;
	code_point_list points; /* one for each hook */

	const struct probe_spec *outermost_spec;
	struct object *object;
	size_t call_probe, hook_probe; /* positions in the plan */
	const struct tapline_event_type *call_type, *hook_type;
	const struct tapline_value **unseen_values; /* of a call that has not returned */

	struct map threads;
	uint64_t trusted_from;
};

static inline struct probed_function *probed_function_of(const struct call_tracker *tracker,
                                                         const struct callee *callee)
{
	return map_get(&tracker->functions_by_callee, (uintptr_t)callee, 0);
}

static inline bool hook_has_armed_partner(const struct hook *hook)
{
	return hook->partner && hook[hook->partner].is_armed;
}

#endif
