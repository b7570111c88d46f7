/* SPDX-License-Identifier: MIT */
/*
 * Whose probes are whose. A run names its group after a number, and locks that byte of a tracefs
 * file. The lock ends with the process however it dies, and is seen from every namespace.
 */
#ifndef TRACEFS_OWNER_H
#define TRACEFS_OWNER_H

#include "common/tracefs/tracefs.h"

struct owner {
	int lock; /* -1 until a group is claimed */
	char group[32];
};

int owner_claim(struct owner *owner, const struct tracefs *tracefs, struct tapline_error *error);
void owner_release(struct owner *owner);

/* Whether a trace, running or dead, made this group. */
bool owner_is_trace_group(const char *group);
/* Removes the probes of runs that are dead. What cannot be removed waits for the next run. */
void owner_sweep(struct tracefs *tracefs, const struct tapline_host *host);
/* Removes those of the run with this pid, if it is dead. False if any is left. */
bool owner_sweep_run(struct tracefs *tracefs, int pid);

#endif
