/* SPDX-License-Identifier: MIT */
/* Finds, among the lines that a failed call ran, the deciding test and the callee at fault. */
#ifndef STREAM_WHY_BLAME_H
#define STREAM_WHY_BLAME_H

#include "plan/plan.h"
#include "stream/why/outline.h"
#include "stream/why/statement.h"

struct trail_line {
	uint32_t line;
	/* The last call on this line that returned what the function did; else NULL. */
	const struct inner_call *call;
	location_list unseen; /* the lines right after it that have no probe */

	/* Set by blame_trail(). */
	const char *note;
	uint32_t last_line; /* of a deciding test that takes several; else 0 */
};

struct failed_call {
	const struct listing *listing;
	const struct outline *outline;
	const char *result; /* as people read it: -EINVAL, NULL */
	bool is_errno;      /* a callee is unlikely to return the same by chance */
	struct trail_line *lines;
	size_t line_count;
};

/* Adds the notes. Returns how many lines lead to the failure; the rest only clean up. */
size_t blame_trail(struct arena *arena, const struct failed_call *call);

#endif
