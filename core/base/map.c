/* SPDX-License-Identifier: MIT */
#include "base/map.h"

#include <stdlib.h>

#include "base/memory.h"

static size_t home_of(const struct map *map, uint64_t key, uint64_t subkey)
{
	uint64_t mixed = (key ^ subkey * 0xff51afd7ed558ccdULL) * 0x9e3779b97f4a7c15ULL;

	return (size_t)(mixed >> 32) & (map->capacity - 1);
}

static struct map_entry *slot_of(const struct map *map, uint64_t key, uint64_t subkey)
{
	for (size_t i = home_of(map, key, subkey);; i = (i + 1) & (map->capacity - 1)) {
		struct map_entry *entry = &map->entries[i];

		if (!entry->value || (entry->key == key && entry->subkey == subkey))
			return entry;
	}
}

void *map_get(const struct map *map, uint64_t key, uint64_t subkey)
{
	return map->count ? slot_of(map, key, subkey)->value : NULL;
}

static void grow(struct map *map)
{
	struct map grown = { .count = map->count, .capacity = MAX(2 * map->capacity, 16U) };

	grown.entries = heap_alloc(grown.capacity, sizeof(*grown.entries));
	MAP_EACH (entry, map)
		*slot_of(&grown, entry->key, entry->subkey) = *entry;
	free(map->entries);
	*map = grown;
}

void map_put(struct map *map, uint64_t key, uint64_t subkey, void *value)
{
	if (2 * map->count >= map->capacity)
		grow(map);
	struct map_entry *entry = slot_of(map, key, subkey);

	map->count += !entry->value;
	*entry = (struct map_entry){ key, subkey, value };
}

void *map_remove(struct map *map, uint64_t key, uint64_t subkey)
{
	struct map_entry *entry = map->count ? slot_of(map, key, subkey) : NULL;

	if (!entry || !entry->value)
		return NULL;
	void *value = entry->value;
	size_t mask = map->capacity - 1;
	size_t hole = (size_t)(entry - map->entries);

	/* Close the gap, so that no later entry is cut off from its home. */
	for (size_t i = (hole + 1) & mask; map->entries[i].value; i = (i + 1) & mask) {
		size_t home = home_of(map, map->entries[i].key, map->entries[i].subkey);

		if (((i - home) & mask) >= ((i - hole) & mask)) {
			map->entries[hole] = map->entries[i];
			hole = i;
		}
	}
	map->entries[hole].value = NULL;
	map->count--;
	return value;
}

void map_release(struct map *map)
{
	free(map->entries);
	*map = (struct map){ 0 };
}

struct map_entry *map_next(const struct map *map, struct map_entry *previous)
{
	for (size_t i = previous ? (size_t)(previous - map->entries) + 1 : 0; i < map->capacity;
	     i++)
		if (map->entries[i].value)
			return &map->entries[i];
	return NULL;
}

uint64_t hash_bytes(const void *bytes, size_t length)
{
	const unsigned char *at = bytes;
	uint64_t hash = 0xcbf29ce484222325ULL; /* FNV-1a */

	for (size_t i = 0; i < length; i++)
		hash = (hash ^ at[i]) * 0x100000001b3ULL;
	return hash;
}

bool map_first_sight(struct map *map, uint64_t key, uint64_t subkey)
{
	if (map_get(map, key, subkey))
		return false;
	map_put(map, key, subkey, map);
	return true;
}
