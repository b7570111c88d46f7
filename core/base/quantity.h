/* SPDX-License-Identifier: MIT */
/* Numbers with units. Each takes the whole text, and is false on anything else or on overflow. */
#ifndef BASE_QUANTITY_H
#define BASE_QUANTITY_H

#include <stdbool.h>
#include <stdint.h>

/* Decimal or 0x, then perhaps K, M or G (powers of 1024), also written KB or KiB. */
bool parse_size(const char *text, uint64_t *number);
/* Such as 1.5s, in nanoseconds. The unit must be there: ns, us, ms, s, m, min or h. */
bool parse_duration(const char *text, uint64_t *nanoseconds);

struct tapline_value;

/* False unless it is a number too long for 64 bits, which comes as its digits. */
bool parse_long_number(const struct tapline_value *value, long double *number);

#endif
