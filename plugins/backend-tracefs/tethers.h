/* SPDX-License-Identifier: MIT */
/*
 * Keeps uprobes in the descendants of a traced process. When the kernel switches between two tasks
 * that inherited the same events, it swaps their sets to save work. A task that then exits takes
 * the other's events with it, and the kernel removes the survivor's probes without a word.
 *
 * From Linux 6.12 the swap can be forbidden. Before that, each process gets a tether as soon as we
 * hear of it: an event of its own, which ends the swapping and puts its probes back.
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
/* Tethers the request's own processes, if need be. */
void tethers_begin(struct tethers *tethers, const struct streams *streams);
/* Takes each side record. */
void tethers_note(struct tethers *tethers, const struct streams *streams,
                  const struct tapline_record *record);
void tethers_release(struct tethers *tethers);

#endif
