/* SPDX-License-Identifier: MIT */
#include "lib/arena.h"

#include <stdalign.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_BLOCK_SIZE = 4096, LARGEST_BLOCK_SIZE = 1 << 20 };

struct arena_block {
	struct arena_block *next;
	size_t used, capacity;
	alignas(max_align_t) unsigned char bytes[];
};

static void release_blocks(struct arena_block *block)
{
	while (block) {
		struct arena_block *next = block->next;

		free(block);
		block = next;
	}
}

void arena_release(struct arena *arena)
{
	release_blocks(arena->blocks);
	arena->blocks = NULL;
}

void arena_reset(struct arena *arena)
{
	if (!arena->blocks)
		return;
	release_blocks(arena->blocks->next);
	arena->blocks->next = NULL;
	arena->blocks->used = 0;
}

void *arena_try_take(struct arena *arena, size_t count, size_t size)
{
	struct arena_block *block = arena->blocks;

	if (__builtin_mul_overflow(count, size, &size) || size > PTRDIFF_MAX / 2)
		return NULL;
	size = (size + !size + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
	if (!block || block->capacity - block->used < size) {
		size_t capacity = block ? 2 * block->capacity : FIRST_BLOCK_SIZE;

		capacity = capacity > LARGEST_BLOCK_SIZE ? LARGEST_BLOCK_SIZE : capacity;
		capacity = capacity < size ? size : capacity;
		block = malloc(sizeof(*block) + capacity);
		if (!block)
			return NULL;
		*block = (struct arena_block){ .next = arena->blocks, .capacity = capacity };
		arena->blocks = block;
	}
	block->used += size;
	return block->bytes + block->used - size;
}

void *arena_try_alloc(struct arena *arena, size_t count, size_t size)
{
	void *memory = arena_try_take(arena, count, size);

	return memory ? memset(memory, 0, count * size) : NULL;
}

void *arena_try_copy(struct arena *arena, const void *bytes, size_t length)
{
	void *copy = arena_try_take(arena, length, 1);

	return copy && length ? memcpy(copy, bytes, length) : copy;
}
