/* SPDX-License-Identifier: MIT */
/* Evaluates the DWARF expressions of call frame information, on a frame of a walk. */
#ifndef UNWIND_CFI_EXPRESSION_H
#define UNWIND_CFI_EXPRESSION_H

#include <elfutils/libdw.h>
#include <tapline/arch.h>

/* An expression may loop. */
#define EXPRESSION_MOST_STEPS 256

struct expression_input {
	const struct tapline_arch *arch;
	const struct tapline_walk *walk;
	uint64_t frame_address;
};

bool expression_evaluate(const Dwarf_Op *ops, size_t count, const struct expression_input *input,
                         uint64_t *value);

#endif
