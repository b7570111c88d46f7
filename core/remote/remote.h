/* SPDX-License-Identifier: MIT */
/* Another machine as the traced system, through tapline-agent. */
#ifndef REMOTE_REMOTE_H
#define REMOTE_REMOTE_H

#include "host/instance.h"
#include "system/system.h"

struct remote;

/*
 * Runs a shell command that leads to the agent. From then on the registry's backends are the
 * agent's. The services must outlive the result. The agent removes its probes after hearing nothing
 * for `timeout` nanoseconds.
 */
struct remote *remote_connect(const char *command, uint64_t timeout,
                              const struct services *services, struct tapline_error *error);
/* Takes NULL too. End all instances of its backends first. */
void remote_close(struct remote *remote);
const struct system *remote_system(const struct remote *remote);

#endif
