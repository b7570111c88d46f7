/* SPDX-License-Identifier: MIT */
/* A function's control flow, with one node for each instruction. */
#ifndef PLAN_FLOW_H
#define PLAN_FLOW_H

#include "debug/code.h"
#include "debug/function.h"

struct edge {
	struct node *from, *to;
	bool is_jump;
	bool is_back; /* it closes a loop */
	bool *loop;   /* use edge_loop_has() */
};

typedef LIST_OF(struct edge *) edge_list;

struct node {
	uint64_t address;
	size_t index;
	struct tapline_instruction instruction;
	edge_list in, out;
	/* When a depth-first search from the entry was here; 0 if never. */
	size_t arrival, departure;
};

typedef LIST_OF(struct node *) node_list;

struct flow {
	struct arena *arena;
	LIST_OF(struct node) nodes; /* by address */
	struct node *entry;
	/* False: the code could not be decoded, and each row just leads to the next. */
	bool is_decoded;
	bool is_partial; /* it was discovered, and some of its code may not have been */
};

struct flow *flow_build(struct arena *arena, struct function *function);
/* Gives the nodes their edges. The function may be NULL. */
void flow_connect(struct flow *flow, uint64_t entry, const struct function *function);
/* NULL unless an instruction starts there. */
struct node *flow_node_at(const struct flow *flow, uint64_t address);
/* Whether a node lies in the loop that a back edge closes. */
bool edge_loop_has(struct flow *flow, struct edge *edge, const struct node *node);
bool flow_reaches(struct flow *flow, struct node *from, const struct node *to);
/* The only way on from a node, or NULL. */
struct node *node_sole_successor(const struct node *node);
/* False if the arch plugin cannot tell. */
bool flow_effects_at(const struct function *function, uint64_t address,
                     struct tapline_effects *effects);
/* Whether some code does nothing but hand a result to a return, as none would if nobody read it. */
bool flow_makes_result(struct arena *arena, struct function *function);

#endif
