/* SPDX-License-Identifier: MIT */
/*
 * A bounds-checked reader of foreign bytes. A read past the end yields zero or NULL and sets
 * `overrun`, which stays set, so that a run of reads needs one check.
 */
#ifndef TAPLINE_CURSOR_H
#define TAPLINE_CURSOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define TAPLINE_HOST_IS_BIG_ENDIAN (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)

struct tapline_cursor {
	const unsigned char *at;
	size_t left;
	bool big_endian;
	bool overrun;
};

static inline struct tapline_cursor tapline_cursor_over(const void *bytes, size_t length,
                                                        bool big_endian)
{
	struct tapline_cursor cursor = { (const unsigned char *)bytes, length, big_endian, false };

	return cursor;
}

static inline const void *tapline_take_bytes(struct tapline_cursor *cursor, uint64_t length)
{
	const unsigned char *start = cursor->at;

	if (length > cursor->left) {
		cursor->left = 0;
		cursor->overrun = true;
		return NULL;
	}
	if (length > 0) {
		cursor->at += length;
		cursor->left -= (size_t)length;
	}
	return start;
}

/* An integer of up to 8 bytes. */
static inline uint64_t tapline_take_unsigned(struct tapline_cursor *cursor, size_t width)
{
	const unsigned char *bytes = (const unsigned char *)tapline_take_bytes(cursor, width);
	uint64_t value = 0;

	if (!bytes || width > sizeof(value))
		return 0;
	if (!cursor->big_endian && !TAPLINE_HOST_IS_BIG_ENDIAN) {
		memcpy(&value, bytes, width);
		return value;
	}
	for (size_t i = 0; i < width; i++)
		value = value << 8 | bytes[cursor->big_endian ? i : width - 1 - i];
	return value;
}

/* An unsigned number in groups of 7 bits, the lowest first. */
static inline uint64_t tapline_take_uleb128(struct tapline_cursor *cursor)
{
	uint64_t value = 0;
	uint64_t byte = 0x80;

	for (unsigned shift = 0; byte & 0x80; shift += 7) {
		byte = tapline_take_unsigned(cursor, 1);
		value |= shift < 64 ? (byte & 0x7f) << shift : 0;
	}
	return value;
}

static inline uint64_t tapline_low_bits(uint64_t value, unsigned bits)
{
	return bits >= 64 ? value : value & ((UINT64_C(1) << bits) - 1);
}

static inline int64_t tapline_sign_extend(uint64_t value, unsigned bits)
{
	uint64_t sign = bits == 0 || bits >= 64 ? 0 : UINT64_C(1) << (bits - 1);

	return (int64_t)((tapline_low_bits(value, bits) ^ sign) - sign);
}

/* A string that ends with a NUL inside the bytes left. */
static inline const char *tapline_take_string(struct tapline_cursor *cursor)
{
	const unsigned char *end =
		cursor->left ? (const unsigned char *)memchr(cursor->at, 0, cursor->left) : NULL;

	return (const char *)tapline_take_bytes(cursor, end ? (uint64_t)(end - cursor->at) + 1
	                                                    : UINT64_MAX);
}

#endif
