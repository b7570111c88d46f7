/* SPDX-License-Identifier: MIT */
/*
 * Kernels emulate some instructions wrongly and cannot step others; the arch plugin knows which.
 * A probe for such an instruction moves ahead, if all control goes on to the next one and no other
 * comes in there; or back, to each instruction that leads to it. Values are still those of the
 * instruction that was meant, so any that the move would change are withheld.
 */
#include "plan/neighbours.h"

#include "base/text.h"
#include "object/kernel-tables.h"
#include "plan/safety.h"

enum { MAX_STEPS = 16 };

bool is_safe_site(struct object *object, uint64_t start, uint64_t address)
{
	struct tapline_error ignored;

	return site_check(object, start, address, &ignored) == 0;
}

struct neighbour neighbour_on_way(struct arena *arena, struct object *object, uint64_t start,
                                  const struct node *node, bool is_jump)
{
	const struct tapline_arch *arch = object_describe(object)->arch;
	struct tapline_code code = code_at(object, start, node->address);
	bool taken;
	bool is_decidable = node->instruction.conditional && arch->jump_is_taken &&
	                    arch->jump_is_taken(&code, 0, &taken);

	return (struct neighbour){
		node->address,
		.branch = is_decidable ? arena_copy(arena, &code, sizeof(code)) : NULL,
		.when_taken = is_jump,
	};
}

/* A kernel's own tables have branches too, and it may have patched a NOP into anything. */
static bool is_straight(struct object *object, const struct node *node)
{
	enum tapline_flow flow = node->instruction.flow;
	bool is_idle = flow == TAPLINE_FLOW_NOP ||
	               (flow == TAPLINE_FLOW_JUMP && node->instruction.has_target);

	return !node->instruction.conditional &&
	       !object_listed_target(object, LISTED_FIXUP, node->address) &&
	       (flow == TAPLINE_FLOW_NEXT || flow == TAPLINE_FLOW_LANDING ||
	        (is_idle && object_describe(object)->kind == TAPLINE_OBJECT_PROGRAM));
}

static void pass_over(struct neighbour *neighbour, const struct tapline_instruction *instruction)
{
	neighbour->changed_registers |=
		instruction->knows_effects ? instruction->writes : UINT64_MAX;
	neighbour->changed_floats |=
		instruction->knows_effects ? ~instruction->keeps_floats : UINT32_MAX;
	neighbour->changes_memory |= instruction->writes_memory || !instruction->knows_effects;
}

bool neighbour_ahead(struct object *object, struct flow *flow, uint64_t start, uint64_t address,
                     struct neighbour *neighbour)
{
	const struct node *node = flow_node_at(flow, address);

	*neighbour = (struct neighbour){ .address = address };
	while (!is_safe_site(object, start, neighbour->address)) {
		const struct node *next = node ? node_sole_successor(node) : NULL;

		if (!next || next->in.count != 1 ||
		    object_is_listed_target(object, next->address) || !is_straight(object, node) ||
		    --neighbour->steps < -MAX_STEPS)
			return false;
		pass_over(neighbour, &node->instruction);
		node = next;
		neighbour->address = node->address;
	}
	return true;
}

/* Adds a place on each way to a node. False if some way has none. */
static bool add_behind(struct object *object, struct flow *flow, uint64_t start,
                       const struct node *node, struct neighbour so_far, neighbour_list *found)
{
	if (node == flow->entry || node->in.count == 0 ||
	    object_is_listed_target(object, node->address) || ++so_far.steps > MAX_STEPS)
		return false;
	LIST_EACH (edge, &node->in) {
		const struct node *from = (*edge)->from;
		const struct tapline_instruction *instruction = &from->instruction;
		struct neighbour way =
			neighbour_on_way(flow->arena, object, start, from, (*edge)->is_jump);
		bool is_sure_jump = instruction->flow == TAPLINE_FLOW_JUMP &&
		                    instruction->has_target &&
		                    !object_listed_target(object, LISTED_KEY, from->address) &&
		                    (!instruction->conditional || way.branch);

		way.steps = so_far.steps;
		way.changed_registers = so_far.changed_registers;
		way.changed_floats = so_far.changed_floats;
		way.changes_memory = so_far.changes_memory;
		pass_over(&way, instruction);
		if ((is_sure_jump || is_straight(object, from)) &&
		    is_safe_site(object, start, from->address))
			LIST_ADD(flow->arena, found, way);
		else if (!is_straight(object, from) ||
		         !add_behind(object, flow, start, from, way, found))
			return false;
	}
	return true;
}

neighbour_list neighbours_behind(struct object *object, struct flow *flow, uint64_t start,
                                 const struct node *node)
{
	neighbour_list found = { 0 };

	if (flow->is_partial ||
	    !add_behind(object, flow, start, node, (struct neighbour){ 0 }, &found))
		found.count = 0;
	return found;
}

static int cost_of(const struct neighbour *neighbour)
{
	return __builtin_popcountll(neighbour->changed_registers) +
	       MIN(__builtin_popcount(neighbour->changed_floats), 8) +
	       4 * neighbour->changes_memory;
}

neighbour_list neighbours_of(struct object *object, struct flow *flow, uint64_t start,
                             uint64_t address)
{
	const struct node *node = flow->is_decoded ? flow_node_at(flow, address) : NULL;
	neighbour_list found = { 0 };
	struct neighbour ahead;
	int cost = 0;

	if (!node)
		return found;
	found = neighbours_behind(object, flow, start, node);
	LIST_EACH (behind, &found)
		cost = MAX(cost, cost_of(behind));
	if (neighbour_ahead(object, flow, start, address, &ahead) &&
	    (found.count == 0 || cost_of(&ahead) <= cost)) {
		found.count = 0;
		LIST_ADD(flow->arena, &found, ahead);
	}
	return found;
}

static bool grows_stack(struct object *object, uint64_t start, uint64_t address)
{
	struct tapline_code code = code_at(object, start, address);
	struct tapline_instruction instruction;
	struct symbol callee;

	/* It first saves the arguments that came in registers. */
	while (code_decode(object, &code, &instruction) &&
	       (instruction.flow == TAPLINE_FLOW_NEXT || instruction.flow == TAPLINE_FLOW_NOP))
		code_advance(&code, &instruction);
	return instruction.flow == TAPLINE_FLOW_CALL && instruction.has_target &&
	       object_symbol_at(object, instruction.target, &callee) &&
	       text_starts_with(callee.name, "runtime.morestack");
}

bool neighbour_past_stack_check(struct object *object, uint64_t start, struct neighbour *neighbour)
{
	struct tapline_code code = code_at(object, start, start);
	struct tapline_instruction instruction;

	*neighbour = (struct neighbour){ 0 };
	for (int32_t steps = 1; steps <= MAX_STEPS && code_decode(object, &code, &instruction);
	     steps++) {
		bool is_check = instruction.flow == TAPLINE_FLOW_JUMP && instruction.has_target &&
		                instruction.conditional &&
		                grows_stack(object, start, instruction.target);

		if (!is_check && instruction.flow != TAPLINE_FLOW_NEXT &&
		    instruction.flow != TAPLINE_FLOW_NOP)
			break;
		code_advance(&code, &instruction);
		/* The check uses only registers that hold no argument. */
		if (is_check)
			*neighbour = (struct neighbour){ code.address, .steps = -steps };
	}
	return neighbour->address != 0;
}
