/* SPDX-License-Identifier: MIT */
/* The distinct trails of failed calls, each with its first call and a count. */
#ifndef ANALYSIS_WHY_TRAILS_H
#define ANALYSIS_WHY_TRAILS_H

#include "analysis/why/marks.h"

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

/* Set the first three members, and zero the rest. */
struct trails {
	const struct outline *outline;
	bool whole;
	number_list unarmed; /* lines that can run unseen */

	struct arena arena;
	LIST_OF(struct trail *) distinct;
	struct map by_marks, by_lines;
	mark_list marks;   /* of the call at hand */
	bool is_failure;   /* likewise */
	uint64_t left_out; /* calls on further trails, beyond the limit */
};

void trails_release(struct trails *trails);
/* The result is NULL for a void function. Only a result that is a failure is blamed on a line. */
void trails_add(struct trails *trails, const struct tapline_event *call,
                const struct tapline_value *result, bool is_failure, const struct steps *steps);

#endif
