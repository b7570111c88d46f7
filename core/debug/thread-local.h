/* SPDX-License-Identifier: MIT */
/* The addresses of the running thread's copies of thread-local variables. */
#ifndef DEBUG_THREAD_LOCAL_H
#define DEBUG_THREAD_LOCAL_H

#include "debug/position.h"

/* By its offset among those of the position's object. `is_indexed`: that is from .debug_addr. */
const struct term *thread_local_at(const struct position *pos, uint64_t offset, bool is_indexed);
/* One that the object defines or imports; else NULL. `file` is NULL unless it is static there. */
const struct term *thread_local_named(const struct position *pos, const char *name,
                                      const char *file);
/* NULL without glibc. `result_limit` is the operand of TAPLINE_OP_THREAD_POINTER. */
const struct term *thread_local_errno(const struct position *pos, uint64_t result_limit);

#endif
