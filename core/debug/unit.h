/* SPDX-License-Identifier: MIT */
/* Compilation units: finding them, their source files and their functions. */
#ifndef DEBUG_UNIT_H
#define DEBUG_UNIT_H

#include "base/map.h"
#include "debug/debug.h"
#include "debug/die.h"

struct function;

struct unit {
	struct debug *debug;
	Dwarf_Die die;      /* of split DWARF, the one in the .dwo file */
	Dwarf_Die skeleton; /* has the line table and the address ranges */
	const char *directory;
	const char *producer;
	unsigned searches;  /* for code, by name */
	bool has_functions; /* the list has been made */
	LIST_OF(struct function *) functions;
};

typedef LIST_OF(struct unit *) unit_list;

struct unit_range {
	struct range range;
	Dwarf_Off unit;
};

struct debug {
	struct object *object;
	Dwarf *dwarf;
	struct arena arena;
	struct map units;     /* by their Dwarf_CU */
	struct map functions; /* by the address of their entry */
	struct map types;     /* likewise */
	struct map code;      /* by unit and the hash of a name, in units that are often searched */
	struct map paths;     /* by hash, so that equal paths are one pointer */
	struct map spellings; /* paths by libdw's pointer */
	struct map sources;   /* by path */
	struct map strangers; /* other files' static variables that have had a warning */
	struct index *index;  /* made on first use */
	bool has_unit_ranges;
	LIST_OF(struct unit_range) unit_ranges;
};

struct unit *debug_unit(struct debug *debug, Dwarf_Off offset);
struct unit *debug_unit_at(struct debug *debug, uint64_t address);
/* The unit, partial ones too, that holds an entry. */
struct unit *debug_unit_of(struct debug *debug, Dwarf_CU *holder);
/* Fails, saying why no function is described at an address. */
int debug_refuse_undescribed(struct debug *debug, uint64_t address, const char *name,
                             struct tapline_error *error);
bool unit_is_by_gcc(const struct unit *unit);

/* Paths are relative to the unit's directory where they lie in it. Equal ones are one pointer. */
const char *unit_path(struct unit *unit, const char *spelling);
/* Of such a path. It is still relative if the unit's directory is. */
const char *path_in_full(const char *path);
/* The path that DW_AT_decl_file or DW_AT_call_file names, or NULL. */
const char *debug_file_of(struct debug *debug, Dwarf_Die *die, unsigned attribute);
/* Whether what the user typed is the end of the file's full path, in whole components. */
bool path_matches(const char *path, const char *typed);

#endif
