/* SPDX-License-Identifier: MIT */
#include "common/tracefs/merge.h"

#include <errno.h>
#include <stdlib.h>

#include "common/tracefs/tasks.h"

/* Long enough that nearly all records keep their own stamps. */
#define PATIENCE (5 * MILLISECOND)
#define MERGED_RINGS (SIDE_RING + 1)
#define BATCH_RECORDS 4096
/* A batch also ends when it holds back this share of a ring from the kernel. */
#define BATCH_SHARE 8

/* How each of our samples starts. */
struct sample_start {
	struct perf_event_header header;
	uint64_t id, address;
	uint32_t pid, tid;
	uint64_t time;
};

struct feed {
	struct perf_ring *ring; /* the kernel's, or the spool's */
	struct spool *spool;    /* may be NULL */
	uint32_t cpu;
	bool is_side;
	const struct perf_event_header *next; /* NULL: see if anything was lost */
	uint64_t time;                        /* of `next`; for a loss, of the record before it */
	uint64_t released;                    /* the ring's tail, as the kernel knows it */
	bool was_full;
	bool is_flushed;              /* since its last sample */
	bool is_in_gap;               /* a loss of side records was the last that it had to tell */
	uint64_t extras;              /* samples taken that are no hits */
	uint64_t reported, announced; /* losses: by the kernel's records, and by ours */
};

int merge_prepare(struct merge *merge, struct streams *streams, struct samples *samples,
                  struct tapline_error *error)
{
	uint32_t count = streams->cpu_count * MERGED_RINGS;

	*merge = (struct merge){ .streams = streams,
		                 .samples = samples,
		                 .feeds = calloc(count, sizeof(*merge->feeds)),
		                 .decoded = malloc(sizeof(*merge->decoded)),
		                 .clock_offset = tasks_clock_offset() };
	if (!merge->feeds || !time_heap_reserve(&merge->heap, count) || !merge->decoded)
		return fail_for_memory(error);
	merge->feed_count = count;
	for (uint32_t i = 0; i < count; i++) {
		struct cpu_rings *cpu = &streams->cpus[i / MERGED_RINGS];
		struct spool *spool = cpu->spools[i % MERGED_RINGS];

		merge->feeds[i] = (struct feed){
			.ring = spool ? &spool->ring : &cpu->rings[i % MERGED_RINGS],
			.spool = spool,
			.cpu = i / MERGED_RINGS,
			.is_side = i % MERGED_RINGS == SIDE_RING,
		};
	}
	for (uint32_t i = 0; i < streams->source_count; i++)
		merge->has_extras |= streams->sources[i].is_extra;
	return 0;
}

void merge_release(struct merge *merge)
{
	notices_free(merge->notices);
	free(merge->feeds);
	free(merge->heap.entries);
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

static struct time_entry entry_of(struct feed *feed)
{
	/* At equal times, a task's name and mappings come before its sample. */
	return (struct time_entry){ feed->time, !feed->is_side, feed };
}

/* Returns whether a ring is filling up. */
static bool look(struct merge *merge)
{
	bool is_crowded = false;

	merge->heap.count = 0;
	for (uint32_t i = 0; i < merge->feed_count; i++) {
		struct feed *feed = &merge->feeds[i];
		struct perf_ring *ring = feed->ring;

		if (feed->spool) {
			perf_ring_release(ring);
			spool_fill(merge->streams, feed->spool);
			feed->was_full |= atomic_exchange(&feed->spool->was_full, false);
		}
		perf_ring_sync(ring);
		feed->was_full |= !feed->spool &&
		                  perf_ring_may_have_lost(
					  ring, feed->released,
					  largest_record(feed->is_side ? SIDE_RING : SAMPLE_RING));
		feed->released = ring->tail;
		is_crowded |= ring->head - ring->tail > ring->size / 4;
		if (advance(merge, feed))
			time_heap_add(&merge->heap, entry_of(feed));
	}
	/* A watcher leaves them before it lets the thread run, so none is missing for a sample. */
	notices_take_records(&merge->streams->notices, &merge->notices);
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
		.until = MAX(until, merge->watermark),
	};

	if (lost.count == 0 && merge->streams->counts_losses)
		return true;
	samples_forget(merge->samples);
	feed->announced += lost.count;
	stamp(merge, feed, &lost.record);
	return sink->deliver(sink, &lost.record);
}

/*
 * The hits that a ring has lost. Before Linux 6.0 there is only the sum of its LOST records, which
 * count extra parts too. Those that are still unread pass for lost, until the end.
 */
static uint64_t lost_hits(const struct merge *merge, const struct feed *feed)
{
	struct stream_counts counts = streams_count(merge->streams, feed->cpu);
	uint64_t lost_extras = counts.extras - MIN(counts.extras, feed->extras);

	if (merge->streams->counts_losses)
		return counts.lost;
	return feed->reported - MIN(feed->reported, lost_extras);
}

static bool announce_gap(struct merge *merge, struct feed *feed, const struct tapline_sink *sink)
{
	struct tapline_lost lost = { .record = { .size = sizeof(lost),
		                                 .kind = TAPLINE_RECORD_LOST,
		                                 .pid = TAPLINE_NONE,
		                                 .tid = TAPLINE_NONE },
		                     .until = monotonic_now(),
		                     .of_tasks = true };

	feed->was_full = false;
	if (feed->is_in_gap)
		return true;
	feed->is_in_gap = true;
	if (merge->task_gaps++ == 0)
		host_warn(merge->streams->host,
		          "some changes to tasks and their mappings were lost: for a moment, "
		          "processes and frames have no names");
	samples_note(merge->samples, &lost.record);
	stamp(merge, feed, &lost.record);
	return sink->deliver(sink, &lost.record);
}

/* A ring that was full has been read to its end. */
static bool take_end(struct merge *merge, struct feed *feed, const struct tapline_sink *sink)
{
	if (feed->is_side)
		return announce_gap(merge, feed, sink);
	feed->was_full = false;
	if (merge->streams->counts_losses)
		return announce_loss(merge, feed, lost_hits(merge, feed), monotonic_now(), sink);
	/* In a small ring, the flush's own record is enough to look like a full one. */
	if (feed->is_flushed)
		return true;
	feed->is_flushed = true;
	perf_ring_release(feed->ring);
	feed->released = feed->ring->tail;
	streams_flush_losses(merge->streams, feed->cpu);
	announce_loss(merge, feed, 0, monotonic_now(), sink);
	/* The next batch has the count. */
	return false;
}

static bool take_lost_record(struct merge *merge, struct feed *feed,
                             const struct tapline_sink *sink)
{
	const struct tapline_lost *lost = &merge->decoded->lost;

	if (feed->is_side)
		return announce_gap(merge, feed, sink);
	samples_forget(merge->samples);
	feed->reported += lost->count;
	/* The record counts extra parts too, which are not hits. */
	if (merge->has_extras)
		return announce_loss(merge, feed, lost_hits(merge, feed), monotonic_now(), sink);
	return announce_loss(merge, feed, feed->reported,
	                     lost->until + (uint64_t)merge->clock_offset, sink);
}

static bool take_sample(struct merge *merge, struct feed *feed, const struct tapline_sink *sink)
{
	struct perf_decoded *decoded = merge->decoded;
	struct stream *stream = &merge->last_stream;

	feed->is_flushed = false;
	if (!streams_decode_sample(merge->streams, feed->next, stream, decoded))
		return true;
	feed->extras += merge->streams->sources[stream->source].is_extra;
	if (feed->spool)
		spool_unfold(feed->spool, feed->next, &decoded->sample);
	stamp(merge, feed, &decoded->record);
	return !samples_finish(merge->samples, stream, decoded) ||
	       sink->deliver(sink, &decoded->record);
}

/* False to end the batch, as when the sink wants no more. */
static bool take(struct merge *merge, struct feed *feed, const struct tapline_sink *sink)
{
	const struct perf_event_header *next = feed->next;
	struct perf_decoded *decoded = merge->decoded;

	merge->watermark = MAX(merge->watermark, feed->time);
	if (!next)
		return take_end(merge, feed, sink);
	perf_ring_consume(feed->ring, next);
	if (next->type == PERF_RECORD_SAMPLE)
		return take_sample(merge, feed, sink);
	if (perf_decode(side_layout(merge), next, next->size, decoded) != PERF_DECODED)
		return true;
	if (decoded->record.kind == TAPLINE_RECORD_LOST)
		return take_lost_record(merge, feed, sink);
	/* Among samples, it is the one that has flushed their losses. */
	if (!feed->is_side)
		return true;
	feed->is_in_gap = false;
	samples_note(merge->samples, &decoded->record);
	stamp(merge, feed, &decoded->record);
	return sink->deliver(sink, &decoded->record);
}

static void take_notices(struct merge *merge, uint64_t until, const struct tapline_sink *sink)
{
	for (struct notice *first; (first = merge->notices) && first->record.time <= until;) {
		merge->notices = first->next;
		merge->watermark = MAX(merge->watermark, first->record.time);
		first->record.time = merge->watermark;
		samples_note(merge->samples, &first->record);
		sink->deliver(sink, &first->record);
		free(first);
	}
}

bool merge_drain(struct merge *merge, const struct tapline_sink *sink, bool is_stopped)
{
	uint64_t limit = monotonic_now();
	uint32_t taken = 0;

	if (!look(merge))
		limit -= MIN(limit, PATIENCE);
	if (is_stopped)
		limit = TAPLINE_FINISHED;
	for (struct feed *feed; (feed = time_heap_first(&merge->heap, limit));) {
		take_notices(merge, feed->time, sink);
		if (!take(merge, feed, sink) || ++taken == BATCH_RECORDS ||
		    feed->ring->tail - feed->released > feed->ring->size / BATCH_SHARE)
			return true;
		if (advance(merge, feed))
			time_heap_replace(&merge->heap, entry_of(feed));
		else
			time_heap_remove(&merge->heap);
	}
	take_notices(merge, limit, sink);
	merge->watermark = MAX(merge->watermark, limit);
	return false;
}

uint64_t merge_lost(const struct merge *merge)
{
	uint64_t lost = 0;

	for (uint32_t i = 0; i < merge->feed_count; i++) {
		const struct feed *feed = &merge->feeds[i];
		uint64_t counted = feed->is_side ? 0 : lost_hits(merge, feed);

		lost += MAX(counted, feed->announced);
	}
	return lost;
}
