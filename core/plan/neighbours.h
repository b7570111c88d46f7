/* SPDX-License-Identifier: MIT */
/* Where a probe goes when its own instruction cannot safely take one. */
#ifndef PLAN_NEIGHBOURS_H
#define PLAN_NEIGHBOURS_H

#include "plan/flow.h"

/* An instruction that is probed in place of another. */
struct neighbour {
	uint64_t address;
	int32_t steps; /* from here to the other; negative if that has run by now */
	/* What the instructions between change, and so cannot be read. */
	uint64_t changed_registers;
	uint32_t changed_floats;
	bool changes_memory;
	/* Not NULL: it is this conditional jump, and a hit counts only if it goes the one way. */
	const struct tapline_code *branch;
	bool when_taken;
};

typedef LIST_OF(struct neighbour) neighbour_list;

static inline bool neighbour_changes_values(const struct neighbour *neighbour)
{
	return neighbour->changed_registers || neighbour->changes_memory;
}

/* `start` is the function's. */
bool is_safe_site(struct object *object, uint64_t start, uint64_t address);
/* The instruction itself, for hits that go on by its jump, or else to the next instruction. */
struct neighbour neighbour_on_way(struct arena *arena, struct object *object, uint64_t start,
                                  const struct node *node, bool is_jump);
/* For an unsafe instruction: places of which exactly one is passed each time that it runs. */
neighbour_list neighbours_of(struct object *object, struct flow *flow, uint64_t start,
                             uint64_t address);
/* The same, but only those that lead to it. */
neighbour_list neighbours_behind(struct object *object, struct flow *flow, uint64_t start,
                                 const struct node *node);
/* The address itself if it is safe, or else one that follows it. False if there is none. */
bool neighbour_ahead(struct object *object, struct flow *flow, uint64_t start, uint64_t address,
                     struct neighbour *neighbour);
/* Past the check with which a Go function begins, and begins again once its stack has grown. */
bool neighbour_past_stack_check(struct object *object, uint64_t start, struct neighbour *neighbour);

#endif
