/* SPDX-License-Identifier: MIT */
/*
 * A return probe replaces the return address. That aborts a program whose exception passes it,
 * confuses coroutines, and nests only so deep. Probes on the return instructions do no such harm,
 * but see every return only if the function never leaves by a jump.
 */
#include "base/text.h"
#include "debug/call-sites.h"
#include "plan/points.h"

static bool may_jump_away(struct resolver *resolver, struct function *function, struct flow *flow)
{
	call_site_list calls = { 0 };
	bool lists_tail_calls = function_call_sites(function, &resolver->arena, &calls);

	LIST_EACH (call, &calls)
		if (call->is_tail_call)
			return true;
	LIST_EACH (node, &flow->nodes) {
		const struct tapline_instruction *jump = &node->instruction;

		if (jump->flow == TAPLINE_FLOW_JUMP &&
		    (jump->has_target ? !flow_node_at(flow, jump->target) : !lists_tail_calls))
			return true;
	}
	return false;
}

static bool is_exit(const struct point *point, const struct node *node)
{
	/* Constants that lie among the code can look like any instruction. */
	return node->instruction.flow == TAPLINE_FLOW_RETURN &&
	       (spot_arch(&point->spot)->instruction_alignment == 1 ||
	        !text_starts_with(object_mapping_symbol_at(point->spot.object, node->address),
	                          "$d"));
}

/* Adds none unless they are all the ways out. */
static void add_exits(struct resolver *resolver, const struct point *point, point_list *points)
{
	struct function *function = point->spot.instance->function;
	struct flow *flow = resolver_flow(resolver, function);
	size_t count = points->count;

	if (!flow->is_decoded || dwarf_srclang(&function->unit->die) == DW_LANG_Mips_Assembler ||
	    may_jump_away(resolver, function, flow))
		return;
	LIST_EACH (node, &flow->nodes) {
		struct point exit = *point;
		struct spot there = point->spot;

		if (!is_exit(point, node))
			continue;
		there.address = exit.exit = node->address;
		if (spot_frame_address(&there)->kind == TERM_MISSING) {
			points->count = count;
			return;
		}
		exit.at.line = GREATER(instance_line_at(point->spot.instance, node->address),
		                       exit.at.line);
		LIST_ADD(&resolver->arena, points, exit);
	}
}

void points_prefer_exits(struct resolver *resolver, point_list *points)
{
	point_list chosen = { 0 };

	LIST_EACH (point, points) {
		size_t count = chosen.count;

		if (point->spot.instance &&
		    object_describe(point->spot.object)->kind == TAPLINE_OBJECT_PROGRAM)
			add_exits(resolver, point, &chosen);
		if (chosen.count == count)
			LIST_ADD(&resolver->arena, &chosen, *point);
	}
	*points = chosen;
}
