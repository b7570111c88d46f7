/* SPDX-License-Identifier: MIT */
#include "backend-tracefs/tethers.h"

#include <stdlib.h>
#include <unistd.h>

struct tether {
	int32_t pid;
	uint32_t trace_id;
	int descriptor;
};

bool tethers_are_needed(const struct streams *streams)
{
	if (streams->forbids_swaps || streams->request->scope == TAPLINE_SCOPE_ALL)
		return false;
	for (uint32_t i = 0; i < streams->source_count; i++)
		if (streams->sources[i].in_program)
			return true;
	return false;
}

/* A process that has gone already needs none. */
void tethers_tie(struct tethers *tethers, const struct streams *streams, int32_t pid)
{
	for (uint32_t i = 0; tethers_are_needed(streams) && i < streams->binding_count; i++) {
		const struct binding *binding = &streams->bindings[i];
		struct tether tether = { pid, binding->trace_id, -1 };

		if (binding->program && !binding->is_dropped && pid > 0)
			tether.descriptor = streams_open_idle(tether.trace_id, pid);
		if (tether.descriptor >= 0 && !APPEND(tethers->items, tethers->count, tether))
			close(tether.descriptor);
	}
}

static void cut(struct tethers *tethers, int32_t pid, uint32_t trace_id)
{
	for (uint32_t i = tethers->count; i-- > 0;) {
		if (tethers->items[i].pid == pid || tethers->items[i].trace_id == trace_id) {
			close(tethers->items[i].descriptor);
			tethers->items[i] = tethers->items[--tethers->count];
		}
	}
}

void tethers_untie(struct tethers *tethers, int32_t pid)
{
	cut(tethers, pid, 0);
}

void tethers_drop(struct tethers *tethers, uint32_t trace_id)
{
	cut(tethers, 0, trace_id);
}

void tethers_release(struct tethers *tethers)
{
	for (uint32_t i = 0; i < tethers->count; i++)
		close(tethers->items[i].descriptor);
	free(tethers->items);
}
