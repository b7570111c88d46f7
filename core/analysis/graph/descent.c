/* SPDX-License-Identifier: MIT */
/*
 * Nearly any kernel function can reach thousands of others, and each site takes milliseconds to
 * arm. So this is a search for the nearest functions in the static call graph, until the sites run
 * out. A step is the longer, the less likely the callee is to do the caller's real work.
 */
#include "analysis/graph/descent.h"

#include <string.h>

#include "base/text.h"
#include "object/imports.h"

#define PLUMBING                                                                                   \
	"arch/*|lib/*|kernel/locking/*|kernel/rcu/*|kernel/sched/*|kernel/printk/*|kernel/time/*|" \
	"kernel/trace/*|kernel/events/*|kernel/audit*|kernel/panic.c|kernel/softirq.c|"            \
	"kernel/workqueue.c|kernel/smp.c|mm/sl?b*|mm/page_alloc.c|mm/memcontrol.c|mm/percpu.c|"    \
	"mm/vmalloc.c|mm/usercopy.c|fs/notify/*"
/* Functions of the C library that call a pointer which they are given. */
#define CALLERS_BACK                                                                               \
	"qsort|qsort_r|bsearch|lfind|lsearch|tsearch|tfind|tdelete|twalk*|ftw*|nftw*|scandir*|"    \
	"pthread_once|call_once|dl_iterate_phdr|raise|kill"

enum {
	STEP = 10,
	VOID_STEP = 30,
	COLD_STEP = 60,
	PLUMBING_STEP = 1000,
	MAX_FUNCTIONS_TO_SEARCH = 3000, /* for the targets of pointers */
};

struct candidate {
	struct callee *callee;
	struct callee *caller; /* NULL if it was asked for */
	uint32_t depth, distance;
	bool is_waiting, is_weighed, is_chosen;
};

void descent_release(struct descent *descent)
{
	map_release(&descent->candidates);
	arena_release(&descent->arena);
}

static void offer(struct descent *descent, struct callee *callee, struct callee *caller,
                  uint32_t depth, uint32_t distance)
{
	struct candidate *known = map_get(&descent->candidates, (uintptr_t)callee, 0);

	if (!callee->object || depth >= descent->max_depth)
		return;
	if (!known) {
		known = ARENA_NEW(&descent->arena, struct candidate);
		*known = (struct candidate){ callee, .depth = UINT32_MAX, .distance = UINT32_MAX };
		map_put(&descent->candidates, (uintptr_t)callee, 0, known);
	}
	/* At a lesser depth, more of what it calls is wanted. */
	if (depth >= known->depth && known->is_chosen)
		return;
	if (!caller || (distance < known->distance && !known->is_weighed)) {
		known->distance = distance;
		known->caller = caller;
	}
	known->depth = MIN(known->depth, depth);
	if (!known->is_waiting)
		LIST_ADD(&descent->arena, &descent->waiting, known);
	known->is_waiting = true;
}

static struct candidate *take_nearest(struct descent *descent)
{
	struct candidate **nearest = descent->waiting.items;

	LIST_EACH (each, &descent->waiting)
		if ((*each)->distance < (*nearest)->distance)
			nearest = each;
	struct candidate *taken = *nearest;

	*nearest = descent->waiting.items[--descent->waiting.count];
	taken->is_waiting = false;
	return taken;
}

bool is_plumbing(struct callees *callees, struct callee *callee)
{
	struct function *function = callee_function(callees, callee);
	const char *file = function ? dwarf_diename(&function->unit->die) : NULL;
	const char *in_tree = file;

	/* The kernel may have been built in another folder. */
	for (; in_tree && (*in_tree == '/' || *in_tree == '.'); in_tree = strchr(in_tree + 1, '/'))
		if (text_matches_any(PLUMBING, in_tree + 1))
			return true;
	return !file || text_matches_any(PLUMBING, file);
}

/* What can be told only from the callee's debuginfo, which takes time to read. */
static uint32_t extra_distance(struct descent *descent, const struct candidate *candidate)
{
	struct callee *callee = candidate->callee;

	if (!candidate->caller || callee_is_in_program(callee))
		return 0;
	if (is_plumbing(descent->callees, callee) &&
	    !is_plumbing(descent->callees, candidate->caller))
		return PLUMBING_STEP;
	const struct type *result = callee_result(descent->callees, callee);

	return result && result->kind != TYPE_VOID ? 0 : VOID_STEP;
}

struct function_search {
	struct descent *descent;
	struct object *object;
	callee_list found;
};

static bool add_function(void *context, const struct symbol *symbol)
{
	struct function_search *search = context;

	if (symbol->kind == SYMBOL_FUNCTION && symbol->size && !strstr(symbol->name, ".cold") &&
	    !text_matches_any("main|_start", symbol->name))
		LIST_ADD(&search->descent->arena, &search->found,
		         callee_at(search->descent->callees, search->object, symbol->address));
	return search->found.count <= MAX_FUNCTIONS_TO_SEARCH;
}

/* The functions of a program whose address may be taken. None if it has too many to search. */
static callee_list find_pointer_targets(struct descent *descent, struct object *object)
{
	struct function_search search = { descent, .object = object };
	callee_list targets = { 0 };
	struct map called = { 0 };
	struct map taken = { 0 };

	object_each_symbol(object, add_function, &search);
	if (search.found.count > MAX_FUNCTIONS_TO_SEARCH)
		return targets;
	LIST_EACH (function, &search.found) {
		LIST_EACH (call, callee_calls(descent->callees, *function))
			if (call->callee != *function)
				map_first_sight(&called, (uintptr_t)call->callee, 0);
		if ((*function)->flow)
			LIST_EACH (node, &(*function)->flow->nodes)
				map_first_sight(&taken, node->instruction.data_address, 0);
	}
	LIST_EACH (function, &search.found)
		if (!map_get(&called, (uintptr_t)*function, 0) ||
		    map_get(&taken, (*function)->start, 0) ||
		    object_may_hold_address(object, (*function)->start))
			LIST_ADD(&descent->arena, &targets, *function);
	map_release(&called);
	map_release(&taken);
	return targets;
}

static void offer_pointer_targets(struct descent *descent, const struct candidate *from,
                                  bool are_callbacks)
{
	bool *is_done = are_callbacks ? &descent->has_callbacks : &descent->has_pointer_targets;
	uint32_t depth = from->depth + 1 + are_callbacks;

	if (*is_done || depth > descent->max_depth - !are_callbacks)
		return;
	callee_list targets = find_pointer_targets(descent, from->callee->object);

	*is_done = true;
	LIST_EACH (target, &targets) {
		if (are_callbacks)
			call_tracker_watch(descent->tracker, *target);
		/* Another call through a pointer may be less deep than this one. */
		offer(descent, *target, from->callee, MIN(depth, 1U), from->distance + COLD_STEP);
	}
}

static void offer_callees(struct descent *descent, const struct candidate *from)
{
	LIST_EACH (call, callee_calls(descent->callees, from->callee)) {
		bool is_own_part = call->callee && call->callee->is_split_part &&
		                   strcmp(call->callee->name, from->callee->name) == 0;
		bool is_cold = call->never_returns || strstr(call->location.text, ".cold+");

		if (call->callee)
			offer(descent, call->callee, from->callee, from->depth + !is_own_part,
			      from->distance + (is_cold ? COLD_STEP : STEP));
		if (callee_is_in_program(from->callee) && !call->may_be_switch &&
		    (!call->callee || (call->callee->importer &&
		                       text_matches_any(CALLERS_BACK, call->callee->name))))
			offer_pointer_targets(descent, from, call->callee != NULL);
	}
}

void descent_go(struct descent *descent, const callee_list *functions, uint32_t depth,
                size_t budget)
{
	size_t first = descent->sites;

	LIST_EACH (function, functions)
		offer(descent, *function, NULL, depth, 0);
	while (descent->waiting.count > 0 && !report_interrupted(descent->reporter)) {
		struct candidate *next = take_nearest(descent);
		bool is_needed = next->is_chosen || !next->caller;

		if (!is_needed && descent->sites - first >= budget) {
			descent->left_out++;
			continue;
		}
		uint32_t extra = is_needed || next->is_weighed ? 0 : extra_distance(descent, next);

		next->is_weighed = true;
		next->distance += extra;
		if (next->distance >= PLUMBING_STEP && !descent->takes_plumbing)
			continue;
		if (extra) {
			offer(descent, next->callee, next->caller, next->depth, next->distance);
			continue;
		}
		if (!next->is_chosen)
			descent->sites += call_tracker_cost(descent->tracker, next->callee);
		next->is_chosen = true;
		call_tracker_look_inside(descent->tracker, next->callee);
		offer_callees(descent, next);
		report_progress(descent->reporter, "finding calls",
		                MIN(descent->sites - first, budget), budget);
	}
}
