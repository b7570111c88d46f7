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
			last_statement = MAX(last_statement, row->at.line);
		if (row->at.file == instance->declared.file && row->at.column == 1)
			last_code = MAX(last_code, line_of_code(instance, row));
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
	/* clang flags a row only if the line changes, and gives none to a line that just calls. */
	return row->at.line != 0 ? line_of_code(instance, row) : 0;
}

/*
 * gcc loses some statements' rows, as after a stack protector. Other code of such a line may have
 * been moved to where the line does not run, but not its tests and calls.
 */
static bool is_decisive(struct flow *flow, struct instance *instance, struct row *row)
{
	if (!instance->function->marks_statements || row->at.line == 0 ||
	    row->at.file != instance->declared.file ||
	    row_owner(instance->function, row) != instance)
		return false;
	for (uint64_t address = row->address; address < row->end;) {
		const struct node *node = flow_node_at(flow, address);

		if (!node)
			break;
		if (node->instruction.flow == TAPLINE_FLOW_CALL ||
		    (node->instruction.flow == TAPLINE_FLOW_JUMP && node->instruction.conditional))
			return true;
		address += node->instruction.length;
	}
	return false;
}

/* A statement that the next instruction follows directly still has a moment of its own. */
static bool is_last_at_address(struct instance *instance, struct row *row)
{
	for (uint32_t line = row->at.line; (row = row_next_at_address(instance->function, row));)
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
			LIST_ADD(&resolver->arena, &lines,
			         { coded,
			           is_decisive(resolver_flow(resolver, instance->function),
			                       instance, row),
			           true });
	}
	return merged(lines);
}

static void add_lines(struct resolver *resolver, line_list *all, line_list lines)
{
	LIST_EACH (line, &lines)
		LIST_ADD(&resolver->arena, all, *line);
}

line_list lines_of_all(struct resolver *resolver, const struct file_code *code)
{
	line_list all = { 0 };

	LIST_EACH (instance, &code->instances)
		add_lines(resolver, &all, lines_of(resolver, *instance));
	LIST_EACH (instance, &code->includers)
		add_lines(resolver, &all, included_lines_of(resolver, *instance, code->file));
	return merged(all);
}

bool line_can_be_probed(const struct line *line)
{
	return line->has_statement && line->has_code;
}

static pass_row_list marks_of_line(struct resolver *resolver, struct instance *instance,
                                   uint32_t line)
{
	struct function *function = instance->function;
	enum lost_paths lost = line_lost_paths(resolver, instance, line);
	uint32_t closing_line = closing_line_of(instance);
	bool takes_exits = lost == EXITS_ARE_THE_LINE || lost == EXITS_MAY_BE_THE_LINE;
	pass_row_list marks = { 0 };
	bool is_near_own = false;
	bool is_marked = false;

	LIST_EACH (row, &function->rows)
		is_marked |=
			row->at.line == line && line_of_mark(instance, row, closing_line) == line;
	LIST_EACH (row, &function->rows) {
		uint32_t marked = line_of_mark(instance, row, closing_line);

		if (!is_marked && row->at.line == line &&
		    is_decisive(resolver_flow(resolver, function), instance, row))
			marked = line;
		if (marked == 0)
			continue;
		bool is_own = marked == line || (takes_exits && marked == closing_line);

		LIST_ADD(&resolver->arena, &marks, { row, .is_own = is_own });
	}
	/* What comes before a statement that precedes a label does too. */
	for (size_t i = marks.count; function->marks_statements && i-- > 0;) {
		struct pass_row *mark = &marks.items[i];
		bool has_next = i + 1 < marks.count && mark[1].row->address == mark->row->address;

		is_near_own = mark->is_own || (has_next && is_near_own);
		mark->precedes_label = is_near_own && mark->row->is_statement &&
		                       ((has_next && mark[1].precedes_label) ||
		                        row_precedes_label(resolver, instance, mark->row));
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

guard_list find_line_passes(struct resolver *resolver, struct function *function,
                            pass_row_list *marks)
{
	return find_passes(resolver_flow(resolver, function), marks,
	                   function->marks_statements ? PASS_ENDS_AT_OTHER : PASS_ENDS_WITH_TURN);
}

void points_add_line(struct resolver *resolver, struct instance *instance, uint32_t line,
                     point_list *points)
{
	struct function *function = instance->function;
	struct flow *flow = resolver_flow(resolver, function);
	pass_row_list marks = marks_of_line(resolver, instance, line);
	guard_list guards = find_line_passes(resolver, function, &marks);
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

		if (mark->begins == NEVER_BEGINS)
			continue;
		struct point point = point_in_instance(resolver, instance, row->address,
		                                       row->is_statement ? row->view : LAST_VIEW);
		struct node *code =
			line_code_ahead(instance, flow_node_at(flow, row->address), line);

		point.at.line = point.pos.line = line;
		point.pos.scope_address = code ? code->address : row->address;
		point.guards = mark->begins == SOMETIMES_BEGINS ? shared : NULL;
		LIST_ADD(&resolver->arena, points, point);
	}
}
