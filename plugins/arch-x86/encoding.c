/* SPDX-License-Identifier: MIT */
#include "arch-x86/encoding.h"

/*
 * What follows each opcode, sixteen to a row:
 *   .  nothing          b  a byte            w  two bytes       e  three bytes
 *   z  two or four bytes, by operand size    v  as z, or eight  a  an address
 *   j  a near offset    p  a far pointer     x  no such opcode
 *   m  ModRM            B  ModRM, then b     Z  ModRM, then z   r  ModRM that names registers
 *   t  B for `test`, else m                  T  Z for `test`, else m
 *   D  ModRM, then four bytes                q  m, or with a prefix (SSE4a) two bytes more
 */
static const char plain_forms[] = "mmmmbz..mmmmbz.x"
				  "mmmmbz..mmmmbz.."
				  "mmmmbzx.mmmmbzx."
				  "mmmmbzx.mmmmbzx."
				  "................"
				  "................"
				  "..mmxxxxzZbB...."
				  "bbbbbbbbbbbbbbbb"
				  "BZBBmmmmmmmmmmmm"
				  "..........p....."
				  "aaaa....bz......"
				  "bbbbbbbbvvvvvvvv"
				  "BBw.mmBZe.w..b.."
				  "mmmmbbx.mmmmmmmm"
				  "bbbbbbbbjjpb...."
				  "x.xx..tT......mm";

static const char escaped_forms[] = "mmmmx.....x.xm.B"
				    "mmmmmmmmmmmmmmmm"
				    "rrrrxxxxmmmmmmmm"
				    "......x.xxxxxxxx"
				    "mmmmmmmmmmmmmmmm"
				    "mmmmmmmmmmmmmmmm"
				    "mmmmmmmmmmmmmmmm"
				    "BBBBmmm.qmxxmmmm"
				    "jjjjjjjjjjjjjjjj"
				    "mmmmmmmmmmmmmmmm"
				    "...mBmmm...mBmmm"
				    "mmmmmmmmmmBmmmmm"
				    "mmBmBBBm........"
				    "mmmmmmmmmmmmmmmm"
				    "mmmmmmmmmmmmmmmm"
				    "mmmmmmmmmmmmmmmm";

static const char gone_in_long_mode[] = "\x06\x07\x0e\x16\x17\x1e\x1f\x27\x2f\x37\x3f\x60\x61\x82"
					"\x9a\xce\xd4\xd5\xea";

enum { VEX3 = 0xc4, VEX2 = 0xc5, EVEX = 0x62, XOP = 0x8f };

static uint8_t take_byte(struct tapline_cursor *cursor)
{
	return (uint8_t)tapline_take_unsigned(cursor, 1);
}

static bool note_prefix(uint8_t byte, struct x86_encoding *encoding)
{
	switch (byte) {
	case 0x66:
		return encoding->short_operand = true;
	case 0x67:
		return encoding->short_address = true;
	case 0xf0:
		return encoding->lock = true;
	case 0xf2:
	case 0xf3:
		return encoding->repeat = true;
	case 0x26:
	case 0x2e:
	case 0x36:
	case 0x3e:
		return encoding->flat_segment = true;
	case 0x64:
	case 0x65:
		return encoding->based_segment = true;
	default:
		return false;
	}
}

/* Returns the first byte after them. */
static uint8_t take_prefixes(struct tapline_cursor *cursor, bool long_mode,
                             struct x86_encoding *encoding)
{
	for (;;) {
		uint8_t byte = take_byte(cursor);

		if (long_mode && (byte & 0xf0) == 0x40)
			encoding->rex = byte;
		else if (note_prefix(byte, encoding))
			encoding->rex = 0; /* it counts only directly before the opcode */
		else
			return byte;
	}
}

/* These bytes are older opcodes too, told apart by a ModRM byte that those cannot have. */
static bool starts_vector_prefix(uint8_t byte, const struct tapline_cursor *cursor, bool long_mode)
{
	if (cursor->left == 0)
		return false;
	if (byte == XOP)
		return (*cursor->at & 0x1f) >= 8;
	return (byte == VEX2 || byte == VEX3 || byte == EVEX) && (long_mode || *cursor->at >= 0xc0);
}

static char take_vector_opcode(struct tapline_cursor *cursor, uint8_t prefix, bool long_mode,
                               struct x86_encoding *encoding)
{
	uint8_t first = take_byte(cursor);

	encoding->vector = true;
	if (long_mode)
		encoding->rex = (uint8_t)~first >> 5 & (prefix == VEX2 ? X86_REX_MIDDLE : 7);
	encoding->map = prefix == VEX2 ? X86_MAP_0F : first & (prefix == EVEX ? 0x07 : 0x1f);
	if (prefix != VEX2)
		tapline_take_bytes(cursor, prefix == EVEX ? 2 : 1);
	encoding->opcode = take_byte(cursor);

	if (prefix == XOP)
		return (char)(encoding->map <= 10 ? "BmD"[encoding->map - 8] : 'x');
	if (encoding->map == X86_MAP_0F && encoding->opcode == 0x77)
		return '.';
	if (encoding->map == X86_MAP_0F)
		return escaped_forms[encoding->opcode] == 'B' ? 'B' : 'm';
	if (encoding->map == X86_MAP_0F3A)
		return 'B';
	if (encoding->map == X86_MAP_0F38)
		return 'm';
	return prefix == EVEX && (encoding->map == 5 || encoding->map == 6) ? 'm' : 'x';
}

/* Returns the form of what follows. */
static char take_opcode(struct tapline_cursor *cursor, bool long_mode,
                        struct x86_encoding *encoding)
{
	uint8_t byte = take_prefixes(cursor, long_mode, encoding);

	if (starts_vector_prefix(byte, cursor, long_mode))
		return take_vector_opcode(cursor, byte, long_mode, encoding);
	if (byte != 0x0f) {
		encoding->opcode = byte;
		if (long_mode && memchr(gone_in_long_mode, byte, sizeof(gone_in_long_mode) - 1))
			return 'x';
		return plain_forms[byte];
	}
	byte = take_byte(cursor);
	if (byte != 0x38 && byte != 0x3a) {
		encoding->map = X86_MAP_0F;
		encoding->opcode = byte;
		return escaped_forms[byte];
	}
	encoding->map = byte == 0x38 ? X86_MAP_0F38 : X86_MAP_0F3A;
	encoding->opcode = take_byte(cursor);
	return byte == 0x38 ? 'm' : 'B';
}

static int64_t take_signed(struct tapline_cursor *cursor, unsigned width)
{
	return width ? tapline_sign_extend(tapline_take_unsigned(cursor, width), 8 * width) : 0;
}

static void take_memory_operand(struct tapline_cursor *cursor, bool sixteen_bits,
                                struct x86_encoding *encoding)
{
	unsigned mode = encoding->modrm >> 6;
	unsigned base = encoding->modrm & 7;

	if (mode == 3)
		return;
	if (!sixteen_bits && base == 4) {
		encoding->sib = take_byte(cursor);
		base = encoding->sib & 7;
	}
	if (mode == 1)
		encoding->displacement = take_signed(cursor, 1);
	else if (mode == 2 || base == (sixteen_bits ? 6 : 5))
		encoding->displacement = take_signed(cursor, sixteen_bits ? 2 : 4);
}

static unsigned immediate_width(char form, bool long_mode, const struct x86_encoding *encoding)
{
	bool wide = encoding->rex & X86_REX_WIDE;
	bool is_test = x86_extension(encoding) < 2;
	unsigned operand = encoding->short_operand && !wide ? 2 : 4;

	switch (form) {
	case 'b':
	case 'B':
		return 1;
	case 'w':
		return 2;
	case 'e':
		return 3;
	case 'D':
		return 4;
	case 'z':
	case 'Z':
		return operand;
	case 'v':
		return wide ? 8 : operand;
	case 'j':
		return long_mode ? 4 : operand;
	case 'p':
		return operand + 2;
	case 'a':
		return (long_mode ? 8U : 4U) >> encoding->short_address;
	case 't':
		return is_test;
	case 'T':
		return is_test ? operand : 0;
	case 'q':
		return encoding->short_operand || encoding->repeat ? 2 : 0;
	default:
		return 0;
	}
}

bool x86_split(const unsigned char *bytes, size_t length, bool long_mode,
               struct x86_encoding *encoding)
{
	struct tapline_cursor cursor =
		tapline_cursor_over(bytes, length < X86_LONGEST ? length : X86_LONGEST, false);

	*encoding = (struct x86_encoding){ 0 };
	char form = take_opcode(&cursor, long_mode, encoding);

	if (form == 'x')
		return false;
	if (strchr("mBZrtTDq", form)) {
		encoding->modrm = take_byte(&cursor);
		if (form != 'r')
			take_memory_operand(&cursor, !long_mode && encoding->short_address,
			                    encoding);
	}
	encoding->immediate = take_signed(&cursor, immediate_width(form, long_mode, encoding));
	if (cursor.overrun)
		return false;
	encoding->length = (uint32_t)(cursor.at - bytes);
	return true;
}
