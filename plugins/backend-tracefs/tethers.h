/* SPDX-License-Identifier: MIT */
/*
 * Keeps uprobes in the descendants of a traced process. When the kernel switches between two tasks
 * that inherited the same events, it swaps their sets to save work. A task that then exits takes
 * the other's events with it, and the kernel removes the survivor's probes without a word.
 *
 * From Linux 6.12 the swap can be forbidden. Before that, each process gets a tether as it is born:
 * an event of its own, which ends the swapping and puts its probes back.
 */
#ifndef TRACEFS_TETHERS_H
#define TRACEFS_TETHERS_H

#include "backend-tracefs/streams.h"

/* A zeroed one has none. */
struct tethers {
	struct tether *items;
	uint32_t count;
};

bool tethers_are_needed(const struct streams *streams);
/* These three need `streams->attaching`. The first does nothing where tethers are not needed. */
void tethers_tie(struct tethers *tethers, const struct streams *streams, int32_t pid);
void tethers_untie(struct tethers *tethers, int32_t pid);
/* Closes those that would keep this event's probes in place. */
void tethers_drop(struct tethers *tethers, uint32_t trace_id);
void tethers_release(struct tethers *tethers);

#endif
