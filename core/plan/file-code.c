/* SPDX-License-Identifier: MIT */
/* Gathers instances by the source that their lines come from. */
#include <errno.h>

#include "base/text.h"
#include "debug/index.h"
#include "plan/copies.h"

enum { FEW_UNITS = 8 };
enum { SEEN_FUNCTION, SEEN_INCLUDER };

struct code_search {
	struct resolver *resolver;
	struct arena *arena;
	struct debug *debug;
	struct map seen;
};

static bool has_row_at(struct unit *unit, const char *typed, uint32_t wanted)
{
	Dwarf_Lines *lines;
	size_t count = 0;
	int number;

	dwarf_getsrclines(&unit->skeleton, &lines, &count);
	for (size_t i = 0; i < count; i++) {
		Dwarf_Line *line = dwarf_onesrcline(lines, i);

		if (dwarf_lineno(line, &number) == 0 && (uint32_t)number == wanted &&
		    path_matches(unit_path(unit, dwarf_linesrc(line, NULL, NULL)), typed))
			return true;
	}
	return false;
}

/* With `like`, the group must also be of the same source function. */
static struct file_code *group_of(struct arena *arena, file_code_list *found, struct unit *unit,
                                  const char *file, const struct instance *like)
{
	LIST_EACH (known, found)
		if (known->file == file &&
		    (!like || known->instances.items[0]->declared.line == like->declared.line))
			return known;
	LIST_ADD(arena, found, { .unit = unit, .file = file });
	return &found->items[found->count - 1];
}

static void add_to_group(struct arena *arena, file_code_list *found, struct instance *instance,
                         bool by_function)
{
	struct file_code *code = group_of(arena, found, instance->function->unit,
	                                  instance->declared.file, by_function ? instance : NULL);

	LIST_ADD(arena, &code->instances, instance);
}

int copies_by_source(struct resolver *resolver, struct object *object, const copy_list *copies,
                     file_code_list *found, struct tapline_error *error)
{
	struct debug *debug = resolver_debug(resolver, object, error);

	if (!debug)
		return -1;
	LIST_EACH (copy, copies)
		if (copy->instance && copy->instance->declared.file)
			add_to_group(&resolver->arena, found, copy->instance, true);
	if (found->count > 0)
		return 0;
	return debug_refuse_undescribed(debug, copies->items->entry, copies->items->name, error);
}

static bool is_file(const char *file, const char *typed)
{
	return file && text_ends_with(file, path_last_component(typed)) &&
	       path_matches(file, typed);
}

static void add_includers(struct code_search *search, struct function *function, const char *typed,
                          file_code_list *found)
{
	const char *file = NULL;
	bool is_wanted = false;

	LIST_EACH (row, &function->rows) {
		if (row->at.file != file)
			is_wanted = is_file(file = row->at.file, typed);
		if (!is_wanted || row->end == row->address || row->at.line == 0)
			continue;
		struct instance *owner = row_owner(function, row);

		if (owner->declared.file == file ||
		    !map_first_sight(&search->seen, (uintptr_t)owner, SEEN_INCLUDER))
			continue;
		struct file_code *code = group_of(search->arena, found, function->unit, file, NULL);

		LIST_ADD(search->arena, &code->includers, owner);
	}
}

static void search_file(struct code_search *search, struct unit *unit, const char *typed,
                        file_code_list *found)
{
	unit_list_functions(unit);
	LIST_EACH (function, &unit->functions) {
		if (!map_first_sight(&search->seen, (*function)->entry, SEEN_FUNCTION))
			continue;
		function_load(*function);
		LIST_EACH (each, &(*function)->instances)
			if (is_file((*each)->declared.file, typed) &&
			    !((*each)->caller && search->resolver->no_inlines))
				add_to_group(search->arena, found, *each, false);
		add_includers(search, *function, typed, found);
	}
}

int copies_in_file(struct resolver *resolver, struct object *object, const char *typed,
                   uint32_t line, file_code_list *found, struct tapline_error *error)
{
	struct code_search search = { resolver, &resolver->arena,
		                      .debug = resolver_debug(resolver, object, error) };
	struct suggestions near = { .wanted = path_last_component(typed) };

	if (!search.debug)
		return -1;
	unit_list units = index_find(search.debug, INDEX_FILE, near.wanted, search.arena);

	/* A header can be in thousands of units: first try those that have the line. */
	for (bool is_picky = line && units.count > FEW_UNITS;; is_picky = false) {
		for (size_t i = 0; i < units.count; i++) {
			if (!is_picky || has_row_at(units.items[i], typed, line))
				search_file(&search, units.items[i], typed, found);
			report_progress(resolver_reporter(resolver), "reading lines", i + 1,
			                units.count);
		}
		if (!is_picky || found->count > 0)
			break;
	}
	map_release(&search.seen);
	if (found->count > 0)
		return 0;
	tapline_error_set(error, ENOENT, "no code in %s comes from %s",
	                  object_describe(object)->name, typed);
	if (units.count > 0)
		return tapline_fail_hint(error, "check the folders in the path, or give just %s",
		                         near.wanted);
	index_suggest(search.debug, INDEX_FILE, &near);
	suggestions_hint(&near, error);
	return -1;
}
