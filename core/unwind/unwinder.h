/* SPDX-License-Identifier: MIT */
/* Turns what a sample has of a stack into named frames. */
#ifndef UNWIND_UNWINDER_H
#define UNWIND_UNWINDER_H

#include "symbolize/symbolizer.h"

struct stack_evidence;
struct unwinder;

/* The symbolizer must outlive it. A depth of 0 is the default. */
struct unwinder *unwinder_create(struct symbolizer *symbolizer, enum tapline_stack_mode mode,
                                 uint32_t depth);
void unwinder_destroy(struct unwinder *unwinder);
struct symbolizer *unwinder_symbolizer(const struct unwinder *unwinder);
/* From now on, each walk fills it in. */
void unwinder_keep_evidence(struct unwinder *unwinder, struct stack_evidence *evidence);
/* NULL if the sample has no stack. The list of frames lives until the next call. */
const struct tapline_stack *unwinder_walk(struct unwinder *unwinder,
                                          const struct tapline_sample *sample);

#endif
