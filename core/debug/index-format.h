/* SPDX-License-Identifier: MIT */
/*
 * The index file, little-endian on every host:
 *
 *     magic (with the version), file size (8), bucket count (4)
 *     for each bucket, and one more: offset (4), length (4), checksum (8)
 *     buckets, each a run of: kind (1), name, NUL, unit count (4), offsets of unit entries (5 each)
 *     in the extra bucket: the headers of the units
 *
 * A look-up reads and checks one bucket. A count of 0 means "too many to list".
 */
#ifndef DEBUG_INDEX_FORMAT_H
#define DEBUG_INDEX_FORMAT_H

#include <tapline/cursor.h>

#include "debug/index.h"

#define INDEX_MAGIC "tapline index 2"

enum {
	INDEX_HEADER_SIZE = sizeof(INDEX_MAGIC) + 8 + 4,
	INDEX_BUCKET_SIZE = 16,
	INDEX_UNIT_SIZE = 5,
};

static inline uint32_t index_bucket_of(uint64_t name_hash, uint64_t bucket_count)
{
	return (uint32_t)((name_hash >> 16) % bucket_count);
}

/* `identity` ties the file to one build's DWARF. */
static inline uint64_t index_checksum(uint64_t identity, uint32_t bucket, uint32_t bucket_count,
                                      const void *bytes, size_t length)
{
	return hash_bytes(bytes, length) ^ identity ^ ((uint64_t)bucket << 32 | bucket_count);
}

struct index {
	const char *path; /* NULL: it is kept in memory only */
	uint64_t identity;
	unsigned char *bytes;
	size_t size;
	bool is_mapped;
	uint32_t bucket_count; /* 0 until there is an index */
	Dwarf_Off prepared;    /* units up to here are cheap to seek to */
	bool has_reported_corruption;
};

struct index_entry {
	enum index_kind kind;
	const char *name;
	struct tapline_cursor units;
};

/* Each is false if what it reads is damaged. */
bool index_read_header(struct index *index);
bool index_open_bucket(const struct index *index, uint32_t number, struct tapline_cursor *bucket);
bool index_take_entry(struct tapline_cursor *bucket, struct index_entry *entry);

struct index_image {
	unsigned char *bytes; /* release with free() */
	size_t size;
	/* With any of these it lacks names that a later run might find, so it must not be kept. */
	bool was_interrupted, met_corruption;
	size_t missing_parts; /* units whose .dwo file could not be read */
};

struct index_image index_build(struct debug *debug, uint64_t identity);

#endif
