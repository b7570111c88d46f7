/* SPDX-License-Identifier: MIT */
/*
 * Handlers: programs that a backend has the kernel run at a probe, before the event writes its own
 * sample. One can read the values in the event's place, and can drop the hit.
 *
 * A handler writes a record of its own to the ring, and the event's sample follows only if that
 * fitted. So ids, times and stacks come the same way with and without one, and so does the scope.
 */
#ifndef TRACEFS_HANDLERS_H
#define TRACEFS_HANDLERS_H

#include <tapline/record.h>

#define LEFT_TO_EVENT (-1)
/* No event has this id. */
#define EVERY_EVENT 0

/* How the record of a handler starts. */
struct handler_record {
	uint32_t site;
	uint32_t tid; /* the global one */
};

struct handling {
	uint32_t group;         /* sites of one group have the same handler; 0: this one has none */
	const int32_t *results; /* for each capture: LEFT_TO_EVENT, or else the handler reads it */
	bool needs_paging;      /* the event must fault in the pages that the handler reads */
};

/* Those that return an int give 0 or an errno value. The first four may come from any thread. */
struct handlers {
	const struct handling
		*sites; /* one for each of the request's; NULL if none has a handler */
	uint32_t site_count;
	int32_t idle_pid; /* of a process that hits no probe, or 0; the engine sets it */

	int (*attach)(struct handlers *handlers, uint32_t group, uint32_t trace_id);
	void (*detach)(struct handlers *handlers, uint32_t trace_id);
	/* Gives the perf event that the handlers on this CPU write to. */
	int (*connect)(struct handlers *handlers, int32_t cpu, int descriptor);
	/* The command has begun. */
	void (*note_exec)(struct handlers *handlers);
	/* Fills in the captures that the handler has read. `record` is NULL if it is missing. */
	void (*decode)(struct handlers *handlers, const unsigned char *record, uint32_t length,
	               bool module_has_moved, struct tapline_sample *sample,
	               struct tapline_captured *captured);
};

#endif
