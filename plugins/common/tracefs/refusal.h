/* SPDX-License-Identifier: MIT */
/* Finds out why the kernel refused a probe: errno alone says little. */
#ifndef TRACEFS_REFUSAL_H
#define TRACEFS_REFUSAL_H

#include <tapline/site.h>

#include "common/tracefs/tracefs.h"

struct refusals {
	const struct tracefs *tracefs;
	int kernel_log;  /* may be -1 */
	char *blacklist; /* read on first use; may stay NULL */
	bool has_read_blacklist;
	char reason[512];
	char notrace[128]; /* the function that the log has just called so */
};

/* Call it before the first definition. */
void refusals_begin(struct refusals *refusals, const struct tracefs *tracefs);
void refusals_end(struct refusals *refusals);

/* Both name no site, so equal causes get equal words. The text lives until the next call. */
const char *refusal_of_definition(struct refusals *refusals, const struct tapline_place *place,
                                  const char *command, int code);
const char *refusal_of_enabling(struct refusals *refusals, bool in_program, int code);

/*
 * A probe in a module that is not loaded is checked when it loads, and only the kernel's log has
 * the verdict. Gives the next refusal of one of the group's probes, or NULL.
 */
const char *refusal_at_loading(struct refusals *refusals, const char *group);

#endif
