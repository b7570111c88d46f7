/* SPDX-License-Identifier: MIT */
/* Searching arrays, and arrays on the heap for code that must survive running out of memory. */
#ifndef LIB_ARRAY_H
#define LIB_ARRAY_H

#include <stdbool.h>
#include <stdlib.h>

/* How many of the first `count` positions `i` pass a test, where those that pass come first. */
#define BISECT(count, i, test)                                                                     \
	({                                                                                         \
		size_t low_ = 0;                                                                   \
		for (size_t high_ = (count); low_ < high_;) {                                      \
			size_t i = low_ + (high_ - low_) / 2;                                      \
			if (test)                                                                  \
				low_ = (i) + 1;                                                    \
			else                                                                       \
				high_ = (i);                                                       \
		}                                                                                  \
		low_;                                                                              \
	})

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
