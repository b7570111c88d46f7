/* SPDX-License-Identifier: MIT */
/*
 * tapline why: gathers the lines that failing calls of one function ran, and counts equal trails.
 */
#ifndef ANALYSIS_WHY_WHY_H
#define ANALYSIS_WHY_WHY_H

#include "analysis/analysis.h"

struct why_options {
	bool has_own_test;        /* so the result's type need not tell what a failure is */
	bool tests_result;        /* that test asks about retval */
	bool whole_trails;        /* with the lines after the deciding test */
	const char *command_line; /* that would follow an error down */
	const struct reporter *reporter;
};

/* The trace must have one probe: FUNC, with any arguments to show in place of $params. */
struct analysis *why_create(const struct why_options *options);

#endif
