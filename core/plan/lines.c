/* SPDX-License-Identifier: MIT */
#include "plan/lines.h"

bool row_is_statement_of(struct row *row, struct instance *instance)
{
	return row->is_statement && row->at.line != 0 && row->at.file == instance->declared.file &&
	       row_owner(instance->function, row) == instance;
}

static uint32_t line_of_code(struct instance *instance, const struct row *row)
{
	return row->end > row->address ? instance_line_at(instance, row->address) : 0;
}

uint32_t closing_line_of(struct instance *instance)
{
	uint32_t last_statement = 0;
	uint32_t last_code = 0;

	if (instance->caller || !instance->function->marks_statements)
		return 0;
	LIST_EACH (row, &instance->function->rows) {
		if (row_is_statement_of(row, instance))
			last_statement = GREATER(last_statement, row->at.line);
		if (row->at.file == instance->declared.file && row->at.column == 1)
			last_code = GREATER(last_code, line_of_code(instance, row));
	}
	return last_code > last_statement ? last_code : 0;
}

/* The line at which a row can start a pass; 0 if it is no mark of this instance. */
static uint32_t line_of_mark(struct instance *instance, struct row *row, uint32_t closing_line)
{
	struct function *function = instance->function;

	if (row_is_statement_of(row, instance))
		return row->at.line;
	if (function->marks_statements)
		return row->at.line == closing_line && line_of_code(instance, row) == closing_line
		               ? closing_line
		               : 0;
	/* clang gives a line that only calls an inlined function no row of its own. */
	return row->at.line != 0 && row_owner(function, row) != instance
	               ? line_of_code(instance, row)
	               : 0;
}

static struct row *next_at_address(struct function *function, struct row *row)
{
	return row->end == row->address && row + 1 < function->rows.items + function->rows.count
	               ? row + 1
	               : NULL;
}

/* A statement that the next instruction follows directly still has a moment of its own. */
static bool is_last_at_address(struct instance *instance, struct row *row)
{
	for (uint32_t line = row->at.line; (row = next_at_address(instance->function, row));)
		if (row->is_statement &&
		    !(row->at.line == line && row_is_statement_of(row, instance)))
			return false;
	return true;
}

static int compare_lines(const void *a, const void *b)
{
	return COMPARE(((const struct line *)a)->number, ((const struct line *)b)->number);
}

static line_list merged(line_list lines)
{
	size_t kept = 0;

	LIST_SORT(&lines, compare_lines);
	LIST_EACH (line, &lines) {
		if (kept == 0 || lines.items[kept - 1].number != line->number)
			lines.items[kept++] = *line;
		lines.items[kept - 1].has_statement |= line->has_statement;
		lines.items[kept - 1].has_code |= line->has_code;
	}
	lines.count = kept;
	return lines;
}

line_list lines_of(struct resolver *resolver, struct instance *instance)
{
	uint32_t closing_line = closing_line_of(instance);
	line_list lines = { 0 };

	LIST_ADD(&resolver->arena, &lines, { instance->declared.line, true, true });
	LIST_EACH (row, &instance->function->rows) {
		uint32_t marked = line_of_mark(instance, row, closing_line);
		uint32_t coded = line_of_code(instance, row);

		if (marked)
			LIST_ADD(&resolver->arena, &lines,
			         { marked, true, is_last_at_address(instance, row) });
		if (coded)
			LIST_ADD(&resolver->arena, &lines, { coded, false, true });
	}
	return merged(lines);
}

line_list lines_of_all(struct resolver *resolver, const instance_list *instances)
{
	line_list all = { 0 };

	LIST_EACH (instance, instances) {
		line_list lines = lines_of(resolver, *instance);

		LIST_EACH (line, &lines)
			LIST_ADD(&resolver->arena, &all, *line);
	}
	return merged(all);
}

bool line_can_be_probed(const struct line *line)
{
	return line->has_statement && line->has_code;
}

/* The first instruction of the line in the straight run of code from here, or NULL. */
static struct node *code_ahead(struct instance *instance, struct node *node, uint32_t line)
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
			outermost = LESSER(outermost, row->at.column);
	for (struct row *row = mark;
	     mark->at.column > outermost && (row = next_at_address(function, row));)
		if (row->at.line != mark->at.line && row->at.column < mark->at.column &&
		    row_owner(function, row) == instance)
			return true;
	return false;
}

/*
 * A statement without code at the end of a block shares its address with the label after it, and
 * the line table does not say on which side of the label it is. Judge by what is around it.
 */
static bool precedes_label(struct flow *flow, struct instance *instance, struct row *row)
{
	struct node *node = flow_node_at(flow, row->address);
	const struct edge *fall = NULL;
	bool is_before_loop = false;

	if (!node || node->in.count < 2 || code_ahead(instance, node, row->at.line))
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
	return is_before_loop || has_code_behind(instance, fall, row->at.line) ||
	       ends_branch(instance, row);
}

static mark_list marks_of_line(struct resolver *resolver, struct instance *instance, uint32_t line)
{
	struct function *function = instance->function;
	struct flow *flow = resolver_flow(resolver, function);
	enum lost_paths lost = line_lost_paths(resolver, instance, line);
	uint32_t closing_line = closing_line_of(instance);
	bool takes_exits = lost == EXITS_ARE_THE_LINE || lost == EXITS_MAY_BE_THE_LINE;
	mark_list marks = { 0 };

	LIST_EACH (row, &function->rows) {
		uint32_t marked = line_of_mark(instance, row, closing_line);
		struct mark mark = { row, .is_own = marked == line ||
			                            (takes_exits && marked == closing_line) };

		if (marked == 0)
			continue;
		if (mark.is_own && function->marks_statements && row->is_statement)
			mark.precedes_label = precedes_label(flow, instance, row);
		LIST_ADD(&resolver->arena, &marks, mark);
	}
	return marks;
}

static bool opens_instance(struct instance *instance, struct row *row)
{
	if (instance->caller)
		return instance->marks_entry && row->address == instance->entry &&
		       row->view == instance->entry_view;
	LIST_EACH (first, &instance->function->rows)
		if (first->address >= instance->entry)
			return first == row &&
			       (!instance->function->is_optimized || !row->ends_prologue);
	return false;
}

void points_add_line(struct resolver *resolver, struct instance *instance, uint32_t line,
                     point_list *points)
{
	struct function *function = instance->function;
	struct flow *flow = resolver_flow(resolver, function);
	mark_list marks = marks_of_line(resolver, instance, line);
	guard_list guards =
		find_passes(flow, &marks,
	                    function->marks_statements ? PASS_ENDS_AT_OTHER : PASS_ENDS_WITH_TURN);
	const guard_list *shared = arena_copy(&resolver->arena, &guards, sizeof(guards));
	bool is_opening = line == instance->declared.line;

	LIST_EACH (mark, &marks)
		is_opening |= mark->is_own && opens_instance(instance, mark->row);
	if (is_opening) {
		if (!instance_is_split_part(instance))
			points_add_entries(resolver, instance, points);
		return;
	}
	LIST_EACH (mark, &marks) {
		struct row *row = mark->row;

		if (mark->verdict == NEVER_BEGINS)
			continue;
		struct point point = point_in_instance(resolver, instance, row->address,
		                                       row->is_statement ? row->view : LAST_VIEW);
		struct node *code = code_ahead(instance, flow_node_at(flow, row->address), line);

		point.at.line = point.spot.line = line;
		point.spot.scope_address = code ? code->address : row->address;
		point.guards = mark->verdict == SOMETIMES_BEGINS ? shared : NULL;
		LIST_ADD(&resolver->arena, points, point);
	}
}
