/* SPDX-License-Identifier: MIT */
/*
 * On 32-bit ARM a probe on a conditional instruction fires only if the condition holds. If it does
 * not, nothing has changed by the next instruction, so a site there sees the same values.
 */
#include "plan/lines.h"

static struct node *node_after(const struct node *node)
{
	LIST_EACH (edge, &node->out)
		if (!(*edge)->is_jump)
			return (*edge)->to;
	return NULL;
}

static bool branches(const struct node *node)
{
	return node->instruction.flow == TAPLINE_FLOW_JUMP ||
	       node->instruction.flow == TAPLINE_FLOW_RETURN;
}

/* The column of the last statement that begins at or before an address; 0 if there is none. */
static uint32_t column_at(struct instance *instance, uint64_t address, uint32_t line)
{
	uint32_t column = 0;

	LIST_EACH (row, &instance->function->rows)
		if (row->address <= address && (!line || row->at.line == line) &&
		    row_is_statement_of(row, instance))
			column = row->at.column;
	return column;
}

/* Whether the line is further right than the test before: then it runs only if that holds. */
static bool is_body(const struct point *point, const struct node *node)
{
	struct instance *instance = point->pos.instance;
	const struct node *test = node;

	if (branches(node) || point->sees_callers)
		return false;
	if (point->pos.begins_call)
		return ranges_contain(&instance->ranges, node->address);
	while (test->instruction.predicated && test->index > 0)
		test--;
	return column_at(instance, node->address, point->at.line) >
	       column_at(instance, test->address, 0);
}

static bool is_predicated(const struct point *point)
{
	struct tapline_code code =
		code_at(point->pos.object, point->start, point_site_address(point));
	struct tapline_instruction instruction;

	return point->pos.instance && !point->is_return &&
	       code_decode(point->pos.object, &code, &instruction) && instruction.predicated;
}

/* Adds a site at each instruction up to one that always runs. Only the first to fire reports. */
static void cover(struct resolver *resolver, point_list *points, size_t index)
{
	struct point point = points->items[index];
	struct flow *flow = resolver_flow(resolver, point.pos.instance->function);
	struct node *node = flow_node_at(flow, point_site_address(&point));
	guard_list *guards =
		point.guards ? (guard_list *)point.guards : ARENA_NEW(flow->arena, guard_list);
	size_t first = points->count;

	if (!node || is_body(&point, node))
		return;
	for (struct node *next; node->instruction.predicated && (next = node_after(node));
	     node = next) {
		if (!branches(node))
			LIST_ADD(flow->arena, guards, { node->address, true });
		LIST_EACH (edge, &next->in)
			if ((*edge)->is_jump)
				guard_edge(flow, guards, *edge);
		point.padding = (uint32_t)(next->address - point.pos.address);
		LIST_ADD(&resolver->arena, points, point);
	}
	points->items[index].guards = guards->count ? guards : NULL;
	for (size_t i = first; i < points->count; i++)
		points->items[i].guards = points->items[index].guards;
}

void points_cover_predicates(struct resolver *resolver, point_list *points)
{
	for (size_t i = 0, count = points->count; i < count; i++)
		if (is_predicated(&points->items[i]))
			cover(resolver, points, i);
}
