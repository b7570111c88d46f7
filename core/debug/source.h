/* SPDX-License-Identifier: MIT */
/* The text of source files. */
#ifndef DEBUG_SOURCE_H
#define DEBUG_SOURCE_H

#include <sys/stat.h>

#include "debug/unit.h"

struct source {
	const char *path;  /* where it was found */
	string_list lines; /* without their ends; line 1 first */
};

/*
 * Looks in the target's source folders, then where it was compiled. The error may be NULL. The
 * result lives as long as the unit.
 */
const struct source *unit_source(struct unit *unit, const char *file, struct tapline_error *error);
/* False if it is no file that can be read. */
bool source_read(struct arena *arena, const char *path, struct source *source);
/* NULL if the source is, or if it has no such line. */
const char *source_line(const struct source *source, uint32_t line);
/* Whether this file is one of the object's sources. The path must not be a symbolic link. */
bool debug_has_source(struct debug *debug, const char *path, const struct stat *file);

#endif
