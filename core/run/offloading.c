/* SPDX-License-Identifier: MIT */
/* Settles what the backend is to do in the host's place: test, pair and count hits. */
#include "run/state.h"

/* NULL if anything needs the events one by one. */
static const struct grouping *grouping_of(const struct run *run)
{
	const struct run_request *request = &run->request;

	for (size_t i = 0; i < run->outputs.count; i++)
		if (!(run->outputs.items[i].format->needs & TAPLINE_TAKES_TABLES))
			return NULL;
	return request->analyses.count == 1 && !request->count
	               ? request->analyses.items[0]->grouping
	               : NULL;
}

const struct offload *run_offload(struct run *run)
{
	const struct where *where = run->request.where;
	const struct grouping *grouping = grouping_of(run);

	if (!run->bound || run->traits.takes_unchosen || (!where && !grouping))
		return NULL;
	struct offload *offload = ARENA_NEW(&run->arena, struct offload);
	const struct tapline_condition **conditions =
		where ? where_conditions(where, run->plan) : NULL;

	*offload = offload_begin(&run->arena, run->plan);
	for (size_t i = 0; conditions && i < run->plan->sites.count; i++)
		offload->sites[i].condition = conditions[i];
	if (!(run->backend->abilities & TAPLINE_CAN_EVALUATE))
		return offload;
	if (where)
		where_offload(where, offload);
	if (grouping)
		run->counting = counting_create(offload, grouping, &run->types, where != NULL);
	offload_pair_calls(offload);
	return offload;
}
