/* SPDX-License-Identifier: MIT */
/*
 * The kernel skips a kprobe's handler, and drops the hit, while its CPU is inside any other BPF
 * program or an operation on a map. Before Linux 6.7 it does not count that, so we take the hits
 * that it has counted, less the runs that the handlers have.
 */
#ifndef BPF_SKIPS_H
#define BPF_SKIPS_H

#include "backend-bpf/memory.h"
#include "common/tracefs/probes.h"

/* Of the hits so far less the runs. The two cannot be read at one instant. */
struct skip_bounds {
	int64_t least, most;
};

struct skip_bounds skips_measure(const struct probes *probes, const struct memory *memory);

static inline uint64_t skips_between(struct skip_bounds before, struct skip_bounds after)
{
	return after.least > before.most ? (uint64_t)(after.least - before.most) : 0;
}

#endif
