/* SPDX-License-Identifier: MIT */
/* Messages as bytes on a link, each with its length and checksums. */
#ifndef REMOTE_FRAMES_H
#define REMOTE_FRAMES_H

#include <sys/types.h>

#include "base/memory.h"
#include "remote/protocol.h"

enum { FRAME_OVERHEAD = 12, LONGEST_MESSAGE = 64 << 20 };

/* Bytes that are added at one end and taken from the other. A zeroed one is empty and ready. */
struct byte_queue {
	unsigned char *bytes; /* the first */
	size_t length;
	size_t taken, capacity; /* of the allocation */
};

/* Makes room after the last byte, and returns it. Add to `length` what was used. */
NEVER_NULL unsigned char *queue_room(struct byte_queue *queue, size_t length);
void queue_add(struct byte_queue *queue, const void *bytes, size_t length);
void queue_drop(struct byte_queue *queue, size_t length);
void queue_release(struct byte_queue *queue);
/* These do one read() or write(), and return as it does. */
ssize_t queue_read(struct byte_queue *queue, int descriptor);
ssize_t queue_write(struct byte_queue *queue, int descriptor);

/* Release it with free(). */
struct message {
	struct message *next;
	unsigned kind; /* enum message_kind */
	size_t length;
	unsigned char body[];
};

void frame_add(struct byte_queue *queue, enum message_kind kind, const void *body, size_t length);
/* Sets `*message` to the first, or to NULL if that is not whole yet. False if it is damaged. */
bool frame_take(struct byte_queue *queue, struct message **message);

#endif
