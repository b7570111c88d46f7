/* SPDX-License-Identifier: MIT */
#include "analysis/origin/findings.h"

#include <string.h>

#include "base/text.h"

enum { MAX_ENDS = 2000, FEW_ENDS = 4, KERNEL_LOOK_AHEAD = 3, PROGRAM_LOOK_AHEAD = 5 };

typedef LIST_OF(struct activation *) activation_list;

struct end_gathering {
	struct arena *arena;
	finding_list ends;
	struct map seen;
};

void findings_release(struct findings *findings)
{
	for (size_t i = 0; i < COUNT_OF(findings->searches); i++)
		search_release(&findings->searches[i]);
	arena_release(&findings->arena);
}

static bool is_root(const void *context, const struct callee *callee)
{
	const struct failure *failure = context;

	return failure->entry ? callee == failure->entry : syscall_name_in(callee->symbol) != NULL;
}

/* The calls from the root down to an activation. */
static const struct finding *way_to(struct arena *arena, struct activation *activation)
{
	struct activation *parent = activation_parent(activation);

	if (!parent)
		return NULL;
	struct cause call = { CAUSE_CALL, parent, .callee = activation->routine->callee };
	struct finding finding = { way_to(arena, parent), .cause = NULL };

	LIST_EACH (step, &parent->steps)
		if (step->child == activation)
			call.op = step->op;
	LIST_EACH (op, &parent->routine->calls)
		if (!call.op && (*op)->callee == call.callee)
			call.op = *op;
	finding.cause = arena_copy(arena, &call, sizeof(call));
	return arena_copy(arena, &finding, sizeof(finding));
}

static void gather(struct end_gathering *gathering, const cause_list *causes,
                   const struct finding *above, bool is_top)
{
	LIST_EACH (each, causes) {
		const struct cause *cause = *each;
		struct finding finding = { is_top ? way_to(gathering->arena, cause->activation)
			                          : above,
			                   cause,
			                   cause->is_doubtful || (above && above->is_doubtful) };

		if ((cause->kind == CAUSE_ARGUMENT && !is_top) ||
		    gathering->ends.count >= MAX_ENDS ||
		    !map_first_sight(
			    &gathering->seen,
			    cause->kind == CAUSE_CALL ? (uintptr_t)cause : (uintptr_t)cause->op, 0))
			continue;
		const struct finding *kept =
			arena_copy(gathering->arena, &finding, sizeof(finding));

		if (cause->kind == CAUSE_CALL)
			gather(gathering, &cause->inner, kept, false);
		else
			LIST_ADD(gathering->arena, &gathering->ends, kept);
	}
}

static finding_list ends_of(struct findings *findings, enum rigour rigour,
                            struct activation *activation, struct goal goal)
{
	struct end_gathering gathering = { .arena = &findings->arena };
	cause_list causes = causes_above(&findings->searches[rigour], activation, goal);
	finding_list ends = { 0 };

	gather(&gathering, &causes, NULL, true);
	map_release(&gathering.seen);
	/* Any load, sum or call might give that number, but few do. */
	for (int takes_rest = 0; takes_rest <= 1; takes_rest++)
		LIST_EACH (end, &gathering.ends)
			if (takes_rest != ((*end)->cause->kind <= CAUSE_CONSTANT))
				LIST_ADD(&findings->arena, &ends, *end);
	return ends;
}

static void solve(struct findings *findings, struct activation *activation, struct goal goal)
{
	enum rigour rigour = ASSUME_USUAL;

	while (!(findings->ends = ends_of(findings, rigour, activation, goal)).count &&
	       rigour < ASSUME_GAPS)
		rigour++;
	findings->is_compared = findings->ends.count > 0 && findings->ends.count <= FEW_ENDS;
	finding_list all = findings->is_compared
	                           ? ends_of(findings, ASSUME_NOTHING, activation, goal)
	                           : (finding_list){ 0 };

	LIST_EACH (end, &all) {
		bool is_new = true;

		LIST_EACH (usual, &findings->ends)
			is_new &= (*usual)->cause->op != (*end)->cause->op;
		if (is_new)
			LIST_ADD(&findings->arena, &findings->unusual, *end);
	}
}

/* As of a function that returns false, or NULL. */
static void find_verdicts(struct findings *findings, struct routines *routines,
                          const struct cause *test)
{
	const struct type *type = callee_result(&routines->callees, test->callee);
	int64_t verdict = type && type->kind == TYPE_BOOL ? (uint8_t)test->verdict : test->verdict;
	struct end_gathering gathering = { .arena = &findings->arena };

	if (!type || (verdict != 0 && verdict != 1) || !test->helper->routine->entry)
		return;
	cause_list causes =
		causes_of(&findings->searches[ASSUME_USUAL], test->helper,
	                  (struct goal){ NULL, (int32_t)test->helper->routine->result, verdict });

	gather(&gathering, &causes, NULL, false);
	map_release(&gathering.seen);
	findings->verdicts = gathering.ends;
}

static void solve_reply(struct findings *findings, const activation_list *all, int64_t error)
{
	for (size_t i = all->count; i-- > 0 && !findings->ends.count;) {
		struct activation *reply = all->items[i];

		if (!text_equal(reply->routine->callee->name, REPLY_FUNCTION) ||
		    !reply->call.parent)
			continue;
		findings->reply = way_to(&findings->arena, reply)->cause->op;
		if (findings->reply)
			solve(findings, activation_parent(reply),
			      (struct goal){
				      findings->reply,
				      (int32_t)reply->routine->arguments[REPLY_ERROR_ARGUMENT],
				      error });
	}
}

/* The last call that has put this very error at this offset, of whichever structure. */
static void find_store(struct findings *findings, const activation_list *all,
                       const struct cause *load)
{
	for (size_t i = all->count; i-- > 0 && load->offset > 0;) {
		LIST_EACH (op, &all->items[i]->routine->ops) {
			const struct tapline_effect *effect = (*op)->effects;

			if (!effect || effect->kind != TAPLINE_EFFECT_MOVE ||
			    effect->to.base == TAPLINE_NONE ||
			    effect->to.kind != TAPLINE_DATUM_MEMORY ||
			    effect->to.number != load->offset ||
			    (effect->a.kind != TAPLINE_DATUM_REGISTER &&
			     (effect->a.kind != TAPLINE_DATUM_CONSTANT ||
			      effect->a.number != load->number)))
				continue;
			finding_list ends =
				ends_of(findings, ASSUME_USUAL, all->items[i],
			                (struct goal){ *op, effect->a.base, load->number });

			LIST_EACH (end, &ends) {
				if ((*end)->cause->kind == CAUSE_TEST ||
				    (*end)->cause->kind == CAUSE_CONSTANT) {
					findings->store = *end;
					return;
				}
			}
		}
	}
}

/* No probe can go in a call's body if it is notrace, but its arguments are known. */
static void give_arguments(struct activation *activation, const struct failure *failure)
{
	const struct routine *routine = activation->routine;

	if (!text_matches_any("__do_sys_*|__se_sys_*|sys_*", routine->callee->symbol) ||
	    strchr(routine->callee->symbol, '.') ||
	    syscall_entry_is_foreign(routine->callee->symbol))
		return;
	for (uint32_t i = 0; i < routine->argument_count; i++)
		facts_set(&activation->arguments, routine->arguments[i],
		          fact_constant((int64_t)failure->arguments.numbers[i], true));
}

static void give_all_arguments(struct findings *findings, const activation_list *all,
                               const struct failure *failure)
{
	LIST_EACH (activation, all) {
		if (!syscall_name_in((*activation)->routine->callee->symbol))
			break;
		give_arguments(*activation, failure);
		LIST_EACH (call, &(*activation)->routine->calls)
			for (size_t i = 0;
			     (*call)->callee && syscall_name_in((*call)->callee->symbol) &&
			     i < COUNT_OF(findings->searches);
			     i++)
				give_arguments(activation_unseen(&findings->searches[i].explorer,
				                                 (*call)->callee),
				               failure);
	}
}

void findings_make(struct findings *findings, struct routines *routines, struct coverage *coverage,
                   const struct failure *failure, struct callee *entry)
{
	struct tree_request request = { routines, &findings->arena, coverage };
	activation_list all = { 0 };

	*findings = (struct findings){ 0 };
	for (size_t watched = SIZE_MAX; watched != coverage->checkpoints.count;) {
		watched = coverage->checkpoints.count;
		findings->root = activations_build(&request, &failure->seen, is_root, failure);
	}
	if (!findings->root && entry) {
		coverage = ARENA_NEW(&findings->arena, struct coverage);
		findings->root =
			activation_create(&findings->arena, routine_of(routines, entry), NULL);
	}
	if (!findings->root || !findings->root->routine->entry)
		return;
	struct routine *root = findings->root->routine;
	bool in_kernel = !callee_is_in_program(root->callee);

	for (size_t i = 0; i < COUNT_OF(findings->searches); i++)
		findings->searches[i] = (struct cause_search){
			{ routines, &findings->arena, coverage, .rigour = (enum rigour)i },
			.look_ahead = in_kernel ? KERNEL_LOOK_AHEAD : PROGRAM_LOOK_AHEAD
		};
	for (const struct call *call = &findings->root->call; call; call = call_after(call))
		LIST_ADD(&findings->arena, &all, activation_of(call));
	if (failure->syscall != TAPLINE_NONE)
		give_all_arguments(findings, &all, failure);
	if (failure->is_reply)
		solve_reply(findings, &all, failure->result);
	else
		solve(findings, findings->root,
		      (struct goal){ NULL, (int32_t)root->result, failure->result });
	LIST_EACH (end, &findings->ends)
		if ((*end)->cause->kind == CAUSE_STORED && coverage->has_all_calls &&
		    !findings->store)
			find_store(findings, &all, (*end)->cause);
	if (findings->ends.count && findings->ends.items[0]->cause->helper)
		find_verdicts(findings, routines, findings->ends.items[0]->cause);
}
