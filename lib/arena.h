/* SPDX-License-Identifier: MIT */
/* Memory that is released all at once. A zeroed arena is empty and ready. */
#ifndef LIB_ARENA_H
#define LIB_ARENA_H

#include <stddef.h>

struct arena {
	struct arena_block *blocks;
};

/* These give NULL if memory has run out. The first leaves it as it is, and the second zeroes it. */
void *arena_try_take(struct arena *arena, size_t count, size_t size);
void *arena_try_alloc(struct arena *arena, size_t count, size_t size);
void *arena_try_copy(struct arena *arena, const void *bytes, size_t length);

void arena_release(struct arena *arena);
/* As arena_release(), but keeps a block for reuse. */
void arena_reset(struct arena *arena);

#endif
