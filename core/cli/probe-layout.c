/* SPDX-License-Identifier: MIT */
/* How perf probe spells points and events. */
#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "cli/probe.h"

enum { LONGEST_FILE = 30 };

/* The end of a long path, in whole components if possible. */
static const char *shorten(const char *path)
{
	size_t length = strlen(path);

	if (length <= LONGEST_FILE)
		return path;
	const char *end = path + length - LONGEST_FILE;
	const char *slash = strchr(end, '/');

	return slash ? slash + 1 : end;
}

const char *probe_point_text(struct arena *arena, const struct probe_point *point)
{
	const char *file = point->file ? arena_format(arena, "@%s", shorten(point->file)) : "";
	const char *position = "";

	if (point->kind == POINT_ADDRESS)
		return arena_format(arena, "0x%" PRIx64, point->offset);
	if (point->kind == POINT_MARKER)
		return arena_format(arena, "%%%s", point->function);
	if (point->kind == POINT_RETURN)
		position = "%return";
	else if (point->kind == POINT_LINE && point->line)
		position = arena_format(arena, ":%" PRIu32, point->line);
	else if (point->kind == POINT_OFFSET && point->offset)
		position = arena_format(arena, "+%" PRIu64, point->offset);
	if (!point->function)
		return arena_format(arena, "%s%s", file, position);
	return arena_format(arena, "%s%s%s", point->function, position, file);
}

const char *probe_event_line(struct arena *arena, const char *group, const char *event,
                             const char *point, const char *place, const string_list *arguments)
{
	return arena_format(arena, "  %-20s (on %s%s%s%s%s)",
	                    arena_format(arena, "%s:%s", group, event), point, place ? " in " : "",
	                    place ? place : "", arguments->count ? " with " : "",
	                    text_join(arena, arguments, " "));
}

static int compare_lines(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void probe_print_sorted(struct probe_command *command, const char *indent, string_list *lines)
{
	LIST_SORT(lines, compare_lines);
	terminal_clear_progress(&command->cli.terminal);
	LIST_EACH (line, lines) {
		if (line > lines->items && compare_lines(line - 1, line) == 0)
			continue;
		fputs(indent, stdout);
		print_escaped(stdout, *line);
		putchar('\n');
	}
}
