/* SPDX-License-Identifier: MIT */
/* The names of error numbers, the kernel's internal ones too. */
#ifndef BASE_ERRNO_NAMES_H
#define BASE_ERRNO_NAMES_H

#include <stdbool.h>
#include <stdint.h>

/* The kernel keeps this many values below zero for errors, in pointers too. */
enum { LAST_ERROR_NUMBER = 4095 };

static inline bool is_negative_errno(int64_t number)
{
	return number < 0 && number >= -LAST_ERROR_NUMBER;
}

/* NULL if it has none. */
const char *errno_name(uint64_t number);
/* 0 if it is no such name. */
int errno_number(const char *name);

#endif
