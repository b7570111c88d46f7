/* SPDX-License-Identifier: MIT */
/* What a step may see: the copy of a stack, and the files that are mapped. */
#ifndef UNWIND_CURSOR_H
#define UNWIND_CURSOR_H

#include "unwind/backtrace.h"

struct stack_copy {
	uint64_t start;
	const unsigned char *bytes;
	uint32_t length;
};

struct unwind_cursor {
	struct tapline_walk walk;
	const struct unwind_input *input;
	const struct tapline_arch *arch;
	struct stack_copy stack;
	uint64_t address; /* of the frame being stepped, without mode bits */
	struct pc_info *pc;
	bool read_failed;
	bool beyond_copy; /* a read has failed above the copy of the stack */
};

void cursor_open(struct unwind_cursor *cursor, const struct unwind_input *input,
                 const struct tapline_arch *arch, struct tapline_registers *registers,
                 struct stack_copy stack);

/* What is known of a return address, or NULL if no code is mapped there. */
struct pc_info *return_pc(const struct unwind_input *input, const struct tapline_arch *arch,
                          uint64_t address);
/* Whether a call, a signal handler or a probed function can return there. */
bool can_return_to(const struct unwind_input *input, struct pc_info *pc);

#endif
