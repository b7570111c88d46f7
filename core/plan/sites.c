/* SPDX-License-Identifier: MIT */
/*
 * Makes sites, and lowers terms to their captures. Lowering walks a term from the top: the first
 * register or load that it meets becomes a capture, whole, and the arithmetic above it is left for
 * tapline. An entry value is lowered in the same way, at a hidden site at the function's entry.
 */
#include "plan/planner.h"

#include "debug/code.h"
#include "debug/floats.h"
#include "plan/capture.h"
#include "plan/prologue.h"

struct site *site_in(struct planner *planner, struct object *object, uint64_t start,
                     uint64_t address, bool is_return)
{
	struct site *site =
		map_get(&planner->sites_by_place, (uintptr_t)object + is_return, address);

	if (site)
		return site;
	site = ARENA_NEW(planner->arena, struct site);
	site->object = object;
	site->public = (struct tapline_site){
		.size = sizeof(site->public),
		.flags = (is_return ? TAPLINE_SITE_RETURN : 0) |
		         (address == start ? TAPLINE_SITE_FUNCTION_START : 0),
		.place = &site->place,
		.group = 2 * (uint32_t)planner->events.count + is_return,
	};
	site->refusal = place_for_probe(planner->arena, object, start, address, &site->place);
	map_put(&planner->sites_by_place, (uintptr_t)object + is_return, address, site);
	LIST_ADD(planner->arena, &planner->sites, site);
	return site;
}

struct site *site_at(struct planner *planner, const struct point *point, uint64_t address,
                     bool is_return)
{
	return site_in(planner, point->pos.object,
	               point_arming_address(point, point->start, is_return),
	               point_arming_address(point, address, is_return), is_return);
}

static struct site *site_of_point(struct planner *planner, const struct point *point)
{
	const struct exit *exit = point->exit;

	if (exit)
		return site_in(planner, exit->object, exit->start, exit->site.address, false);
	return site_at(planner, point, point_site_address(point), point_takes_return_probe(point));
}

static bool comes_before(const struct action *action, const struct action *other)
{
	if (action->neighbour.steps != other->neighbour.steps)
		return action->neighbour.steps < other->neighbour.steps;
	return action->kind < other->kind;
}

struct action *add_action(struct planner *planner, struct site *site, enum action_kind kind,
                          const struct neighbour *neighbour)
{
	const struct tapline_arch *arch = object_describe(site->object)->arch;
	struct action *action = ARENA_NEW(planner->arena, struct action);
	size_t index = site->actions.count;

	*action = (struct action){ kind, site, .neighbour = *neighbour };
	if (neighbour->branch)
		action->flags =
			lower_for(planner, action,
		                  term_of_role(planner->arena, arch, TAPLINE_REGISTER_FLAGS));
	LIST_ADD(planner->arena, &site->actions, action);
	for (; index > 0 && comes_before(action, site->actions.items[index - 1]); index--)
		site->actions.items[index] = site->actions.items[index - 1];
	return site->actions.items[index] = action;
}

/* Adds a capture for a term, unless the site has one. Returns the term that stands for it. */
static const struct term *capture(struct planner *planner, struct site *site,
                                  const struct term *term, bool at_entry)
{
	const struct tapline_backend *backend = planner->request->backend;
	size_t index = 0;
	struct tapline_capture made;
	struct tapline_error error;

	while (index < site->terms.count && !term_equal(site->terms.items[index], term))
		index++;
	if (index == site->terms.count) {
		if (backend->max_captures && index >= backend->max_captures)
			return term_unavailable(planner->arena,
			                        "the site has too many values for this backend");
		if (capture_of_term(planner->arena, term,
		                    object_describe(site->object)->arch->word_size,
		                    backend->abilities, &made, &error) != 0 ||
		    (backend->check_capture && !site->refusal &&
		     backend->check_capture(planner->request->backend_instance, &site->place, &made,
		                            &error) != 0))
			return term_unavailable(planner->arena,
			                        arena_string(planner->arena, error.message));
		LIST_ADD(planner->arena, &site->terms, term);
		LIST_ADD(planner->arena, &site->captures,
		         arena_copy(planner->arena, &made, sizeof(made)));
	}
	struct term captured = { TERM_CAPTURED, .at_entry = at_entry, .number = index };

	if (term->kind != TERM_LOAD)
		return term_make(planner->arena, captured);
	return term_make(planner->arena, (struct term){ TERM_SLICE, term->width,
	                                                .a = term_make(planner->arena, captured) });
}

struct lowering {
	struct planner *planner;
	struct action *action; /* at whose site it is read */
	struct action *report; /* NULL: nothing of the entry can be had */
	bool at_entry;
};

static const struct term *lower(const struct lowering *lowering, const struct term *term);

const struct term *lower_for(struct planner *planner, struct action *action,
                             const struct term *term)
{
	return lower(&(struct lowering){ planner, .action = action }, term);
}

/* Why the action's site would give another value than the point has; or NULL. */
static const char *difference_in(const struct action *action, const struct term *term)
{
	const struct neighbour *neighbour = &action->neighbour;
	const struct term *parts[] = { term->a, term->b, term->c };
	const char *reason = NULL;

	if ((term_reads_memory(term) && neighbour->changes_memory) ||
	    (term->kind == TERM_FLOAT_REGISTER &&
	     (neighbour->changed_floats &
	      float_register_units(object_describe(action->site->object)->arch, term))) ||
	    (term->kind == TERM_REGISTER && neighbour->changed_registers >> term->number & 1))
		return "the instruction is not safe to probe, and its neighbour may change this";
	if (term->kind == TERM_ADDRESS && term->object != action->site->object &&
	    object_describe(term->object)->kind == TAPLINE_OBJECT_PROGRAM)
		return "the call ends in another file";
	for (size_t i = 0; i < COUNT_OF(parts) && !reason; i++)
		reason = parts[i] ? difference_in(action, parts[i]) : NULL;
	return reason;
}

static const struct term *lower_at_entry(const struct lowering *lowering, const struct term *term)
{
	struct planner *planner = lowering->planner;
	struct action *report = lowering->report;

	if (term->kind == TERM_CONSTANT || term->kind == TERM_MISSING)
		return term;
	if (!report)
		return term_unavailable(planner->arena,
		                        "it is known only from before the prologue");
	const struct term *problem = pair_with_entry(planner, report);

	if (problem)
		return problem;
	return lower(&(struct lowering){ planner, report->entry.memo->action, .at_entry = true },
	             term);
}

/* A program's load address is not known beforehand, but the hit's own address tells it. */
static const struct term *lower_address(const struct lowering *lowering, const struct term *term)
{
	struct planner *planner = lowering->planner;
	struct site *site = lowering->action->site;
	const struct tapline_object *object = object_describe(term->object);
	int counter = tapline_register_with_role(object->arch, TAPLINE_REGISTER_PC);
	struct tapline_place place;
	struct tapline_error error;

	if (object->kind == TAPLINE_OBJECT_PROGRAM && counter != TAPLINE_NONE) {
		struct action unmoved = { .site = site };

		if (term->object != site->object)
			return lower_at_entry(lowering, term);
		return lower(
			&(struct lowering){ planner, &unmoved, .at_entry = lowering->at_entry },
			term_with(planner->arena, TERM_ADD,
		                  term_register(planner->arena, (uint32_t)counter),
		                  term->number - site->place.address));
	}
	if (object_place(term->object, term->number, &place, &error) != 0)
		return term_unavailable(planner->arena,
		                        arena_string(planner->arena, error.message));
	/* It will be known once the plan is armed. Offline, assume that it would be. */
	if (place.run_time_address || target_options(planner->resolver->target)->offline)
		return term;
	return capture(planner, site, term, lowering->at_entry);
}

/* Takes it from a copy of the top of the stack, if it turns out to lie there. */
static const struct term *lower_in_frame(const struct lowering *lowering, const struct term *term)
{
	enum { COPIED = 2048 };
	struct arena *arena = lowering->planner->arena;
	const struct term *top =
		stack_pointer_plus(arena, object_describe(lowering->action->site->object)->arch, 0);
	const struct term *part = term_make(
		arena,
		(struct term){ TERM_SLICE, term->width,
	                       .a = term_make(arena, (struct term){ TERM_BLOCK, COPIED, .a = top }),
	                       .b = term_binary(arena, TERM_SUBTRACT, term->a, top) });

	return lower(lowering, term->kind == TERM_BLOCK
	                               ? part
	                               : term_make(arena, (struct term){ TERM_SLICE, term->width,
	                                                                 .a = part }));
}

static bool is_in_callers_frame(const struct term *term)
{
	if (term->kind != TERM_LOAD && term->kind != TERM_BLOCK)
		return false;
	const struct term *base = term_split_offset(term->a, &(int64_t){ 0 });

	return base->kind == TERM_ENTRY && base->is_frame;
}

static const struct term *lower(const struct lowering *lowering, const struct term *term)
{
	if (!term)
		return NULL;
	if (term_reads_memory(term))
		term = term_with_choices_first(lowering->planner->arena, term);
	if (is_in_callers_frame(term))
		return lower_in_frame(lowering, term);
	switch (term->kind) {
	case TERM_MISSING:
	case TERM_CONSTANT:
		return term;
	case TERM_ADDRESS:
		return lower_address(lowering, term);
	case TERM_ENTRY:
		if (lowering->at_entry && lowering->action->is_at_start)
			return lower(lowering, term->a);
		return lower_at_entry(lowering, term->a);
	case TERM_INITIAL:
		return term_unavailable(lowering->planner->arena,
		                        "the thread has no copy of it yet");
	case TERM_REGISTER:
	case TERM_FLOAT_REGISTER:
	case TERM_LOAD:
	case TERM_BLOCK:
	case TERM_STRING:
	case TERM_SPECIAL:
	case TERM_COMM: {
		const char *difference = difference_in(lowering->action, term);

		if (difference)
			return term_unavailable(lowering->planner->arena, difference);
		return capture(lowering->planner, lowering->action->site, term, lowering->at_entry);
	}
	default: {
		struct term lowered = *term;

		lowered.a = lower(lowering, term->a);
		lowered.b = lower(lowering, term->b);
		lowered.c = lower(lowering, term->c);
		return term_make(lowering->planner->arena, lowered);
	}
	}
}

void lower_shape(struct planner *planner, struct action *report, struct shape *shape, bool at_entry)
{
	struct lowering lowering = { planner, report, .report = report };

	if (shape->term)
		shape->term = at_entry ? lower_at_entry(&lowering, shape->term)
		                       : lower(&lowering, shape->term);
	if (shape->pointer)
		shape->pointer = at_entry ? lower_at_entry(&lowering, shape->pointer)
		                          : lower(&lowering, shape->pointer);
	LIST_EACH (child, &shape->children)
		lower_shape(planner, report, *child, at_entry);
	if (shape->form == FORM_SYMBOL || shape->label == LABEL_FUNCTION)
		planner->wants_mappings = true;
}

/*
 * Some kernels crash taking a stack at a return, and a site that other calls pass too would copy a
 * stack for each of those. In both cases the entry has what is needed.
 */
static void ask_for_stack(struct planner *planner, struct action *report)
{
	report->stack_from_entry =
		(report->point->is_return && return_spoils_chain(report->point->pos.object)) ||
		report->kind == ACTION_REPORT_FOLLOWED;
	if (!report->stack_from_entry) {
		report->site->public.flags |= TAPLINE_SITE_STACK;
	} else if (!pair_with_entry(planner, report)) {
		report->entry.memo->action->keeps_stack = true;
		report->entry.memo->action->site->public.flags |= TAPLINE_SITE_STACK;
	}
}

struct action *report_point(struct planner *planner, struct event *event, const struct point *point)
{
	enum action_kind kind = point->is_return ? ACTION_REPORT_RETURN : ACTION_REPORT;

	if (point->exit_map && !point_has_own_exit(point))
		kind = ACTION_REPORT_FOLLOWED;
	struct action *report =
		add_action(planner, site_of_point(planner, point), kind, &point->neighbour);

	report->event = event;
	report->point = point;
	if (point->marker)
		report->site->public.semaphore_offset = point->marker->semaphore_offset;
	if (report->site->refusal)
		return report;
	/* A loop back to the first instruction makes the kernel expect one more return. */
	report->needs_entry = report->kind == ACTION_REPORT_FOLLOWED ||
	                      (point_takes_return_probe(point) && point->guards &&
	                       point->pos.address == point->start);
	if (report->needs_entry || event->type.kind == TAPLINE_EVENT_CALL ||
	    (point->exit_map && point->exit_map->is_followed))
		pair_with_entry(planner, report);
	if (point->guards && !point->is_return)
		add_guards(planner, point, point->guards, report, event);
	if (event->type.kind == TAPLINE_EVENT_STEP && event->probe->spec->arguments.count > 0) {
		report->own =
			(struct recall){ &event->shown, lower_frame(planner, report, point->pos) };
		report->begins_call = point->pos.begins_call;
	}
	if (event->probe->stacks)
		ask_for_stack(planner, report);
	return report;
}
