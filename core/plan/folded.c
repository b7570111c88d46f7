/* SPDX-License-Identifier: MIT */
/*
 * Finds the lines that can run without a hit. When one test's outcome settles the next one's, gcc
 * sends that path straight on, and leaves no mark of the second line on it. The source then has a
 * way from the one line to the other, and the code has none.
 */
#include "debug/source.h"
#include "plan/lines.h"
#include "syntax/cfg.h"

struct fold_search {
	struct arena *arena;
	struct instance *instance;
	struct flow *flow;
	struct row **first_mark; /* for each node */
	struct source_body body;
};

static bool has_marks(const struct fold_search *search, const struct statement *statement)
{
	for (uint32_t line = statement->first_line; line && line <= statement->last_line; line++)
		if (lines_include(&search->body.lines, line))
			return true;
	return false;
}

/* Returns whether any of the rows from this one on, at its address, begins another statement. */
static bool add_other_lines(const struct fold_search *search, const struct statement *test,
                            struct row *row, number_list *lines)
{
	size_t before = lines->count;

	for (; row; row = row_next_at_address(search->instance->function, row))
		if (row_is_statement_of(row, search->instance) &&
		    !statement_has_line(test, row->at.line))
			LIST_ADD(search->arena, lines, row->at.line);
	return lines->count > before;
}

/* The lines to which the test's code can lead first. False if it never branches, or goes unseen. */
static bool find_next_lines(const struct fold_search *search, const struct statement *test,
                            number_list *lines)
{
	bool *is_reached = ARENA_ARRAY(search->arena, bool, search->flow->nodes.count);
	node_list pending = { 0 };
	bool branches = false;

	LIST_EACH (row, &search->instance->function->rows) {
		struct node *node = flow_node_at(search->flow, row->address);

		if (node && row_is_statement_of(row, search->instance) &&
		    statement_has_line(test, row->at.line) &&
		    !add_other_lines(search, test, row, lines))
			LIST_ADD(search->arena, &pending, node);
	}
	while (pending.count > 0) {
		struct node *node = pending.items[--pending.count];

		if (statement_has_line(test, instance_line_at(search->instance, node->address))) {
			/* The kernel patches a no-op into a jump. */
			if (node->instruction.flow == TAPLINE_FLOW_NOP &&
			    node->instruction.length > 1)
				return false;
			branches |= node->out.count > 1;
		}
		LIST_EACH (edge, &node->out) {
			size_t next = (*edge)->to->index;

			if (!is_reached[next] &&
			    !add_other_lines(search, test, search->first_mark[next], lines))
				LIST_ADD(search->arena, &pending, (*edge)->to);
			is_reached[next] = true;
		}
	}
	return branches;
}

/* Jumps have no marks of their own, as a rule. Any other statement without one is dead. */
static const struct statement *past_jumps(const struct fold_search *search,
                                          const struct statement *statement, size_t limit)
{
	for (; !has_marks(search, statement); statement = statement->next.items[0])
		if (limit-- == 0 || statement->next.count != 1 ||
		    (statement->kind != STATEMENT_JUMP && statement->kind != STATEMENT_GOTO))
			return NULL;
	return statement;
}

static void add_folds_after(const struct fold_search *search, const struct cfg *cfg,
                            const struct statement *test, fold_list *folds)
{
	number_list reached = { 0 };

	if (test->kind != STATEMENT_TEST || test->is_loop_macro ||
	    !find_next_lines(search, test, &reached))
		return;
	LIST_EACH (branch, &test->next) {
		const struct statement *next = past_jumps(search, *branch, cfg->statements.count);
		bool is_seen = !next || statement_has_line(test, next->first_line);

		LIST_EACH (line, &reached)
			is_seen = is_seen || statement_has_line(next, *line);
		if (!is_seen)
			LIST_ADD(search->arena, folds, { test->first_line, next->first_line });
	}
}

static struct source_flow compare_flows(struct resolver *resolver, struct instance *instance)
{
	struct function *function = instance->function;
	const struct source *source =
		function->marks_statements
			? unit_source(function->unit, instance->declared.file, NULL)
			: NULL;
	struct fold_search search = { &resolver->arena, instance, resolver_flow(resolver, function),
		                      .body.first_line = instance->declared.line };
	struct source_flow found = { 0 };

	if (!source || !search.flow->is_decoded || instance_is_split_part(instance))
		return found;
	search.first_mark = ARENA_ARRAY(search.arena, struct row *, search.flow->nodes.count);
	LIST_EACH (row, &function->rows) {
		struct node *node = flow_node_at(search.flow, row->address);

		if (!node || !row_is_statement_of(row, instance))
			continue;
		if (!search.first_mark[node->index])
			search.first_mark[node->index] = row;
		LIST_ADD(search.arena, &search.body.lines, row->at.line);
		if (row->at.column)
			LIST_ADD(search.arena, &search.body.starts, row->at);
	}
	lines_sort(&search.body.lines);
	const struct cfg *cfg = definition_fits(&search.body, &source->lines)
	                                ? cfg_parse(search.arena, &source->lines, &search.body)
	                                : NULL;

	if (!cfg)
		return found;
	LIST_EACH (statement, &cfg->statements)
		add_folds_after(&search, cfg, *statement, &found.folds);
	found.source = source;
	found.cfg = cfg;
	return found;
}

const struct source_flow *source_flow_of(struct resolver *resolver, struct instance *instance)
{
	struct source_flow *flow = map_get(&resolver->source_flows, (uintptr_t)instance, 0);

	if (!flow) {
		flow = ARENA_NEW(&resolver->arena, struct source_flow);
		*flow = compare_flows(resolver, instance);
		map_put(&resolver->source_flows, (uintptr_t)instance, 0, flow);
	}
	return flow;
}
