/* SPDX-License-Identifier: MIT */
/* Which backend traces: the one that is named, or with `auto`, the first that can run here. */
#ifndef CLI_BACKEND_H
#define CLI_BACKEND_H

#include "cli/cli.h"

#define AUTO_BACKEND "auto"

struct backend_choice {
	const union descriptor *descriptor;
	const char *reason; /* one line, with its name */
};

/*
 * With no name, the configured one. `is_advice`: nothing will be traced, so a want of root's
 * privileges rules none out.
 */
int backend_choose(struct cli *cli, const char *name, bool is_advice, struct backend_choice *choice,
                   struct tapline_error *error);

#endif
