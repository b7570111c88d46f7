/* SPDX-License-Identifier: MIT */
/* How Rust passes arguments and results, as far as that can be known. */
#ifndef DEBUG_RUST_H
#define DEBUG_RUST_H

#include "debug/convention.h"

/* As convention_argument(). */
const struct storage *rust_argument(const struct position *pos, const struct signature *signature,
                                    size_t index);
/* As the function returns; NULL in doubt. `sets_second`: it is seen to fill two registers. */
const struct storage *rust_result(const struct position *pos, const struct type *type,
                                  bool sets_second);
/* Whether the debuginfo finds a large parameter through a pointer. */
bool rust_is_behind_pointer(const struct position *pos, Dwarf_Die *parameter);

#endif
