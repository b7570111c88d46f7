/* SPDX-License-Identifier: MIT */
/*
 * Before libdw reads a unit it reads the header of each one before it. In a kernel those lie on
 * thousands of pages, and the system maps or fetches dozens more around each. So the index keeps
 * a copy of the headers, and libdw is shown that in their place.
 */
#ifndef DEBUG_UNIT_HEADERS_H
#define DEBUG_UNIT_HEADERS_H

#include <tapline/cursor.h>

#include "debug/die.h"
#include "object/object.h"

/* The headers of the leading units, as long as libdw needs nothing but the header to list them. */
struct tapline_cursor unit_headers_copy(struct arena *arena, const struct object *object,
                                        Dwarf *dwarf);
/* Has libdw list the units that start at or before an offset. No other thread may be in libdw. */
void unit_headers_show(Dwarf *dwarf, struct tapline_cursor headers, Dwarf_Off last);

#endif
