/* SPDX-License-Identifier: MIT */
/* What the files behind run.h share. */
#ifndef RUN_STATE_H
#define RUN_STATE_H

#include "analysis/counting.h"
#include "base/map.h"
#include "filter/where.h"
#include "run/inputs.h"
#include "run/outputs.h"
#include "stream/events.h"
#include "stream/order.h"
#include "system/consumers.h"

struct run {
	struct run_request request;
	const struct reporter *reporter;
	struct arena arena;
	struct arena scratch; /* for one event */
	struct run_outcome outcome;

	const struct tapline_backend *backend;
	struct plugin_instance *backend_instance;
	struct tapline_setup setup;
	struct tapline_request backend_request;
	struct tapline_system system;
	enum tapline_stack_mode stack_mode;

	struct analysis *leader; /* the one that works in rounds; may be NULL */
	unsigned round;          /* from 0 */
	uint64_t began;          /* when --duration starts, by this machine's clock */
	bool has_raised_priority;
	struct tapline_totals counted; /* in the rounds that are over */
	string_list tracepoints;

	struct resolver resolver; /* empty once the outputs have been checked against it */
	struct plan_request plan_request;
	struct plan *plan; /* NULL with no probes, as is the arming */
	struct arming *arming;
	struct counting *counting; /* NULL unless the backend is asked to count */
	struct known_stacks known_stacks;
	type_list types; /* the plan's, then the backend's */

	struct inputs inputs;
	const struct system *traced;
	struct command command;
	struct consumers consumers;
	struct relays relays;
	void *reserve; /* memory to complete the outputs with, should it run out */

	/* The stream, in the order that a record goes through it. */
	struct tapline_sink sink;
	struct order *order; /* NULL if the backend keeps order */
	struct symbolizer *symbolizer;
	struct unwinder *unwinder;
	struct tapline_sink discoveries; /* from the stacks to the outputs */
	struct event_builder *events;
	struct map locations;   /* by frame: of probes that another tool has recorded */
	struct analysis traits; /* of any of the analyses; it has no functions */
	struct outputs outputs;

	uint64_t delivered; /* records, since the last drain began */
	uint64_t matches;
	uint64_t first_time;
	uint64_t period_start, latest_time; /* of what has not been reported; 0 before any event */
	size_t ended_analyses;
	bool was_chosen; /* the last event, and so are those that continue it */
	bool bound;      /* stream_bind() has been called */
	bool satisfied;  /* --count or --duration has been reached */
	bool flowing;    /* the backend has been started, and not stopped */
	bool streaming;  /* the outputs have replaced the old files, and have not been ended */
	bool abandoned;
};

/* Destroys the backend, and so the probes, after all that uses what it has brought. */
void run_disarm(struct run *run);

/* The same, but spares the outputs. */
void run_end_backend(struct run *run);
/* After that: makes a new backend and a new plan. */
int run_plan_again(struct run *run, struct tapline_error *error);

/* Once the names are bound. NULL if the backend is to deliver every hit. */
const struct offload *run_offload(struct run *run);

/* Checks the names of values that --where, --weight and the analyses use. */
int stream_bind(struct run *run, struct tapline_error *error);
/* Once the backend has brought its types: sets up the stream and begins the outputs. */
int stream_begin(struct run *run, struct tapline_error *error);
/* Lets the outputs replace the old files. */
int stream_commit(struct run *run, struct tapline_error *error);
/* Passes on one batch from the backend. */
int stream_drain(struct run *run, uint64_t *watermark, struct tapline_error *error);
/* Whether more events would be of no use. */
bool stream_is_done(const struct run *run);
/* Whether a live trace has run for its --duration. */
bool stream_is_overdue(const struct run *run);
/* Passes on what is held, and adds the backend's counts to those of earlier rounds. */
int stream_end_round(struct run *run, struct tapline_error *error);
/* Passes on what is held, fills in the outcome, and ends the outputs. */
int stream_end(struct run *run, struct tapline_error *error);

#endif
