/* SPDX-License-Identifier: MIT */
#include "common/tracefs/swap-guards.h"

#include <stdlib.h>
#include <unistd.h>

struct swap_guard {
	int32_t pid;
	uint32_t trace_id;
	int descriptor;
};

bool swap_guards_are_needed(const struct streams *streams)
{
	if (streams->forbids_swaps || streams->request->scope == TAPLINE_SCOPE_ALL)
		return false;
	for (uint32_t i = 0; i < streams->source_count; i++)
		if (streams->sources[i].in_program)
			return true;
	return false;
}

/* A process that has gone already needs none. */
void swap_guards_add(struct swap_guards *guards, const struct streams *streams, int32_t pid)
{
	for (uint32_t i = 0; swap_guards_are_needed(streams) && i < streams->binding_count; i++) {
		const struct binding *binding = &streams->bindings[i];
		struct swap_guard guard = { pid, binding->trace_id, -1 };

		if (binding->program && !binding->is_dropped && pid > 0)
			guard.descriptor = streams_open_idle(guard.trace_id, pid);
		if (guard.descriptor >= 0 && !APPEND(guards->items, guards->count, guard))
			close(guard.descriptor);
	}
}

static void cut(struct swap_guards *guards, int32_t pid, uint32_t trace_id)
{
	for (uint32_t i = guards->count; i-- > 0;) {
		if (guards->items[i].pid == pid || guards->items[i].trace_id == trace_id) {
			close(guards->items[i].descriptor);
			guards->items[i] = guards->items[--guards->count];
		}
	}
}

void swap_guards_remove(struct swap_guards *guards, int32_t pid)
{
	cut(guards, pid, 0);
}

void swap_guards_drop(struct swap_guards *guards, uint32_t trace_id)
{
	cut(guards, 0, trace_id);
}

void swap_guards_release(struct swap_guards *guards)
{
	for (uint32_t i = 0; i < guards->count; i++)
		close(guards->items[i].descriptor);
	free(guards->items);
}
