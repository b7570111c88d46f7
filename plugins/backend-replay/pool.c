/* SPDX-License-Identifier: MIT */
#include "backend-replay/pool.h"

#include <stdalign.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

struct pool_piece {
	struct pool_piece *next;
	alignas(max_align_t) unsigned char bytes[];
};

void *pool_alloc(struct pool *pool, size_t count, size_t size)
{
	if (size != 0 && count > SIZE_MAX / 4 / size)
		return NULL;

	struct pool_piece *piece = calloc(1, sizeof(*piece) + count * size);

	if (!piece)
		return NULL;
	piece->next = pool->pieces;
	pool->pieces = piece;
	return piece->bytes;
}

void *pool_copy(struct pool *pool, const void *bytes, size_t length)
{
	void *copy = pool_alloc(pool, length, 1);

	return copy && length ? memcpy(copy, bytes, length) : copy;
}

void pool_release(struct pool *pool)
{
	while (pool->pieces) {
		struct pool_piece *next = pool->pieces->next;

		free(pool->pieces);
		pool->pieces = next;
	}
}

bool pointers_add(struct pointers *list, void *pointer)
{
	if (!pointer)
		return false;
	if (list->count == list->capacity) {
		size_t capacity = 2 * list->capacity + 16;
		void **items = reallocarray(list->items, capacity, sizeof(*items));

		if (!items)
			return false;
		list->items = items;
		list->capacity = capacity;
	}
	list->items[list->count++] = pointer;
	return true;
}
