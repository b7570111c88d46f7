/* SPDX-License-Identifier: MIT */
/* Compiled functions: the copies of source functions in them, and their rows of the line table. */
#ifndef DEBUG_FUNCTION_H
#define DEBUG_FUNCTION_H

#include "debug/scan.h"
#include "debug/unit.h"

/*
 * gcc can put several statements at one address, and variables change between them. A view counts
 * the rows before one at its address. This one is the state in which the instruction runs.
 */
#define LAST_VIEW UINT32_MAX

struct source_point {
	const char *file;
	uint32_t line, column;
};

/* One copy of a source function: the compiled function itself, or one inlined into it. */
struct instance {
	struct function *function;
	struct instance *caller; /* NULL for the compiled function itself */
	Dwarf_Die die;
	const char *name; /* without C++ scopes; never NULL */
	struct source_point declared, called;
	range_list ranges;
	uint64_t entry;
	uint32_t entry_view;
	bool marks_entry; /* gcc has put a row at each place where a call begins */
};

struct row {
	uint64_t address, end; /* equal if the next row is at the same address */
	struct source_point at;
	uint32_t view;
	bool is_statement;
	bool ends_prologue;
	struct instance *owner; /* use row_owner() */
};

struct function {
	struct unit *unit;
	Dwarf_Die die;
	uint64_t entry;
	range_list ranges; /* none is empty */

	/* These come with function_load(). */
	bool is_loaded;
	bool is_optimized;
	bool marks_statements; /* each statement row is where a statement begins, and only there */
	LIST_OF(struct instance *) instances; /* itself first; a caller before its callees */
	LIST_OF(uint64_t) dead_ends;          /* the addresses after calls that never return */
	LIST_OF(struct row) rows;             /* by address, then by view */
};

typedef LIST_OF(struct instance *) instance_list;

/* NULL if the linker discarded its code. */
struct function *unit_function(struct unit *unit, Dwarf_Die *die);
void unit_list_functions(struct unit *unit);
/*
 * As scan_unit(), for the compiled and inlined code that may have a name, or for all if that is
 * NULL.
 */
bool unit_search_code(struct unit *unit, const char *name,
                      void (*visit)(void *context, const struct scanned *found), void *context);
/* Loaded. */
struct function *debug_function_at(struct debug *debug, uint64_t address);
/* Where calls land: before the entry, if gcc left a patchable entry's NOPs out of the debuginfo. */
uint64_t function_symbol_start(const struct function *function);
/* Before version 15, clang drops the result of a function whose callers ignore it, unmarked. */
bool function_may_lose_result(struct function *function);
/* The function that a call of this address enters, or NULL. Loaded. */
struct function *debug_function_starting_at(struct debug *debug, uint64_t start);

/* Returns the instance that is the function itself. */
struct instance *function_load(struct function *function);
struct instance *function_instance_at(struct function *function, uint64_t address);
/* Whether `inner` is `outer`, or inlined into it. */
bool instance_is_within(const struct instance *inner, const struct instance *outer);
/* gcc splits functions into a head and the rest. The rest is no call of its own. */
bool instance_is_split_part(const struct instance *instance);

/* rows.c */
void function_read_rows(struct function *function);
/* The row that the instruction belongs to, or NULL. */
struct row *function_row_at(struct function *function, uint64_t address);
/* Where the parameters of a function that was not optimised have been stored. */
uint64_t function_prologue_end(struct function *function);
/* `language` is a DW_LANG constant. */
bool function_is_in_language(struct function *function, int language);
/* The row after it, if that has the same address. */
struct row *row_next_at_address(struct function *function, struct row *row);
/* The instance in whose source the row's line is. */
struct instance *row_owner(struct function *function, struct row *row);
/* The place in `instance`'s source that a row serves, inlined callees counted; line 0 if none. */
struct source_point row_point_in(struct row *row, const struct instance *instance);
/* The line of that, for an instruction. */
uint32_t instance_line_at(const struct instance *instance, uint64_t address);

#endif
