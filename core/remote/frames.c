/* SPDX-License-Identifier: MIT */
#include "remote/frames.h"

#include <stdlib.h>
#include <tapline/cursor.h>
#include <unistd.h>

#include "base/checksum.h"

/* The header has a checksum of its own, or a damaged length would be waited for. */
enum { LENGTH_SIZE = 4, KIND_SIZE = 2, HEADER_SUM_SIZE = 2, BODY_SUM_SIZE = 4 };
enum { HEADER_SIZE = LENGTH_SIZE + KIND_SIZE + HEADER_SUM_SIZE };
enum { READ_SIZE = 64 << 10, LARGEST_IDLE_QUEUE = 1 << 20 };

unsigned char *queue_room(struct byte_queue *queue, size_t length)
{
	if (queue->bytes && queue->capacity - queue->taken - queue->length >= length)
		return queue->bytes + queue->length;
	unsigned char *start = queue->bytes ? queue->bytes - queue->taken : NULL;

	if (start)
		memmove(start, queue->bytes, queue->length);
	queue->taken = 0;
	queue->capacity = MAX(queue->capacity, queue->length + queue->length / 2 + length + 256);
	queue->bytes = heap_resize(start, queue->capacity, 1);
	return queue->bytes + queue->length;
}

void queue_add(struct byte_queue *queue, const void *bytes, size_t length)
{
	if (length)
		memcpy(queue_room(queue, length), bytes, length);
	queue->length += length;
}

void queue_drop(struct byte_queue *queue, size_t length)
{
	if (length == 0)
		return;
	queue->bytes += length;
	queue->taken += length;
	queue->length -= length;
	if (queue->length == 0 && queue->capacity > LARGEST_IDLE_QUEUE)
		queue_release(queue);
}

void queue_release(struct byte_queue *queue)
{
	if (queue->bytes)
		free(queue->bytes - queue->taken);
	*queue = (struct byte_queue){ 0 };
}

ssize_t queue_read(struct byte_queue *queue, int descriptor)
{
	ssize_t count = read(descriptor, queue_room(queue, READ_SIZE), READ_SIZE);

	queue->length += (size_t)MAX(count, 0);
	return count;
}

ssize_t queue_write(struct byte_queue *queue, int descriptor)
{
	ssize_t count = queue->length ? write(descriptor, queue->bytes, queue->length) : 0;

	queue_drop(queue, (size_t)MAX(count, 0));
	return count;
}

static void add_fixed(struct byte_queue *queue, uint64_t number, unsigned size)
{
	for (unsigned i = 0; i < size; i++)
		queue_add(queue, &(unsigned char){ (unsigned char)(number >> 8 * i) }, 1);
}

void frame_add(struct byte_queue *queue, enum message_kind kind, const void *body, size_t length)
{
	const unsigned char *header = queue_room(queue, FRAME_OVERHEAD + length);

	add_fixed(queue, length, LENGTH_SIZE);
	add_fixed(queue, kind, KIND_SIZE);
	add_fixed(queue, checksum_of(header, LENGTH_SIZE + KIND_SIZE), HEADER_SUM_SIZE);
	queue_add(queue, body, length);
	add_fixed(queue, checksum_of(body, length), BODY_SUM_SIZE);
}

bool frame_take(struct byte_queue *queue, struct message **message)
{
	struct tapline_cursor frame = tapline_cursor_over(queue->bytes, queue->length, false);
	size_t length = (size_t)tapline_take_unsigned(&frame, LENGTH_SIZE);
	unsigned kind = (unsigned)tapline_take_unsigned(&frame, KIND_SIZE);
	uint64_t sum = tapline_take_unsigned(&frame, HEADER_SUM_SIZE);

	*message = NULL;
	if (frame.overrun)
		return true;
	if (sum != (uint16_t)checksum_of(queue->bytes, LENGTH_SIZE + KIND_SIZE) ||
	    length > LONGEST_MESSAGE)
		return false;
	tapline_take_bytes(&frame, length);
	sum = tapline_take_unsigned(&frame, BODY_SUM_SIZE);
	if (frame.overrun)
		return true;
	if (sum != checksum_of(queue->bytes + HEADER_SIZE, length))
		return false;
	*message = heap_resize(NULL, sizeof(**message) + length, 1);
	**message = (struct message){ .kind = kind, .length = length };
	memcpy((*message)->body, queue->bytes + HEADER_SIZE, length);
	queue_drop(queue, FRAME_OVERHEAD + length);
	return true;
}
