/* SPDX-License-Identifier: MIT */
/* Makes sites, visible and hidden, and lowers terms to their captures. */
#include "plan/sites.h"

#include "plan/capture.h"
#include "plan/prologue.h"

static struct site *site_at(struct plan *plan, const struct point *point, uint64_t address,
                            bool is_return)
{
	struct object *object = point->spot.object;
	address = point_arming_address(point, address, is_return);
	bool is_start = address == point_arming_address(point, point->start, is_return);
	struct site *site = map_get(&plan->sites_by_place, (uintptr_t)object + is_return, address);

	if (site)
		return site;
	site = ARENA_NEW(plan->arena, struct site);
	site->object = object;
	site->by_frame.site = site->by_registers.site = site;
	site->public = (struct tapline_site){
		.size = sizeof(site->public),
		.flags = (is_return ? TAPLINE_SITE_RETURN : 0) |
		         (is_start ? TAPLINE_SITE_FUNCTION_START : 0),
		.place = &site->place,
		.group = 2 * (uint32_t)plan->events.count + is_return,
	};
	site->refusal = point_place(plan->arena, point, address, &site->place);
	map_put(&plan->sites_by_place, (uintptr_t)object + is_return, address, site);
	LIST_ADD(plan->arena, &plan->sites, site);
	return site;
}

struct site *site_of_point(struct plan *plan, const struct point *point)
{
	return site_at(plan, point, point_site_address(point), point_takes_return_probe(point));
}

static struct action *add_action(struct plan *plan, struct site *site, enum action_kind kind)
{
	struct action *action = ARENA_NEW(plan->arena, struct action);
	size_t place = site->actions.count;

	action->kind = kind;
	LIST_ADD(plan->arena, &site->actions, action);
	for (; place > 0 && site->actions.items[place - 1]->kind > kind; place--)
		site->actions.items[place] = site->actions.items[place - 1];
	return site->actions.items[place] = action;
}

/* Adds a capture for a term, unless the site has one. Returns the term that stands for it. */
static const struct term *capture(struct plan *plan, struct site *site, const struct term *term,
                                  bool at_entry)
{
	const struct tapline_backend *backend = plan->request.backend;
	size_t index = 0;
	struct tapline_capture made;
	struct tapline_error error;

	while (index < site->terms.count && !term_equal(site->terms.items[index], term))
		index++;
	if (index == site->terms.count) {
		if (backend->max_captures && index >= backend->max_captures)
			return term_unavailable(plan->arena,
			                        "the site has too many values for this backend");
		if (capture_of_term(plan->arena, term,
		                    object_describe(site->object)->arch->word_size,
		                    backend->abilities, &made, &error) != 0 ||
		    (backend->check_capture && !site->refusal &&
		     backend->check_capture(plan->request.backend_instance, &site->place, &made,
		                            &error) != 0))
			return term_unavailable(plan->arena,
			                        arena_string(plan->arena, error.message));
		LIST_ADD(plan->arena, &site->terms, term);
		LIST_ADD(plan->arena, &site->captures,
		         arena_copy(plan->arena, &made, sizeof(made)));
	}
	struct term captured = { TERM_CAPTURED, .at_entry = at_entry, .number = index };

	if (term->kind != TERM_LOAD)
		return term_make(plan->arena, captured);
	return term_make(plan->arena, (struct term){ TERM_SLICE, term->width,
	                                             .a = term_make(plan->arena, captured) });
}

struct lowering {
	struct plan *plan;
	struct site *site;
	struct action *report; /* NULL: nothing of the entry can be had */
	bool at_entry;
};

static const struct term *lower(const struct lowering *lowering, const struct term *term);

static const struct term *lower_here(struct plan *plan, struct site *site, const struct term *term)
{
	const struct term *word = term_extend(
		plan->arena, term, 8 * object_describe(site->object)->arch->word_size, false);

	return lower(&(struct lowering){ plan, .site = site }, word);
}

static struct spot spot_moved(const struct point *point, uint64_t address)
{
	struct spot spot = point->spot;

	spot.address = address;
	return spot;
}

/* Hidden sites set and clear a flag for the call; the guarded action looks at it. */
static struct recall add_guards(struct plan *plan, const struct point *point,
                                const guard_list *guards, struct site *guarded, const void *user)
{
	struct memo *memo = map_get(&plan->guard_memos, (uintptr_t)guards, (uintptr_t)user);
	struct spot own = spot_moved(point, guarded->place.address);
	bool has_frames = true;

	LIST_EACH (guard, guards) {
		struct spot spot = spot_moved(point, guard->address);

		has_frames &= spot_frame_address(&spot)->kind != TERM_MISSING;
	}
	const struct term *none = term_constant(plan->arena, 0);

	if (!memo) {
		memo = ARENA_NEW(plan->arena, struct memo);
		map_put(&plan->guard_memos, (uintptr_t)guards, (uintptr_t)user, memo);
		LIST_EACH (guard, guards) {
			struct site *site = site_at(plan, point, guard->address, false);
			struct spot spot = spot_moved(point, guard->address);

			add_action(plan, site, guard->suppresses ? ACTION_SUPPRESS : ACTION_ALLOW)
				->own = (struct recall){
				memo, has_frames ? lower_here(plan, site, spot_frame_address(&spot))
						 : none
			};
		}
	}
	return (struct recall){ memo, has_frames
		                              ? lower_here(plan, guarded, spot_frame_address(&own))
		                              : none };
}

static bool is_in_program(const struct point *point)
{
	return object_describe(point->spot.object)->kind == TAPLINE_OBJECT_PROGRAM;
}

/* Then the backend may run out of room for returns, and only their entries tell. */
static bool may_nest_too_deep(struct plan *plan, const struct point *point)
{
	if (!point_takes_return_probe(point) || !point->spot.instance || !is_in_program(point) ||
	    !plan->request.backend->max_nested_returns)
		return false;
	struct function *function = point->spot.instance->function;

	LIST_EACH (node, &resolver_flow(&plan->resolver, function)->nodes)
		if (node->instruction.flow == TAPLINE_FLOW_CALL && node->instruction.has_target &&
		    node->instruction.target == function_symbol_start(function))
			return true;
	return false;
}

static bool has_partial_registers(const struct point *point)
{
	const struct tapline_object *object = object_describe(point->spot.object);

	return point->is_return && object->kind != TAPLINE_OBJECT_PROGRAM &&
	       (object->arch->flags & TAPLINE_ARCH_PARTIAL_RETURN_REGISTERS);
}

/* Where a return has no stack pointer, the registers that a call preserves tell calls apart. */
static const struct term *fingerprint(struct plan *plan, const struct tapline_arch *arch)
{
	const struct term *hash = term_constant(plan->arena, 0);

	for (uint32_t i = 0; i < arch->register_count; i++)
		if (tapline_register_at(arch, i)->roles & TAPLINE_REGISTER_PRESERVED)
			hash = term_with(
				plan->arena, TERM_MULTIPLY,
				term_binary(plan->arena, TERM_ADD, hash,
			                    term_extend(plan->arena, term_register(plan->arena, i),
			                                8 * arch->word_size, false)),
				0x9e3779b97f4a7c15ULL);
	return hash;
}

static const struct term *frame_at_return(struct plan *plan, const struct tapline_arch *arch)
{
	int index = tapline_register_with_role(arch, TAPLINE_REGISTER_SP);

	if (index == TAPLINE_NONE)
		return term_unavailable(plan->arena, "the architecture names no stack pointer");
	return term_register(plan->arena, (uint32_t)index);
}

static bool remembers(const struct site *site, const struct memo *memo)
{
	LIST_EACH (action, &site->actions)
		if ((*action)->own.memo == memo)
			return true;
	return false;
}

/* Pairs a report with a hidden site at the entry of its call. Returns why it cannot, or NULL. */
static const struct term *pair_with_entry(struct plan *plan, struct action *report)
{
	const struct point *point = report->point;
	const struct tapline_arch *arch = spot_arch(&point->spot);
	struct spot entry = point->is_return ? point->spot : spot_moved(point, point->start);
	bool by_registers = has_partial_registers(point);

	if (report->entry.memo)
		return NULL;
	struct site *here = site_of_point(plan, point);
	struct spot there = point->exit ? spot_moved(point, point->exit) : point->spot;
	const struct term *frame = point_takes_return_probe(point) ? frame_at_return(plan, arch)
	                                                           : spot_frame_address(&there);

	frame = by_registers
	                ? lower(&(struct lowering){ plan, .site = here }, fingerprint(plan, arch))
	                : lower_here(plan, here, frame);
	if (frame->kind == TERM_MISSING)
		return frame;
	struct site *site = site_at(plan, point, entry.address, false);
	const struct memo *memo = by_registers ? &site->by_registers : &site->by_frame;

	if (site->refusal)
		return term_unavailable(plan->arena, "the function's entry cannot be probed");
	entry.begins_call = true;
	site->nests |= point_takes_return_probe(point) && is_in_program(point);
	if (!remembers(site, memo)) {
		struct action *action = add_action(plan, site, ACTION_REMEMBER);
		const guard_list *guards =
			entry.instance ? guards_of_entry(&plan->resolver, entry.instance->function,
		                                         entry.address)
				       : NULL;

		action->own.memo = memo;
		action->own.frame = by_registers
		                            ? lower(&(struct lowering){ plan, .site = site },
		                                    fingerprint(plan, arch))
		                            : lower_here(plan, site, spot_frame_address(&entry));
		if (guards)
			action->guard = add_guards(plan, point, guards, site, memo);
	}
	report->entry = (struct recall){ memo, frame };
	return NULL;
}

static const struct term *lower_at_entry(const struct lowering *lowering, const struct term *term)
{
	struct plan *plan = lowering->plan;
	struct action *report = lowering->report;

	if (term->kind == TERM_CONSTANT || term->kind == TERM_MISSING)
		return term;
	if (!report)
		return term_unavailable(plan->arena, "it is known only from before the prologue");
	const struct term *problem = pair_with_entry(plan, report);

	if (problem)
		return problem;
	return lower(&(struct lowering){ plan, report->entry.memo->site, .at_entry = true }, term);
}

/* A program's load address is not known beforehand, but the hit's own address tells it. */
static const struct term *lower_address(const struct lowering *lowering, const struct term *term)
{
	struct plan *plan = lowering->plan;
	const struct tapline_object *object = object_describe(term->object);
	int counter = tapline_register_with_role(object->arch, TAPLINE_REGISTER_PC);
	struct tapline_place place;
	struct tapline_error error;

	if (object->kind == TAPLINE_OBJECT_PROGRAM && counter != TAPLINE_NONE) {
		if (lowering->site->public.flags & TAPLINE_SITE_RETURN)
			return lower_at_entry(lowering, term);
		return lower(lowering, term_with(plan->arena, TERM_ADD,
		                                 term_register(plan->arena, (uint32_t)counter),
		                                 term->number - lowering->site->place.address));
	}
	if (object_place(term->object, term->number, &place, &error) != 0)
		return term_unavailable(plan->arena, arena_string(plan->arena, error.message));
	/* Offline nothing is run, and the running kernel would have told the address. */
	if (place.run_time_address || target_options(plan->request.target)->offline)
		return term_constant(plan->arena, place.run_time_address ? place.run_time_address
		                                                         : term->number);
	return capture(plan, lowering->site, term, lowering->at_entry);
}

static const struct term *lower(const struct lowering *lowering, const struct term *term)
{
	if (!term)
		return NULL;
	switch (term->kind) {
	case TERM_MISSING:
	case TERM_CONSTANT:
		return term;
	case TERM_ADDRESS:
		return lower_address(lowering, term);
	case TERM_ENTRY:
		if (lowering->at_entry &&
		    (lowering->site->public.flags & TAPLINE_SITE_FUNCTION_START))
			return lower(lowering, term->a);
		return lower_at_entry(lowering, term->a);
	case TERM_REGISTER:
	case TERM_LOAD:
	case TERM_BLOCK:
	case TERM_STRING:
	case TERM_COMM:
		return capture(lowering->plan, lowering->site, term, lowering->at_entry);
	default: {
		struct term lowered = *term;

		lowered.a = lower(lowering, term->a);
		lowered.b = lower(lowering, term->b);
		lowered.c = lower(lowering, term->c);
		return term_make(lowering->plan->arena, lowered);
	}
	}
}

void lower_shape(struct plan *plan, struct action *report, struct shape *shape, bool at_entry)
{
	struct lowering lowering = { plan, site_of_point(plan, report->point), .report = report };

	if (shape->term)
		shape->term = at_entry ? lower_at_entry(&lowering, shape->term)
		                       : lower(&lowering, shape->term);
	if (shape->pointer)
		shape->pointer = at_entry ? lower_at_entry(&lowering, shape->pointer)
		                          : lower(&lowering, shape->pointer);
	LIST_EACH (child, &shape->children)
		lower_shape(plan, report, *child, at_entry);
	if (shape->form == FORM_SYMBOL || shape->label == LABEL_FUNCTION)
		plan->wants_mappings = true;
}

/*
 * Some kernels crash taking a stack at a return, and a program's return address is overwritten
 * until then. In both cases the entry has what is needed.
 */
static void ask_for_stack(struct plan *plan, struct site *site, struct action *report)
{
	const struct point *point = report->point;

	site->stack_from_entry = has_partial_registers(point);
	if (!site->stack_from_entry)
		site->public.flags |= TAPLINE_SITE_STACK;
	if (site->stack_from_entry && !pair_with_entry(plan, report))
		report->entry.memo->site->public.flags |= TAPLINE_SITE_STACK;
	if (point_takes_return_probe(point) && is_in_program(point)) {
		struct site *start = site_at(plan, point, point->start, false);

		start->public.flags |= TAPLINE_SITE_STACK;
		start->precedes_return = true;
	}
}

struct action *report_point(struct plan *plan, struct event *event, const struct point *point)
{
	struct site *site = site_of_point(plan, point);
	struct action *report =
		add_action(plan, site, point->is_return ? ACTION_REPORT_RETURN : ACTION_REPORT);

	report->event = event;
	report->point = point;
	if (point->marker)
		site->public.semaphore_offset = point->marker->semaphore_offset;
	if (site->refusal)
		return report;
	/* A loop back to the first instruction makes the kernel expect one more return. */
	report->needs_entry = point_takes_return_probe(point) && point->guards &&
	                      point->spot.address == point->start;
	if (report->needs_entry || event->type.kind == TAPLINE_EVENT_CALL ||
	    may_nest_too_deep(plan, point))
		pair_with_entry(plan, report);
	if (point->guards && !point->is_return)
		report->guard = add_guards(plan, point, point->guards, site, event);
	if (event->type.kind == TAPLINE_EVENT_STEP && event->probe->spec->arguments.count > 0) {
		report->own =
			(struct recall){ &event->shown,
			                 lower_here(plan, site, spot_frame_address(&point->spot)) };
		report->begins_call = point->spot.begins_call;
	}
	if (plan->request.stacks)
		ask_for_stack(plan, site, report);
	return report;
}

void offer_sites(struct plan *plan)
{
	LIST_EACH (each, &plan->sites) {
		struct site *site = *each;

		site->public.captures = site->captures.items;
		site->public.capture_count = (uint32_t)site->captures.count;
		if (!site->refusal && prologue_spoils_chain(site->object, &site->public))
			site->public.flags |= TAPLINE_SITE_KERNEL_STACK;
		if (!site->refusal)
			LIST_ADD(plan->arena, &plan->offered, &site->public);
	}
}
