/* SPDX-License-Identifier: MIT */
/*
 * Copies a plan out of its planner, leaving behind all that points into the debuginfo. What several
 * parts share is copied once, so that it keeps its identity.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "plan/arming.h"
#include "plan/planner.h"
#include "plan/prologue.h"

struct exporter {
	const struct planner *planner;
	struct plan *plan;
	struct arena *arena;
	struct map copies; /* by the original's address, and the copy's size */
};

/* The room for an original's copy. Sets `is_new` if that has yet to be filled in. */
static void *room_for(struct exporter *exporter, const void *original, size_t size, bool *is_new)
{
	void *copy = original ? map_get(&exporter->copies, (uintptr_t)original, size) : NULL;

	*is_new = original && !copy;
	if (*is_new)
		map_put(&exporter->copies, (uintptr_t)original, size,
		        copy = arena_alloc(exporter->arena, 1, size));
	return copy;
}

static const char *name_of_address(struct arena *arena, const struct term *term)
{
	struct symbol symbol;

	if (!object_symbol_at(term->object, term->number, &symbol))
		return arena_format(arena, "%#" PRIx64, term->number);
	if (symbol.address == term->number)
		return arena_format(arena, "&%s", symbol.name);
	return arena_format(arena, "&%s+%" PRIu64, symbol.name, term->number - symbol.address);
}

static const struct term *export_term(struct exporter *exporter, const struct term *term)
{
	bool is_new;
	struct term *copy = room_for(exporter, term, sizeof(*copy), &is_new);

	if (!is_new)
		return copy;
	*copy = *term;
	copy->a = export_term(exporter, term->a);
	copy->b = export_term(exporter, term->b);
	copy->c = export_term(exporter, term->c);
	copy->object = NULL;
	copy->reason = arena_string(exporter->arena, term->reason);
	if (term->kind == TERM_ADDRESS) {
		copy->number = exporter->plan->addresses.count;
		copy->reason = name_of_address(exporter->arena, term);
		LIST_ADD(exporter->arena, &exporter->plan->addresses,
		         { object_describe(term->object), term->number });
	}
	return copy;
}

static const struct type_body *export_enumeration(struct exporter *exporter,
                                                  const struct type_body *body)
{
	bool is_new;
	struct type_body *copy = room_for(exporter, body, sizeof(*copy), &is_new);

	if (is_new)
		LIST_EACH (each, &body->enumerators)
			LIST_ADD(exporter->arena, &copy->enumerators,
			         { arena_string(exporter->arena, each->name), each->value });
	return copy;
}

static struct shape *export_shape(struct exporter *exporter, const struct shape *shape)
{
	if (!shape)
		return NULL;
	struct shape *copy = arena_copy(exporter->arena, shape, sizeof(*shape));

	copy->name = arena_string(exporter->arena, shape->name);
	copy->otherwise = arena_string(exporter->arena, shape->otherwise);
	copy->term = export_term(exporter, shape->term);
	copy->pointer = export_term(exporter, shape->pointer);
	copy->enumeration = export_enumeration(exporter, shape->enumeration);
	copy->children.items = ARENA_ARRAY(exporter->arena, struct shape *, shape->children.count);
	copy->children.capacity = shape->children.count;
	for (size_t i = 0; i < shape->children.count; i++)
		copy->children.items[i] = export_shape(exporter, shape->children.items[i]);
	return copy;
}

static const struct tapline_place *export_place(struct arena *arena,
                                                const struct tapline_place *place)
{
	struct tapline_place *copy = arena_copy(arena, place, sizeof(*place));

	copy->anchor = arena_string(arena, place->anchor);
	copy->function = arena_string(arena, place->function);
	copy->run_time_address = 0;
	return copy;
}

static struct plan_site *site_for(struct exporter *exporter, const struct site *site)
{
	return room_for(exporter, site, sizeof(struct plan_site), &(bool){ false });
}

static struct plan_action *action_for(struct exporter *exporter, const struct action *action)
{
	return room_for(exporter, action, sizeof(struct plan_action), &(bool){ false });
}

static struct plan_event *event_for(struct exporter *exporter, const struct event *event)
{
	return room_for(exporter, event, sizeof(struct plan_event), &(bool){ false });
}

static const struct plan_body *export_body(struct exporter *exporter, const struct body *body)
{
	struct plan_body *copy = room_for(exporter, body, sizeof(*copy), &(bool){ false });

	if (copy)
		copy->leaks = body->leaks;
	return copy;
}

static const struct plan_memo *export_memo(struct exporter *exporter, const struct memo *memo)
{
	bool is_new;
	struct plan_memo *copy = room_for(exporter, memo, sizeof(*copy), &is_new);

	if (is_new && memo->action)
		*copy = (struct plan_memo){
			site_for(exporter, memo->action->site),
			memo->exit_map ? ARENA_NEW(exporter->arena, struct plan_memo) : NULL,
			.by_registers = memo == &memo->action->site->by_registers,
		};
	return copy;
}

static struct plan_recall export_recall(struct exporter *exporter, struct recall recall)
{
	return (struct plan_recall){ export_memo(exporter, recall.memo),
		                     export_term(exporter, recall.frame) };
}

static const struct tapline_code *export_branch(struct arena *arena,
                                                const struct tapline_code *code)
{
	enum { LONGEST_INSTRUCTION = 16 };

	if (!code)
		return NULL;
	size_t length = MIN(code->length, (size_t)LONGEST_INSTRUCTION);
	struct tapline_code copy = { code->size,
		                     code->in_kernel,
		                     code->address,
		                     code->symbol_value,
		                     arena_copy(arena, code->bytes, length),
		                     .length = length };

	return arena_copy(arena, &copy, sizeof(copy));
}

static const char *remark_on(struct arena *arena, const struct action *report)
{
	const struct exit *exit = report->point->exit;

	if (report->kind != ACTION_REPORT_FOLLOWED)
		return "";
	if (!exit)
		return report->point->exit_map->is_open ? ", which cannot be seen"
		                                        : ", which never comes";
	return arena_format(arena, ", seen %s %s", exit->body ? "at" : "after the call, at",
	                    address_symbol_text(arena, exit->object, exit->site.address));
}

static void export_report(struct exporter *exporter, const struct action *report,
                          struct plan_action *copy)
{
	struct arena *arena = exporter->arena;
	const struct point *point = report->point;

	copy->body = export_body(exporter, point->exit ? point->exit->body : NULL);
	copy->hides_own_frame = point->exit && report->event->probe->stacks;
	copy->location = report->location;
	copy->location.text = arena_string(arena, report->location.text);
	copy->location.function = arena_string(arena, report->location.function);
	copy->location.file = arena_string(arena, report->location.file);
	copy->location.source = arena_string(arena, report->location.source);
	copy->site_name = arena_string(arena, report->site_name);
	copy->remark = remark_on(arena, report);
	copy->shapes = ARENA_ARRAY(arena, const struct shape *, report->shapes.count);
	for (size_t i = 0; i < report->shapes.count; i++)
		copy->shapes[i] = export_shape(exporter, report->shapes.items[i]);
}

static const struct plan_action *export_action(struct exporter *exporter,
                                               const struct action *action)
{
	struct plan_action *copy = action_for(exporter, action);

	*copy = (struct plan_action){
		.kind = action->kind,
		.site = site_for(exporter, action->site),
		.branch = export_branch(exporter->arena, action->neighbour.branch),
		.when_taken = action->neighbour.when_taken,
		.flags = export_term(exporter, action->flags),
		.own = export_recall(exporter, action->own),
		.guard = export_recall(exporter, action->guard),
		.keeps_stack = action->keeps_stack,
		.body = export_body(exporter, action->body),
		.may_loop = action->tail_call && !action->tail_call->slot,
		.return_address = export_term(exporter, action->return_address),
		.event = event_for(exporter, action->event),
		.entry = export_recall(exporter, action->entry),
		.needs_entry = action->needs_entry,
		.begins_call = action->begins_call,
		.stack_from_entry = action->stack_from_entry,
	};
	if (action->tail_call)
		LIST_EACH (target, &action->tail_call->targets)
			LIST_ADD(exporter->arena, &copy->targets,
			         export_body(exporter,
			                     map_get(&exporter->planner->resolver->bodies,
			                             (uintptr_t)target->object, target->address)));
	if (action->event)
		export_report(exporter, action, copy);
	return copy;
}

static void export_site(struct exporter *exporter, const struct site *site)
{
	struct arena *arena = exporter->arena;
	struct plan *plan = exporter->plan;
	struct plan_site *copy = site_for(exporter, site);
	struct tapline_site draft = site->public;

	draft.captures = site->captures.items;
	draft.capture_count = (uint32_t)site->captures.count;
	if (!site->refusal && prologue_spoils_chain(site->object, &draft))
		draft.flags |= TAPLINE_SITE_KERNEL_STACK;
	*copy = (struct plan_site){ site_copy(arena, &draft, export_place),
		                    arena_string(arena, site->refusal), (uint32_t)plan->sites.count,
		                    .terms = ARENA_ARRAY(arena, const struct term *,
		                                         site->terms.count) };
	copy->in_goroutine = site->in_goroutine;
	for (size_t i = 0; i < site->terms.count; i++)
		copy->terms[i] = export_term(exporter, site->terms.items[i]);
	LIST_EACH (action, &site->actions)
		LIST_ADD(arena, &copy->actions, export_action(exporter, *action));
	if (site->refusal)
		plan->refused_guards += count_guards(copy);
	else
		LIST_ADD(arena, &plan->sites, copy);
}

static void export_flags(struct exporter *exporter, const struct event *event, size_t index,
                         struct tapline_field *field)
{
	LIST_EACH (report, &event->reports) {
		const struct shape *shape = (*report)->shapes.items[index];

		if (shape && shape->form == FORM_CONDITIONAL)
			shape = shape->children.items[0];
		if (!shape || shape->label != LABEL_FLAGS)
			continue;
		const constant_list *flags =
			&export_enumeration(exporter, shape->enumeration)->enumerators;

		field->traits = TAPLINE_FIELD_LABELLED;
		field->flags = flags->items;
		field->flag_count = (uint32_t)flags->count;
	}
}

static void export_event(struct exporter *exporter, const struct event *event)
{
	struct arena *arena = exporter->arena;
	struct plan *plan = exporter->plan;
	struct plan_event *copy = event_for(exporter, event);
	size_t count = event->fields.count;
	const struct tapline_field **fields =
		ARENA_ARRAY(arena, const struct tapline_field *, count);
	enum field_rule *rules = ARENA_ARRAY(arena, enum field_rule, count);

	for (size_t i = 0; i < count; i++) {
		const struct field *field = event->fields.items[i];
		struct tapline_field *public = arena_copy(arena, &field->public, sizeof(*public));

		public->name = arena_string(arena, public->name);
		public->kind = public->kind ? public->kind : TAPLINE_VALUE_HEX;
		export_flags(exporter, event, i, public);
		fields[i] = public;
		rules[i] = field->rule;
		plan->is_complete &= !field->argument || field->is_had || field->is_meaningless;
	}
	*copy = (struct plan_event){
		event->type, rules,
		.object_name = object_describe(event->reports.items[0]->point->pos.object)->name
	};
	copy->type.group = arena_string(arena, event->type.group);
	copy->type.name = arena_string(arena, event->type.name);
	copy->type.fields = fields;
	copy->type.field_count = (uint32_t)count;
	LIST_EACH (report, &event->reports)
		LIST_ADD(arena, &copy->reports, action_for(exporter, *report));
	LIST_ADD(arena, &plan->events, copy);
	LIST_ADD(arena,
	         &plan->probes.items[event->probe - exporter->planner->request->probes].events,
	         copy);
}

struct plan *planner_export(const struct planner *planner)
{
	const struct plan_request *request = planner->request;
	struct plan *plan = heap_alloc(1, sizeof(*plan));
	struct exporter exporter = { planner, plan, .arena = &plan->arena };

	*plan = (struct plan){ .has_other_events = request->has_other_events,
		               .is_complete = true,
		               .wants_mappings = planner->wants_mappings };
	for (size_t i = 0; i < request->probe_count; i++)
		LIST_ADD(&plan->arena, &plan->probes,
		         { arena_string(&plan->arena, request->probes[i].spec->text),
		           .need = request->probes[i].need });
	LIST_EACH (site, &planner->sites)
		export_site(&exporter, *site);
	LIST_EACH (event, &planner->events)
		export_event(&exporter, *event);
	map_release(&exporter.copies);
	return plan;
}

void plan_destroy(struct plan *plan)
{
	if (plan)
		arena_release(&plan->arena);
	free(plan);
}
