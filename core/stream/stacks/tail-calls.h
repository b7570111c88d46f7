/* SPDX-License-Identifier: MIT */
/*
 * A function that ends by jumping to another leaves nothing on the stack. Where the debuginfo
 * allows just one way from what a frame called to the frame above it, this finds those between.
 */
#ifndef STREAM_STACKS_TAIL_CALLS_H
#define STREAM_STACKS_TAIL_CALLS_H

#include "stream/stacks/landmarks.h"

#define MOST_TAIL_CALLS 8

struct tail_calls {
	const struct landmark *callee;
	uint32_t count;
	struct landmark
		*jumps; /* the innermost first; each in the object of the caller or the callee */
};

/* Never NULL. */
const struct tail_calls *tail_calls_between(struct landmarks *landmarks, struct landmark *caller,
                                            const struct landmark *callee);

#endif
