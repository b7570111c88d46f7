/* SPDX-License-Identifier: MIT */
#include "common/writer.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

void writer_open(struct writer *writer, const struct tapline_trace *trace)
{
	writer->descriptor = trace->descriptor;
	writer->name = trace->path ? trace->path : "standard output";
}

void writer_release(struct writer *writer)
{
	free(writer->bytes);
	*writer = (struct writer){ 0 };
}

bool writer_grow(struct writer *writer, size_t room)
{
	bool fits = room < SIZE_MAX / 4 && writer->length < SIZE_MAX / 4;
	size_t capacity = 2 * (writer->length + room) + 256;
	char *bytes = fits ? realloc(writer->bytes, capacity) : NULL;

	if (!bytes) {
		writer->failure = ENOMEM;
		return false;
	}
	writer->bytes = bytes;
	writer->capacity = capacity;
	return true;
}

int writer_flush(struct writer *writer, struct tapline_error *error)
{
	for (size_t done = 0; done < writer->length && !writer->failure;) {
		ssize_t count =
			write(writer->descriptor, writer->bytes + done, writer->length - done);

		if (count > 0) {
			done += (size_t)count;
			writer->flushed += (size_t)count;
		} else if (count == 0) {
			writer->failure = ENOSPC;
		} else if (errno == EAGAIN) {
			/* Whoever shares the terminal or the pipe may have made it non-blocking. */
			poll(&(struct pollfd){ writer->descriptor, POLLOUT, 0 }, 1, -1);
		} else if (errno != EINTR) {
			writer->failure = errno;
		}
	}
	writer->length = 0;
	if (!writer->failure)
		return 0;
	tapline_error_set(error, writer->failure, "cannot write to %s: %s",
	                  writer->name ? writer->name : "memory", strerror(writer->failure));
	if (writer->failure == ENOSPC || writer->failure == EDQUOT || writer->failure == EFBIG)
		tapline_error_hint(error, "make room, write elsewhere with -o FILE, or keep fewer "
		                          "events with --where or --count");
	return -1;
}

void writer_repeat(struct writer *writer, char character, size_t count)
{
	char *room = writer_reserve(writer, count);

	if (room) {
		memset(room, character, count);
		writer->length += count;
	}
}

static size_t count_digits(uint64_t number)
{
	size_t count = 1;

	for (uint64_t limit = 10; count < 20 && number >= limit; limit *= 10)
		count++;
	return count;
}

void writer_padded(struct writer *writer, uint64_t number, size_t width, char fill)
{
	size_t digits = count_digits(number);
	size_t length = digits > width ? digits : width;
	char *start = writer_reserve(writer, length);

	if (!start)
		return;
	char *at = start + length;

	/* Two digits a step halves the chain of dependent divisions. */
	for (; number >= 100; number /= 100) {
		unsigned pair = (unsigned)(number % 100);

		*--at = (char)('0' + pair % 10);
		*--at = (char)('0' + pair / 10);
	}
	*--at = (char)('0' + (unsigned)number % 10);
	if (number >= 10)
		*--at = (char)('0' + (unsigned)number / 10);
	while (at > start)
		*--at = fill;
	writer->length += length;
}

void writer_unsigned(struct writer *writer, uint64_t number)
{
	writer_padded(writer, number, 0, ' ');
}

void writer_signed(struct writer *writer, int64_t number)
{
	if (number < 0)
		writer_char(writer, '-');
	writer_unsigned(writer, number < 0 ? -(uint64_t)number : (uint64_t)number);
}

void writer_hex(struct writer *writer, uint64_t number)
{
	size_t length = 2 + (size_t)(67 - __builtin_clzll(number | 1)) / 4;
	char *start = writer_reserve(writer, length);

	if (!start)
		return;
	start[0] = '0';
	start[1] = 'x';
	for (char *at = start + length; at > start + 2; number >>= 4)
		*--at = "0123456789abcdef"[number & 15];
	writer->length += length;
}

void writer_format(struct writer *writer, const char *format, ...)
{
	size_t room = 128;

	for (char *at; (at = writer_reserve(writer, room));) {
		va_list arguments;

		va_start(arguments, format);
		int length = vsnprintf(at, room, format, arguments);

		va_end(arguments);
		if (length < 0) {
			writer->failure = EOVERFLOW;
			return;
		}
		if ((size_t)length < room) {
			writer->length += (size_t)length;
			return;
		}
		room = (size_t)length + 1;
	}
}
