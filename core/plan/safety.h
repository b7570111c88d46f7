/* SPDX-License-Identifier: MIT */
#ifndef PLAN_SAFETY_H
#define PLAN_SAFETY_H

#include "object/object.h"

/* Fails, saying why, if a probe there would do harm or never fire. `start` is its function's. */
int site_check(struct object *object, uint64_t start, uint64_t address,
               struct tapline_error *error);
/* Whether the return there may follow a call of __morestack, which runs the body on a new stack. */
bool follows_call_for_stack(struct object *object, uint64_t address);

#endif
