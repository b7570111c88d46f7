/* SPDX-License-Identifier: MIT */
/*
 * A call is seen from its caller: one probe on the call instruction, and one on the instruction
 * after it. That tells where it was made, works for a callee that is in another library, is behind
 * a pointer or can take no probe itself, and touches no return address. Only a function whose
 * caller has no probes is watched from its own entry and return instead.
 */
#include <string.h>

#include "analysis/calls/tracker.h"
#include "base/text.h"
#include "plan/neighbours.h"

/* Each call of these by the kernel's own handling of a probe would count as a missed hit. */
#define USED_BY_PROBES "_raw_*|*rcu*|*preempt*"

static struct probed_function *meet(struct call_tracker *tracker, struct callee *callee)
{
	struct probed_function *function = probed_function_of(tracker, callee);

	if (function)
		return function;
	function = ARENA_NEW(&tracker->arena, struct probed_function);
	function->callee = callee;
	map_put(&tracker->functions_by_callee, (uintptr_t)callee, 0, function);
	LIST_ADD(&tracker->arena, &tracker->functions, function);
	return function;
}

int call_tracker_set_outermost(struct call_tracker *tracker, const struct plan_probe *probe,
                               callee_list *copies, struct tapline_error *error)
{
	callee_list all = { 0 };

	tracker->outermost_spec = probe->spec;
	tracker->object = probe->object;
	if (callees_find(tracker->options.callees, probe->object, &probe->spec->point, &all,
	                 error) != 0)
		return -1;
	LIST_EACH (copy, &all) {
		if ((*copy)->is_split_part && !strstr(probe->spec->point.function, ".part."))
			continue;
		meet(tracker, *copy)->is_outermost = true;
		call_tracker_watch(tracker, *copy);
		LIST_ADD(&tracker->arena, copies, *copy);
	}
	return 0;
}

/* Only a kernel that has a function tracer keeps kprobes out of what that leaves out. */
static bool refuses_probes(struct call_tracker *tracker, const struct callee *callee)
{
	struct tapline_error ignored;
	symbol_list symbols = { 0 };

	if (!callee_is_notrace(callee))
		return false;
	struct object *kernel = target_kernel(object_target(callee->object), &ignored);

	if (kernel)
		object_find_symbols(kernel, "ftrace_location_range", false, &tracker->arena,
		                    &symbols);
	return symbols.count > 0;
}

void call_tracker_watch(struct call_tracker *tracker, struct callee *callee)
{
	if (callee->object && !refuses_probes(tracker, callee))
		meet(tracker, callee)->is_watched = true;
}

static bool can_probe_after(const struct call_instruction *call)
{
	const struct callee *caller = call->caller;
	struct neighbour site;

	return call->is_tail_call ||
	       neighbour_ahead(caller->object, caller->flow, caller->start,
	                       call->node->address + call->node->instruction.length, &site);
}

void call_tracker_look_inside(struct call_tracker *tracker, struct callee *callee)
{
	if (!callee->object)
		return;
	struct probed_function *function = meet(tracker, callee);
	const call_instruction_list *calls = callee_calls(tracker->options.callees, callee);

	function->is_blind = refuses_probes(tracker, callee);
	function->is_inside = !function->is_blind;
	function->is_partial = callee->hides_calls;
	LIST_EACH (call, calls) {
		if (call->callee && !call->never_returns &&
		    (function->is_blind || !can_probe_after(call)) &&
		    !text_matches_any(USED_BY_PROBES, call->callee->name))
			call_tracker_watch(tracker, call->callee);
		function->is_partial |= function->is_blind && !call->never_returns &&
		                        !(call->callee && call->callee->object &&
		                          meet(tracker, call->callee)->is_watched);
	}
}

size_t call_tracker_cost(struct call_tracker *tracker, struct callee *callee)
{
	size_t sites = callee->object && callee_is_in_program(callee);

	LIST_EACH (call, callee_calls(tracker->options.callees, callee))
		sites += call->is_tail_call || call->never_returns ? 1 : 2;
	return sites;
}

static void add_hook(struct call_tracker *tracker, struct hook hook, struct code_point point)
{
	struct arena *arena = &tracker->arena;
	const struct tapline_arch *arch = object_describe(hook.function->callee->object)->arch;

	point.object = hook.function->callee->object;
	if (hook.kind == HOOK_AFTER || hook.kind == HOOK_RETURN) {
		point.terms[0] = term_of_role(arena, arch, TAPLINE_REGISTER_RESULT);
		point.terms[1] = term_of_role(arena, arch, TAPLINE_REGISTER_RESULT_HIGH);
	}
	if (hook.kind == HOOK_RETURN && !(arch->flags & TAPLINE_ARCH_PARTIAL_RETURN_REGISTERS) &&
	    object_describe(point.object)->kind != TAPLINE_OBJECT_PROGRAM)
		point.terms[2] = term_of_role(arena, arch, TAPLINE_REGISTER_PC);
	LIST_ADD(arena, &tracker->hooks, hook);
	LIST_ADD(arena, &tracker->points, point);
}

/* Whether a hit after the call may be of control that has jumped there. */
static bool is_joined_after(const struct call_instruction *call)
{
	const struct node *node = call->node;

	return node->instruction.conditional || node->out.count != 1 ||
	       node->out.items[0]->to->in.count != 1;
}

static void add_hooks_around(struct call_tracker *tracker, struct probed_function *function,
                             const struct call_instruction *call)
{
	const struct node *node = call->node;
	const struct tapline_arch *arch = object_describe(function->callee->object)->arch;
	bool has_after = !call->is_tail_call && !call->never_returns;
	const struct term *frame =
		term_extend(&tracker->arena,
	                    stack_pointer_plus(&tracker->arena, arch, arch->return_frame_offset),
	                    8 * arch->word_size, false);

	add_hook(tracker, (struct hook){ HOOK_BEFORE, function, call, .partner = has_after },
	         (struct code_point){
			 .address = call->target_address,
			 .if_taken = call->is_tail_call && node->instruction.conditional,
			 .terms = { call->is_tail_call ? NULL : frame, call->target } });
	if (has_after)
		add_hook(
			tracker, (struct hook){ HOOK_AFTER, function, call, .partner = -1 },
			(struct code_point){ .address = node->address + node->instruction.length });
}

static void add_hooks(struct call_tracker *tracker, struct probed_function *function)
{
	struct callee *callee = function->callee;

	/* In a program, an entry shows that an earlier call in the same frame was left. */
	if (function->is_watched ||
	    (function->is_inside && callee->calls.count && callee_is_in_program(callee)))
		add_hook(tracker, (struct hook){ HOOK_ENTRY, .function = function },
		         (struct code_point){ CODE_ENTRY, .address = callee->start });
	if (function->is_inside)
		LIST_EACH (call, &callee->calls)
			add_hooks_around(tracker, function, call);
	if (function->is_watched)
		add_hook(tracker, (struct hook){ HOOK_RETURN, .function = function },
		         (struct code_point){ CODE_RETURN, .address = callee->start });
}

void call_tracker_add_probes(struct call_tracker *tracker, probe_list *probes)
{
	static const struct probe_spec spec = { "inner calls", .event = "inner_calls" };

	LIST_EACH (function, &tracker->functions)
		add_hooks(tracker, *function);
	LIST_EACH (probe, probes)
		if (probe->spec == tracker->outermost_spec)
			tracker->call_probe = (size_t)(probe - probes->items);
	tracker->hook_probe = probes->count;
	LIST_ADD(&tracker->arena, probes,
	         { &spec, tracker->object, PROBE_OPTIONAL, .points = &tracker->points });
}

static struct hook *hook_of_report(struct call_tracker *tracker, const struct plan_action *report)
{
	return &tracker->hooks.items[report->shapes[CODE_FIELD_INDEX]->term->number];
}

/* A hook with several sites is of use only if it has them all. */
static void find_armed_hooks(struct call_tracker *tracker, const struct arming *arming,
                             const struct plan_event *event)
{
	LIST_EACH (report, &event->reports)
		hook_of_report(tracker, *report)->is_armed = true;
	LIST_EACH (report, &event->reports) {
		const struct plan_site *site = (*report)->site;
		struct hook *hook = hook_of_report(tracker, *report);

		if (hook->instruction && (site->refusal || arming->refusals[site->index] ||
		                          shape_absence((*report)->shapes[CODE_FIELD_FRAME])))
			hook->is_armed = false;
	}
}

/* A call can do without its first hook, if the second fires for nothing else. */
static void settle_hooks(struct call_tracker *tracker)
{
	LIST_EACH (hook, &tracker->hooks) {
		if (hook->kind == HOOK_AFTER && !hook_has_armed_partner(hook) &&
		    is_joined_after(hook->instruction))
			hook->is_armed = false;
		if (hook->instruction && !hook->is_armed && !hook_has_armed_partner(hook) &&
		    !hook->instruction->never_returns)
			hook->function->is_partial = true;
	}
}

void call_tracker_begin(struct call_tracker *tracker, const struct arming *arming)
{
	static const struct tapline_value unseen = { sizeof(unseen), TAPLINE_UNAVAILABLE,
		                                     .kind = TAPLINE_VALUE_HEX };
	const struct planned_probe *probes = arming->plan->probes.items;

	tracker->call_type = &probes[tracker->call_probe].events.items[0]->type;
	tracker->unseen_values = ARENA_ARRAY(&tracker->arena, const struct tapline_value *,
	                                     tracker->call_type->field_count);
	for (uint32_t i = 0; i < tracker->call_type->field_count; i++)
		tracker->unseen_values[i] = &unseen;
	LIST_EACH (event, &probes[tracker->hook_probe].events) {
		tracker->hook_type = &(*event)->type;
		find_armed_hooks(tracker, arming, *event);
	}
	settle_hooks(tracker);
}
