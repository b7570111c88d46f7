/* SPDX-License-Identifier: MIT */
/* What a step may see: the copy of a stack, and the files that are mapped. */
#ifndef STREAM_STACKS_VIEW_H
#define STREAM_STACKS_VIEW_H

#include "stream/stacks/backtrace.h"

struct stack_copy {
	uint64_t start;
	const unsigned char *bytes;
	uint32_t length;
};

struct view {
	struct tapline_walk walk;
	const struct hit *hit;
	const struct tapline_arch *arch;
	struct stack_copy stack;
	uint64_t address; /* of the frame being stepped, without mode bits */
	struct landmark *landmark;
	bool read_failed;
	bool beyond_copy; /* a read has failed above the copy of the stack */
};

void view_open(struct view *view, const struct hit *hit, const struct tapline_arch *arch,
               struct tapline_registers *registers, struct stack_copy stack);

/* The landmark of a return address, or NULL if no code is mapped there. */
struct landmark *return_landmark(const struct hit *hit, const struct tapline_arch *arch,
                                 uint64_t address);
/* Whether a call, a signal handler or a probed function can return there. */
bool can_return_to(const struct hit *hit, struct landmark *landmark);

#endif
