/* SPDX-License-Identifier: MIT */
#include "common/render.h"

#include <errno.h>
#include <stdlib.h>

/* Enough for most values, so that the host is asked once. */
enum { USUAL_LENGTH = 256 };

void *render_allocate(size_t size, struct tapline_error *error)
{
	void *instance = calloc(1, size);

	if (!instance)
		tapline_error_set(error, ENOMEM, "out of memory");
	return instance;
}

void render_value(struct writer *writer, const struct tapline_host *host,
                  const struct tapline_value *value, enum tapline_style style)
{
	size_t length = USUAL_LENGTH;

	for (char *at; (at = writer_reserve(writer, length));) {
		size_t room = writer->capacity - writer->length;

		length = host->format_value(host, value, style, at, room);
		if (length < room) {
			writer->length += length;
			return;
		}
	}
}

void render_bytes(struct writer *writer, const struct tapline_host *host, const char *bytes,
                  size_t length)
{
	size_t needed = length;

	for (char *at; (at = writer_reserve(writer, needed));) {
		size_t room = writer->capacity - writer->length;

		needed = host->escape_text(host, bytes, length, at, room);
		if (needed < room) {
			writer->length += needed;
			return;
		}
	}
}

void render_text(struct writer *writer, const struct tapline_host *host, const char *text)
{
	if (text)
		render_bytes(writer, host, text, strlen(text));
}

void render_list_item(struct writer *writer, const struct tapline_host *host, const char *text)
{
	while (text && *text) {
		size_t span = strcspn(text, ";");

		render_bytes(writer, host, text, span);
		text += span;
		for (; *text == ';'; text++)
			writer_text(writer, "\\x3b");
	}
}

void render_frame_name(struct writer *writer, const struct tapline_host *host,
                       const struct tapline_frame *frame)
{
	if (frame->function && *frame->function)
		render_list_item(writer, host, frame->function);
	else
		writer_hex(writer, frame->address);
}

void render_seconds(struct writer *writer, uint64_t nanoseconds, size_t width, unsigned decimals)
{
	writer_padded(writer, nanoseconds / 1000000000, width, ' ');
	writer_char(writer, '.');
	writer_padded(writer, nanoseconds % 1000000000, 9, '0');
	if (!writer->failure)
		writer->length -= 9 - decimals;
}

size_t render_width_since(const struct writer *writer, size_t start)
{
	size_t width = 0;

	for (size_t i = start; i < writer->length; i++)
		width += (writer->bytes[i] & 0xc0) != 0x80;
	return width;
}

void render_pad(struct writer *writer, size_t start, size_t width)
{
	size_t used = render_width_since(writer, start);

	if (used < width)
		writer_repeat(writer, ' ', width - used);
}

int field_position(const struct tapline_event_type *type, const char *name)
{
	int position = (int)type->field_count - 1;

	while (position >= 0 && strcmp(type->fields[position]->name, name) != 0)
		position--;
	return position;
}

/* Takes the field of that name off the end of the first `count`, if it is there. */
static uint32_t without_last(const struct tapline_event_type *type, uint32_t count,
                             const char *name)
{
	return count - (count > 0 && strcmp(type->fields[count - 1]->name, name) == 0);
}

uint32_t argument_count(const struct tapline_event_type *type)
{
	uint32_t count = type->field_count;

	if (tapline_event_is(type, TAPLINE_TRAIT_NESTED))
		return field_position(type, "depth") > 0 ? (uint32_t)field_position(type, "depth")
		                                         : 0;
	if (tapline_event_is(type, TAPLINE_TRAIT_MEMBER))
		return without_last(type, count, "note");
	if (tapline_event_is(type, TAPLINE_TRAIT_HEAD))
		count = without_last(type, count, "calls");
	if (!tapline_event_is(type, TAPLINE_TRAIT_CALL))
		return count;
	return without_last(type, without_last(type, count, "duration_ns"), "retval");
}

const struct tapline_value *event_result(const struct tapline_event *event, const char *name)
{
	int position = field_position(event->type, name);

	if (position < (int)argument_count(event->type) ||
	    event->values[position]->status == TAPLINE_ABSENT)
		return NULL;
	return event->values[position];
}
