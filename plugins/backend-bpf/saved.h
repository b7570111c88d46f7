/* SPDX-License-Identifier: MIT */
/*
 * BPF cannot read the thread pointer or the floating-point registers, only the copies that the
 * kernel keeps in the task. This finds those copies, and turns an operation that asks for such a
 * register into loads from them. Most are stale until the task is switched out: see switcher.h.
 */
#ifndef BPF_SAVED_H
#define BPF_SAVED_H

#include <tapline/site.h>

/* Beyond the SDK's: pushes the task's address, which is of no use unless it has been switched out.
 */
#define OP_SWITCHED_TASK 0x100
#define SPACE_KERNEL 0xff

#define MAX_SAVED_OPS 40
#define MAX_SAVED_DEPTH 5

/* Offsets in struct task_struct, or -1. A zeroed one is filled in when it is first needed. */
struct saved_layout {
	bool is_sought;
	bool can_switch;
	int32_t preemptions, sleeps; /* their counts */
	int32_t thread_pointer;
	/* x86: a pointer, and the offset of the registers behind it. arm64: the registers. */
	int32_t floats, floats_behind;
	int32_t flags, float_format, streaming, vector_lengths, vectors; /* of arm64's SVE */
};

struct saved_ops {
	struct tapline_op items[MAX_SAVED_OPS];
	uint32_t count;
	bool wants_switch;
};

/* `arch` is the program's. */
int saved_translate(struct saved_layout *layout, const struct tapline_arch *arch,
                    const struct tapline_op *op, struct saved_ops *ops,
                    struct tapline_error *error);

#endif
