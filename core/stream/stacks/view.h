/* SPDX-License-Identifier: MIT */
/* What a step may see of a program: the copy of its stack, and the files that it has mapped. */
#ifndef STREAM_STACKS_VIEW_H
#define STREAM_STACKS_VIEW_H

#include "stream/stacks/backtrace.h"

struct view {
	struct tapline_walk walk;
	const struct hit *hit;
	const struct tapline_arch *arch;
	uint64_t stack_start;
	uint64_t address; /* of the frame being stepped, without mode bits */
	struct landmark *landmark;
	bool beyond_copy; /* a read has failed above the copy of the stack */
};

void view_open(struct view *view, const struct hit *hit, const struct tapline_arch *arch,
               struct tapline_registers *registers, uint64_t stack_start);

/* The landmark of a return address, or NULL if no code is mapped there. */
struct landmark *return_landmark(const struct hit *hit, const struct tapline_arch *arch,
                                 uint64_t address);
/* Whether a call, a signal handler or a probed function can return there. */
bool can_return_to(const struct hit *hit, struct landmark *landmark);

#endif
