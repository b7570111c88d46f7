/* SPDX-License-Identifier: MIT */
/* What to ask of perf_event_open for each source, and how large its rings should be. */
#ifndef TRACEFS_ATTRIBUTES_H
#define TRACEFS_ATTRIBUTES_H

#include "common/tracefs/streams.h"

/* Newer than the oldest kernel headers that we build with. */
#define READ_LOST (1U << 4)

/* An event that is disabled and on our clock: all that share a ring must agree on that. */
struct perf_event_attr attributes_plain(uint32_t type, uint64_t config);
/* One that records only the renaming of threads. */
struct perf_event_attr attributes_of_names(void);
/* A tracepoint's `config` is left to its binding. */
struct perf_event_attr attributes_of_source(const struct streams *streams, uint32_t source);
struct perf_layout attributes_layout(const struct perf_event_attr *attr);

bool attributes_open(struct perf_event_attr attr);
/* Finds out what this kernel can do. */
void attributes_survey(struct streams *streams);
size_t attributes_ring_size(const struct streams *streams, uint64_t wanted);
/* Halves a size until one for each CPU takes only a small share of the memory. */
size_t attributes_affordable(const struct streams *streams, size_t size);

#endif
