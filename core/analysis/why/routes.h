/* SPDX-License-Identifier: MIT */
/* Finds the routes through a function's control-flow graph that explain a trail and its result. */
#ifndef ANALYSIS_WHY_ROUTES_H
#define ANALYSIS_WHY_ROUTES_H

#include "analysis/why/meaning.h"
#include "analysis/why/outline.h"

enum { NOWHERE = -1 };

/* A line that ran, with the last calls on it that returned the result, and something else. */
struct visit {
	uint32_t line;
	const struct inner_call *agreeing, *differing;
};

struct evidence {
	const struct source_body *definition;
	const struct cfg *cfg;
	const number_list *unarmed;
	struct outcome outcome;
	const struct visit *visits;
	int count;
	bool lacks_start;
};

/* A statement on a route. */
struct stop {
	const struct statement *statement;
	int first, last; /* its visits; NOWHERE if it has none */
	int earlier;     /* how many visits came before it */
	/* What holds the result after it; NULL before the result exists, and after a return. */
	const struct token *holder;
	const struct origin *origin; /* not NULL: the result arises here */
	bool leaves;                 /* as a macro with a hidden jump */
};

typedef LIST_OF(const struct stop *) route;
typedef LIST_OF(route) route_list;

/*
 * Each step that lies on a route which fits about as well as the best is on one of those returned.
 * There are none if nothing fits, or too much does.
 */
route_list routes_find(struct arena *arena, const struct evidence *evidence);

#endif
