/* SPDX-License-Identifier: MIT */
/*
 * Which units to look in for a name. It is kept in a file for each build, and made again whenever
 * that file is missing or damaged.
 */
#ifndef DEBUG_INDEX_H
#define DEBUG_INDEX_H

#include "base/text.h"
#include "debug/unit.h"

enum index_kind {
	INDEX_FUNCTION = 'f',    /* units with code of it */
	INDEX_VARIABLE = 'v',    /* units that define it */
	INDEX_DECLARATION = 'd', /* one unit that declares a variable, or has lost it */
	INDEX_TYPE = 't',        /* one unit for each different definition */
	INDEX_FILE = 's',        /* by last component: units that name it in their line table */
};

unit_list index_find(struct debug *debug, enum index_kind kind, const char *name,
                     struct arena *arena);
/* The name is borrowed. */
void index_each_name(struct debug *debug, enum index_kind kind,
                     void (*visit)(void *context, const char *name), void *context);
void index_suggest(struct debug *debug, enum index_kind kind, struct suggestions *near);
/* Makes seeking to a unit cheap, if there is an index already. */
void index_prepare_units(struct debug *debug, Dwarf_Off last);
/* Warns, once, that answers may lack what a damaged unit held. */
void index_report_corruption(struct debug *debug);
void index_close(struct index *index);

/* How much of a name the index keeps: not a template's arguments. */
size_t index_name_length(const char *name);

#endif
