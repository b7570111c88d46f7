/* SPDX-License-Identifier: MIT */
/* The enumerators and macros that debuginfo holds, by the start of their names. */
#ifndef DEBUG_CONSTANTS_H
#define DEBUG_CONSTANTS_H

#include "debug/type.h"
#include "debug/unit.h"

/* Only a unit that was compiled with -g3 has macros. */
void unit_find_constants(struct unit *unit, const char *prefix, constant_list *found);
/* Those of the first unit that has any. It may read all the debuginfo. */
void debug_find_constants(struct debug *debug, const char *prefix, constant_list *found);

#endif
