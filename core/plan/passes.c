/* SPDX-License-Identifier: MIT */
#include "plan/passes.h"

/* What may be so when control reaches a node. */
enum state {
	OUTSIDE = 1 << 0, /* no pass is under way */
	INSIDE = 1 << 1,
};

struct dataflow {
	struct arena arena;
	struct flow *flow;
	pass_row_list *marks;
	enum pass_rule rule;
	bool ignores_loops;
	struct pass_row **first_mark; /* for each node */
	uint8_t *before;              /* for each node: states */
	edge_list turning;            /* back edges that end a pass */
	LIST_OF(struct node *) pending;
};

static struct pass_row *next_mark(const struct dataflow *analysis, struct pass_row *mark)
{
	struct pass_row *next = mark + 1;

	return next < analysis->marks->items + analysis->marks->count &&
	                       next->row->address == mark->row->address
	               ? next
	               : NULL;
}

static unsigned past_mark(const struct dataflow *analysis, const struct pass_row *mark,
                          unsigned state)
{
	if (state && mark->is_own)
		return INSIDE;
	return state && analysis->rule == PASS_ENDS_AT_OTHER && !mark->precedes_label ? OUTSIDE
	                                                                              : state;
}

static unsigned state_along(const struct dataflow *analysis, struct edge *edge)
{
	unsigned state = analysis->before[edge->from->index];

	for (struct pass_row *mark = analysis->first_mark[edge->from->index]; mark;
	     mark = next_mark(analysis, mark))
		state = past_mark(analysis, mark, state);
	for (struct pass_row *mark = analysis->first_mark[edge->to->index];
	     mark && state && !edge->is_jump; mark = next_mark(analysis, mark))
		if (mark->precedes_label && !mark->is_own)
			return OUTSIDE;
	if (state && edge->is_back)
		LIST_EACH (turning, &analysis->turning)
			if (*turning == edge)
				return OUTSIDE;
	return state;
}

static void arrive(struct dataflow *analysis, struct node *node, unsigned state)
{
	if ((analysis->before[node->index] | state) == analysis->before[node->index])
		return;
	analysis->before[node->index] |= state;
	LIST_ADD(&analysis->arena, &analysis->pending, node);
}

static void spread(struct dataflow *analysis)
{
	while (analysis->pending.count > 0) {
		struct node *node = analysis->pending.items[--analysis->pending.count];

		LIST_EACH (edge, &node->out)
			if (!(*edge)->is_back || !analysis->ignores_loops)
				arrive(analysis, (*edge)->to, state_along(analysis, *edge));
	}
}

/*
 * Code that nothing seems to lead to handles exceptions, or is reached from a no-op that the kernel
 * patches into a jump. If such a no-op lies within the pass, take the code to be part of it.
 */
static void enter_orphans(struct dataflow *analysis)
{
	unsigned state = OUTSIDE;

	LIST_EACH (node, &analysis->flow->nodes)
		if (node->instruction.flow == TAPLINE_FLOW_NOP && node->out.count == 1 &&
		    state_along(analysis, node->out.items[0]) == INSIDE)
			state = INSIDE;
	LIST_EACH (node, &analysis->flow->nodes)
		if (node->in.count == 0 && node != analysis->flow->entry)
			arrive(analysis, node, state);
	spread(analysis);
}

static void judge(struct dataflow *analysis)
{
	struct flow *flow = analysis->flow;

	analysis->before = ARENA_ARRAY(&analysis->arena, uint8_t, flow->nodes.count);
	arrive(analysis, flow->entry, OUTSIDE);
	spread(analysis);
	enter_orphans(analysis);
	LIST_EACH (node, &flow->nodes) {
		unsigned state = analysis->before[node->index];

		for (struct pass_row *mark = analysis->first_mark[node->index]; mark;
		     mark = next_mark(analysis, mark)) {
			if (!mark->is_own || (state && !(state & OUTSIDE)))
				mark->begins = NEVER_BEGINS;
			else
				mark->begins = state & INSIDE ? SOMETIMES_BEGINS : ALWAYS_BEGINS;
			state = past_mark(analysis, mark, state);
		}
	}
}

static void index_marks(struct dataflow *analysis)
{
	analysis->first_mark =
		ARENA_ARRAY(&analysis->arena, struct pass_row *, analysis->flow->nodes.count);
	LIST_EACH (mark, analysis->marks) {
		struct node *node = flow_node_at(analysis->flow, mark->row->address);

		if (node && !analysis->first_mark[node->index])
			analysis->first_mark[node->index] = mark;
	}
}

static bool turns_pass(const struct dataflow *analysis, struct edge *edge)
{
	const struct pass_row *branch = analysis->first_mark[edge->from->index];
	/* A loop is someone else's if the branch that closes it is. */
	bool takes_any = analysis->rule == PASS_ENDS_WITH_TURN ||
	                 (edge->is_jump && branch && !branch->is_own && branch->row->at.line != 0);
	bool has_own = false;
	bool has_other = false;

	LIST_EACH (mark, analysis->marks) {
		struct node *node = flow_node_at(analysis->flow, mark->row->address);

		if (!node || !edge_loop_has(analysis->flow, edge, node))
			continue;
		has_other |= !mark->is_own;
		has_own |= mark->is_own && (takes_any || mark->begins == ALWAYS_BEGINS);
	}
	return has_own && has_other;
}

static void choose_turning_edges(struct dataflow *analysis)
{
	analysis->ignores_loops = true;
	if (analysis->rule == PASS_ENDS_WITH_OUTER_TURN)
		judge(analysis);
	analysis->ignores_loops = false;
	LIST_EACH (node, &analysis->flow->nodes)
		LIST_EACH (edge, &node->out)
			if ((*edge)->is_back && turns_pass(analysis, *edge))
				LIST_ADD(&analysis->arena, &analysis->turning, *edge);
}

/* Whether control runs straight on to a doubtful mark, as from a loop's start to its test. */
static bool leads_to_doubt(const struct dataflow *analysis, struct pass_row *mark)
{
	struct node *node = flow_node_at(analysis->flow, mark->row->address);

	for (size_t steps = 0; node && steps < analysis->flow->nodes.count; steps++) {
		for (mark = steps ? analysis->first_mark[node->index] : next_mark(analysis, mark);
		     mark; mark = next_mark(analysis, mark))
			if (!mark->is_own || mark->begins != NEVER_BEGINS)
				return mark->begins == SOMETIMES_BEGINS;
		node = node_sole_successor(node);
	}
	return false;
}

/* Letting the doubtful mark stand for those that lead to it saves guards. */
static bool defer_to_doubtful_marks(struct dataflow *analysis)
{
	pass_row_list kept = { 0 };
	bool is_deferring = false;

	LIST_EACH (mark, analysis->marks) {
		if (mark->begins == ALWAYS_BEGINS)
			is_deferring = leads_to_doubt(analysis, mark);
		else if (!mark->is_own || mark->begins == SOMETIMES_BEGINS)
			is_deferring = false;
		if (!is_deferring)
			LIST_ADD(analysis->flow->arena, &kept, *mark);
	}
	bool has_changed = kept.count < analysis->marks->count;

	*analysis->marks = kept;
	index_marks(analysis);
	return has_changed;
}

/* False if it was there. */
static bool add_guard(struct flow *flow, guard_list *guards, struct guard guard)
{
	LIST_EACH (known, guards)
		if (known->address == guard.address && known->suppresses == guard.suppresses)
			return false;
	LIST_ADD(flow->arena, guards, guard);
	return true;
}

/* A predicated instruction may be skipped unseen, so the one before it must speak for it. */
static void suppress_along(struct flow *flow, guard_list *guards, const struct edge *edge)
{
	bool is_new = add_guard(flow, guards, (struct guard){ edge->from->address, true });

	if (is_new && edge->from->instruction.predicated && !edge->is_jump)
		LIST_EACH (earlier, &edge->from->in)
			guard_edge(flow, guards, *earlier);
}

/* Likewise the one after it. */
static void allow_at(struct flow *flow, guard_list *guards, const struct node *node)
{
	if (add_guard(flow, guards, (struct guard){ node->address, false }) &&
	    node->instruction.predicated)
		LIST_EACH (edge, &node->out)
			if (!(*edge)->is_jump && (*edge)->to->in.count == 1)
				allow_at(flow, guards, (*edge)->to);
}

void guard_edge(struct flow *flow, guard_list *guards, const struct edge *edge)
{
	suppress_along(flow, guards, edge);
	LIST_EACH (other, &edge->from->out)
		if ((*other)->to != edge->to)
			allow_at(flow, guards, (*other)->to);
}

/* Walks back from doubtful marks to where a pass is sure to be under way. */
static void guard_doubts(struct dataflow *analysis, guard_list *guards)
{
	struct flow *flow = analysis->flow;
	bool *is_doubtful = ARENA_ARRAY(&analysis->arena, bool, flow->nodes.count);
	edge_list watched = { 0 };

	LIST_EACH (mark, analysis->marks)
		if (mark->begins == SOMETIMES_BEGINS)
			LIST_ADD(&analysis->arena, &analysis->pending,
			         flow_node_at(flow, mark->row->address));
	while (analysis->pending.count > 0) {
		struct node *node = analysis->pending.items[--analysis->pending.count];

		if (is_doubtful[node->index])
			continue;
		is_doubtful[node->index] = true;
		LIST_EACH (edge, &node->in) {
			unsigned state = state_along(analysis, *edge);

			if (!(state & INSIDE))
				continue;
			if (state & OUTSIDE)
				LIST_ADD(&analysis->arena, &analysis->pending, (*edge)->from);
			else
				suppress_along(flow, guards, *edge);
			LIST_ADD(&analysis->arena, &watched, *edge);
		}
	}
	LIST_EACH (edge, &watched)
		LIST_EACH (other, &(*edge)->from->out)
			if (!is_doubtful[(*other)->to->index])
				allow_at(flow, guards, (*other)->to);
}

static void guard_labels(struct dataflow *analysis, guard_list *guards)
{
	LIST_EACH (mark, analysis->marks) {
		if (!mark->precedes_label || mark->begins == NEVER_BEGINS)
			continue;
		mark->begins = SOMETIMES_BEGINS;
		LIST_EACH (edge, &flow_node_at(analysis->flow, mark->row->address)->in)
			if ((*edge)->is_jump)
				guard_edge(analysis->flow, guards, *edge);
	}
}

guard_list find_passes(struct flow *flow, pass_row_list *marks, enum pass_rule rule)
{
	struct dataflow analysis = { .flow = flow, .marks = marks, .rule = rule };
	guard_list guards = { 0 };

	if (!flow->entry)
		return guards;
	index_marks(&analysis);
	if (rule != PASS_ENDS_AT_OTHER)
		choose_turning_edges(&analysis);
	judge(&analysis);
	if (defer_to_doubtful_marks(&analysis))
		judge(&analysis);
	guard_doubts(&analysis, &guards);
	guard_labels(&analysis, &guards);
	arena_release(&analysis.arena);
	return guards;
}
