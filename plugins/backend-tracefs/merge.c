/* SPDX-License-Identifier: MIT */
#include "backend-tracefs/merge.h"

#include <errno.h>
#include <stdlib.h>

#include "backend-tracefs/tasks.h"

/* Long enough that nearly all records keep their own stamps. */
#define PATIENCE (5 * MILLISECOND)
#define BATCH_RECORDS 4096
/* A batch also ends when it holds back this share of a ring from the kernel. */
#define BATCH_SHARE 8
/* With the LOST record that may precede it. */
#define LARGEST_RECORD (65536 + 64)

/* How each of our samples starts. */
struct sample_start {
	struct perf_event_header header;
	uint64_t id, address;
	uint32_t pid, tid;
	uint64_t time;
};

struct feed {
	struct perf_ring *ring;
	uint32_t cpu;
	bool is_side;
	const struct perf_event_header *next; /* NULL: see if anything was lost */
	uint64_t time;                        /* of `next`; for a loss, of the record before it */
	uint64_t released;                    /* the ring's tail, as the kernel knows it */
	bool was_full;
	uint64_t reported, announced; /* losses: by the kernel's records, and by ours */
};

int merge_prepare(struct merge *merge, struct streams *streams, struct samples *samples,
                  struct tapline_error *error)
{
	uint32_t count = streams->cpu_count * RING_KINDS;

	*merge = (struct merge){ .streams = streams,
		                 .samples = samples,
		                 .feeds = calloc(count, sizeof(*merge->feeds)),
		                 .heap = calloc(count, sizeof(*merge->heap)),
		                 .decoded = malloc(sizeof(*merge->decoded)),
		                 .clock_offset = tasks_clock_offset() };
	if (!merge->feeds || !merge->heap || !merge->decoded)
		return fail_for_memory(error);
	merge->feed_count = count;
	for (uint32_t i = 0; i < count; i++)
		merge->feeds[i] = (struct feed){
			.ring = &streams->cpus[i / RING_KINDS].rings[i % RING_KINDS],
			.cpu = i / RING_KINDS,
			.is_side = i % RING_KINDS == SIDE_RING,
		};
	for (uint32_t i = 0; i < streams->source_count; i++)
		merge->has_extras |= streams->sources[i].is_extra;
	merge->patience = tethers_are_needed(streams) ? 0 : PATIENCE;
	tethers_begin(&merge->tethers, streams);
	return 0;
}

void merge_release(struct merge *merge)
{
	tethers_release(&merge->tethers);
	free(merge->feeds);
	free(merge->heap);
	free(merge->decoded);
}

static const struct perf_layout *side_layout(const struct merge *merge)
{
	return &merge->streams->sources[SIDE_SOURCE].layout;
}

/* Finds the feed's next record, and its time. False if there is nothing to do. */
static bool advance(const struct merge *merge, struct feed *feed)
{
	const struct perf_event_header *next = perf_ring_peek(feed->ring);

	feed->next = next;
	if (!next)
		return feed->was_full;
	if (next->type == PERF_RECORD_SAMPLE && next->size >= sizeof(struct sample_start))
		feed->time =
			((const struct sample_start *)next)->time + (uint64_t)merge->clock_offset;
	else if (next->type != PERF_RECORD_LOST)
		feed->time = perf_record_time(side_layout(merge), next, next->size) +
		             (uint64_t)merge->clock_offset;
	return true;
}

static void sift_down(struct merge *merge, uint32_t at)
{
	struct feed **heap = merge->heap;

	for (uint32_t child; (child = 2 * at + 1) < merge->heap_count; at = child) {
		if (child + 1 < merge->heap_count && heap[child + 1]->time < heap[child]->time)
			child++;
		if (heap[at]->time <= heap[child]->time)
			return;

		struct feed *parent = heap[at];

		heap[at] = heap[child];
		heap[child] = parent;
	}
}

/* Returns whether a ring is filling up. */
static bool look(struct merge *merge)
{
	bool is_crowded = false;

	merge->heap_count = 0;
	for (uint32_t i = 0; i < merge->feed_count; i++) {
		struct feed *feed = &merge->feeds[i];
		struct perf_ring *ring = feed->ring;

		perf_ring_sync(ring);
		/*
		 * The kernel tells of a loss only with the next record that fits, if one ever
		 * comes.
		 */
		if (!feed->is_side && ring->head > feed->released &&
		    ring->head - feed->released + LARGEST_RECORD > ring->size)
			feed->was_full = true;
		feed->released = ring->tail;
		is_crowded |= ring->head - ring->tail > ring->size / 4;
		if (advance(merge, feed))
			merge->heap[merge->heap_count++] = feed;
	}
	for (uint32_t i = merge->heap_count / 2; i-- > 0;)
		sift_down(merge, i);
	return is_crowded;
}

static void stamp(const struct merge *merge, const struct feed *feed, struct tapline_record *record)
{
	record->time = merge->watermark;
	record->cpu = merge->streams->cpus[feed->cpu].number;
}

/* `total` is of all the losses in this ring up to `until`. */
static bool announce_loss(struct merge *merge, struct feed *feed, uint64_t total, uint64_t until,
                          const struct tapline_sink *sink)
{
	struct tapline_lost lost = {
		.record = { .size = sizeof(lost),
		            .kind = TAPLINE_RECORD_LOST,
		            .pid = TAPLINE_NONE,
		            .tid = TAPLINE_NONE },
		.count = total > feed->announced ? total - feed->announced : 0,
		.until = GREATER(until, merge->watermark),
	};

	if (lost.count == 0 && merge->streams->counts_losses)
		return true;
	samples_forget(merge->samples);
	feed->announced += lost.count;
	stamp(merge, feed, &lost.record);
	return sink->deliver(sink, &lost.record);
}

static bool count_losses(struct merge *merge, struct feed *feed, const struct tapline_sink *sink)
{
	uint64_t total = streams_lost(merge->streams, feed->cpu);

	return announce_loss(merge, feed, total, monotonic_now(), sink);
}

static bool take_lost_record(struct merge *merge, struct feed *feed,
                             const struct tapline_sink *sink)
{
	const struct tapline_lost *lost = &merge->decoded->lost;

	if (feed->is_side) {
		if (!merge->has_told_of_side_loss)
			host_warn(merge->streams->host,
			          "some changes to tasks and their mappings were lost: names of "
			          "processes and frames may be missing or out of date");
		merge->has_told_of_side_loss = true;
		return true;
	}
	samples_forget(merge->samples);
	/* The record counts extra parts too, which are not hits. */
	if (merge->has_extras && merge->streams->counts_losses)
		return count_losses(merge, feed, sink);
	feed->reported += lost->count;
	return announce_loss(merge, feed, feed->reported,
	                     lost->until + (uint64_t)merge->clock_offset, sink);
}

static bool take_sample(struct merge *merge, const struct feed *feed,
                        const struct tapline_sink *sink)
{
	const struct streams *streams = merge->streams;
	struct perf_decoded *decoded = merge->decoded;
	uint64_t id = ((const struct sample_start *)feed->next)->id;

	if (!merge->last_stream || merge->last_stream->id != id)
		merge->last_stream = streams_find(streams, id);
	if (!merge->last_stream ||
	    perf_decode(&streams->sources[merge->last_stream->source].layout, feed->next,
	                feed->next->size, decoded) != PERF_DECODED)
		return true;
	stamp(merge, feed, &decoded->record);
	return !samples_finish(merge->samples, merge->last_stream, decoded) ||
	       sink->deliver(sink, &decoded->record);
}

/* False if the sink wants no more. */
static bool take(struct merge *merge, struct feed *feed, const struct tapline_sink *sink)
{
	const struct perf_event_header *next = feed->next;
	struct perf_decoded *decoded = merge->decoded;

	merge->watermark = GREATER(merge->watermark, feed->time);
	if (!next) {
		feed->was_full = false;
		return count_losses(merge, feed, sink);
	}
	perf_ring_consume(feed->ring, next);
	if (next->type == PERF_RECORD_SAMPLE)
		return next->size < sizeof(struct sample_start) || take_sample(merge, feed, sink);
	if (perf_decode(side_layout(merge), next, next->size, decoded) != PERF_DECODED)
		return true;
	if (decoded->record.kind == TAPLINE_RECORD_LOST)
		return take_lost_record(merge, feed, sink);
	tethers_note(&merge->tethers, merge->streams, &decoded->record);
	stamp(merge, feed, &decoded->record);
	return sink->deliver(sink, &decoded->record);
}

bool merge_drain(struct merge *merge, const struct tapline_sink *sink, bool is_stopped)
{
	uint64_t limit = monotonic_now();

	if (!look(merge))
		limit -= LESSER(limit, merge->patience);
	if (is_stopped)
		limit = TAPLINE_FINISHED;
	merge->last_stream = NULL;
	for (uint32_t taken = 1; merge->heap_count > 0 && merge->heap[0]->time <= limit; taken++) {
		struct feed *feed = merge->heap[0];

		if (!take(merge, feed, sink) || taken == BATCH_RECORDS ||
		    feed->ring->tail - feed->released > feed->ring->size / BATCH_SHARE)
			return true;
		if (!advance(merge, feed))
			merge->heap[0] = merge->heap[--merge->heap_count];
		sift_down(merge, 0);
	}
	merge->watermark = GREATER(merge->watermark, limit);
	return false;
}

uint64_t merge_lost(const struct merge *merge)
{
	uint64_t lost = 0;

	for (uint32_t i = 0; i < merge->feed_count; i++) {
		const struct feed *feed = &merge->feeds[i];
		uint64_t counted = feed->is_side ? 0 : streams_lost(merge->streams, feed->cpu);

		lost += GREATER(counted, feed->announced);
	}
	return lost;
}
