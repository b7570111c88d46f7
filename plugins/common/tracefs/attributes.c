/* SPDX-License-Identifier: MIT */
#include "common/tracefs/attributes.h"

#include <fcntl.h>
#include <stdlib.h>
#include <tapline/cursor.h>
#include <time.h>
#include <unistd.h>

#include "common/tracefs/breakpoints.h"

#define MEBIBYTE (UINT64_C(1) << 20)
#define SMALLEST_RING (MEBIBYTE / 8)
#define LARGEST_RING (1024 * MEBIBYTE)
/* By default, all rings together take no more than this share of the memory. */
#define MEMORY_SHARE 16
#define USUAL_CHAIN_LIMIT 127

struct perf_event_attr attributes_plain(uint32_t type, uint64_t config)
{
	return (struct perf_event_attr){ .type = type,
		                         .config = config,
		                         .disabled = 1,
		                         .use_clockid = 1,
		                         .clockid = CLOCK_MONOTONIC };
}

/* Each costs the traced program time, and a walk by frame pointers takes few. */
static uint64_t register_mask(const struct tapline_request *request)
{
	const uint32_t walked = TAPLINE_REGISTER_PC | TAPLINE_REGISTER_SP | TAPLINE_REGISTER_FRAME |
	                        TAPLINE_REGISTER_LINK;
	const struct tapline_arch *arch = request->arch;
	bool wants_all = request->stack_mode == TAPLINE_STACK_DWARF ||
	                 (arch->flags & TAPLINE_ARCH_NO_USER_CHAIN);
	uint64_t mask = 0;

	for (uint32_t i = 0; i < arch->register_count; i++) {
		const struct tapline_register *known = tapline_register_at(arch, i);
		int32_t index = known->perf_index;

		if (index >= 0 && index < 64 && (wants_all || (known->roles & walked)))
			mask |= UINT64_C(1) << index;
	}
	return mask;
}

static void ask_for_stack(const struct streams *streams, const struct source *source,
                          struct perf_event_attr *attr)
{
	const struct tapline_request *request = streams->request;
	bool by_dwarf = request->stack_mode == TAPLINE_STACK_DWARF;
	/* One address more than is wanted shows whether the stack goes on. */
	uint64_t depth = request->stack_depth ? request->stack_depth + UINT64_C(1) : UINT16_MAX;

	if (!by_dwarf || !source->in_program) {
		attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
		attr->exclude_callchain_user = by_dwarf;
		attr->sample_max_stack = (uint16_t)MIN(depth, streams->chain_limit);
	}
	if (streams->stack_copy > 0 && !source->is_extra) {
		attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
		attr->sample_regs_user = register_mask(request);
		attr->sample_stack_user = streams->stack_copy;
	}
}

static void ask_for_side_records(const struct streams *streams, enum ring_kind ring,
                                 struct perf_event_attr *attr)
{
	const struct tapline_request *request = streams->request;

	attr->read_format = PERF_FORMAT_TOTAL_TIME_ENABLED;
	/* This event has no samples; asking for its count in them is what forbids the swaps. */
	if (streams->forbids_swaps)
		attr->sample_type |= PERF_SAMPLE_READ;
	attr->comm = attr->comm_exec = attr->task = 1;
	if (ring == WATCH_RING) {
		attr->mmap = attr->mmap2 = 1;
	} else if (request->wants_mappings || request->stack_mode != TAPLINE_STACK_NONE) {
		attr->mmap = attr->mmap2 = 1;
		perf_ask_for_build_ids(attr, streams->has_build_ids);
	}
}

static struct perf_event_attr identified(uint32_t type, uint64_t config)
{
	struct perf_event_attr attr = attributes_plain(type, config);

	/* The same for all, so that a record's id and time are found without knowing its source. */
	attr.sample_type =
		PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
	attr.sample_id_all = 1;
	return attr;
}

struct perf_event_attr attributes_of_names(void)
{
	struct perf_event_attr attr = identified(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);

	attr.comm = 1;
	return attr;
}

struct perf_event_attr attributes_of_source(const struct streams *streams, uint32_t source)
{
	const struct source *own = &streams->sources[source];
	struct perf_event_attr attr = own->ring == SAMPLE_RING
	                                      ? identified(PERF_TYPE_TRACEPOINT, 0)
	                                      : identified(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);

	attr.inherit = !streams_is_for_cpus(streams, own);
	attr.enable_on_exec = attr.inherit && !streams->is_running &&
	                      streams->request->scope == TAPLINE_SCOPE_COMMAND;
	if (own->ring != SAMPLE_RING) {
		ask_for_side_records(streams, own->ring, &attr);
		return attr;
	}
	if (own->is_output) {
		attr.type = PERF_TYPE_SOFTWARE;
		attr.config = PERF_COUNT_SW_BPF_OUTPUT;
		attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED;
	}
	attr.sample_period = 1;
	if (own->breakpoint)
		breakpoint_describe(own->breakpoint, &attr);
	else
		attr.sample_type |= PERF_SAMPLE_RAW;
	/* Otherwise a tracepoint that counts nanoseconds yields a sample for each of them. */
	if (own->format)
		attr.sample_type |= PERF_SAMPLE_PERIOD;
	attr.read_format |= streams->counts_losses ? READ_LOST : 0;
	if (own->has_stack)
		ask_for_stack(streams, own, &attr);
	return attr;
}

struct perf_layout attributes_layout(const struct perf_event_attr *attr)
{
	/* No event asks for both sets of registers, and either would lie at the same place. */
	uint64_t registers = attr->sample_regs_intr ? PERF_SAMPLE_REGS_USER : 0;

	return (struct perf_layout){ .sample_type = attr->sample_type | registers,
		                     .sample_regs_user =
		                             attr->sample_regs_user | attr->sample_regs_intr,
		                     .sample_max_stack = attr->sample_max_stack,
		                     .sample_id_all = true,
		                     .big_endian = TAPLINE_HOST_IS_BIG_ENDIAN };
}

bool attributes_open(struct perf_event_attr attr)
{
	int descriptor = perf_open(&attr, 0, -1);

	return descriptor >= 0 && close(descriptor) == 0;
}

void attributes_survey(struct streams *streams)
{
	struct perf_event_attr attr = attributes_plain(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
	char *limit = read_whole_file(AT_FDCWD, "/proc/sys/kernel/perf_event_max_stack", NULL);

	streams->chain_limit =
		limit ? (uint32_t)MIN(strtoul(limit, NULL, 10), UINT16_MAX) : USUAL_CHAIN_LIMIT;
	free(limit);
	streams->stack_copy = stack_copy_size(streams->host, streams->request);
	perf_ask_for_build_ids(&attr, true);
	streams->has_build_ids = attributes_open(attr);
	attr.read_format = READ_LOST;
	streams->counts_losses = attributes_open(attr);
	attr.inherit = 1;
	attr.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_READ;
	streams->forbids_swaps = attributes_open(attr);
}

size_t attributes_affordable(const struct streams *streams, size_t size)
{
	uint64_t memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);

	while (size > SMALLEST_RING && (uint64_t)size * streams->cpu_count > memory / MEMORY_SHARE)
		size /= 2;
	return size;
}

/* A program can hit a probe in a tight loop, and a copy of the stack makes each hit large. */
static size_t default_ring_size(const struct streams *streams)
{
	bool is_large = streams->request->user_stack_size > 0;

	for (uint32_t i = 0; i < streams->source_count; i++)
		is_large |= streams->sources[i].in_program;
	return attributes_affordable(streams, (is_large ? 16 : 4) * MEBIBYTE);
}

size_t attributes_ring_size(const struct streams *streams, uint64_t wanted)
{
	uint64_t size = (uint64_t)sysconf(_SC_PAGESIZE);

	if (wanted == 0)
		wanted = default_ring_size(streams);
	while (size < wanted && size < LARGEST_RING)
		size *= 2;
	return (size_t)size;
}
