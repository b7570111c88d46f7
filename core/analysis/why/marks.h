/* SPDX-License-Identifier: MIT */
/*
 * Condenses the steps of one call: each callee's result goes to its line, and loops are folded.
 */
#ifndef ANALYSIS_WHY_MARKS_H
#define ANALYSIS_WHY_MARKS_H

#include <tapline/event.h>

#include "analysis/why/threads.h"

/* A line that ran, with the last calls on it that returned the result, and something else. */
struct mark {
	const struct tapline_location *location;
	const struct inner_call *agreeing, *differing;
	uintptr_t loop_length; /* not 0: this many lines, from here, ran more than once */
};

typedef LIST_OF(struct mark) mark_list;

/* A result is NULL for a void function. */
int64_t result_number(const struct tapline_value *result);
bool result_is_errno(const struct tapline_value *result);
bool result_is_number(const struct tapline_value *result);

/* Replaces what the list held. */
void marks_make(struct arena *arena, mark_list *marks, const struct steps *steps,
                const struct tapline_value *result);

#endif
