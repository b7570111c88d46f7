/* SPDX-License-Identifier: MIT */
/* Reads from /proc what side records would have told, had the trace been running all along. */
#ifndef SYMBOLIZE_SYNTHESIZE_H
#define SYMBOLIZE_SYNTHESIZE_H

#include <tapline/backend.h>

#include "object/target.h"

/* The names of its threads and, if asked, its mappings. `pid` is TAPLINE_NONE for all. */
void synthesize_process(int32_t pid, bool mappings, const struct tapline_sink *sink);
/* False if the thread is gone. */
bool read_comm(int32_t tid, char *comm, size_t capacity);

void synthesize_kernel(struct target *target, const struct tapline_sink *sink);
/* Returns a digest of where the modules are, and delivers nothing if that equals `known`. */
uint64_t synthesize_modules(uint64_t known, const struct tapline_sink *sink);
/* Whether this process is in the first pid namespace. */
bool sees_all_tasks(void);

#endif
