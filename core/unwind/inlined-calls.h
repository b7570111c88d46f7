/* SPDX-License-Identifier: MIT */
/* Where inlined code calls a tracepoint's handlers: a probe there has the chain that they lack. */
#ifndef UNWIND_INLINED_CALLS_H
#define UNWIND_INLINED_CALLS_H

#include "object/target.h"

/* As find_inlined_calls() of struct tapline_setup. */
uint32_t inlined_calls_find(struct target *target, const char *function, uint64_t *addresses,
                            uint32_t room);

#endif
