/* SPDX-License-Identifier: MIT */
#include "stream/stacks/callers.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

/* The kernel replaces at most 64 of a thread's return addresses, the outermost ones. */
#define MOST_CALLS 1024

void callers_release(struct callers *callers)
{
	for (struct kernel_call *call = callers->in_kernel, *next; call; call = next) {
		next = call->next;
		free(call);
	}
	free(callers->items);
	*callers = (struct callers){ 0 };
}

void callers_copy(struct callers *callers, const struct callers *original)
{
	for (size_t i = 0; i < original->count; i++)
		callers_begin(callers, &original->items[i]);
	callers->losses_seen = original->losses_seen;
}

void callers_begin(struct callers *callers, const struct open_call *call)
{
	while (callers->count > 0 && callers->items[callers->count - 1].frame <= call->frame)
		callers->count--;
	if (callers->count == MOST_CALLS)
		return;
	if (callers->count == callers->capacity) {
		callers->capacity = GREATER(2 * callers->capacity, 4U);
		callers->items = heap_resize(callers->items, callers->capacity, sizeof(*call));
	}
	callers->items[callers->count++] = *call;
}

const struct open_call *callers_at(const struct callers *callers, uint64_t frame)
{
	for (size_t i = callers->count; i-- > 0 && callers->items[i].frame <= frame;)
		if (callers->items[i].frame == frame)
			return &callers->items[i];
	return NULL;
}

const struct open_call *callers_above(const struct callers *callers, uint64_t frame,
                                      uint64_t function)
{
	for (size_t i = callers->count; i-- > 0;)
		if (callers->items[i].frame >= frame && callers->items[i].function == function)
			return &callers->items[i];
	return NULL;
}

struct kernel_call *callers_begin_in_kernel(struct callers *callers, uint64_t function,
                                            uint32_t caller_count)
{
	struct kernel_call **link = &callers->in_kernel;

	while (*link && (*link)->function != function)
		link = &(*link)->next;
	struct kernel_call *next = *link ? (*link)->next : NULL;

	*link = heap_resize(*link, 1, sizeof(**link) + caller_count * sizeof(uint64_t));
	**link = (struct kernel_call){ next, function, .caller_count = caller_count };
	return *link;
}

const struct kernel_call *callers_in_kernel(const struct callers *callers, uint64_t function)
{
	const struct kernel_call *call = callers->in_kernel;

	while (call && call->function != function)
		call = call->next;
	return call;
}
