/* SPDX-License-Identifier: MIT */
/* The traced command: a child that waits before its exec until the probes are armed. */
#ifndef RUN_COMMAND_H
#define RUN_COMMAND_H

#include <sys/types.h>

#include "base/reporter.h"

/* A shell adds this to the number of the signal that ended a command. */
enum { STATUS_OF_SIGNALS = 128 };

/* A zeroed one stands for no command. */
struct command {
	pid_t pid;
	const char *name;
	int channel; /* to the child, until it has been let go; then -1 */
	bool ended;
	int status; /* as a shell has it */
};

/* The file that would be run; NULL if there is none. */
const char *command_find(struct arena *arena, const char *name, struct tapline_error *error);
/* With `spares_output`, what it prints goes to standard error. */
int command_prepare(struct command *command, char *const *words, bool spares_output,
                    struct tapline_error *error);
/* Lets it exec, and fails if that does. */
int command_release(struct command *command, struct tapline_error *error);
bool command_has_ended(struct command *command);
/* Ends it with SIGTERM if it still runs after `patience` nanoseconds. Its status is then 0. */
void command_finish(struct command *command, uint64_t patience, const struct reporter *reporter);

#endif
