/* SPDX-License-Identifier: MIT */
/*
 * The perf events of a trace. Each source is opened for each CPU and each task in scope, and all of
 * a CPU write to its two rings: one for samples, and one for side records, which a storm of samples
 * then cannot crowd out.
 */
#ifndef TRACEFS_STREAMS_H
#define TRACEFS_STREAMS_H

#include <tapline/backend.h>

#include "backend-tracefs/support.h"
#include "common/perf-record.h"
#include "common/perf-ring.h"

/* The first source is that of side records. */
#define SIDE_SOURCE 0

struct source {
	uint32_t trace_id;
	const struct probe_event *event;  /* either this */
	struct tracepoint_format *format; /* or this */
	bool has_stack;
	bool in_program;
	bool is_extra; /* its samples are pieces of other samples, and so do not count */
	char *filter;  /* may be NULL; freed with the streams */
	struct perf_layout layout;
};

struct stream {
	uint64_t id;
	int descriptor;
	uint32_t source;
	uint32_t cpu; /* a position in `cpus` */
};

enum ring_kind { SAMPLE_RING, SIDE_RING, RING_KINDS };

struct cpu_rings {
	int32_t number;
	int owners[RING_KINDS];
	struct perf_ring rings[RING_KINDS];
	/* When tracing everything: an event whose clock stops when the CPU goes offline, or -1. */
	int witness;
	uint64_t witness_time;
};

struct streams {
	const struct tapline_host *host;
	const struct tapline_request *request;
	struct source *sources;
	uint32_t source_count;
	struct cpu_rings *cpus;
	uint32_t cpu_count;
	struct stream *items; /* by rising id */
	uint32_t count;
	int poller; /* readable when a ring fills up; -1 until they are opened */
	uint32_t chain_limit;
	bool counts_losses;
	bool has_build_ids;
	bool forbids_swaps; /* see tethers.h */
	bool is_running;
	bool may_repeat; /* a thread may have both inherited events and been given its own */
};

int streams_add_source(struct streams *streams, const struct source *source,
                       struct tapline_error *error);
/* `ring_size` is for each CPU; 0 picks one. Only side records flow until streams_switch(). */
int streams_open(struct streams *streams, uint64_t ring_size, struct tapline_error *error);
int streams_switch(struct streams *streams, bool on, struct tapline_error *error);
/* Opens events again on CPUs that have come online. */
void streams_check_cpus(struct streams *streams);
void streams_close(struct streams *streams);

const struct stream *streams_find(const struct streams *streams, uint64_t id);
/* Hits that found no room in a CPU's ring; 0 if the kernel does not count them. */
uint64_t streams_lost(const struct streams *streams, uint32_t cpu);

/* An event that records nothing, but makes the kernel enable its probes. Process 0 is ours. */
int streams_open_idle(uint32_t trace_id, int32_t pid);
/* Whether no other event would open either. */
bool streams_is_general_failure(int code);
int streams_fail_to_open(struct tapline_error *error, int code, const char *what);

#endif
