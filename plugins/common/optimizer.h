/* SPDX-License-Identifier: MIT */
/*
 * An optimised kprobe runs from a buffer that has no unwind table, and with interrupts on. If an
 * interrupt comes just there, and hits a probe that takes a call chain, the 32-bit ARM kernel logs
 * "unwind: Index not found". That takes longer than a tick, so the next interrupt finds the same
 * buffer, and so on for ever. No one probe can opt out of being optimised, and another's buffer
 * would do as well. So the whole optimiser is paused; every probe goes on working, by a trap.
 */
#ifndef COMMON_OPTIMIZER_H
#define COMMON_OPTIMIZER_H

#include <tapline/backend.h>

/* A zeroed one holds nothing. */
struct optimizer_pause {
	bool is_held;
	int descriptor;
};

/* Does nothing unless the request needs it. */
int optimizer_pause(struct optimizer_pause *pause, const struct tapline_request *request,
                    struct tapline_error *error);
/* The optimiser resumes once no process holds it. A process that dies lets go. */
void optimizer_release(struct optimizer_pause *pause);

#endif
