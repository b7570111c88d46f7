/* SPDX-License-Identifier: MIT */
/* Picks the DWARF expression that holds at a position, and finds its frame. */
#include "debug/position.h"

#include <elfutils/version.h>
#include <stdlib.h>
#include <tapline/cursor.h>

#include "base/text.h"
#include "debug/code.h"
#include "debug/floats.h"
#include "debug/per-cpu.h"
#include "debug/type-dwarf.h"

enum { MAX_INDIRECTION = 8 };

const struct storage *position_missing(const struct position *pos, const struct term *missing)
{
	return storage_of_number(pos->arena, false, missing, 8);
}

const struct term *position_dwarf_register(const struct position *pos, uint64_t number)
{
	int index = tapline_register_of_dwarf(position_arch(pos), number);
	uint32_t offset;

	if (index == TAPLINE_NONE)
		return float_bank_of_dwarf(position_arch(pos), number, &offset)
		               ? term_float_register(pos->arena, offset)
		               : term_unavailable(pos->arena,
		                                  "it is in a register that probes cannot read");
	uint32_t roles = tapline_register_at(position_arch(pos), (uint32_t)index)->roles;

	return term_make(pos->arena, (struct term){ TERM_REGISTER, .number = (uint64_t)index,
	                                            .is_frame = roles & TAPLINE_REGISTER_SP });
}

static bool is_at_function_entry(const struct position *pos)
{
	return pos->instance && pos->address == pos->instance->function->entry;
}

const struct term *position_entry_value(const struct position *pos, const struct term *term)
{
	if (is_at_function_entry(pos) && pos->begins_call)
		return term;
	return term_make(pos->arena, (struct term){ TERM_ENTRY, .a = term });
}

const struct term *position_static_address(const struct position *pos, struct object *object,
                                           uint64_t address)
{
	const char *section = object_section_at(object, address);

	if (object_describe(object)->kind == TAPLINE_OBJECT_PROGRAM) {
		if (!section) /* the linker discarded it */
			return term_optimized_out(pos->arena);
	} else if (address_is_per_cpu(object, address)) {
		return term_unavailable(pos->arena, "each CPU has its own copy of it");
	} else if (section && text_starts_with(section, ".init") &&
	           !object_is_init_code(pos->object, pos->address)) {
		return term_unavailable(pos->arena, "it is init data, which the kernel has freed");
	}
	return term_make(pos->arena,
	                 (struct term){ TERM_ADDRESS, .number = address, .object = object });
}

static const struct term *frame_address_at(const struct position *pos, uint64_t address)
{
	Dwarf_Frame *frame = object_frame_at(pos->object, address);
	const struct term *result = NULL;
	Dwarf_Op *ops;
	size_t count;

	if (frame && dwarf_frame_cfa(frame, &ops, &count) == 0 && count > 0) {
		const struct piece *piece =
			position_evaluate(pos, NULL, ops, count, MAX_INDIRECTION)->pieces.items;

		result = piece->term;
	}
	free(frame);
	return result ? result : term_unavailable(pos->arena, "no frame table describes this code");
}

static const struct term *stack_pointer(const struct position *pos)
{
	return stack_pointer_plus(pos->arena, position_arch(pos), 0);
}

const struct term *position_frame_address(const struct position *pos)
{
	if (pos->instance ? is_at_function_entry(pos) : pos->begins_call)
		return term_with(pos->arena, TERM_ADD, stack_pointer(pos),
		                 position_arch(pos)->entry_frame_offset);
	return frame_address_at(pos, pos->address);
}

/* clang names a register as the base for the whole function, epilogues and all. */
static bool frame_is_coming_down(const struct position *pos, const struct term *base)
{
	int64_t offset;
	int64_t offset_before;
	const struct term *anchor = term_split_offset(position_frame_address(pos), &offset);
	const struct term *anchor_before =
		term_split_offset(frame_address_at(pos, pos->address - 1), &offset_before);

	if (anchor->kind != TERM_REGISTER || is_at_function_entry(pos))
		return false;
	if (!term_equal(base, stack_pointer(pos)))
		return term_equal(anchor, stack_pointer(pos));
	return term_equal(anchor, base) &&
	       (!term_equal(anchor_before, base) || offset < offset_before);
}

const struct term *position_frame_base(const struct position *pos, int depth)
{
	if (!pos->instance)
		return term_optimized_out(pos->arena);
	const struct storage *storage = position_locate_attribute(
		pos, &pos->instance->function->die, DW_AT_frame_base, depth);
	const struct piece *piece = storage->pieces.items;

	if (!piece->term)
		return term_optimized_out(pos->arena);
	if (piece->kind == PIECE_NUMBER && piece->term->kind == TERM_REGISTER &&
	    frame_is_coming_down(pos, piece->term))
		return term_unavailable(pos->arena, "the function's frame is not in place here");
	int64_t offset;
	struct term base = *term_split_offset(piece->term, &offset);

	base.is_frame = true;
	return term_with(pos->arena, TERM_ADD, term_make(pos->arena, base), (uint64_t)offset);
}

/* The pairs of views that go with a location list's entries; empty if there are none. */
static struct tapline_cursor views_of(Dwarf_Die *die, Dwarf_Attribute *location)
{
	Dwarf *dwarf = dwarf_cu_getdwarf(location->cu);
	Dwarf_Attribute attribute;
	Dwarf_Half version = 0;
	size_t size = 0;
	uint8_t offset_size = 4;

	if (!dwarf_attr(die, DW_AT_GNU_locviews, &attribute))
		return tapline_cursor_over(NULL, 0, false);
	dwarf_cu_info(location->cu, &version, NULL, NULL, NULL, NULL, NULL, &offset_size);
	const unsigned char *bytes =
		dwarf_section_bytes(dwarf, version < 5 ? "loc" : "loclists", &size);
	struct tapline_cursor views = tapline_cursor_over(bytes, size, false);
	struct tapline_cursor form =
		tapline_cursor_over(attribute.valp, offset_size, dwarf_is_big_endian(dwarf));

	/* libdw does not know this attribute, and will not read an offset from it. */
	if (dwarf_whatform(&attribute) != DW_FORM_sec_offset)
		return tapline_cursor_over(NULL, 0, false);
#if _ELFUTILS_PREREQ(0, 191)
	Dwarf_Off start = 0; /* in a .dwp, of this unit's part */

	dwarf_cu_dwp_section_info(location->cu, DW_SECT_LOCLISTS, &start, NULL);
	tapline_take_bytes(&views, start);
#endif
	tapline_take_bytes(&views, tapline_take_unsigned(&form, offset_size));
	return views;
}

static bool is_before(uint64_t address, uint64_t view, uint64_t other, uint64_t other_view)
{
	return address < other || (address == other && view < other_view);
}

/* Returns 1 with the expression, 0 if none holds here, and -1 if the list cannot be read. */
static int select_by_view(const struct position *pos, Dwarf_Die *die, Dwarf_Attribute *location,
                          Dwarf_Op **ops, size_t *count)
{
	struct tapline_cursor views = views_of(die, location);
	bool has_views = views.left > 0;
	Dwarf_Addr base;
	Dwarf_Addr start;
	Dwarf_Addr end;
	ptrdiff_t next = 0;

	while ((next = dwarf_getlocations(location, next, &base, &start, &end, ops, count)) > 0) {
		uint64_t start_view = tapline_take_uleb128(&views);
		uint64_t end_view = tapline_take_uleb128(&views);

		/* Without views, an empty range at the entry is how a parameter arrives. */
		if (!has_views && start == end && pos->view == 0 && is_at_function_entry(pos))
			end_view = 1;
		if (!is_before(pos->address, pos->view, start, start_view) &&
		    is_before(pos->address, pos->view, end, end_view))
			return 1;
	}
	return (int)next;
}

/*
 * One entry that libdw cannot decode ends a walk of the list, but by address it decodes only the
 * one. Views do not matter if that entry holds just before the address too.
 */
static int select_by_address(const struct position *pos, Dwarf_Attribute *location, Dwarf_Op **ops,
                             size_t *count)
{
	Dwarf_Op *ops_before = NULL;
	int found_before =
		pos->view == LAST_VIEW
			? 0
			: dwarf_getlocation_addr(location, pos->address - 1, &ops_before, count, 1);
	int found = dwarf_getlocation_addr(location, pos->address, ops, count, 1);

	if (pos->view == LAST_VIEW || (found == found_before && (found <= 0 || *ops == ops_before)))
		return found;
	return -1;
}

static const struct storage *locate_constant(const struct position *pos, Dwarf_Die *die,
                                             Dwarf_Attribute *attribute)
{
	bool big_endian = position_arch(pos)->big_endian;
	struct piece piece = { .kind = PIECE_BYTES };
	const char *text = dwarf_formstring(attribute);
	Dwarf_Block block;
	uint64_t number;

	if (text) {
		piece.bytes = (const unsigned char *)text;
		piece.length = strlen(text) + 1;
	} else if (dwarf_formblock(attribute, &block) == 0) {
		piece.bytes = block.data;
		piece.length = (size_t)block.length;
	} else if (dwarf_whatform(attribute) == DW_FORM_addr &&
	           dwarf_formaddr(attribute, &number) == 0) {
		return storage_of_number(pos->arena, big_endian,
		                         position_static_address(pos, pos->object, number), 8);
	} else if (attribute_constant(attribute, &number)) {
		/*
		 * Compilers use a signed form for what is negative, so the others are
		 * zero-extended.
		 */
		return storage_of_number(pos->arena, big_endian, term_constant(pos->arena, number),
		                         8);
	}
	if (text && debug_type_of(pos->debug, die)->kind == TYPE_POINTER)
		piece = (struct piece){ PIECE_POINTER, .pointee = storage_of_piece(
							       pos->arena, big_endian, piece) };
	return storage_of_piece(pos->arena, big_endian, piece);
}

const struct storage *position_locate_attribute(const struct position *pos, Dwarf_Die *die,
                                                unsigned attribute, int depth)
{
	Dwarf_Attribute location;
	Dwarf_Op *ops = NULL;
	size_t count = 0;

	if (depth > MAX_INDIRECTION)
		return position_missing(pos,
		                        term_unavailable(pos->arena, "its description has no end"));
	if (!dwarf_attr_integrate(die, attribute, &location)) {
		if (attribute == DW_AT_location &&
		    dwarf_attr_integrate(die, DW_AT_const_value, &location))
			return locate_constant(pos, die, &location);
		return position_missing(pos, term_optimized_out(pos->arena));
	}
	/* Go writes an expression in DWARF 3's form, which libdw refuses. Short ones look alike. */
	if (location.form == DW_FORM_block1 && *location.valp < 0x80)
		location.form = DW_FORM_exprloc;
	int found = select_by_view(pos, die, &location, &ops, &count);

	if (found < 0)
		found = select_by_address(pos, &location, &ops, &count);
	if (found < 0)
		return position_missing(
			pos, term_unavailable(pos->arena, "libdw cannot read its location"));
	return position_evaluate(pos, &location, ops, found ? count : 0, depth);
}

/* Elsewhere in an expression, a per-CPU address is a number to which the code adds its offset. */
static bool is_per_cpu(const struct position *pos, Dwarf_Die *variable, uint64_t *address)
{
	Dwarf_Attribute location;
	Dwarf_Attribute indexed;
	Dwarf_Op *ops;
	size_t count;

	if (!dwarf_attr_integrate(variable, DW_AT_location, &location) ||
	    dwarf_getlocation(&location, &ops, &count) != 0 || count != 1)
		return false;
	*address = ops->number;
	if (ops->atom != DW_OP_addr &&
	    (ops->atom != DW_OP_addrx || dwarf_getlocation_attr(&location, ops, &indexed) != 0 ||
	     dwarf_formaddr(&indexed, address) != 0))
		return false;
	/* The linker gives that address to what it discards, too. */
	return (*address != 0 || die_flag(variable, DW_AT_external)) &&
	       address_is_per_cpu(pos->object, *address);
}

const struct storage *position_locate(const struct position *pos, Dwarf_Die *variable)
{
	struct position own = *pos;
	uint64_t address;

	if (is_per_cpu(pos, variable, &address))
		return storage_in_memory(pos->arena, position_arch(pos)->big_endian,
		                         per_cpu_variable(pos, pos->object, address), false);
	own.variable = variable;
	return position_locate_attribute(&own, variable, DW_AT_location, 0);
}
