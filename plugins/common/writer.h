/* SPDX-License-Identifier: MIT */
/*
 * A growing buffer in front of a descriptor. Appending never fails and never writes: the first
 * failure is kept, and the next commit or flush reports it. A zeroed writer is a buffer in memory.
 */
#ifndef COMMON_WRITER_H
#define COMMON_WRITER_H

#include <string.h>
#include <tapline/output.h>

struct writer {
	char *bytes;
	size_t length, capacity; /* lower `length` to take back what is not yet flushed */
	uint64_t flushed;        /* bytes that reached the descriptor */
	int descriptor;
	const char *name; /* for messages */
	int failure;      /* an errno value */
};

enum { WRITER_BATCH = 64 * 1024 };

void writer_open(struct writer *writer, const struct tapline_trace *trace);
/* Frees the buffer without flushing it. */
void writer_release(struct writer *writer);
/* The error's code is the errno value. */
int writer_flush(struct writer *writer, struct tapline_error *error);

/* Ends a record, and flushes if a batch is full: so no write ends in the middle of one. */
static inline int writer_commit(struct writer *writer, struct tapline_error *error)
{
	return writer->length >= WRITER_BATCH || writer->failure ? writer_flush(writer, error) : 0;
}

bool writer_grow(struct writer *writer, size_t room);

/* Room for this many bytes after `length`, which the caller then raises. NULL without memory. */
static inline char *writer_reserve(struct writer *writer, size_t room)
{
	if (room >= writer->capacity - writer->length && !writer_grow(writer, room))
		return NULL;
	return writer->bytes + writer->length;
}

static inline void writer_bytes(struct writer *writer, const void *bytes, size_t length)
{
	char *room = length ? writer_reserve(writer, length) : NULL;

	if (room) {
		memcpy(room, bytes, length);
		writer->length += length;
	}
}

static inline void writer_text(struct writer *writer, const char *text)
{
	writer_bytes(writer, text, strlen(text));
}

static inline void writer_char(struct writer *writer, char character)
{
	writer_bytes(writer, &character, 1);
}

void writer_repeat(struct writer *writer, char character, size_t count);
/* In decimal, filled on the left to at least `width` characters. */
void writer_padded(struct writer *writer, uint64_t number, size_t width, char fill);
void writer_unsigned(struct writer *writer, uint64_t number);
void writer_signed(struct writer *writer, int64_t number);
/* With 0x in front. */
void writer_hex(struct writer *writer, uint64_t number);
TAPLINE_PRINTF(2, 3) void writer_format(struct writer *writer, const char *format, ...);

#endif
