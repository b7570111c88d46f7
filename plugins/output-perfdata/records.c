/* SPDX-License-Identifier: MIT */
#include "output-perfdata/records.h"

#include <limits.h>
#include <sys/mman.h>

enum { LONGEST_CHAIN = 1024, FIRST_EVENT_ID = 1 };

void put_string(struct writer *out, const char *text)
{
	writer_bytes(out, text, strlen(text) + 1);
}

void put_padding(struct writer *out, size_t start)
{
	writer_repeat(out, '\0', (start - out->length) % 8);
}

size_t record_begin(struct writer *out, uint32_t type, uint16_t misc)
{
	struct perf_event_header header = { .type = type, .misc = misc };
	size_t start = out->length;

	writer_bytes(out, &header, sizeof(header));
	return start;
}

void record_end(struct writer *out, size_t start)
{
	put_padding(out, start);

	uint16_t size = (uint16_t)(out->length - start);

	patch(out, start + offsetof(struct perf_event_header, size), &size, sizeof(size));
}

void record_seal(struct writer *out, size_t start)
{
	struct perf_event_header header;

	record_end(out, start);
	if (out->failure)
		return;
	const unsigned char *record = (const unsigned char *)out->bytes + start;

	memcpy(&header, record, sizeof(header));

	size_t offset = recording_checksum_offset(header.type, header.size);

	patch_u32(out, start + offset, recording_checksum(record, header.size, offset));
}

static uint16_t record_cpu_mode(uint32_t context)
{
	switch (context) {
	case TAPLINE_CONTEXT_KERNEL:
		return PERF_RECORD_MISC_KERNEL;
	case TAPLINE_CONTEXT_USER:
		return PERF_RECORD_MISC_USER;
	case TAPLINE_CONTEXT_HYPERVISOR:
		return PERF_RECORD_MISC_HYPERVISOR;
	case TAPLINE_CONTEXT_GUEST_KERNEL:
		return PERF_RECORD_MISC_GUEST_KERNEL;
	case TAPLINE_CONTEXT_GUEST_USER:
		return PERF_RECORD_MISC_GUEST_USER;
	default:
		return PERF_RECORD_MISC_CPUMODE_UNKNOWN;
	}
}

static void put_task(struct writer *out, const struct tapline_record *record)
{
	put_u32(out, (uint32_t)record->pid);
	put_u32(out, (uint32_t)record->tid);
}

static void put_when_and_where(struct writer *out, const struct tapline_record *record)
{
	put_task(out, record);
	put_u64(out, record->time);
	put_u32(out, (uint32_t)record->cpu);
	put_u32(out, 0);
}

static void put_chain(struct writer *out, const struct tapline_stack *stack)
{
	uint32_t frame_count = stack ? stack->frame_count : 0;
	size_t start = out->length;
	uint64_t count = 0, current = 0;

	put_u64(out, 0);
	for (uint32_t i = 0; i < frame_count && count < LONGEST_CHAIN; i++) {
		const struct tapline_frame *frame = stack->frames[i];
		uint64_t marker = recording_chain_marker(frame->context);

		if (frame->inlined || !marker || frame->address >= TAPLINE_CHAIN_FIRST_MARKER)
			continue;
		if (marker != current) {
			put_u64(out, marker);
			current = marker;
			count++;
		}
		put_u64(out, stack->addresses ? stack->addresses[i] : frame->address);
		count++;
	}
	patch(out, start, &count, sizeof(count));
}

size_t sample_begin(struct writer *out, const struct tapline_event *event, bool with_chain)
{
	size_t start =
		record_begin(out, PERF_RECORD_SAMPLE, record_cpu_mode(event->record.context));

	put_u64(out, FIRST_EVENT_ID + (uint64_t)event->type->id);
	put_u64(out, event->address);
	put_when_and_where(out, &event->record);
	put_u64(out, 1); /* the period */
	if (with_chain)
		put_chain(out, event->stack);
	return start;
}

static void end_side_record(struct writer *out, size_t start, const struct tapline_record *record)
{
	put_padding(out, start);
	put_when_and_where(out, record);
	put_u64(out, FIRST_EVENT_ID);
	record_seal(out, start);
}

static void put_name(struct writer *out, const char *name)
{
	if (name)
		writer_bytes(out, name, strnlen(name, PATH_MAX - 32));
	writer_char(out, '\0');
}

static void put_file_identity(struct writer *out, const struct tapline_mapping *mapping,
                              bool has_build_id)
{
	if (has_build_id) {
		writer_char(out, (char)mapping->build_id_length);
		writer_repeat(out, '\0', 3);
		writer_bytes(out, mapping->build_id, mapping->build_id_length);
		writer_repeat(out, '\0', PERF_BUILD_ID_ROOM - mapping->build_id_length);
	} else {
		put_u64(out, 0); /* the device */
		put_u64(out, mapping->inode);
		put_u64(out, 0); /* the inode's generation */
	}
}

void put_mapping(struct writer *out, const struct tapline_mapping *mapping)
{
	bool is_kernel = mapping->path && strcmp(mapping->path, "[kernel]") == 0;
	bool has_build_id =
		mapping->build_id_length > 0 && mapping->build_id_length <= PERF_BUILD_ID_ROOM;
	uint16_t mode = mapping->record.context ? record_cpu_mode(mapping->record.context)
	                                        : PERF_RECORD_MISC_USER;
	size_t start = record_begin(out, PERF_RECORD_MMAP2,
	                            mode | (has_build_id ? PERF_MISC_MMAP_BUILD_ID : 0));

	put_task(out, &mapping->record);
	put_u64(out, mapping->start);
	put_u64(out, mapping->length);
	put_u64(out, is_kernel ? mapping->reference_address : mapping->file_offset);
	put_file_identity(out, mapping, has_build_id);
	put_u32(out, PROT_READ | PROT_EXEC);
	put_u32(out, MAP_PRIVATE);
	if (is_kernel)
		writer_text(out, PERF_KERNEL_NAME);
	put_name(out, is_kernel ? mapping->reference : mapping->path);
	end_side_record(out, start, &mapping->record);
}

void put_comm(struct writer *out, const struct tapline_comm *comm)
{
	size_t start =
		record_begin(out, PERF_RECORD_COMM, comm->exec ? PERF_RECORD_MISC_COMM_EXEC : 0);

	put_task(out, &comm->record);
	put_name(out, comm->comm);
	end_side_record(out, start, &comm->record);
}

static void put_fork_or_exit(struct writer *out, uint32_t type, const struct tapline_record *record,
                             int32_t parent_pid, int32_t parent_tid)
{
	size_t start = record_begin(out, type, 0);

	put_u32(out, (uint32_t)record->pid);
	put_u32(out, (uint32_t)parent_pid);
	put_u32(out, (uint32_t)record->tid);
	put_u32(out, (uint32_t)parent_tid);
	put_u64(out, record->time);
	end_side_record(out, start, record);
}

void put_fork(struct writer *out, const struct tapline_fork *fork)
{
	put_fork_or_exit(out, PERF_RECORD_FORK, &fork->record, fork->parent_pid, fork->parent_tid);
}

void put_exit(struct writer *out, const struct tapline_record *exit)
{
	put_fork_or_exit(out, PERF_RECORD_EXIT, exit, exit->pid, exit->tid);
}

void put_lost(struct writer *out, const struct tapline_lost *lost)
{
	size_t start = record_begin(out, PERF_RECORD_LOST, record_cpu_mode(lost->record.context));

	put_u64(out, FIRST_EVENT_ID);
	put_u64(out, lost->count);
	put_u64(out, lost->until); /* perf finds the trailer from the end, and never sees this */
	end_side_record(out, start, &lost->record);
}

void put_lost_total(struct writer *out, uint64_t count)
{
	size_t start = record_begin(out, PERF_RECORD_LOST_SAMPLES, 0);

	put_u64(out, count);
	end_side_record(out, start, &(struct tapline_record){ 0 });
}
