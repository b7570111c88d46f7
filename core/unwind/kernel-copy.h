/* SPDX-License-Identifier: MIT */
/* Unwinds a copy of the kernel's stack, at a site where the kernel's own chain is junk. */
#ifndef UNWIND_KERNEL_COPY_H
#define UNWIND_KERNEL_COPY_H

#include "unwind/backtrace.h"

#define KERNEL_COPY_MOST_FRAMES 128

/* Returns the number of addresses. The first is the site's. */
uint32_t kernel_copy_unwind(const struct unwind_input *input,
                            uint64_t addresses[KERNEL_COPY_MOST_FRAMES], bool *is_whole);

#endif
