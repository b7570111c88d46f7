/* SPDX-License-Identifier: MIT */
/* Makes a source of each armed event and tracepoint, with its filter. */
#ifndef TRACEFS_SOURCES_H
#define TRACEFS_SOURCES_H

#include "common/tracefs/probes.h"
#include "common/tracefs/streams.h"
#include "common/tracefs/tracepoints.h"

/* Also tells the host of the tracepoints' types. */
int sources_add(struct streams *streams, const struct probes *probes,
                const struct tracepoints *tracepoints, const struct tapline_setup *setup,
                struct tapline_error *error);

#endif
