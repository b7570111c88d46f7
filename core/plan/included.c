/* SPDX-License-Identifier: MIT */
/* Lines that lie in a function but come from another file, by #include or #line. */
#include "plan/lines.h"

static bool is_included(struct instance *instance, struct row *row, const char *file)
{
	return row->at.file == file && row->at.line != 0 &&
	       row_owner(instance->function, row) == instance;
}

line_list included_lines_of(struct resolver *resolver, struct instance *instance, const char *file)
{
	line_list lines = { 0 };

	LIST_EACH (row, &instance->function->rows)
		if (is_included(instance, row, file))
			LIST_ADD(&resolver->arena, &lines,
			         { row->at.line, row->is_statement, row->end > row->address });
	return lines;
}

void points_add_included_line(struct resolver *resolver, struct instance *instance,
                              struct source_point at, point_list *points)
{
	struct function *function = instance->function;
	pass_row_list marks = { 0 };

	LIST_EACH (row, &function->rows)
		if (row->is_statement && row->at.line != 0 && row_owner(function, row) == instance)
			LIST_ADD(&resolver->arena, &marks,
			         { row,
			           .is_own = row->at.file == at.file && row->at.line == at.line });
	guard_list guards = find_line_passes(resolver, function, &marks);
	const guard_list *shared = arena_copy(&resolver->arena, &guards, sizeof(guards));

	LIST_EACH (mark, &marks) {
		if (mark->begins == NEVER_BEGINS)
			continue;
		struct point point =
			point_in_instance(resolver, instance, mark->row->address, mark->row->view);

		point.at = at;
		point.guards = mark->begins == SOMETIMES_BEGINS ? shared : NULL;
		LIST_ADD(&resolver->arena, points, point);
	}
}
