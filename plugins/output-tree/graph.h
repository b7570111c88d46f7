/* SPDX-License-Identifier: MIT */
/* Draws the paths below a node with bars and percentages. */
#ifndef OUTPUT_TREE_GRAPH_H
#define OUTPUT_TREE_GRAPH_H

#include "common/profile.h"

struct graph_scale {
	uint64_t whole;   /* the weight that is 100% */
	double threshold; /* branches below this percentage are left out */
};

static inline double graph_percent(const struct graph_scale *scale, const struct call_node *node)
{
	return scale->whole ? 100.0 * (double)node->total / (double)scale->whole : 0;
}

/* The tree must be sorted by weight. A failure stays in the profile's writer. */
void graph_draw(struct profile *profile, const struct call_node *entry,
                const struct graph_scale *scale);

#endif
