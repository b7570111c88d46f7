/* SPDX-License-Identifier: MIT */
/* Gives the threads in scope their perf events. What they start inherits them. */
#ifndef TRACEFS_ATTACH_H
#define TRACEFS_ATTACH_H

#include "common/tracefs/streams.h"

/* Stands for all threads, when tracing everything. */
#define EVERY_THREAD (-1)

/* Attaches to all that the request names, and lists it in `streams->first_members`. */
int attach_scope(struct streams *streams, struct tapline_error *error);
/* Opens the bindings from `first` on. Returns 0 or an errno value; a thread may have gone. */
int attach_thread(struct streams *streams, int32_t tid, uint32_t first);
/* Opens events again on CPUs that have come online. */
void attach_new_cpus(struct streams *streams);

#endif
