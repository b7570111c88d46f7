/* SPDX-License-Identifier: MIT */
/* Where calls of one copy of a function begin. */
#include "plan/points.h"

struct point point_in_instance(struct resolver *resolver, struct instance *instance,
                               uint64_t address, uint32_t view)
{
	struct debug *debug = instance->function->unit->debug;
	const char *name = die_qualified_name(&resolver->arena, &instance->die);

	return (struct point){
		.pos = { &resolver->arena, debug->object, debug, instance, address, view,
		         .scope_address = address },
		.function = name ? name : "",
		.start = instance->function->entry,
		.at = instance->declared,
		.resolver = resolver,
	};
}

static void add_entry(struct resolver *resolver, struct instance *instance, uint64_t address,
                      uint32_t view, const guard_list *guards, point_list *points)
{
	struct point point = point_in_instance(resolver, instance, address, view);

	point.pos.begins_call = true;
	point.guards = guards;
	/* Go says where a function is only in the line table. */
	const struct row *row = point.at.line ? NULL : function_row_at(instance->function, address);

	if (row)
		point.at = row->at;
	LIST_ADD(&resolver->arena, points, point);
}

static const guard_list *keep_guards(struct resolver *resolver, guard_list guards)
{
	return guards.count ? arena_copy(&resolver->arena, &guards, sizeof(guards)) : NULL;
}

const guard_list *guards_of_entry(struct resolver *resolver, struct function *function,
                                  uint64_t address)
{
	struct flow *flow = resolver_flow(resolver, function);
	struct node *node = flow_node_at(flow, address);
	guard_list guards = { 0 };

	if (node)
		LIST_EACH (edge, &node->in)
			if ((*edge)->is_back)
				guard_edge(flow, &guards, *edge);
	return keep_guards(resolver, guards);
}

/* Unoptimised code is full of jumps to the next instruction. In a kernel those are static keys. */
static bool is_padding(const struct point *point, const struct node *node)
{
	const struct tapline_instruction *instruction = &node->instruction;

	return instruction->flow == TAPLINE_FLOW_NOP ||
	       (instruction->flow == TAPLINE_FLOW_JUMP && instruction->has_target &&
	        instruction->target == node->address + instruction->length &&
	        object_describe(point->pos.object)->kind == TAPLINE_OBJECT_PROGRAM);
}

void point_skip_padding(struct resolver *resolver, struct point *point)
{
	if (!point->pos.instance || point->is_return || point->guards || point->neighbour.address)
		return;
	struct flow *flow = resolver_flow(resolver, point->pos.instance->function);
	struct node *node = flow_node_at(flow, point->pos.address);
	guard_list guards = { 0 };

	while (node && is_padding(point, node) &&
	       !is_safe_site(point->pos.object, point->start, node->address)) {
		struct node *next = node_sole_successor(node);

		if (next)
			LIST_EACH (edge, &next->in)
				if ((*edge)->from != node)
					guard_edge(flow, &guards, *edge);
		node = next;
	}
	if (!node || node->address == point->pos.address)
		return;
	point->padding = (uint32_t)(node->address - point->pos.address);
	point->guards = keep_guards(resolver, guards);
}

/* Whether a loop is the inlined function's own, and not one of its caller's around the call. */
static bool is_inner_loop(struct flow *flow, struct edge *edge, struct instance *instance)
{
	struct function *function = instance->function;

	LIST_EACH (node, &flow->nodes)
		if (edge_loop_has(flow, edge, node) && node->instruction.flow != TAPLINE_FLOW_NOP &&
		    !ranges_contain(&instance->ranges, node->address))
			return false;
	LIST_EACH (row, &function->rows) {
		struct node *node = row->is_statement ? flow_node_at(flow, row->address) : NULL;

		if (node && node != edge->to && edge_loop_has(flow, edge, node) &&
		    !instance_is_within(row_owner(function, row), instance))
			return false;
	}
	return true;
}

static void add_marked_entry(struct resolver *resolver, struct instance *instance, uint64_t address,
                             uint32_t view, point_list *points)
{
	struct flow *flow = resolver_flow(resolver, instance->function);
	struct node *node = flow_node_at(flow, address);
	guard_list guards = { 0 };

	if (node)
		LIST_EACH (edge, &node->in)
			if ((*edge)->is_back && is_inner_loop(flow, *edge, instance))
				guard_edge(flow, &guards, *edge);
	add_entry(resolver, instance, address, view, keep_guards(resolver, guards), points);
}

static bool is_at_name(const struct instance *instance, const struct row *row)
{
	return row->at.line == instance->declared.line &&
	       row->at.column == instance->declared.column;
}

/* When gcc duplicates code, the entry lists just one copy, but each keeps its row. */
static void add_marked_entries(struct resolver *resolver, struct instance *instance,
                               point_list *points)
{
	struct function *function = instance->function;
	LIST_OF(struct row *) copies = { 0 };
	bool has_other_rows = false; /* not so if a macro wrote the whole function */

	add_marked_entry(resolver, instance, instance->entry, instance->entry_view, points);
	LIST_EACH (row, &function->rows) {
		if (!row->is_statement || row->at.file != instance->declared.file ||
		    row_owner(function, row) != instance)
			continue;
		has_other_rows |= !is_at_name(instance, row);
		if (is_at_name(instance, row) &&
		    (row->address != instance->entry || row->view > instance->entry_view))
			LIST_ADD(&resolver->arena, &copies, row);
	}
	if (has_other_rows)
		LIST_EACH (row, &copies)
			add_marked_entry(resolver, instance, (*row)->address, (*row)->view, points);
}

/* Without marks, a call begins wherever control first comes into the instance's code. */
static void add_unmarked_entries(struct resolver *resolver, struct instance *instance,
                                 point_list *points)
{
	struct flow *flow = resolver_flow(resolver, instance->function);
	size_t count = points->count;
	pass_row_list marks = { 0 };

	LIST_EACH (node, &flow->nodes) {
		const struct row *around = function_row_at(instance->function, node->address);
		struct row row = { .address = node->address,
			           .at.line = around ? around->at.line : 0 };

		if (node->instruction.flow != TAPLINE_FLOW_NOP)
			LIST_ADD(&resolver->arena, &marks,
			         { arena_copy(&resolver->arena, &row, sizeof(row)),
			           .is_own = ranges_contain(&instance->ranges, node->address) });
	}
	const guard_list *guards =
		keep_guards(resolver, find_passes(flow, &marks, PASS_ENDS_WITH_OUTER_TURN));

	LIST_EACH (mark, &marks)
		if (mark->begins != NEVER_BEGINS)
			add_entry(resolver, instance, mark->row->address, LAST_VIEW,
			          mark->begins == SOMETIMES_BEGINS ? guards : NULL, points);
	if (points->count == count && ranges_contain(&instance->function->ranges, instance->entry))
		add_entry(resolver, instance, instance->entry, LAST_VIEW, NULL, points);
}

static bool has_parameters(struct instance *instance)
{
	DIE_EACH_CHILD (child, &instance->die)
		if (dwarf_tag(child) == DW_TAG_formal_parameter)
			return true;
	return false;
}

void points_add_entries(struct resolver *resolver, struct instance *instance, point_list *points)
{
	struct function *function = instance->function;

	if (!instance->caller) {
		/* Unoptimised code is described as if its parameters were always in its frame. */
		uint64_t address = !function->is_optimized && has_parameters(instance)
		                           ? function_prologue_end(function)
		                           : function->entry;

		add_entry(resolver, instance, address, 0,
		          guards_of_entry(resolver, function, address), points);
	} else if (instance->marks_entry && ranges_contain(&function->ranges, instance->entry)) {
		add_marked_entries(resolver, instance, points);
	} else {
		add_unmarked_entries(resolver, instance, points);
	}
}
