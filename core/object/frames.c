/* SPDX-License-Identifier: MIT */
/* Call frame information. */
#include <unistd.h>

#include "object/elf-writer.h"
#include "object/private.h"

/*
 * .debug_frame has no index, and libdw files away every entry that it passes: 20 ms for a kernel.
 * So the first few lookups in a large table hand it an excerpt with just the entry they need.
 */
enum { LARGE_TABLE = 256 << 10, MAX_EXCERPTS = 16 };

static Dwarf_Frame *frame_in(Dwarf_CFI *table, uint64_t address)
{
	Dwarf_Frame *frame;

	return table && dwarf_cfi_addrframe(table, address, &frame) == 0 ? frame : NULL;
}

/* An entry starts with its length; a function's goes on with where its common entry is. */
static struct tapline_cursor take_entry(struct tapline_cursor *table)
{
	struct tapline_cursor entry = *table;

	tapline_take_bytes(table, tapline_take_unsigned(table, 4));
	entry.left -= table->left;
	return entry;
}

/* A file of its own: a few more mappings of a vmlinux would fill a 32-bit address space. */
static Dwarf *open_excerpt(struct object *object, struct tapline_cursor common,
                           struct tapline_cursor own)
{
	size_t size = common.left + own.left;
	unsigned char *bytes = arena_alloc(&object->arena, size, 1);

	memcpy(bytes, common.at, common.left);
	memcpy(bytes + common.left, own.at, own.left);
	memset(bytes + common.left + 4, 0, 4);
	int file = elf_write_sections(object->debug,
	                              &(struct new_section){ ".debug_frame", bytes, size }, 1);

	if (file < 0)
		return NULL;
	Dwarf *dwarf = dwarf_begin(file, DWARF_C_READ);

	close(file);
	return dwarf;
}

/* False if libdw must read the whole table after all. */
static bool add_excerpt(struct object *object, const struct section *section, uint64_t address)
{
	const struct tapline_cursor whole = image_read_section(object->debug, section);
	unsigned width = image_word_size(object->debug);

	for (struct tapline_cursor table = whole; table.left > 0;) {
		struct tapline_cursor own = take_entry(&table);
		struct tapline_cursor fields = own;
		struct frame_excerpt excerpt = { 0 };

		tapline_take_bytes(&fields, 4);
		uint64_t common_offset = tapline_take_unsigned(&fields, 4);

		excerpt.start = tapline_take_unsigned(&fields, width);
		excerpt.length = tapline_take_unsigned(&fields, width);
		if (table.overrun)
			return false;
		if (common_offset == UINT32_MAX || fields.overrun || address < excerpt.start ||
		    address - excerpt.start >= excerpt.length)
			continue;
		table = whole;
		tapline_take_bytes(&table, common_offset);
		struct tapline_cursor common = take_entry(&table);

		if (table.overrun || !common.at)
			return false;
		excerpt.dwarf = open_excerpt(object, common, own);
		if (!excerpt.dwarf)
			return false;
		LIST_ADD(&object->arena, &object->frame_excerpts, excerpt);
		break;
	}
	return true;
}

static Dwarf_CFI *excerpt_around(const struct object *object, uint64_t address)
{
	LIST_EACH (excerpt, &object->frame_excerpts)
		if (address >= excerpt->start && address - excerpt->start < excerpt->length)
			return dwarf_getcfi(excerpt->dwarf);
	return NULL;
}

static Dwarf_CFI *debug_frames_around(struct object *object, uint64_t address)
{
	const struct image *image = object_debug_image(object);
	const struct section *section = image_section_named(image, ".debug_frame");
	Dwarf_CFI *excerpt = excerpt_around(object, address);

	if (excerpt || (!section && !image_section_named(image, ".zdebug_frame")))
		return excerpt;
	if (section && section->size >= LARGE_TABLE && !(section->flags & SHF_COMPRESSED) &&
	    image->header.e_type != ET_REL && object->debug_frame_lookups++ < MAX_EXCERPTS &&
	    add_excerpt(object, section, address))
		return excerpt_around(object, address);
	return dwarf_getcfi(object_dwarf(object, NULL));
}

Dwarf_Frame *object_frame_at(struct object *object, uint64_t address)
{
	/* libdwfl cannot relocate a module's .eh_frame, whose addresses are relative. */
	if (!object->has_sought_exception_frames && object->code &&
	    object->code->header.e_type != ET_REL)
		object->exception_frames = dwarf_getcfi_elf(object->code->elf);
	object->has_sought_exception_frames = true;
	Dwarf_Frame *frame = frame_in(object->exception_frames, address);

	return frame ? frame : frame_in(debug_frames_around(object, address), address);
}
