/* SPDX-License-Identifier: MIT */
/* Where the calls of a program's function can be seen to end. exits.c says how. */
#ifndef PLAN_EXITS_H
#define PLAN_EXITS_H

#include "debug/term.h"
#include "object/imports.h"
#include "plan/neighbours.h"
#include "plan/resolver.h"

/* Where to report a return: at a return instruction, or just after a call. */
struct exit {
	struct object *object;
	uint64_t start; /* of the function around it */
	struct neighbour site;
	const struct term *frame; /* the canonical frame address of the call that ends */
	struct body *body;        /* around the return instruction; NULL after a call */
};

/* A way from one body to the start of another, or round to its own. */
struct tail_call {
	struct neighbour site;
	const struct term *frame;
	uint64_t slot; /* the pointer that it jumps through; 0 if there is none */
	definition_list targets;
	bool has_searched_libraries;
};

/* The code that runs from one start until a return or a tail call. */
struct body {
	struct object *object;
	uint64_t start;
	struct flow *flow;
	bool is_private; /* only calls of its start run its code */
	bool leaks;      /* control can leave it at a place that has no probe */
	LIST_OF(struct exit) returns;
	LIST_OF(struct tail_call) tail_calls;
};

/* A direct call of the function, or a jump to where such a call returns. */
struct caller {
	struct object *object;
	uint64_t start; /* of the function around it */
	uint64_t address;
	uint32_t length; /* of the call; 0 for a jump */
};

typedef LIST_OF(struct caller) caller_list;

/* All the ways by which a function's calls can end. */
struct exit_map {
	LIST_OF(struct body *) bodies; /* its own first */
	LIST_OF(struct exit) exits;
	caller_list callers; /* those after which there are exits */
	bool is_followed;    /* some exit is not the function's alone */
	bool is_open;        /* a call may end unseen, unless it is seen after the call */
};

/*
 * callers.c: adds the direct calls that a call of the function can return to, in its own file and
 * in the traced programs. Returns whether, as far as can be told, there are no others.
 */
bool callers_find(struct resolver *resolver, struct object *object, uint64_t start,
                  caller_list *callers);

#endif
