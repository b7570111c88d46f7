/* SPDX-License-Identifier: MIT */
#include "output-perfdata/numbering.h"

#include <stdlib.h>

static bool grow(struct numbering *table)
{
	struct numbering grown = { .capacity = table->capacity ? 2 * table->capacity : 256,
		                   .count = table->count };

	grown.slots = calloc(grown.capacity, sizeof(*grown.slots));
	if (!grown.slots)
		return false;
	for (size_t i = 0; i < table->capacity; i++)
		if (table->slots[i].number)
			*numbering_slot(&grown, table->slots[i].key) = table->slots[i];
	free(table->slots);
	*table = grown;
	return true;
}

uint32_t numbering_add(struct numbering *table, uint64_t key)
{
	if (table->count >= table->capacity / 2 && !grow(table))
		return 0;
	*numbering_slot(table, key) = (struct numbered){ key, ++table->count };
	return table->count;
}

void numbering_release(struct numbering *table)
{
	free(table->slots);
	*table = (struct numbering){ 0 };
}
