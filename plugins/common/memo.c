/* SPDX-License-Identifier: MIT */
#include "common/memo.h"

enum { MAX_TEXT = 8 << 20 };

void memo_write_new(struct memo *memo, struct writer *writer, const void *key, memo_author author,
                    void *context)
{
	size_t start = writer->length;

	author(context, writer, key);
	size_t length = writer->length - start;

	if (writer->failure || length > MAX_TEXT)
		return;
	if (memo->count >= MEMO_SLOTS / 2 || memo->texts.length > MAX_TEXT) {
		memset(memo->slots, 0, sizeof(memo->slots));
		memo->count = memo->texts.length = 0;
	}
	struct memo_slot slot = { key, (uint32_t)memo->texts.length, (uint32_t)length };

	if (length)
		writer_bytes(&memo->texts, writer->bytes + start, length);
	if (memo->texts.failure)
		return;
	*memo_find(memo, key) = slot;
	memo->count++;
}

void memo_release(struct memo *memo)
{
	writer_release(&memo->texts);
}
