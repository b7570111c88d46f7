/* SPDX-License-Identifier: MIT */
/*
 * If a function begins by changing a parameter, and that takes no code, LLVM describes the new
 * value from the first instruction on. This finds the value that arrived, or withholds it.
 */
#ifndef DEBUG_LLVM_ENTRY_H
#define DEBUG_LLVM_ENTRY_H

#include "debug/variable.h"

/* `described` is the debuginfo's place, and `passed` the convention's or NULL. */
const struct storage *llvm_parameter_at_entry(const struct position *entry,
                                              struct variable *variable,
                                              const struct storage *described,
                                              const struct storage *passed);
/* The storage of a parameter that is withheld for this reason. */
const struct storage *llvm_only_later_value(const struct position *pos);

#endif
