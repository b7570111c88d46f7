/* SPDX-License-Identifier: MIT */
/* Reads the ring of a live perf event. A zeroed ring is unmapped. */
#ifndef COMMON_PERF_RING_H
#define COMMON_PERF_RING_H

#include <linux/perf_event.h>
#include <tapline/plugin.h>

struct perf_ring {
	struct perf_event_mmap_page *page;
	const unsigned char *data;
	size_t size;
	uint64_t head, tail;
	unsigned char *joined; /* holds a record that wraps around the end */
};

/* `release` is such as "5.14". */
bool perf_kernel_is_before(const char *release);
/* Fails on a kernel that is too old to trace. */
int perf_check_kernel(struct tapline_error *error);
/* Sets a flag that has no name in the headers of Linux 5.10. */
void perf_ask_for_build_ids(struct perf_event_attr *attr, bool wanted);
/* perf_event_open(2), closed on exec. Returns the descriptor, or -1 with errno set. */
int perf_open(struct perf_event_attr *attr, int pid, int cpu);

/*
 * `size` is a power of two, and at least a page. The descriptor stays the caller's; with -1 the
 * ring is plain memory, for the caller to fill.
 */
int perf_ring_map(struct perf_ring *ring, int descriptor, size_t size, struct tapline_error *error);
void perf_ring_unmap(struct perf_ring *ring);

/* Hands the room of consumed records back to the kernel. */
void perf_ring_release(struct perf_ring *ring);
/* Does that, and takes note of new records. */
void perf_ring_sync(struct perf_ring *ring);
/* The oldest record as of the last sync, or NULL. It lives until the next peek or sync. */
const struct perf_event_header *perf_ring_peek(struct perf_ring *ring);

/*
 * The kernel tells of a loss only with the next record that fits, if one ever comes. `released` is
 * the tail as it was before the last sync, and `largest` the most room that a record takes.
 */
static inline bool perf_ring_may_have_lost(const struct perf_ring *ring, uint64_t released,
                                           size_t largest)
{
	return ring->head > released && ring->head - released + largest > ring->size;
}

static inline void perf_ring_consume(struct perf_ring *ring, const struct perf_event_header *record)
{
	ring->tail += record->size;
}

#endif
