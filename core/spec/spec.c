/* SPDX-License-Identifier: MIT */
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "spec/scanner.h"

static int add_argument(struct scanner *scanner, struct probe_spec *spec)
{
	const char *start = scanner->at;
	struct argument_spec argument;

	if (spec->arguments.count == SPEC_MOST_ARGUMENTS)
		return scan_fail(scanner, start, "a probe can have at most %d arguments",
		                 SPEC_MOST_ARGUMENTS);
	if (parse_argument(scanner, &spec->point, &argument) != 0)
		return -1;
	LIST_EACH (earlier, &spec->arguments)
		if (text_equal(earlier->name, argument.name))
			return scan_fail(scanner, start, "two arguments are named %s",
			                 argument.name);
	LIST_ADD(scanner->arena, &spec->arguments, argument);
	return 0;
}

int spec_parse(struct arena *arena, const char *text, struct probe_spec *spec,
               struct tapline_error *error)
{
	struct scanner scanner = { arena, error, "probe", text, text };

	*spec = (struct probe_spec){ 0 };
	if (scan_begin(&scanner) != 0 || parse_point(&scanner, spec) != 0)
		return -1;
	spec->text = scanner.text;
	for (scan_spaces(&scanner); *scanner.at; scan_spaces(&scanner))
		if (add_argument(&scanner, spec) != 0)
			return -1;
	return 0;
}

const struct probe_spec *spec_with_task_id(struct arena *arena, const struct probe_spec *spec,
                                           const char *name)
{
	static const struct expression uid = { .kind = EXPRESSION_UID };
	static const struct expression cgroup = { .kind = EXPRESSION_CGROUP };
	const char *word = name + (*name == '$');
	bool is_uid = strcmp(word, "uid") == 0;
	struct argument_spec added = { is_uid ? "$uid" : "$cgroup",
		                       .expression = is_uid ? &uid : &cgroup };
	struct probe_spec longer = *spec;

	if (strcmp(word, added.text + 1) != 0)
		return spec;
	longer.arguments = (__typeof__(longer.arguments)){ 0 };
	LIST_EACH (argument, &spec->arguments) {
		enum expression_kind kind = argument->expression->kind;
		bool is_namesake = text_equal(
			argument->name ? argument->name : spec_source_name(argument->expression),
			word);

		if (text_equal(argument->text, added.text) || (is_namesake && word == name))
			return spec;
		/* With the $, it must be the task's whatever else there is. */
		if (word != name &&
		    (is_namesake || kind == EXPRESSION_PARAMS || kind == EXPRESSION_VARS))
			added.name = added.text;
		LIST_ADD(arena, &longer.arguments, *argument);
	}
	LIST_ADD(arena, &longer.arguments, added);
	return arena_copy(arena, &longer, sizeof(longer));
}

const char *spec_source_name(const struct expression *expression)
{
	switch (expression->kind) {
	case EXPRESSION_NAME:
		return strrchr(expression->name, ':') ? strrchr(expression->name, ':') + 1
		                                      : expression->name;
	case EXPRESSION_MEMBER:
	case EXPRESSION_ARROW:
		return expression->name;
	case EXPRESSION_INDEX:
	case EXPRESSION_DEREFERENCE:
	case EXPRESSION_ADDRESS_OF:
	case EXPRESSION_CAST:
		return spec_source_name(expression->operand);
	default:
		return NULL;
	}
}

bool spec_contains(const struct expression *expression, enum expression_kind kind)
{
	return expression &&
	       (expression->kind == kind || spec_contains(expression->operand, kind) ||
	        spec_contains(expression->other, kind));
}

static char *without_spaces(const char *text, size_t length, bool has_escapes)
{
	char *result = heap_alloc(length + 1, 1);
	char *end = result;

	for (size_t i = 0; i < length; i++) {
		if (has_escapes && text[i] == '\\' && i + 1 < length && !is_space(text[++i]))
			*end++ = '\\';
		if (!is_space(text[i]))
			*end++ = text[i];
	}
	return result;
}

bool spec_pattern_matches(const char *pattern, const char *line, size_t length)
{
	char *glob = without_spaces(pattern, strlen(pattern), true);
	char *text = without_spaces(line, length, false);
	bool matches = fnmatch(glob, text, 0) == 0;

	free(glob);
	free(text);
	return matches;
}
