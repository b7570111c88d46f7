/* SPDX-License-Identifier: MIT */
#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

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

void *memory_required(void *memory)
{
	if (!memory)
		memory_exhausted();
	return memory;
}

void *heap_alloc(size_t count, size_t size)
{
	return memory_required(calloc(1, total_size(count, size)));
}

void *heap_resize(void *memory, size_t count, size_t size)
{
	return memory_required(realloc(memory, total_size(count, size)));
}

char *heap_string(const char *text)
{
	size_t size = strlen(text) + 1;

	return memcpy(heap_resize(NULL, size, 1), text, size);
}

void *arena_alloc(struct arena *arena, size_t count, size_t size)
{
	return memory_required(arena_try_alloc(arena, count, size));
}

void *arena_copy(struct arena *arena, const void *bytes, size_t length)
{
	return memory_required(arena_try_copy(arena, bytes, length));
}

char *arena_string(struct arena *arena, const char *text)
{
	return text ? arena_copy(arena, text, strlen(text) + 1) : NULL;
}

char *arena_substring(struct arena *arena, const char *text, size_t length)
{
	char *copy = memory_required(arena_try_take(arena, length + 1, 1));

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
	void *moved = memory_required(arena_try_take(arena, *capacity, size));

	return count ? memcpy(moved, items, count * size) : moved;
}

void sort_items(void *items, size_t count, size_t size, int (*compare)(const void *, const void *))
{
	if (count > 1)
		qsort(items, count, size, compare);
}
