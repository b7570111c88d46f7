/* SPDX-License-Identifier: MIT */
/* tapline graph: the calls under one function, nested, with their durations and results. */
#ifndef ANALYSIS_GRAPH_GRAPH_H
#define ANALYSIS_GRAPH_GRAPH_H

#include "analysis/analysis.h"

struct graph_options {
	bool has_depth;
	uint32_t depth;      /* of the deepest calls to show; the outermost has 0 */
	size_t max_sites;    /* 0: a number that can be armed in seconds */
	string_list insides; /* functions to look inside in any case */
	bool shows_unreturned;
	const struct reporter *reporter;
};

/* The trace must have one probe: FUNC, with any arguments to show in place of $params. */
struct analysis *graph_create(const struct graph_options *options);

#endif
