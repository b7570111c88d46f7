/* SPDX-License-Identifier: MIT */
/* A walk by frame pointers skips the caller of a function that has set up no frame. */
#ifndef STREAM_STACKS_SKIPPED_H
#define STREAM_STACKS_SKIPPED_H

#include "stream/stacks/backtrace.h"

/*
 * `next` is the return address that the walk found after `callee`. Gives the frame between them,
 * with no landmark if there is none. False unless direct calls lead from the one to the other.
 */
bool skipped_caller(const struct hit *hit, const struct backtrace_entry *callee, uint64_t next,
                    struct backtrace_entry *skipped);

#endif
