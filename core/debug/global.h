/* SPDX-License-Identifier: MIT */
/* Variables outside functions. */
#ifndef DEBUG_GLOBAL_H
#define DEBUG_GLOBAL_H

#include "debug/position.h"
#include "debug/type.h"

struct global {
	const struct type *type;
	const struct storage *storage;
};

/* What the position's own unit defines or declares under this name. */
bool global_find_in_unit(const struct position *pos, const char *name, struct global *found);
/*
 * Looks through the whole object, or only in `file` unless that is NULL. If there is none, the
 * error's code is ENOENT.
 */
int global_find(const struct position *pos, const char *name, const char *file,
                struct global *found, struct tapline_error *error);
/* The address of a symbol of the position's object or, for a module, of the kernel; or NULL. */
const struct term *global_symbol_address(const struct position *pos, const char *name);

#endif
