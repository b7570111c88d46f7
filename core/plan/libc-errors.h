/* SPDX-License-Identifier: MIT */
/* Which of libc's functions say by their result that they have set errno. */
#ifndef PLAN_LIBC_ERRORS_H
#define PLAN_LIBC_ERRORS_H

#include "plan/lvalue.h"

/* The type of the function's result, if it is one of them; else NULL. */
const struct type *libc_result_type(const struct point *point);
/* At its return: errno, which is absent unless the call has failed. NULL for other functions. */
struct shape *libc_error_shape(const struct lexical_scope *scope);

#endif
