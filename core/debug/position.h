/* SPDX-License-Identifier: MIT */
/* A moment in a function's code, at which names have meanings and variables have places. */
#ifndef DEBUG_POSITION_H
#define DEBUG_POSITION_H

#include "debug/function.h"
#include "debug/storage.h"

struct position {
	struct arena *arena; /* for what is worked out here */
	struct object *object;
	struct debug *debug;       /* NULL without debuginfo */
	struct instance *instance; /* whose names count; NULL if no function is described here */
	uint64_t address;
	uint32_t view;
	uint64_t scope_address; /* an instruction in the same block of source */
	uint32_t line;          /* later declarations are not in scope; 0: do not judge by lines */
	Dwarf_Die *variable;    /* whose location is being worked out; else NULL */
	bool begins_call;       /* of `instance`: its locals have no values yet */
};

static inline const struct tapline_arch *position_arch(const struct position *pos)
{
	return object_describe(pos->object)->arch;
}

/* The canonical frame address: the same all through one call, and unlike any other's. */
const struct term *position_frame_address(const struct position *pos);
const struct term *position_dwarf_register(const struct position *pos, uint64_t number);
/* What a term was at the compiled function's first instruction. */
const struct term *position_entry_value(const struct position *pos, const struct term *term);
const struct storage *position_missing(const struct position *pos, const struct term *missing);
/* The address of static data, or a missing term if that would not be the live copy. */
const struct term *position_static_address(const struct position *pos, struct object *object,
                                           uint64_t address);

/* From DW_AT_location or DW_AT_const_value. */
const struct storage *position_locate(const struct position *pos, Dwarf_Die *variable);
/* Runs a DWARF expression. `attribute` may be NULL for one from the frame tables. */
const struct storage *position_evaluate(const struct position *pos, Dwarf_Attribute *attribute,
                                        const Dwarf_Op *ops, size_t count, int depth);
const struct storage *position_locate_attribute(const struct position *pos, Dwarf_Die *die,
                                                unsigned attribute, int depth);
const struct term *position_frame_base(const struct position *pos, int depth);

#endif
