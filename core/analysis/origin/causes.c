/* SPDX-License-Identifier: MIT */
/*
 * The walk goes backwards, and notes which cell holds the error, until it comes to what put it
 * there. If that is a constant, the deciding test is the last branch whose other way could have
 * ended without an error. So `if (error)` never is one, and nor is a branch of the clean-up.
 */
#include "analysis/origin/causes.h"

#include <errno.h>

#include "analysis/origin/branches.h"
#include "analysis/origin/places.h"
#include "base/errno-names.h"
#include "base/text.h"

enum { DEEPEST_CALL = 64, LONGEST_FEED = 48 };

/* A point of the walk. */
struct lead {
	const struct path_visit *visit;
	int32_t cell; /* TAPLINE_NONE once the constant has been found */
	int64_t number;
	struct op *constant;
	const struct way *test;
	const struct way *fallback; /* a branch that decides less clearly */
	bool passed_shared_test;
	struct op *arithmetic; /* not NULL: the cell is only an operand of this */
};

struct cause_inquiry {
	struct cause_search *search;
	struct arena *arena;
	struct activation *activation;
	const struct paths *paths;
	struct branch_scale branches;
	LIST_OF(struct lead) pending;
	struct map seen;
	cause_list causes;
};

static cause_list find(struct cause_search *search, struct activation *activation, struct goal goal,
                       struct out_pointer out);

void search_release(struct cause_search *search)
{
	explorer_release(&search->explorer);
	map_release(&search->causes);
}

static struct cause *add_cause(struct cause_inquiry *inquiry, struct cause cause)
{
	cause.activation = inquiry->activation;
	cause.is_doubtful |= inquiry->paths->is_doubtful;
	LIST_EACH (known, &inquiry->causes) {
		struct cause *other = *known;

		if (other->kind != cause.kind || other->op != cause.op ||
		    other->inner.items != cause.inner.items || other->cell != cause.cell)
			continue;
		other->is_doubtful |= cause.is_doubtful;
		other->position = MAX(other->position, cause.position);
		return other;
	}
	LIST_ADD(inquiry->arena, &inquiry->causes,
	         arena_copy(inquiry->arena, &cause, sizeof(cause)));
	return inquiry->causes.items[inquiry->causes.count - 1];
}

static void follow(struct cause_inquiry *inquiry, struct lead lead)
{
	uint64_t key = (uintptr_t)(lead.test ? lead.test->from->op : NULL) * 1024 +
	               (uint64_t)(lead.cell + 1) * 8 + (lead.number < 0) * 4U +
	               (lead.arithmetic != NULL) * 2U + lead.passed_shared_test;

	if (map_first_sight(&inquiry->seen, (uintptr_t)lead.visit, key))
		LIST_ADD(inquiry->arena, &inquiry->pending, lead);
}

static struct callee *callee_of(const struct way *way)
{
	return way->child ? way->child->routine->callee : way->from->op->callee;
}

/* False if the call cannot be looked into. */
static bool open_call(struct cause_inquiry *inquiry, const struct way *way, struct goal goal,
                      struct out_pointer out, cause_list *causes)
{
	struct cause_search *search = inquiry->search;
	struct callee *callee = callee_of(way);
	bool is_unseen = !way->child || (way->child->is_implied && !way->child->steps.count);

	if (!callee || !callee->object || search->depth >= DEEPEST_CALL ||
	    (is_unseen && search->unseen_depth >= search->look_ahead))
		return false;
	struct activation *child =
		way->child ? way->child : activation_unseen(&search->explorer, callee);
	const struct paths *paths = paths_of(&search->explorer, child, out);

	if (paths->is_cut || (paths->ends.count == 0 && !is_unseen))
		return false;
	search->unseen_depth += is_unseen;
	search->depth++;
	*causes = find(search, child, goal, out);
	search->depth--;
	search->unseen_depth -= is_unseen;
	return true;
}

/* What the callee has only passed on is followed further here. */
static void enter(struct cause_inquiry *inquiry, struct lead lead, const struct way *way,
                  struct out_pointer out)
{
	const struct routine *routine = inquiry->activation->routine;
	bool is_result = out.cell == TAPLINE_NONE;
	struct goal goal = { NULL, is_result ? (int32_t)routine->result : CELL_OUT, lead.number };
	struct cause cause = { CAUSE_CALL,
		               .op = way->from->op,
		               .position = way->from->position,
		               .number = lead.number,
		               .callee = callee_of(way),
		               .is_doubtful = lead.arithmetic != NULL };
	cause_list inner = { 0 };

	lead.visit = way->from;
	if (!open_call(inquiry, way, goal, out, &inner)) {
		cause.kind = CAUSE_UNOPENED;
		add_cause(inquiry, cause);
		if (!is_result)
			follow(inquiry, lead);
		return;
	}
	LIST_EACH (each, &inner) {
		if ((*each)->kind != CAUSE_ARGUMENT) {
			cause.inner = inner;
			continue;
		}
		if ((*each)->cell == CELL_OUT && !is_result)
			follow(inquiry, lead);
		else if ((*each)->cell < CELL_FLAGS)
			follow(inquiry, (struct lead){ way->from, (*each)->cell,
			                               .number = (*each)->number });
	}
	if (cause.inner.count)
		add_cause(inquiry, cause);
}

/* The call whose result a branch tests; or NULL. */
static const struct way *find_supplier(const struct way *test)
{
	const struct routine *routine = test->from->op->routine;
	int32_t cell = CELL_FLAGS;
	const struct way *way = test;

	for (unsigned i = 0; way && i < LONGEST_FEED; i++, way = way->from->ways) {
		const struct op *op = way->from->op;

		if (op->kind == OP_CALL && way->holds && cell == (int32_t)routine->result)
			return way;
		for (uint32_t j = op->effect_count; j-- > 0;) {
			const struct tapline_effect *effect = &op->effects[j];
			bool is_test = effect->kind >= TAPLINE_EFFECT_COMPARE;

			if (effect->when == (way->holds ? TAPLINE_IF_FALSE : TAPLINE_IF_TRUE) ||
			    (op->has_own_test && way != test) ||
			    cell != (is_test ? CELL_FLAGS
			                     : facts_cell_of(&way->from->facts, routine,
			                                     &effect->to)))
				continue;
			cell = facts_cell_of(&way->from->facts, routine, &effect->a);
			if (cell == TAPLINE_NONE ||
			    (!is_test && effect->kind > TAPLINE_EFFECT_EXTEND))
				return NULL;
		}
	}
	return NULL;
}

/* Whether a call's result lets a path go on as far as this way, and along it. */
static bool leads_to(const struct way *way, const struct way *call, struct fact result,
                     struct facts *facts)
{
	if (way != call)
		return leads_to(way->from->ways, call, result, facts) && way_run(way, facts);
	*facts = NO_FACTS;
	facts_set(facts, call->from->op->routine->result, result);
	return true;
}

typedef LIST_OF(struct fact) fact_list;

static void add_result(struct arena *arena, fact_list *results, struct fact result)
{
	LIST_EACH (known, results)
		if (known->kind == result.kind &&
		    (result.kind != FACT_CONSTANT || fact_number(*known) == fact_number(result)))
			return;
	LIST_ADD(arena, results, result);
}

/* What the call that a test is about can have returned. Never empty. */
static fact_list results_tested(const struct cause_inquiry *inquiry, const struct way *call,
                                const struct way *test)
{
	const struct activation *activation = inquiry->activation;
	fact_list results = { 0 };
	struct facts facts;

	for (size_t i = call->from->position;
	     i < MIN(activation->steps.count, call->from->position + 3U) && !results.count; i++) {
		const struct seen_step *step = &activation->steps.items[i];

		if (step->hit && step->op == call->from->op->next &&
		    (step->hit->known & 1U << READ_RESULT))
			LIST_ADD(inquiry->arena, &results,
			         fact_constant((int64_t)step->hit->numbers[READ_RESULT], true));
	}
	const struct paths *paths =
		!results.count && call->child &&
				(call->child->steps.count || !call->child->is_implied)
			? paths_of(&inquiry->search->explorer, call->child, NO_OUT_POINTER)
			: NULL;

	for (size_t i = 0; paths && !paths->is_cut && i < paths->ends.count; i++) {
		struct fact result =
			facts_get(&paths->ends.items[i]->facts, call->child->routine->result);

		if (leads_to(test, call, result, &facts))
			add_result(inquiry->arena, &results, result);
	}
	if (!results.count)
		LIST_ADD(inquiry->arena, &results, ANY_VALUE);
	return results;
}

/* If the test has found a callee's error and put another in its place, that one began earlier. */
static bool add_change(struct cause_inquiry *inquiry, const struct cause *test,
                       const struct way *supplier, int64_t found)
{
	const struct routine *routine = inquiry->activation->routine;
	bool in_kernel = !callee_is_in_program(routine->callee);
	struct goal goal = { NULL, (int32_t)routine->result, found };
	cause_list inner = { 0 };
	bool is_own = true;

	if (!is_negative_errno(found) || (found == -1 && in_kernel) ||
	    !open_call(inquiry, supplier, goal, NO_OUT_POINTER, &inner))
		return false;
	LIST_EACH (each, &inner)
		is_own &= (*each)->kind == CAUSE_ARGUMENT;
	if (!is_own)
		add_cause(inquiry,
		          (struct cause){ CAUSE_CALL, .op = test->supplier,
		                          .position = test->position, .number = found,
		                          .is_doubtful = test->is_doubtful && found != test->number,
		                          .callee = test->callee,
		                          .change = arena_copy(inquiry->arena, test, sizeof(*test)),
		                          .inner = inner });
	return !is_own;
}

/* What an instruction compares with a number; or NULL. */
static const struct tapline_datum *compared_with(const struct op *op, int64_t number)
{
	for (uint32_t i = 0; i < op->effect_count; i++) {
		const struct tapline_effect *effect = &op->effects[i];

		if (effect->kind == TAPLINE_EFFECT_COMPARE &&
		    effect->b.kind == TAPLINE_DATUM_CONSTANT && (int32_t)effect->b.number == number)
			return &effect->a;
	}
	return NULL;
}

/*
 * After `if (error != -ENOSPC) goto out;` a compiler may load that constant where the source only
 * goes on with the variable. This follows the variable instead. False if some path has no such one.
 */
static bool follow_equalities(struct cause_inquiry *inquiry, const struct way *test, int64_t number)
{
	struct routine *routine = inquiry->activation->routine;
	LIST_OF(const struct way *) pending = { 0 };
	struct map seen = { 0 };
	bool is_compared = false, is_always_old = true;

	LIST_EACH (op, &routine->ops)
		is_compared |= compared_with(*op, number) != NULL;
	/* Much is compared with -1 that is no -EPERM. */
	if (!is_compared || !is_negative_errno(number) || number == -1)
		return false;
	LIST_ADD(inquiry->arena, &pending, test);
	while (pending.count > 0) {
		const struct way *way = pending.items[--pending.count];
		const struct tapline_datum *value = compared_with(way->from->op, number);
		int32_t cell =
			value ? facts_cell_of(&way->from->facts, routine, value) : TAPLINE_NONE;
		enum making making =
			cell == TAPLINE_NONE
				? MAKES_ERROR
				: places_make_error(inquiry->search->explorer.routines,
		                                    way->from->op, test->from->op, number);

		if (making != MAKES_ERROR &&
		    fact_may_be(facts_get(&way->from->facts, (uint32_t)cell), number))
			follow(inquiry, (struct lead){ way->from, cell, .number = number });
		if (making != PASSES_ERROR_ON && map_first_sight(&seen, (uintptr_t)way->from, 0)) {
			is_always_old &= way->from != inquiry->paths->visits.items[0];
			for (const struct way *before = way->from->ways; before;
			     before = before->next)
				LIST_ADD(inquiry->arena, &pending, before);
		}
	}
	map_release(&seen);
	return is_always_old;
}

static void add_test(struct cause_inquiry *inquiry, struct lead lead, const struct way *test)
{
	if (follow_equalities(inquiry, test, lead.number))
		return;
	const struct way *supplier = find_supplier(test);
	struct cause cause = { CAUSE_TEST,
		               inquiry->activation,
		               test->from->op,
		               test->from->position,
		               lead.number,
		               .is_doubtful = lead.passed_shared_test || test != lead.test,
		               .constant = lead.constant,
		               .supplier = supplier ? supplier->from->op : NULL,
		               .callee = supplier ? callee_of(supplier) : NULL };
	fact_list results = supplier ? results_tested(inquiry, supplier, test) : (fact_list){ 0 };
	bool is_own = !supplier;

	LIST_EACH (result, &results)
		is_own |= result->kind != FACT_CONSTANT || !cause.callee ||
		          callee_is_notrace(cause.callee) ||
		          !add_change(inquiry, &cause, supplier, fact_number(*result));
	if (results.count == 1 && results.items->kind == FACT_CONSTANT && cause.callee &&
	    cause.callee->object) {
		cause.helper = supplier->child ? supplier->child
		                               : activation_unseen(&inquiry->search->explorer,
		                                                   cause.callee);
		cause.verdict = fact_number(*results.items);
	}
	if (is_own)
		add_cause(inquiry, cause);
}

static void weigh_branch(struct cause_inquiry *inquiry, struct lead *lead, const struct way *way,
                         const struct op *taken)
{
	enum branch_weight weight =
		lead->test ? DECIDES_NOTHING
			   : branch_weigh(&inquiry->branches, way, taken, lead->cell);

	if (weight == DECIDES_ERROR)
		lead->test = way;
	else if (weight != DECIDES_NOTHING && !lead->fallback)
		lead->fallback = way;
	lead->passed_shared_test |= weight == DECIDES_ON_SHARED_WAY;
}

/* An exchange on ARM takes its address from an addition just before. */
static int64_t offset_of_load(const struct way *way, const struct tapline_datum *memory)
{
	for (unsigned i = 0; !memory->number && way && i < 8; i++, way = way->from->ways) {
		const struct tapline_effect *effect = way->from->op->effects;

		if (effect && effect->kind == TAPLINE_EFFECT_ADD &&
		    effect->to.base == memory->base && effect->b.kind == TAPLINE_DATUM_CONSTANT)
			return effect->b.number;
	}
	return memory->number;
}

/* A program's errno has just been set by the call that failed, so it is as good as a constant. */
static bool loads_errno(const struct way *way)
{
	for (unsigned i = 0; way && i < LONGEST_FEED; i++, way = way->from->ways)
		if (way->from->op->callee &&
		    text_ends_with(way->from->op->callee->symbol, "errno_location"))
			return true;
	return false;
}

/* Whether the instruction is sure to have left the error in the cell, whatever it computes. */
static bool folds(const struct way *way, const struct lead *lead, bool *fits)
{
	struct facts facts = visit_facts(way->from);

	facts_run(&facts, way->from->op, way->holds);
	struct fact result = facts_get(&facts, (uint32_t)lead->cell);

	*fits = fact_may_be(result, lead->number);
	return result.kind == FACT_CONSTANT && !result.observed;
}

/* Moves a lead to before an effect that writes its cell. False if it ends there. */
static bool undo(struct cause_inquiry *inquiry, struct lead *lead, const struct way *way,
                 const struct tapline_effect *effect)
{
	const struct routine *routine = inquiry->activation->routine;
	struct op *op = way->from->op;
	int32_t a = facts_cell_of(&way->from->facts, routine, &effect->a);
	int32_t b = facts_cell_of(&way->from->facts, routine, &effect->b);
	bool is_move = effect->kind <= TAPLINE_EFFECT_EXTEND, fits = true;
	bool is_negation = effect->kind == TAPLINE_EFFECT_SUBTRACT &&
	                   effect->a.kind == TAPLINE_DATUM_CONSTANT && effect->a.number == 0;
	struct cause cause = { CAUSE_COMPUTED, .op = op, .position = way->from->position,
		               .number = lead->number };

	if ((is_move && a != TAPLINE_NONE) || (is_negation && b != TAPLINE_NONE)) {
		lead->cell = is_move ? a : b;
		lead->number = is_move ? lead->number : -lead->number;
		return true;
	}
	bool is_constant = folds(way, lead, &fits);

	if (!fits || lead->arithmetic || effect->a.kind == DATUM_FRAME_ADDRESS)
		return false;
	if (is_constant ||
	    (is_move && effect->a.kind == TAPLINE_DATUM_MEMORY && loads_errno(way))) {
		lead->cell = TAPLINE_NONE;
		lead->constant = op;
		return true;
	}
	if (is_move && effect->a.kind == TAPLINE_DATUM_MEMORY) {
		cause.kind = CAUSE_STORED;
		cause.offset = offset_of_load(way, &effect->a);
		cause.cell = lead->cell;
	}
	add_cause(inquiry, cause);
	/* As for `error < 0 ? error : 0`, which can be done with a mask. */
	lead->arithmetic = op;
	lead->cell = a;
	return effect->kind == TAPLINE_EFFECT_AND && a != TAPLINE_NONE;
}

static void go_back(struct cause_inquiry *inquiry, struct lead lead, const struct way *way)
{
	const struct routine *routine = inquiry->activation->routine;
	const struct facts *facts = &way->from->facts;
	const struct op *taken = lead.visit->op;
	struct op *op = way->from->op;

	if (op_is_call(op) && way->holds && !way->is_detour && lead.cell != TAPLINE_NONE) {
		struct out_pointer out = { facts_pointer_to(facts, routine, (uint32_t)lead.cell),
			                   0 };

		if (out.cell != TAPLINE_NONE)
			out.offset = (int32_t)(routine->slots[lead.cell].offset -
			                       facts_get(facts, (uint32_t)out.cell).number);
		if (lead.cell == (int32_t)routine->result || out.cell != TAPLINE_NONE) {
			enter(inquiry, lead, way, out);
			return;
		}
	}
	if (way->is_detour && op->may_fault && lead.number == -EFAULT && !lead.test) {
		add_cause(inquiry,
		          (struct cause){ CAUSE_FAULT, .op = op, .position = way->from->position,
		                          .number = lead.number });
		return;
	}
	for (uint32_t i = op->effect_count;
	     i-- > 0 && lead.cell != TAPLINE_NONE && !way->is_detour;) {
		const struct tapline_effect *effect = &op->effects[i];

		if (effect->when != (way->holds ? TAPLINE_IF_FALSE : TAPLINE_IF_TRUE) &&
		    facts_cell_of(facts, routine, &effect->to) == lead.cell &&
		    !undo(inquiry, &lead, way, effect))
			return;
	}
	/* A test matters only for a constant, and where the facts have none, there will be none. */
	if (lead.cell == TAPLINE_NONE ||
	    facts_get(facts, (uint32_t)lead.cell).kind == FACT_CONSTANT)
		weigh_branch(inquiry, &lead, way, taken);
	lead.visit = way->from;
	if (lead.cell == TAPLINE_NONE && lead.test)
		add_test(inquiry, lead, lead.test);
	else
		follow(inquiry, lead);
}

static void reach_entry(struct cause_inquiry *inquiry, struct lead lead)
{
	const struct routine *routine = inquiry->activation->routine;
	struct cause cause = { CAUSE_ARGUMENT, .op = routine->entry, .number = lead.number,
		               .cell = lead.cell };

	if (lead.cell == TAPLINE_NONE && lead.fallback)
		add_test(inquiry, lead, lead.fallback);
	else if (lead.cell == TAPLINE_NONE)
		add_cause(inquiry, (struct cause){ CAUSE_CONSTANT, .op = lead.constant,
		                                   .number = lead.number });
	else if (!lead.arithmetic && lead.cell <= CELL_OUT)
		add_cause(inquiry, cause);
}

/* What is nearest the end is likeliest, as any call on the way could have failed, but few do. */
static int by_likelihood(const void *a, const void *b)
{
	static const int ranks[] = {
		[CAUSE_TEST] = 0,  [CAUSE_CONSTANT] = 0, [CAUSE_CALL] = 1,     [CAUSE_STORED] = 2,
		[CAUSE_FAULT] = 2, [CAUSE_UNOPENED] = 3, [CAUSE_COMPUTED] = 4, [CAUSE_ARGUMENT] = 5
	};
	const struct cause *left = *(struct cause *const *)a, *right = *(struct cause *const *)b;

	if ((ranks[left->kind] > 1) != (ranks[right->kind] > 1) ||
	    left->position == right->position)
		return left->kind != right->kind && ranks[left->kind] != ranks[right->kind]
		               ? COMPARE(ranks[left->kind], ranks[right->kind])
		               : COMPARE(left->op->address, right->op->address);
	return COMPARE(right->position, left->position);
}

static bool is_at_goal(const struct path_visit *visit, const struct routine *routine,
                       struct goal goal)
{
	if (visit->op != goal.op)
		return false;
	if (goal.cell == CELL_OUT &&
	    !(facts_get(&visit->facts, routine->result).signs & (SIGN_ZERO | SIGN_ERRNO)) &&
	    facts_get(&visit->facts, CELL_OUT).kind == FACT_CONSTANT)
		return false;
	return goal.cell == TAPLINE_NONE ||
	       fact_may_be(facts_get(&visit->facts, (uint32_t)goal.cell), goal.number);
}

static cause_list find(struct cause_search *search, struct activation *activation, struct goal goal,
                       struct out_pointer out)
{
	struct arena *arena = search->explorer.arena;
	const struct paths *paths = paths_of(&search->explorer, activation, out);
	uint64_t key =
		(uintptr_t)goal.op * 65536 + (uint64_t)goal.number * 8 + search->unseen_depth;
	cause_list *known = map_get(&search->causes, (uintptr_t)paths, key);
	struct cause_inquiry inquiry = { search, arena, activation, paths,
		                         .branches = { arena, paths, .goal = goal } };

	if (known)
		return *known;
	/* A call of itself adds nothing. */
	map_put(&search->causes, (uintptr_t)paths, key, known = ARENA_NEW(arena, cause_list));
	LIST_EACH (visit, goal.op ? &paths->visits : &paths->ends)
		if (!paths->is_cut && is_at_goal(*visit, activation->routine, goal))
			follow(&inquiry, (struct lead){ *visit, goal.cell, goal.number,
			                                .constant = (struct op *)goal.op });
	while (inquiry.pending.count > 0) {
		struct lead lead = inquiry.pending.items[--inquiry.pending.count];

		if (lead.visit == paths->visits.items[0])
			reach_entry(&inquiry, lead);
		for (const struct way *way = lead.visit->ways; way; way = way->next)
			go_back(&inquiry, lead, way);
	}
	map_release(&inquiry.seen);
	branches_release(&inquiry.branches);
	LIST_SORT(&inquiry.causes, by_likelihood);
	return *known = inquiry.causes;
}

cause_list causes_of(struct cause_search *search, struct activation *activation, struct goal goal)
{
	return find(search, activation, goal, NO_OUT_POINTER);
}

cause_list causes_above(struct cause_search *search, struct activation *activation,
                        struct goal goal)
{
	cause_list all = { 0 }, own = causes_of(search, activation, goal);
	struct activation *parent = activation_parent(activation);

	LIST_EACH (cause, &own) {
		if ((*cause)->kind != CAUSE_ARGUMENT)
			LIST_ADD(search->explorer.arena, &all, *cause);
		for (size_t i = 0;
		     (*cause)->kind == CAUSE_ARGUMENT && parent && i < parent->routine->calls.count;
		     i++) {
			struct op *call = parent->routine->calls.items[i];

			if (call->callee != activation->routine->callee ||
			    (call->kind == OP_CALL && call != activation->returns_to))
				continue;
			cause_list above = causes_above(
				search, parent,
				(struct goal){ call, (*cause)->cell, (*cause)->number });

			LIST_EACH (each, &above)
				LIST_ADD(search->explorer.arena, &all, *each);
		}
	}
	return all;
}
