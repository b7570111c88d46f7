/* SPDX-License-Identifier: MIT */
#include "debug/unit.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "debug/index.h"

struct debug *debug_open(struct object *object, struct tapline_error *error)
{
	Dwarf *dwarf = object_dwarf(object, error);

	if (!dwarf)
		return NULL;
	struct debug *debug = heap_alloc(1, sizeof(*debug));

	debug->object = object;
	debug->dwarf = dwarf;
	return debug;
}

void debug_close(struct debug *debug)
{
	if (!debug)
		return;
	index_close(debug->index);
	map_release(&debug->units);
	map_release(&debug->functions);
	map_release(&debug->types);
	map_release(&debug->code);
	map_release(&debug->paths);
	map_release(&debug->spellings);
	map_release(&debug->sources);
	map_release(&debug->strangers);
	arena_release(&debug->arena);
	free(debug);
}

struct unit *debug_unit_of(struct debug *debug, Dwarf_CU *holder)
{
	struct unit *unit = map_get(&debug->units, (uintptr_t)holder, 0);
	Dwarf_Die die;
	Dwarf_Die other;

	if (unit || dwarf_cu_info(holder, NULL, NULL, &die, NULL, NULL, NULL, NULL) != 0)
		return unit;
	unit = ARENA_NEW(&debug->arena, struct unit);
	*unit = (struct unit){ .debug = debug, .die = die, .skeleton = die };
	if (object_split_unit(debug->object, holder, &other) && other.cu)
		unit->die = other;
	unit->directory = die_string(&unit->skeleton, DW_AT_comp_dir);
	unit->producer = die_string(&unit->die, DW_AT_producer);
	map_put(&debug->units, (uintptr_t)unit->die.cu, 0, unit);
	map_put(&debug->units, (uintptr_t)holder, 0, unit);
	return unit;
}

struct unit *debug_unit(struct debug *debug, Dwarf_Off offset)
{
	Dwarf_Die die;

	index_prepare_units(debug, offset);
	return dwarf_offdie(debug->dwarf, offset, &die) ? debug_unit_of(debug, die.cu) : NULL;
}

static int compare_unit_ranges(const void *a, const void *b)
{
	return COMPARE(((const struct unit_range *)a)->range.start,
	               ((const struct unit_range *)b)->range.start);
}

static void add_unit_range(struct debug *debug, uint64_t start, uint64_t end, Dwarf_Off unit)
{
	/* The linker leaves code that it discarded at address 0. */
	if (start != 0 && start < end)
		LIST_ADD(&debug->arena, &debug->unit_ranges, { { start, end }, unit });
}

/* Only units that .debug_aranges lacks are read: all of a kernel's would take 100 MB of pages. */
static void gather_unit_ranges(struct debug *debug)
{
	struct map listed = { 0 };
	Dwarf_Aranges *table;
	size_t count;
	Dwarf_CU *holder = NULL;
	Dwarf_Die die;

	if (dwarf_getaranges(debug->dwarf, &table, &count) != 0)
		count = 0;
	for (size_t i = 0; i < count; i++) {
		Dwarf_Addr start;
		Dwarf_Word length;
		Dwarf_Off unit;

		if (dwarf_getarangeinfo(dwarf_onearange(table, i), &start, &length, &unit) != 0)
			continue;
		add_unit_range(debug, start, start + length, unit);
		map_first_sight(&listed, unit, 0);
	}
	while (dwarf_get_units(debug->dwarf, holder, &holder, NULL, NULL, &die, NULL) == 0) {
		if (map_get(&listed, dwarf_dieoffset(&die), 0))
			continue;
		range_list ranges = die_ranges(&debug->arena, &die);

		LIST_EACH (range, &ranges)
			add_unit_range(debug, range->start, range->end, dwarf_dieoffset(&die));
	}
	map_release(&listed);
	LIST_SORT(&debug->unit_ranges, compare_unit_ranges);
	debug->has_unit_ranges = true;
}

struct unit *debug_unit_at(struct debug *debug, uint64_t address)
{
	Dwarf_Die die;

	index_prepare_units(debug, UINT64_MAX);
	/* clang writes no .debug_aranges, so the table can be missing or partial. */
	if (dwarf_addrdie(debug->dwarf, address, &die) && dwarf_haspc(&die, address) > 0)
		return debug_unit_of(debug, die.cu);
	if (!debug->has_unit_ranges)
		gather_unit_ranges(debug);
	size_t low = BISECT(debug->unit_ranges.count, i,
	                    debug->unit_ranges.items[i].range.start <= address);

	if (low == 0 || address >= debug->unit_ranges.items[low - 1].range.end)
		return NULL;
	return debug_unit(debug, debug->unit_ranges.items[low - 1].unit);
}

int debug_refuse_undescribed(struct debug *debug, uint64_t address, const char *name,
                             struct tapline_error *error)
{
	struct unit *unit = debug_unit_at(debug, address);
	const char *part = unit ? die_string(&unit->skeleton, DW_AT_dwo_name) : NULL;

	if (unit && !part)
		part = die_string(&unit->skeleton, DW_AT_GNU_dwo_name);
	tapline_error_set(error, ENOENT, "the debuginfo of %s does not describe %s",
	                  object_describe(debug->object)->name, name);
	if (part && unit->die.cu == unit->skeleton.cu)
		return tapline_fail_hint(
			error, "its part of it is in %s, which is missing or stale", part);
	return tapline_fail_hint(error,
	                         "compile it with -g, or probe by offset and read registers");
}

bool unit_is_by_gcc(const struct unit *unit)
{
	return unit->producer && text_starts_with(unit->producer, "GNU ");
}

/* Drops "." and doubled slashes, and lets ".." cancel the component before it. */
static char *tidy_path(char *path)
{
	char *root = path + (*path == '/');
	char *kept = root; /* leading ".." components end here */
	char *end = root;

	for (const char *part = root; *part;) {
		size_t length = strcspn(part, "/");
		bool is_parent = length == 2 && part[0] == '.' && part[1] == '.';

		if (is_parent && end > kept) {
			while (end > kept && *--end != '/')
				;
		} else if (length > 1 || (length == 1 && part[0] != '.')) {
			if (end > root)
				*end++ = '/';
			end = (char *)memmove(end, part, length) + length;
			kept = is_parent ? end : kept;
		}
		part += length + (part[length] == '/');
	}
	*end = '\0';
	return path;
}

struct path {
	const char *full;
	char shown[];
};

const char *path_in_full(const char *path)
{
	return CONTAINER_OF(path, struct path, shown)->full;
}

/* Units may be compiled in different folders, as LTO's are, so only full paths compare. */
const char *unit_path(struct unit *unit, const char *spelling)
{
	struct debug *debug = unit->debug;
	struct arena *arena = &debug->arena;
	struct path *path = spelling ? map_get(&debug->spellings, (uintptr_t)spelling, 0) : NULL;

	if (path || !spelling)
		return path ? path->shown : NULL;
	const char *directory = unit->directory ? unit->directory : ".";
	size_t skip = strlen(directory);
	bool is_inside = text_starts_with(spelling, directory) && spelling[skip] == '/';
	const char *shown =
		tidy_path(arena_string(arena, is_inside ? spelling + skip + 1 : spelling));
	const char *full =
		*shown == '/' ? shown : tidy_path(arena_format(arena, "%s/%s", directory, shown));
	uint64_t hash = hash_bytes(full, strlen(full));

	path = map_get(&debug->paths, hash, strlen(full));
	if (!path || strcmp(path->full, full) != 0) {
		path = arena_alloc(arena, 1, sizeof(*path) + strlen(shown) + 1);
		path->full = full;
		memcpy(path->shown, shown, strlen(shown) + 1);
		map_put(&debug->paths, hash, strlen(full), path);
	}
	map_put(&debug->spellings, (uintptr_t)spelling, 0, path);
	return path->shown;
}

/* dwarf_decl_file() takes number 0 for "none", but in DWARF 5 it is the main file. */
const char *debug_file_of(struct debug *debug, Dwarf_Die *die, unsigned attribute)
{
	Dwarf_Attribute found;
	Dwarf_Files *files;
	uint64_t number;
	size_t count;

	if (!dwarf_attr_integrate(die, attribute, &found) || !attribute_constant(&found, &number))
		return NULL;
	struct unit *unit = debug_unit_of(debug, found.cu);

	if (!unit || dwarf_getsrcfiles(&unit->skeleton, &files, &count) != 0 || number >= count)
		return NULL;
	return unit_path(unit, dwarf_filesrc(files, (size_t)number, NULL, NULL));
}

bool path_matches(const char *path, const char *typed)
{
	struct arena arena = { 0 };

	if (!path)
		return false;
	const char *full = arena_format(&arena, "/%s", path_in_full(path));
	const char *tail = tidy_path(arena_string(&arena, typed));

	while (text_starts_with(tail, "../"))
		tail += 3;
	bool matches =
		text_ends_with(full, *tail == '/' ? tail : arena_format(&arena, "/%s", tail));

	/* The user's tree may lie elsewhere than the one that was compiled. */
	if (!matches && *typed == '/' && *path != '/' &&
	    (strchr(path, '/') || *path_in_full(path) != '/'))
		matches = text_ends_with(tail, arena_format(&arena, "/%s", path));
	arena_release(&arena);
	return matches;
}
