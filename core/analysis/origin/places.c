/* SPDX-License-Identifier: MIT */
#include "analysis/origin/places.h"

#include <ctype.h>
#include <string.h>

#include "analysis/why/outline.h"
#include "base/text.h"
#include "debug/source.h"
#include "debug/type-dwarf.h"
#include "debug/variable.h"

enum { LONGEST_CONDITION = 12, LONGEST_HELPER = 400, MOST_VALUES = 6 };

#define WORD_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

source_place_list places_of(struct routines *routines, const struct op *op)
{
	struct arena *arena = routines_arena(routines);
	struct function *function = callee_function(&routines->callees, op->routine->callee);
	struct row *row = function ? function_row_at(function, op->address) : NULL;
	source_place_list inward = { 0 }, outward = { 0 };
	struct source_point at = row ? row->at : (struct source_point){ 0 };

	for (struct instance *instance = row ? row_owner(function, row) : NULL; instance;
	     instance = instance->caller) {
		LIST_ADD(arena, &outward,
		         { die_qualified_name(arena, &instance->die), at.line ? at.file : NULL,
		           at.line, at.line, instance });
		at = instance->called;
	}
	if (outward.count == 0)
		LIST_ADD(arena, &outward, { .function = op->routine->callee->name });
	while (outward.count > 0)
		LIST_ADD(arena, &inward, outward.items[--outward.count]);
	return inward;
}

/* NULL unless statements begin in the text where the debuginfo says. */
static const struct source *source_of(const struct source_place *place)
{
	if (!place->instance || !place->file)
		return NULL;
	struct function *function = place->instance->function;
	const struct source *source = unit_source(function->unit, place->file, NULL);
	struct source_body body = { 0 };
	struct arena arena = { 0 };

	LIST_EACH (row, &function->rows)
		if (row->is_statement && row->at.line && row->at.column &&
		    row->at.file == place->file)
			LIST_ADD(&arena, &body.starts, row->at);
	bool fits = source && definition_fits(&body, &source->lines) &&
	            source_line(source, place->line);

	arena_release(&arena);
	return fits ? source : NULL;
}

static const char *trimmed(const struct source *source, uint32_t number)
{
	const char *line = source_line(source, number);

	return line ? line + strspn(line, " \t") : "";
}

static bool names_an_error(const char *line)
{
	for (const char *at = line; (at = strstr(at, "-E")); at++)
		if (isupper((unsigned char)at[2]) || isdigit((unsigned char)at[2]))
			return true;
	return false;
}

static bool body_names_an_error(const struct source *source, uint32_t first)
{
	for (uint32_t number = first; number < first + LONGEST_HELPER; number++) {
		const char *line = source_line(source, number);

		if (!line || names_an_error(line))
			return line != NULL;
		if (*line == '}' || (number == first && strchr(line, '}')))
			break;
	}
	return false;
}

size_t places_find_maker(struct routines *routines, const source_place_list *places,
                         const struct cause *cause)
{
	source_place_list set = cause->constant ? places_of(routines, cause->constant) : *places;
	bool in_kernel =
		object_describe(cause->op->routine->callee->object)->kind != TAPLINE_OBJECT_PROGRAM;
	size_t at = places->count - 1;

	for (; at > 0 && cause->kind == CAUSE_TEST; at--) {
		struct instance *instance = places->items[at].instance;
		const struct source *source =
			in_kernel && cause->number < 0 ? source_of(&places->items[at]) : NULL;
		bool sets_it = at < set.count && set.items[at].instance == instance;

		if (cause->number &&
		    debug_type_of(instance->function->unit->debug, &instance->die)->kind ==
		            TYPE_BOOL)
			continue;
		if (source && instance->declared.file == places->items[at].file
		            ? body_names_an_error(source, instance->declared.line)
		            : sets_it)
			break;
	}
	return at;
}

/* The line on which a condition that begins on this one ends; 0 if none begins. */
static uint32_t end_of_condition(const struct source *source, uint32_t first)
{
	const char *at = trimmed(source, first);
	int depth = 0;

	at += strspn(at, "} \t");
	at += text_starts_with(at, "else ") ? strlen("else ") : 0;
	if (!text_matches_any("if[ (]*|while[ (]*|switch[ (]*|for[ (]*|return[ (]*", at))
		return 0;
	bool is_return = *at == 'r';

	for (uint32_t number = first; number < first + LONGEST_CONDITION;
	     at = trimmed(source, ++number))
		for (; *at; at++)
			if (is_return ? *at == ';'
			              : (depth += (*at == '(') - (*at == ')')) == 0 && *at == ')')
				return number;
	return 0;
}

void place_widen(struct source_place *place)
{
	const struct source *source = source_of(place);

	for (uint32_t first = place->line;
	     source && first > 0 && first + LONGEST_CONDITION > place->line; first--) {
		uint32_t last = end_of_condition(source, first);

		if (last >= place->line) {
			place->line = first;
			place->last_line = last;
		}
		if (last)
			return;
	}
}

const char *place_text(struct arena *arena, const struct source_place *place)
{
	const struct source *source = source_of(place);
	string_list lines = { 0 };

	for (uint32_t number = place->line; source && number <= place->last_line; number++)
		LIST_ADD(arena, &lines, trimmed(source, number));
	return source ? text_join(arena, &lines, " ") : NULL;
}

static bool is_blank(const char *line)
{
	return !*line || text_matches_any("/[*/]*|[*]|[*][ /]*", line);
}

/* Whether any branch has a line of the place's, or is in something inlined there. */
static bool has_own_branch(const struct source_place *place, const struct routine *routine)
{
	LIST_EACH (op, &routine->ops) {
		bool is_branch = (*op)->is_conditional && (*op)->kind != OP_PLAIN;
		uint32_t line = is_branch ? instance_line_at(place->instance, (*op)->address) : 0;

		if (line >= place->line && line <= place->last_line)
			return true;
	}
	return false;
}

/* A test that the configuration has made constant has no instruction, and nor has a merged one
 * always. */
static bool has_row(const struct source_place *place)
{
	LIST_EACH (row, &place->instance->function->rows)
		if (row->at.file == place->file && row->at.line >= place->line &&
		    row->at.line <= place->last_line)
			return true;
	return false;
}

struct source_place place_twin(const struct source_place *place, const struct routine *routine)
{
	const struct source *source = source_of(place);
	struct source_place twin = *place;

	for (int way = -1; source && end_of_condition(source, place->line) && way <= 1; way += 2) {
		uint32_t at = way < 0 ? place->line - 1 : place->last_line + 2;

		while (source_line(source, at) && is_blank(trimmed(source, at)))
			at += (uint32_t)way;
		twin.line = twin.last_line = way < 0 ? at - 1 : at;
		place_widen(&twin);
		if (source_line(source, twin.line) && end_of_condition(source, twin.line) &&
		    text_equal(trimmed(source, twin.last_line + 1),
		               trimmed(source, place->last_line + 1)) &&
		    twin.line != place->line && has_row(&twin) && !has_own_branch(&twin, routine))
			return twin;
	}
	return (struct source_place){ 0 };
}

/* Takes the members that follow a variable. NULL if one of them is unknown. */
static const struct type *take_members(struct arena *arena, const struct type *type,
                                       const char **at)
{
	while (type && (**at == '.' || text_starts_with(*at, "->"))) {
		const char *name = *at + (**at == '.' ? 1 : 2);
		size_t length = strspn(name, WORD_CHARACTERS);
		const struct type *holder = type->kind == TYPE_POINTER ? type->target : type;
		struct member member;

		type = holder->kind == TYPE_STRUCT && (**at == '.') == (holder == type) &&
		                       type_find_member(holder,
		                                        arena_substring(arena, name, length),
		                                        &member, NULL)
		               ? member.type
		               : NULL;
		*at = name + length;
	}
	return type;
}

string_list place_values(struct arena *arena, const struct source_place *place, const struct op *op)
{
	const char *text = place_text(arena, place);
	string_list values = { 0 };

	for (const char *at = text; at && *at && values.count < MOST_VALUES;) {
		const char *start = at;
		size_t length = strspn(at, WORD_CHARACTERS);
		struct debug *debug = place->instance->function->unit->debug;
		struct position pos = { arena,
			                debug->object,
			                debug,
			                place->instance,
			                op->address,
			                LAST_VIEW,
			                .scope_address = op->address };
		struct variable variable;

		at += MAX(length, 1U);
		if (!length || (start > text && strchr(".>\"'", start[-1])) ||
		    !variable_find(&pos, place->instance, arena_substring(arena, start, length),
		                   &variable))
			continue;
		const struct type *type =
			take_members(arena, debug_type_of(debug, &variable.die), &at);

		if (!type || *at == '(' || !(type_is_integer(type) || type->kind == TYPE_POINTER))
			continue;
		const char *value = arena_format(
			arena, "%.*s%s", (int)(at - start), start,
			type->kind == TYPE_POINTER && type->target->is_char ? ":string" : "");

		if (!string_list_has(&values, value))
			LIST_ADD(arena, &values, value);
	}
	return values;
}
