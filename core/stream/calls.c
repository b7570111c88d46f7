/* SPDX-License-Identifier: MIT */
#include "stream/calls.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

/* The note itself, the allocator's share and the map's. */
enum { OVERHEAD = sizeof(struct call_note) + 64 };

static struct map *notes_of(const struct calls *calls, int32_t tid)
{
	return map_get(&calls->threads, (uint32_t)tid, 0);
}

struct call_note *calls_find(const struct calls *calls, struct call_key key)
{
	const struct map *notes = notes_of(calls, key.tid);

	return notes ? map_get(notes, key.frame, (uintptr_t)key.topic) : NULL;
}

/* Returns the note that it hid. */
static struct call_note *free_note(struct calls *calls, struct call_note *note)
{
	struct call_note *outer = note->outer;

	calls->size -= OVERHEAD + note->size;
	free(note);
	return outer;
}

void calls_remove(struct calls *calls, struct call_key key)
{
	struct map *notes = notes_of(calls, key.tid);
	struct call_note *note = notes ? map_remove(notes, key.frame, (uintptr_t)key.topic) : NULL;
	struct call_note *outer = note ? free_note(calls, note) : NULL;

	if (outer)
		map_put(notes, key.frame, (uintptr_t)key.topic, outer);
}

void calls_remove_all(struct calls *calls, struct call_key key)
{
	struct map *notes = notes_of(calls, key.tid);

	for (struct call_note *note = notes ? map_remove(notes, key.frame, (uintptr_t)key.topic)
	                                    : NULL;
	     note;)
		note = free_note(calls, note);
}

struct eviction {
	uint64_t up_to; /* notes of this time or older go */
	bool spares_kernel;
	bool counts;
};

static void sift_thread(struct calls *calls, int32_t tid, struct eviction eviction)
{
	struct map *notes = notes_of(calls, tid);
	struct map kept = { 0 };

	if (!notes)
		return;
	MAP_EACH (entry, notes) {
		struct call_note *first = entry->value;

		for (struct call_note **link = &first; *link;) {
			if ((*link)->time > eviction.up_to ||
			    (eviction.spares_kernel && !(*link)->in_program)) {
				link = &(*link)->outer;
				continue;
			}
			calls->dropped += eviction.counts ? (*link)->awaited : 0;
			*link = free_note(calls, *link);
		}
		if (first)
			map_put(&kept, entry->key, entry->subkey, first);
	}
	map_release(notes);
	*notes = kept;
	if (kept.count == 0)
		free(map_remove(&calls->threads, (uint32_t)tid, 0));
}

static void drop_up_to(struct calls *calls, uint64_t time)
{
	int32_t *tids = heap_alloc(calls->threads.count, sizeof(*tids));
	size_t count = 0;

	MAP_EACH (thread, &calls->threads)
		tids[count++] = (int32_t)thread->key;
	while (count > 0)
		sift_thread(calls, tids[--count], (struct eviction){ time, .counts = true });
	free(tids);
}

static void make_room(struct calls *calls, uint64_t now)
{
	uint64_t oldest = now;

	MAP_EACH (thread, &calls->threads)
		MAP_EACH (entry, (struct map *)thread->value)
			for (const struct call_note *note = entry->value; note; note = note->outer)
				oldest = MIN(oldest, note->time);
	for (uint64_t age = (now - oldest) / 2; calls->size > calls->limit / 4 * 3; age /= 2)
		drop_up_to(calls, age ? now - age : UINT64_MAX);
}

static struct call_note *new_note(struct calls *calls, int32_t tid, size_t size)
{
	if (!notes_of(calls, tid))
		map_put(&calls->threads, (uint32_t)tid, 0, heap_alloc(1, sizeof(struct map)));
	calls->size += OVERHEAD + size;
	return heap_resize(NULL, 1, sizeof(struct call_note) + size);
}

struct call_note *calls_add(struct calls *calls, struct call_key key, uint64_t time, size_t size,
                            bool replaces)
{
	if (replaces)
		calls_remove_all(calls, key);
	if (calls->size > calls->limit)
		make_room(calls, time);
	struct call_note *note = new_note(calls, key.tid, size);

	*note = (struct call_note){ time, calls_find(calls, key), .size = size };
	map_put(notes_of(calls, key.tid), key.frame, (uintptr_t)key.topic, note);
	return note;
}

void calls_begin_thread(struct calls *calls, int32_t tid, int32_t parent_tid)
{
	sift_thread(calls, tid, (struct eviction){ .up_to = UINT64_MAX });
	const struct map *inherited = notes_of(calls, parent_tid);

	if (!inherited || calls->size > calls->limit)
		return;
	MAP_EACH (entry, inherited) {
		struct call_note *first = NULL;
		struct call_note **link = &first;

		for (const struct call_note *note = entry->value; note && note->in_program;
		     note = note->outer) {
			*link = memcpy(new_note(calls, tid, note->size), note,
			               sizeof(*note) + note->size);
			link = &(*link)->outer;
		}
		*link = NULL;
		if (first)
			map_put(notes_of(calls, tid), entry->key, entry->subkey, first);
	}
}

void calls_end_program(struct calls *calls, int32_t tid)
{
	sift_thread(calls, tid, (struct eviction){ UINT64_MAX, .spares_kernel = true });
}

void calls_clear(struct calls *calls)
{
	drop_up_to(calls, UINT64_MAX);
	map_release(&calls->threads);
}
