/* SPDX-License-Identifier: MIT */
/*
 * A .dwp package holds a program's .dwo files, each section being theirs end to end. Before 0.191
 * libdw reads only .dwo files, and only by the name in a unit's skeleton. So a unit's parts are
 * copied to a .dwo file in memory, and for the moment in which libdw looks, that name is its path.
 */
#include <dwarf.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "object/elf-writer.h"
#include "object/private.h"

enum { MAX_COLUMNS = 8, STRING_OFFSETS = 6, PATH_SIZE = 32 };

struct dwp {
	struct image *image;
	uint64_t version, column_count, unit_count, slot_count;
	struct tapline_cursor tables; /* all of the index after its header */
	struct map offered;           /* by unit id */
	Elf_Data *names;              /* the skeletons' strings */
	char *spare_names;            /* a copy, with room for a path after the last */
};

/* By the numbers of their columns, in the index's versions 2 and 5. The rest are of no use here. */
static const char *const section_names[][MAX_COLUMNS + 1] = {
	{ [1] = ".debug_info.dwo",
	  [3] = ".debug_abbrev.dwo",
	  [4] = ".debug_line.dwo",
	  [5] = ".debug_loc.dwo",
	  [6] = ".debug_str_offsets.dwo" },
	{ [1] = ".debug_info.dwo",
	  [3] = ".debug_abbrev.dwo",
	  [4] = ".debug_line.dwo",
	  [5] = ".debug_loclists.dwo",
	  [6] = ".debug_str_offsets.dwo",
	  [8] = ".debug_rnglists.dwo" },
};

static Elf_Data *data_of(const struct image *image, const char *name)
{
	const struct section *section = image_section_named(image, name);
	Elf_Scn *own =
		section ? elf_getscn(image->elf, (size_t)(section - image->sections.items)) : NULL;

	if (own && (section->flags & SHF_COMPRESSED))
		elf_compress(own, 0, 0);
	Elf_Data *data = elf_getdata(own, NULL);

	return data && data->d_buf ? data : NULL;
}

static struct tapline_cursor content_of(const struct image *image, const char *name)
{
	Elf_Data *data = data_of(image, name);

	return tapline_cursor_over(data ? data->d_buf : NULL, data ? data->d_size : 0,
	                           image_is_big_endian(image));
}

static struct image *find_package(struct object *object)
{
	struct arena *arena = &object->arena;
	const char *path = object->code ? object->code->path : object->debug->path;
	string_list folders = target_debug_folders(object->target, arena);
	string_list stems = { 0 };
	struct tapline_error ignored;
	struct image *image = NULL;

	LIST_ADD(arena, &stems, path);
	LIST_ADD(arena, &stems, object->debug->path);
	LIST_EACH (folder, &folders) {
		LIST_ADD(arena, &stems, arena_format(arena, "%s/%s", *folder, path));
		LIST_ADD(arena, &stems,
		         arena_format(arena, "%s/%s", *folder, path_last_component(path)));
	}
	LIST_EACH (stem, &stems)
		image = image ? image : image_open(arena_format(arena, "%s.dwp", *stem), &ignored);
	return image;
}

static struct dwp *open_package(struct object *object)
{
	struct dwp *dwp = ARENA_NEW(&object->arena, struct dwp);

	dwp->image = find_package(object);
	dwp->names = data_of(object->debug, ".debug_str");
	if (!dwp->image || !dwp->names)
		return dwp;
	dwp->tables = content_of(dwp->image, ".debug_cu_index");
	/* Version 5 takes two bytes, and pads them. */
	dwp->version = tapline_take_unsigned(&dwp->tables, 4) == 2 ? 2 : 5;
	dwp->column_count = tapline_take_unsigned(&dwp->tables, 4);
	dwp->unit_count = tapline_take_unsigned(&dwp->tables, 4);
	dwp->slot_count = tapline_take_unsigned(&dwp->tables, 4);
	if (dwp->column_count > MAX_COLUMNS || dwp->slot_count > dwp->tables.left)
		dwp->slot_count = 0;
	dwp->spare_names = arena_alloc(&object->arena, dwp->names->d_size + PATH_SIZE, 1);
	memcpy(dwp->spare_names, dwp->names->d_buf, dwp->names->d_size);
	return dwp;
}

static uint64_t number_at(struct tapline_cursor bytes, uint64_t offset, size_t width)
{
	tapline_take_bytes(&bytes, offset);
	return tapline_take_unsigned(&bytes, width);
}

/* Rows count from 1. */
static uint64_t row_of(const struct dwp *dwp, uint64_t id)
{
	uint64_t mask = dwp->slot_count - 1;
	uint64_t row = 1;

	for (uint64_t i = 0; i < dwp->slot_count && row != 0; i++) {
		uint64_t slot = (id + i * ((id >> 32 & mask) | 1)) & mask;

		row = number_at(dwp->tables, 8 * dwp->slot_count + 4 * slot, 4);
		if (number_at(dwp->tables, 8 * slot, 8) == id)
			return row;
	}
	return 0;
}

/* Row 0 has the columns' numbers. Then come each unit's offsets, and then each one's sizes. */
static uint64_t cell_at(const struct dwp *dwp, uint64_t row, uint64_t column)
{
	return number_at(dwp->tables, 12 * dwp->slot_count + 4 * (row * dwp->column_count + column),
	                 4);
}

struct dwo {
	struct arena arena;
	LIST_OF(struct new_section) sections;
};

/* All units share one section of strings, which is too large to copy for each. */
static const unsigned char *add_strings(struct dwo *dwo, const struct dwp *dwp,
                                        const unsigned char *offsets, size_t size)
{
	struct tapline_cursor all = content_of(dwp->image, ".debug_str.dwo");
	struct tapline_cursor old = tapline_cursor_over(offsets, size, all.big_endian);
	unsigned char *renumbered = arena_copy(&dwo->arena, offsets, size);
	LIST_OF(char) own = { 0 };

	for (size_t at = dwp->version == 5 ? 8 : 0; at + 4 <= size; at += 4) {
		struct tapline_cursor rest = all;

		tapline_take_bytes(&rest, number_at(old, at, 4));
		const char *text = tapline_take_string(&rest);

		for (size_t i = 0; i < 4; i++)
			renumbered[at + (all.big_endian ? 3 - i : i)] =
				(unsigned char)(own.count >> 8 * i);
		for (; text && *text; text++)
			LIST_ADD(&dwo->arena, &own, *text);
		LIST_ADD(&dwo->arena, &own, '\0');
	}
	LIST_ADD(&dwo->arena, &dwo->sections, { ".debug_str.dwo", own.items, own.count });
	return renumbered;
}

static void add_parts(struct dwo *dwo, const struct dwp *dwp, uint64_t row)
{
	for (uint64_t column = 0; column < dwp->column_count; column++) {
		uint64_t kind = cell_at(dwp, 0, column);
		const char *name =
			kind <= MAX_COLUMNS ? section_names[dwp->version == 5][kind] : NULL;
		size_t size = (size_t)cell_at(dwp, dwp->unit_count + row, column);

		if (!name || size == 0)
			continue;
		struct tapline_cursor whole = content_of(dwp->image, name);

		tapline_take_bytes(&whole, cell_at(dwp, row, column));
		const unsigned char *part = tapline_take_bytes(&whole, size);

		if (part && kind == STRING_OFFSETS)
			part = add_strings(dwo, dwp, part, size);
		if (part)
			LIST_ADD(&dwo->arena, &dwo->sections, { name, part, size });
	}
}

/* Returns a descriptor, or -1. */
static int extract(const struct dwp *dwp, uint64_t row)
{
	struct dwo dwo = { 0 };

	add_parts(&dwo, dwp, row);
	int file = elf_write_sections(dwp->image, dwo.sections.items, dwo.sections.count);

	arena_release(&dwo.arena);
	return file;
}

static void link_to_file(struct dwp *dwp, Dwarf_Die *skeleton, int file)
{
	Dwarf_Attribute attribute;
	const char *name =
		dwarf_formstring(dwarf_attr(skeleton, DW_AT_dwo_name, &attribute)
	                                 ? &attribute
	                                 : dwarf_attr(skeleton, DW_AT_GNU_dwo_name, &attribute));
	Elf_Data original = *dwp->names;
	size_t offset = (uintptr_t)name - (uintptr_t)original.d_buf;
	Dwarf_Die split;

	if (offset >= original.d_size)
		return;
	snprintf(dwp->spare_names + offset, PATH_SIZE, "/proc/self/fd/%d", file);
	dwp->names->d_buf = dwp->spare_names;
	dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, &split, NULL, NULL, NULL);
	*dwp->names = original;
	memcpy(dwp->spare_names + offset, name, MIN(original.d_size - offset, (size_t)PATH_SIZE));
}

bool object_has_dwp(struct object *object)
{
	if (!object->dwp)
		object->dwp = open_package(object);
	return object->dwp->slot_count > 0;
}

bool object_split_unit(struct object *object, Dwarf_CU *unit, Dwarf_Die *split)
{
	Dwarf_Die skeleton;
	uint8_t kind = 0;
	uint64_t id;

	*split = (Dwarf_Die){ 0 };
	if (dwarf_cu_info(unit, NULL, &kind, &skeleton, NULL, &id, NULL, NULL) != 0 ||
	    kind != DW_UT_skeleton)
		return false;
	if (object_has_dwp(object) && map_first_sight(&object->dwp->offered, id, 0)) {
		uint64_t row = row_of(object->dwp, id);
		int file = row ? extract(object->dwp, row) : -1;

		if (file >= 0) {
			link_to_file(object->dwp, &skeleton, file);
			close(file);
		}
	}
	dwarf_cu_info(unit, NULL, NULL, NULL, split, NULL, NULL, NULL);
	return true;
}

void dwp_release(struct dwp *dwp)
{
	if (!dwp)
		return;
	image_close(dwp->image);
	map_release(&dwp->offered);
}
