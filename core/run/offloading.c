/* SPDX-License-Identifier: MIT */
/* Settles what the backend is to do in the host's place: test, pair and count hits. */
#include "run/state.h"

/* NULL if anything needs the events one by one. */
static const struct grouping *grouping_of(struct run *run)
{
	const struct run_request *request = &run->request;
	uint32_t wanted = request->analyses.count ? TAPLINE_TAKES_TABLES : TAPLINE_TAKES_REPEATS;

	for (size_t i = 0; i < run->outputs.count; i++)
		if (!(run->outputs.items[i].format->needs & wanted))
			return NULL;
	if (request->count || request->analyses.count > 1)
		return NULL;
	if (request->analyses.count)
		return request->analyses.items[0]->grouping;
	struct grouping profile = { .sum = request->weight, .is_profile = true };

	LIST_ADD(&run->arena, &profile.keys, "$comm");
	return arena_copy(&run->arena, &profile, sizeof(profile));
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
	run->known_stacks.backend = run->backend;
	run->known_stacks.instance = run->backend_instance->state;
	if (grouping)
		run->counting =
			counting_create(offload, grouping, &run->types, where != NULL,
		                        run->backend->learn_stack ? &run->known_stacks : NULL);
	offload_pair_calls(offload);
	return offload;
}
