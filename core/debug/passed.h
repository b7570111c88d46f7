/* SPDX-License-Identifier: MIT */
/* Where a caller puts a function's parameters, in the cases where the convention is sure. */
#ifndef DEBUG_PASSED_H
#define DEBUG_PASSED_H

#include "debug/convention.h"
#include "debug/variable.h"

/* Reads the signature of the position's function. Returns the parameter's index, or SIZE_MAX. */
size_t parameter_signature(const struct position *pos, struct variable *variable,
                           struct signature *signature);
/* NULL if it is not sure. */
const struct storage *parameter_as_passed(const struct position *pos, struct variable *variable);

#endif
