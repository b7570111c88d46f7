/* SPDX-License-Identifier: MIT */
/* Keeps the readers of pipes, sockets and terminals from holding up a trace. */
#ifndef RUN_RELAYS_H
#define RUN_RELAYS_H

#include "base/memory.h"

struct relay;

/* Set the first member and zero the rest. */
struct relays {
	int wake_signal; /* its handler does nothing, and restarts system calls */
	struct relay *first;
};

/*
 * From now on, the calling thread is never blocked for long in a write to this descriptor's file.
 * `*watched` becomes a descriptor to poll for the reader's hang-up, until relays_end(); or -1 for
 * a file that has no reader to wait for.
 */
int relays_add(struct relays *relays, int descriptor, int *watched, struct tapline_error *error);
/* The most bytes that any reader has yet to be given. */
uint64_t relays_backlog(const struct relays *relays);
/* Holds back all that is written from now on. Call it before closing any of the descriptors. */
void relays_divert(struct relays *relays);
/* Once nothing more is written: waits a moment, and returns whether the readers have it all. */
bool relays_end(struct relays *relays);
/* Drops what is left. Later writes to a standard stream that had some left are dropped too. */
void relays_release(struct relays *relays);

#endif
