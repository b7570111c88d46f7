/* SPDX-License-Identifier: MIT */
/* Judges what the kernel stored at a hit: each capture's value, or why there is none. */
#ifndef TRACEFS_VALUES_H
#define TRACEFS_VALUES_H

#include <tapline/record.h>

#include "common/tracefs/recipe.h"

/* What a primer leaves in a guard's field, just before the guard runs. It is one kernel word. */
static inline uint64_t values_canary(const struct recipe *recipe)
{
	return recipe->kernel_word_size == 8 ? UINT64_C(0x7ab1c5e9d2f0486b) : 0x7ab1c5e9;
}

/* The payload of one part's record. */
struct payload {
	const unsigned char *bytes; /* NULL if the record was lost */
	uint32_t length;
	uint32_t fields_start, fields_end; /* the second is within `length` */
};

struct hit {
	const struct recipe *recipe;
	const struct payload *payloads; /* one for each part */
	uint64_t site_address;          /* at run time */
};

/* A module that was loaded again has its data elsewhere. */
bool hit_module_has_moved(const struct hit *hit);
/* The bytes that values_judge() may need. */
size_t values_room(const struct recipe *recipe);
/* Fills in one for each capture. They point into `room` and the payloads. */
void values_judge(const struct hit *hit, struct tapline_captured *captured, unsigned char *room);
/* Gives the sample the copy of the kernel's stack, as far as its records were not lost. */
void values_kernel_stack(const struct hit *hit, struct tapline_sample *sample,
                         uint64_t room[KERNEL_STACK_WORDS]);
/* False if the slot's record was lost. */
bool values_number(const struct hit *hit, int32_t slot, uint64_t *number);

#endif
