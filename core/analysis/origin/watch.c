/* SPDX-License-Identifier: MIT */
/*
 * Each run must prove its answer by itself, since the last may have failed for another reason. So
 * it watches the entry of each function on the way to a candidate, the result of each call there,
 * and the candidate's own test.
 */
#include "analysis/origin/watch.h"

#include "analysis/origin/places.h"
#include "plan/neighbours.h"

enum {
	/* New ones for each run. A kernel's take a thousand times longer to arm. */
	KERNEL_SITES = 160,
	PROGRAM_SITES = 2000,
	TESTS_WITH_VALUES = 8,
	MOST_VERDICTS = 12,
	FARTHEST_MOVE = 6,
	CHOSEN_VALUES = -1,
	REFUSED = -2,
};

void watch_release(struct watch *watch)
{
	map_release(&watch->chosen);
	map_release(&watch->by_type);
	map_release(&watch->coverage.entries);
	map_release(&watch->coverage.checkpoints);
	arena_release(&watch->arena);
	*watch = (struct watch){ watch->routines, .may_break = watch->may_break };
}

static const struct term *register_term(struct watch *watch, int32_t cell)
{
	return cell == TAPLINE_NONE ? NULL : term_register(&watch->arena, (uint32_t)cell);
}

static void add_point(struct watch *watch, struct watched meaning, struct code_point point)
{
	LIST_ADD(&watch->arena, &watch->meanings,
	         arena_copy(&watch->arena, &meaning, sizeof(meaning)));
	LIST_ADD(&watch->arena, &watch->points, point);
}

void watch_entry(struct watch *watch, struct callee *callee)
{
	if (!callee || !callee->object ||
	    !map_first_sight(&watch->chosen, SAW_ENTRY, (uintptr_t)callee) ||
	    callee_is_notrace(callee) ||
	    !is_safe_site(callee->object, callee->start, callee->start))
		return;
	const struct tapline_arch *arch = object_describe(callee->object)->arch;
	int link = tapline_register_with_role(arch, TAPLINE_REGISTER_LINK);
	const struct term *return_address =
		link != TAPLINE_NONE
			? register_term(watch, link)
			: term_load(&watch->arena, stack_pointer_plus(&watch->arena, arch, 0),
	                            arch->word_size, false);

	add_point(watch, (struct watched){ SAW_ENTRY, .entry = { callee, 0 } },
	          (struct code_point){ CODE_INSTRUCTION, callee->object, callee->start,
	                               .terms = { return_address } });
}

/* The kernel refuses a probe on what it patches. */
static bool can_watch(const struct op *op)
{
	struct callee *callee = op->routine->callee;

	return op->length && op != op->routine->entry && !op->detour && !op->is_patched &&
	       op->kind != OP_STOP && is_safe_site(callee->object, callee->start, op->address);
}

static void add_checkpoint(struct watch *watch, struct op *op)
{
	struct checkpoint checkpoint = checkpoint_at(op);
	struct code_point point = { CODE_INSTRUCTION, op->routine->callee->object,
		                    .address = op->address };

	if (!map_first_sight(&watch->chosen, SAW_CHECKPOINT, (uintptr_t)op))
		return;
	for (unsigned i = 0; i < READ_COUNT; i++)
		point.terms[i] = register_term(watch, checkpoint.registers[i]);
	add_point(watch, (struct watched){ SAW_CHECKPOINT, .checkpoint = checkpoint }, point);
}

/* Goes on to an instruction that always fires. */
static void watch_from(struct watch *watch, struct op *op)
{
	for (unsigned i = 0; op && !op->routine->is_notrace && i < FARTHEST_MOVE;
	     i++, op = op->next) {
		if (can_watch(op))
			add_checkpoint(watch, op);
		if ((can_watch(op) && !op->is_predicated) || (op_is_call(op) && i > 0))
			return;
	}
}

static void watch_before(struct watch *watch, struct op *op)
{
	for (unsigned i = 0; !op->routine->is_notrace && i < FARTHEST_MOVE; i++) {
		if (can_watch(op)) {
			add_checkpoint(watch, op);
			return;
		}
		if (op->previous.count != 1)
			return;
		op = op->previous.items[0];
	}
}

static void watch_target(struct watch *watch, struct op *op)
{
	struct callee *caller = op->routine->callee;

	if (op->routine->is_notrace || !map_first_sight(&watch->chosen, SAW_TARGET, (uintptr_t)op))
		return;
	LIST_EACH (call, callee_calls(&watch->routines->callees, caller))
		if (call->node->address == op->address && call->target &&
		    call->target->kind != TERM_MISSING)
			add_point(watch, (struct watched){ SAW_TARGET, .checkpoint.op = op },
			          (struct code_point){ CODE_INSTRUCTION, caller->object,
			                               call->target_address,
			                               .terms = { call->target } });
}

static void watch_call(struct watch *watch, struct op *op, struct callee *callee)
{
	if (op->kind == OP_CALL)
		watch_from(watch, op->next);
	if (!callee || !callee->object || callee_is_notrace(callee))
		watch_before(watch, op);
	if (!op->callee && (!callee || !callee->object))
		watch_target(watch, op);
}

/* All that can be seen of a notrace function is what it calls. */
static void watch_routine(struct watch *watch, const struct routine *routine)
{
	watch_entry(watch, routine->callee);
	LIST_EACH (call, &routine->calls)
		if (routine->is_notrace)
			watch_entry(watch, (*call)->callee);
}

static void watch_values(struct watch *watch, const struct cause *test)
{
	if (test->op->routine->is_notrace ||
	    !map_first_sight(&watch->chosen, (uint64_t)CHOSEN_VALUES, (uintptr_t)test->op) ||
	    !can_watch(test->op))
		return;
	source_place_list places = places_of_cause(watch->routines, test);

	for (size_t i = places_find_maker(watch->routines, &places, test),
	            end = MIN(i + 2, places.count);
	     i < end; i++) {
		place_widen(&places.items[i]);
		string_list expressions = place_values(&watch->arena, &places.items[i], test->op);

		LIST_EACH (expression, &expressions) {
			struct wanted_value value = { test->op, *expression,
				                      places.items[i].instance->name };

			LIST_ADD(&watch->arena, &watch->values,
			         arena_copy(&watch->arena, &value, sizeof(value)));
		}
	}
}

static void watch_test(struct watch *watch, const struct cause *test)
{
	watch_from(watch, test->op);
	/* Where it can have no probe, the ways on from it tell as much. */
	if (map_get(&watch->chosen, (uint64_t)REFUSED, (uintptr_t)test->op) ||
	    (!can_watch(test->op) && !test->op->detour)) {
		watch_from(watch, test->op->next);
		watch_from(watch, test->op->target);
	}
	if (test->supplier)
		watch_call(watch, test->supplier, test->callee);
}

static void watch_finding(struct watch *watch, const struct finding *finding)
{
	const struct cause *cause = finding->cause;

	if (finding->above)
		watch_finding(watch, finding->above);
	if (cause->kind == CAUSE_TEST ||
	    syscall_name_in(cause->activation->routine->callee->symbol))
		watch_routine(watch, cause->activation->routine);
	else
		watch_entry(watch, cause->activation->routine->callee);
	if (cause->change)
		watch_test(watch, cause->change);
	if (!cause->op || cause->kind == CAUSE_ARGUMENT)
		return;
	if (cause->kind == CAUSE_TEST)
		watch_test(watch, cause);
	else if (cause->kind == CAUSE_FAULT)
		watch_from(watch, cause->op->detour);
	else if (op_is_call(cause->op))
		watch_call(watch, cause->op, cause->callee);
	else
		watch_from(watch, cause->op->next);
	if (cause->kind == CAUSE_UNOPENED)
		watch_entry(watch, cause->callee);
}

static void watch_verdict(struct watch *watch, const struct finding *verdict)
{
	watch_finding(watch, verdict);
	if (verdict->cause->kind == CAUSE_TEST)
		watch_values(watch, verdict->cause);
}

bool watch_findings(struct watch *watch, const struct findings *findings)
{
	size_t points = watch->points.count, values = watch->values.count, tests = 0;

	if (!findings->root)
		return false;
	struct callee *root = findings->root->routine->callee;
	size_t limit = points +
	               (root->object && callee_is_in_program(root) ? PROGRAM_SITES : KERNEL_SITES);

	watch_routine(watch, findings->root->routine);
	if (findings->reply)
		watch_entry(watch, findings->reply->callee);
	LIST_EACH (end, &findings->ends) {
		if (watch->points.count >= limit)
			break;
		watch_finding(watch, *end);
		if ((*end)->cause->kind == CAUSE_TEST && tests++ < TESTS_WITH_VALUES)
			watch_values(watch, (*end)->cause);
	}
	LIST_EACH (end, &findings->unusual)
		if (watch->points.count < limit)
			watch_finding(watch, *end);
	bool is_settled = findings->ends.count == 1 && !findings->unusual.count &&
	                  !findings->ends.items[0]->is_doubtful &&
	                  findings->ends.items[0]->cause->kind != CAUSE_UNOPENED;
	bool has_breakpoints = watch->may_break &&
	                       breakpoints_choose(&watch->breakpoints, &watch->arena, findings);
	bool has_points = watch->points.count > points;

	points = watch->points.count;
	LIST_EACH (end, &findings->verdicts)
		if (watch->points.count < limit && findings->verdicts.count <= MOST_VERDICTS)
			watch_verdict(watch, *end);
	if (watch->values.count > values ||
	    (findings->verdicts.count > 1 && watch->points.count > points))
		return true;
	/* With one answer, all that is left to learn is the result of a call that it tests. */
	return is_settled ? has_points && findings->ends.items[0]->cause->supplier &&
	                            !findings->ends.items[0]->cause->op->routine->is_notrace
	                  : has_points || has_breakpoints;
}

void watch_add_probes(struct watch *watch, probe_list *probes)
{
	static const struct probe_spec checkpoints = { "checkpoints", .event = "checkpoints" };
	struct arena *arena = &watch->arena;
	struct tapline_error ignored;

	watch->first_probe = probes->count;
	if (watch->points.count == 0)
		return;
	LIST_ADD(arena, probes,
	         { &checkpoints, watch->points.items->object, PROBE_OPTIONAL,
	           .points = &watch->points });
	LIST_EACH (each, &watch->values) {
		const struct wanted_value *value = *each;
		struct probe_spec *spec = ARENA_NEW(arena, struct probe_spec);

		if (spec_parse(arena,
		               arena_format(arena, "value_%zu=0x1 value=%s", probes->count,
		                            value->expression),
		               spec, &ignored) < 0)
			*spec = (struct probe_spec){ value->expression, .event = "no_value" };
		spec->point = (struct probe_point){ POINT_ADDRESS, value->function,
			                            .offset = value->test->address,
			                            .is_file_address = true };
		LIST_ADD(arena, probes,
		         { spec, value->test->routine->callee->object, .need = PROBE_OPTIONAL });
	}
}

static void cover(struct watch *watch, const struct arming *arming,
                  const struct plan_action *report)
{
	struct watched *watched =
		watch->meanings.items[report->shapes[CODE_FIELD_INDEX]->term->number];

	if (report->site->refusal || arming->refusals[report->site->index])
		map_first_sight(&watch->chosen, (uint64_t)REFUSED,
		                (uintptr_t)watched->checkpoint.op);
	else if (watched->kind == SAW_ENTRY)
		map_put(&watch->coverage.entries, (uintptr_t)watched->entry.callee, 0, watched);
	else if (watched->kind == SAW_CHECKPOINT)
		map_put(&watch->coverage.checkpoints, (uintptr_t)watched->checkpoint.op, 0,
		        watched);
}

void watch_begin(struct watch *watch, const struct arming *arming,
                 const struct tapline_trace *trace)
{
	map_release(&watch->by_type);
	map_release(&watch->coverage.entries);
	map_release(&watch->coverage.checkpoints);
	breakpoints_begin(&watch->breakpoints, trace, &watch->coverage);
	for (size_t i = 0; watch->points.count && i <= watch->values.count; i++) {
		LIST_EACH (event, &arming->plan->probes.items[watch->first_probe + i].events) {
			map_put(&watch->by_type, (uintptr_t) & (*event)->type, i > 0,
			        i > 0 ? (void *)watch->values.items[i - 1] : watch);
			LIST_EACH (report, &(*event)->reports)
				if (i == 0)
					cover(watch, arming, *report);
		}
	}
}

const struct watched *watch_meaning(const struct watch *watch, const struct tapline_event *event)
{
	return map_get(&watch->by_type, (uintptr_t)event->type, 0)
	               ? watch->meanings.items[event->values[CODE_FIELD_INDEX]->number]
	               : NULL;
}

const struct wanted_value *watch_value(const struct watch *watch, const struct tapline_event *event)
{
	return map_get(&watch->by_type, (uintptr_t)event->type, 1);
}
