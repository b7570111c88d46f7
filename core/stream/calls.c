/* SPDX-License-Identifier: MIT */
#include "stream/calls.h"

#include <stdlib.h>

#include "base/memory.h"

/* When the recent notes take this much, they become the older ones, and those are dropped. */
enum { GENERATION_SIZE = 8 << 20, ALLOCATION_OVERHEAD = 64 };

static uint64_t subkey_of(struct call_key key)
{
	return (uintptr_t)key.topic * 0x9e3779b97f4a7c15ULL + (uint32_t)key.tid;
}

static struct call_note *find_in(const struct map *map, struct call_key key)
{
	struct call_note *note = map_get(map, key.frame, subkey_of(key));

	return note && note->key.topic == key.topic && note->key.tid == key.tid ? note : NULL;
}

struct call_note *calls_find(const struct calls *calls, struct call_key key)
{
	struct call_note *note = find_in(&calls->recent, key);

	return note ? note : find_in(&calls->older, key);
}

static void drop_all(struct map *map)
{
	MAP_EACH (entry, map) {
		for (struct call_note *note = entry->value, *outer; note; note = outer) {
			outer = note->outer;
			free(note);
		}
	}
	map_release(map);
}

void calls_remove(struct calls *calls, struct call_key key)
{
	struct map *map = find_in(&calls->recent, key) ? &calls->recent : &calls->older;
	struct call_note *note = find_in(map, key);

	if (!note)
		return;
	if (map == &calls->recent)
		calls->recent_size -= note->size;
	if (note->outer)
		map_put(map, key.frame, subkey_of(key), note->outer);
	else
		map_remove(map, key.frame, subkey_of(key));
	free(note);
}

struct call_note *calls_add(struct calls *calls, struct call_key key, uint64_t time, size_t size,
                            bool replaces)
{
	struct call_note *note = heap_resize(NULL, 1, sizeof(*note) + size);

	if (replaces)
		calls_remove(calls, key);
	if (calls->recent_size >= GENERATION_SIZE) {
		drop_all(&calls->older);
		*calls = (struct calls){ .older = calls->recent };
	}
	*note = (struct call_note){ key, time, map_get(&calls->recent, key.frame, subkey_of(key)),
		                    sizeof(*note) + size + ALLOCATION_OVERHEAD };
	calls->recent_size += note->size;
	map_put(&calls->recent, key.frame, subkey_of(key), note);
	return note;
}

void calls_clear(struct calls *calls)
{
	drop_all(&calls->recent);
	drop_all(&calls->older);
	calls->recent_size = 0;
}
