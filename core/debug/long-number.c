/* SPDX-License-Identifier: MIT */
/*
 * Integers of 128 bits, and floats of 80 or 128. One that a value's 64 bits hold exactly is an
 * ordinary number. Any other is its digits, as a string that text shows without quotes.
 */
#include "debug/long-number.h"

#include <float.h>
#include <math.h>
#include <string.h>

static void set_digits(struct tapline_value *value, const char *digits)
{
	value->kind = TAPLINE_VALUE_STRING;
	value->bytes = value->label = digits;
	value->length = (uint32_t)strlen(digits);
}

/* By halves of words, since a 32-bit host has no wider type. */
static const char *decimal(struct arena *arena, uint64_t low, uint64_t high, bool is_negative)
{
	enum { LONGEST = 41 };
	uint32_t parts[] = { (uint32_t)(high >> 32), (uint32_t)high, (uint32_t)(low >> 32),
		             (uint32_t)low };
	char *digits = (char *)arena_alloc(arena, LONGEST + 1, 1) + LONGEST;

	while (parts[0] | parts[1] | parts[2] | parts[3]) {
		uint64_t rest = 0;

		for (size_t i = 0; i < COUNT_OF(parts); i++) {
			rest = rest << 32 | parts[i];
			parts[i] = (uint32_t)(rest / 10);
			rest %= 10;
		}
		*--digits = (char)('0' + rest);
	}
	if (is_negative)
		*--digits = '-';
	return digits;
}

static void finish_integer(struct arena *arena, uint64_t low, uint64_t high,
                           struct tapline_value *value)
{
	bool is_signed = value->kind == TAPLINE_VALUE_SIGNED;
	bool is_negative = is_signed && (int64_t)high < 0;

	if (high == (is_signed && (int64_t)low < 0 ? UINT64_MAX : 0))
		value->number = low;
	else
		set_digits(value, decimal(arena, is_negative ? -low : low,
		                          is_negative ? ~high + (low == 0) : high, is_negative));
}

/* Both formats have a sign and 15 bits of exponent. The shorter one spells out its leading bit. */
static long double float_of(uint64_t low, uint64_t high, bool is_quad, bool *is_beyond_host)
{
	enum { BIAS = 16383, SPECIAL = 0x7fff, QUAD_HIGH_BITS = 48 };
	uint64_t top = is_quad ? high >> QUAD_HIGH_BITS : high;
	int exponent = (int)(top & SPECIAL);
	uint64_t upper = is_quad ? high & ((UINT64_C(1) << QUAD_HIGH_BITS) - 1) : 0;
	bool is_whole = is_quad ? !upper && !low : !(low << 1);
	int digits = is_quad ? 113 : 64;

	upper |= (uint64_t)(is_quad && exponent) << QUAD_HIGH_BITS;
	long double mantissa = ldexpl((long double)upper, 64) + (long double)low;
	long double number = exponent == SPECIAL
	                             ? (is_whole ? INFINITY : NAN)
	                             : ldexpl(mantissa, MAX(exponent, 1) - BIAS - (digits - 1));

	*is_beyond_host = exponent != SPECIAL && (isinf(number) || (number == 0 && mantissa != 0));
	return top > SPECIAL ? -number : number;
}

static void finish_float(struct arena *arena, uint64_t low, uint64_t high, bool is_quad,
                         struct tapline_value *value)
{
	bool is_beyond_host;
	long double number = float_of(low, high, is_quad, &is_beyond_host);
	double narrow = (double)number;

	if (is_beyond_host)
		value->status = TAPLINE_UNAVAILABLE;
	else if (narrow == number || isnan(number))
		memcpy(&value->number, &narrow, sizeof(narrow));
	else
		set_digits(value, arena_format(arena, "%.*Lg",
		                               is_quad ? LDBL_DIG : MIN(LDBL_DIG, 18) + 1, number));
}

uint64_t extended_as_double(uint64_t low, uint64_t high)
{
	bool is_beyond_host;
	double narrow = (double)float_of(low, (uint16_t)high, false, &is_beyond_host);

	memcpy(&low, &narrow, sizeof(low));
	return low;
}

void long_number_value(struct arena *arena, uint64_t low, uint64_t high, unsigned high_size,
                       struct tapline_value *value)
{
	if (value->kind == TAPLINE_VALUE_FLOAT)
		finish_float(arena, low, high, high_size == 8, value);
	else
		finish_integer(arena, low, high, value);
}
