/* SPDX-License-Identifier: MIT */
/* Memory that lives as long as a replay. All of these give NULL or false when it runs out. */
#ifndef REPLAY_POOL_H
#define REPLAY_POOL_H

#include <stdbool.h>
#include <stddef.h>

/* A zeroed pool is empty. */
struct pool {
	struct pool_piece *pieces;
};

/* Zeroed. */
void *pool_alloc(struct pool *pool, size_t count, size_t size);
void *pool_copy(struct pool *pool, const void *bytes, size_t length);
void pool_release(struct pool *pool);

/* A growing list of pointers; free() its items. A zeroed list is empty. */
struct pointers {
	void **items;
	size_t count, capacity;
};

/* Adding NULL fails. */
bool pointers_add(struct pointers *list, void *pointer);

#endif
