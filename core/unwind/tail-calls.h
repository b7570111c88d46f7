/* SPDX-License-Identifier: MIT */
/*
 * A function that ends by jumping to another leaves nothing on the stack. Where the debuginfo
 * allows just one way from what a frame called to the frame above it, this finds those between.
 */
#ifndef UNWIND_TAIL_CALLS_H
#define UNWIND_TAIL_CALLS_H

#include "unwind/backtrace.h"

#define MAX_TAIL_CALLS 8

struct tail_calls {
	const struct pc_info *callee;
	uint32_t count;
	/* The innermost first; each in the object of the caller or the callee. */
	struct pc_info *jumps;
};

/* Never NULL. `known` keeps the answers, by caller and callee. */
const struct tail_calls *tail_calls_between(struct pc_cache *cache, struct map *known,
                                            struct pc_info *caller, const struct pc_info *callee);

#endif
