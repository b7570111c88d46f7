/* SPDX-License-Identifier: MIT */
/*
 * A child process that cleans up if the host dies without calling destroy(), as by SIGKILL or for
 * want of memory. It removes the probes' definitions, and sets rcu_expedited back.
 */
#ifndef TRACEFS_JANITOR_H
#define TRACEFS_JANITOR_H

#include <sys/types.h>
#include <tapline/plugin.h>

/* A zeroed one is not running. */
struct janitor {
	pid_t pid;
	int channel;
	bool has_expedited;
};

/* If it cannot be started, the next run removes the definitions. */
void janitor_start(struct janitor *janitor);
/* Shortens the kernel's waits for the whole system, or undoes that. Needs a running janitor. */
void janitor_expedite(struct janitor *janitor, bool on);
void janitor_dismiss(struct janitor *janitor);

#endif
