/* SPDX-License-Identifier: MIT */
/*
 * A uprobe belongs to an inode, and not to a name or a build. This keeps the probes in the files
 * that hold the planned code, and in no others.
 *
 * A mapped file that is named like a probed one is armed too if it is the same build; if not, the
 * user is told that it is not traced.
 *
 * An armed file has a lease. Whoever opens it for writing then waits until its probes are gone:
 * the kernel would put them into the new code, and run the old instructions in their place.
 */
#ifndef TRACEFS_COPIES_H
#define TRACEFS_COPIES_H

#include <semaphore.h>

#include "common/tracefs/probes.h"
#include "common/tracefs/swap-guards.h"
#include "common/tracefs/tasks.h"

/* A zeroed one is not running. */
struct copies {
	struct probes *probes;
	struct programs *programs;
	struct streams *streams;
	struct swap_guards *swap_guards;
	pthread_t keeper; /* hears of writers */
	pid_t keeper_tid; /* 0 if there is none */
	sem_t is_ready;
	atomic_bool is_ending;
};

/* Gives all in scope the bindings from `first` on. Returns 0 or an errno value. */
typedef int copies_spreader(void *context, uint32_t first);

/* Takes the leases. They last until the programs are released. */
int copies_start(struct copies *copies, struct probes *probes, struct streams *streams,
                 struct swap_guards *swap_guards, struct tapline_error *error);
void copies_stop(struct copies *copies);

/* By its name alone. */
bool copies_may_include(const struct copies *copies, const struct tapline_mapping *mapping);
/* Whether the file has been dealt with. */
bool copies_knows(const struct copies *copies, const struct tapline_mapping *mapping);
/* Needs `streams->attaching`. `is_late`: the process may have run some of it already. */
void copies_meet(struct copies *copies, const struct tapline_mapping *mapping, bool is_late,
                 copies_spreader *spread, void *context);

#endif
