/* SPDX-License-Identifier: MIT */
/* Where the calling convention puts arguments and results. */
#ifndef DEBUG_CONVENTION_H
#define DEBUG_CONVENTION_H

#include "debug/position.h"
#include "debug/type.h"

struct signature {
	const struct type *result;
	LIST_OF(const struct type *) parameters;
	bool is_variadic;
};

/* At the function's first instruction. NULL where the convention leaves doubt. */
const struct storage *convention_argument(const struct position *pos,
                                          const struct signature *signature, size_t index);
/* As the function returns. */
const struct storage *convention_result(const struct position *pos, const struct type *type);

#endif
