/* SPDX-License-Identifier: MIT */
#include "backend-bpf/skips.h"

#define ATTEMPTS 4

/*
 * Our own reading may hit the probes, but it does so alike each time, so that cancels out. Others'
 * hits meanwhile widen the bounds, and the quietest attempt is kept.
 */
struct skip_bounds skips_measure(const struct probes *probes, const struct memory *memory)
{
	struct skip_bounds best = { 0 };
	uint64_t least_noise = UINT64_MAX;

	for (int i = 0; i < ATTEMPTS; i++) {
		uint64_t own = memory_sum(memory, IN_LANE(own_runs));
		uint64_t before = memory_sum(memory, IN_LANE(runs));
		uint64_t hits = probes_counted(probes).handled;
		uint64_t during = memory_sum(memory, IN_LANE(runs)) - before;
		uint64_t noise = during + memory_sum(memory, IN_LANE(own_runs)) - own;

		if (noise < least_noise) {
			least_noise = noise;
			best.most = (int64_t)(hits - own - before);
			/* If hits are coming, each CPU may be between its count and its run. */
			best.least = best.most - (int64_t)(during ? during + memory->cpu_count : 0);
		}
		if (noise == 0)
			break;
	}
	return best;
}
