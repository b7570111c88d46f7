/* SPDX-License-Identifier: MIT */
/* Numbers keys from 1, in the order in which they first come. A zeroed table is empty. */
#ifndef PERFDATA_NUMBERING_H
#define PERFDATA_NUMBERING_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct numbering {
	struct numbered {
		uint64_t key;
		uint32_t number; /* 0 in a free slot */
	} * slots;
	size_t capacity;
	uint32_t count;
};

static inline struct numbered *numbering_slot(const struct numbering *table, uint64_t key)
{
	size_t mask = table->capacity - 1;
	size_t at = (size_t)(key * UINT64_C(0x9e3779b97f4a7c15) >> 32) & mask;

	while (table->slots[at].number && table->slots[at].key != key)
		at = (at + 1) & mask;
	return &table->slots[at];
}

/* 0 if the key is new. */
static inline uint32_t numbering_find(const struct numbering *table, uint64_t key)
{
	return table->count ? numbering_slot(table, key)->number : 0;
}

/* Takes a new key. 0 without memory. */
uint32_t numbering_add(struct numbering *table, uint64_t key);
void numbering_release(struct numbering *table);

#endif
