/* SPDX-License-Identifier: MIT */
/* Allocation that never returns NULL: arenas, growing arrays and the heap. */
#ifndef BASE_MEMORY_H
#define BASE_MEMORY_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/param.h>
#include <tapline/error.h>

#include "lib/arena.h"
#include "lib/array.h"

#define NEVER_NULL __attribute__((returns_nonnull))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
/*
 * What happens when memory runs out is the program's choice: it may define this. Sizes taken from
 * a file must be checked before they are allocated.
 */
_Noreturn void memory_exhausted(void);
/* Calls that if an allocation has given NULL. */
NEVER_NULL void *memory_required(void *memory);

/* Release these with free(). New memory is zero, except what heap_resize() adds. */
NEVER_NULL void *heap_alloc(size_t count, size_t size);
NEVER_NULL void *heap_resize(void *memory, size_t count, size_t size);
NEVER_NULL char *heap_string(const char *text);

NEVER_NULL void *arena_alloc(struct arena *arena, size_t count, size_t size);
NEVER_NULL void *arena_copy(struct arena *arena, const void *bytes, size_t length);
/* NULL stays NULL. */
char *arena_string(struct arena *arena, const char *text);
NEVER_NULL char *arena_substring(struct arena *arena, const char *text, size_t length);
TAPLINE_PRINTF(2, 3) NEVER_NULL char *arena_format(struct arena *arena, const char *format, ...);
TAPLINE_PRINTF(2, 0)
NEVER_NULL char *arena_vformat(struct arena *arena, const char *format, va_list arguments);

#define ARENA_NEW(arena, type) ((type *)arena_alloc(arena, 1, sizeof(type)))
#define ARENA_ARRAY(arena, type, count) ((type *)arena_alloc(arena, count, sizeof(type)))

/* A growing array in an arena. A zeroed list is empty. Growing moves the items. */
#define LIST_OF(type)                                                                              \
	struct {                                                                                   \
		__typeof__(type) *items;                                                           \
		size_t count, capacity;                                                            \
	}

NEVER_NULL void *arena_make_room(struct arena *arena, void *items, size_t count, size_t *capacity,
                                 size_t size);

/* Appends the value given last. */
#define LIST_ADD(arena, list, ...)                                                                 \
	do {                                                                                       \
		__typeof__(*(list)->items) added_ = __VA_ARGS__;                                   \
		(list)->items = arena_make_room(arena, (list)->items, (list)->count,               \
		                                &(list)->capacity, sizeof(__typeof__(added_)));    \
		(list)->items[(list)->count++] = added_;                                           \
	} while (0)

/* Declares `item` as a pointer to each item in turn. */
#define LIST_EACH(item, list)                                                                      \
	for (__typeof__(*(list)->items) *item = (list)->items;                                     \
	     item && item < (list)->items + (list)->count; item++)

#define LIST_SORT(list, compare)                                                                   \
	sort_items((list)->items, (list)->count, sizeof(__typeof__(*(list)->items)), compare)

/* As qsort(), but takes NULL for no items. */
void sort_items(void *items, size_t count, size_t size, int (*compare)(const void *, const void *));

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

typedef LIST_OF(const char *) string_list;

#endif
