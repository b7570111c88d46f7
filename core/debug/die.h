/* SPDX-License-Identifier: MIT */
/* Conveniences over libdw's entries. Attributes are sought in origins and declarations too. */
#ifndef DEBUG_DIE_H
#define DEBUG_DIE_H

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "base/memory.h"

/* Deeper nesting than this is taken for damage. */
enum { DIE_MAX_DEPTH = 200 };

#define DIE_EACH_CHILD(child, parent)                                                              \
	for (Dwarf_Die child##_entry, *child = die_first_child(parent, &child##_entry); child;     \
	     child = dwarf_siblingof(child, child) == 0 ? child : NULL)

static inline Dwarf_Die *die_first_child(Dwarf_Die *parent, Dwarf_Die *child)
{
	return dwarf_child(parent, child) == 0 ? child : NULL;
}

struct range {
	uint64_t start, end;
};

typedef LIST_OF(struct range) range_list;

const char *die_string(Dwarf_Die *die, unsigned attribute);
uint64_t die_number(Dwarf_Die *die, unsigned attribute, uint64_t otherwise);
bool die_flag(Dwarf_Die *die, unsigned attribute);
bool die_follow(Dwarf_Die *die, unsigned attribute, Dwarf_Die *result);
/* A constant, whose sign the small forms leave to its type. */
bool attribute_constant(Dwarf_Attribute *attribute, uint64_t *value);
/* The abstract entry that this one is a copy of, or itself. */
Dwarf_Die die_origin(Dwarf_Die *die);
bool die_has_code(Dwarf_Die *die);
bool die_is_in_c(Dwarf_Die *unit);
bool die_is_in_cxx(Dwarf_Die *unit);
/* In the order given, empty ones too: gcc marks statements without code with them. */
range_list die_ranges(struct arena *arena, Dwarf_Die *die);
/* With its namespaces and classes. */
const char *die_qualified_name(struct arena *arena, Dwarf_Die *die);
/* The same without inline namespaces, as people write it: std::string, not std::__cxx11::string. */
const char *die_written_name(struct arena *arena, Dwarf_Die *die);

bool ranges_contain(const range_list *ranges, uint64_t address);
/* Counts the end of a range, and so an empty one, too. */
bool ranges_touch(const range_list *ranges, uint64_t address);

/* A debug section of the file that holds this DWARF, named without ".debug_"; NULL if absent. */
const unsigned char *dwarf_section_bytes(Dwarf *dwarf, const char *name, size_t *length);
bool dwarf_is_big_endian(Dwarf *dwarf);

#endif
