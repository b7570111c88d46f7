/* SPDX-License-Identifier: MIT */
/*
 * A return probe replaces a return address with a trampoline's. These are the callers that hits at
 * the functions' entries saw in one thread before that, so that its stacks can be made whole again.
 */
#ifndef STREAM_STACKS_CALLERS_H
#define STREAM_STACKS_CALLERS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct open_call {
	uint64_t frame; /* the stack pointer, once it has returned */
	uint64_t function;
	uint64_t return_address;
};

/* A kernel function's callers, for kernels whose chains end at the trampoline. */
struct kernel_call {
	struct kernel_call *next;
	uint64_t function;
	uint32_t caller_count; /* 0 if they are not known for sure */
	bool cut;
	uint64_t addresses[];
};

/* A zeroed one is empty and ready. */
struct callers {
	struct open_call *items; /* the outermost first */
	size_t count, capacity;
	struct kernel_call *in_kernel; /* the latest of each function */
	uint64_t losses_seen;
};

void callers_release(struct callers *callers);
void callers_copy(struct callers *callers, const struct callers *original);
/* Calls as deep as this one, or deeper, have ended. */
void callers_begin(struct callers *callers, const struct open_call *call);
/* The call that returns to exactly this frame, or NULL. */
const struct open_call *callers_at(const struct callers *callers, uint64_t frame);
/* The innermost call of a function that returns to this frame or above it, or NULL. */
const struct open_call *callers_above(const struct callers *callers, uint64_t frame,
                                      uint64_t function);

/* Replaces the function's last call. The caller fills in `addresses`. */
struct kernel_call *callers_begin_in_kernel(struct callers *callers, uint64_t function,
                                            uint32_t caller_count);
const struct kernel_call *callers_in_kernel(const struct callers *callers, uint64_t function);

#endif
