/* SPDX-License-Identifier: MIT */
/* Decodes what tapline adds to perf's format: notes, and the bodies of events. */
#ifndef REPLAY_NOTES_H
#define REPLAY_NOTES_H

#include <tapline/record.h>

#include "common/perf-file.h"
#include "lib/arena.h"
#include "lib/array.h"

/* What the notes so far have said. A zeroed structure is ready. */
struct notes {
	struct arena arena;
	uint64_t version; /* 0 before the first note */
	uint64_t type_count;
	bool has_stacks;
	struct tapline_system system;
	struct pointers types, texts, locations, frames;
	bool has_totals;
	struct tapline_totals totals;

	/* Room for the event at hand. */
	struct tapline_stack stack;
	const struct tapline_frame **stack_frames;
	uint64_t *stack_addresses;
	size_t stack_capacity;
	struct tapline_value *values;
	const struct tapline_value **value_pointers;
	size_t value_capacity, value_count, values_used;
};

void notes_release(struct notes *notes);

/* Both return 0, EBADMSG or ENOMEM. This one returns ENOTSUP for a later version of the format. */
int notes_take(struct notes *notes, unsigned kind, const void *bytes, size_t length);
/*
 * Completes a sample that has its type and its chain. It points into the bytes, and lives until the
 * next call.
 */
int notes_decode_body(struct notes *notes, const void *bytes, size_t length,
                      struct tapline_sample *sample);

#endif
