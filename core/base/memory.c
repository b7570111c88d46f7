/* SPDX-License-Identifier: MIT */
#include "base/memory.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_BLOCK_SIZE = 4096, LARGEST_BLOCK_SIZE = 1 << 20 };

struct arena_block {
	struct arena_block *next;
	size_t used, capacity;
	alignas(max_align_t) unsigned char bytes[];
};

__attribute__((weak)) _Noreturn void memory_exhausted(void)
{
	abort();
}

static size_t total_size(size_t count, size_t size)
{
	size_t total;

	if (__builtin_mul_overflow(count, size, &total) || total > PTRDIFF_MAX / 2)
		memory_exhausted();
	return total ? total : 1;
}

void *heap_alloc(size_t count, size_t size)
{
	void *memory = calloc(1, total_size(count, size));

	if (!memory)
		memory_exhausted();
	return memory;
}

void *heap_resize(void *memory, size_t count, size_t size)
{
	void *resized = realloc(memory, total_size(count, size));

	if (!resized)
		memory_exhausted();
	return resized;
}

char *heap_string(const char *text)
{
	size_t size = strlen(text) + 1;

	return memcpy(heap_resize(NULL, size, 1), text, size);
}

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

static void *take(struct arena *arena, size_t size)
{
	struct arena_block *block = arena->blocks;

	size = (size + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
	if (!block || block->capacity - block->used < size) {
		size_t usual = block ? LESSER(2 * block->capacity, (size_t)LARGEST_BLOCK_SIZE)
		                     : FIRST_BLOCK_SIZE;
		size_t capacity = GREATER(size, usual);

		block = heap_resize(NULL, 1, sizeof(*block) + capacity);
		*block = (struct arena_block){ .next = arena->blocks, .capacity = capacity };
		arena->blocks = block;
	}
	block->used += size;
	return block->bytes + block->used - size;
}

void *arena_alloc(struct arena *arena, size_t count, size_t size)
{
	size_t total = total_size(count, size);

	return memset(take(arena, total), 0, total);
}

void *arena_copy(struct arena *arena, const void *bytes, size_t length)
{
	void *copy = take(arena, total_size(length, 1));

	return length ? memcpy(copy, bytes, length) : copy;
}

char *arena_string(struct arena *arena, const char *text)
{
	return text ? arena_copy(arena, text, strlen(text) + 1) : NULL;
}

char *arena_substring(struct arena *arena, const char *text, size_t length)
{
	char *copy = take(arena, total_size(length + 1, 1));

	if (length)
		memcpy(copy, text, length);
	copy[length] = '\0';
	return copy;
}

char *arena_vformat(struct arena *arena, const char *format, va_list arguments)
{
	char *text;
	int length = vasprintf(&text, format, arguments);

	if (length < 0)
		memory_exhausted();
	char *copy = arena_substring(arena, text, (size_t)length);

	free(text);
	return copy;
}

char *arena_format(struct arena *arena, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	char *text = arena_vformat(arena, format, arguments);

	va_end(arguments);
	return text;
}

void *arena_make_room(struct arena *arena, void *items, size_t count, size_t *capacity, size_t size)
{
	if (count < *capacity)
		return items;
	*capacity = count ? 2 * count : 4;
	void *moved = take(arena, total_size(*capacity, size));

	return count ? memcpy(moved, items, count * size) : moved;
}

void sort_items(void *items, size_t count, size_t size, int (*compare)(const void *, const void *))
{
	if (count > 1)
		qsort(items, count, size, compare);
}
