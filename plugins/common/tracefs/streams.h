/* SPDX-License-Identifier: MIT */
/*
 * The perf events of a trace. Each source is opened for each CPU and each task in scope, and all of
 * a CPU write to its rings: one for samples, one for side records, which a storm of samples then
 * cannot crowd out, and one with the same side records for the watchers (see watchers.h).
 */
#ifndef TRACEFS_STREAMS_H
#define TRACEFS_STREAMS_H

#include <stdatomic.h>
#include <tapline/backend.h>

#include "common/perf-record.h"
#include "common/perf-ring.h"
#include "common/tracefs/handlers.h"
#include "common/tracefs/members.h"
#include "common/tracefs/notices.h"
#include "common/tracefs/spool.h"
#include "common/tracefs/support.h"

/* The first source is that of side records. */
#define SIDE_SOURCE 0

enum ring_kind { SAMPLE_RING, SIDE_RING, WATCH_RING, RING_KINDS };

/* The most room that one record takes, with the LOST record that may precede it. */
static inline size_t largest_record(enum ring_kind ring)
{
	return ring == SAMPLE_RING ? 65536 + 64 : LARGEST_SIDE_RECORD;
}

struct source {
	enum ring_kind ring;
	const struct probe_event *event;  /* of samples: either this */
	struct tracepoint_format *format; /* or this */
	struct breakpoint *breakpoint;    /* or this */
	bool is_output;                   /* or this: handlers write to it */
	bool has_stack;
	bool in_program;
	bool is_extra;  /* its samples are pieces of other samples, and so do not count */
	bool in_switch; /* it fires while a task's own events are switched out */
	char *filter;   /* may be NULL; freed with the streams */
	struct perf_layout layout;
};

/* A kernel event that feeds a source. A program's sources have one for each copy of its file. */
struct binding {
	uint32_t source, trace_id;
	const struct program *program; /* may be NULL */
	bool has_handler;
	bool is_dropped;
};

struct stream {
	uint64_t id;
	int descriptor; /* -1 once it is closed; its samples may still be in the ring */
	uint32_t source, trace_id;
	uint32_t cpu; /* a position in `cpus` */
};

struct stream_counts {
	uint64_t lost;   /* hits that found no room in the ring; 0 unless the kernel counts them */
	uint64_t extras; /* samples that are no hits, lost or not */
};

struct cpu_rings {
	int32_t number;
	int owners[RING_KINDS];
	struct perf_ring rings[RING_KINDS];
	struct spool *spools[RING_KINDS]; /* NULL where the host reads the ring itself */
	/* One of the CPU's own events, whose clock stops when it goes offline; or -1. */
	int witness;
	uint64_t witness_time;
	struct stream_counts closed; /* of streams that are no longer there to ask */
};

struct streams {
	const struct tapline_host *host;
	const struct tapline_request *request;
	struct handlers *handlers; /* may be NULL */
	struct source *sources;
	uint32_t source_count;
	struct cpu_rings *cpus;
	uint32_t cpu_count;
	struct members first_members;
	struct notices notices;
	struct spooler spooler;

	/* Whoever opens or closes streams, or changes the bindings, holds this, perhaps for long.
	 */
	pthread_mutex_t attaching;
	struct binding *bindings;
	uint32_t binding_count;
	/* And this for a moment, so that the host's thread can read the items with it alone. */
	pthread_mutex_t lock;
	struct stream *items; /* by rising id */
	uint32_t count;

	int poller; /* readable when a ring fills up; -1 until they are opened */
	uint32_t chain_limit;
	uint32_t stack_copy; /* in bytes */
	bool counts_losses;
	bool has_build_ids;
	bool forbids_swaps; /* see swap-guards.h */
	bool is_watched;
	atomic_bool is_running;
	atomic_bool may_repeat; /* a thread may have both inherited events and been given its own */
};

/* Adds the source, with its first binding. */
int streams_add_source(struct streams *streams, const struct source *source, struct binding binding,
                       struct tapline_error *error);
/* `ring_size` is for each CPU; 0 picks one. */
int streams_open_rings(struct streams *streams, uint64_t ring_size, struct tapline_error *error);
/* Returns 0 or an errno value. Only side records flow until streams_switch(). */
int streams_open_one(struct streams *streams, const struct binding *binding, int32_t tid,
                     uint32_t cpu);
int streams_switch(struct streams *streams, bool on, struct tapline_error *error);
void streams_close_one(struct streams *streams, struct stream *stream);
/* Closes all that keeps the kernel event enabled. */
void streams_drop(struct streams *streams, struct binding *binding);
/* The same for all events. What they have written can still be read. */
void streams_drop_all(struct streams *streams);
void streams_close(struct streams *streams);

/* Whether it is opened for each CPU as a whole, and not for each thread. */
static inline bool streams_is_for_cpus(const struct streams *streams, const struct source *source)
{
	return streams->request->scope == TAPLINE_SCOPE_ALL || source->in_switch ||
	       source->is_output;
}

/* Whether the CPU has had its own events since the last call. */
bool streams_cpu_is_traced(struct streams *streams, uint32_t cpu);
/* `stream` becomes the sample's own; it is looked up only if it is not that already. */
bool streams_decode_sample(struct streams *streams, const struct perf_event_header *record,
                           struct stream *stream, struct perf_decoded *decoded);
struct stream_counts streams_count(struct streams *streams, uint32_t cpu);
/* Writes a side record to a ring of samples, which makes the kernel tell of its last losses. */
void streams_flush_losses(const struct streams *streams, uint32_t cpu);

/* Call it before opening anything: each thread takes a descriptor for each CPU and event. */
void streams_allow_many_descriptors(void);
/* An event that records nothing, but makes the kernel enable its probes. Process 0 is ours. */
int streams_open_idle(uint32_t trace_id, int32_t pid);
/* Whether no other event would open either. */
bool streams_is_general_failure(int code);
int streams_fail_to_open(struct tapline_error *error, int code, const char *what);

#endif
