/* SPDX-License-Identifier: MIT */
#include "analysis/origin/breakpoints.h"

#include <inttypes.h>

#include "base/text.h"
#include "object/run-time.h"

#define GROUP "breakpoint"

static bool has_op(const op_list *ops, const struct op *op)
{
	LIST_EACH (each, ops)
		if (*each == op)
			return true;
	return false;
}

static int by_address(const void *a, const void *b)
{
	return COMPARE((*(struct op *const *)a)->address, (*(struct op *const *)b)->address);
}

/* Where a hit shows whether the error came this way; NULL if a probe can do that. */
static struct op *telling_op(const struct cause *cause)
{
	if (!cause->op || !cause->op->routine->is_notrace || cause->kind == CAUSE_ARGUMENT)
		return NULL;
	return cause->kind == CAUSE_TEST || !cause->op->next ? cause->op : cause->op->next;
}

/* A test says more than a load or a call that might have given any number. */
static op_list list_suspects(struct arena *arena, const struct findings *findings, bool only_tests)
{
	op_list ops = { 0 };

	for (int is_unusual = 0; is_unusual <= 1; is_unusual++) {
		LIST_EACH (end, is_unusual ? &findings->unusual : &findings->ends) {
			struct op *op = telling_op((*end)->cause);

			if (op && !has_op(&ops, op) &&
			    (!only_tests || (*end)->cause->kind == CAUSE_TEST))
				LIST_ADD(arena, &ops, op);
		}
	}
	LIST_SORT(&ops, by_address);
	return ops;
}

static op_list narrow(struct arena *arena, op_list ops, const op_list *earlier)
{
	op_list both = { 0 };

	LIST_EACH (op, &ops)
		if (has_op(earlier, *op))
			LIST_ADD(arena, &both, *op);
	return both.count ? both : ops;
}

static bool was_watched(const struct breakpoints *breakpoints, const struct op *op)
{
	for (size_t i = 0; i < breakpoints->count; i++)
		if (breakpoints->items[i].checkpoint.op == op)
			return true;
	return false;
}

bool breakpoints_choose(struct breakpoints *breakpoints, struct arena *arena,
                        const struct findings *findings)
{
	const struct breakpoints last = *breakpoints;
	op_list ops = narrow(arena, list_suspects(arena, findings, false), &last.suspects);
	bool has_news = false;

	*breakpoints = (struct breakpoints){ ops, .are_refused = last.are_refused };
	if (ops.count > MOST_BREAKPOINTS) {
		op_list tests = narrow(arena, list_suspects(arena, findings, true), &ops);

		ops = tests.count ? tests : ops;
	}
	for (size_t i = 0; !last.are_refused && i < MIN(ops.count, (size_t)MOST_BREAKPOINTS); i++) {
		struct op *op = ops.items[ops.count <= MOST_BREAKPOINTS
		                                  ? i
		                                  : (i + 1) * ops.count / (MOST_BREAKPOINTS + 1)];
		struct tapline_place place;
		struct tapline_error ignored;

		if (object_place(op->routine->callee->object, op->address, &place, &ignored) < 0 ||
		    !place.run_time_address)
			continue;
		breakpoints->items[breakpoints->count++] = (struct planned_breakpoint){
			checkpoint_at(op),
			.event = arena_format(arena, GROUP ":%#" PRIx64, place.run_time_address)
		};
		has_news |= !was_watched(&last, op);
	}
	return has_news;
}

void breakpoints_begin(struct breakpoints *breakpoints, const struct tapline_trace *trace,
                       struct coverage *coverage)
{
	breakpoints->are_refused |= breakpoints->count > 0;
	for (size_t i = 0; i < breakpoints->count; i++) {
		struct planned_breakpoint *own = &breakpoints->items[i];

		own->type = NULL;
		for (uint32_t j = 0; j < trace->type_count; j++)
			if (text_equal(trace->types[j]->group, GROUP) &&
			    text_equal(trace->types[j]->name, own->event + sizeof(GROUP)))
				own->type = trace->types[j];
		if (own->type)
			map_put(&coverage->checkpoints, (uintptr_t)own->checkpoint.op, 0, own);
		breakpoints->are_refused &= !own->type;
	}
}

bool breakpoints_observe(const struct breakpoints *breakpoints, const struct tapline_event *event,
                         struct observation *seen)
{
	for (size_t i = 0; i < breakpoints->count; i++) {
		const struct checkpoint *checkpoint = &breakpoints->items[i].checkpoint;

		if (breakpoints->items[i].type != event->type)
			continue;
		*seen = (struct observation){ event->record.time, SAW_CHECKPOINT,
			                      .checkpoint = checkpoint };
		for (unsigned j = 0; j < READ_COUNT; j++) {
			uint32_t field = (uint32_t)checkpoint->registers[j];

			if (field >= event->type->field_count ||
			    event->values[field]->status != TAPLINE_OK)
				continue;
			seen->known |= 1U << j;
			seen->numbers[j] = event->values[field]->number;
		}
		return true;
	}
	return false;
}
