/* SPDX-License-Identifier: MIT */
/*
 * Merges the rings into one stream in order of time, with each loss announced where it began.
 *
 * A record reaches its ring a moment after it was stamped. One that is not there yet when we look
 * belongs to a handler that is still running, so the time of our looking is as true for it as its
 * stamp. A record that turns up behind the watermark is therefore moved up to it.
 */
#ifndef TRACEFS_MERGE_H
#define TRACEFS_MERGE_H

#include "common/tracefs/samples.h"
#include "lib/time-heap.h"

struct merge {
	struct streams *streams;
	struct samples *samples;
	struct feed *feeds; /* one for each ring */
	uint32_t feed_count;
	struct time_heap heap; /* of the feeds with something to deliver */
	struct perf_decoded *decoded;
	struct stream last_stream;
	struct notice *notices; /* records of the watchers, the oldest first */
	uint64_t watermark;
	int64_t clock_offset;
	bool has_extras;
	uint64_t task_gaps;
};

int merge_prepare(struct merge *merge, struct streams *streams, struct samples *samples,
                  struct tapline_error *error);
/* Delivers a batch, and moves the watermark. Returns whether more is ready. */
bool merge_drain(struct merge *merge, const struct tapline_sink *sink, bool is_stopped);
uint64_t merge_lost(const struct merge *merge);
void merge_release(struct merge *merge);

#endif
