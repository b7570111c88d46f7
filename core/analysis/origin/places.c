/* SPDX-License-Identifier: MIT */
#include "analysis/origin/places.h"

#include <ctype.h>
#include <string.h>

#include "base/errno-names.h"
#include "base/text.h"
#include "debug/source.h"
#include "debug/storage.h"
#include "debug/type-dwarf.h"
#include "debug/variable.h"
#include "syntax/body.h"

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

static bool gives_error(const char *line, int64_t error)
{
	const char *name = is_negative_errno(error) ? errno_name((uint64_t)-error) : NULL;
	char patterns[160];

	if (!name)
		return false;
	snprintf(patterns, sizeof(patterns), "*[!=!]= -%s;*|*[?:n] -%s[; ]*|*(-%s)*", name, name,
	         name);
	return text_matches_any(patterns, line);
}

static bool returns_bool(struct instance *instance)
{
	return debug_type_of(instance->function->unit->debug, &instance->die)->kind == TYPE_BOOL;
}

enum making places_make_error(struct routines *routines, const struct op *earlier,
                              const struct op *test, int64_t error)
{
	source_place_list before = places_of(routines, earlier), after = places_of(routines, test);
	enum making making = source_of(&after.items[0]) ? PASSES_ERROR_ON : MAY_DO_EITHER;
	size_t outermost = 0;

	/* The callers of a function that has both only get its result. */
	for (size_t i = 1; i < MIN(before.count, after.count) &&
	                   before.items[i].instance == after.items[i].instance;
	     i++)
		outermost = returns_bool(after.items[i].instance) ? outermost : i;
	for (size_t i = outermost; i < after.count; i++) {
		const struct source_place *place = &after.items[i];
		const struct source *source = source_of(place);
		uint32_t first = i < before.count && before.items[i].instance == place->instance
		                         ? before.items[i].line
		                         : 0;

		for (uint32_t at = source ? place->instance->declared.line : 0;
		     source && source_line(source, at) && *source_line(source, at) != '}'; at++) {
			if (!gives_error(source_line(source, at), error))
				continue;
			if (at >= first)
				return MAKES_ERROR;
			making = MAY_DO_EITHER;
		}
	}
	return making;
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

bool place_is_condition(struct source_place place)
{
	const struct source *source = source_of(&place);
	struct arena arena = { 0 };

	place_widen(&place);
	const char *text = source ? place_text(&arena, &place) : NULL;
	/* A return is one only if it has something to test. */
	bool found = !source || strchr(text, '?') ||
	             (end_of_condition(source, place.line) &&
	              (*text != 'r' || strpbrk(text, "(<>=!&|")) &&
	              !text_matches_any("return -E*;|return ERR_PTR(-E*;", text));

	arena_release(&arena);
	return found;
}

static const struct op *comparison_of(const struct op *op)
{
	const struct op *at = op;

	for (unsigned i = 0; i < LONGEST_CONDITION && at->previous.count == 1; i++) {
		at = at->previous.items[0];
		for (uint32_t j = 0; j < at->effect_count; j++)
			if (at->effects[j].kind >= TAPLINE_EFFECT_COMPARE && !at->has_own_test)
				return at;
	}
	return op;
}

static size_t indentation(const struct source *source, uint32_t number)
{
	const char *line = source_line(source, number);

	return line ? strspn(line, " \t") : 0;
}

/* Moves a place to the innermost condition that governs it, by the indentation. */
static bool move_to_condition(struct source_place *place)
{
	const struct source *source = source_of(place);

	for (uint32_t at = place->line; source && at-- > 1 && *source_line(source, at) != '{';) {
		if (indentation(source, at) < indentation(source, place->line) &&
		    end_of_condition(source, at) && *trimmed(source, at) != 'r') {
			place->line = place->last_line = at;
			return true;
		}
		/* A block that has ended governs nothing after it. */
		if (text_equal(trimmed(source, at), "}") &&
		    indentation(source, at) < indentation(source, place->line))
			break;
	}
	return false;
}

/* A conditional move, and even its comparison, often has the line of one of its values. */
static source_place_list places_of_choice(struct routines *routines, const struct op *op)
{
	source_place_list both[] = { places_of(routines, comparison_of(op)),
		                     places_of(routines, op) };

	for (size_t i = 0; i < COUNT_OF(both); i++)
		if (place_is_condition(both[i].items[both[i].count - 1]))
			return both[i];
	for (size_t i = 0; i < COUNT_OF(both); i++)
		if (move_to_condition(&both[i].items[both[i].count - 1]))
			return both[i];
	return both[0];
}

source_place_list places_of_cause(struct routines *routines, const struct cause *cause)
{
	if (cause->kind == CAUSE_TEST && cause->op->kind == OP_PLAIN)
		return places_of_choice(routines, cause->op);
	source_place_list places = places_of(routines, cause->op);
	struct source_place *last = &places.items[places.count - 1];
	const struct source *source = cause->kind == CAUSE_CONSTANT ? source_of(last) : NULL;

	/* A function that only returns a constant has its one instruction on the closing brace. */
	if (source && *source_line(source, last->line) == '}' &&
	    text_starts_with(trimmed(source, last->line - 1), "return "))
		last->last_line = --last->line;
	return places;
}

size_t places_find_maker(struct routines *routines, const source_place_list *places,
                         const struct cause *cause)
{
	source_place_list set = cause->constant ? places_of(routines, cause->constant) : *places;
	bool in_kernel = !callee_is_in_program(cause->op->routine->callee);
	size_t at = places->count - 1;

	for (; at > 0 && cause->kind == CAUSE_TEST; at--) {
		struct instance *instance = places->items[at].instance;
		const struct source *source =
			in_kernel && cause->number < 0 ? source_of(&places->items[at]) : NULL;
		bool sets_it = at < set.count && set.items[at].instance == instance;

		if (cause->number && returns_bool(instance))
			continue;
		if (source && instance->declared.file == places->items[at].file
		            ? body_names_an_error(source, instance->declared.line)
		            : sets_it)
			break;
	}
	/* As in `count = read_header();`, whose result the compiler no longer tests. */
	for (size_t inner = at; cause->kind == CAUSE_TEST && inner < places->count; inner++)
		if (place_is_condition(places->items[inner]))
			return inner;
	return at;
}

const char *place_text(struct arena *arena, const struct source_place *place)
{
	const struct source *source = source_of(place);
	string_list lines = { 0 };

	for (uint32_t number = place->line; source && number <= place->last_line; number++)
		LIST_ADD(arena, &lines, trimmed(source, number));
	return source ? text_join(arena, &lines, " ") : NULL;
}

static bool returns_literal(const char *line)
{
	return text_matches_any("return -E*;|return ERR_PTR(-E*;|return [0-9];", line);
}

/* The condition that alone governs a return; its line is 0 if there is none. */
static struct source_place guard_of_return(const struct source *source, struct source_place place)
{
	uint32_t line = place.line;
	bool is_guard = returns_literal(trimmed(source, line)) && move_to_condition(&place) &&
	                text_starts_with(trimmed(source, place.line), "if ");

	place_widen(&place);
	for (uint32_t at = place.last_line + 1; is_guard && at < line; at++)
		is_guard = !end_of_condition(source, at) && !strstr(trimmed(source, at), "else");
	return is_guard ? place : (struct source_place){ 0 };
}

source_place_list place_later_guards(struct arena *arena, const struct source_place *place,
                                     int64_t error)
{
	const struct source *source = source_of(place);
	bool is_test = place_is_condition(*place);
	source_place_list guards = { 0 };
	struct source_place at = *place;

	if (!source || place->instance->declared.file != place->file ||
	    (is_test && (!text_starts_with(trimmed(source, place->line), "if ") ||
	                 !returns_literal(trimmed(source, place->last_line + 1)) ||
	                 gives_error(trimmed(source, place->last_line + 1), error))))
		return guards;
	for (at.line = place->instance->declared.line;
	     source_line(source, at.line) && *source_line(source, at.line) != '}'; at.line++) {
		if (!gives_error(trimmed(source, at.line), error))
			continue;
		struct source_place guard = guard_of_return(source, at);

		if (!guard.line)
			return (source_place_list){ 0 };
		if (guard.line > place->line || !is_test)
			LIST_ADD(arena, &guards, guard);
	}
	return guards;
}

static bool is_blank(const char *line)
{
	return !*line || text_matches_any("/[*/]*|[*]|[*][ /]*", line);
}

/* Whether any such instruction has a line of the place's, or is in something inlined there. */
static bool has_own_code(const struct source_place *place, const struct routine *routine,
                         bool only_branches)
{
	LIST_EACH (op, &routine->ops) {
		bool counts = !only_branches || ((*op)->is_conditional && (*op)->kind != OP_PLAIN);
		uint32_t line = counts ? instance_line_at(place->instance, (*op)->address) : 0;

		if (line >= place->line && line <= place->last_line)
			return true;
	}
	return false;
}

/* A test that the configuration has made constant has no row. A merged one may have only that. */
static bool has_row(const struct source_place *place)
{
	LIST_EACH (row, &place->instance->function->rows)
		if (row->at.file == place->file && row->at.line >= place->line &&
		    row->at.line <= place->last_line)
			return true;
	return false;
}

/* One comparison can check a range, or several bits, but only one equality. */
static bool tests_equality(const struct op *test)
{
	const struct op *comparison = comparison_of(test);

	return (test->condition == TAPLINE_WHEN_ZERO ||
	        test->condition == (uint16_t)~TAPLINE_WHEN_ZERO) &&
	       comparison != test && !comparison->is_conditional &&
	       comparison->effects->kind == TAPLINE_EFFECT_COMPARE &&
	       comparison->effects->b.kind == TAPLINE_DATUM_CONSTANT &&
	       comparison->effects->b.number != 0;
}

struct source_place place_twin(const struct source_place *place, const struct op *test)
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
		    twin.line != place->line && has_row(&twin) &&
		    !has_own_code(&twin, test->routine, true) &&
		    (!tests_equality(test) || has_own_code(&twin, test->routine, false)))
			return twin;
	}
	return (struct source_place){ 0 };
}

static const struct type *member_of(const struct type *type, const char *name)
{
	struct member member;

	return type && type->kind == TYPE_STRUCT && type_find_member(type, name, &member, NULL)
	               ? member.type
	               : NULL;
}

/* Takes the members that follow a variable, and adds them to its text. NULL if one is unknown. */
static const struct type *take_members(struct arena *arena, const struct type *type,
                                       const char **at, const char **text)
{
	while (type && (**at == '.' || text_starts_with(*at, "->"))) {
		const char *sign = **at == '.' ? "." : "->";
		const char *name = arena_substring(arena, *at + strlen(sign),
		                                   strspn(*at + strlen(sign), WORD_CHARACTERS));
		const struct type *holder = type->kind == TYPE_POINTER ? type->target : type;

		*at += strlen(sign) + strlen(name);
		type = (*sign == '.') == (holder == type) ? member_of(holder, name) : NULL;
		/* Half of a socket's members are macros for these. */
		if (!type && text_starts_with(name, "sk_")) {
			name = arena_format(arena, "__sk_common.skc_%s", name + strlen("sk_"));
			type = member_of(member_of(holder, "__sk_common"), strchr(name, '.') + 1);
		}
		*text = arena_format(arena, "%s%s%s", *text, sign, name);
	}
	return type;
}

/* Whether it is handed to a function, other than those that only say what it is. */
static bool is_argument(const char *text, const char *at)
{
	for (int depth = 0; at > text && depth >= 0; at--)
		depth += (at[-1] == ')') - (at[-1] == '(');
	const char *name = at;

	while (name > text && strchr(WORD_CHARACTERS, name[-1]))
		name--;
	return name < at && !text_matches_any("likely(*|unlikely(*|IS_ERR*|WARN*|if(*", name);
}

/*
 * Where a compiler has folded an assignment into the test, it may still describe the variable's old
 * value there. That is mostly a constant, which no test would need to read.
 */
static bool may_be_stale(const struct position *pos, struct variable *variable,
                         const struct source_place *place, const struct op *op)
{
	const struct storage *storage = variable_storage(pos, variable);
	struct source_place before = *place;

	LIST_EACH (piece, &storage->pieces)
		if (piece->kind == PIECE_BYTES ||
		    (piece->kind == PIECE_NUMBER && piece->term->kind == TERM_CONSTANT))
			return true;
	before.line = before.last_line = place->line - 1;
	return text_starts_with(trimmed(source_of(place), before.line),
	                        arena_format(pos->arena, "%s = ", variable->name)) &&
	       !has_own_code(&before, op->routine, false);
}

string_list place_values(struct arena *arena, const struct source_place *place, const struct op *op)
{
	const char *text = place_text(arena, place);
	string_list names = { 0 }, values = { 0 };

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
		                   &variable) ||
		    may_be_stale(&pos, &variable, place, op))
			continue;
		const char *name = arena_substring(arena, start, length);
		const struct type *type =
			take_members(arena, debug_type_of(debug, &variable.die), &at, &name);

		if (type && type->kind == TYPE_POINTER && !type->target->is_char && start > text &&
		    start[-1] == '*' && type_is_integer(type->target)) {
			type = type->target;
			name = arena_format(arena, "*%s", name);
		}
		if (!type || *at == '(' || !(type_is_integer(type) || type->kind == TYPE_POINTER) ||
		    string_list_has(&names, name))
			continue;
		/* The address of a structure tells nothing, unless it is itself what is tested. */
		if (type->kind == TYPE_POINTER && type->target->kind == TYPE_STRUCT &&
		    is_argument(text, start))
			continue;
		LIST_ADD(arena, &names, name);
		LIST_ADD(arena, &values,
		         arena_format(arena, "%s%s", name,
		                      type->kind == TYPE_POINTER
		                              ? (type->target->is_char ? ":string" : "")
		                      : text_starts_with(at, " & ") ? ":x"
		                                                    : ""));
	}
	return values;
}
