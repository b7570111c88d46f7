/* SPDX-License-Identifier: MIT */
/*
 * Builds trees of calls from probes around each call. An analysis names the outermost function, and
 * those to look inside. It gets a tree for each outermost call. One tracker serves one plan.
 */
#ifndef ANALYSIS_CALLS_CALLS_H
#define ANALYSIS_CALLS_CALLS_H

#include "analysis/analysis.h"
#include "analysis/calls/tree.h"

struct call_tree {
	struct call outermost;
	/* Its %call event. If it has not returned, that has the task, and unavailable values. */
	const struct tapline_event *event;
	bool is_chosen;    /* by --where or selects(), if it has returned */
	bool is_inherited; /* from the parent process; it has only the calls since the fork */
	uint64_t omitted;  /* calls for which there was no room */

	/* The rest is private. */
	struct traced_thread *thread;
	struct call_tree *older, *newer; /* of the same thread */
	struct tapline_record record;
	char comm[16];
	size_t size;
	uint64_t first_call_time;
	bool is_dormant; /* it is inherited, and the child has not come back into it */
};

struct call_tracker_options {
	struct callees *callees;
	/* The tree lives until this returns. */
	void (*handle)(void *context, const struct call_tree *tree);
	void *context;
	uint32_t max_depth; /* deeper calls are left out */
};

struct call_tracker *call_tracker_create(const struct call_tracker_options *options);
void call_tracker_destroy(struct call_tracker *tracker);

/* probes.c: planning. `probe` is FUNC%call, which the analysis plans itself. Gives its copies. */
int call_tracker_set_outermost(struct call_tracker *tracker, const struct plan_probe *probe,
                               callee_list *copies, struct tapline_error *error);
/* Its calls will be seen, whenever it is called from a function that is looked inside. */
void call_tracker_look_inside(struct call_tracker *tracker, struct callee *callee);
/* About how many sites that takes. */
size_t call_tracker_cost(struct call_tracker *tracker, struct callee *callee);
/* It will be seen even when it is called from a function that is not looked inside. */
void call_tracker_watch(struct call_tracker *tracker, struct callee *callee);
/* Adds an optional probe. The list must hold the outermost function's. */
void call_tracker_add_probes(struct call_tracker *tracker, probe_list *probes);
void call_tracker_begin(struct call_tracker *tracker, const struct arming *arming);

/* Tracing. It ignores events that are neither its own nor the outermost function's. */
void call_tracker_take(struct call_tracker *tracker, struct symbolizer *symbolizer,
                       const struct tapline_event *event, bool is_chosen);
void call_tracker_note(struct call_tracker *tracker, const struct tapline_record *record);
/* Hands over the trees of the calls that are still under way. */
void call_tracker_end(struct call_tracker *tracker);

/* Whether a %call event, not yet taken, ends an outermost call and not a recursive one. */
bool call_tracker_is_outermost(struct call_tracker *tracker, const struct tapline_event *event);

/* results.c. Absent if the function is void; in hex if its type is not known. */
struct tapline_value call_result(struct callees *callees, struct symbolizer *symbolizer,
                                 const struct call *call, struct arena *arena);
/* A negative errno or an error pointer; in a program, any negative number. */
bool result_is_error(const struct tapline_value *result, bool in_kernel);

#endif
