/* SPDX-License-Identifier: MIT */
/* The distinct trails of failed calls, each with its first call and a count. */
#ifndef STREAM_WHY_TRAILS_H
#define STREAM_WHY_TRAILS_H

#include "plan/plan.h"
#include "stream/why/threads.h"

struct shown_line {
	const struct tapline_location *location;
	const char *note; /* may be NULL */
};

struct trail {
	uint64_t calls;
	const struct tapline_sample *first; /* a copy of the call's event */
	const struct tapline_location *location;
	const char *label; /* for a result that came with none; may be NULL */
	LIST_OF(struct shown_line) lines;
};

/* A line that ran, with the call on it that returned the error. */
struct mark {
	const struct tapline_location *location;
	const struct inner_call *call;
	uintptr_t loop_length; /* not 0: this many lines, from here, ran more than once */
};

/* Set the first three members, and zero the rest. */
struct trails {
	const struct outline *outline;
	bool whole;
	location_list unarmed; /* lines that can run unseen */

	struct arena arena;
	LIST_OF(struct trail *) distinct;
	struct map by_marks, by_lines;
	LIST_OF(struct mark) marks; /* of the call at hand */
	uint64_t left_out;          /* calls on further trails, beyond the limit */
};

void trails_release(struct trails *trails);
/* The result is NULL for a void function. */
void trails_add(struct trails *trails, const struct tapline_event *call,
                const struct tapline_value *result, const struct footsteps *footsteps);

#endif
