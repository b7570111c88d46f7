/* SPDX-License-Identifier: MIT */
/* Finds out why the kernel refused a probe: errno alone says little. */
#ifndef TRACEFS_REFUSAL_H
#define TRACEFS_REFUSAL_H

#include <tapline/site.h>

#include "backend-tracefs/tracefs.h"

struct refusals {
	const struct tracefs *tracefs;
	int kernel_log;  /* may be -1 */
	char *blacklist; /* read on first use; may stay NULL */
	bool has_read_blacklist;
	char reason[256];
};

/* Call it before the first definition. */
void refusals_begin(struct refusals *refusals, const struct tracefs *tracefs);
void refusals_end(struct refusals *refusals);

/* Both name no site, so equal causes get equal words. The text lives until the next call. */
const char *refusal_of_definition(struct refusals *refusals, const struct tapline_place *place,
                                  const char *command, int code);
const char *refusal_of_enabling(struct refusals *refusals, bool in_program, int code);

#endif
