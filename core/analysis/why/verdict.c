/* SPDX-License-Identifier: MIT */
/*
 * A test decides only if its other branch would have led to another result. So for a test on the
 * route, this follows the branches that were not taken until they rejoin it, and looks at what they
 * would have done to the variable that holds the result.
 */
#include "analysis/why/verdict.h"

struct trial {
	struct arena *arena;
	const struct cfg *cfg;
	const struct outcome *outcome;
	const struct stop *const *stops;
	int count;
	int origin; /* positions are those on the route */
};

static const struct statement *statement_at(const struct trial *trial, int at)
{
	return trial->stops[at]->statement;
}

enum change { CHANGE_NONE, CHANGE_TO_ERROR, CHANGE_TO_ANYTHING };

/* What a statement may do to a result that is waiting in `holder`. */
static enum change change_by(const struct trial *trial, const struct statement *statement,
                             const struct token *holder)
{
	bool returns = statement->kind == STATEMENT_RETURN;
	enum change change = CHANGE_NONE;

	if (!returns && !span_mentions(statement->text, holder))
		return change;
	origin_list origins =
		origins_in(trial->arena, statement, returns ? NULL : holder, trial->outcome);

	LIST_EACH (origin, &origins)
		if (!holder || origin->variable != holder)
			change = MAX(change,
			             origin->is_error ? CHANGE_TO_ERROR : CHANGE_TO_ANYTHING);
	return change;
}

/*
 * The greatest change that the branches not taken come to, before they join the route by `until`.
 */
static enum change change_by_other_branches(const struct trial *trial, int test, int until,
                                            const struct token *holder)
{
	bool *is_visited = ARENA_ARRAY(trial->arena, bool, trial->cfg->statements.count);
	statement_list pending = { 0 };
	enum change most = CHANGE_NONE;

	for (int at = test + 1; at <= until; at++)
		is_visited[statement_at(trial, at)->index] = true;
	LIST_EACH (next, &statement_at(trial, test)->next)
		LIST_ADD(trial->arena, &pending, *next);
	while (pending.count > 0 && most != CHANGE_TO_ANYTHING) {
		const struct statement *statement = pending.items[--pending.count];

		if (is_visited[statement->index])
			continue;
		is_visited[statement->index] = true;
		enum change change = change_by(trial, statement, holder);

		/* Before the result has arisen, to return the variable is to return another. */
		if (test < trial->origin && statement->kind == STATEMENT_RETURN && !change)
			change = CHANGE_TO_ANYTHING;
		most = MAX(most, change);
		if (change == CHANGE_NONE)
			LIST_EACH (next, &statement->next)
				LIST_ADD(trial->arena, &pending, *next);
	}
	return most;
}

/* A return, or a jump ahead over what could have succeeded. */
static bool is_exit(const struct trial *trial, int at)
{
	const struct statement *jump = statement_at(trial, at);

	if (jump->kind != STATEMENT_GOTO)
		return jump->kind == STATEMENT_RETURN;
	for (size_t i = jump->index + 1; i < jump->next.items[0]->index; i++)
		if (change_by(trial, trial->cfg->statements.items[i], trial->stops[at]->holder) ==
		    CHANGE_TO_ANYTHING)
			return true;
	return false;
}

/* The jump by which the route leaves the branch of a test; else NOWHERE. */
static int jump_out_of(const struct trial *trial, int test)
{
	for (int at = test + 1; at < trial->count; at++) {
		const struct statement *statement = statement_at(trial, at);

		if (!statement_governs(statement_at(trial, test), statement))
			break;
		if (statement->kind == STATEMENT_RETURN ||
		    (statement->kind == STATEMENT_GOTO &&
		     statement->next.items[0]->index >= statement_at(trial, test)->end))
			return at;
	}
	return NOWHERE;
}

static enum truth branch_taken(const struct trial *trial, int test)
{
	return statement_at(trial, test)->next.items[0] == statement_at(trial, test + 1) ? IS_TRUE
	                                                                                 : IS_FALSE;
}

/* How the test comes out for the result, if it can come out otherwise for a success. */
static enum truth truth_on_failure(const struct trial *trial, int test,
                                   const struct token *variable)
{
	enum { AN_ADDRESS = 1 << 20 };
	struct outcome success = { .number = trial->outcome->number == 0 };
	enum truth truth = truth_of(statement_at(trial, test), variable, trial->outcome);

	if (variable && token_is(variable - 1, "*"))
		success.number = AN_ADDRESS;
	return truth == truth_of(statement_at(trial, test), variable, &success) ? IS_UNKNOWN
	                                                                        : truth;
}

/* As `if (!error) error = next_step();` does, unless a loop goes round again. */
static bool passes_over_work(const struct trial *trial, int at)
{
	const struct statement *test = statement_at(trial, at);
	size_t otherwise = test->next.items[1]->index;
	bool is_true = branch_taken(trial, at) == IS_TRUE;

	for (int later = at + 1; later < trial->count; later++)
		if (statement_at(trial, later)->index < test->index)
			return false;
	for (size_t i = is_true ? otherwise : test->index + 1;
	     i < (is_true ? test->end : otherwise); i++)
		if (change_by(trial, trial->cfg->statements.items[i], trial->stops[at]->holder))
			return true;
	return false;
}

/* The test that found the result to be an error, and so left or passed over the work. */
static int find_test_of_result(const struct trial *trial)
{
	for (int at = trial->origin; at + 1 < trial->count; at++) {
		bool finds_it = false;

		for (int held = trial->origin; held <= at; held++)
			finds_it |= truth_on_failure(trial, at, trial->stops[held]->holder) !=
			            IS_UNKNOWN;
		if (finds_it && (jump_out_of(trial, at) != NOWHERE || passes_over_work(trial, at)))
			return at;
	}
	return NOWHERE;
}

/* The innermost test that the origin is in a branch of. */
static int find_guard(const struct trial *trial)
{
	for (int at = trial->origin - 1; at >= 0; at--)
		if (statement_is_test(statement_at(trial, at)) &&
		    statement_governs(statement_at(trial, at), statement_at(trial, trial->origin)))
			return at;
	return NOWHERE;
}

/* The last test at which the call could have avoided the origin, other than by another error. */
static int find_test_before(const struct trial *trial)
{
	int guard = find_guard(trial);

	for (int at = trial->origin - 1; at > guard; at--) {
		const struct statement *test = statement_at(trial, at);

		if (!statement_is_test(test))
			continue;
		enum truth on_failure = truth_on_failure(trial, at, sole_variable(test->text));

		if ((on_failure == IS_UNKNOWN || on_failure == branch_taken(trial, at) ||
		     jump_out_of(trial, at) != NOWHERE) &&
		    change_by_other_branches(trial, at, trial->origin,
		                             trial->stops[trial->origin]->holder) ==
		            CHANGE_TO_ANYTHING)
			return at;
	}
	return guard;
}

/* A test after the origin that could have had the result replaced, and is not about it. */
static bool is_chance(const struct trial *trial, int at)
{
	const struct token *holder = trial->stops[at]->holder;

	return statement_is_test(statement_at(trial, at)) &&
	       (at == trial->origin || !span_mentions(statement_at(trial, at)->text, holder)) &&
	       change_by_other_branches(trial, at, trial->count - 1, holder) != CHANGE_NONE;
}

/*
 * For an error that is set beforehand, as in `error = -EINVAL; if (...) goto out;`, or in a branch.
 */
static int find_test_of_constant(const struct trial *trial)
{
	int guard = find_guard(trial);
	int last = NOWHERE;
	int exiting = NOWHERE;
	int exit = NOWHERE; /* by which `exiting` leaves */
	bool is_sealed = false;
	bool is_alone = true;

	for (int at = trial->origin; at < trial->count; at++) {
		is_sealed |= last == NOWHERE && is_exit(trial, at);
		if (!is_chance(trial, at))
			continue;
		is_alone &= last == NOWHERE || statement_at(trial, last) == statement_at(trial, at);
		last = at;
		int jump = jump_out_of(trial, at);

		if (jump != NOWHERE && is_exit(trial, jump))
			exit = jump;
		exiting = at < exit ? at : exiting;
	}
	if (exiting != NOWHERE)
		return exiting;
	if (is_sealed || last == NOWHERE)
		return find_test_before(trial);
	return is_alone && (guard == NOWHERE || statement_governs(statement_at(trial, guard),
	                                                          statement_at(trial, last)))
	               ? last
	               : NOWHERE;
}

/* As in `if (fd < 0) return -errno;`. */
static int find_guard_of_exit(const struct trial *trial)
{
	int guard = find_guard(trial);

	return guard != NOWHERE && statement_at(trial, guard)->kind == STATEMENT_TEST &&
	                       guard + 1 == trial->origin && jump_out_of(trial, guard) != NOWHERE
	               ? guard
	               : NOWHERE;
}

static int find_test(const struct trial *trial)
{
	const struct stop *origin = trial->stops[trial->origin];
	enum origin_kind kind = origin->origin->kind;
	/* Then it is the statement itself that chose between success and failure. */
	bool has_choice = span_find(origin->statement->text, "?") < origin->statement->text.end &&
	                  change_by(trial, origin->statement, origin->holder) == CHANGE_TO_ANYTHING;

	if (origin->leaves)
		return NOWHERE;
	int test = kind == ORIGIN_CONSTANT && !has_choice ? NOWHERE : find_test_of_result(trial);

	if (test != NOWHERE || has_choice)
		return test;
	if (kind == ORIGIN_CONSTANT || kind == ORIGIN_ADDRESS)
		return find_test_of_constant(trial);
	test = find_guard_of_exit(trial);
	/* A call is a cause of its own. */
	return kind == ORIGIN_COMPUTED ||
	                       (test != NOWHERE && trial->stops[test]->last == origin->last)
	               ? test
	               : NOWHERE;
}

static void find_supplier(const struct trial *trial, int test, struct judgement *verdict)
{
	const struct token *variable = sole_variable(statement_at(trial, test)->text);

	if (truth_of(statement_at(trial, test), variable, &(struct outcome){ 0 }) == IS_UNKNOWN)
		return;
	for (int at = test; at >= 0; at--) {
		origin_list origins =
			origins_in(trial->arena, statement_at(trial, at), variable, trial->outcome);

		if (origins.count == 1 && origins.items->variable == variable)
			continue;
		if (origins.count == 1 && origins.items->kind == ORIGIN_CALL) {
			verdict->supplier = trial->stops[at];
			verdict->supplied = variable;
			verdict->supplier_callee = origins.items->callee;
		}
		return;
	}
}

static struct judgement judge(struct arena *arena, const struct evidence *evidence,
                              const route *stops)
{
	struct trial trial = { arena,        evidence->cfg,     &evidence->outcome,
		               stops->items, (int)stops->count, (int)stops->count - 1 };
	struct judgement verdict = { 0 };

	while (trial.origin >= 0 && !trial.stops[trial.origin]->origin)
		trial.origin--;
	if (trial.origin == NOWHERE)
		return verdict;
	verdict.origin = trial.stops[trial.origin];
	int test = find_test(&trial);

	if (test == NOWHERE)
		return verdict;
	verdict.test = trial.stops[test];
	for (int at = trial.origin + 1; at <= test; at++)
		verdict.reacts |=
			truth_on_failure(&trial, at, trial.stops[at]->holder) != IS_UNKNOWN;
	if (!verdict.origin->origin->callee.first)
		find_supplier(&trial, test, &verdict);
	return verdict;
}

struct judgement verdict_of(const struct evidence *evidence, const route *stops)
{
	struct arena scratch = { 0 };
	struct judgement verdict = judge(&scratch, evidence, stops);

	arena_release(&scratch);
	return verdict;
}
