/* SPDX-License-Identifier: MIT */
/* Adds the hidden sites that tie a hit to its call: its entry, its guards, and its tail calls. */
#include "debug/go.h"
#include "plan/planner.h"

/* For frames and return addresses, which no neighbour's store overwrites. */
static const struct term *lower_word(struct planner *planner, const struct action *action,
                                     const struct term *term)
{
	struct action reader = { .site = action->site,
		                 .neighbour.changed_registers =
		                         action->neighbour.changed_registers };

	return lower_for(planner, &reader,
	                 term_extend(planner->arena, term,
	                             8 * object_describe(action->site->object)->arch->word_size,
	                             false));
}

/* What tells a call from all others: its frame's address, unless that can move. */
static const struct term *lower_identity(struct planner *planner, const struct action *action,
                                         const struct term *frame)
{
	struct site *site = action->site;

	site->in_goroutine = go_code_at(site->object, site->place.address) == GO_FOLLOWED;
	if (site->in_goroutine)
		frame = go_frame_identity(planner->arena, object_describe(site->object)->arch,
		                          frame);
	return lower_word(planner, action, frame);
}

/* For a term that holds at the site itself. */
static const struct term *lower_identity_at(struct planner *planner, struct site *site,
                                            const struct term *frame)
{
	return lower_identity(planner, &(struct action){ .site = site }, frame);
}

static struct position position_moved(const struct point *point, uint64_t address)
{
	struct position pos = point->pos;

	pos.address = address;
	return pos;
}

const struct term *lower_frame(struct planner *planner, struct action *action, struct position pos)
{
	const struct term *frame = lower_identity(planner, action, position_frame_address(&pos));

	if (frame->kind != TERM_MISSING || !action->neighbour.changed_registers)
		return frame;
	/* The frame is the same at a neighbour, but the rule for it may be another. */
	pos.address = action->neighbour.address;
	pos.begins_call = false;
	return lower_identity_at(planner, action->site, position_frame_address(&pos));
}

static void add_guard(struct planner *planner, const struct point *point, const struct guard *guard,
                      const struct memo *memo, bool has_frames)
{
	neighbour_list neighbours = point_neighbours(planner->resolver, point, guard->address);

	if (neighbours.count == 0)
		LIST_ADD(planner->arena, &neighbours, { .address = guard->address });
	LIST_EACH (neighbour, &neighbours) {
		struct action *action =
			add_action(planner, site_at(planner, point, neighbour->address, false),
		                   guard->suppresses ? ACTION_SUPPRESS : ACTION_ALLOW, neighbour);

		action->own = (struct recall){
			memo, has_frames ? lower_frame(planner, action,
			                               position_moved(point, guard->address))
					 : term_constant(planner->arena, 0)
		};
	}
}

void add_guards(struct planner *planner, const struct point *point, const guard_list *guards,
                struct action *guarded, const void *user)
{
	struct memo *memo = map_get(&planner->guard_memos, (uintptr_t)guards, (uintptr_t)user);
	bool has_frames = true;

	LIST_EACH (guard, guards) {
		struct position pos = position_moved(point, guard->address);

		has_frames &= position_frame_address(&pos)->kind != TERM_MISSING;
	}
	if (!memo) {
		memo = ARENA_NEW(planner->arena, struct memo);
		map_put(&planner->guard_memos, (uintptr_t)guards, (uintptr_t)user, memo);
		LIST_EACH (guard, guards)
			add_guard(planner, point, guard, memo, has_frames);
	}
	guarded->guard = (struct recall){
		memo, has_frames ? lower_frame(planner, &(struct action){ .site = guarded->site },
		                               position_moved(point, guarded->site->place.address))
				 : term_constant(planner->arena, 0)
	};
}

static bool has_partial_registers(const struct point *point)
{
	const struct tapline_object *object = object_describe(point->pos.object);

	return point->is_return && object->kind != TAPLINE_OBJECT_PROGRAM &&
	       (object->arch->flags & TAPLINE_ARCH_PARTIAL_RETURN_REGISTERS);
}

/* Where a return has no stack pointer, the registers that a call preserves tell calls apart. */
static const struct term *fingerprint(struct planner *planner, const struct tapline_arch *arch)
{
	const struct term *hash = term_constant(planner->arena, 0);

	for (uint32_t i = 0; i < arch->register_count; i++)
		if (tapline_register_at(arch, i)->roles & TAPLINE_REGISTER_PRESERVED)
			hash = term_with(planner->arena, TERM_MULTIPLY,
			                 term_binary(planner->arena, TERM_ADD, hash,
			                             term_extend(planner->arena,
			                                         term_register(planner->arena, i),
			                                         8 * arch->word_size, false)),
			                 0x9e3779b97f4a7c15ULL);
	return hash;
}

/* Where a call that has just begun in this frame will return to. */
static const struct term *return_address(struct planner *planner, const struct tapline_arch *arch,
                                         const struct term *frame)
{
	int link = tapline_register_with_role(arch, TAPLINE_REGISTER_LINK);

	if (link != TAPLINE_NONE)
		return term_register(planner->arena, (uint32_t)link);
	return term_load(planner->arena,
	                 term_with(planner->arena, TERM_ADD, frame, -(uint64_t)arch->word_size),
	                 arch->word_size, false);
}

static struct action *add_step(struct planner *planner, const struct memo *memo,
                               enum action_kind kind, struct body *body,
                               const struct neighbour *site)
{
	struct action *action = add_action(
		planner, site_in(planner, body->object, body->start, site->address, false), kind,
		site);

	action->body = body;
	action->own.memo = memo;
	return action;
}

static void follow_body(struct planner *planner, const struct memo *memo, struct body *body)
{
	const struct tapline_arch *arch = object_describe(body->object)->arch;
	const struct term *frame =
		stack_pointer_plus(planner->arena, arch, arch->entry_frame_offset);
	struct neighbour site;

	LIST_EACH (call, &body->tail_calls) {
		struct action *jump = add_step(planner, memo, ACTION_LEAVE, body, &call->site);

		jump->tail_call = call;
		jump->own.frame = lower_identity_at(planner, jump->site, call->frame);
	}
	if (body == memo->exit_map->bodies.items[0])
		return;
	neighbour_ahead(body->object, body->flow, body->start, body->start, &site);
	struct action *arrival = add_step(planner, memo, ACTION_ARRIVE, body, &site);

	arrival->own.frame = lower_identity(planner, arrival, frame);
	arrival->return_address =
		lower_word(planner, arrival, return_address(planner, arch, frame));
}

static void watch_caller(struct planner *planner, const struct memo *memo,
                         const struct caller *caller)
{
	const struct tapline_arch *arch = object_describe(caller->object)->arch;
	struct action *action = add_action(
		planner, site_in(planner, caller->object, caller->start, caller->address, false),
		caller->length ? ACTION_CALL : ACTION_ALLOW, &(struct neighbour){ 0 });

	action->own = (struct recall){
		memo,
		lower_identity(planner, action,
		               stack_pointer_plus(planner->arena, arch, arch->return_frame_offset))
	};
	if (caller->length)
		action->return_address = lower_word(
			planner, action,
			term_with(planner->arena, TERM_ADD,
		                  term_of_role(planner->arena, arch, TAPLINE_REGISTER_PC),
		                  caller->length));
}

static void follow_exits(struct planner *planner, struct memo *memo,
                         const struct exit_map *exit_map, const struct position *entry)
{
	struct action *remember = memo->action;

	memo->exit_map = exit_map;
	remember->body = exit_map->bodies.items[0];
	remember->return_address = lower_word(
		planner, remember,
		return_address(planner, position_arch(entry), position_frame_address(entry)));
	/* A loop back to the start is followed as the other jumps are. */
	if (entry->address == remember->body->start)
		remember->guard.memo = NULL;
	LIST_EACH (body, &exit_map->bodies)
		follow_body(planner, memo, *body);
	LIST_EACH (caller, &exit_map->callers)
		watch_caller(planner, memo, caller);
}

/* NULL if the entry cannot be probed. */
static struct memo *remember_entry(struct planner *planner, const struct point *point,
                                   const struct position *entry)
{
	uint64_t address = point_arming_address(point, entry->address, false);
	struct neighbour neighbour = { .address = address };
	bool by_registers = has_partial_registers(point);

	if (!is_safe_site(entry->object, point->start, address) &&
	    !neighbour_ahead(entry->object, point_flow(planner->resolver, point, address),
	                     point->start, address, &neighbour))
		return NULL;
	struct site *site = site_at(planner, point, neighbour.address, false);
	struct memo *memo = by_registers ? &site->by_registers : &site->by_frame;

	if (site->refusal || memo->action)
		return site->refusal ? NULL : memo;
	struct action *action = memo->action =
		add_action(planner, site, ACTION_REMEMBER, &neighbour);
	const guard_list *guards =
		entry->instance ? guards_of_entry(planner->resolver, entry->instance->function,
	                                          entry->address)
				: NULL;

	action->is_at_start = address == point_arming_address(point, point->start, false);
	action->own.memo = memo;
	action->own.frame = by_registers ? lower_for(planner, action,
	                                             fingerprint(planner, position_arch(entry)))
	                                 : lower_frame(planner, action, *entry);
	if (guards)
		add_guards(planner, point, guards, action, memo);
	return memo;
}

static const struct term *frame_of_report(struct planner *planner, struct action *report)
{
	const struct point *point = report->point;
	const struct tapline_arch *arch = position_arch(&point->pos);

	if (has_partial_registers(point))
		return lower_for(planner, report, fingerprint(planner, arch));
	if (!point->is_return)
		return lower_frame(planner, report, point->pos);
	return lower_identity_at(
		planner, report->site,
		point->exit ? point->exit->frame
			    : stack_pointer_plus(planner->arena, arch, arch->return_frame_offset));
}

const struct term *pair_with_entry(struct planner *planner, struct action *report)
{
	const struct point *point = report->point;
	struct position entry = point->is_return ? point->pos : position_moved(point, point->start);

	if (report->entry.memo)
		return NULL;
	if (go_code_at(point->pos.object, point->start) == GO_OTHER)
		return term_unavailable(planner->arena,
		                        "Go moves its stacks, so the call's entry is not known");
	const struct term *frame = frame_of_report(planner, report);

	if (frame->kind == TERM_MISSING)
		return frame;
	entry.begins_call = true;
	struct memo *memo = remember_entry(planner, point, &entry);

	if (!memo)
		return term_unavailable(planner->arena, "the function's entry cannot be probed");
	if (point->exit_map && point->exit_map->is_followed && !memo->exit_map)
		follow_exits(planner, memo, point->exit_map, &entry);
	if (point->exit && !point->exit->body)
		report->return_address = lower_word(
			planner, report,
			term_of_role(planner->arena, position_arch(&entry), TAPLINE_REGISTER_PC));
	report->entry = (struct recall){ memo, frame };
	return NULL;
}
