/* SPDX-License-Identifier: MIT */
/* Finds the static tracepoints that a request names. */
#ifndef TRACEFS_TRACEPOINTS_H
#define TRACEFS_TRACEPOINTS_H

#include <tapline/backend.h>

#include "common/tracefs/tracefs.h"
#include "lib/constants.h"

struct tracepoint {
	struct tracepoint_format *format;
	int trial; /* a perf event that keeps it registered while arming, or -1 */
};

/* A zeroed list is empty. */
struct tracepoints {
	struct tracepoint *items;
	uint32_t count;
	struct constants strings; /* the kernel's, if some field points to one */
	struct arena arena;
};

/*
 * Each is listed once, and known to open. A pattern that matches none is an error, but a
 * tracepoint that the kernel refuses is one only if nothing is left to trace.
 */
int tracepoints_find(struct tracepoints *tracepoints, const struct tracefs *tracefs,
                     const struct tapline_host *host, const struct tapline_request *request,
                     struct tapline_error *error);
void tracepoints_end_trials(struct tracepoints *tracepoints);
void tracepoints_release(struct tracepoints *tracepoints);

#endif
