/* SPDX-License-Identifier: MIT */
/* No bytes lead the index's reader outside them. */
#include <stdlib.h>

#include "debug/index-format.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

static void read_entries(struct tapline_cursor bucket, const unsigned char *end)
{
	for (struct index_entry entry; index_take_entry(&bucket, &entry);)
		if ((const unsigned char *)entry.name + strlen(entry.name) >= end ||
		    entry.units.left % INDEX_UNIT_SIZE != 0 ||
		    entry.units.at + entry.units.left > end)
			abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
	enum { SIZE_BYTES = 8, MAX_BUCKETS = 64 };
	struct index index = { .size = sizeof(INDEX_MAGIC) + SIZE_BYTES + length };
	struct tapline_cursor bucket;

	/*
	 * A fuzzer guesses neither the header nor a checksum, so give it the one and skip the
	 * other.
	 */
	index.bytes = heap_alloc(index.size, 1);
	memcpy(index.bytes, INDEX_MAGIC, sizeof(INDEX_MAGIC));
	for (size_t i = 0; i < SIZE_BYTES; i++)
		index.bytes[sizeof(INDEX_MAGIC) + i] =
			(unsigned char)((uint64_t)index.size >> 8 * i);
	memcpy(index.bytes + sizeof(INDEX_MAGIC) + SIZE_BYTES, bytes, length);
	if (index_read_header(&index)) {
		for (uint32_t i = 0; i <= MIN(index.bucket_count, (uint32_t)MAX_BUCKETS); i++) {
			index_open_bucket(&index, i, &bucket);
			read_entries(bucket, index.bytes + index.size);
		}
	}
	read_entries(tapline_cursor_over(bytes, length, false), bytes + length);
	free(index.bytes);
	return 0;
}
