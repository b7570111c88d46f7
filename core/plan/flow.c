/* SPDX-License-Identifier: MIT */
#include "plan/flow.h"

#include "base/text.h"

static bool decode_range(struct flow *flow, struct function *function, const struct range *range)
{
	struct object *object = function->unit->debug->object;
	struct tapline_code code = code_at(object, function->entry, range->start);
	struct tapline_instruction instruction;

	while (code.address < range->end) {
		if (!code_decode(object, &code, &instruction))
			return false;
		LIST_ADD(flow->arena, &flow->nodes,
		         { code.address, flow->nodes.count, .instruction = instruction });
		code_advance(&code, &instruction);
	}
	return true;
}

static void chain_rows(struct flow *flow, struct function *function)
{
	flow->nodes.count = 0;
	LIST_EACH (row, &function->rows)
		if (row->end > row->address)
			LIST_ADD(flow->arena, &flow->nodes,
			         { row->address, flow->nodes.count,
			           .instruction.length = (uint32_t)(row->end - row->address) });
}

static struct node *first_node_from(const struct flow *flow, uint64_t address)
{
	size_t low = BISECT(flow->nodes.count, i, flow->nodes.items[i].address < address);

	return low < flow->nodes.count ? &flow->nodes.items[low] : NULL;
}

struct node *flow_node_at(const struct flow *flow, uint64_t address)
{
	struct node *node = first_node_from(flow, address);

	return node && node->address == address ? node : NULL;
}

static void connect(struct flow *flow, struct node *from, struct node *to, bool is_jump)
{
	struct edge *edge = ARENA_NEW(flow->arena, struct edge);

	if (!to)
		return;
	*edge = (struct edge){ from, to, .is_jump = is_jump };
	LIST_ADD(flow->arena, &from->out, edge);
	LIST_ADD(flow->arena, &to->in, edge);
}

static bool falls_through(const struct function *function, const struct node *node,
                          const struct node *next)
{
	const struct tapline_instruction *instruction = &node->instruction;

	/* The kernel goes on after a warning's trap, but then nothing jumps to what follows. */
	if (instruction->flow == TAPLINE_FLOW_TRAP)
		return next->in.count == 0;
	if (function && instruction->flow == TAPLINE_FLOW_CALL && !instruction->conditional)
		LIST_EACH (address, &function->dead_ends)
			if (*address == next->address)
				return false;

	return instruction->conditional ||
	       (instruction->flow != TAPLINE_FLOW_JUMP && instruction->flow != TAPLINE_FLOW_RETURN);
}

static void connect_direct(struct flow *flow, const struct function *function)
{
	LIST_EACH (node, &flow->nodes)
		if (node->instruction.flow == TAPLINE_FLOW_JUMP && node->instruction.has_target)
			connect(flow, node, flow_node_at(flow, node->instruction.target), true);
	LIST_EACH (node, &flow->nodes) {
		bool is_padding = node->instruction.flow == TAPLINE_FLOW_NOP &&
		                  node->in.count == 0 && node != flow->entry;

		struct node *next = flow_node_at(flow, node->address + node->instruction.length);

		if (next && !is_padding && falls_through(function, node, next))
			connect(flow, node, next, false);
	}
}

static void mark_descendants(struct flow *flow, bool *marked, struct node *first)
{
	node_list pending = { 0 };

	marked[first->index] = true;
	LIST_ADD(flow->arena, &pending, first);
	while (pending.count > 0) {
		struct node *node = pending.items[--pending.count];

		LIST_EACH (edge, &node->out) {
			if (!marked[(*edge)->to->index])
				LIST_ADD(flow->arena, &pending, (*edge)->to);
			marked[(*edge)->to->index] = true;
		}
	}
}

/* Code that nothing else leads to; and then one place in each loop that nothing enters. */
static node_list find_orphans(struct flow *flow)
{
	bool *is_reached = ARENA_ARRAY(flow->arena, bool, flow->nodes.count);
	node_list orphans = { 0 };

	mark_descendants(flow, is_reached, flow->entry);
	for (int takes_loops = 0; takes_loops <= 1; takes_loops++) {
		LIST_EACH (node, &flow->nodes) {
			if (is_reached[node->index] || node->instruction.flow == TAPLINE_FLOW_NOP ||
			    (node->in.count > 0 && !takes_loops))
				continue;
			LIST_ADD(flow->arena, &orphans, node);
			mark_descendants(flow, is_reached, node);
		}
	}
	return orphans;
}

/* A jump through a table can lead to any orphan. */
static void connect_indirect(struct flow *flow)
{
	node_list jumps = { 0 };

	LIST_EACH (node, &flow->nodes)
		if (node->instruction.flow == TAPLINE_FLOW_JUMP && !node->instruction.has_target)
			LIST_ADD(flow->arena, &jumps, node);
	node_list orphans = jumps.count ? find_orphans(flow) : jumps;

	LIST_EACH (jump, &jumps)
		LIST_EACH (orphan, &orphans)
			connect(flow, *jump, *orphan, true);
}

/* Depth first: an edge to a node that is still being explored closes a loop. */
static void find_back_edges(struct flow *flow)
{
	size_t *explored = ARENA_ARRAY(flow->arena, size_t, flow->nodes.count);
	bool *is_open = ARENA_ARRAY(flow->arena, bool, flow->nodes.count);
	node_list path = { 0 };
	size_t clock = 0;

	LIST_ADD(flow->arena, &path, flow->entry);
	while (path.count > 0) {
		struct node *node = path.items[path.count - 1];

		node->arrival = node->arrival ? node->arrival : ++clock;
		node->departure = clock;
		is_open[node->index] = explored[node->index] < node->out.count;
		if (!is_open[node->index]) {
			path.count--;
			continue;
		}
		struct edge *edge = node->out.items[explored[node->index]++];

		edge->is_back = is_open[edge->to->index];
		if (!edge->to->arrival)
			LIST_ADD(flow->arena, &path, edge->to);
	}
}

void flow_connect(struct flow *flow, uint64_t entry, const struct function *function)
{
	flow->entry = first_node_from(flow, entry);
	if (!flow->entry)
		return;
	connect_direct(flow, function);
	connect_indirect(flow);
	find_back_edges(flow);
}

struct flow *flow_build(struct arena *arena, struct function *function)
{
	struct flow *flow = ARENA_NEW(arena, struct flow);

	flow->arena = arena;
	flow->is_decoded = true;
	function_load(function);
	LIST_EACH (range, &function->ranges)
		flow->is_decoded = flow->is_decoded && decode_range(flow, function, range);
	if (!flow->is_decoded)
		chain_rows(flow, function);
	flow_connect(flow, function->entry, function);
	return flow;
}

static bool is_found_from(const struct node *node, const struct node *head)
{
	return !head || (node->arrival >= head->arrival && node->arrival <= head->departure);
}

/*
 * Marks what leads to `last` without passing a node that is marked already. A loop can have side
 * entrances, so with its head given, keeps to what was found from there.
 */
static void mark_ancestors(struct flow *flow, bool *marked, struct node *last,
                           const struct node *head)
{
	node_list pending = { 0 };

	if (!marked[last->index])
		LIST_ADD(flow->arena, &pending, last);
	marked[last->index] = true;
	while (pending.count > 0) {
		struct node *node = pending.items[--pending.count];

		LIST_EACH (edge, &node->in) {
			struct node *from = (*edge)->from;

			if (marked[from->index] || !is_found_from(from, head))
				continue;
			LIST_ADD(flow->arena, &pending, from);
			marked[from->index] = true;
		}
	}
}

bool edge_loop_has(struct flow *flow, struct edge *edge, const struct node *node)
{
	if (!edge->loop) {
		edge->loop = ARENA_ARRAY(flow->arena, bool, flow->nodes.count);
		edge->loop[edge->to->index] = true;
		mark_ancestors(flow, edge->loop, edge->from, edge->to);
	}
	return edge->loop[node->index];
}

bool flow_reaches(struct flow *flow, struct node *from, const struct node *to)
{
	bool *marked = ARENA_ARRAY(flow->arena, bool, flow->nodes.count);

	mark_ancestors(flow, marked, &flow->nodes.items[to->index], NULL);
	return marked[from->index];
}

struct node *node_sole_successor(const struct node *node)
{
	return node->out.count == 1 && !node->instruction.conditional ? node->out.items[0]->to
	                                                              : NULL;
}

bool flow_effects_at(const struct function *function, uint64_t address,
                     struct tapline_effects *effects)
{
	struct object *object = function->unit->debug->object;
	const struct tapline_arch *arch = object_describe(object)->arch;
	struct tapline_code code = code_at(object, function->entry, address);

	*effects = (struct tapline_effects){ .size = sizeof(*effects) };
	return arch->describe_effects && arch->describe_effects(&code, effects);
}

static bool is_return(struct object *object, const struct tapline_instruction *instruction)
{
	struct symbol symbol;

	return instruction->flow == TAPLINE_FLOW_RETURN ||
	       (instruction->flow == TAPLINE_FLOW_JUMP && instruction->has_target &&
	        object_symbol_at(object, instruction->target, &symbol) &&
	        text_ends_with(symbol.name, "_return_thunk"));
}

/* Whether a register reaches a return, with nothing on the way that could read or change it. */
static bool is_left_alone(const struct function *function, const struct node *node,
                          int32_t position)
{
	enum { LONGEST_EPILOGUE = 24 };
	struct tapline_effects effects;

	for (unsigned i = 0; i < LONGEST_EPILOGUE && (node = node_sole_successor(node)); i++) {
		if (is_return(function->unit->debug->object, &node->instruction))
			return !node->instruction.conditional;
		if (node->instruction.flow == TAPLINE_FLOW_CALL || node->instruction.conditional ||
		    !flow_effects_at(function, node->address, &effects))
			return false;
		for (uint32_t j = 0; j < effects.count; j++) {
			const struct tapline_effect *effect = &effects.items[j];

			/* An operand that is not described may be anything. */
			if (effect->a.kind == TAPLINE_DATUM_UNKNOWN ||
			    effect->to.kind != TAPLINE_DATUM_REGISTER ||
			    effect->to.base == position ||
			    (effect->a.kind != TAPLINE_DATUM_CONSTANT &&
			     effect->a.base == position) ||
			    (effect->kind > TAPLINE_EFFECT_EXTEND &&
			     effect->b.kind != TAPLINE_DATUM_CONSTANT))
				return false;
		}
	}
	return false;
}

bool flow_makes_result(struct arena *arena, struct function *function)
{
	int32_t result = tapline_register_with_role(
		object_describe(function->unit->debug->object)->arch, TAPLINE_REGISTER_RESULT);
	struct flow *flow = flow_build(arena, function);
	struct tapline_effects effects;
	const struct tapline_effect *move = effects.items;

	/* A zero may only wipe the register, and a load may only move the stack pointer. */
	LIST_EACH (node, &flow->nodes)
		if (flow->is_decoded && flow_effects_at(function, node->address, &effects) &&
		    effects.count == 1 && move->kind <= TAPLINE_EFFECT_EXTEND &&
		    move->to.kind == TAPLINE_DATUM_REGISTER && move->to.base == result &&
		    (move->a.kind == TAPLINE_DATUM_REGISTER
		             ? move->a.base != result
		             : move->a.kind == TAPLINE_DATUM_CONSTANT && move->a.number) &&
		    is_left_alone(function, node, result))
			return true;
	return false;
}
