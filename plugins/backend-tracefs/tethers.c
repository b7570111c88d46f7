/* SPDX-License-Identifier: MIT */
#include "backend-tracefs/tethers.h"

#include <stdlib.h>
#include <unistd.h>

struct tether {
	int32_t pid;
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
static void tie(struct tethers *tethers, const struct streams *streams, int32_t pid)
{
	for (uint32_t i = 0; i < streams->source_count; i++) {
		const struct source *source = &streams->sources[i];
		int descriptor = source->in_program ? streams_open_idle(source->trace_id, pid) : -1;

		if (descriptor >= 0 &&
		    !APPEND(tethers->items, tethers->count, (struct tether){ pid, descriptor }))
			close(descriptor);
	}
}

static void untie(struct tethers *tethers, int32_t pid)
{
	for (uint32_t i = tethers->count; i-- > 0;) {
		if (tethers->items[i].pid == pid) {
			close(tethers->items[i].descriptor);
			tethers->items[i] = tethers->items[--tethers->count];
		}
	}
}

void tethers_begin(struct tethers *tethers, const struct streams *streams)
{
	for (uint32_t i = 0; tethers_are_needed(streams) && i < streams->request->pid_count; i++)
		tie(tethers, streams, streams->request->pids[i]);
}

void tethers_note(struct tethers *tethers, const struct streams *streams,
                  const struct tapline_record *record)
{
	if (record->pid != record->tid || record->pid <= 0)
		return;
	if (record->kind == TAPLINE_RECORD_FORK && streams->is_running &&
	    tethers_are_needed(streams))
		tie(tethers, streams, record->pid);
	else if (record->kind == TAPLINE_RECORD_EXIT)
		untie(tethers, record->pid);
}

void tethers_release(struct tethers *tethers)
{
	for (uint32_t i = 0; i < tethers->count; i++)
		close(tethers->items[i].descriptor);
	free(tethers->items);
}
