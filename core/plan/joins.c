/* SPDX-License-Identifier: MIT */
/*
 * A statement without code at the end of a block shares its address with the label after it, and
 * the line table does not say on which side of the label it is. Judge by what is around it.
 */
#include "debug/variable.h"
#include "plan/lines.h"

struct node *line_code_ahead(struct instance *instance, struct node *node, uint32_t line)
{
	while (node && instance_line_at(instance, node->address) != line) {
		node = node_sole_successor(node);
		node = node && node->in.count == 1 ? node : NULL;
	}
	return node;
}

static bool has_code_behind(struct instance *instance, const struct edge *edge, uint32_t line)
{
	for (; edge && !edge->is_jump;
	     edge = edge->from->in.count == 1 ? edge->from->in.items[0] : NULL)
		if (instance_line_at(instance, edge->from->address) == line)
			return true;
	return false;
}

static bool precedes_loop(struct flow *flow, struct instance *instance, struct edge *edge,
                          uint32_t line)
{
	LIST_EACH (node, &flow->nodes) {
		uint32_t inner = edge_loop_has(flow, edge, node)
		                         ? instance_line_at(instance, node->address)
		                         : 0;

		if (inner > instance->declared.line + 1 && inner <= line)
			return false;
	}
	LIST_EACH (row, &instance->function->rows) {
		struct node *node = flow_node_at(flow, row->address);

		if (node && node != edge->to && row->at.line <= line &&
		    edge_loop_has(flow, edge, node) && row_is_statement_of(row, instance))
			return false;
	}
	return true;
}

/* Whether the source goes on further left: the statement is then the last of a branch. */
static bool ends_branch(struct instance *instance, struct row *mark)
{
	struct function *function = instance->function;
	uint32_t outermost = UINT32_MAX;

	LIST_EACH (row, &function->rows)
		if (row->at.line > instance->declared.line + 1 &&
		    row_is_statement_of(row, instance))
			outermost = MIN(outermost, row->at.column);
	for (struct row *row = mark;
	     mark->at.column > outermost && (row = row_next_at_address(function, row));)
		if (row->at.line != mark->at.line && row->at.column < mark->at.column &&
		    row_owner(function, row) == instance)
			return true;
	return false;
}

/* Past a label, a variable can have a place only if it has one on every way there. */
static bool knows_more_than_jump(struct resolver *resolver, struct instance *instance,
                                 const struct row *row, const struct edge *fall,
                                 const struct edge *jump)
{
	struct position here = point_in_instance(resolver, instance, row->address, row->view).pos;
	struct position falling =
		point_in_instance(resolver, instance, fall->from->address, LAST_VIEW).pos;
	struct position jumping =
		point_in_instance(resolver, instance, jump->from->address, LAST_VIEW).pos;
	variable_list variables = variables_of(&here, instance);

	LIST_EACH (variable, &variables) {
		const struct storage *storage = position_locate(&here, &variable->die);
		const struct term *absence =
			storage_absence(position_locate(&jumping, &variable->die));

		if (absence && absence->status == TAPLINE_OPTIMIZED_OUT &&
		    !storage_absence(storage) &&
		    term_equal(storage->pieces.items->term,
		               position_locate(&falling, &variable->die)->pieces.items->term))
			return true;
	}
	return false;
}

/* The line of the last statement before an instruction, if only one way leads there; else 0. */
static uint32_t line_before(struct instance *instance, const struct node *node)
{
	struct function *function = instance->function;

	for (size_t steps = 0; node && steps < function->rows.count + 1024; steps++) {
		struct row *row = function_row_at(function, node->address);

		for (; row && row >= function->rows.items && row->address == node->address; row--)
			if (row_is_statement_of(row, instance))
				return row->at.line;
		node = node->in.count == 1 ? node->in.items[0]->from : NULL;
	}
	return 0;
}

/* Whether a jump comes from further down the source, to go on with a line after that. */
static bool is_jumped_over(struct instance *instance, struct row *mark, const struct edge *jump)
{
	uint32_t from = jump->is_back ? 0 : line_before(instance, jump->from);

	for (struct row *row = mark;
	     from >= mark->at.line && (row = row_next_at_address(instance->function, row));)
		if (row->at.line > from && row_is_statement_of(row, instance))
			return true;
	return false;
}

bool row_precedes_label(struct resolver *resolver, struct instance *instance, struct row *row)
{
	struct flow *flow = resolver_flow(resolver, instance->function);
	struct node *node = flow_node_at(flow, row->address);
	const struct edge *fall = NULL;
	bool is_before_loop = false;

	if (!node || node->in.count < 2 || line_code_ahead(instance, node, row->at.line))
		return false;
	LIST_EACH (edge, &node->in) {
		if (!(*edge)->is_jump)
			fall = *edge;
		else if ((*edge)->is_back)
			is_before_loop |= precedes_loop(flow, instance, *edge, row->at.line);
	}
	/* Padding would have come between the two. */
	if (!fall || fall->is_back || fall->from->instruction.flow == TAPLINE_FLOW_NOP)
		return false;
	LIST_EACH (edge, &node->in)
		if ((*edge)->is_jump &&
		    (is_jumped_over(instance, row, *edge) ||
		     knows_more_than_jump(resolver, instance, row, fall, *edge)))
			return true;
	return is_before_loop || has_code_behind(instance, fall, row->at.line) ||
	       ends_branch(instance, row);
}
