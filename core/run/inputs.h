/* SPDX-License-Identifier: MIT */
/* Refuses an output that would replace something that the run, or what it traces, reads. */
#ifndef RUN_INPUTS_H
#define RUN_INPUTS_H

#include "run/outputs.h"

struct inputs {
	const struct run_request *request;
	const struct plan_request *plan_request;
	const struct resolver *resolver;
	const char *command_path; /* NULL with no command */
	struct arena *arena;
};

int inputs_check(const struct inputs *inputs, const struct outputs *outputs,
                 struct tapline_error *error);

#endif
