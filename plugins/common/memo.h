/* SPDX-License-Identifier: MIT */
/*
 * Remembers what was written for a frame, a location or a type, by its address: formatting it once
 * is most of an output's speed. Its size is bounded: when it is full, it starts again.
 */
#ifndef COMMON_MEMO_H
#define COMMON_MEMO_H

#include "common/writer.h"

enum { MEMO_SLOT_BITS = 15, MEMO_SLOTS = 1 << MEMO_SLOT_BITS };

/* A zeroed memo is empty and ready. */
struct memo {
	struct writer texts;
	size_t count;
	struct memo_slot {
		const void *key;
		uint32_t offset, length;
	} slots[MEMO_SLOTS];
};

/* Appends the text for a key to the writer. It must always be the same for one key. */
typedef void (*memo_author)(void *context, struct writer *writer, const void *key);

void memo_write_new(struct memo *memo, struct writer *writer, const void *key, memo_author author,
                    void *context);
void memo_release(struct memo *memo);

static inline struct memo_slot *memo_find(struct memo *memo, const void *key)
{
	size_t at = (size_t)((uintptr_t)key * 0x9e3779b97f4a7c15ULL >> (64 - MEMO_SLOT_BITS));

	while (memo->slots[at].key && memo->slots[at].key != key)
		at = (at + 1) % MEMO_SLOTS;
	return &memo->slots[at];
}

/* Appends the text for a key that is not NULL, asking the author if it is new. */
static inline void memo_write(struct memo *memo, struct writer *writer, const void *key,
                              memo_author author, void *context)
{
	const struct memo_slot *slot = memo_find(memo, key);

	if (!slot->key)
		memo_write_new(memo, writer, key, author, context);
	else if (slot->length)
		writer_bytes(writer, memo->texts.bytes + slot->offset, slot->length);
}

#endif
