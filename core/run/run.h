/* SPDX-License-Identifier: MIT */
/* The life of one trace (create, plan, trace, destroy) or replay (create, replay, destroy). */
#ifndef RUN_RUN_H
#define RUN_RUN_H

#include "analysis/analysis.h"
#include "host/instance.h"

struct run;
struct where;

struct run_probe {
	const char *text;
	enum tapline_object_kind kind;
	const char *object; /* the module or program */
	const char *name;   /* for its event, unless the text has one; may be NULL */
	const char *origin; /* FILE:LINE; NULL for the command line */
};

struct run_output {
	const union descriptor *format;
	const char *path; /* NULL: standard output */
};

/* All that it points to must outlive the run. */
struct run_request {
	const struct services *services;
	struct target *target;
	const union descriptor *backend;
	LIST_OF(struct run_output) outputs;
	const char *recording;    /* to replay; "-" is standard input */
	string_list config_files; /* that have been read */
	int wake_signal;          /* whose handler does nothing, and restarts system calls */

	LIST_OF(struct run_probe) probes;
	string_list tracepoints;
	bool no_inlines;
	size_t max_sites;

	/* With `all` or `pids`, the command only sets how long the trace lasts. */
	char *const *command;
	pid_list pids;
	bool all;

	enum tapline_stack_mode stack_mode;
	bool no_stacks; /* even where an output would like them */
	uint32_t stack_depth, stack_size;

	struct where *where; /* parsed, but not bound; may be NULL */
	analysis_list analyses;
	const char *weight;
	uint64_t count, duration; /* 0: no limit */
	uint64_t interval;        /* between the analyses' reports; 0: only at the end */

	/* Optional: events are about to flow. `what` is like "3 sites". */
	void (*started)(void *context, const char *what);
	void *context;
};

/* It lives as long as the run. */
struct run_outcome {
	bool started; /* else the rest is empty */
	struct tapline_totals totals;
	bool exhausted;     /* memory ran out */
	uint64_t undecided; /* left out, because --where needed a value that could not be read */
	uint64_t late;      /* out of order */
	uint64_t malformed; /* samples that named no site or type */
	struct summary summary; /* of the analyses */
	const char *untraced;   /* the processes that carried the output; may be NULL */
	int command_status;     /* as a shell has it; 0 if the trace ended it, or there is none */
};

struct run *run_create(const struct run_request *request, struct tapline_error *error);
/* Removes whatever is still armed. */
void run_destroy(struct run *run);

/* Changes nothing on the system. */
int run_plan(struct run *run, struct tapline_error *error);
/* The plan as text; and whether every argument can be had somewhere. */
const char *run_explain(struct run *run, bool *complete);

/*
 * Both end when the reporter says "interrupted". Even after a failure, see the outcome. A trace
 * removes its probes without waiting for any reader, so call run_deliver() before writing more.
 */
int run_trace(struct run *run, struct tapline_error *error);
int run_replay(struct run *run, struct tapline_error *error);
/* Waits a moment for the outputs' readers. Returns whether they have been given everything. */
bool run_deliver(struct run *run);
/* Gives up on those that have not. */
void run_drop_readers(struct run *run);
/*
 * For when an allocation has failed: completes the outputs with what they have, and removes the
 * probes. It may be called again if it runs out of memory itself. Do not destroy the run after it.
 */
void run_abandon(struct run *run);
const struct run_outcome *run_outcome(const struct run *run);

#endif
