/* SPDX-License-Identifier: MIT */
/* Types from DWARF. */
#ifndef DEBUG_TYPE_DWARF_H
#define DEBUG_TYPE_DWARF_H

#include "debug/position.h"
#include "debug/type.h"
#include "debug/unit.h"

/* The type that an entry's DW_AT_type names; void if it has none. */
const struct type *debug_type_of(struct debug *debug, Dwarf_Die *die);
/* Elements, and bytes. For an array of variable length they are worked out at the position. */
const struct term *type_count_at(const struct position *pos, const struct type *array);
const struct term *type_size_at(const struct position *pos, const struct type *type);
/*
 * By a name such as "struct file" or "gfp_t": the unit's own (it may be NULL), or else the only
 * one.
 */
const struct type *debug_find_type(struct debug *debug, struct unit *unit, const char *name,
                                   struct tapline_error *error);

#endif
