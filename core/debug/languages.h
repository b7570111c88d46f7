/* SPDX-License-Identifier: MIT */
/* How Rust and Go pass arguments and results, as far as that can be known. */
#ifndef DEBUG_LANGUAGES_H
#define DEBUG_LANGUAGES_H

#include "debug/convention.h"

/* As convention_argument(). */
const struct storage *rust_argument(const struct position *pos, const struct signature *signature,
                                    size_t index);
/* As the function returns. NULL unless it is a structure of one or two numbers in registers. */
const struct storage *rust_result(const struct position *pos, const struct type *type);

#endif
