/* SPDX-License-Identifier: MIT */
/* Groups each probe's points into events. */
#include <errno.h>
#include <string.h>

#include "debug/source.h"
#include "plan/arming.h"
#include "plan/lines.h"
#include "plan/planner.h"
#include "plan/prologue.h"

enum { DEFAULT_MAX_SITES = 20000 };

static enum tapline_event_kind kind_of_event(enum point_kind kind)
{
	switch (kind) {
	case POINT_RETURN:
		return TAPLINE_EVENT_RETURN;
	case POINT_CALL:
		return TAPLINE_EVENT_CALL;
	case POINT_STEPS:
		return TAPLINE_EVENT_STEP;
	default:
		return TAPLINE_EVENT_PROBE;
	}
}

static const char *name_for(struct planner *planner, const struct probe_spec *spec,
                            const struct point *point)
{
	const struct probe_point *wanted = &spec->point;
	const char *function =
		wanted->function && !wanted->is_glob ? wanted->function : point->function;

	if (spec->event)
		return spec->event;
	if (point->marker)
		return point->marker->name;
	if (!*function)
		return "address";
	if (wanted->kind == POINT_RETURN)
		return arena_format(planner->arena, "%s__return", function);
	if (wanted->kind == POINT_LINE && wanted->function)
		return arena_format(planner->arena, "%s_L%u", function, wanted->line);
	return function;
}

static const char *group_for(struct planner *planner, const struct plan_probe *probe,
                             const struct point *point)
{
	const struct tapline_object *object = object_describe(probe->object);

	if (probe->spec->group)
		return probe->spec->group;
	if (point->marker)
		return arena_format(planner->arena, "sdt_%s", point->marker->provider);
	if (object->kind != TAPLINE_OBJECT_PROGRAM)
		return "probe";
	return arena_format(planner->arena, "probe_%.*s", (int)strcspn(object->name, ".-+"),
	                    object->name);
}

/* Steps are told from other events by their kind, and may share a name with them. */
static bool take_name(struct planner *planner, const struct tapline_event_type *type)
{
	size_t length = strlen(type->name);

	return map_first_sight(&planner->event_names, hash_bytes(type->name, length),
	                       2 * length + (type->kind == TAPLINE_EVENT_STEP));
}

static struct event *add_event(struct planner *planner, const struct plan_probe *probe,
                               const struct point *point, const char *name)
{
	struct event *event = ARENA_NEW(planner->arena, struct event);

	event->probe = probe;
	event->type =
		(struct tapline_event_type){ sizeof(event->type), (uint32_t)planner->events.count,
		                             kind_of_event(probe->spec->point.kind),
		                             group_for(planner, probe, point), .name = name };
	for (unsigned number = 1; !take_name(planner, &event->type) && !probe->spec->event;
	     number++)
		event->type.name = arena_format(planner->arena, "%s_%u", name, number);
	LIST_ADD(planner->arena, &planner->events, event);
	return event;
}

/* The last step that is seen would otherwise pass for the last that ran. */
static const char *step_text(struct planner *planner, const struct action *report)
{
	const struct point *point = report->point;
	const char *text =
		source_line(unit_source(point->pos.instance->function->unit, point->at.file, NULL),
	                    point->at.line);

	if (text && !report->event->probe->infers_lines)
		LIST_EACH (fold, &source_flow_of(planner->resolver, point->pos.instance)->folds)
			if (fold->test == point->at.line)
				text = arena_format(planner->arena,
				                    "%s  /* line %u may follow unseen: it is "
				                    "folded into this test */",
				                    text, fold->unseen);
	return text;
}

static struct tapline_location location_of(struct planner *planner, const struct action *report)
{
	const struct point *point = report->point;
	const struct source_point *at = &point->at;
	struct tapline_location location = { sizeof(location), at->line, report->site_name,
		                             point->function, .file = at->file };

	if (at->file)
		location.text =
			arena_format(planner->arena, "%s %s:%u", location.text, at->file, at->line);
	if (at->file && report->event->type.kind == TAPLINE_EVENT_STEP)
		location.source = step_text(planner, report);
	return location;
}

/* A glob gives one event for each function, unless the user named the event. */
static void add_reports(struct planner *planner, const struct plan_probe *probe,
                        const point_list *points)
{
	struct map events = { 0 };

	LIST_EACH (point, points) {
		const char *name = name_for(planner, probe->spec,
		                            probe->spec->point.is_glob ? point : points->items);
		uint64_t hash = hash_bytes(name, strlen(name));
		struct event *event = map_get(&events, hash, strlen(name));

		if (!event) {
			event = add_event(planner, probe, point, name);
			map_put(&events, hash, strlen(name), event);
		}
		struct action *report = report_point(planner, event, point);

		report->site_name = point_symbol_text(planner->arena, point);
		report->location = location_of(planner, report);
		LIST_ADD(planner->arena, &event->reports, report);
		report_progress(resolver_reporter(planner->resolver), "planning sites",
		                (uint64_t)(point - points->items) + 1, points->count);
	}
	map_release(&events);
}

/* Among a glob's functions, an argument must mean something in at least one. */
static bool has_meaningless_argument(const struct planner *planner, size_t first,
                                     const struct probe_spec *spec)
{
	LIST_EACH (argument, &spec->arguments) {
		size_t lacking = 0;

		for (size_t i = first; i < planner->events.count; i++)
			LIST_EACH (field, &planner->events.items[i]->fields)
				lacking +=
					(*field)->argument == argument && (*field)->is_meaningless;
		if (lacking == planner->events.count - first)
			return true;
	}
	return false;
}

static int add_probe(struct planner *planner, const struct plan_probe *probe,
                     struct tapline_error *error)
{
	size_t limit =
		planner->request->max_sites ? planner->request->max_sites : DEFAULT_MAX_SITES;
	size_t first = planner->events.count;
	point_list points = { 0 };
	int status = 0;

	if (points_find(planner->resolver, probe->object, &probe->spec->point, &points, error) != 0)
		return probe->need == PROBE_OPTIONAL ? 0 : -1;
	if (points.count > limit) {
		tapline_error_set(error, E2BIG, "%s has %zu sites, and the limit is %zu",
		                  probe->spec->text, points.count, limit);
		return tapline_fail_hint(
			error, "narrow it with FUNC@FILE or --no-inlines, or raise --max-probes");
	}
	if (probe->stacks)
		points_move_for_stacks(&points, probe->spec);
	points_cover_predicates(planner->resolver, &points);
	points_avoid_unsafe(planner->resolver, &points);
	add_reports(planner, probe, &points);
	for (size_t i = first; i < planner->events.count; i++)
		status |= add_fields(planner, planner->events.items[i], error);
	if (status != 0 && probe->need != PROBE_OPTIONAL &&
	    (planner->events.count - first == 1 ||
	     has_meaningless_argument(planner, first, probe->spec)))
		return -1;
	for (size_t i = first; i < planner->events.count && probe->need != PROBE_OPTIONAL; i++)
		warn_of_absent_fields(planner, planner->events.items[i]);
	if (probe->spec->point.kind == POINT_STEPS && first < planner->events.count &&
	    !planner->events.items[first]->reports.items[0]->location.source &&
	    map_first_sight(&planner->missing_sources, (uintptr_t)points.items->at.file, 0))
		report_warning(
			resolver_reporter(planner->resolver),
			"cannot find %s, so steps show no source text: give its folder with -s",
			points.items->at.file);
	return 0;
}

static point_list points_of_code(struct resolver *resolver, const struct code_point *wanted)
{
	struct point point = point_at_address(resolver, wanted->object, wanted->address);
	struct debug *debug = point.pos.debug;
	struct function *function = debug && wanted->kind != CODE_INSTRUCTION
	                                    ? debug_function_starting_at(debug, wanted->address)
	                                    : NULL;
	point_list points = { 0 };

	if (wanted->if_taken) {
		const struct node *node = flow_node_at(
			point_flow(resolver, &point, wanted->address), wanted->address);

		point.neighbour =
			neighbour_on_way(&resolver->arena, wanted->object, point.start, node, true);
		if (!point.neighbour.branch && !node->instruction.predicated)
			return points;
	}
	if (function)
		points_add_entries(resolver, function_load(function), &points);
	else
		LIST_ADD(&resolver->arena, &points, point);
	points.items->is_return = wanted->kind == CODE_RETURN;
	if (points.items->is_return &&
	    object_describe(wanted->object)->kind == TAPLINE_OBJECT_PROGRAM)
		points_find_exits(resolver, &points);
	else if (wanted->kind == CODE_ENTRY)
		point_skip_padding(resolver, points.items);
	points_avoid_unsafe(resolver, &points);
	return points;
}

static void put_ahead_of_its_kind(struct action *report)
{
	struct action **actions = report->site->actions.items;

	for (size_t i = report->site->actions.count - 1; i > 0; i--) {
		if (actions[i] != report || actions[i - 1]->kind != report->kind ||
		    actions[i - 1]->neighbour.steps != report->neighbour.steps)
			continue;
		actions[i] = actions[i - 1];
		actions[i - 1] = report;
	}
}

static void add_code_report(struct planner *planner, struct event *event, const struct point *point,
                            const struct code_point *wanted)
{
	struct arena *arena = planner->arena;
	struct action *report = report_point(planner, event, point);
	const struct term *terms[CODE_FIELD_COUNT] = {
		term_constant(arena, (uint64_t)(wanted - event->probe->points->items)),
		term_make(arena,
		          (struct term){ TERM_ENTRY, .a = position_frame_address(&point->pos) }),
	};

	memcpy(terms + CODE_FIELD_TERMS, wanted->terms, sizeof(wanted->terms));
	for (size_t i = 0; i < CODE_FIELD_COUNT; i++) {
		struct shape *shape = NULL;

		if (terms[i]) {
			shape = ARENA_NEW(arena, struct shape);
			*shape = (struct shape){ FORM_NUMBER, TAPLINE_VALUE_HEX, 8,
				                 .term = terms[i] };
			if (i == CODE_FIELD_FRAME && !point->is_return)
				shape->term = lower_frame(planner, report, point->pos);
			else
				lower_shape(planner, report, shape, false);
		}
		LIST_ADD(arena, &report->shapes, shape);
	}
	if (point->is_return)
		put_ahead_of_its_kind(report);
	report->site_name = point_symbol_text(arena, point);
	report->location = location_of(planner, report);
	LIST_ADD(arena, &event->reports, report);
}

static void add_code_points(struct planner *planner, const struct plan_probe *probe)
{
	static const char *const names[CODE_FIELD_COUNT] = { "point", "frame", "a", "b", "c" };
	struct event *event = NULL;

	LIST_EACH (wanted, probe->points) {
		point_list points = points_of_code(planner->resolver, wanted);

		LIST_EACH (point, &points) {
			event = event ? event
			              : add_event(planner, probe, point, probe->spec->event);
			add_code_report(planner, event, point, wanted);
		}
		report_progress(resolver_reporter(planner->resolver), "planning sites",
		                (uint64_t)(wanted - probe->points->items) + 1,
		                probe->points->count);
	}
	for (size_t i = 0; event && i < CODE_FIELD_COUNT; i++) {
		struct field field = { .public = { sizeof(field.public), TAPLINE_VALUE_HEX, 8,
			                           .name = names[i] } };

		LIST_ADD(planner->arena, &event->fields,
		         arena_copy(planner->arena, &field, sizeof(field)));
	}
	/* The numbers may be addresses of code. */
	planner->wants_mappings = true;
}

struct plan *plan_create(struct resolver *resolver, const struct plan_request *request,
                         struct tapline_error *error)
{
	struct planner planner = { request, resolver, .arena = &resolver->arena };
	int status = 0;

	for (size_t i = 0; i < request->probe_count && status == 0; i++) {
		if (request->probes[i].points)
			add_code_points(&planner, &request->probes[i]);
		else
			status = add_probe(&planner, &request->probes[i], error);
	}
	struct plan *plan = status == 0 ? planner_export(&planner) : NULL;

	map_release(&planner.sites_by_place);
	map_release(&planner.guard_memos);
	map_release(&planner.event_names);
	map_release(&planner.missing_sources);
	if (!plan || plan_check(plan, error) == 0)
		return plan;
	plan_destroy(plan);
	return NULL;
}
