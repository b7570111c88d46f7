/* SPDX-License-Identifier: MIT */
/* Reads a recording that tapline made, from the front to the back. */
#ifndef REPLAY_NATIVE_H
#define REPLAY_NATIVE_H

#include <tapline/backend.h>

#include "backend-replay/input.h"
#include "backend-replay/notes.h"
#include "common/perf-record.h"
#include "common/writer.h"

/* A zeroed structure is ready. */
struct native {
	struct input *input;
	struct notes notes;
	struct writer joined; /* the pieces of a note so far */
	bool joined_is_body;  /* it is whole, and waits for its sample */
	struct perf_layout layout;
	uint64_t events, lost;
	bool cut;
	struct perf_decoded decoded;
};

/* Whether the next record is a note, as no other tool's first record is. */
bool native_recognise(struct input *input);
int native_open(struct native *native, struct input *input, const struct tapline_setup *setup,
                struct tapline_error *error);
void native_release(struct native *native);

/* Takes one step. With STEP_OK, `record` may stay NULL; it lives until the next call. */
enum step native_next(struct native *native, const struct tapline_record **record,
                      struct tapline_error *error);
void native_count(const struct native *native, struct tapline_totals *totals);

#endif
