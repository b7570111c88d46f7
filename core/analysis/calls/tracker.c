/* SPDX-License-Identifier: MIT */
/*
 * Builds the trees. Each call under way is filed by its thread and its canonical frame address, and
 * each hit brings the frame in which it happened. So a hit finds its call, or is no part of a tree:
 * the order of hits alone would be fooled by interrupts, signals, fibers and longjmp. A hit in a
 * frame also shows that the calls below that frame have ended. A tail call takes over the frame of
 * its caller, and the two end together.
 */
#include <stdlib.h>
#include <string.h>

#include "analysis/calls/open-calls.h"

enum {
	MAX_CALLS_IN_TREE = 1 << 21,
	KERNEL_STACK_SIZE = 64 << 10, /* at most */
};

struct hook_hit {
	struct call_tracker *tracker;
	struct symbolizer *symbolizer;
	const struct tapline_event *event;
	const struct hook *hook;
	struct traced_thread *thread;
	uint64_t frame;
};

struct call_tracker *call_tracker_create(const struct call_tracker_options *options)
{
	struct call_tracker *tracker = heap_alloc(1, sizeof(*tracker));

	tracker->options = *options;
	return tracker;
}

static bool is_in_kernel(const struct call_tracker *tracker)
{
	return object_describe(tracker->object)->kind != TAPLINE_OBJECT_PROGRAM;
}

static bool is_blind(const struct call_tracker *tracker, const struct call *call)
{
	const struct probed_function *function = probed_function_of(tracker, call->callee);

	return function && function->is_blind;
}

static void name_call(const struct call_tracker *tracker, struct call *call, struct callee *callee)
{
	const struct probed_function *function = probed_function_of(tracker, callee);

	call->callee = callee;
	if (!function || !(function->is_inside || function->is_blind) || !call->frame)
		call->view = CALL_NOT_ENTERED;
	else
		call->view = function->is_partial ? CALL_SEEN_IN_PART : CALL_SEEN_WHOLE;
}

static void open_call(const struct hook_hit *hit, struct call *call, struct callee *callee)
{
	call->began = hit->event->record.time;
	call->cpu = hit->event->record.cpu;
	call->is_timed = true;
	name_call(hit->tracker, call, callee);
	if (call->frame)
		map_put(&call->tree->thread->calls, call->frame, 0, call);
	call->tree->thread->current = call;
}

/* The frame is 0 if it is not known. */
static struct call *add_call(const struct hook_hit *hit, struct call *parent, struct callee *callee,
                             uint64_t frame)
{
	struct call_tree *tree = parent->tree;
	struct call *earlier = call_in_frame(tree->thread, frame);
	struct call made = call_under(parent, callee);
	bool is_wanted = made.depth <= hit->tracker->options.max_depth;

	if (earlier && earlier->tree != tree)
		abandon(hit->tracker, earlier);
	parent->has_deeper_calls |= !is_wanted;
	tree->omitted += is_wanted && tree->size == MAX_CALLS_IN_TREE;
	/* A state machine can make tail calls for ever. */
	if (!parent->is_kept && frame == parent->frame && shares_frame_with_parent(parent)) {
		parent->was_entered = false;
		open_call(hit, parent, callee);
		return parent;
	}
	struct call *call = heap_alloc(1, sizeof(*call));

	*call = made;
	call->tree = tree;
	call->frame = frame;
	call->is_kept = is_wanted && tree->size < MAX_CALLS_IN_TREE;
	parent->open_child = call;
	open_call(hit, call, callee);
	tree->first_call_time = MIN(tree->first_call_time, call->began);
	if (!call->is_kept)
		return call;
	call_attach(call);
	tree->size++;
	return call;
}

static bool read_term(const struct hook_hit *hit, size_t index, uint64_t *number)
{
	const struct tapline_value *value = hit->event->values[CODE_FIELD_TERMS + index];

	*number = value->status == TAPLINE_OK ? value->number : 0;
	return value->status == TAPLINE_OK;
}

/* The call returns, and with it those that it has made by tail calls. */
static void take_result(const struct hook_hit *hit, struct call *call)
{
	struct call *last = call;

	while (last->open_child && shares_frame_with_parent(last->open_child))
		last = last->open_child;
	close_below(last, CALL_LEFT);
	for (struct call *each = last, *parent;; each = parent) {
		parent = each->parent;
		each->ended = hit->event->record.time;
		each->has_registers = read_term(hit, 0, &each->registers[0]);
		each->has_registers &= read_term(hit, 1, &each->registers[1]);
		if (each == call)
			break;
		close_call(each, CALL_RETURNED);
	}
	if (call->parent)
		close_call(call, CALL_RETURNED);
	else
		hit->thread->returning = call->tree;
}

/* The call whose code the hit is in, if it is in a tree. */
static struct call *running_call(const struct hook_hit *hit)
{
	struct call *call = call_in_frame(hit->thread, hit->frame);

	if (!call || call->callee != hit->hook->function->callee)
		return NULL;
	call->tree->is_dormant = false;
	return call;
}

/* NULL if it is a jump within the function. */
static struct callee *target_of(const struct hook_hit *hit)
{
	const struct call_instruction *instruction = hit->hook->instruction;
	struct callees *callees = hit->tracker->options.callees;
	struct tapline_record record = hit->event->record;
	uint64_t address, offset;

	if (instruction->callee)
		return instruction->callee;
	if (hit->hook->kind != HOOK_BEFORE || !read_term(hit, 1, &address))
		return instruction->may_be_switch ? NULL : callee_named(callees, "?");
	record.context = is_in_kernel(hit->tracker) ? TAPLINE_CONTEXT_KERNEL : TAPLINE_CONTEXT_USER;
	struct callee *callee =
		callee_at_run_time(callees, hit->symbolizer, &record, address, &offset);

	if (instruction->may_be_switch && (offset || strstr(callee->symbol, ".cold")))
		return NULL;
	return offset ? callee_at(callees, callee->object, callee->start + offset) : callee;
}

static struct call *add_call_of_instruction(const struct hook_hit *hit, struct call *caller,
                                            uint64_t frame)
{
	struct callee *callee = target_of(hit);

	if (!callee)
		return NULL;
	close_below(caller, CALL_LEFT);
	struct call *call = add_call(hit, caller, callee, frame);

	call->instruction = hit->hook->instruction;
	call->location = &call->instruction->location;
	call->is_awaited =
		call->instruction->is_tail_call
			? caller->is_awaited
			: call->instruction->never_returns || hook_has_armed_partner(hit->hook);
	return call;
}

static void take_before(const struct hook_hit *hit)
{
	struct call *caller = running_call(hit);
	uint64_t frame = hit->frame;

	if (!caller)
		return;
	if (!hit->hook->instruction->is_tail_call)
		read_term(hit, 0, &frame);
	add_call_of_instruction(hit, caller, frame);
}

/* The handler of an exception may begin just where a call that only throws would return to. */
static bool was_unwound(const struct hook_hit *hit, struct call *call)
{
	struct call *last = innermost_below(call);

	if (is_in_kernel(hit->tracker))
		return false;
	if (last->frame != call->frame)
		return last->is_awaited;
	callee_calls(hit->tracker->options.callees, last->callee);
	if (!last->callee->flow || last->callee->hides_calls)
		return callee_never_returns(last->callee);
	return !last->callee->has_way_out;
}

static void take_after(const struct hook_hit *hit)
{
	struct call *caller = running_call(hit);
	struct call *call = caller ? caller->open_child : NULL;

	if (!caller)
		return;
	if (!hook_has_armed_partner(hit->hook)) {
		call = add_call_of_instruction(hit, caller, 0);
		call->is_timed = false;
	}
	if (call && call->instruction == hit->hook->instruction && !was_unwound(hit, call))
		take_result(hit, call);
	close_below(caller, CALL_LEFT);
	hit->thread->current = caller;
}

/* Where a function takes no probes, only the return address tells which of its calls this was. */
static void find_call_site(const struct hook_hit *hit, struct call *call)
{
	struct tapline_record record = hit->event->record;
	uint64_t address, offset;

	if (!call->parent || !is_blind(hit->tracker, call->parent) ||
	    shares_frame_with_parent(call) || !read_term(hit, 2, &address))
		return;
	const struct callee *caller = call->parent->callee;

	record.context = TAPLINE_CONTEXT_KERNEL;
	const struct callee *part = callee_at_run_time(hit->tracker->options.callees,
	                                               hit->symbolizer, &record, address, &offset);

	LIST_EACH (instruction, &caller->calls) {
		const struct node *node = instruction->node;

		if (part->object != caller->object ||
		    node->address + node->instruction.length != part->start + offset)
			continue;
		call->instruction = instruction->callee == call->callee ? instruction : NULL;
		call->location = &instruction->location;
	}
}

static void take_return(const struct hook_hit *hit)
{
	struct call *call = call_in_frame(hit->thread, hit->frame);
	bool is_its_own = call && call->callee == hit->hook->function->callee;

	if (is_its_own)
		find_call_site(hit, call);
	for (; call && shares_frame_with_parent(call); call = call->parent)
		is_its_own |= call->parent->callee == hit->hook->function->callee;
	if (is_its_own)
		take_result(hit, call);
}

/* Counts the instructions by which a call can have made the one that begins now, and gives one. */
static size_t count_ways(const struct hook_hit *hit, const struct call *outer,
                         const struct call_instruction **way)
{
	size_t count = 0;

	LIST_EACH (instruction, &outer->callee->calls) {
		if (instruction->callee != hit->hook->function->callee ||
		    (instruction->frame_size != TAPLINE_NONE &&
		     outer->frame - hit->frame != (uint64_t)instruction->frame_size))
			continue;
		*way = instruction;
		count++;
	}
	return count;
}

/* Whether a watched function that begins now can have been called from under this call. */
static bool may_adopt(const struct hook_hit *hit, const struct call *outer)
{
	const struct call_instruction *way;

	if (outer->view == CALL_SEEN_WHOLE && !is_blind(hit->tracker, outer))
		return false;
	if (!is_in_kernel(hit->tracker))
		return hit->frame <= outer->frame && !callee_never_returns(outer->callee) &&
		       strcmp(outer->callee->name, "swapcontext") != 0;
	return outer->frame - hit->frame < KERNEL_STACK_SIZE &&
	       (hit->hook->function->is_outermost ||
	        (is_blind(hit->tracker, outer) && count_ways(hit, outer, &way) > 0));
}

static struct traced_thread *thread_of(const struct call_tracker *tracker, int32_t tid)
{
	return map_get(&tracker->threads, (uint64_t)tid, 0);
}

static struct call_tree *add_tree(struct call_tracker *tracker, const struct tapline_record *record)
{
	struct traced_thread *thread = thread_of(tracker, record->tid);
	struct call_tree *tree = heap_alloc(1, sizeof(*tree));

	if (!thread) {
		thread = heap_alloc(1, sizeof(*thread));
		thread->tid = record->tid;
		map_put(&tracker->threads, (uint64_t)thread->tid, 0, thread);
	}
	*tree = (struct call_tree){ .thread = thread,
		                    .older = thread->trees,
		                    .record = *record,
		                    .first_call_time = UINT64_MAX };
	if (tree->older)
		tree->older->newer = tree;
	return thread->trees = tree;
}

static void begin_tree(const struct hook_hit *hit)
{
	struct call_tree *tree = add_tree(hit->tracker, &hit->event->record);

	tree->outermost = (struct call){ .location = hit->event->location,
		                         .tree = tree,
		                         .frame = hit->frame,
		                         .was_entered = true,
		                         .is_kept = true,
		                         .is_awaited = true };
	snprintf(tree->comm, sizeof(tree->comm), "%s",
	         symbolizer_comm(hit->symbolizer, &hit->event->record));
	open_call(hit, &tree->outermost, hit->hook->function->callee);
}

/* A child process is inside the same calls as its parent. */
static void inherit_tree(struct call_tracker *tracker, const struct call_tree *original,
                         const struct tapline_record *fork)
{
	struct call_tree *tree = add_tree(tracker, fork);
	struct call *parent = NULL;

	tree->record.kind = original->record.kind;
	tree->record.context = original->record.context;
	memcpy(tree->comm, original->comm, sizeof(tree->comm));
	tree->first_call_time = original->first_call_time;
	tree->is_inherited = tree->is_dormant = true;
	for (const struct call *each = &original->outermost; each; each = each->open_child) {
		struct call *call = parent ? heap_alloc(1, sizeof(*call)) : &tree->outermost;

		*call = *each;
		call->parent = parent;
		call->first_child = call->last_child = call->next = call->open_child = NULL;
		call->tree = tree;
		if (parent)
			parent->open_child = call;
		if (parent && call->is_kept)
			parent->first_child = parent->last_child = call;
		if (call->frame)
			map_put(&tree->thread->calls, call->frame, 0, call);
		parent = tree->thread->current = call;
	}
}

/* A call begins in a frame, so those further down the same stack are over. */
static void end_calls_below(const struct hook_hit *hit)
{
	struct call *call = hit->thread->current;
	struct call *passed = NULL;

	for (; call && call->frame < hit->frame; call = call->parent)
		passed = call;
	/* Above a whole tree, it may as well be another stack. */
	if (passed && !call)
		hit->thread->current = NULL;
	else if (passed && !is_in_kernel(hit->tracker))
		close_below(call, CALL_LEFT);
}

static void adopt(const struct hook_hit *hit, struct call *outer)
{
	const struct call_instruction *way = NULL;
	size_t ways = is_blind(hit->tracker, outer) ? count_ways(hit, outer, &way) : 0;
	struct call *call = add_call(hit, outer, hit->hook->function->callee, hit->frame);

	call->instruction = way;
	call->location = ways == 1 ? &way->location : hit->event->location;
	call->was_entered = call->is_awaited = true;
}

static void take_entry(const struct hook_hit *hit)
{
	const struct probed_function *function = hit->hook->function;
	struct call *call = call_in_frame(hit->thread, hit->frame);

	if (call && !call->was_entered && !call->open_child &&
	    (call->callee == function->callee || strcmp(call->callee->name, "?") == 0)) {
		name_call(hit->tracker, call, function->callee);
		call->was_entered = true;
		hit->thread->current = call;
		return;
	}
	/* Unless that call has come here by a tail call that has no probe. */
	if (call && (call->open_child || call->callee == function->callee ||
	             !function->is_watched || !may_adopt(hit, call))) {
		if (is_in_kernel(hit->tracker) && call->callee != function->callee &&
		    !function->is_outermost)
			return;
		abandon(hit->tracker, call);
		call = NULL;
	}
	if (hit->thread && !call) {
		if (!is_in_kernel(hit->tracker))
			end_calls_below(hit);
		call = hit->thread->current;
	}
	if (call && !call->open_child && function->is_watched && may_adopt(hit, call))
		adopt(hit, call);
	else if (function->is_outermost && !call_in_frame(hit->thread, hit->frame))
		begin_tree(hit);
}

static void end_trees(struct call_tracker *tracker, struct traced_thread *thread, enum call_end end)
{
	struct call_tree *oldest = thread->trees;

	while (oldest && oldest->older)
		oldest = oldest->older;
	for (struct call_tree *next; oldest; oldest = next) {
		next = oldest->newer;
		hand_over(tracker, oldest, NULL, end);
	}
}

static void free_thread(struct traced_thread *thread)
{
	map_release(&thread->calls);
	free(thread);
}

static void drop_if_idle(struct call_tracker *tracker, struct traced_thread *thread)
{
	if (thread && !thread->trees)
		free_thread(map_remove(&tracker->threads, (uint64_t)thread->tid, 0));
}

bool call_tracker_is_outermost(struct call_tracker *tracker, const struct tapline_event *event)
{
	const struct traced_thread *thread = thread_of(tracker, event->record.tid);
	const struct call_tree *tree = thread ? thread->returning : NULL;
	const struct tapline_value *duration = event->values[event->type->field_count - 1];
	uint64_t began = event->record.time - duration->number;

	/* One return also ends the calls that tail calls have led back to the function. */
	return tree && tree->outermost.ended == event->record.time &&
	       (duration->status != TAPLINE_OK || began == tree->outermost.began ||
	        began < tree->first_call_time);
}

void call_tracker_take(struct call_tracker *tracker, struct symbolizer *symbolizer,
                       const struct tapline_event *event, bool is_chosen)
{
	static void (*const takers[])(const struct hook_hit *) = { [HOOK_ENTRY] = take_entry,
		                                                   [HOOK_BEFORE] = take_before,
		                                                   [HOOK_AFTER] = take_after,
		                                                   [HOOK_RETURN] = take_return };
	struct traced_thread *thread = thread_of(tracker, event->record.tid);

	if (event->type == tracker->hook_type) {
		const struct tapline_value *frame = event->values[CODE_FIELD_FRAME];
		const struct hook *hook =
			&tracker->hooks.items[event->values[CODE_FIELD_INDEX]->number];

		if (hook->is_armed && frame->status == TAPLINE_OK &&
		    event->record.time >= tracker->trusted_from)
			takers[hook->kind](&(struct hook_hit){ tracker, symbolizer, event, hook,
			                                       thread, frame->number });
	} else if (event->type == tracker->call_type && call_tracker_is_outermost(tracker, event)) {
		thread->returning->is_chosen = is_chosen;
		hand_over(tracker, thread->returning, event, CALL_RETURNED);
	}
	drop_if_idle(tracker, thread);
}

static void end_all(struct call_tracker *tracker, enum call_end end)
{
	MAP_EACH (entry, &tracker->threads) {
		end_trees(tracker, entry->value, end);
		free_thread(entry->value);
	}
	map_release(&tracker->threads);
}

void call_tracker_note(struct call_tracker *tracker, const struct tapline_record *record)
{
	struct traced_thread *thread = thread_of(tracker, record->tid);

	/* Any call may have ended unseen, and another begun in its frame. */
	if (record->kind == TAPLINE_RECORD_LOST) {
		end_all(tracker, CALL_END_LOST);
		tracker->trusted_from =
			MAX(tracker->trusted_from, ((const struct tapline_lost *)record)->until);
	} else if (record->kind == TAPLINE_RECORD_FORK) {
		const struct tapline_fork *fork = (const struct tapline_fork *)record;
		const struct traced_thread *parent = thread_of(tracker, fork->parent_tid);

		if (!thread && parent && parent->current && fork->parent_pid != record->pid &&
		    !is_in_kernel(tracker))
			inherit_tree(tracker, parent->current->tree, record);
	} else if (thread && (record->kind == TAPLINE_RECORD_EXIT ||
	                      (record->kind == TAPLINE_RECORD_COMM && !is_in_kernel(tracker) &&
	                       ((const struct tapline_comm *)record)->exec))) {
		end_trees(tracker, thread, CALL_LEFT);
		drop_if_idle(tracker, thread);
	}
}

void call_tracker_end(struct call_tracker *tracker)
{
	end_all(tracker, CALL_UNFINISHED);
}

void call_tracker_destroy(struct call_tracker *tracker)
{
	if (!tracker)
		return;
	tracker->options.handle = NULL;
	call_tracker_end(tracker);
	map_release(&tracker->functions_by_callee);
	arena_release(&tracker->arena);
	free(tracker);
}
