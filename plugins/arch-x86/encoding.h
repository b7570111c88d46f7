/* SPDX-License-Identifier: MIT */
/* Splits an x86 instruction into its parts, without knowing what it does. */
#ifndef ARCH_X86_ENCODING_H
#define ARCH_X86_ENCODING_H

#include <tapline/cursor.h>

#define X86_LONGEST 15

enum x86_map { X86_MAP_PLAIN = 0, X86_MAP_0F = 1, X86_MAP_0F38 = 2, X86_MAP_0F3A = 3 };

enum { X86_REX_BASE = 0x01, X86_REX_INDEX = 0x02, X86_REX_MIDDLE = 0x04, X86_REX_WIDE = 0x08 };

struct x86_encoding {
	uint32_t length;
	uint8_t map; /* enum x86_map, or another that a vector prefix names */
	uint8_t opcode;
	uint8_t modrm, sib;
	uint8_t rex; /* or those of its bits that a vector prefix holds */
	bool vector; /* has a VEX, EVEX or XOP prefix */
	bool short_operand, short_address, repeat, lock;
	bool flat_segment;  /* names es, cs, ss or ds */
	bool based_segment; /* names fs or gs */
	int64_t displacement, immediate;
};

/* The middle field of ModRM, which for some opcodes chooses the operation. */
static inline unsigned x86_extension(const struct x86_encoding *encoding)
{
	return encoding->modrm >> 3 & 7;
}

/* False if the instruction is unknown or cut short. */
bool x86_split(const unsigned char *bytes, size_t length, bool long_mode,
               struct x86_encoding *encoding);

#endif
