/* SPDX-License-Identifier: MIT */
/*
 * The files of programs, while their probes are armed. The kernel looks at an instruction only once
 * its file is mapped, and says nothing if that happens later; so each file is mapped here.
 */
#ifndef TRACEFS_PROGRAMS_H
#define TRACEFS_PROGRAMS_H

#include <tapline/site.h>

/* A zeroed one is empty. */
struct programs {
	struct program *items;
	uint32_t count;
};

/* A path that the probe syntax takes, until the next call; or NULL with errno set. */
const char *programs_open(struct programs *programs, const struct tapline_object *object);
void programs_release(struct programs *programs);

#endif
