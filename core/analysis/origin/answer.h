/* SPDX-License-Identifier: MIT */
/* Puts findings in the terms of the source, as the outputs take them. */
#ifndef ANALYSIS_ORIGIN_ANSWER_H
#define ANALYSIS_ORIGIN_ANSWER_H

#include <tapline/output.h>

#include "analysis/origin/findings.h"

struct answer_request {
	struct arena *arena; /* for the answer, which outlives the rest */
	struct routines *routines;
	const struct failure *failure;
	const struct findings *findings;
	bool whole_trails; /* with every candidate, and the source on the way up */
	/* Of an earlier run of the same failure, which may have seen more; may be NULL. */
	const struct tapline_origin *earlier;
};

struct tapline_origin *answer_make(const struct answer_request *request);

#endif
