/* SPDX-License-Identifier: MIT */
/* The probes that would tell a failure's possible origins apart, and what their hits mean. */
#ifndef ANALYSIS_ORIGIN_WATCH_H
#define ANALYSIS_ORIGIN_WATCH_H

#include "analysis/origin/breakpoints.h"

/* A value that a test's source mentions. */
struct wanted_value {
	const struct op *test;
	const char *expression;
	const char *function; /* whose names those are */
};

struct watched {
	enum observation_kind kind;
	struct code_address entry;
	struct checkpoint checkpoint;
};

/* Set the first two members and zero the rest. It only grows, from one run to the next. */
struct watch {
	struct routines *routines;
	bool may_break; /* use the debug registers, which a debugger may want */
	struct arena arena;
	code_point_list points;
	LIST_OF(struct watched *) meanings; /* one for each point */
	LIST_OF(struct wanted_value *) values;
	struct map chosen; /* by kind, and op or callee */
	struct breakpoints breakpoints;

	/* Of the run at hand. */
	size_t first_probe;
	struct map by_type;
	struct coverage coverage;
};

void watch_release(struct watch *watch);

void watch_entry(struct watch *watch, struct callee *callee);
/* Returns whether another run could show more. */
bool watch_findings(struct watch *watch, const struct findings *findings);

void watch_add_probes(struct watch *watch, probe_list *probes);
/* Finds the coverage. The arming may be NULL. */
void watch_begin(struct watch *watch, const struct arming *arming,
                 const struct tapline_trace *trace);
/* NULL unless the event is a hit of one of the points; or of a probe for a value. */
const struct watched *watch_meaning(const struct watch *watch, const struct tapline_event *event);
const struct wanted_value *watch_value(const struct watch *watch,
                                       const struct tapline_event *event);

#endif
