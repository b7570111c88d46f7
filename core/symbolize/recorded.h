/* SPDX-License-Identifier: MIT */
/*
 * Lines and inlined calls for a recording that was made without debuginfo. They are sought only if
 * the user has named a vmlinux or a sysroot, so that a replay is otherwise the same anywhere.
 */
#ifndef SYMBOLIZE_RECORDED_H
#define SYMBOLIZE_RECORDED_H

#include "symbolize/symbolizer.h"

/* Each returns the sample's own if there is nothing to add. The stack lives until the next call. */
const struct tapline_stack *recorded_stack(struct symbolizer *symbolizer,
                                           const struct tapline_sample *sample);
const struct tapline_location *recorded_location(struct symbolizer *symbolizer,
                                                 const struct tapline_sample *sample);

#endif
