/* SPDX-License-Identifier: MIT */
/* Chooses the lines that a number, a pattern or `:*` means, in every copy of their code. */
#include <errno.h>
#include <string.h>

#include "base/text.h"
#include "debug/source.h"
#include "plan/lines.h"

struct choice {
	struct resolver *resolver;
	const struct probe_point *wanted;
	const struct file_code *code;
	line_list lines;
	point_list *points;
	struct tapline_error *error;
};

/* What the user's line numbers count from. */
static uint32_t base_of(const struct choice *choice)
{
	return choice->wanted->function ? choice->code->instances.items[0]->declared.line : 0;
}

static const char *spell_line(const struct choice *choice, uint32_t line)
{
	const struct probe_point *wanted = choice->wanted;

	return arena_format(&choice->resolver->arena, "%s:%u",
	                    wanted->function ? choice->code->instances.items[0]->name
	                                     : wanted->file,
	                    line - base_of(choice));
}

static void warn_of_folds(const struct choice *choice, struct instance *instance, uint32_t line)
{
	struct resolver *resolver = choice->resolver;
	string_list tests = { 0 };

	LIST_EACH (fold, &source_flow_of(resolver, instance)->folds)
		if (fold->unseen == line)
			LIST_ADD(&resolver->arena, &tests, spell_line(choice, fold->test));
	if (tests.count)
		report_warning(resolver_reporter(resolver),
		               "%s may give no hit when it follows %s, into which the compiler has "
		               "folded it",
		               spell_line(choice, line),
		               text_join(&resolver->arena, &tests, " or "));
}

static void warn_of_lost_paths(const struct choice *choice, struct instance *instance,
                               uint32_t line)
{
	enum lost_paths lost = line_lost_paths(choice->resolver, instance, line);
	const struct reporter *reporter = resolver_reporter(choice->resolver);
	/* The kernel's style forbids macros that return. */
	bool is_in_program = object_describe(instance->function->unit->debug->object)->kind ==
	                     TAPLINE_OBJECT_PROGRAM;
	const char *macro = lost == EXITS_ARE_THE_LINE && is_in_program
	                            ? hidden_return_of(choice->resolver, instance).macro
	                            : NULL;

	if (macro)
		report_warning(reporter,
		               "%s has no code of its own on some paths, so every exit from %s "
		               "counts as a pass, even if %s returns",
		               spell_line(choice, line), instance->name, macro);
	else if (lost == EXITS_MAY_BE_THE_LINE)
		report_warning(
			reporter,
			"%s has no code of its own on some paths, so every exit from %s counts as "
			"a pass, even by an earlier return; with -s DIR the source can tell",
			spell_line(choice, line), instance->name);
	else if (lost == SOME_EXITS_ARE_THE_LINE)
		report_warning(reporter,
		               "%s has no code of its own on some paths, which give no hit; %s "
		               "sees every exit",
		               spell_line(choice, line),
		               spell_line(choice, closing_line_of(instance)));
	else if (lost == NO_LOST_PATHS)
		warn_of_folds(choice, instance, line);
}

static bool has_line(struct instance *instance, uint32_t line)
{
	if (line == instance->declared.line)
		return true;
	LIST_EACH (row, &instance->function->rows)
		if (row->at.line == line && row_owner(instance->function, row) == instance)
			return true;
	LIST_EACH (callee, &instance->function->instances)
		if ((*callee)->caller == instance && (*callee)->called.line == line)
			return true;
	return false;
}

static void add_line(const struct choice *choice, uint32_t line)
{
	bool is_in_own_function = false;

	LIST_EACH (instance, &choice->code->instances) {
		if (line < (*instance)->declared.line || !has_line(*instance, line))
			continue;
		is_in_own_function = true;
		points_add_line(choice->resolver, *instance, line, choice->points);
		if (choice->wanted->kind != POINT_STEPS)
			warn_of_lost_paths(choice, *instance, line);
	}
	/* Otherwise such rows are left of an inlined copy, and its caller's names would mislead. */
	if (!is_in_own_function)
		LIST_EACH (instance, &choice->code->includers)
			points_add_included_line(
				choice->resolver, *instance,
				(struct source_point){ choice->code->file, .line = line },
				choice->points);
}

static int refuse_line(const struct choice *choice, uint64_t number)
{
	const char *why = "has no code of its own";
	string_list nearest = { 0 };
	uint32_t before = 0;
	uint32_t after = 0;

	LIST_EACH (line, &choice->lines) {
		if (line->number == number && line->has_code)
			why = "has code, but no statement begins there";
		if (line_can_be_probed(line) && line->number < number)
			before = line->number;
		if (line_can_be_probed(line) && line->number > number && !after)
			after = line->number;
	}
	if (before)
		LIST_ADD(&choice->resolver->arena, &nearest, spell_line(choice, before));
	if (after)
		LIST_ADD(&choice->resolver->arena, &nearest, spell_line(choice, after));
	tapline_error_set(choice->error, ENOENT, "line %llu of %s %s", (unsigned long long)number,
	                  choice->code->file, why);
	if (nearest.count == 0)
		return -1;
	return tapline_fail_hint(choice->error, "the nearest that %s: %s",
	                         nearest.count > 1 ? "can be probed are" : "can be probed is",
	                         text_join(&choice->resolver->arena, &nearest, " and "));
}

static int choose_by_number(const struct choice *choice)
{
	uint64_t number = (uint64_t)base_of(choice) + choice->wanted->line;

	LIST_EACH (line, &choice->lines) {
		if (line->number == number && line_can_be_probed(line)) {
			add_line(choice, line->number);
			return 0;
		}
	}
	return refuse_line(choice, number);
}

static int choose_by_pattern(const struct choice *choice)
{
	const struct source *source =
		unit_source(choice->code->unit, choice->code->file, choice->error);
	const char *pattern = choice->wanted->pattern;
	const struct line *line = choice->lines.items;
	uint32_t last = line[choice->lines.count - 1].number;
	uint32_t codeless = 0;
	int result = -1;

	if (!source)
		return -1;
	for (uint32_t number = base_of(choice); number <= last; number++) {
		const char *text = source_line(source, number);

		while (line->number < number)
			line++;
		if (!text || !spec_pattern_matches(pattern, text, strlen(text)))
			continue;
		if (line->number == number && line_can_be_probed(line)) {
			add_line(choice, number);
			result = 0;
		} else {
			codeless = number;
		}
	}
	if (result == 0 || codeless)
		return result == 0 ? 0 : refuse_line(choice, codeless);
	tapline_error_set(choice->error, ENOENT, "no line of %s matches %s",
	                  choice->wanted->function ? choice->wanted->function : choice->code->file,
	                  pattern);
	return tapline_fail_hint(choice->error, "a pattern must match the whole line: try %s%s%s",
	                         *pattern == '*' ? "" : "*", pattern,
	                         text_ends_with(pattern, "*") ? "" : "*");
}

static int choose_all(const struct choice *choice)
{
	LIST_EACH (line, &choice->lines)
		if (line->has_statement)
			add_line(choice, line->number);
	return 0;
}

/* Succeeds if any of the functions or files has such a line. */
static int choose(struct resolver *resolver, const struct probe_point *wanted,
                  const file_code_list *found, point_list *points, struct tapline_error *error)
{
	int result = -1;

	LIST_EACH (code, found) {
		struct choice choice = { resolver, wanted, code, lines_of_all(resolver, code),
			                 points,   error };
		int chosen;

		if (wanted->kind == POINT_LINE)
			chosen = choose_by_number(&choice);
		else
			chosen = wanted->kind == POINT_PATTERN ? choose_by_pattern(&choice)
			                                       : choose_all(&choice);
		result = chosen == 0 ? 0 : result;
	}
	return result;
}

int points_find_in_functions(struct resolver *resolver, struct object *object,
                             const struct probe_point *wanted, const copy_list *copies,
                             point_list *points, struct tapline_error *error)
{
	file_code_list found = { 0 };

	if (copies_by_source(resolver, object, copies, &found, error) != 0)
		return -1;
	return choose(resolver, wanted, &found, points, error);
}

int points_find_in_file(struct resolver *resolver, struct object *object,
                        const struct probe_point *wanted, point_list *points,
                        struct tapline_error *error)
{
	file_code_list found = { 0 };

	if (copies_in_file(resolver, object, wanted->file,
	                   wanted->kind == POINT_LINE ? wanted->line : 0, &found, error) != 0)
		return -1;
	return choose(resolver, wanted, &found, points, error);
}
