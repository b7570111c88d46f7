/* SPDX-License-Identifier: MIT */
/* Reads a recording that perf made, and gives its records in order of time. */
#ifndef REPLAY_STOCK_H
#define REPLAY_STOCK_H

#include "backend-replay/catalog.h"
#include "backend-replay/deferred.h"
#include "backend-replay/inflater.h"
#include "lib/sorter.h"

/* A zeroed structure is ready. */
struct stock {
	struct input *input;
	struct catalog catalog;
	struct inflater *inflater; /* NULL until a record is compressed */

	struct sorter sorter;
	uint64_t newest;          /* of all times so far */
	uint64_t newest_in_round; /* as of the last round's end */
	uint64_t limit;           /* no record yet to be read is older */
	uint64_t given;           /* the newest time given out */
	bool giving;              /* the sorter may hold records up to the limit */
	bool all_read, cut;
	bool failed; /* told once the records before the fault are given out */
	struct tapline_error failure;

	struct deferred deferred;
	/* A copy of the next sample, while its user frames are yet to be read; or NULL. */
	struct sorted *waiting;
	uint64_t awaited;     /* their cookie */
	struct sorted *spent; /* the last that waited, into which a record may point */

	uint64_t lost, lost_by_count;
	uint64_t late_samples, hardware_traces;

	char module_name[128];
	struct tapline_value period;
	const struct tapline_value *period_values[1];
	struct perf_decoded decoded;
};

int stock_open(struct stock *stock, struct input *input, const struct tapline_setup *setup,
               struct tapline_error *error);
void stock_release(struct stock *stock);

/* Takes one step. With STEP_OK, `record` may stay NULL; it lives until the next call. */
enum step stock_next(struct stock *stock, const struct tapline_record **record,
                     struct tapline_error *error);
void stock_count(const struct stock *stock, struct tapline_totals *totals);

#endif
