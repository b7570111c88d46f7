/* SPDX-License-Identifier: MIT */
/* Turns perf's records, live or from a file of either byte order, into the SDK's. */
#ifndef COMMON_PERF_RECORD_H
#define COMMON_PERF_RECORD_H

#include <tapline/record.h>

/* What an event's perf_event_attr says about the shape of its records. */
struct perf_layout {
	uint64_t sample_type;
	uint64_t read_format;
	uint64_t branch_sample_type;
	uint64_t sample_regs_user;
	uint32_t sample_max_stack; /* a chain with this many addresses is cut; 0: unknown */
	bool sample_id_all;
	bool big_endian;
};

/* Large: keep one, and reuse it. It points into the bytes that it was decoded from. */
struct perf_decoded {
	union {
		struct tapline_record record;
		struct tapline_sample sample; /* the caller adds its site or its type and values */
		struct tapline_lost lost;     /* `until` is its time */
		struct tapline_mapping mapping;
		struct tapline_comm comm;
		struct tapline_fork fork;
	};
	uint64_t id; /* of the event; 0 if the record has none */
	uint64_t period;
	const unsigned char *raw; /* a sample's PERF_SAMPLE_RAW, or NULL */
	uint32_t raw_length;

	uint64_t registers[64];
	uint64_t chain[8192];
};

enum perf_outcome {
	PERF_DECODED = 0,
	PERF_SKIPPED = 1, /* of a type that the SDK lacks, or a mapping that holds no code */
	PERF_MALFORMED = 2,
};

/*
 * `bytes` is a whole record, from its header on. Decodes SAMPLE, MMAP, MMAP2, COMM, FORK, EXIT,
 * LOST and LOST_SAMPLES. What the layout lacks is TAPLINE_NONE or 0.
 */
enum perf_outcome perf_decode(const struct perf_layout *layout, const void *bytes, size_t length,
                              struct perf_decoded *decoded);

/*
 * Any event's layout will do: all events of a file keep the id at one position. 0 if it has none.
 */
uint64_t perf_record_id(const struct perf_layout *layout, const void *bytes, size_t length);
/* A record's time without decoding the rest. 0 if it has none. */
uint64_t perf_record_time(const struct perf_layout *layout, const void *bytes, size_t length);

#endif
