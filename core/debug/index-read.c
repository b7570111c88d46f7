/* SPDX-License-Identifier: MIT */
/* Reads an index, trusting none of its bytes. */
#include "debug/index-format.h"

bool index_read_header(struct index *index)
{
	struct tapline_cursor header = tapline_cursor_over(index->bytes, index->size, false);
	const void *magic = tapline_take_bytes(&header, sizeof(INDEX_MAGIC));
	uint64_t size = tapline_take_unsigned(&header, 8);

	index->bucket_count = (uint32_t)tapline_take_unsigned(&header, 4);
	return magic && memcmp(magic, INDEX_MAGIC, sizeof(INDEX_MAGIC)) == 0 &&
	       size == index->size && index->bucket_count > 0;
}

bool index_open_bucket(const struct index *index, uint32_t number, struct tapline_cursor *bucket)
{
	struct tapline_cursor table = tapline_cursor_over(index->bytes, index->size, false);
	struct tapline_cursor file = table;

	tapline_take_bytes(&table, INDEX_HEADER_SIZE + (uint64_t)number * INDEX_BUCKET_SIZE);
	tapline_take_bytes(&file, tapline_take_unsigned(&table, 4));
	size_t length = (size_t)tapline_take_unsigned(&table, 4);
	uint64_t checksum = tapline_take_unsigned(&table, 8);
	const void *bytes = tapline_take_bytes(&file, length);

	*bucket = tapline_cursor_over(bytes, bytes ? length : 0, false);
	return !table.overrun && !file.overrun &&
	       checksum ==
	               index_checksum(index->identity, number, index->bucket_count, bytes, length);
}

bool index_take_entry(struct tapline_cursor *bucket, struct index_entry *entry)
{
	entry->kind = (enum index_kind)tapline_take_unsigned(bucket, 1);
	entry->name = tapline_take_string(bucket);
	uint64_t size = tapline_take_unsigned(bucket, 4) * INDEX_UNIT_SIZE;

	entry->units = tapline_cursor_over(tapline_take_bytes(bucket, size), (size_t)size, false);
	return !bucket->overrun;
}
