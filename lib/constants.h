/* SPDX-License-Identifier: MIT */
/* Numbers that have names, and flags written by those. */
#ifndef LIB_CONSTANTS_H
#define LIB_CONSTANTS_H

#include <tapline/event.h>

#include "lib/c-expression.h"

struct constants {
	const struct tapline_constant *items;
	size_t count;
};

/*
 * From a print format's { VALUE, "NAME" } and those after it, without the entries that are not
 * constant. Values are cut to `bits`. Empty if memory has run out.
 */
struct constants constants_of_table(struct arena *arena, const struct c_expression *entries,
                                    unsigned bits);
/*
 * Writes the name of each flag in turn whose bits are all left, then the rest in hex; nothing for
 * zero. Returns the length, as snprintf() does.
 */
size_t constants_spell_flags(struct constants flags, uint64_t number, const char *separator,
                             char *buffer, size_t capacity);

#endif
