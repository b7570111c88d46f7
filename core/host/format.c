/* SPDX-License-Identifier: MIT */
#include "host/format.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <tapline/utf8.h>

#include "base/memory.h"

/* Far deeper than the planner goes; it bounds the recursion for values from a plugin. */
enum { DEEPEST_NESTING = 64 };

static const char hex_digits[] = "0123456789abcdef";

struct buffer {
	char *buffer;
	size_t capacity;
	size_t length; /* of the whole, which may be more than fits */
};

static void put_bytes(struct buffer *out, const char *bytes, size_t length)
{
	if (length && out->length < out->capacity)
		memcpy(out->buffer + out->length, bytes, MIN(length, out->capacity - out->length));
	out->length += length;
}

static void put_text(struct buffer *out, const char *text)
{
	put_bytes(out, text, strlen(text));
}

static size_t finish(const struct buffer *out)
{
	if (out->capacity)
		out->buffer[MIN(out->length, out->capacity - 1)] = '\0';
	return out->length;
}

/* How many bytes at the start can be shown as they are. */
static size_t printable_span(const char *text, size_t length, bool quoted)
{
	size_t at = 0;

	while (at < length) {
		uint32_t code;
		size_t step = tapline_utf8_decode(text + at, length - at, &code);

		if (step == 0 || !tapline_utf8_printable(code) ||
		    (quoted && (code == '"' || code == '\\')))
			break;
		at += step;
	}
	return at;
}

static void put_escape(struct buffer *out, unsigned char byte)
{
	static const char named[] = "\n\r\t\"\\";
	const char *found = memchr(named, byte, sizeof(named) - 1);

	if (found)
		put_bytes(out, (char[]){ '\\', "nrt\"\\"[found - named] }, 2);
	else
		put_bytes(out, (char[]){ '\\', 'x', hex_digits[byte >> 4], hex_digits[byte & 15] },
		          4);
}

static void put_escaped(struct buffer *out, const char *text, size_t length, bool quoted)
{
	for (size_t at = 0; at < length;) {
		size_t span = printable_span(text + at, length - at, quoted);

		put_bytes(out, text + at, span);
		at += span;
		if (at < length)
			put_escape(out, (unsigned char)text[at++]);
	}
}

size_t escape_text(const char *text, size_t length, char *buffer, size_t capacity)
{
	struct buffer out = { .capacity = capacity };

	out.buffer = buffer;
	put_escaped(&out, text, length, false);
	return finish(&out);
}

/* Straight into the buffer, last digit first: copying them from a scratch array took longer. */
static inline void put_digits(struct buffer *out, uint64_t number, unsigned base)
{
	char *buffer = out->buffer;
	size_t capacity = out->capacity;
	size_t at = out->length + 1;

	for (uint64_t rest = number / base; rest; rest /= base)
		at++;
	out->length = at;
	do {
		if (--at < capacity)
			buffer[at] = hex_digits[number % base];
		number /= base;
	} while (number);
}

/* The fewest digits that read back as the same float or double. */
static void put_float(struct buffer *out, uint64_t bits, uint32_t width)
{
	bool single = width == sizeof(float);
	char text[48];
	double number;

	memcpy(&number, &bits, sizeof(number));
	if (!isfinite(number)) {
		put_text(out, isnan(number) ? "nan" : number < 0 ? "-inf" : "inf");
		return;
	}
	/* %g drops trailing zeros, and up to 6 or 15 digits survive in any normal number. */
	int digits = single ? 6 : 15;

	if (single ? !isnormal((float)number) : !isnormal(number))
		digits = 1;
	for (; digits <= 17; digits++) {
		snprintf(text, sizeof(text), "%.*g", digits, number);
		if (single ? strtof(text, NULL) == (float)number : strtod(text, NULL) == number)
			break;
	}
	put_text(out, text);
}

static void put_value(struct buffer *out, const struct tapline_value *value, uint32_t style,
                      unsigned depth);

static void put_children(struct buffer *out, const struct tapline_value *value, uint32_t style,
                         unsigned depth)
{
	bool named = value->kind == TAPLINE_VALUE_STRUCT;
	uint32_t count = depth < DEEPEST_NESTING ? value->length : 0;
	const char *separator = "";

	put_text(out, "{");
	for (uint32_t i = 0; i < count; i++) {
		const struct tapline_value *child = value->children[i];

		if (child->status == TAPLINE_ABSENT)
			continue;
		put_text(out, separator);
		separator = named ? ", " : ",";
		if (named && child->name && *child->name) {
			put_escaped(out, child->name, strlen(child->name), false);
			put_text(out, "=");
		}
		put_value(out, child, style, depth + 1);
	}
	if (value->status == TAPLINE_TRUNCATED || count < value->length) {
		put_text(out, separator);
		put_text(out, "...");
	}
	put_text(out, "}");
}

static void put_string(struct buffer *out, const struct tapline_value *value, bool quoted)
{
	bool truncated = value->status == TAPLINE_TRUNCATED;

	if (quoted) {
		put_text(out, "\"");
		put_escaped(out, value->bytes, value->length, true);
		put_text(out, truncated ? "\"..." : "\"");
	} else {
		put_bytes(out, value->bytes, value->length);
		put_text(out, truncated ? "<truncated>" : "");
	}
}

static void put_number(struct buffer *out, const struct tapline_value *value)
{
	bool negative = value->kind == TAPLINE_VALUE_SIGNED && (int64_t)value->number < 0;

	if (value->kind == TAPLINE_VALUE_HEX) {
		put_text(out, "0x");
		put_digits(out, value->number, 16);
	} else if (value->kind == TAPLINE_VALUE_FLOAT) {
		put_float(out, value->number, value->width);
	} else {
		put_bytes(out, "-", negative);
		put_digits(out, negative ? -value->number : value->number, 10);
	}
	if (value->status == TAPLINE_TRUNCATED)
		put_text(out, "<truncated>");
}

static void put_value(struct buffer *out, const struct tapline_value *value, uint32_t style,
                      unsigned depth)
{
	bool readable = style == TAPLINE_STYLE_READABLE;

	if (value->status == TAPLINE_ABSENT)
		return;
	if (value->status == TAPLINE_OPTIMIZED_OUT)
		put_text(out, "<optimized out>");
	else if (value->status == TAPLINE_FAULT)
		put_text(out, "<fault>");
	else if (value->status == TAPLINE_UNAVAILABLE && value->label && *value->label == '<')
		put_escaped(out, value->label, strlen(value->label), false);
	else if (value->status > TAPLINE_TRUNCATED || value->kind < TAPLINE_VALUE_SIGNED ||
	         value->kind > TAPLINE_VALUE_STRUCT)
		put_text(out, "<unavailable>");
	else if (readable && value->label && value->status == TAPLINE_OK)
		put_escaped(out, value->label, strlen(value->label), false);
	else if (value->kind == TAPLINE_VALUE_STRING)
		put_string(out, value, readable || depth > 0);
	else if (value->kind == TAPLINE_VALUE_ARRAY || value->kind == TAPLINE_VALUE_STRUCT)
		put_children(out, value, style, depth);
	else
		put_number(out, value);
}

size_t format_value(const struct tapline_value *value, uint32_t style, char *buffer,
                    size_t capacity)
{
	struct buffer out = { .capacity = capacity };

	out.buffer = buffer;
	put_value(&out, value, style, 0);
	return finish(&out);
}
