/* SPDX-License-Identifier: MIT */
/*
 * Finds macros that return, where their definitions are in other files. The code of such a macro
 * branches, and reaches the function's exit before any other statement. But so does that of any
 * macro just before the last `return`, whose mark gcc may drop. So the source must also put work on
 * every way from the macro to that `return`. Failing that, a header at hand or the name may tell.
 */
#include <fnmatch.h>
#include <stdio.h>

#include "base/files.h"
#include "plan/lines.h"

enum { MAX_INCLUDE_DEPTH = 3 };

struct macro_search {
	struct arena *arena;
	struct instance *instance;
	struct flow *flow;
	const struct source *source;
};

/* A name in capitals with arguments, or one that is called as a whole statement; else NULL. */
static const char *macro_in(const struct macro_search *search, struct span text)
{
	for (struct token *name = text.first; name + 1 < text.end; name++)
		if (token_is_word(name) && token_is(name + 1, "(") &&
		    (token_is_macro(name) ||
		     (name == text.first && token_skip(name + 1) == text.end)) &&
		    macro_kind_of(&search->source->lines, name->text) != MACRO_STAYS)
			return name->text;
	return NULL;
}

/* The compiler's search path is unknown, so only headers named from beside a file are found. */
static enum macro_kind kind_in_headers(struct arena *arena, const struct source *source,
                                       const char *macro, int depth)
{
	enum macro_kind kind = macro_kind_of(&source->lines, macro);

	LIST_EACH (line, &source->lines) {
		struct source header = { 0 };
		char name[256];

		if (kind == MACRO_UNKNOWN && depth < MAX_INCLUDE_DEPTH &&
		    sscanf(*line, " # include \"%255[^\"]", name) == 1 &&
		    source_read(arena,
		                *name == '/' ? name
		                             : arena_format(arena, "%s/%s",
		                                            path_folder(arena, source->path), name),
		                &header))
			kind = kind_in_headers(arena, &header, macro, depth + 1);
	}
	return kind;
}

static bool is_named_for_it(const char *macro)
{
	static const char *const names[] = { "*return*", "*check*",  "*bail*",
		                             "*fail*",   "*ensure*", "*require*",
		                             "*verify*", "try*",     "*_try*" };

	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (fnmatch(names[i], macro, FNM_CASEFOLD) == 0)
			return true;
	return false;
}

/* Not those of the functions that are inlined there. */
static node_list branches_of(const struct macro_search *search, const struct statement *statement)
{
	struct function *function = search->instance->function;
	node_list branches = { 0 };

	LIST_EACH (node, &search->flow->nodes) {
		struct row *row = node->instruction.conditional
		                          ? function_row_at(function, node->address)
		                          : NULL;

		if (row && statement_has_line(statement, row->at.line) &&
		    row_owner(function, row) == search->instance)
			LIST_ADD(search->arena, &branches, node);
	}
	return branches;
}

static bool reaches_exit_first(const struct macro_search *search, const struct statement *statement)
{
	node_list pending = branches_of(search, statement);
	uint32_t closing_line = closing_line_of(search->instance);

	if (pending.count == 0)
		return false;
	bool *is_closed = ARENA_ARRAY(search->arena, bool, search->flow->nodes.count);

	LIST_EACH (row, &search->instance->function->rows) {
		struct node *node = flow_node_at(search->flow, row->address);

		if (node && row_is_statement_of(row, search->instance) &&
		    !statement_has_line(statement, row->at.line) && row->at.line != closing_line)
			is_closed[node->index] = true;
	}
	while (pending.count > 0) {
		struct node *node = pending.items[--pending.count];

		if (node->instruction.flow == TAPLINE_FLOW_RETURN)
			return true;
		LIST_EACH (edge, &node->out) {
			if (!is_closed[(*edge)->to->index])
				LIST_ADD(search->arena, &pending, (*edge)->to);
			is_closed[(*edge)->to->index] = true;
		}
	}
	return false;
}

/* A compiler keeps the mark of a statement that calls or stores. */
static bool does_work(const struct macro_search *search, const struct statement *statement)
{
	if (statement->first_line == 0)
		return false;
	LIST_EACH (node, &search->flow->nodes)
		if ((node->instruction.flow == TAPLINE_FLOW_CALL ||
		     node->instruction.writes_memory) &&
		    statement_has_line(statement,
		                       instance_line_at(search->instance, node->address)))
			return true;
	return false;
}

static bool returns_without_work(const struct macro_search *search, const struct statement *from,
                                 bool *is_seen)
{
	LIST_EACH (next, &from->next) {
		if (is_seen[(*next)->index])
			continue;
		is_seen[(*next)->index] = true;
		/* A test can be folded away on one path, with all that it calls. */
		if (!statement_is_test(*next) && does_work(search, *next))
			continue;
		if ((*next)->kind == STATEMENT_RETURN ||
		    returns_without_work(search, *next, is_seen))
			return true;
	}
	return false;
}

struct hidden_return hidden_return_of(struct resolver *resolver, struct instance *instance)
{
	const struct source *source = source_flow_of(resolver, instance)->source;
	const struct cfg *cfg = source_flow_of(resolver, instance)->cfg;
	struct macro_search search = { &resolver->arena, instance,
		                       resolver_flow(resolver, instance->function), source };
	struct hidden_return found = { 0 };

	if (!cfg)
		return found;
	LIST_EACH (each, &cfg->statements) {
		const struct statement *statement = *each;
		const char *macro = statement->kind == STATEMENT_PLAIN
		                            ? macro_in(&search, statement->text)
		                            : NULL;

		if (statement->is_check)
			return (struct hidden_return){ .is_sure = true };
		if (!macro || !reaches_exit_first(&search, statement))
			continue;
		enum macro_kind kind = kind_in_headers(search.arena, source, macro, 0);

		if (kind == MACRO_STAYS)
			continue;
		if (kind == MACRO_JUMPS || is_named_for_it(macro) ||
		    !returns_without_work(&search, statement,
		                          ARENA_ARRAY(search.arena, bool, cfg->statements.count)))
			return (struct hidden_return){ macro, true };
		found.macro = macro;
	}
	return found;
}
