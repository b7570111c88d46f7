/* SPDX-License-Identifier: MIT */
/* Call frame information. */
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

static void make_excerpt(struct object *object, const struct section *section,
                         struct tapline_cursor common, struct tapline_cursor own,
                         struct frame_excerpt *excerpt)
{
	const struct image *image = object->debug;
	unsigned char *bytes = arena_alloc(&object->arena, common.left + own.left, 1);

	memcpy(bytes, common.at, common.left);
	memcpy(bytes + common.left, own.at, own.left);
	memset(bytes + common.left + 4, 0, 4);
	excerpt->elf = elf_begin(image->fd, ELF_C_READ_MMAP, NULL);
	Elf_Data *data = elf_getdata(
		elf_getscn(excerpt->elf, (size_t)(section - image->sections.items)), NULL);

	if (!data)
		return;
	data->d_buf = bytes;
	data->d_size = common.left + own.left;
	excerpt->dwarf = dwarf_begin_elf(excerpt->elf, DWARF_C_READ, NULL);
}

/* False if the table is of a form that only libdw reads. */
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
		make_excerpt(object, section, common, own, &excerpt);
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
