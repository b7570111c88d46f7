/* SPDX-License-Identifier: MIT */
/* A hash table from pairs of numbers to pointers. A zeroed map is empty and ready. */
#ifndef BASE_MAP_H
#define BASE_MAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct map_entry {
	uint64_t key, subkey;
	void *value; /* NULL in a free slot */
};

struct map {
	struct map_entry *entries;
	size_t count, capacity;
};

void *map_get(const struct map *map, uint64_t key, uint64_t subkey);
/* The value must not be NULL. */
void map_put(struct map *map, uint64_t key, uint64_t subkey, void *value);
/* Returns the value that was there, or NULL. */
void *map_remove(struct map *map, uint64_t key, uint64_t subkey);
/* For a map that is a set: adds the key, and returns whether it was new. */
bool map_first_sight(struct map *map, uint64_t key, uint64_t subkey);
/* Frees the table, not the values, and leaves the map empty. */
void map_release(struct map *map);

/* Declares `entry` as each entry in turn. The map must not change meanwhile. */
#define MAP_EACH(entry, map)                                                                       \
	for (struct map_entry *entry = map_next(map, NULL); entry; entry = map_next(map, entry))
struct map_entry *map_next(const struct map *map, struct map_entry *previous);

/* The same on every host, so it may be stored. */
uint64_t hash_bytes(const void *bytes, size_t length);

#endif
