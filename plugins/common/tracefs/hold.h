/* SPDX-License-Identifier: MIT */
/*
 * Keeps a thread from running its program for a moment, with ptrace. Neither it nor its parent gets
 * a signal, and it goes on by itself if the holding thread ends. One thread makes all the calls.
 */
#ifndef TRACEFS_HOLD_H
#define TRACEFS_HOLD_H

#include <stdatomic.h>
#include <tapline/plugin.h>

enum hold_state {
	HOLD_FAILED, /* the thread is gone, or has a debugger */
	HOLD_SHARED, /* another of our threads holds it */
	HOLD_OWN,
};

struct hold {
	int32_t tid;
	enum hold_state state;
	const atomic_bool *is_ending; /* makes a long wait give up */
};

/* The thread finishes its system call, if it is in one, but runs nothing after that. */
struct hold hold_begin(int32_t tid, const atomic_bool *is_ending);
/* Waits until it has come to rest. False if it will not. */
bool hold_wait(struct hold *hold);
void hold_end(struct hold *hold);

#endif
