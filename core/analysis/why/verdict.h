/* SPDX-License-Identifier: MIT */
/* Finds, on one route, where the result arose and which test decided that it would be returned. */
#ifndef ANALYSIS_WHY_VERDICT_H
#define ANALYSIS_WHY_VERDICT_H

#include "analysis/why/routes.h"

/* Any of these may be NULL. */
struct judgement {
	const struct stop *origin;
	const struct stop *test;
	bool reacts; /* by then the error was a fact, and not just set in case */
	/* Where the test's one variable was set from a callee, if the result itself was not. */
	const struct stop *supplier;
	const struct token *supplied;
	struct span supplier_callee;
};

struct judgement verdict_of(const struct evidence *evidence, const route *stops);

#endif
