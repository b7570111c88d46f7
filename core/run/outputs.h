/* SPDX-License-Identifier: MIT */
/* A run's outputs, and their files. One that fails is left alone, and the others carry on. */
#ifndef RUN_OUTPUTS_H
#define RUN_OUTPUTS_H

#include "run/destination.h"
#include "run/relays.h"
#include "run/run.h"

struct output {
	const struct tapline_output *format;
	struct plugin_instance *instance;
	struct destination destination;
	struct tapline_trace trace;
	int watched;  /* to poll for its reader's hang-up; or -1 */
	bool working; /* it has begun, and has neither failed nor ended */
	bool full;    /* it has no memory for more records, but can still be completed */
};

/* A zeroed one is empty and ready. */
struct outputs {
	struct output *items;
	size_t count;
	uint32_t needs;           /* of any of them */
	bool own_standard_output; /* anyone else who wrote there would corrupt it */
	bool broken;              /* one has stopped taking records, so the run should end */
	bool failed;              /* and not just for a closed pipe */
	bool exhausted;           /* one is full */
	struct tapline_error error;
};

/* Finds what it can that would fail later, but touches no file. */
int outputs_create(struct outputs *outputs, const struct run_request *request,
                   struct tapline_error *error);
void outputs_destroy(struct outputs *outputs);

/* Opens those that may have to wait for a reader. */
int outputs_open_special(struct outputs *outputs, struct tapline_error *error);
int outputs_relay(struct outputs *outputs, struct relays *relays, struct tapline_error *error);
/* Opens the rest. `trace` gives all but the descriptor and path. */
int outputs_begin(struct outputs *outputs, const struct tapline_trace *trace,
                  struct tapline_error *error);
/* Until this, the old files are as they were. */
int outputs_commit(struct outputs *outputs, struct tapline_error *error);
void outputs_record(struct outputs *outputs, const struct tapline_record *record);
void outputs_flush(struct outputs *outputs);
/* Notices a closed pipe without writing to it. */
void outputs_check_readers(struct outputs *outputs);
/* Fails if any output has. */
int outputs_end(struct outputs *outputs, const struct tapline_totals *totals,
                struct tapline_error *error);

#endif
