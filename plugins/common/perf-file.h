/* SPDX-License-Identifier: MIT */
/* The layout of a perf.data file, and of what tapline adds to it. See docs/recordings.md. */
#ifndef COMMON_PERF_FILE_H
#define COMMON_PERF_FILE_H

#include <linux/perf_event.h>
#include <tapline/cursor.h>
#include <tapline/record.h>

/* As a number in the file's byte order; on a little-endian machine it spells PERFILE2. */
#define PERF_FILE_MAGIC UINT64_C(0x32454c4946524550)
#define PERF_TRACING_MAGIC "\x17\x08\x44tracing"
#define PERF_KERNEL_NAME "[kernel.kallsyms]"

struct perf_section {
	uint64_t offset, size;
};

struct perf_file_header {
	uint64_t magic;
	uint64_t size;            /* the pipe layout's header ends after this */
	uint64_t attr_entry_size; /* a perf_event_attr, then the section of its ids */
	struct perf_section attrs, data, unused;
	uint64_t features[4];
};

enum {
	PERF_PIPE_HEADER_SIZE = 16,
	PERF_RECORD_HEADER_SIZE = 8,
	PERF_LARGEST_RECORD = 65528,
	PERF_BUILD_ID_ROOM = 20,
	PERF_MISC_FORK_MADE_UP = 1 << 13,
	PERF_MISC_MMAP_BUILD_ID = 1 << 14,
	PERF_MISC_BUILD_ID_SIZE = 1 << 15,
};

enum perf_feature {
	PERF_FEATURE_TRACING_DATA = 1,
	PERF_FEATURE_BUILD_ID = 2,
	PERF_FEATURE_HOST_NAME = 3,
	PERF_FEATURE_KERNEL_RELEASE = 4,
	PERF_FEATURE_MACHINE_NAME = 6,
	PERF_FEATURE_CPU_COUNT = 7,
	PERF_FEATURE_EVENT_NAMES = 12,
	PERF_FEATURE_DIRECTORY = 24,
	PERF_FEATURE_CLOCK = 29,
	PERF_FEATURE_COUNT = 256,
};

/* Records that the kernel never makes. */
enum perf_tool_record {
	PERF_TOOL_ATTR = 64,
	PERF_TOOL_TRACING_DATA = 66,
	PERF_TOOL_BUILD_ID = 67,
	PERF_TOOL_ROUND = 68,
	PERF_TOOL_AUXTRACE = 71,
	PERF_TOOL_FEATURE = 80,
	PERF_TOOL_COMPRESSED = 81,
	PERF_TOOL_COMPRESSED_PADDED = 83,
};

#define RECORDING_SIGNATURE "tapline"
#define RECORDING_SAMPLE_TYPE                                                                      \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |            \
	 PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD | PERF_SAMPLE_RAW)

enum {
	RECORDING_VERSION = 1,
	RECORDING_DEEPEST_VALUE = 128,
	RECORDING_LARGEST_NOTE = 16 << 20,
	/* Where a sample's payload keeps the offset of the event's body; 0: in the note before. */
	RECORDING_BODY_POINTER = 8,
	NOTE_HEADER_SIZE = 16,
};

/*
 * perf stops at a record of an unknown type, but ignores what follows the header of the record
 * that ends a round. Notes travel there.
 */
enum note_kind {
	NOTE_START = 1,
	NOTE_TYPE = 2,
	NOTE_TEXT = 3,
	NOTE_LOCATION = 4,
	NOTE_FRAME = 5,
	NOTE_BODY = 6,
	NOTE_TOTALS = 7,
};

/* perf drops a whole chain that has any other marker, so the rest give 0. */
static inline uint64_t recording_chain_marker(uint32_t context)
{
	switch (context) {
	case TAPLINE_CONTEXT_KERNEL:
		return TAPLINE_CHAIN_KERNEL;
	case TAPLINE_CONTEXT_USER:
		return TAPLINE_CHAIN_USER;
	case TAPLINE_CONTEXT_HYPERVISOR:
		return TAPLINE_CHAIN_HYPERVISOR;
	default:
		return 0;
	}
}

/* Where a record keeps its checksum: outside notes, in the unused word after the CPU number. */
static inline size_t recording_checksum_offset(uint32_t type, size_t size)
{
	return type == PERF_RECORD_SAMPLE ? 44 : type == PERF_TOOL_ROUND ? 12 : size - 12;
}

/* Of a record whose size is a multiple of 8. The checksum's own bytes count as zero. */
static inline uint32_t recording_checksum(const unsigned char *record, size_t size, size_t offset)
{
	uint64_t sum = 0;

	for (size_t at = 0; at < size; at += 8) {
		struct tapline_cursor cursor = tapline_cursor_over(record + at, 8, false);
		uint64_t word = tapline_take_unsigned(&cursor, 8);

		sum ^= at + 4 == offset ? (uint32_t)word : word;
		sum = (sum << 29 | sum >> 35) * UINT64_C(0x9e3779b97f4a7c15);
	}
	return (uint32_t)(sum >> 32);
}

#endif
