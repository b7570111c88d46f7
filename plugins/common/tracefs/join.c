/* SPDX-License-Identifier: MIT */
#include "common/tracefs/join.h"

#include <stdlib.h>
#include <string.h>

#include "common/tracefs/support.h"

/* Hits whose main part was filtered out stay until their thread hits again. */
#define MAX_PENDING 1024

/* Each payload follows one of these in a pending hit's bytes. */
struct piece {
	uint32_t position;
	struct payload payload;
};

struct pending {
	struct hitter hitter;
	const struct recipe *recipe; /* NULL: free */
	unsigned char *bytes;
	size_t length, capacity;
};

static struct pending *find(const struct joiner *joiner, struct hitter hitter)
{
	for (uint32_t i = 0; i < joiner->count; i++) {
		struct pending *pending = &joiner->items[i];

		if (pending->recipe && pending->hitter.cpu == hitter.cpu &&
		    (hitter.cpu != TAPLINE_NONE || pending->hitter.tid == hitter.tid))
			return pending;
	}
	return NULL;
}

static struct pending *find_room(struct joiner *joiner)
{
	for (uint32_t i = 0; i < joiner->count; i++)
		if (!joiner->items[i].recipe)
			return &joiner->items[i];
	if (joiner->count == MAX_PENDING)
		return &joiner->items[joiner->next_victim++ % MAX_PENDING];
	if (!APPEND(joiner->items, joiner->count, (struct pending){ 0 }))
		return NULL;
	return &joiner->items[joiner->count - 1];
}

static bool next_piece(const struct pending *pending, size_t *offset, struct piece *piece)
{
	if (*offset >= pending->length)
		return false;
	memcpy(piece, pending->bytes + *offset, sizeof(*piece));
	piece->payload.bytes = pending->bytes + *offset + sizeof(*piece);
	*offset += sizeof(*piece) + piece->payload.length;
	return true;
}

static bool is_same_hit(const struct pending *pending, struct hitter hitter,
                        const struct recipe *recipe)
{
	return pending && pending->recipe == recipe && pending->hitter.tid == hitter.tid;
}

static bool has_part(const struct pending *pending, uint32_t position)
{
	struct piece piece;

	for (size_t offset = 0; next_piece(pending, &offset, &piece);)
		if (piece.position == position)
			return true;
	return false;
}

static void append(struct pending *pending, const struct piece *piece)
{
	size_t length = pending->length + sizeof(*piece) + piece->payload.length;

	if (length > pending->capacity) {
		unsigned char *grown = realloc(pending->bytes, 2 * length);

		if (!grown)
			return;
		pending->bytes = grown;
		pending->capacity = 2 * length;
	}
	memcpy(pending->bytes + pending->length, piece, sizeof(*piece));
	memcpy(pending->bytes + pending->length + sizeof(*piece), piece->payload.bytes,
	       piece->payload.length);
	pending->length = length;
}

void joiner_keep(struct joiner *joiner, struct hitter hitter, const struct recipe *recipe,
                 uint32_t position, const struct payload *payload)
{
	struct piece piece = { position, *payload };
	struct pending *pending = find(joiner, hitter);

	if (!is_same_hit(pending, hitter, recipe) || has_part(pending, piece.position)) {
		pending = pending ? pending : find_room(joiner);
		if (!pending)
			return;
		pending->hitter = hitter;
		pending->recipe = recipe;
		pending->length = 0;
	}
	append(pending, &piece);
}

void joiner_take(struct joiner *joiner, struct hitter hitter, const struct recipe *recipe,
                 struct payload *payloads)
{
	struct pending *pending = find(joiner, hitter);
	struct piece piece;

	for (uint32_t i = 1; i <= recipe->part_count; i++)
		payloads[i].bytes = NULL;
	if (!is_same_hit(pending, hitter, recipe))
		return;
	for (size_t offset = 0; next_piece(pending, &offset, &piece);)
		payloads[piece.position] = piece.payload;
	pending->recipe = NULL;
}

/* A handler's record cannot be mistaken for a later hit's: that one's own would replace it. */
void joiner_forget(struct joiner *joiner)
{
	for (uint32_t i = 0; i < joiner->count; i++)
		if (joiner->items[i].recipe && joiner->items[i].recipe->part_count > 1)
			joiner->items[i].recipe = NULL;
}

void joiner_release(struct joiner *joiner)
{
	for (uint32_t i = 0; i < joiner->count; i++)
		free(joiner->items[i].bytes);
	free(joiner->items);
	*joiner = (struct joiner){ 0 };
}
