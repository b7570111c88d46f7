/* SPDX-License-Identifier: MIT */
/* Splits an x86 instruction into its parts, without knowing what it does. */
#ifndef ARCH_X86_ENCODING_H
#define ARCH_X86_ENCODING_H

#include <tapline/cursor.h>

#define X86_LONGEST 15

enum x86_map { X86_MAP_PLAIN = 0, X86_MAP_0F = 1, X86_MAP_0F38 = 2, X86_MAP_0F3A = 3 };

struct x86_encoding {
	uint32_t length;
	uint8_t map; /* enum x86_map, or another that a vector prefix names */
	uint8_t opcode;
	uint8_t modrm;
	uint8_t rex;
	bool vector; /* has a VEX, EVEX or XOP prefix */
	bool short_operand, short_address, repeat, lock;
	bool flat_segment; /* names es, cs, ss or ds */
	int64_t immediate;
};

/* False if the instruction is unknown or cut short. */
bool x86_split(const unsigned char *bytes, size_t length, bool long_mode,
               struct x86_encoding *encoding);

#endif
