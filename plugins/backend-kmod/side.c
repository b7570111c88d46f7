/* SPDX-License-Identifier: MIT */
#include "backend-kmod/side.h"

#include <errno.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define SIDE_RING_SIZE ((size_t)512 * 1024)
#define LARGEST_RECORD (4096 + 256)

static const struct perf_layout layout = {
	.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU,
	.sample_id_all = true,
	.big_endian = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__,
};

/* Running processes would each take an event for every thread, so they get the whole system's. */
int side_open(struct side_ring *side, const struct tapline_request *request, int cpu,
              struct tapline_error *error)
{
	bool is_command = request->scope == TAPLINE_SCOPE_COMMAND;
	bool mappings = request->wants_mappings || request->stack_mode != TAPLINE_STACK_NONE;
	int pid = is_command ? request->pids[0] : -1;
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_period = 1,
		.sample_type = layout.sample_type,
		.sample_id_all = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
		.disabled = is_command,
		.enable_on_exec = is_command,
		.inherit = is_command,
		.task = 1,
		.comm = 1,
		.comm_exec = 1,
		.mmap = mappings,
		.mmap2 = mappings,
	};

	perf_ask_for_build_ids(&attr, mappings);
	int descriptor = perf_open(&attr, pid, cpu);

	if (descriptor < 0 && errno == EINVAL && mappings) {
		perf_ask_for_build_ids(&attr, false);
		descriptor = perf_open(&attr, pid, cpu);
	}
	if (descriptor < 0 && errno == ENODEV)
		return 0;
	if (descriptor < 0)
		return tapline_fail(error, errno, "perf_event_open: %s", strerror(errno));
	if (perf_ring_map(&side->ring, descriptor, SIDE_RING_SIZE, error)) {
		close(descriptor);
		return -1;
	}
	side->descriptor = descriptor;
	return 0;
}

void side_close(struct side_ring *side)
{
	if (side->ring.page)
		close(side->descriptor);
	perf_ring_unmap(&side->ring);
}

void side_sync(struct side_ring *side)
{
	side->next = NULL;
	perf_ring_sync(&side->ring);
	side->was_full |= side->ring.head - side->released > SIDE_RING_SIZE - LARGEST_RECORD;
	side->released = side->ring.tail;
}

uint64_t side_next_time(struct side_ring *side)
{
	if (!side->next)
		side->next = perf_ring_peek(&side->ring);
	if (side->next && side->next->type != PERF_RECORD_LOST)
		side->time = perf_record_time(&layout, side->next, side->next->size);
	return side->next || side->was_full ? side->time : UINT64_MAX;
}

bool side_take(struct side_ring *side, struct perf_decoded *decoded)
{
	const struct perf_event_header *record = side->next;
	bool was_in_gap = side->is_in_gap;

	side->next = NULL;
	if (record)
		perf_ring_consume(&side->ring, record);
	side->is_in_gap = !record || record->type == PERF_RECORD_LOST;
	if (!side->is_in_gap)
		return perf_decode(&layout, record, record->size, decoded) == PERF_DECODED;
	side->was_full = false;
	decoded->lost = (struct tapline_lost){ { sizeof(decoded->lost), TAPLINE_RECORD_LOST,
		                                 side->time, TAPLINE_NONE, TAPLINE_NONE,
		                                 TAPLINE_NONE, TAPLINE_CONTEXT_KERNEL },
		                               .of_tasks = true };
	return !was_in_gap;
}
