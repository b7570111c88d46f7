/* SPDX-License-Identifier: MIT */
/* Whether the source assigns to a parameter before a function's first instruction. */
#ifndef DEBUG_REASSIGNED_H
#define DEBUG_REASSIGNED_H

#include "debug/variable.h"

enum reassigned { NOT_REASSIGNED, REASSIGNED, SOURCE_NOT_FOUND };

/* The position is where a call of the parameter's instance begins. */
enum reassigned parameter_reassigned(const struct position *pos, const struct variable *parameter);

#endif
