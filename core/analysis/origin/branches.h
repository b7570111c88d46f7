/* SPDX-License-Identifier: MIT */
/* How much a branch on an error's path has had to do with that error. */
#ifndef ANALYSIS_ORIGIN_BRANCHES_H
#define ANALYSIS_ORIGIN_BRANCHES_H

#include "analysis/origin/paths.h"

enum branch_weight {
	DECIDES_NOTHING,
	DECIDES_WHICH_ERROR,
	DECIDES_ON_SHARED_WAY, /* successes come by it too */
	DECIDES_ERROR,
};

/* Set the first three, and zero the rest. */
struct branch_scale {
	struct arena *arena;
	const struct paths *paths;
	struct goal goal;
	struct map outcomes, shared;
};

void branches_release(struct branch_scale *branches);
/* The way has led to `taken`. `cell` holds the error there, or is TAPLINE_NONE. */
enum branch_weight branch_weigh(struct branch_scale *branches, const struct way *way,
                                const struct op *taken, int32_t cell);

#endif
