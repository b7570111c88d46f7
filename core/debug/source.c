/* SPDX-License-Identifier: MIT */
#include "debug/source.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "base/text.h"
#include "debug/index.h"
#include "object/target.h"

bool source_read(struct arena *arena, const char *path, struct source *source)
{
	FILE *file = file_is_regular(path) ? fopen(path, "re") : NULL;
	char *line = NULL;
	size_t capacity = 0;

	if (!file)
		return false;
	while (getline(&line, &capacity, file) >= 0)
		LIST_ADD(arena, &source->lines,
		         arena_substring(arena, line, strcspn(line, "\r\n")));
	free(line);
	fclose(file);
	source->path = path;
	return true;
}

static string_list candidates_for(struct unit *unit, const char *file)
{
	struct arena *arena = &unit->debug->arena;
	struct object *object = unit->debug->object;
	const char *program = object_describe(object)->path;
	const char *compiled = path_in_full(file);
	string_list paths = { 0 };

	/* The tree has moved, so try ever shorter ends of the path under each folder. */
	for (const char *tail = compiled; *tail; tail = strchrnul(tail + 1, '/'))
		LIST_EACH (folder, &target_options(object_target(object))->source_paths)
			LIST_ADD(arena, &paths,
			         arena_format(arena, "%s/%s", *folder, tail + (*tail == '/')));
	if (*compiled != '/' && program)
		LIST_ADD(arena, &paths,
		         arena_format(arena, "%.*s%s",
		                      (int)(path_last_component(program) - program), program,
		                      compiled));
	if (*compiled == '/' && *object_root(object))
		LIST_ADD(arena, &paths, arena_format(arena, "%s%s", object_root(object), compiled));
	LIST_ADD(arena, &paths, compiled);
	return paths;
}

const struct source *unit_source(struct unit *unit, const char *file, struct tapline_error *error)
{
	struct debug *debug = unit->debug;
	struct source *source = map_get(&debug->sources, (uintptr_t)file, 0);

	if (!source) {
		string_list paths = file ? candidates_for(unit, file) : (string_list){ 0 };

		source = ARENA_NEW(&debug->arena, struct source);
		map_put(&debug->sources, (uintptr_t)file, 0, source);
		LIST_EACH (path, &paths)
			if (source_read(&debug->arena, *path, source))
				break;
	}
	if (!source->path && error) {
		tapline_error_set(error, ENOENT, "cannot find the source file %s",
		                  file ? file : "");
		tapline_error_hint(error, "name the folder that holds the sources with -s DIR");
	}
	return source->path ? source : NULL;
}

const char *source_line(const struct source *source, uint32_t line)
{
	return source && line >= 1 && line <= source->lines.count ? source->lines.items[line - 1]
	                                                          : NULL;
}

static bool may_be_found_as(struct unit *unit, const char *name, const struct stat *file)
{
	string_list paths = candidates_for(unit, name);
	struct stat status;

	LIST_EACH (path, &paths)
		if (stat(*path, &status) == 0 && status.st_dev == file->st_dev &&
		    status.st_ino == file->st_ino)
			return true;
	return false;
}

static bool unit_has_source(struct unit *unit, const char *name, const struct stat *file,
                            struct map *seen)
{
	Dwarf_Files *files;
	size_t count;

	if (dwarf_getsrcfiles(&unit->skeleton, &files, &count) != 0)
		return false;
	for (size_t i = 0; i < count; i++) {
		const char *path = unit_path(unit, dwarf_filesrc(files, i, NULL, NULL));

		/* A kernel's unit has hundreds of headers: seek only the likely ones. */
		if (path &&
		    (i <= 1 || file->st_nlink > 1 || text_equal(path_last_component(path), name) ||
		     map_get(&unit->debug->sources, (uintptr_t)path, 0)) &&
		    map_first_sight(seen, (uintptr_t)path, 0) && may_be_found_as(unit, path, file))
			return true;
	}
	return false;
}

bool debug_has_source(struct debug *debug, const char *path, const struct stat *file)
{
	const char *name = path_last_component(path);
	struct map seen = { 0 };
	bool found = false;

	/* This adds the units that name such a file to those that are in use. */
	index_find(debug, INDEX_FILE, name, &debug->arena);
	MAP_EACH (entry, &debug->units)
		found = found || unit_has_source(entry->value, name, file, &seen);
	map_release(&seen);
	return found;
}
