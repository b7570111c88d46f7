/* SPDX-License-Identifier: MIT */
/* Mappings, names, forks and exits. The module does not see them, but a dummy perf event does. */
#ifndef KMOD_SIDE_H
#define KMOD_SIDE_H

#include <tapline/backend.h>

#include "common/perf-record.h"
#include "common/perf-ring.h"

/* One CPU's. Zeroed, it is closed and has no records. */
struct side_ring {
	struct perf_ring ring;
	int descriptor;
	const struct perf_event_header *next;
	uint64_t time;     /* of the last record */
	uint64_t released; /* the ring's tail, as the kernel knows it */
	bool was_full;     /* the kernel tells of a loss only with the next record that fits */
	bool is_in_gap;
};

/* An offline CPU leaves the ring closed, which is no failure. */
int side_open(struct side_ring *side, const struct tapline_request *request, int cpu,
              struct tapline_error *error);
void side_close(struct side_ring *side);
void side_sync(struct side_ring *side);

/* UINT64_MAX if there is no record. */
uint64_t side_next_time(struct side_ring *side);
/* Takes that record, or a loss with no `until`. False if it is of no use. */
bool side_take(struct side_ring *side, struct perf_decoded *decoded);

#endif
