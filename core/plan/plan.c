/* SPDX-License-Identifier: MIT */
/* Groups each probe's points into events. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "debug/source.h"
#include "plan/prologue.h"
#include "plan/sites.h"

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

static const char *name_for(struct plan *plan, const struct probe_spec *spec,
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
		return arena_format(plan->arena, "%s__return", function);
	if (wanted->kind == POINT_LINE && wanted->function)
		return arena_format(plan->arena, "%s_L%u", function, wanted->line);
	return function;
}

static const char *group_for(struct plan *plan, const struct plan_probe *probe,
                             const struct point *point)
{
	const struct tapline_object *object = object_describe(probe->object);

	if (probe->spec->group)
		return probe->spec->group;
	if (point->marker)
		return arena_format(plan->arena, "sdt_%s", point->marker->provider);
	if (object->kind != TAPLINE_OBJECT_PROGRAM)
		return "probe";
	return arena_format(plan->arena, "probe_%.*s", (int)strcspn(object->name, ".-+"),
	                    object->name);
}

/* Steps are told from other events by their kind, and may share a name with them. */
static bool is_name_taken(const struct plan *plan, const struct tapline_event_type *type)
{
	LIST_EACH (event, &plan->events)
		if (strcmp((*event)->type.name, type->name) == 0 &&
		    ((*event)->type.kind == TAPLINE_EVENT_STEP) ==
		            (type->kind == TAPLINE_EVENT_STEP))
			return true;
	return false;
}

static struct event *add_event(struct plan *plan, const struct plan_probe *probe,
                               const struct point *point, const char *name)
{
	struct event *event = ARENA_NEW(plan->arena, struct event);

	event->probe = probe;
	event->type =
		(struct tapline_event_type){ sizeof(event->type), (uint32_t)plan->events.count,
		                             kind_of_event(probe->spec->point.kind),
		                             group_for(plan, probe, point), .name = name };
	for (unsigned number = 1; !probe->spec->event && is_name_taken(plan, &event->type);
	     number++)
		event->type.name = arena_format(plan->arena, "%s_%u", name, number);
	LIST_ADD(plan->arena, &plan->events, event);
	LIST_ADD(plan->arena, &plan->types, &event->type);
	return event;
}

static struct tapline_location location_of(struct plan *plan, const struct event *event,
                                           const struct point *point)
{
	const struct source_point *at = &point->at;
	struct tapline_location location = { sizeof(location), at->line,
		                             point_symbol_text(plan->arena, point), point->function,
		                             .file = at->file };

	if (at->file)
		location.text =
			arena_format(plan->arena, "%s %s:%u", location.text, at->file, at->line);
	if (at->file && event->type.kind == TAPLINE_EVENT_STEP)
		location.source = source_line(
			unit_source(point->spot.instance->function->unit, at->file, NULL),
			at->line);
	return location;
}

static void publish_fields(struct plan *plan, struct event *event)
{
	const struct tapline_field **fields =
		ARENA_ARRAY(plan->arena, const struct tapline_field *, event->fields.count);

	for (size_t i = 0; i < event->fields.count; i++) {
		struct tapline_field *field = &event->fields.items[i]->public;

		field->kind = field->kind ? field->kind : TAPLINE_VALUE_HEX;
		fields[i] = field;
	}
	event->type.fields = fields;
	event->type.field_count = (uint32_t)event->fields.count;
}

/* A glob gives one event for each function, unless the user named the event. */
static void add_reports(struct plan *plan, const struct plan_probe *probe, const point_list *points)
{
	struct map events = { 0 };

	LIST_EACH (point, points) {
		const char *name = name_for(plan, probe->spec,
		                            probe->spec->point.is_glob ? point : points->items);
		uint64_t hash = hash_bytes(name, strlen(name));
		struct event *event = map_get(&events, hash, strlen(name));

		if (!event) {
			event = add_event(plan, probe, point, name);
			map_put(&events, hash, strlen(name), event);
		}
		struct action *report = report_point(plan, event, point);

		report->location = location_of(plan, event, point);
		LIST_ADD(plan->arena, &event->reports, report);
		report_progress(resolver_reporter(&plan->resolver), "planning sites",
		                (uint64_t)(point - points->items) + 1, points->count);
	}
	map_release(&events);
}

/* Among a glob's functions, an argument must mean something in at least one. */
static bool has_meaningless_argument(const struct plan *plan, size_t first,
                                     const struct probe_spec *spec)
{
	LIST_EACH (argument, &spec->arguments) {
		size_t lacking = 0;

		for (size_t i = first; i < plan->events.count; i++)
			LIST_EACH (field, &plan->events.items[i]->fields)
				lacking +=
					(*field)->argument == argument && (*field)->is_meaningless;
		if (lacking == plan->events.count - first)
			return true;
	}
	return false;
}

static int add_probe(struct plan *plan, const struct plan_probe *probe, struct tapline_error *error)
{
	size_t limit = plan->request.max_sites ? plan->request.max_sites : DEFAULT_MAX_SITES;
	size_t first = plan->events.count;
	point_list points = { 0 };
	int status = 0;

	if (points_find(&plan->resolver, probe->object, &probe->spec->point, &points, error) != 0)
		return probe->need == PROBE_OPTIONAL ? 0 : -1;
	if (points.count > limit) {
		tapline_error_set(error, E2BIG, "%s has %zu sites, and the limit is %zu",
		                  probe->spec->text, points.count, limit);
		return tapline_fail_hint(
			error, "narrow it with FUNC@FILE or --no-inlines, or raise --max-probes");
	}
	if (plan->request.stacks)
		points_move_for_stacks(&points, probe->spec);
	points_cover_predicates(&plan->resolver, &points);
	points_avoid_unsafe(&plan->resolver, &points);
	add_reports(plan, probe, &points);
	for (size_t i = first; i < plan->events.count; i++) {
		status |= add_fields(plan, plan->events.items[i], error);
		publish_fields(plan, plan->events.items[i]);
	}
	if (status != 0 &&
	    (plan->events.count - first == 1 || has_meaningless_argument(plan, first, probe->spec)))
		return -1;
	for (size_t i = first; i < plan->events.count && probe->need != PROBE_OPTIONAL; i++)
		warn_of_absent_fields(plan, plan->events.items[i]);
	if (probe->spec->point.kind == POINT_STEPS &&
	    !plan->events.items[first]->reports.items[0]->location.source)
		report_warning(
			resolver_reporter(&plan->resolver),
			"cannot find %s, so steps show no source text: give its folder with -s",
			points.items->at.file);
	return 0;
}

struct plan *plan_create(const struct plan_request *request, struct tapline_error *error)
{
	struct plan *plan = heap_alloc(1, sizeof(*plan));
	int status = 0;

	plan->request = *request;
	plan->resolver = (struct resolver){ request->target, .no_inlines = request->no_inlines,
		                            .is_for_trace = true };
	plan->arena = &plan->resolver.arena;
	for (size_t i = 0; i < request->probe_count && status == 0; i++)
		status = add_probe(plan, &request->probes[i], error);
	offer_sites(plan);
	if (status == 0 && plan_check_sites(plan, error) == 0)
		return plan;
	plan_destroy(plan);
	return NULL;
}

void plan_destroy(struct plan *plan)
{
	if (!plan)
		return;
	map_release(&plan->sites_by_place);
	map_release(&plan->guard_memos);
	resolver_release(&plan->resolver);
	free(plan);
}

const struct tapline_event_type *const *plan_types(const struct plan *plan, uint32_t *count)
{
	*count = (uint32_t)plan->types.count;
	return plan->types.items;
}

const struct tapline_event_type *plan_probe_type(const struct plan *plan, size_t probe)
{
	LIST_EACH (event, &plan->events)
		if ((*event)->probe == &plan->request.probes[probe])
			return &(*event)->type;
	return NULL;
}

const struct tapline_site *const *plan_sites(const struct plan *plan, uint32_t *count)
{
	*count = (uint32_t)plan->offered.count;
	return plan->offered.items;
}

bool plan_is_complete(const struct plan *plan)
{
	LIST_EACH (event, &plan->events)
		LIST_EACH (field, &(*event)->fields)
			if ((*field)->argument && !(*field)->is_had && !(*field)->is_meaningless)
				return false;
	return true;
}

bool plan_wants_mappings(const struct plan *plan)
{
	return plan->wants_mappings;
}

const struct tapline_event_type *plan_sole_type(const struct plan *plan, uint32_t site)
{
	const struct site *own = plan_site(plan, site);
	const struct action *action = own->actions.count == 1 ? own->actions.items[0] : NULL;

	if (!action || !action->event || action->guard.memo || action->own.memo ||
	    (action->entry.memo && action->point->is_return))
		return NULL;
	return &action->event->type;
}

bool plan_field_as_capture(const struct plan *plan, uint32_t site, uint32_t field,
                           struct tapline_condition *subject)
{
	const struct site *own = plan_site(plan, site);
	const struct shape *shape = own->actions.items[0]->shapes.items[field];

	if (!shape || shape->form != FORM_NUMBER || shape->kind == TAPLINE_VALUE_FLOAT)
		return false;
	const struct term *term = term_low_bits(shape->term, 8 * shape->width);

	if (term->kind == TERM_SLICE && term->number == 0 && term->width == shape->width)
		term = term->a;
	if (term->kind != TERM_CAPTURED || term->at_entry ||
	    own->terms.items[term->number]->kind == TERM_BLOCK ||
	    own->captures.items[term->number]->length < shape->width)
		return false;
	subject->subject = TAPLINE_SUBJECT_CAPTURE;
	subject->capture = (uint32_t)term->number;
	subject->width = shape->width;
	subject->is_signed = shape->kind == TAPLINE_VALUE_SIGNED;
	return true;
}

void plan_set_condition(struct plan *plan, uint32_t site, const struct tapline_condition *condition)
{
	plan_site(plan, site)->public.condition = condition;
}
