/* SPDX-License-Identifier: MIT */
/* Tells whether a function's last statement has lost some of its paths to the epilogue. */
#include <ctype.h>
#include <string.h>

#include "base/text.h"
#include "debug/source.h"
#include "plan/lines.h"

static bool says_return(const char *text)
{
	const char *first = text ? text + strspn(text, " \t") : "/";

	/* A comment. */
	if (*first == '/' || (*first == '*' && isspace((unsigned char)first[1])))
		return false;
	return text_find_word(text, text, "return") != NULL;
}

static bool has_label_between(struct instance *instance, uint32_t after, uint32_t line)
{
	DIE_EACH_CHILD (child, &instance->die) {
		uint64_t label = dwarf_tag(child) == DW_TAG_label
		                         ? die_number(child, DW_AT_decl_line, 0)
		                         : 0;

		if (label > after && label <= line)
			return true;
	}
	return false;
}

/* A statement that begins with a call is no jump, so control goes on to the next. */
static bool begins_with_call(struct flow *flow, struct instance *instance,
                             const struct row *statement)
{
	LIST_EACH (callee, &instance->function->instances)
		if ((*callee)->caller == instance && (*callee)->called.line == statement->at.line &&
		    (*callee)->called.column == statement->at.column)
			return true;
	LIST_EACH (node, &flow->nodes) {
		const struct row *row = function_row_at(instance->function, node->address);

		if (node->instruction.flow == TAPLINE_FLOW_CALL && row &&
		    row->at.file == statement->at.file && row->at.line == statement->at.line &&
		    row->at.column == statement->at.column)
			return true;
	}
	return false;
}

static bool reaches_line(struct flow *flow, struct instance *instance, const struct row *from,
                         uint32_t line)
{
	struct node *start = flow_node_at(flow, from->address);

	LIST_EACH (row, &instance->function->rows) {
		struct node *node = row->at.line == line ? flow_node_at(flow, row->address) : NULL;

		if (start && node && row_is_statement_of(row, instance) &&
		    flow_reaches(flow, start, node))
			return true;
	}
	return false;
}

enum lost_paths line_lost_paths(struct resolver *resolver, struct instance *instance, uint32_t line)
{
	struct function *function = instance->function;
	struct flow *flow = resolver_flow(resolver, function);
	uint32_t closing_line = closing_line_of(instance);
	struct row *previous = NULL;

	if (line >= closing_line || !flow->is_decoded)
		return NO_LOST_PATHS;
	LIST_EACH (row, &function->rows) {
		if (row->at.line == line || !row_is_statement_of(row, instance))
			continue;
		if (row->at.line > line)
			return NO_LOST_PATHS;
		if (!previous || row->at.line > previous->at.line)
			previous = row;
	}
	const struct source *source = unit_source(function->unit, instance->declared.file, NULL);
	bool is_sole_return = says_return(source_line(source, line)) &&
	                      dwarf_hasattr_integrate(&instance->die, DW_AT_type);

	for (uint32_t other = instance->declared.line; source && other < closing_line; other++)
		is_sole_return &= other == line || !says_return(source_line(source, other));
	if (is_sole_return && !hidden_return_of(resolver, instance).is_sure)
		return EXITS_ARE_THE_LINE;
	if (!previous || !has_label_between(instance, previous->at.line, line) ||
	    !begins_with_call(flow, instance, previous) ||
	    reaches_line(flow, instance, previous, line))
		return NO_LOST_PATHS;
	return source ? SOME_EXITS_ARE_THE_LINE : EXITS_MAY_BE_THE_LINE;
}
