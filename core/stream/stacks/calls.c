/* SPDX-License-Identifier: MIT */
#include "stream/stacks/calls.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

/* The kernel replaces at most 64 of a thread's return addresses, the outermost ones. */
#define MOST_CALLS 1024

void calls_release(struct calls *calls)
{
	for (struct kernel_call *call = calls->in_kernel, *next; call; call = next) {
		next = call->next;
		free(call);
	}
	free(calls->items);
	*calls = (struct calls){ 0 };
}

void calls_copy(struct calls *calls, const struct calls *original)
{
	for (size_t i = 0; i < original->count; i++)
		calls_begin(calls, &original->items[i]);
	calls->losses_seen = original->losses_seen;
}

void calls_begin(struct calls *calls, const struct call *call)
{
	while (calls->count > 0 && calls->items[calls->count - 1].frame <= call->frame)
		calls->count--;
	if (calls->count == MOST_CALLS)
		return;
	if (calls->count == calls->capacity) {
		calls->capacity = GREATER(2 * calls->capacity, 4U);
		calls->items = heap_resize(calls->items, calls->capacity, sizeof(*call));
	}
	calls->items[calls->count++] = *call;
}

const struct call *calls_at(const struct calls *calls, uint64_t frame)
{
	for (size_t i = calls->count; i-- > 0 && calls->items[i].frame <= frame;)
		if (calls->items[i].frame == frame)
			return &calls->items[i];
	return NULL;
}

const struct call *calls_above(const struct calls *calls, uint64_t frame, uint64_t function)
{
	for (size_t i = calls->count; i-- > 0;)
		if (calls->items[i].frame >= frame && calls->items[i].function == function)
			return &calls->items[i];
	return NULL;
}

struct kernel_call *calls_begin_in_kernel(struct calls *calls, uint64_t function,
                                          uint32_t caller_count)
{
	struct kernel_call **link = &calls->in_kernel;

	while (*link && (*link)->function != function)
		link = &(*link)->next;
	struct kernel_call *next = *link ? (*link)->next : NULL;

	*link = heap_resize(*link, 1, sizeof(**link) + caller_count * sizeof(uint64_t));
	**link = (struct kernel_call){ next, function, caller_count };
	return *link;
}

const struct kernel_call *calls_in_kernel(const struct calls *calls, uint64_t function)
{
	const struct kernel_call *call = calls->in_kernel;

	while (call && call->function != function)
		call = call->next;
	return call;
}
