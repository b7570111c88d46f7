/* SPDX-License-Identifier: MIT */
/*
 * The kernel's return probe replaces the return address, which breaks exceptions, longjmp, fibers
 * and any function that looks at its caller. So a program's returns are seen by ordinary probes:
 *
 *   1. on the function's return instructions;
 *   2. where it ends in a tail call, on those of the function that it jumps to, and so on;
 *   3. where it jumps to a place that cannot be foreseen, just after each direct call of it.
 *
 * The second and third kinds of site fire for other calls too. stream/returns.c tells which hits
 * count, and counts as missed the calls that leave by a way that none of the three sees.
 */
#include "plan/exits.h"

#include "debug/call-sites.h"
#include "plan/discover.h"
#include "plan/neighbours.h"
#include "plan/points.h"
#include "plan/safety.h"

/* Each of these sites slows down every call of the function that it is in. */
enum { MAX_FOLLOWED_SITES = 250 };

static bool jumps_out(const struct flow *flow, const struct node *node)
{
	return node->instruction.flow == TAPLINE_FLOW_JUMP && node->instruction.has_target &&
	       !flow_node_at(flow, node->instruction.target);
}

/* The debuginfo's ranges are not all of a function that shares its epilogue with others. */
static bool is_described_whole(struct resolver *resolver, struct function *function)
{
	struct object *object = function->unit->debug->object;
	struct flow *flow = resolver_flow(resolver, function);

	if (!flow->is_decoded || !flow->entry ||
	    function_is_in_language(function, DW_LANG_Mips_Assembler))
		return false;
	LIST_EACH (node, &flow->nodes)
		if (jumps_out(flow, node) &&
		    frame_state_at(&resolver->arena, object, node->address) == FRAME_IN_PLACE &&
		    !object_is_data_among_code(object, node->address))
			return false;
	return true;
}

static uint32_t roles_of(const struct tapline_arch *arch, uint64_t registers)
{
	uint32_t roles = 0;

	for (uint32_t i = 0; i < arch->register_count; i++)
		roles |= registers >> i & 1 ? tapline_register_at(arch, i)->roles : 0;
	return roles;
}

/* Where to see control go one way from an instruction. None if there is no safe place. */
static neighbour_list sites_on_way(struct arena *arena, struct body *body, const struct node *node,
                                   bool is_jump)
{
	neighbour_list sites = { 0 };

	if (is_safe_site(body->object, body->start, node->address))
		LIST_ADD(arena, &sites,
		         neighbour_on_way(arena, body->object, body->start, node, is_jump));
	else if (!node->instruction.conditional)
		sites = neighbours_behind(body->object, body->flow, body->start, node);
	body->leaks |= sites.count == 0;
	return sites;
}

/* The frame at a site, given its distance from the stack pointer at the instruction meant. */
static const struct term *frame_at(struct arena *arena, struct body *body,
                                   const struct neighbour *site, bool knows_distance,
                                   int64_t distance)
{
	struct position pos = { arena, body->object, .address = site->address };
	const struct tapline_arch *arch = position_arch(&pos);
	const struct term *frame =
		knows_distance && !(roles_of(arch, site->changed_registers) & TAPLINE_REGISTER_SP)
			? stack_pointer_plus(arena, arch, distance)
			: position_frame_address(&pos);

	body->leaks |= frame->kind == TERM_MISSING;
	return frame;
}

static void add_return(struct arena *arena, struct body *body, const struct node *node)
{
	const struct tapline_instruction *instruction = &node->instruction;
	uint32_t loaded = roles_of(object_describe(body->object)->arch, instruction->writes);
	bool knows_pops = instruction->knows_effects && !(loaded & TAPLINE_REGISTER_SP);

	/* The call then passes two returns, and only this one has its frame. */
	body->is_private &= !follows_call_for_stack(body->object, node->address);
	/* Compilers pop into the result's register only to free the stack, when there is none. */
	if ((loaded & TAPLINE_REGISTER_RESULT) && !body->is_private) {
		body->leaks = true;
		return;
	}
	neighbour_list sites = sites_on_way(arena, body, node, true);

	LIST_EACH (site, &sites)
		LIST_ADD(arena, &body->returns,
		         { body->object, body->start, *site,
		           frame_at(arena, body, site, knows_pops, instruction->pops), body });
}

static void add_tail_call(struct arena *arena, struct body *body, const struct node *node,
                          bool is_jump, uint64_t target)
{
	struct tail_call call = { 0 };

	if (frame_state_at(arena, body->object, node->address) == FRAME_IN_PLACE) {
		body->leaks = true;
		return;
	}
	if (is_slot_jump(body->object, body->start, target, &call.slot))
		call.targets = object_slot_targets(body->object, call.slot, false, arena);
	else
		LIST_ADD(arena, &call.targets, { body->object, target });
	neighbour_list sites = sites_on_way(arena, body, node, is_jump);

	LIST_EACH (site, &sites) {
		call.site = *site;
		call.frame = frame_at(arena, body, site, true,
		                      object_describe(body->object)->arch->entry_frame_offset);
		LIST_ADD(arena, &body->tail_calls, call);
	}
}

/* A jump through a register is either a switch or a tail call. */
static bool is_switch(struct arena *arena, const struct body *body, const struct node *node,
                      struct function *function)
{
	call_site_list calls = { 0 };

	if (frame_state_at(arena, body->object, node->address) == FRAME_IN_PLACE)
		return true;
	if (!function || !function_call_sites(function, arena, &calls))
		return false;
	LIST_EACH (call, &calls)
		if (call->is_tail_call &&
		    (!call->address ||
		     call->address ==
		             node->address +
		                     (call->address_is_after ? node->instruction.length : 0)))
			return false;
	return true;
}

/* A retpoline calls into the middle of its own function, and "returns" to somewhere else. */
static bool is_inner_call(const struct body *body, const struct node *node)
{
	const struct tapline_instruction *call = &node->instruction;
	struct range extent = function_extent(body->object, node->address);

	return call->flow == TAPLINE_FLOW_CALL && call->has_target && call->target != body->start &&
	       call->target != node->address + call->length && call->target > extent.start &&
	       call->target < extent.end;
}

static void add_ways_out(struct arena *arena, struct body *body, struct function *function)
{
	LIST_EACH (node, &body->flow->nodes) {
		const struct tapline_instruction *instruction = &node->instruction;
		bool is_indirect =
			instruction->flow == TAPLINE_FLOW_JUMP && !instruction->has_target;
		uint64_t slot;

		if (instruction->flow == TAPLINE_FLOW_CALL && is_inner_call(body, node)) {
			body->leaks = true;
			body->is_private = false;
		}
		if ((instruction->flow != TAPLINE_FLOW_RETURN && !is_indirect &&
		     !jumps_out(body->flow, node)) ||
		    object_is_data_among_code(body->object, node->address))
			continue;
		if (instruction->flow == TAPLINE_FLOW_RETURN)
			add_return(arena, body, node);
		else if (!is_indirect)
			add_tail_call(arena, body, node, true, instruction->target);
		else if (is_slot_jump(body->object, body->start, node->address, &slot))
			add_tail_call(arena, body, node, true, node->address);
		else
			body->leaks |= !is_switch(arena, body, node, function);
	}
}

static struct body *body_at(struct resolver *resolver, struct object *object, uint64_t start,
                            struct function *function)
{
	struct body *body = map_get(&resolver->bodies, (uintptr_t)object, start);

	if (body)
		return body;
	function = function && is_described_whole(resolver, function) ? function : NULL;
	body = ARENA_NEW(&resolver->arena, struct body);
	*body = (struct body){ object, start,
		               function ? resolver_flow(resolver, function)
		                        : resolver_flow_from(resolver, object, start),
		               .is_private = function != NULL };
	body->leaks = body->flow->is_partial;
	add_ways_out(&resolver->arena, body, function);
	if (body->flow->entry && body->flow->entry->address == start)
		LIST_EACH (edge, &body->flow->entry->in)
			add_tail_call(&resolver->arena, body, (*edge)->from, (*edge)->is_jump,
			              start);
	map_put(&resolver->bodies, (uintptr_t)object, start, body);
	return body;
}

struct exit_search {
	struct resolver *resolver;
	struct exit_map *map;
	size_t sites;
};

/* False if the map cannot take it in. */
static bool follow_into(struct exit_search *search, const struct definition *target)
{
	struct resolver *resolver = search->resolver;
	struct exit_map *map = search->map;

	LIST_EACH (known, &map->bodies)
		if ((*known)->object == target->object && (*known)->start == target->address)
			return true;
	/* Reading another file's debuginfo would cost more than it tells. */
	struct debug *debug = target->object == map->bodies.items[0]->object
	                              ? resolver_debug(resolver, target->object, NULL)
	                              : NULL;
	struct body *body =
		body_at(resolver, target->object, target->address,
	                debug ? debug_function_starting_at(debug, target->address) : NULL);
	size_t sites = 1 + body->returns.count + body->tail_calls.count;
	struct neighbour arrival;

	if (search->sites + sites > MAX_FOLLOWED_SITES ||
	    !neighbour_ahead(body->object, body->flow, body->start, body->start, &arrival))
		return false;
	search->sites += sites;
	LIST_ADD(&resolver->arena, &map->bodies, body);
	return true;
}

static void follow_tail_calls(struct exit_search *search, bool into_libraries)
{
	struct exit_map *map = search->map;

	map->is_open = false;
	for (size_t i = 0; i < map->bodies.count; i++) {
		struct body *body = map->bodies.items[i];

		map->is_open |= body->leaks;
		LIST_EACH (call, &body->tail_calls) {
			if (into_libraries && call->slot && call->targets.count == 0 &&
			    !call->has_searched_libraries)
				call->targets = object_slot_targets(body->object, call->slot, true,
				                                    &search->resolver->arena);
			call->has_searched_libraries |= into_libraries;
			map->is_open |= call->targets.count == 0;
			LIST_EACH (target, &call->targets)
				map->is_open |=
					(target->object != body->object && !into_libraries) ||
					!follow_into(search, target);
		}
	}
}

static void add_exits(struct arena *arena, struct exit_map *map)
{
	const struct tapline_arch *arch = object_describe(map->bodies.items[0]->object)->arch;

	LIST_EACH (body, &map->bodies)
		LIST_EACH (exit, &(*body)->returns)
			LIST_ADD(arena, &map->exits, *exit);
	/* The call has returned before its caller does anything. */
	LIST_EACH (caller, &map->callers)
		if (caller->length)
			LIST_ADD(arena, &map->exits,
			         { caller->object,
			           caller->start,
			           { caller->address + caller->length, .steps = INT32_MIN },
			           .frame = stack_pointer_plus(arena, arch,
			                                       arch->return_frame_offset) });
}

/* `function` may be NULL. */
static const struct exit_map *exit_map_of(struct resolver *resolver, struct object *object,
                                          uint64_t start, struct function *function)
{
	struct exit_map *map = map_get(&resolver->exit_maps, (uintptr_t)object, start);

	if (map)
		return map;
	struct body *own = body_at(resolver, object, start, function);
	struct exit_search search = { resolver,
		                      .map = ARENA_NEW(&resolver->arena, struct exit_map) };

	map = search.map;
	LIST_ADD(&resolver->arena, &map->bodies, own);
	follow_tail_calls(&search, false);
	/* Libraries are the last resort, since sites in free() or memcpy() slow everything down. */
	if (map->is_open && !callers_find(resolver, object, start, &map->callers))
		follow_tail_calls(&search, true);
	add_exits(&resolver->arena, map);
	map->is_followed =
		!own->is_private || map->bodies.count > 1 || map->is_open || map->exits.count == 0;
	map_put(&resolver->exit_maps, (uintptr_t)object, start, map);
	return map;
}

void points_find_exits(struct resolver *resolver, point_list *points)
{
	point_list found = { 0 };

	LIST_EACH (point, points) {
		struct instance *instance = point->pos.instance;
		struct function *function = instance ? instance->function : NULL;
		struct point exit = *point;

		exit.exit_map = exit_map_of(
			resolver, point->pos.object,
			function ? function_symbol_start(function) : point->start, function);
		/* It never reports, but gives the event its fields, and its calls are counted. */
		if (exit.exit_map->exits.count == 0)
			LIST_ADD(&resolver->arena, &found, exit);
		LIST_EACH (way, &exit.exit_map->exits) {
			exit.exit = way;
			exit.neighbour = way->site;
			exit.at.line = point->at.line;
			if (point_has_own_exit(&exit))
				exit.at.line = MAX(instance_line_at(instance, way->site.address),
				                   point->at.line);
			LIST_ADD(&resolver->arena, &found, exit);
		}
	}
	*points = found;
}
