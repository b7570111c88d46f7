/* SPDX-License-Identifier: MIT */
/* Gives an event its fields, and each of its sites a way to read them. */
#include <string.h>

#include "plan/libc-errors.h"
#include "plan/lines.h"
#include "plan/planner.h"

enum { MAX_LINES_NAMED = 16 };

struct field_builder {
	struct planner *planner;
	struct event *event;
	struct tapline_error *error;
};

static size_t index_of_field(const struct event *event, const char *name)
{
	size_t index = 0;

	while (index < event->fields.count &&
	       strcmp(event->fields.items[index]->public.name, name) != 0)
		index++;
	return index;
}

static size_t add_field(const struct field_builder *builder, const char *name)
{
	struct arena *arena = builder->planner->arena;
	struct field *field = ARENA_NEW(arena, struct field);

	field->public = (struct tapline_field){ sizeof(field->public), .name = name };
	LIST_ADD(arena, &builder->event->fields, field);
	LIST_EACH (report, &builder->event->reports)
		LIST_ADD(arena, &(*report)->shapes, NULL);
	return builder->event->fields.count - 1;
}

static void set_shape(const struct field_builder *builder, struct action *report, size_t index,
                      struct shape *shape, bool at_entry)
{
	struct field *field = builder->event->fields.items[index];

	lower_shape(builder->planner, report, shape, at_entry);
	report->shapes.items[index] = shape;
	const struct term *absence = shape_absence(shape);

	if (!field->is_had && (!absence || !field->public.kind))
		field->public.kind = shape->kind;
	field->public.width = MAX(field->public.width, shape->width);
	field->is_had |= !absence;
	if (absence && (!field->absence || field->absence->status == TAPLINE_OPTIMIZED_OUT))
		field->absence = absence;
}

static const struct expression *root_of(const struct expression *expression)
{
	while (expression->operand)
		expression = expression->operand;
	return expression;
}

/* A call's arguments are read as it begins, and only its result and errno as it ends. */
static bool is_read_at_entry(const struct event *event, const struct expression *expression)
{
	return event->type.kind == TAPLINE_EVENT_CALL &&
	       !spec_contains(expression, EXPRESSION_RETVAL) &&
	       !name_is_errno(&event->reports.items[0]->point->pos, expression);
}

static struct shape *shape_of_argument(const struct field_builder *builder,
                                       const struct point *point,
                                       const struct argument_spec *argument,
                                       struct tapline_error *error)
{
	struct lexical_scope scope = scope_of_point(
		point, point->is_return && !is_read_at_entry(builder->event, argument->expression),
		error);
	struct lvalue lvalue;

	scope.user = argument->user;
	if (lvalue_of_expression(&scope, argument->expression, &lvalue) != 0)
		return NULL;
	return shape_of_lvalue(&scope, &lvalue, &argument->type,
	                       builder->planner->request->backend->max_capture_bytes);
}

static const char *default_name(const struct field_builder *builder,
                                const struct expression *expression)
{
	struct arena *arena = builder->planner->arena;

	if (spec_source_name(expression))
		return spec_source_name(expression);
	switch (expression->kind) {
	case EXPRESSION_REGISTER:
	case EXPRESSION_SYMBOL:
		return expression->name;
	case EXPRESSION_INDEX:
	case EXPRESSION_DEREFERENCE:
	case EXPRESSION_ADDRESS_OF:
	case EXPRESSION_CAST:
	case EXPRESSION_THIS_CPU:
		return default_name(builder, expression->operand);
	case EXPRESSION_RETVAL:
		return "retval";
	case EXPRESSION_CURRENT:
		return "current";
	case EXPRESSION_COMM:
		return "comm";
	case EXPRESSION_UID:
		return "uid";
	case EXPRESSION_CGROUP:
		return "cgroup";
	case EXPRESSION_STACK:
		return "stack";
	case EXPRESSION_STACK_SLOT:
		return arena_format(arena, "stack%d", (int)expression->number);
	case EXPRESSION_ARGUMENT:
		return arena_format(arena, "arg%d", (int)expression->number);
	default:
		return arena_format(arena, "arg%zu", builder->event->fields.count + 1);
	}
}

static bool is_name_taken(const struct event *event, const char *name)
{
	LIST_EACH (argument, &event->probe->spec->arguments)
		if (text_equal(argument->name, name))
			return true;
	return index_of_field(event, name) < event->fields.count ||
	       (event->type.kind == TAPLINE_EVENT_CALL &&
	        text_matches_any("retval|duration_ns", name));
}

static const char *free_name(const struct field_builder *builder, const char *wanted)
{
	const char *name = wanted;

	for (unsigned number = 2; is_name_taken(builder->event, name); number++)
		name = arena_format(builder->planner->arena, "%s_%u", wanted, number);
	return name;
}

/* A name need not mean something in every copy: overloads and globs differ. */
static int add_argument(const struct field_builder *builder, const struct argument_spec *argument,
                        const char *name)
{
	struct arena *arena = builder->planner->arena;
	size_t index = add_field(builder, name);
	struct field *field = builder->event->fields.items[index];
	bool is_anywhere = false;

	field->argument = argument;
	LIST_EACH (each, &builder->event->reports) {
		struct action *report = *each;
		struct tapline_error error;
		struct shape *shape = shape_of_argument(builder, report->point, argument, &error);

		is_anywhere |= shape != NULL;
		if (!shape) {
			if (each == builder->event->reports.items)
				*builder->error = error;
			shape = ARENA_NEW(arena, struct shape);
			shape->term = term_unavailable(arena, arena_string(arena, error.message));
		}
		set_shape(builder, report, index, shape,
		          is_read_at_entry(builder->event, argument->expression));
	}
	field->is_meaningless = !is_anywhere;
	return is_anywhere ? 0 : -1;
}

static void add_variable(const struct field_builder *builder, struct action *report,
                         const struct lexical_scope *scope, const char *name,
                         const struct lvalue *lvalue)
{
	struct event *event = builder->event;
	bool is_call = event->type.kind == TAPLINE_EVENT_CALL;
	struct shape *shape =
		shape_of_lvalue(scope, lvalue, &(struct display_type){ 0 },
	                        builder->planner->request->backend->max_capture_bytes);

	if (is_call && text_matches_any("retval|duration_ns", name))
		name = arena_format(builder->planner->arena, "%s_2", name);
	size_t index = index_of_field(event, name);

	if (index == event->fields.count) {
		if (is_name_taken(event, name))
			return;
		add_field(builder, name);
		if (event->type.kind == TAPLINE_EVENT_STEP)
			event->fields.items[index]->rule = FIELD_IF_CHANGED;
	}
	if (shape && !event->fields.items[index]->argument)
		set_shape(builder, report, index, shape, is_call);
}

static int add_variables(const struct field_builder *builder, bool only_parameters)
{
	struct event *event = builder->event;
	bool is_described = false;

	LIST_EACH (each, &event->reports) {
		const struct point *point = (*each)->point;
		struct lexical_scope scope = scope_of_point(
			point, point->is_return && event->type.kind != TAPLINE_EVENT_CALL,
			builder->error);
		named_lvalue_list variables = { 0 };

		/*
		 * A step is taken before its line runs, so what the line declares has no value yet.
		 */
		scope.pos.line -= event->type.kind == TAPLINE_EVENT_STEP && scope.pos.line > 0;
		if (lvalues_in_scope(&scope, only_parameters, &variables) != 0)
			continue;
		is_described = true;
		LIST_EACH (variable, &variables)
			add_variable(builder, *each, &scope, variable->name, &variable->lvalue);
	}
	return is_described ? 0 : -1;
}

static void add_marker_arguments(const struct field_builder *builder)
{
	struct arena *arena = builder->planner->arena;
	size_t count = 0;

	LIST_EACH (report, &builder->event->reports)
		count = MAX(count, marker_argument_count((*report)->point->marker));
	for (size_t number = 1; number <= count; number++) {
		struct expression expression = { EXPRESSION_ARGUMENT, .number = (int64_t)number };
		struct argument_spec argument = { arena_format(arena, "$arg%zu", number),
			                          .expression = arena_copy(arena, &expression,
			                                                   sizeof(expression)) };

		add_argument(builder, arena_copy(arena, &argument, sizeof(argument)),
		             argument.text + 1);
	}
}

static void remove_last_field(struct event *event)
{
	event->fields.count--;
	LIST_EACH (report, &event->reports)
		(*report)->shapes.count--;
}

/* Nobody asked for it, so it is left out wherever it cannot be had. */
static void add_libc_error(const struct field_builder *builder)
{
	struct event *event = builder->event;

	if (is_name_taken(event, "errno"))
		return;
	LIST_EACH (argument, &event->probe->spec->arguments)
		if (name_is_errno(&event->reports.items[0]->point->pos, argument->expression))
			return;
	size_t index = add_field(builder, "errno");

	event->fields.items[index]->public.traits = TAPLINE_FIELD_LABELLED;
	LIST_EACH (report, &event->reports) {
		struct tapline_error ignored;
		struct lexical_scope scope = scope_of_point((*report)->point, true, &ignored);
		struct shape *shape = libc_error_shape(&scope);

		if (shape)
			set_shape(builder, *report, index, shape, false);
		if (shape && shape_absence(shape))
			(*report)->shapes.items[index] = NULL;
	}
	if (!event->fields.items[index]->is_had)
		remove_last_field(event);
}

static int add_call_fields(const struct field_builder *builder, const struct argument_spec *result)
{
	static const struct expression retval = { .kind = EXPRESSION_RETVAL };
	static const struct argument_spec plain_result = { "$retval", .expression = &retval };
	struct tapline_error reason;
	struct field_builder quiet = { builder->planner, builder->event, &reason };

	if (add_argument(&quiet, result ? result : &plain_result, "retval") != 0) {
		if (result && !builder->event->probe->spec->point.is_glob) {
			*builder->error = reason;
			return -1;
		}
		remove_last_field(builder->event); /* the function is void */
	}
	size_t index = add_field(builder, "duration_ns");
	struct field *duration = builder->event->fields.items[index];

	duration->public.kind = TAPLINE_VALUE_UNSIGNED;
	duration->public.width = 8;
	duration->rule = FIELD_DURATION;
	duration->is_had = true;
	return 0;
}

int add_fields(struct planner *planner, struct event *event, struct tapline_error *error)
{
	const struct probe_spec *spec = event->probe->spec;
	const struct argument_spec *result = NULL;
	struct field_builder builder = { planner, event, error };
	bool is_call = event->type.kind == TAPLINE_EVENT_CALL;
	bool shows_result = is_call;
	int status = 0;

	if (spec->point.kind == POINT_MARKER && spec->arguments.count == 0)
		add_marker_arguments(&builder);
	LIST_EACH (argument, &spec->arguments) {
		enum expression_kind kind = argument->expression->kind;

		shows_result |= kind == EXPRESSION_RETVAL;
		if (kind == EXPRESSION_PARAMS || kind == EXPRESSION_VARS)
			status |= add_variables(&builder, kind == EXPRESSION_PARAMS);
		else if (is_call && kind == EXPRESSION_RETVAL &&
		         (!argument->name || strcmp(argument->name, "retval") == 0))
			result = argument;
		else
			status |= add_argument(
				&builder, argument,
				argument->name
					? argument->name
					: free_name(&builder,
			                            default_name(&builder, argument->expression)));
		if (status != 0 && !spec->point.is_glob)
			return -1;
	}
	if (shows_result && event->reports.count > 0)
		add_libc_error(&builder);
	return is_call ? status | add_call_fields(&builder, result) : status;
}

static bool is_had_at(const struct field_builder *builder, struct instance *instance, uint32_t line,
                      const struct argument_spec *argument)
{
	point_list points = { 0 };
	struct tapline_error ignored;

	points_add_line(builder->planner->resolver, instance, line, &points);
	LIST_EACH (point, &points) {
		struct shape *shape = shape_of_argument(builder, point, argument, &ignored);
		struct variable variable;
		const char *name = root_of(argument->expression)->name;

		if (shape && !shape_absence(shape) && !term_contains(shape->term, TERM_ENTRY) &&
		    variable_find(&point->pos, instance, name, &variable) &&
		    variable_is_visible(&point->pos, &variable) &&
		    (variable.is_parameter || variable.line < line))
			return true;
	}
	return false;
}

static const char *where_else(const struct field_builder *builder,
                              const struct argument_spec *argument)
{
	struct arena *arena = builder->planner->arena;
	const struct point *point = builder->event->reports.items[0]->point;
	struct instance *instance = point->pos.instance;
	string_list offsets = { 0 };
	string_list numbers = { 0 };

	if (!instance || root_of(argument->expression)->kind != EXPRESSION_NAME)
		return "";
	line_list lines = lines_of(builder->planner->resolver, instance);

	LIST_EACH (line, &lines) {
		if (offsets.count < MAX_LINES_NAMED && line_can_be_probed(line) &&
		    line->number != point->at.line &&
		    is_had_at(builder, instance, line->number, argument))
			LIST_ADD(arena, &offsets,
			         arena_format(arena, "%u", line->number - instance->declared.line));
		if (offsets.count > numbers.count)
			LIST_ADD(arena, &numbers, arena_format(arena, "%u", line->number));
	}
	if (offsets.count == 0)
		return "";
	return arena_format(arena, "\n  it can be had at %s:%s (line%s %s of %s)", instance->name,
	                    text_join(arena, &offsets, ", :"), numbers.count == 1 ? "" : "s",
	                    text_join(arena, &numbers, ", "), instance->declared.file);
}

void warn_of_absent_fields(struct planner *planner, const struct event *event)
{
	struct field_builder builder = { planner, .event = (struct event *)event };

	LIST_EACH (each, &event->fields) {
		const struct field *field = *each;

		if (field->is_had || !field->argument || field->is_meaningless)
			continue;
		/* Moving the probe does not help with what the backend cannot do. */
		struct tapline_error ignored;
		struct shape *shape = shape_of_argument(&builder, event->reports.items[0]->point,
		                                        field->argument, &ignored);
		bool may_move =
			!shape || shape_absence(shape) || term_contains(shape->term, TERM_ENTRY);

		report_warning(resolver_reporter(planner->resolver), "%s cannot be had at %s: %s%s",
		               field->argument->text, event->type.name, field->absence->reason,
		               may_move ? where_else(&builder, field->argument) : "");
	}
}
