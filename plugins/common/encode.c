/* SPDX-License-Identifier: MIT */
#include "common/encode.h"

#include <math.h>
#include <stdio.h>
#include <tapline/utf8.h>

#include "common/render.h"

/* Beyond this, a reader that keeps numbers in doubles rounds. */
#define LARGEST_SAFE_INTEGER ((1ULL << 53) - 1)

enum { DEEPEST_NESTING = 64 };

static void encode_escape(struct writer *out, uint32_t code)
{
	if (code == '"' || code == '\\')
		writer_bytes(out, (char[]){ '\\', (char)code }, 2);
	else if (code == '\n')
		writer_text(out, "\\n");
	else if (code == '\t')
		writer_text(out, "\\t");
	else
		writer_format(out, "\\u%04x", code);
}

bool encode_bytes(struct writer *out, const char *bytes, size_t length)
{
	bool valid = true;
	size_t start = 0;

	writer_char(out, '"');
	for (size_t at = 0; at < length;) {
		uint32_t code;
		size_t step = tapline_utf8_decode(bytes + at, length - at, &code);

		if (step && tapline_utf8_printable(code) && code != '"' && code != '\\') {
			at += step;
			continue;
		}
		writer_bytes(out, bytes + start, at - start);
		encode_escape(out, step ? code : 0xfffd);
		valid &= step != 0;
		at += step ? step : 1;
		start = at;
	}
	if (start < length)
		writer_bytes(out, bytes + start, length - start);
	writer_char(out, '"');
	return valid;
}

void encode_text(struct writer *out, const char *text)
{
	if (text)
		encode_bytes(out, text, strlen(text));
	else
		writer_text(out, "null");
}

void encode_optional(struct writer *out, const char *key, const char *text)
{
	if (!text)
		return;
	writer_text(out, ",\"");
	writer_text(out, key);
	writer_text(out, "\":");
	encode_text(out, text);
}

/* Opens a member that is named after the value at hand, up to its opening quote. */
static void open_remark(const struct value_encoder *encoder, struct writer *members)
{
	if (members->length)
		writer_char(members, ',');
	encode_bytes(members, encoder->path.bytes, encoder->path.length);
	writer_text(members, ":\"");
}

static void remark_status(struct value_encoder *encoder, const char *status)
{
	open_remark(encoder, &encoder->statuses);
	writer_text(&encoder->statuses, status);
	writer_char(&encoder->statuses, '"');
}

static void remark_absence(struct value_encoder *encoder, const struct tapline_value *value)
{
	const char *reason = tapline_value_reason(value);
	char word[32] = "";

	/* A recording may hold any text here. */
	if (reason)
		sscanf(reason, "<%31[a-z ]", word);
	remark_status(encoder, *word                                    ? word
	                       : value->status == TAPLINE_OPTIMIZED_OUT ? "optimized out"
	                       : value->status == TAPLINE_FAULT         ? "fault"
	                                                                : "unavailable");
}

/* Writes the end of the path, from `name_start` on, as a key. */
static void encode_key(const struct value_encoder *encoder, struct writer *out, size_t name_start)
{
	if (!encoder->path.failure && encoder->path.bytes)
		encode_bytes(out, encoder->path.bytes + name_start,
		             encoder->path.length - name_start);
	writer_char(out, ':');
}

static void remark_label(struct value_encoder *encoder, const char *label)
{
	if (encoder->labels.length)
		writer_char(&encoder->labels, ',');
	encode_key(encoder, &encoder->labels, 0);
	encode_text(&encoder->labels, label);
}

static void encode_string(struct value_encoder *encoder, struct writer *out,
                          const struct tapline_value *value)
{
	static const char digits[] = "0123456789abcdef";

	if (encode_bytes(out, value->bytes, value->length))
		return;
	open_remark(encoder, &encoder->raw);
	for (uint32_t i = 0; i < value->length; i++) {
		unsigned char byte = (unsigned char)value->bytes[i];

		writer_bytes(&encoder->raw, (char[]){ digits[byte >> 4], digits[byte & 15] }, 2);
	}
	writer_char(&encoder->raw, '"');
}

static bool needs_quotes(const struct value_encoder *encoder, const struct tapline_value *value)
{
	bool negative = value->kind == TAPLINE_VALUE_SIGNED && (int64_t)value->number < 0;
	double real;

	if (value->kind == TAPLINE_VALUE_FLOAT) {
		memcpy(&real, &value->number, sizeof(real));
		return !isfinite(real);
	}
	return value->kind == TAPLINE_VALUE_HEX ||
	       (encoder->quotes_big_integers &&
	        (negative ? -value->number : value->number) > LARGEST_SAFE_INTEGER);
}

static void encode_number(const struct value_encoder *encoder, struct writer *out,
                          const struct tapline_value *value)
{
	const struct tapline_value bare = { .size = sizeof(bare),
		                            .kind = value->kind,
		                            .width = value->width,
		                            .number = value->number };
	bool quoted = needs_quotes(encoder, value);

	writer_bytes(out, "\"", quoted);
	render_value(out, encoder->host, &bare, TAPLINE_STYLE_PLAIN);
	writer_bytes(out, "\"", quoted);
}

static void encode_value(struct value_encoder *encoder, struct writer *out,
                         const struct tapline_value *value, unsigned depth);

static void encode_children(struct value_encoder *encoder, struct writer *out,
                            const struct tapline_value *value, unsigned depth)
{
	bool named = value->kind == TAPLINE_VALUE_STRUCT;
	size_t parent_end = encoder->path.length;

	writer_char(out, named ? '{' : '[');
	for (uint32_t i = 0; i < value->length; i++) {
		const struct tapline_value *child = value->children[i];

		writer_bytes(out, ",", i > 0);
		writer_char(&encoder->path, named ? '.' : '[');
		/* An anonymous member goes by its position, which no identifier can equal. */
		if (named && child->name && *child->name)
			writer_text(&encoder->path, child->name);
		else
			writer_unsigned(&encoder->path, i);
		if (named)
			encode_key(encoder, out, parent_end + 1);
		else
			writer_char(&encoder->path, ']');
		encode_value(encoder, out, child, depth + 1);
		encoder->path.length = parent_end;
	}
	writer_char(out, named ? '}' : ']');
}

static void encode_value(struct value_encoder *encoder, struct writer *out,
                         const struct tapline_value *value, unsigned depth)
{
	if (value->status > TAPLINE_TRUNCATED || value->kind < TAPLINE_VALUE_SIGNED ||
	    value->kind > TAPLINE_VALUE_STRUCT || depth > DEEPEST_NESTING) {
		writer_text(out, "null");
		remark_absence(encoder, value);
		return;
	}
	if (value->status == TAPLINE_TRUNCATED)
		remark_status(encoder, "truncated");
	if (value->kind == TAPLINE_VALUE_STRING)
		encode_string(encoder, out, value);
	else if (value->kind == TAPLINE_VALUE_ARRAY || value->kind == TAPLINE_VALUE_STRUCT)
		encode_children(encoder, out, value, depth);
	else
		encode_number(encoder, out, value);
}

static void append_remarks(struct writer *out, const char *opening, struct writer *members)
{
	if (members->failure)
		out->failure = members->failure;
	if (members->length == 0)
		return;
	writer_text(out, opening);
	writer_bytes(out, members->bytes, members->length);
	writer_char(out, '}');
	members->length = 0;
}

bool encode_fields(struct value_encoder *encoder, struct writer *out,
                   const struct tapline_event_type *type, const struct tapline_value *const *values)
{
	uint32_t arguments = argument_count(type);
	bool any = false;

	for (uint32_t i = 0; i < type->field_count; i++) {
		const char *name = type->fields[i]->name;

		if (values[i]->status == TAPLINE_ABSENT)
			continue;
		writer_bytes(out, ",", any);
		any = true;
		encoder->path.length = 0;
		/* A variable may be called retval, like the result that follows it. */
		if (i < arguments && arguments < type->field_count &&
		    field_position(type, name) != (int)i)
			writer_text(&encoder->path, "arg_");
		writer_text(&encoder->path, name);
		encode_key(encoder, out, 0);
		encode_value(encoder, out, values[i], 0);
		if (tapline_field_is(type->fields[i], TAPLINE_FIELD_LABELLED) &&
		    value_label(values[i]))
			remark_label(encoder, values[i]->label);
	}
	return any;
}

void encode_remarks(struct value_encoder *encoder, struct writer *out)
{
	append_remarks(out, ",\"labels\":{", &encoder->labels);
	append_remarks(out, ",\"status\":{", &encoder->statuses);
	append_remarks(out, ",\"raw\":{", &encoder->raw);
	if (encoder->path.failure)
		out->failure = encoder->path.failure;
}

void encode_values(struct value_encoder *encoder, struct writer *out, const char *key,
                   const struct tapline_event_type *type, const struct tapline_value *const *values)
{
	writer_text(out, ",\"");
	writer_text(out, key);
	writer_text(out, "\":{");
	encode_fields(encoder, out, type, values);
	writer_char(out, '}');
	encode_remarks(encoder, out);
}

void value_encoder_release(struct value_encoder *encoder)
{
	writer_release(&encoder->path);
	writer_release(&encoder->statuses);
	writer_release(&encoder->labels);
	writer_release(&encoder->raw);
}
