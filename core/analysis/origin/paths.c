/* SPDX-License-Identifier: MIT */
/*
 * Runs a routine on facts in place of numbers, along every branch that they allow. A path ends
 * where it would have been seen to do something other than the call's next step. Paths that reach
 * an instruction with equal facts are one from there on, which keeps their number small.
 */
#include "analysis/origin/paths.h"

#include <string.h>

enum {
	MAX_VISITS = 60000,
	MAX_ALL_VISITS = 1500000,
	/* Beyond so many at one instruction, only what can become the result tells paths apart. */
	CROWD = 24,
	DEEPEST_SUMMARY = 24,
	LONGEST_REPLAY = 8,
};

struct path_walk {
	struct explorer *explorer; /* NULL: nothing was seen, and no visit is kept */
	struct arena *arena;
	struct routine *routine;
	const struct activation *activation;
	enum rigour rigour;
	struct paths *paths;
	struct map visits, crowds;
	visit_list pending;
};

void explorer_release(struct explorer *explorer)
{
	map_release(&explorer->paths);
	map_release(&explorer->unopened);
}

struct activation *activation_unseen(struct explorer *explorer, struct callee *callee)
{
	struct activation *activation = map_get(&explorer->unopened, (uintptr_t)callee, 0);

	if (!activation) {
		activation = activation_create(explorer->arena,
		                               routine_of(explorer->routines, callee), NULL);
		activation->is_implied = true;
		map_put(&explorer->unopened, (uintptr_t)callee, 0, activation);
	}
	return activation;
}

static const struct seen_step *step_at(const struct path_walk *walk, uint32_t position)
{
	return walk->activation && position < walk->activation->steps.count
	               ? &walk->activation->steps.items[position]
	               : NULL;
}

static uint64_t cells_in_crowd(const struct op *op, const struct facts *facts)
{
	uint64_t cells = op->returned | CELL_BIT(CELL_FLAGS);

	for (unsigned i = 0; i < facts->count; i++)
		if (facts->items[i].kind == FACT_ADDRESS || facts->items[i].signs == SIGN_ERRNO)
			cells |= CELL_BIT(facts->items[i].cell);
	return cells & op->live;
}

static void arrive(struct path_walk *walk, struct op *op, uint32_t position, struct facts facts,
                   struct way way)
{
	uintptr_t crowd = (uintptr_t)map_get(&walk->crowds, (uintptr_t)op, position);

	facts_tidy(&facts, !op             ? CELL_BIT(walk->routine->result) | CELL_BIT(CELL_OUT)
	                   : crowd < CROWD ? op->live
	                                   : cells_in_crowd(op, &facts));
	uint64_t hash = hash_bytes(&facts, facts_size(&facts)) + position;
	struct path_visit *visit = map_get(&walk->visits, (uintptr_t)op, hash);

	if (!visit) {
		visit = arena_alloc(walk->arena, 1,
		                    offsetof(struct path_visit, facts) + facts_size(&facts));
		visit->op = op;
		visit->position = position;
		memcpy(&visit->facts, &facts, facts_size(&facts));
		map_put(&walk->visits, (uintptr_t)op, hash, visit);
		map_put(&walk->crowds, (uintptr_t)op, position, (void *)(crowd + 1));
		LIST_ADD(walk->arena, &walk->pending, visit);
	}
	if (walk->explorer && way.from) {
		way.next = visit->ways;
		visit->ways = arena_copy(walk->arena, &way, sizeof(way));
	}
}

static void go_to(struct path_walk *walk, struct op *op, uint32_t position,
                  const struct facts *facts, struct way way)
{
	if (op)
		arrive(walk, op, position, *facts, way);
}

static void leave(struct path_walk *walk, uint32_t position, const struct facts *facts,
                  struct way way)
{
	if (!step_at(walk, position))
		arrive(walk, NULL, position, *facts, way);
}

/* What a call can have returned, by what was seen of it. */
static struct fact result_of(const struct path_walk *walk, const struct op *op,
                             struct activation *child)
{
	struct explorer *explorer = walk->explorer;

	if (!child || child->is_implied || walk->rigour == ASSUME_GAPS ||
	    explorer->depth >= DEEPEST_SUMMARY || explorer->visit_count > MAX_ALL_VISITS / 2 ||
	    (op->kind == OP_CALL &&
	     !(op->next && (op->next->live & CELL_BIT(walk->routine->result)))))
		return ANY_VALUE;
	explorer->depth++;
	const struct paths *paths = paths_of(explorer, child, NO_OUT_POINTER);

	explorer->depth--;
	if (paths->is_cut || paths->is_doubtful || paths->ends.count == 0)
		return ANY_VALUE;
	struct fact result = facts_get(&paths->ends.items[0]->facts, child->routine->result);

	LIST_EACH (end, &paths->ends)
		result = fact_join(result, facts_get(&(*end)->facts, child->routine->result));
	return result;
}

static void call(struct path_walk *walk, uint32_t position, struct facts facts, struct way way)
{
	struct op *op = way.from->op;

	facts_return_from_call(&facts, walk->routine, result_of(walk, op, way.child));
	if (op->kind == OP_CALL)
		go_to(walk, op->next, position, &facts, way);
	else
		leave(walk, position, &facts, way);
}

static bool is_seen(const struct path_walk *walk, const struct op *op)
{
	const struct coverage *coverage = walk->explorer ? walk->explorer->coverage : NULL;

	if (!coverage || walk->rigour == ASSUME_GAPS)
		return false;
	if (op->callee)
		return coverage_sees(coverage, walk->explorer->routines, op->callee);
	return coverage->has_all_calls && walk->rigour == ASSUME_USUAL && !op->is_patched;
}

static void take_call(struct path_walk *walk, uint32_t position, const struct facts *facts,
                      struct way way)
{
	const struct op *op = way.from->op;
	const struct seen_step *step = step_at(walk, position);
	struct activation *child = step ? step->child : NULL;
	bool is_exact = child && step->op == op;

	if (!is_exact && !is_seen(walk, op))
		call(walk, position, *facts, way);
	/* Without its instruction, a step may be any call that can lead to its routine. */
	if (is_exact ||
	    (child && !step->op &&
	     (op->callee == child->routine->callee ||
	      (step->is_tail_call && op->kind == OP_TAIL_CALL && !child->is_implied &&
	       !coverage_sees(walk->explorer->coverage, walk->explorer->routines, op->callee))))) {
		way.child = child;
		call(walk, position + 1, *facts, way);
	}
}

static void take_switch(struct path_walk *walk, uint32_t position, const struct facts *facts,
                        struct way way)
{
	const struct routine *routine = walk->routine;

	way.is_detour = true;
	LIST_EACH (first, &routine->cases)
		go_to(walk, *first, position, facts, way);
	/* A case may also be code that something else leads to. */
	LIST_EACH (op, &routine->ops)
		if (walk->rigour != ASSUME_USUAL && (*op)->is_jumped_to)
			go_to(walk, *op, position, facts, way);
}

static void take_branch(struct path_walk *walk, uint32_t position, struct facts facts,
                        struct way way)
{
	struct op *op = way.from->op;

	if (!facts_run(&facts, op, way.holds))
		return;
	if (!way.holds || op->kind == OP_PLAIN)
		go_to(walk, op->next, position, &facts, way);
	else if (op->kind == OP_JUMP)
		go_to(walk, op->target, position, &facts, way);
	else if (op->kind == OP_RETURN)
		leave(walk, position, &facts, way);
	else if (op_is_call(op) && (!op->is_switch || step_at(walk, position)))
		take_call(walk, position, &facts, way);
	if (way.holds && op->is_switch)
		take_switch(walk, position, &facts, way);
}

static bool observe(const struct path_walk *walk, struct facts *facts,
                    const struct observation *hit)
{
	const struct checkpoint *checkpoint = hit->checkpoint;
	const struct op *op = checkpoint->op;
	bool fits = true;

	if (hit->known & 1U << READ_RESULT)
		fits &= facts_observe(facts, walk->routine->result, hit->numbers[READ_RESULT]);
	if (hit->known & 1U << READ_EXTRA)
		fits &= facts_observe(facts, (uint32_t)checkpoint->registers[READ_EXTRA],
		                      hit->numbers[READ_EXTRA]);
	if ((hit->known & 1U << READ_FLAGS) && (op->live & CELL_BIT(CELL_FLAGS)))
		fits &= facts_observe_flags(
			facts, walk->routine->arch->flag_state(hit->numbers[READ_FLAGS]));
	return fits || walk->rigour == ASSUME_GAPS;
}

static void advance(struct path_walk *walk, struct path_visit *visit)
{
	struct op *op = visit->op;
	struct facts facts = visit_facts(visit);
	uint32_t position = visit->position;
	const struct seen_step *step = step_at(walk, position);
	bool is_watched =
		walk->explorer && map_get(&walk->explorer->coverage->checkpoints, (uintptr_t)op, 0);

	if (op->is_predicated)
		take_branch(walk, position, facts, (struct way){ .from = visit });
	if (is_watched &&
	    (!step || !step->hit || step->op != op || !observe(walk, &facts, step->hit)))
		return;
	position += is_watched;
	if (op->is_conditional && !op->is_predicated)
		take_branch(walk, position, facts, (struct way){ .from = visit });
	take_branch(walk, position, facts, (struct way){ .from = visit, .holds = true });
	if (op->may_fault)
		facts_fault(&facts);
	go_to(walk, op->detour, position, &facts, (struct way){ .from = visit, .is_detour = true });
}

static void finish(struct path_walk *walk)
{
	map_release(&walk->visits);
	map_release(&walk->crowds);
}

static void explore(struct explorer *explorer, struct paths *paths, struct out_pointer out,
                    enum rigour rigour)
{
	struct activation *activation = paths->activation;
	struct path_walk walk = { explorer, explorer->arena, activation->routine, activation,
		                  .rigour = rigour };
	struct facts facts = activation->arguments;

	*paths = (struct paths){ activation, .is_doubtful = rigour == ASSUME_GAPS };
	if (out.cell != TAPLINE_NONE)
		facts_set(&facts, (uint32_t)out.cell,
		          (struct fact){ OUT_OFFSET - out.offset, .kind = FACT_ADDRESS,
		                         .signs = SIGN_POSITIVE | SIGN_NEGATIVE });
	arrive(&walk, walk.routine->entry, 0, facts, (struct way){ 0 });
	while (walk.pending.count > 0 && !paths->is_cut) {
		struct path_visit *visit = walk.pending.items[--walk.pending.count];

		LIST_ADD(walk.arena, visit->op ? &paths->visits : &paths->ends, visit);
		if (visit->op)
			advance(&walk, visit);
		paths->is_cut = ++explorer->visit_count > MAX_ALL_VISITS ||
		                paths->visits.count > MAX_VISITS + 40 * activation->steps.count;
	}
	finish(&walk);
}

const struct paths *paths_of(struct explorer *explorer, struct activation *activation,
                             struct out_pointer out)
{
	uint64_t key = (uint64_t)(uint32_t)out.cell << 32 | (uint32_t)out.offset;
	struct paths *paths = map_get(&explorer->paths, (uintptr_t)activation, key);

	if (paths)
		return paths;
	paths = ARENA_NEW(explorer->arena, struct paths);
	*paths = (struct paths){ activation, .is_cut = !activation->routine->entry };
	map_put(&explorer->paths, (uintptr_t)activation, key, paths);
	routine_prepare(activation->routine, routines_arena(explorer->routines));
	/* A call of which nothing was seen may well not have been made. */
	enum rigour last = activation->is_implied && activation->steps.count == 0 ? explorer->rigour
	                                                                          : ASSUME_GAPS;

	for (enum rigour rigour = explorer->rigour;
	     rigour <= last && !paths->is_cut && paths->ends.count == 0; rigour++)
		explore(explorer, paths, out, rigour);
	return paths;
}

static enum prospect outcome_at(const struct path_visit *visit, const struct routine *routine,
                                struct goal goal)
{
	if (visit->op != goal.op)
		return visit->op ? PROSPECT_SAME : PROSPECT_NO_ERROR;
	if (goal.cell == TAPLINE_NONE)
		return PROSPECT_SAME;
	struct fact value = facts_get(&visit->facts, (uint32_t)goal.cell);
	struct fact result = facts_get(&visit->facts, routine->result);

	/* An error that is left behind a pointer counts only if the result says so. */
	if (goal.cell == CELL_OUT && !goal.op && !(result.signs & (SIGN_ZERO | SIGN_ERRNO)))
		return PROSPECT_NO_ERROR;
	if (value.kind == FACT_CONSTANT && fact_may_be(value, goal.number))
		return PROSPECT_SAME;
	return value.signs == SIGN_ERRNO && goal.number < 0 ? PROSPECT_OTHER_ERROR
	                                                    : PROSPECT_NO_ERROR;
}

bool way_run(const struct way *way, struct facts *facts)
{
	const struct op *op = way->from->op;
	bool is_possible = way->is_detour || facts_run(facts, op, way->holds);

	if (op_is_call(op) && way->holds && !way->is_detour)
		facts_return_from_call(facts, op->routine, ANY_VALUE);
	facts_tidy(facts, UINT64_MAX);
	return is_possible;
}

/*
 * What the code alone makes true before a way. A value that was seen has left no trace of what its
 * comparison would show of another, so the last instructions are run again.
 */
static struct facts facts_unobserved(const struct way *way, unsigned count)
{
	const struct way *before = way->from->ways;
	struct facts facts;

	if (count > 0 && before && before->from->op->kind == OP_PLAIN &&
	    !before->from->op->is_conditional && !before->is_detour) {
		facts = facts_unobserved(before, count - 1);
		way_run(before, &facts);
		return facts;
	}
	facts = visit_facts(way->from);
	facts_forget_observed(&facts);
	return facts;
}

enum prospect outcome_otherwise(const struct way *way, const struct op *taken, struct goal goal)
{
	struct op *op = way->from->op;
	struct arena arena = { 0 };
	struct path_walk walk = { .arena = &arena, .routine = op->routine };
	struct facts facts = facts_unobserved(way, LONGEST_REPLAY);
	enum prospect best = PROSPECT_SAME;

	if (op->is_conditional && !way->is_detour)
		take_branch(&walk, 0, facts,
		            (struct way){ .from = way->from, .holds = !way->holds });
	LIST_EACH (first, &op->routine->cases)
		if (op->is_switch && way->holds && *first != taken)
			go_to(&walk, *first, 0, &facts, *way);
	while (walk.pending.count > 0 && best != PROSPECT_NO_ERROR) {
		struct path_visit *visit = walk.pending.items[--walk.pending.count];

		best = walk.visits.count > MAX_VISITS
		               ? PROSPECT_NO_ERROR
		               : MAX(best, outcome_at(visit, op->routine, goal));
		/* To come round to the same test again is no other outcome. */
		if (visit->op && visit->op != goal.op)
			advance(&walk, visit);
	}
	finish(&walk);
	arena_release(&arena);
	return best;
}
