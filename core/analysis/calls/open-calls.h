/* SPDX-License-Identifier: MIT */
/* The calls that are under way in a thread, by their frames, and how they end. */
#ifndef ANALYSIS_CALLS_OPEN_CALLS_H
#define ANALYSIS_CALLS_OPEN_CALLS_H

#include "analysis/calls/tracker.h"

struct traced_thread {
	int32_t tid;
	struct map calls;            /* by frame: the innermost, of those that share one */
	struct call *current;        /* the last that was seen to run */
	struct call_tree *trees;     /* the latest first */
	struct call_tree *returning; /* its %call event comes next */
};

/* The thread may be NULL. */
struct call *call_in_frame(const struct traced_thread *thread, uint64_t frame);
bool shares_frame_with_parent(const struct call *call);
struct call *innermost_below(struct call *call);
/* Ends an inner call that has none under way, and may free it. */
void close_call(struct call *call, enum call_end end);
void close_below(struct call *outer, enum call_end end);
/* Gives the tree to the analysis, and frees it. The event is NULL if it has not returned. */
void hand_over(struct call_tracker *tracker, struct call_tree *tree,
               const struct tapline_event *event, enum call_end end);
/* A call is known to be over, though it was not seen to return. So are those in its frame. */
void abandon(struct call_tracker *tracker, struct call *call);

#endif
