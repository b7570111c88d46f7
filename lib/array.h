/* SPDX-License-Identifier: MIT */
/* Arrays on the heap, for code that must survive running out of memory. */
#ifndef LIB_ARRAY_H
#define LIB_ARRAY_H

#include <stdbool.h>
#include <stdlib.h>

/* Room for one more item in an array that only this function has sized. NULL leaves it as it is. */
static inline void *array_grow(void *items, size_t count, size_t size)
{
	return count & (count - 1) ? items : reallocarray(items, count ? 2 * count : 1, size);
}

/* Appends the value given last. False if memory has run out. */
#define APPEND(items, count, ...)                                                                  \
	({                                                                                         \
		__typeof__(items) grown_ = array_grow(items, count, sizeof(*(items)));             \
		if (grown_) {                                                                      \
			(items) = grown_;                                                          \
			grown_[(count)++] = __VA_ARGS__;                                           \
		}                                                                                  \
		grown_ != NULL;                                                                    \
	})

/* A zeroed list is empty. Release `items` with free(). */
struct pointers {
	void **items;
	size_t count;
};

/* Fails for NULL too, so that it can be given what an allocation returned. */
static inline bool pointers_add(struct pointers *list, void *pointer)
{
	return pointer && APPEND(list->items, list->count, pointer);
}

#endif
