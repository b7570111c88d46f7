/* SPDX-License-Identifier: MIT */
#include "analysis/origin/branches.h"

void branches_release(struct branch_scale *branches)
{
	map_release(&branches->outcomes);
	map_release(&branches->shared);
}

/*
 * Whether the cell can hold anything but an error that was set in case. Then the branch is on a way
 * out that successes take too, as in `return written ? written : error`.
 */
static bool is_shared(struct branch_scale *branches, struct op *branch, int32_t first_cell)
{
	struct holder {
		struct op *op;
		int32_t cell;
	};
	LIST_OF(struct holder) pending = { 0 };
	struct map seen = { 0 };
	bool found = false;

	LIST_ADD(branches->arena, &pending, { branch, first_cell });
	while (!found && pending.count > 0) {
		struct holder holder = pending.items[--pending.count];

		LIST_EACH (before, &holder.op->previous) {
			int32_t cell = holder.cell;

			found |= (*before)->kind == OP_CALL &&
			         cell == (int32_t)branch->routine->result;
			for (uint32_t i = (*before)->effect_count;
			     i-- > 0 && cell != TAPLINE_NONE;) {
				const struct tapline_effect *effect = &(*before)->effects[i];
				struct fact set = fact_constant(effect->a.number, false);

				if (effect->to.kind != TAPLINE_DATUM_REGISTER ||
				    effect->to.base != cell || effect->when != TAPLINE_ALWAYS)
					continue;
				cell = effect->a.kind == TAPLINE_DATUM_REGISTER ? effect->a.base
				                                                : TAPLINE_NONE;
				found |= effect->kind > TAPLINE_EFFECT_EXTEND ||
				         (cell == TAPLINE_NONE &&
				          (effect->a.kind != TAPLINE_DATUM_CONSTANT ||
				           (set.signs != SIGN_ERRNO &&
				            !fact_may_be(set, branches->goal.number))));
			}
			if (cell != TAPLINE_NONE &&
			    map_first_sight(&seen, (uintptr_t)*before, (uint64_t)cell))
				LIST_ADD(branches->arena, &pending, { *before, cell });
		}
	}
	map_release(&seen);
	return found;
}

/*
 * On one path a test may only choose between two errors, because a later test would have failed as
 * well. It has decided all the same, if it can avert the error on another.
 */
static enum prospect prospect_of(const struct branch_scale *branches, const struct way *way,
                                 const struct op *taken)
{
	enum prospect best = outcome_otherwise(way, taken, branches->goal);
	struct way other = *way;

	LIST_EACH (visit, &branches->paths->visits) {
		if (best != PROSPECT_OTHER_ERROR)
			break;
		other.from = *visit;
		if (*visit == way->from || (*visit)->op != way->from->op)
			continue;
		enum prospect own = outcome_otherwise(&other, taken, branches->goal);

		best = MAX(best, own);
	}
	return best;
}

enum branch_weight branch_weigh(struct branch_scale *branches, const struct way *way,
                                const struct op *taken, int32_t cell)
{
	struct op *op = way->from->op;
	uint64_t key = way->is_detour ? (uintptr_t)taken : way->holds;

	if (!(op->is_switch || (op->is_conditional && !way->is_detour)))
		return DECIDES_NOTHING;
	uintptr_t outcome = (uintptr_t)map_get(&branches->outcomes, (uintptr_t)way->from, key);

	if (!outcome) {
		outcome = 1U + prospect_of(branches, way, taken);
		map_put(&branches->outcomes, (uintptr_t)way->from, key, (void *)outcome);
	}
	if (outcome - 1 != PROSPECT_NO_ERROR)
		return outcome - 1 == PROSPECT_SAME ? DECIDES_NOTHING : DECIDES_WHICH_ERROR;
	uintptr_t weight = (uintptr_t)map_get(&branches->shared, (uintptr_t)op, (uint64_t)cell);

	if (!weight) {
		weight = cell != TAPLINE_NONE && is_shared(branches, op, cell)
		                 ? DECIDES_ON_SHARED_WAY
		                 : DECIDES_ERROR;
		map_put(&branches->shared, (uintptr_t)op, (uint64_t)cell, (void *)weight);
	}
	return (enum branch_weight)weight;
}
