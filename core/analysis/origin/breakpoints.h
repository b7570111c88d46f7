/* SPDX-License-Identifier: MIT */
/*
 * Checkpoints in notrace functions, such as the bodies of many system calls and all of lib/. The
 * kernel allows no probe there, but x86 allows breakpoints. There are so few that each run spreads
 * them over the tests that are still in question.
 */
#ifndef ANALYSIS_ORIGIN_BREAKPOINTS_H
#define ANALYSIS_ORIGIN_BREAKPOINTS_H

#include "analysis/analysis.h"
#include "analysis/origin/findings.h"

enum { MOST_BREAKPOINTS = 4 };

/* A zeroed one has none. */
struct breakpoints {
	op_list suspects; /* those that no run has cleared, by address */
	struct planned_breakpoint {
		struct checkpoint checkpoint;
		const char *event;
		const struct tapline_event_type *type; /* NULL unless it is armed */
	} items[MOST_BREAKPOINTS];
	size_t count;
	bool are_refused;
};

/* Chooses those of the next run. Returns whether that could show more. */
bool breakpoints_choose(struct breakpoints *breakpoints, struct arena *arena,
                        const struct findings *findings);
/* Adds those that the backend has armed to the coverage. */
void breakpoints_begin(struct breakpoints *breakpoints, const struct tapline_trace *trace,
                       struct coverage *coverage);
/* False unless the event is a hit of one. */
bool breakpoints_observe(const struct breakpoints *breakpoints, const struct tapline_event *event,
                         struct observation *seen);

#endif
