/* SPDX-License-Identifier: MIT */
/* Writes perf's records, in this machine's byte order. */
#ifndef PERFDATA_RECORDS_H
#define PERFDATA_RECORDS_H

#include "common/perf-file.h"
#include "common/writer.h"

static inline void put_u16(struct writer *out, uint16_t number)
{
	writer_bytes(out, &number, sizeof(number));
}

static inline void put_u32(struct writer *out, uint32_t number)
{
	writer_bytes(out, &number, sizeof(number));
}

static inline void put_u64(struct writer *out, uint64_t number)
{
	writer_bytes(out, &number, sizeof(number));
}

/* Overwrites what was put before, unless memory ran out for it. */
static inline void patch(struct writer *out, size_t offset, const void *bytes, size_t length)
{
	if (offset + length <= out->length)
		memcpy(out->bytes + offset, bytes, length);
}

static inline void patch_u32(struct writer *out, size_t offset, uint32_t number)
{
	patch(out, offset, &number, sizeof(number));
}

/* With its NUL. */
void put_string(struct writer *out, const char *text);
/* Fills with zeros, until the length since `start` is a multiple of 8. */
void put_padding(struct writer *out, size_t start);

/* Returns where the record starts, for one of the next two. */
size_t record_begin(struct writer *out, uint32_t type, uint16_t misc);
/* Pads the record and sets its size. */
void record_end(struct writer *out, size_t start);
/* Sets its checksum too. */
void record_seal(struct writer *out, size_t start);

/* Up to the length of the raw payload, which the caller adds. */
size_t sample_begin(struct writer *out, const struct tapline_event *event, bool with_chain);

void put_mapping(struct writer *out, const struct tapline_mapping *mapping);
void put_comm(struct writer *out, const struct tapline_comm *comm);
void put_fork(struct writer *out, const struct tapline_fork *fork);
void put_exit(struct writer *out, const struct tapline_record *exit);
void put_lost(struct writer *out, const struct tapline_lost *lost);
/* The figure that perf report gives as "Total Lost Samples". */
void put_lost_total(struct writer *out, uint64_t count);

#endif
