/* SPDX-License-Identifier: MIT */
#include "analysis/calls/open-calls.h"

#include <stdlib.h>

struct call *call_in_frame(const struct traced_thread *thread, uint64_t frame)
{
	return thread && frame ? map_get(&thread->calls, frame, 0) : NULL;
}

bool shares_frame_with_parent(const struct call *call)
{
	return call->parent && call->frame && call->parent->frame == call->frame;
}

/* Takes the innermost call under way out of its frame. */
static void end_call(struct call *call, enum call_end end)
{
	struct traced_thread *thread = call->tree->thread;

	call->end = end == CALL_LEFT && !call->is_awaited ? CALL_END_UNSEEN : end;
	if (shares_frame_with_parent(call))
		map_put(&thread->calls, call->frame, 0, call->parent);
	else if (call_in_frame(thread, call->frame) == call)
		map_remove(&thread->calls, call->frame, 0);
	if (thread->current == call)
		thread->current = call->parent;
}

void close_call(struct call *call, enum call_end end)
{
	end_call(call, end);
	call->parent->open_child = NULL;
	if (!call->is_kept)
		free(call);
}

struct call *innermost_below(struct call *call)
{
	while (call->open_child)
		call = call->open_child;
	return call;
}

void close_below(struct call *outer, enum call_end end)
{
	for (struct call *call = innermost_below(outer), *parent; call != outer; call = parent) {
		parent = call->parent;
		close_call(call, end);
	}
}

static void free_below(struct call *outermost)
{
	for (struct call *call = outermost->first_child; call && call != outermost;) {
		struct call *done = call;

		if (done->first_child) {
			call = done->first_child;
			done->first_child = NULL;
			continue;
		}
		call = done->next ? done->next : done->parent;
		free(done);
	}
}

void hand_over(struct call_tracker *tracker, struct call_tree *tree,
               const struct tapline_event *event, enum call_end end)
{
	struct tapline_event unseen = { tree->record, tree->comm, .type = tracker->call_type,
		                        .values = tracker->unseen_values,
		                        .location = tree->outermost.location };

	close_below(&tree->outermost, end);
	end_call(&tree->outermost, end);
	*(tree->newer ? &tree->newer->older : &tree->thread->trees) = tree->older;
	if (tree->older)
		tree->older->newer = tree->newer;
	if (tree->thread->returning == tree)
		tree->thread->returning = NULL;
	tree->event = event ? event : &unseen;
	if (tracker->options.handle && (event || !tree->is_dormant))
		tracker->options.handle(tracker->options.context, tree);
	free_below(&tree->outermost);
	free(tree);
}

void abandon(struct call_tracker *tracker, struct call *call)
{
	while (shares_frame_with_parent(call))
		call = call->parent;
	if (call->parent)
		close_below(call->parent, CALL_LEFT);
	else
		hand_over(tracker, call->tree, NULL, CALL_LEFT);
}
