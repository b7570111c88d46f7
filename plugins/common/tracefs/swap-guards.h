/* SPDX-License-Identifier: MIT */
/*
 * Keeps uprobes in the descendants of a traced process. When the kernel switches between two tasks
 * that inherited the same events, it swaps their sets to save work. A task that then exits takes
 * the other's events with it, and the kernel removes the survivor's probes without a word.
 *
 * From Linux 6.12 the swap can be forbidden. Before that, each process gets a swap guard as it is
 * born: an event of its own, which ends the swapping and puts its probes back.
 */
#ifndef TRACEFS_SWAP_GUARDS_H
#define TRACEFS_SWAP_GUARDS_H

#include "common/tracefs/streams.h"

/* A zeroed one has none. */
struct swap_guards {
	struct swap_guard *items;
	uint32_t count;
};

bool swap_guards_are_needed(const struct streams *streams);
/* These three need `streams->attaching`. The first does nothing where swap guards are not needed.
 */
void swap_guards_add(struct swap_guards *guards, const struct streams *streams, int32_t pid);
void swap_guards_remove(struct swap_guards *guards, int32_t pid);
/* Closes those that would keep this event's probes in place. */
void swap_guards_drop(struct swap_guards *guards, uint32_t trace_id);
void swap_guards_release(struct swap_guards *guards);

#endif
