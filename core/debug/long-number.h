/* SPDX-License-Identifier: MIT */
#ifndef DEBUG_LONG_NUMBER_H
#define DEBUG_LONG_NUMBER_H

#include <tapline/event.h>

#include "base/memory.h"

/* Fills in a value whose kind is set, from a number's low 8 bytes and its `high_size` others. */
void long_number_value(struct arena *arena, uint64_t low, uint64_t high, unsigned high_size,
                       struct tapline_value *value);
/* The bits of the double that is nearest to an x87's number. */
uint64_t extended_as_double(uint64_t low, uint64_t high);

#endif
