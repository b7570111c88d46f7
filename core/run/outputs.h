/* SPDX-License-Identifier: MIT */
/* A run's outputs, and their files. One that fails is left alone, and the others carry on. */
#ifndef RUN_OUTPUTS_H
#define RUN_OUTPUTS_H

#include "run/run.h"

struct output {
	const struct tapline_output *format;
	struct plugin_instance *instance;
	const char *path;
	struct tapline_trace trace;
	bool opened;  /* its descriptor is ours to close */
	bool working; /* it has begun, and has neither failed nor ended */
};

/* A zeroed one is empty and ready. */
struct outputs {
	struct output *items;
	size_t count;
	uint32_t needs;           /* of any of them */
	bool own_standard_output; /* anyone else who wrote there would corrupt it */
	bool broken;              /* one has stopped taking records, so the run should end */
	bool failed;              /* and not just for a closed pipe */
	struct tapline_error error;
};

/* Finds what it can that would fail later, but touches no file. */
int outputs_create(struct outputs *outputs, const struct run_request *request,
                   struct tapline_error *error);
void outputs_destroy(struct outputs *outputs);

/* Opens the files. `trace` gives all but the descriptor and path. */
int outputs_begin(struct outputs *outputs, const struct tapline_trace *trace,
                  struct tapline_error *error);
void outputs_record(struct outputs *outputs, const struct tapline_record *record);
void outputs_flush(struct outputs *outputs);
/* Notices a closed pipe without writing to it. */
void outputs_check_readers(struct outputs *outputs);
/* Fails if any output has. */
int outputs_end(struct outputs *outputs, const struct tapline_totals *totals,
                struct tapline_error *error);

#endif
