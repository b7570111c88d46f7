/* SPDX-License-Identifier: MIT */
#include "syntax/body.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static int by_line(const void *a, const void *b)
{
	return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

void lines_sort(number_list *lines)
{
	size_t kept = 0;

	LIST_SORT(lines, by_line);
	LIST_EACH (line, lines)
		if (kept == 0 || lines->items[kept - 1] != *line)
			lines->items[kept++] = *line;
	lines->count = kept;
}

bool lines_include(const number_list *lines, uint32_t line)
{
	return lines->count && bsearch(&line, lines->items, lines->count, sizeof(line), by_line);
}

bool definition_fits(const struct source_body *definition, const string_list *text)
{
	LIST_EACH (start, &definition->starts) {
		const char *line = start->line <= text->count ? text->items[start->line - 1] : "";

		if (start->column > strlen(line))
			return false;
		const unsigned char *at = (const unsigned char *)line + start->column - 1;

		if (isspace(*at) || (start->column > 1 && isalpha(at[0]) && isalpha(at[-1])))
			return false;
	}
	return true;
}

bool definition_runs_into(const struct source_body *definition, uint32_t line, uint32_t next)
{
	LIST_EACH (run, &definition->runs)
		if (*run == ((uint64_t)line << 32 | next))
			return true;
	return false;
}

number_list definition_lines_setting(const struct source_body *definition, struct arena *arena,
                                     int64_t result)
{
	number_list lines = { 0 };

	LIST_EACH (error, &definition->errors) {
		uint32_t line = (uint32_t)(*error >> 32);

		if (-(int64_t)(uint32_t)*error == result &&
		    !lines_include(&definition->calling_lines, line) &&
		    !lines_include(&definition->branching_lines, line))
			LIST_ADD(arena, &lines, line);
	}
	lines_sort(&lines);
	return lines;
}
