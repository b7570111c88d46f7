/* SPDX-License-Identifier: MIT */
/* Walks a unit for the entries that have names to be found by. */
#ifndef DEBUG_SCAN_H
#define DEBUG_SCAN_H

#include "base/map.h"
#include "debug/die.h"

enum scan_subject {
	SCAN_CODE = 1 << 0,      /* compiled functions */
	SCAN_INLINED = 1 << 1,   /* with SCAN_CODE: the instances inlined into them */
	SCAN_VARIABLES = 1 << 2, /* outside functions; declarations too */
	SCAN_TYPES = 1 << 3,     /* definitions outside functions */
};

struct scanned {
	enum scan_subject subject;
	Dwarf_Die *die;
	Dwarf_Die *function; /* of code: the compiled function around it, or `die` itself */
};

/*
 * Variables and types are sought in the units that it imports too, unless `imported`, which may be
 * NULL, has them already. Returns false if the unit is corrupt, and so was not seen whole.
 */
bool scan_unit(Dwarf_Die *unit, unsigned subjects, struct map *imported,
               void (*visit)(void *context, const struct scanned *found), void *context);

struct file_scanner {
	const unsigned char *lines, *strings, *line_strings;
	size_t lines_size, strings_size, line_strings_size;
	bool big_endian;
};

struct file_scanner file_scanner_for(Dwarf *dwarf);
/* Visits the name of each file in a unit's line table, without reading the table's rows. */
void scan_files(const struct file_scanner *scanner, Dwarf_Die *skeleton,
                void (*visit)(void *context, const char *name), void *context);

#endif
