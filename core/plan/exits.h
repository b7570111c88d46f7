/* SPDX-License-Identifier: MIT */
/* Where the calls of a program's function can be seen to end. exits.c says how. */
#ifndef PLAN_EXITS_H
#define PLAN_EXITS_H

#include "debug/term.h"
#include "object/imports.h"
#include "plan/resolver.h"

typedef LIST_OF(uint64_t) address_list;

/* Where to report a return: at a return instruction, or just after a call. */
struct exit {
	struct object *object;
	uint64_t address;
	const struct term *frame; /* the canonical frame address of the call that ends */
	struct body *body;        /* around the return instruction; NULL after a call */
};

/* A way from one body to the start of another, or round to its own. */
struct tail_call {
	const struct node *node;
	bool is_jump;  /* else control goes on to the next instruction */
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

/* All the ways by which a function's calls can end. */
struct route {
	LIST_OF(struct body *) bodies; /* its own first */
	LIST_OF(struct exit) exits;
	address_list return_addresses; /* of the exits after calls, in order */
	address_list resets;           /* in callers, where no call of the function is under way */
	bool is_followed;              /* some exit is not the function's alone */
	bool is_open;                  /* a call may end unseen, unless it is seen after the call */
};

/* `function` may be NULL. */
const struct route *route_of(struct resolver *resolver, struct object *object, uint64_t start,
                             struct function *function);

/* callers.c */
struct callers_found {
	address_list return_addresses, resets;
	bool are_all; /* as far as can be told, no pointer leads to the function */
};

/* The direct calls, in the same file, that a call of the function can return to. */
struct callers_found callers_find(struct resolver *resolver, struct object *object, uint64_t start);

#endif
