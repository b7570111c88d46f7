/* SPDX-License-Identifier: MIT */
/* What the outputs that add up stacks share: weighing events, and merging them into a call tree. */
#ifndef COMMON_PROFILE_H
#define COMMON_PROFILE_H

#include "common/calltree.h"
#include "common/writer.h"

struct profile {
	const struct tapline_host *host;
	const struct tapline_trace *trace;
	const char *weight; /* the trace's; for nested calls, their time */
	struct writer out;
	struct call_node root;
	uint64_t events;      /* in the tree */
	uint64_t unweighed;   /* left out, since their weight was not a count */
	uint64_t head_weight; /* of the last failure: the lines of its trail weigh as much */
	struct writer name;

	/* The last nested call and those around it, by depth. */
	struct open_call {
		struct call_node *node;
		uint64_t own_weight; /* what its inner calls have left of it */
		bool is_weighed;
	} * calls;
	size_t call_count, call_capacity;
};

/* These serve as an output's callbacks, with a profile as its instance. */
int profile_create(const struct tapline_host *host, void **instance, struct tapline_error *error);
void profile_destroy(void *instance);
int profile_begin(void *instance, const struct tapline_trace *trace, struct tapline_error *error);
/* Adds the path: event (if the trace has several), process name, frames from the outermost in. */
int profile_record(void *instance, const struct tapline_record *record,
                   struct tapline_error *error);
/* Warns of events that were left out, and flushes. */
int profile_finish(struct profile *profile, struct tapline_error *error);

/* For outputs that build other paths. Each step passes a NULL parent on: memory has run out. */

/* How many it stands for. */
static inline uint64_t profile_repeats(const struct tapline_event *event)
{
	return event->repeats ? event->repeats : 1;
}

struct call_node *profile_heading(struct call_node *parent, const char *name);
struct call_node *profile_event_heading(struct profile *profile, struct call_node *parent,
                                        const struct tapline_event_type *type);
/* The innermost function that is not inlined, with its object. */
struct call_node *profile_symbol(struct profile *profile, struct call_node *parent,
                                 const struct tapline_event *event);
struct call_node *profile_frames(struct profile *profile, struct call_node *parent,
                                 const struct tapline_event *event, bool outermost_first);

/* Builds an event's path from those steps, and returns its leaf. */
typedef struct call_node *profile_path(struct profile *profile, const struct tapline_event *event);
/* As profile_record(), with another path. An inner call goes below its caller instead. */
int profile_add(struct profile *profile, const struct tapline_record *record, profile_path *path,
                struct tapline_error *error);

#endif
