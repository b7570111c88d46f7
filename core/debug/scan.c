/* SPDX-License-Identifier: MIT */
#include "debug/scan.h"

enum { UNREADABLE_TAG = 0 };

struct scan {
	unsigned subjects;
	bool nests_code; /* the language can define functions inside classes and functions */
	struct map *imported;
	void (*visit)(void *context, const struct scanned *found);
	void *context;
	bool is_corrupt;
};

static void report(const struct scan *scan, enum scan_subject subject, Dwarf_Die *die,
                   Dwarf_Die *function)
{
	if (scan->subjects & subject)
		scan->visit(scan->context, &(struct scanned){ subject, die, function });
}

static void scan_scope(struct scan *scan, Dwarf_Die *scope, Dwarf_Die *function, int depth);

static void scan_import(struct scan *scan, Dwarf_Die *import, int depth)
{
	Dwarf_Die unit;

	if (!(scan->subjects & (SCAN_VARIABLES | SCAN_TYPES)) ||
	    !die_follow(import, DW_AT_import, &unit) || dwarf_tag(&unit) != DW_TAG_partial_unit ||
	    !map_first_sight(scan->imported, (uintptr_t)unit.addr, 0))
		return;
	scan_scope(scan, &unit, NULL, depth + 1);
}

static void scan_subprogram(struct scan *scan, Dwarf_Die *die, int depth)
{
	if (dwarf_hasattr(die, DW_AT_declaration))
		return;
	bool has_code = die_has_code(die);

	if (has_code)
		report(scan, SCAN_CODE, die, die);
	if ((scan->subjects & SCAN_CODE) && (has_code || scan->nests_code))
		scan_scope(scan, die, die, depth + 1);
}

/* Damage can look like the end of the entries, but then more than padding is left of the unit. */
static bool ends_unit(Dwarf_Die *last)
{
	Dwarf_Off header = dwarf_dieoffset(last) - dwarf_cuoffset(last);
	Dwarf_Off next;
	Dwarf_Die end;

	if (dwarf_siblingof(last, &end) != 1 ||
	    dwarf_nextcu(dwarf_cu_getdwarf(last->cu), header, &next, NULL, NULL, NULL, NULL) != 0)
		return false;
	size_t size;
	const unsigned char *bytes =
		dwarf_section_bytes(dwarf_cu_getdwarf(last->cu), "info", &size);

	for (const unsigned char *at = end.addr; at && at < bytes + MIN(next, size); at++)
		if (*at)
			return false;
	return true;
}

static void scan_scope(struct scan *scan, Dwarf_Die *scope, Dwarf_Die *function, int depth)
{
	Dwarf_Die last = { 0 };

	if (depth > DIE_MAX_DEPTH)
		return;
	DIE_EACH_CHILD (child, scope) {
		last = *child;
		switch (dwarf_tag(child)) {
		case DW_TAG_subprogram:
			scan_subprogram(scan, child, depth);
			break;
		case DW_TAG_inlined_subroutine:
			if (!function || !(scan->subjects & SCAN_INLINED))
				break;
			if (die_has_code(child))
				report(scan, SCAN_INLINED, child, function);
			scan_scope(scan, child, function, depth + 1);
			break;
		case DW_TAG_lexical_block:
		case DW_TAG_namespace:
		case DW_TAG_module:
			scan_scope(scan, child, function, depth + 1);
			break;
		case DW_TAG_variable:
			if (!function)
				report(scan, SCAN_VARIABLES, child, NULL);
			break;
		case DW_TAG_structure_type:
		case DW_TAG_class_type:
		case DW_TAG_union_type:
			if (scan->nests_code)
				scan_scope(scan, child, function, depth + 1);
			/* fall through */
		case DW_TAG_enumeration_type:
		case DW_TAG_typedef:
			if (!function && (scan->subjects & SCAN_TYPES) &&
			    !dwarf_hasattr(child, DW_AT_declaration))
				report(scan, SCAN_TYPES, child, NULL);
			break;
		case DW_TAG_imported_unit:
			scan_import(scan, child, depth);
			break;
		case UNREADABLE_TAG:
			scan->is_corrupt = true;
			break;
		default:
			break;
		}
	}
	if (depth == 0 && last.addr && !ends_unit(&last))
		scan->is_corrupt = true;
}

bool scan_unit(Dwarf_Die *unit, unsigned subjects, struct map *imported,
               void (*visit)(void *context, const struct scanned *found), void *context)
{
	struct map own = { 0 };
	struct scan scan = {
		subjects, !die_is_in_c(unit), imported ? imported : &own, visit, context, false
	};

	scan_scope(&scan, unit, NULL, 0);
	map_release(&own);
	return !scan.is_corrupt;
}
