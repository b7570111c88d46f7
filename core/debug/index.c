/* SPDX-License-Identifier: MIT */
/* Keeps the index in its file, and looks names up in it. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <tapline/cursor.h>
#include <unistd.h>

#include "base/text.h"
#include "debug/index-format.h"
#include "debug/scan.h"
#include "debug/unit-headers.h"
#include "object/target.h"

enum { SAMPLED_BYTES = 2048 };

size_t index_name_length(const char *name)
{
	return text_starts_with(name, "operator") ? strlen(name) : strcspn(name, "<");
}

/* dwz and objcopy rewrite DWARF and keep the build-id, so that alone does not tell. */
static uint64_t identify(Dwarf *dwarf)
{
	size_t size;
	const unsigned char *bytes = dwarf_section_bytes(dwarf, "info", &size);
	size_t sampled = MIN(size, (size_t)SAMPLED_BYTES);

	if (!bytes)
		return 0;
	return size ^ hash_bytes(bytes, sampled) ^ hash_bytes(bytes + size - sampled, sampled) << 1;
}

static const char *path_for(struct debug *debug, uint64_t identity)
{
	const char *folder = target_options(object_target(debug->object))->cache_path;
	const struct tapline_object *object = object_describe(debug->object);
	const char *build = "";

	if (!folder || object->build_id_length == 0)
		return NULL;
	for (uint32_t i = 0; i < MIN(object->build_id_length, 32U); i++)
		build = arena_format(&debug->arena, "%s%02x", build, object->build_id[i]);
	return arena_format(&debug->arena, "%s/%s-%016" PRIx64 ".index", folder, build, identity);
}

static void unload(struct index *index)
{
	if (index->is_mapped)
		munmap(index->bytes, index->size);
	else /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it misses the reset below */
		free(index->bytes);
	*index = (struct index){ .path = index->path,
		                 .identity = index->identity,
		                 .has_reported_corruption = index->has_reported_corruption };
}

static bool load(struct index *index)
{
	int file = index->path ? open(index->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
	struct stat status;

	if (file < 0)
		return false;
	if (fstat(file, &status) == 0 && S_ISREG(status.st_mode)) {
		void *bytes = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, file, 0);

		index->is_mapped = bytes != MAP_FAILED;
		index->bytes = index->is_mapped ? bytes : NULL;
		index->size = index->is_mapped ? (size_t)status.st_size : 0;
	}
	close(file);
	return index_read_header(index);
}

static void make_folders_of(char *path)
{
	for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		mkdir(path, 0700);
		*slash = '/';
	}
}

/* By rename, so that a run alongside sees all of it or none. */
static bool save(const struct index *index, struct arena *arena)
{
	char *draft = arena_format(arena, "%s.XXXXXX", index->path);

	make_folders_of(draft);
	int file = mkostemp(draft, O_CLOEXEC);

	if (file < 0)
		return false;
	bool is_saved = fchmod(file, 0644) == 0 &&
	                write(file, index->bytes, index->size) == (ssize_t)index->size;

	is_saved = close(file) == 0 && is_saved && rename(draft, index->path) == 0;
	if (!is_saved)
		unlink(draft);
	return is_saved;
}

void index_report_corruption(struct debug *debug)
{
	if (!debug->index->has_reported_corruption)
		report_warning(object_reporter(debug->object),
		               "the debuginfo in %s is corrupt, so names and inlined copies may be "
		               "missed\ninstall, copy or build the file again",
		               object_debug_path(debug->object));
	debug->index->has_reported_corruption = true;
}

static void rebuild(struct debug *debug)
{
	struct index *index = debug->index;
	struct index_image image = index_build(debug, index->identity);

	unload(index);
	index->bytes = image.bytes;
	index->size = image.size;
	index->prepared = UINT64_MAX;
	index_read_header(index);
	if (image.met_corruption)
		index_report_corruption(debug);
	if (image.missing_parts > 0)
		report_warning(object_reporter(debug->object),
		               "%s lacks the .dwo file of %s, so names and inlined copies may be "
		               "missed\nkeep those files where they were built, or their .dwp "
		               "beside the program",
		               object_describe(debug->object)->name,
		               text_counted(&debug->arena, image.missing_parts, "unit"));
	if (image.was_interrupted || image.met_corruption || image.missing_parts > 0)
		return;
	if (index->path && !save(index, &debug->arena))
		report_detail(object_reporter(debug->object),
		              "cannot keep the index as %s: the next run will make it again",
		              index->path);
}

static struct index *stored_index(struct debug *debug)
{
	if (debug->index)
		return debug->index;
	debug->index = ARENA_NEW(&debug->arena, struct index);
	debug->index->identity = identify(debug->dwarf);
	debug->index->path = path_for(debug, debug->index->identity);
	if (!load(debug->index))
		unload(debug->index);
	return debug->index;
}

static struct index *index_of(struct debug *debug)
{
	if (stored_index(debug)->bucket_count == 0)
		rebuild(debug);
	return debug->index;
}

void index_close(struct index *index)
{
	if (index)
		unload(index);
}

void index_prepare_units(struct debug *debug, Dwarf_Off last)
{
	struct index *index = stored_index(debug);
	struct tapline_cursor headers;

	if (last <= index->prepared || index->bucket_count == 0)
		return;
	/* Whoever wants a second unit is likely to want many. */
	index->prepared = index->prepared ? UINT64_MAX : last;
	if (index_open_bucket(index, index->bucket_count, &headers))
		unit_headers_show(debug->dwarf, headers, index->prepared);
}

struct file_search {
	const char *name;
	bool found;
};

static void compare_file(void *context, const char *name)
{
	struct file_search *search = context;

	search->found |= name && strcmp(path_last_component(name), search->name) == 0;
}

static unit_list units_naming_file(struct debug *debug, const char *name, struct arena *arena)
{
	struct file_scanner scanner = file_scanner_for(debug->dwarf);
	unit_list units = { 0 };
	Dwarf_CU *holder = NULL;
	Dwarf_Die die;

	index_prepare_units(debug, UINT64_MAX);
	while (dwarf_get_units(debug->dwarf, holder, &holder, NULL, NULL, &die, NULL) == 0) {
		struct file_search search = { name, false };

		scan_files(&scanner, &die, compare_file, &search);
		struct unit *unit = search.found ? debug_unit_of(debug, holder) : NULL;

		if (unit)
			LIST_ADD(arena, &units, unit);
	}
	return units;
}

unit_list index_find(struct debug *debug, enum index_kind kind, const char *name,
                     struct arena *arena)
{
	const struct index *index = index_of(debug);
	size_t length = kind == INDEX_FILE ? strlen(name) : index_name_length(name);
	uint64_t hash = hash_bytes(name, length);
	struct tapline_cursor bucket;
	unit_list units = { 0 };

	if (!index_open_bucket(index, index_bucket_of(hash, index->bucket_count), &bucket)) {
		rebuild(debug);
		index_open_bucket(index, index_bucket_of(hash, index->bucket_count), &bucket);
	}
	for (struct index_entry entry; index_take_entry(&bucket, &entry);) {
		if (entry.kind != kind || strncmp(entry.name, name, length) != 0 ||
		    entry.name[length])
			continue;
		if (entry.units.left == 0)
			return units_naming_file(debug, name, arena);
		while (entry.units.left > 0) {
			struct unit *unit = debug_unit(
				debug, tapline_take_unsigned(&entry.units, INDEX_UNIT_SIZE));

			if (unit)
				LIST_ADD(arena, &units, unit);
			else
				index_report_corruption(debug);
		}
	}
	return units;
}

void index_each_name(struct debug *debug, enum index_kind kind,
                     void (*visit)(void *context, const char *name), void *context)
{
	const struct index *index = index_of(debug);
	struct tapline_cursor bucket;

	for (uint32_t i = 0; i < index->bucket_count; i++) {
		if (!index_open_bucket(index, i, &bucket)) {
			rebuild(debug);
			break;
		}
	}
	for (uint32_t i = 0; i < index->bucket_count && index_open_bucket(index, i, &bucket); i++)
		for (struct index_entry entry; index_take_entry(&bucket, &entry);)
			if (entry.kind == kind)
				visit(context, entry.name);
}

static void offer_name(void *context, const char *name)
{
	suggestions_offer(context, name);
}

void index_suggest(struct debug *debug, enum index_kind kind, struct suggestions *near)
{
	index_each_name(debug, kind, offer_name, near);
}
