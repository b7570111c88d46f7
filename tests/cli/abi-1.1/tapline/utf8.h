/* SPDX-License-Identifier: MIT */
/* For outputs that escape foreign text in their own way. It depends on no locale. */
#ifndef TAPLINE_UTF8_H
#define TAPLINE_UTF8_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Reads one character from at least one byte. Returns its length, or 0 if it is not UTF-8. */
static inline size_t tapline_utf8_decode(const char *text, size_t available, uint32_t *code)
{
	const unsigned char *bytes = (const unsigned char *)text;

	*code = bytes[0];
	if (bytes[0] < 0x80)
		return 1;
	size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
	uint32_t least = length == 4 ? 0x10000 : length == 3 ? 0x800 : 0x80;

	if (bytes[0] < 0xc0 || bytes[0] > 0xf4 || length > available)
		return 0;
	*code &= 0x7fU >> length;
	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		*code = *code << 6 | (bytes[i] & 0x3fU);
	}
	if (*code < least || *code > 0x10ffff || (*code >= 0xd800 && *code <= 0xdfff))
		return 0;
	return length;
}

/* False for controls, for what breaks a line or reorders it, and for what XML forbids. */
static inline bool tapline_utf8_printable(uint32_t code)
{
	if (code < 0xa0)
		return code >= ' ' && code < 0x7f;
	return code != 0x61c && code != 0x200e && code != 0x200f &&
	       (code < 0x2028 || code > 0x202e) && (code < 0x2066 || code > 0x2069) &&
	       code != 0xfffe && code != 0xffff;
}

#endif
