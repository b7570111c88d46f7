/* SPDX-License-Identifier: MIT */
#include "base/quantity.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <tapline/event.h>

#include "base/clock.h"
#include "base/memory.h"

bool parse_size(const char *text, uint64_t *number)
{
	static const char units[] = "kmg";
	char *end = NULL;

	if (!isdigit((unsigned char)*text))
		return false;
	errno = 0;
	*number = strtoull(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
	end += strspn(end, " ");
	if (errno || !*end)
		return errno == 0;
	const char *unit = strchr(units, tolower((unsigned char)*end++));

	if (!unit || (*end && strcasecmp(end, "B") != 0 && strcasecmp(end, "iB") != 0))
		return false;
	return !__builtin_mul_overflow(*number, 1024U << ((unit - units) * 10), number);
}

static uint64_t nanoseconds_in(const char *unit)
{
	static const struct {
		const char *name;
		uint64_t nanoseconds;
	} units[] = {
		{ "ns", 1 },
		{ "us", MICROSECOND },
		{ "ms", MILLISECOND },
		{ "s", SECOND },
		{ "m", UINT64_C(60) * SECOND },
		{ "min", UINT64_C(60) * SECOND },
		{ "h", UINT64_C(3600) * SECOND },
	};

	for (size_t i = 0; i < COUNT_OF(units); i++)
		if (strcmp(units[i].name, unit) == 0)
			return units[i].nanoseconds;
	return 0;
}

bool parse_duration(const char *text, uint64_t *nanoseconds)
{
	static const char digits[] = "0123456789";
	const char *point = text + strspn(text, digits);
	const char *fraction = point + (*point == '.');
	const char *end = fraction + strspn(fraction, digits);
	uint64_t unit = nanoseconds_in(end + strspn(end, " "));

	errno = 0;
	if (!unit || (point == text && end == fraction) ||
	    __builtin_mul_overflow(strtoull(text, NULL, 10), unit, nanoseconds) || errno)
		return false;
	for (; fraction < end; fraction++) {
		unit /= 10;
		if (__builtin_add_overflow(*nanoseconds, (uint64_t)(*fraction - '0') * unit,
		                           nanoseconds))
			return false;
	}
	return true;
}

/* It is its own label, as is the name of a Rust variant, but no name begins as a number does. */
bool parse_long_number(const struct tapline_value *value, long double *number)
{
	char *end;

	if (value->kind != TAPLINE_VALUE_STRING || value->status != TAPLINE_OK || !value->label ||
	    !isdigit((unsigned char)value->label[*value->label == '-']))
		return false;
	*number = strtold(value->label, &end);
	return !*end;
}
