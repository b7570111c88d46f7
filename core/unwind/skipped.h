/* SPDX-License-Identifier: MIT */
/* A walk by frame pointers skips the caller of a function that has set up no frame. */
#ifndef UNWIND_SKIPPED_H
#define UNWIND_SKIPPED_H

#include "unwind/backtrace.h"

/*
 * `next` is the return address that the walk found after `callee`. Gives the frame between them,
 * with no pc if there is none. False unless direct calls lead from the one to the other.
 */
bool skipped_caller(const struct unwind_input *input, const struct backtrace_entry *callee,
                    uint64_t next, struct backtrace_entry *skipped);

#endif
