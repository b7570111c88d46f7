/* SPDX-License-Identifier: MIT */
#include "debug/reassigned.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"
#include "debug/source.h"

static struct source_point first_code(const struct position *pos, const struct instance *instance)
{
	uint64_t start =
		instance->caller ? pos->address : function_prologue_end(instance->function);

	LIST_EACH (row, &instance->function->rows)
		if (row->end > MAX(start, row->address) && row_point_in(row, instance).line != 0)
			return row_point_in(row, instance);
	return instance->declared;
}

static const char *text_between(struct arena *arena, const struct source *source, uint32_t first,
                                struct source_point end)
{
	string_list lines = { 0 };

	for (uint32_t number = first; number <= end.line && source_line(source, number); number++) {
		const char *line = source_line(source, number);
		size_t length = (size_t)((strstr(line, "//") ?: strchr(line, 0)) - line);

		if (number == end.line)
			length = MIN(length, end.column);
		LIST_ADD(arena, &lines, arena_substring(arena, line, length));
	}
	return text_join(arena, &lines, " ");
}

static bool is_step(const char *text)
{
	return text_starts_with(text, "++") || text_starts_with(text, "--");
}

/* The name at [start, end) is in a function's body, so at least a brace comes before it. */
static bool is_assigned_at(const char *start, const char *end)
{
	const char *before = start - 1;
	const char *after = end + strspn(end, " \t");
	size_t sign = strspn(after, "+-*/%&|^<>");

	while (isspace((unsigned char)*before))
		before--;
	if (*before == '.' || (*before == '>' && before[-1] == '-'))
		return false;
	if (is_step(after))
		return true;
	if (*before != '{' && is_step(before - 1))
		return !text_starts_with(after, "->") && *after != '[';
	return *before != '*' && after[sign] == '=' && after[sign + 1] != '=' &&
	       !(sign == 1 && strchr("<>", *after));
}

enum reassigned parameter_reassigned(const struct position *pos, const struct variable *parameter)
{
	const struct instance *instance = parameter->instance;
	const struct source *source =
		unit_source(instance->function->unit, instance->declared.file, NULL);

	if (!source_line(source, instance->declared.line))
		return SOURCE_NOT_FOUND;
	const char *body = strchr(text_between(pos->arena, source, instance->declared.line,
	                                       first_code(pos, instance)),
	                          '{');
	/* The first code may be part of an assignment, which has then not happened yet. */
	const char *last = body ? strrchr(body, ';') : NULL;

	for (const char *at = body;
	     last && (at = text_find_word(body, at + 1, parameter->name)) && at < last;)
		if (is_assigned_at(at, at + strlen(parameter->name)))
			return REASSIGNED;
	return NOT_REASSIGNED;
}
