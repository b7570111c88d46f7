/* SPDX-License-Identifier: MIT */
/*
 * A search for the cheapest way from the exit back to the entry. It follows the result from
 * variable to variable until it arises, and a way is closed if it needs another value there. The
 * compiler drops, merges and moves lines, so a way that departs from the trail is only dearer.
 */
#include "analysis/why/routes.h"

#include <string.h>

#include "base/map.h"
#include "base/text.h"

enum {
	COST_UNSEEN = 4,            /* a line with a probe ran, and gave no hit */
	COST_UNSEEN_TRIFLE = 1,     /* likewise, but it needs no instruction of its own */
	COST_UNSEEN_COMPARISON = 3, /* likewise, but it may be folded into the test before */
	COST_STRAY = 4,             /* a line gave a hit, and did not run */
	COST_HIDDEN_JUMP = 3,       /* a macro left that need not be able to */
	COST_UNSET = 8,             /* the result is in a variable that nothing was seen to set */
	MARGIN_OF_STATEMENTS = 1,   /* routes this much dearer than the best may be the true one */
	MARGIN_OF_INSTRUCTIONS = 3,
	MAX_COST = 1000,
	MAX_HITS = 300,
	MAX_STATES = 200000,
	MAX_ROUTES = 2000,
};

enum direction { TO_EXIT, TO_ENTRY };

/* The moment before a statement runs. */
struct path_state {
	const struct statement *statement; /* NULL at the exit and the entry */
	int seen;                          /* the visits before this have been made */
	const struct token *holder;
	LIST_OF(struct move *) moves[2];
	/* The cheapest way to each end; it is known once the state is settled. */
	unsigned cost[2];
	struct move *best[2];
	bool is_settled[2];
};

struct move {
	struct path_state *to[2];
	unsigned cost;
	struct stop stop; /* with no statement if a visit is passed over */
};

struct path_search {
	struct arena *arena;
	const struct evidence *evidence;
	const struct statement **owners; /* of each visit; NULL for a brace or the like */
	bool *is_hasty;
	int start; /* the first visit to explain */
	struct map states;
	struct path_state exit, entry;
	LIST_OF(struct move *) moves;
	LIST_OF(struct path_state *) waiting[MAX_COST];
};

static struct path_state *state_at(struct path_search *search, const struct statement *statement,
                                   int seen, const struct token *holder)
{
	while (seen > search->start && !search->owners[seen - 1])
		seen--;
	uint64_t key = (uint64_t)statement->index << 32 | (uint32_t)seen;
	struct path_state *state = map_get(&search->states, key, (uintptr_t)holder);

	if (!state) {
		state = ARENA_NEW(search->arena, struct path_state);
		*state = (struct path_state){ statement, seen, .holder = holder };
		map_put(&search->states, key, (uintptr_t)holder, state);
	}
	return state;
}

static void add_move(struct path_search *search, struct path_state *earlier,
                     struct path_state *later, unsigned cost, const struct stop *stop)
{
	struct move *move = ARENA_NEW(search->arena, struct move);

	*move = (struct move){ { later, earlier }, cost, stop ? *stop : (struct stop){ 0 } };
	LIST_ADD(search->arena, &earlier->moves[TO_EXIT], move);
	LIST_ADD(search->arena, &later->moves[TO_ENTRY], move);
	LIST_ADD(search->arena, &search->moves, move);
}

static unsigned cost_of_straying(const struct path_search *search, int visit)
{
	return search->is_hasty[visit] || !search->owners[visit] ? 0 : COST_STRAY;
}

/* It has only constants and local variables, as `error = -EINVAL` and `n == 4` do. */
static bool is_trifle(const struct statement *statement)
{
	for (struct token *token = statement->text.first; token < statement->text.end; token++)
		if (token_is(token, "-> [") ||
		    (token_is_word(token) && !token->variable && !token_is_macro(token) &&
		     !token_is(token, "true false")))
			return false;
	return !statement->may_leave;
}

static unsigned cost_unseen(const struct path_search *search, const struct statement *statement)
{
	const struct evidence *evidence = search->evidence;
	bool has_probe = false;

	for (uint32_t line = statement->first_line; line && line <= statement->last_line; line++) {
		if (lines_include(evidence->unarmed, line))
			return 0;
		has_probe |= lines_include(&evidence->definition->lines, line);
	}
	if (!has_probe)
		return 0;
	if (!is_trifle(statement))
		return COST_UNSEEN;
	return statement_is_test(statement) ? COST_UNSEEN_COMPARISON : COST_UNSEEN_TRIFLE;
}

/* Gives the stop the visits that end at `*seen`, or the next one if that is of its line too. */
static unsigned take_visits(const struct path_search *search, struct stop *stop, int *seen)
{
	const struct evidence *evidence = search->evidence;
	int end = *seen;

	while (*seen > search->start &&
	       statement_has_line(stop->statement, evidence->visits[*seen - 1].line))
		--*seen;
	end += end == *seen && end < evidence->count &&
	       statement_has_line(stop->statement, evidence->visits[end].line);
	stop->earlier = *seen;
	stop->first = end > *seen ? *seen : NOWHERE;
	stop->last = end > *seen ? end - 1 : NOWHERE;
	return end > *seen ? 0 : cost_unseen(search, stop->statement);
}

static bool is_call_of(const struct inner_call *call, struct span callee)
{
	if (!call || call->inlined)
		return false;
	return call->callee ? text_equal(call->callee, callee.end[-1].text)
	                    : callee.first->variable != NULL;
}

/* Whether a probe saw the callee return something else. */
static bool is_refuted(const struct path_search *search, const struct stop *stop,
                       struct span callee)
{
	for (int at = stop->last; at != NOWHERE && at >= stop->first; at--) {
		const struct visit *visit = &search->evidence->visits[at];

		if (visit->agreeing || is_call_of(visit->differing, callee))
			return !visit->agreeing || (is_call_of(visit->differing, callee) &&
			                            !is_call_of(visit->agreeing, callee));
	}
	return false;
}

/* Adds the moves in which `statement` runs just before `later`. */
static void step_back(struct path_search *search, struct path_state *later,
                      const struct statement *statement, bool leaves)
{
	static const struct origin unknown = { .kind = ORIGIN_COMPUTED };
	struct stop stop = { statement, .holder = later->holder, .leaves = leaves };
	int seen = later->seen;
	unsigned cost = take_visits(search, &stop, &seen);

	cost += leaves && !statement->is_check ? COST_HIDDEN_JUMP : 0;
	/*
	 * An unseen macro may be a test that was merged with others; before a jump, it only logs.
	 */
	if (leaves && stop.first == NOWHERE && statement->next.items[0]->kind >= STATEMENT_GOTO)
		return;
	if (leaves || (!later->holder && later->statement)) {
		stop.origin = leaves ? &unknown : NULL;
		add_move(search, state_at(search, statement, seen, NULL), later, cost, &stop);
		return;
	}
	origin_list origins =
		origins_in(search->arena, statement, later->holder, &search->evidence->outcome);

	LIST_EACH (origin, &origins) {
		if (origin->kind == ORIGIN_OTHER_CONSTANT ||
		    (origin->kind == ORIGIN_CALL && is_refuted(search, &stop, origin->callee)))
			continue;
		stop.origin = origin->variable ? NULL : origin;
		add_move(search, state_at(search, statement, seen, origin->variable), later, cost,
		         &stop);
	}
}

static bool can_lead_to(const struct path_search *search, const struct statement *statement,
                        const struct path_state *later)
{
	enum truth truth = truth_of(statement, later->holder, &search->evidence->outcome);

	return truth == IS_UNKNOWN || statement->next.items[truth == IS_FALSE] == later->statement;
}

static void find_earlier_moves(struct path_search *search, struct path_state *state)
{
	const struct evidence *evidence = search->evidence;
	bool is_exit = !state->statement;
	bool is_partial = evidence->lacks_start || search->start > 0;

	if (state == &search->entry)
		return;
	if (is_exit || state->statement->is_labelled)
		LIST_EACH (statement, &evidence->cfg->statements)
			if ((*statement)->may_leave ||
			    (is_exit && (*statement)->kind == STATEMENT_RETURN))
				step_back(search, state, *statement, (*statement)->may_leave);
	if (is_exit)
		return;
	LIST_EACH (statement, &state->statement->previous)
		if (can_lead_to(search, *statement, state))
			step_back(search, state, *statement, false);
	if (state->seen > search->start)
		add_move(search, state_at(search, state->statement, state->seen - 1, state->holder),
		         state, cost_of_straying(search, state->seen - 1), NULL);
	else if (is_partial || state->statement->index == 0)
		add_move(search, &search->entry, state,
		         !is_partial && state->holder && state->holder > evidence->cfg->body.first
		                 ? COST_UNSET
		                 : 0,
		         NULL);
}

/* The last visits may be strays too, so there is an exit after each. */
static void find_last_moves(struct path_search *search)
{
	unsigned cost = 0;

	for (int seen = search->evidence->count; seen >= search->start && cost < MAX_COST; seen--) {
		struct path_state *state = ARENA_NEW(search->arena, struct path_state);

		state->seen = seen;
		if (seen == search->start || search->owners[seen - 1])
			add_move(search, state, &search->exit, cost, NULL);
		cost += seen > search->start ? cost_of_straying(search, seen - 1) : 0;
	}
}

static void offer(struct path_search *search, struct path_state *state, struct move *move,
                  unsigned cost, enum direction end)
{
	if (cost >= MAX_COST || state->is_settled[end] ||
	    (state->best[end] && state->cost[end] <= cost))
		return;
	state->cost[end] = cost;
	state->best[end] = move;
	LIST_ADD(search->arena, &search->waiting[cost], state);
}

/*
 * Settles the states around one end, by Dijkstra's method. Returns the most that a route may cost.
 */
static unsigned spread(struct path_search *search, enum direction end, unsigned margin)
{
	struct path_state *goal = end == TO_EXIT ? &search->entry : &search->exit;
	unsigned bound = MAX_COST - 1;

	memset(search->waiting, 0, sizeof(search->waiting));
	offer(search, end == TO_EXIT ? &search->exit : &search->entry, NULL, 0, end);
	for (unsigned cost = 0; cost <= bound; cost++) {
		for (size_t i = 0; i < search->waiting[cost].count; i++) {
			struct path_state *state = search->waiting[cost].items[i];

			if (state->is_settled[end] || search->states.count > MAX_STATES)
				continue;
			state->is_settled[end] = true;
			bound = state == goal ? MIN(cost + margin, bound) : bound;
			if (end == TO_EXIT && state != &search->exit)
				find_earlier_moves(search, state);
			LIST_EACH (move, &state->moves[!end])
				offer(search, (*move)->to[!end], *move, cost + (*move)->cost, end);
		}
	}
	return bound;
}

static bool is_returned(const struct cfg *cfg, const struct token *variable)
{
	LIST_EACH (statement, &cfg->statements)
		if ((*statement)->kind == STATEMENT_RETURN &&
		    span_mentions((*statement)->text, variable))
			return true;
	return false;
}

/*
 * Tests with one result are merged, so that later lines are hit before the first is decided. A test
 * of an error code also may have no branch, but because the compiler knew its outcome there.
 */
static bool may_be_merged(const struct cfg *cfg, uint32_t line)
{
	LIST_EACH (statement, &cfg->statements)
		if ((statement_is_test(*statement) || (*statement)->may_leave) &&
		    statement_has_line(*statement, line))
			return !is_returned(cfg, sole_variable((*statement)->text)) &&
			       !token_is((*statement)->text.first, "IS_ERR");
	return false;
}

static void study_visits(struct path_search *search)
{
	const struct evidence *evidence = search->evidence;

	search->start = MAX(evidence->count - MAX_HITS, 0);
	search->owners =
		ARENA_ARRAY(search->arena, const struct statement *, (size_t)evidence->count);
	search->is_hasty = ARENA_ARRAY(search->arena, bool, (size_t)evidence->count);
	for (int at = search->start; at < evidence->count; at++) {
		const struct visit *visit = &evidence->visits[at];

		LIST_EACH (statement, &evidence->cfg->statements)
			if (statement_has_line(*statement, visit->line))
				search->owners[at] = *statement;
		search->is_hasty[at] =
			at > 0 &&
			definition_runs_into(evidence->definition, visit[-1].line, visit->line) &&
			(search->is_hasty[at - 1] || may_be_merged(evidence->cfg, visit[-1].line));
	}
}

static void add_stop(struct arena *arena, route *stops, struct move *move, struct map *covered)
{
	map_put(covered, (uintptr_t)move, 0, move);
	if (move->stop.statement)
		LIST_ADD(arena, stops, &move->stop);
}

/* The cheapest route that makes this move. */
static route route_through(struct arena *arena, struct move *move, struct map *covered)
{
	route backwards = { 0 };
	route stops = { 0 };

	for (struct move *at = move->to[TO_ENTRY]->best[TO_ENTRY]; at;
	     at = at->to[TO_ENTRY]->best[TO_ENTRY])
		add_stop(arena, &backwards, at, covered);
	while (backwards.count > 0)
		LIST_ADD(arena, &stops, backwards.items[--backwards.count]);
	for (struct move *at = move; at; at = at->to[TO_EXIT]->best[TO_EXIT])
		add_stop(arena, &stops, at, covered);
	return stops;
}

route_list routes_find(struct arena *arena, const struct evidence *evidence)
{
	struct path_search *search = ARENA_NEW(arena, struct path_search);
	unsigned margin = evidence->definition->marks_statements ? MARGIN_OF_STATEMENTS
	                                                         : MARGIN_OF_INSTRUCTIONS;
	struct map covered = { 0 };
	route_list routes = { 0 };

	search->arena = arena;
	search->evidence = evidence;
	study_visits(search);
	find_last_moves(search);
	unsigned bound = spread(search, TO_EXIT, margin);
	/* At a stray for every other line, this is not the source of that code. */
	bool fits =
		search->entry.is_settled[TO_EXIT] && search->states.count <= MAX_STATES &&
		search->entry.cost[TO_EXIT] <=
			COST_STRAY * (unsigned)(evidence->count - search->start) / 2 + COST_STRAY;

	spread(search, TO_ENTRY, margin);
	LIST_EACH (move, &search->moves) {
		const struct path_state *earlier = (*move)->to[TO_ENTRY];
		const struct path_state *later = (*move)->to[TO_EXIT];

		if (fits && earlier->is_settled[TO_ENTRY] &&
		    !map_get(&covered, (uintptr_t)*move, 0) &&
		    earlier->cost[TO_ENTRY] + (*move)->cost + later->cost[TO_EXIT] <= bound)
			LIST_ADD(arena, &routes, route_through(arena, *move, &covered));
		fits &= routes.count <= MAX_ROUTES;
	}
	map_release(&covered);
	map_release(&search->states);
	return fits ? routes : (route_list){ 0 };
}
