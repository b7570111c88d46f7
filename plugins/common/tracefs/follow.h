/* SPDX-License-Identifier: MIT */
/*
 * Keeps the probes with the traced processes, at three moments when they would slip away:
 *
 * - At the exec of a set-uid, set-gid or otherwise privileged program, the kernel takes all perf
 *   events from the task. It gets new ones.
 * - A process maps a copy of a probed file. The copy is armed too (see copies.h).
 * - Before Linux 6.12, a new process needs a swap guard (see swap-guards.h).
 *
 * A watcher (see watchers.h) catches the task in the kernel, and holds it (see hold.h) for as long
 * as the work takes. Nothing outside the scope is touched. It checks that it came in time, which it
 * may not if tapline is stopped or denied real time, and alerts if not.
 */
#ifndef TRACEFS_FOLLOW_H
#define TRACEFS_FOLLOW_H

#include "common/tracefs/copies.h"
#include "common/tracefs/watchers.h"

/* A zeroed one is not running. */
struct follower {
	struct streams *streams;
	struct copies *copies;
	struct swap_guards *swap_guards;
	struct watchers watchers;
	struct members members; /* under the watchers' lock */
	struct span *regained;  /* the streams of each process that was given new ones */
	uint32_t regained_count;
};

/* Call it once the streams are attached, and have been switched on. */
int follower_start(struct follower *follower, struct streams *streams, struct copies *copies,
                   struct swap_guards *swap_guards, struct tapline_error *error);
void follower_stop(struct follower *follower);

#endif
