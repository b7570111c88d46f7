/* SPDX-License-Identifier: MIT */
/*
 * A return probe replaces a return address with a trampoline's. These are the callers that hits at
 * the functions' entries saw in one thread before that, so that its stacks can be made whole again.
 */
#ifndef STREAM_STACKS_CALLS_H
#define STREAM_STACKS_CALLS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct call {
	uint64_t frame; /* the stack pointer, once it has returned */
	uint64_t function;
	uint64_t return_address;
};

/* A kernel function's callers, for kernels whose chains end at the trampoline. */
struct kernel_call {
	struct kernel_call *next;
	uint64_t function;
	uint32_t caller_count; /* 0 if they are not known for sure */
	uint64_t callers[];
};

/* A zeroed one is empty and ready. */
struct calls {
	struct call *items; /* the outermost first */
	size_t count, capacity;
	struct kernel_call *in_kernel; /* the latest of each function */
	uint64_t losses_seen;
};

void calls_release(struct calls *calls);
void calls_copy(struct calls *calls, const struct calls *original);
/* Calls as deep as this one, or deeper, have ended. */
void calls_begin(struct calls *calls, const struct call *call);
/* The call that returns to exactly this frame, or NULL. */
const struct call *calls_at(const struct calls *calls, uint64_t frame);
/* The innermost call of a function that returns to this frame or above it, or NULL. */
const struct call *calls_above(const struct calls *calls, uint64_t frame, uint64_t function);

/* Replaces the function's last call. The caller fills in `callers`. */
struct kernel_call *calls_begin_in_kernel(struct calls *calls, uint64_t function,
                                          uint32_t caller_count);
const struct kernel_call *calls_in_kernel(const struct calls *calls, uint64_t function);

#endif
