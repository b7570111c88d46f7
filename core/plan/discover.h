/* SPDX-License-Identifier: MIT */
/* The code of a program's function that no debuginfo describes. */
#ifndef PLAN_DISCOVER_H
#define PLAN_DISCOVER_H

#include "plan/flow.h"

enum frame_state {
	FRAME_UNDESCRIBED,
	FRAME_AS_AT_ENTRY, /* the function holds no stack, so a jump can be a tail call */
	FRAME_IN_PLACE,
};

enum frame_state frame_state_at(struct arena *arena, struct object *object, uint64_t address);
/* The function around an address, by its symbol or its unwind entry. Empty if neither tells. */
struct range function_extent(struct object *object, uint64_t address);
/* Whether the code there only jumps through a pointer at a fixed address, as a PLT entry does. */
bool is_slot_jump(struct object *object, uint64_t start, uint64_t address, uint64_t *slot);

/* What a call of `start` can run before it returns or makes a tail call. */
struct flow *flow_discover(struct arena *arena, struct object *object, uint64_t start);

#endif
