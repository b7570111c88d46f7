/* SPDX-License-Identifier: MIT */
/*
 * A tracepoint's format cannot say "no value". So each field has a text beside it, and the print
 * format shows numbers with a precision of 0, which prints nothing for zero: where the number is
 * zero, the text says "0", "<fault>" or whatever else is true.
 */
#include "output-perfdata/payload.h"

#include <ctype.h>

#include "output-perfdata/records.h"

enum {
	LINE_OFFSET = 12,
	ADDRESS_OFFSET = 16,
	FIRST_SLOT = 24,
	/* A number or the place of a string, then at TEXT_IN_SLOT the place of the text. */
	SLOT_SIZE = 16,
	TEXT_IN_SLOT = 8,
	MAX_FIELDS = 1024,
	USUAL_TEXT = 256,
};

/* These follow the slots in each payload, and are shared by its fields. */
static const char constants[] = "\0\"\0...";
enum { EMPTY_TEXT = 0, QUOTE_TEXT = 1, ELLIPSIS_TEXT = 3 };

static uint32_t shown_fields(const struct tapline_event_type *type)
{
	return type->field_count < MAX_FIELDS ? type->field_count : MAX_FIELDS;
}

static bool is_integer(uint32_t kind)
{
	return kind == TAPLINE_VALUE_SIGNED || kind == TAPLINE_VALUE_UNSIGNED ||
	       kind == TAPLINE_VALUE_HEX;
}

/*
 * perf's plugins for the scheduler's events read a task's name in place, whatever the format says.
 */
static bool is_text_in_place(const struct tapline_event_type *type, uint32_t index)
{
	const struct tapline_field *field = type->fields[index];

	return field->kind == TAPLINE_VALUE_STRING && type->group &&
	       strcmp(type->group, "sched") == 0 && strstr(field->name, "comm");
}

static char identifier_character(char character)
{
	return isascii(character) && isalnum(character) ? character : '_';
}

void payload_put_identifier(struct writer *out, const char *name)
{
	if (!*name || isdigit((unsigned char)*name))
		writer_char(out, '_');
	for (; *name; name++)
		writer_char(out, identifier_character(*name));
}

const char *payload_group(const struct tapline_event_type *type)
{
	/* perf takes the formats of a group called ftrace for the function tracer's own. */
	return type->group && strcmp(type->group, "ftrace") != 0 ? type->group : "tapline";
}

uint16_t payload_format_id(const struct tapline_event_type *type)
{
	return (uint16_t)(type->id + 1);
}

/* Whether the name needs no change, and cannot be taken for one of those made up here. */
static bool is_plain(const struct tapline_event_type *type, uint32_t index)
{
	const char *name = type->fields[index]->name;

	for (const char *at = name; *at; at++)
		if (identifier_character(*at) != *at)
			return false;
	for (uint32_t i = 0; i < index; i++)
		if (strcmp(type->fields[i]->name, name) == 0)
			return false;
	return *name && !strstr(name + 1, "__") &&
	       strncmp(name, "__probe_", strlen("__probe_")) != 0 &&
	       strncmp(name, "common_", strlen("common_")) != 0;
}

static void put_field_name(struct writer *out, const struct tapline_event_type *type,
                           uint32_t index, const char *suffix)
{
	payload_put_identifier(out, type->fields[index]->name);
	if (!is_plain(type, index))
		writer_format(out, "__%u", index);
	writer_text(out, suffix);
}

static void put_extent(struct writer *out, size_t offset, size_t size, bool is_signed)
{
	writer_format(out, ";\toffset:%zu;\tsize:%zu;\tsigned:%d;\n", offset, size, is_signed);
}

static void declare(struct writer *out, const char *declaration, size_t offset, size_t size)
{
	writer_format(out, "\tfield:%s", declaration);
	put_extent(out, offset, size, strncmp(declaration, "int ", 4) == 0);
}

static void declare_slot(struct writer *out, const struct tapline_event_type *type, uint32_t index)
{
	uint32_t kind = type->fields[index]->kind;
	bool is_signed = kind == TAPLINE_VALUE_SIGNED;
	size_t offset = FIRST_SLOT + (size_t)index * SLOT_SIZE;

	if (is_text_in_place(type, index)) {
		writer_text(out, "\tfield:char ");
		put_field_name(out, type, index, "[16]");
		put_extent(out, offset, SLOT_SIZE, false);
		return;
	}
	writer_format(out, "\tfield:%s ",
	              is_signed          ? "s64"
	              : is_integer(kind) ? "u64"
	                                 : "__data_loc char[]");
	put_field_name(out, type, index, "");
	put_extent(out, offset, is_integer(kind) ? 8 : 4, is_signed);
	writer_text(out, "\tfield:__data_loc char[] ");
	put_field_name(out, type, index, is_integer(kind) ? "__text" : "__quote");
	put_extent(out, offset + TEXT_IN_SLOT, 4, false);
}

static void put_conversion(struct writer *out, const struct tapline_event_type *type,
                           uint32_t index)
{
	const struct tapline_field *field = type->fields[index];

	for (const char *at = field->name; *at; at++)
		writer_char(out, isascii(*at) && isgraph(*at) && !strchr("%\"\\", *at) ? *at : '_');
	writer_text(out, field->kind == TAPLINE_VALUE_SIGNED     ? "=%s%.0lld"
	                 : field->kind == TAPLINE_VALUE_UNSIGNED ? "=%s%.0llu"
	                 : field->kind == TAPLINE_VALUE_HEX      ? "=%s%#.0llx"
	                 : is_text_in_place(type, index)         ? "=%s"
	                                                         : "=%s%s%s");
}

static void put_string_argument(struct writer *out, const struct tapline_event_type *type,
                                uint32_t index, const char *suffix)
{
	writer_text(out, ", __get_str(");
	put_field_name(out, type, index, suffix);
	writer_char(out, ')');
}

static void put_arguments(struct writer *out, const struct tapline_event_type *type, uint32_t index)
{
	if (is_text_in_place(type, index)) {
		writer_text(out, ", REC->");
		put_field_name(out, type, index, "");
	} else if (is_integer(type->fields[index]->kind)) {
		put_string_argument(out, type, index, "__text");
		writer_text(out, ", REC->");
		put_field_name(out, type, index, "");
	} else {
		put_string_argument(out, type, index, "__quote");
		put_string_argument(out, type, index, "");
		put_string_argument(out, type, index, "__quote");
	}
}

void payload_put_format(struct writer *out, const struct tapline_event_type *type)
{
	bool has_address = type->kind != TAPLINE_EVENT_TRACEPOINT;
	bool has_line = tapline_event_is(type, TAPLINE_TRAIT_LINE);

	writer_text(out, "name: ");
	payload_put_identifier(out, type->name);
	writer_format(out, "\nID: %u\nformat:\n", payload_format_id(type));
	declare(out, "unsigned short common_type", 0, 2);
	declare(out, "unsigned char common_flags", 2, 1);
	declare(out, "unsigned char common_preempt_count", 3, 1);
	declare(out, "int common_pid", 4, 4);
	writer_char(out, '\n');
	if (has_line)
		declare(out, "u32 __probe_line", LINE_OFFSET, 4);
	if (has_address)
		declare(out, "u64 __probe_ip", ADDRESS_OFFSET, 8);
	for (uint32_t i = 0; i < shown_fields(type); i++)
		declare_slot(out, type, i);

	writer_text(out, "\nprint fmt: \"");
	writer_text(out, has_line ? "(%llx line %u)" : has_address ? "(%llx)" : "");
	for (uint32_t i = 0; i < shown_fields(type); i++) {
		writer_text(out, i > 0 || has_address ? " " : "");
		put_conversion(out, type, i);
	}
	writer_text(out, has_address ? "\", REC->__probe_ip" : "\"");
	writer_text(out, has_line ? ", REC->__probe_line" : "");
	for (uint32_t i = 0; i < shown_fields(type); i++)
		put_arguments(out, type, i);
	writer_char(out, '\n');
}

struct raw_record {
	struct writer *out;
	const struct tapline_host *host;
	size_t start;     /* in `out` */
	size_t constants; /* from the start */
};

static uint32_t place_of(size_t offset, size_t length)
{
	return (uint32_t)((length + 1) << 16 | offset);
}

static uint32_t constant(const struct raw_record *payload, size_t which)
{
	return place_of(payload->constants + which, strlen(constants + which));
}

/* Returns its length, or SIZE_MAX if it takes more than `room` bytes. It is not yet kept. */
static size_t format_text(const struct raw_record *payload, const struct tapline_value *value,
                          uint32_t style, size_t room)
{
	for (size_t capacity = USUAL_TEXT;;) {
		char *at = writer_reserve(payload->out, capacity);

		if (!at)
			return SIZE_MAX;
		size_t length =
			payload->host->format_value(payload->host, value, style, at, capacity);

		if (length >= room)
			return SIZE_MAX;
		if (length < capacity)
			return length;
		capacity = length + 1;
	}
}

/*
 * Returns the text's place. With `quoted`, its quotes are left out, and that is set if it had any.
 */
static uint32_t put_text(const struct raw_record *payload, const struct tapline_value *value,
                         bool *quoted)
{
	struct writer *out = payload->out;
	size_t offset = out->length - payload->start;

	if (value->status == TAPLINE_ABSENT)
		return constant(payload, EMPTY_TEXT);

	size_t length =
		format_text(payload, value,
	                    is_integer(value->kind) ? TAPLINE_STYLE_PLAIN : TAPLINE_STYLE_READABLE,
	                    PAYLOAD_ROOM - offset);

	if (length == SIZE_MAX)
		return constant(payload, ELLIPSIS_TEXT);

	char *text = out->bytes + out->length;

	out->length += length + 1;
	if (!quoted || length < 2 || text[0] != '"' || text[length - 1] != '"')
		return place_of(offset, length);
	*quoted = true;
	text[length - 1] = '\0';
	return place_of(offset + 1, length - 2);
}

static void fill_slot(const struct raw_record *payload, size_t slot, uint32_t kind,
                      const struct tapline_value *value)
{
	uint32_t text = constant(payload, EMPTY_TEXT);

	if (!is_integer(kind)) {
		bool quoted = false;

		patch_u32(payload->out, slot, put_text(payload, value, &quoted));
		if (quoted)
			text = constant(payload, QUOTE_TEXT);
	} else if (value->status == TAPLINE_OK && value->kind == kind && value->number != 0) {
		patch(payload->out, slot, &value->number, sizeof(value->number));
	} else {
		text = put_text(payload, value, NULL);
	}
	patch_u32(payload->out, slot + TEXT_IN_SLOT, text);
}

static void fill_slot_in_place(const struct raw_record *payload, size_t slot,
                               const struct tapline_value *value)
{
	const struct tapline_host *host = payload->host;
	char text[SLOT_SIZE] = "";

	if (value->status <= TAPLINE_TRUNCATED && value->kind == TAPLINE_VALUE_STRING)
		host->escape_text(host, value->bytes, value->length, text, sizeof(text));
	else
		host->format_value(host, value, TAPLINE_STYLE_PLAIN, text, sizeof(text));
	patch(payload->out, slot, text, sizeof(text));
}

void payload_put(struct writer *out, const struct tapline_host *host,
                 const struct tapline_event *event)
{
	uint32_t count = shown_fields(event->type);
	struct raw_record payload = { out, host, out->length,
		                      FIRST_SLOT + (size_t)count * SLOT_SIZE };

	put_u16(out, payload_format_id(event->type));
	put_u16(out, 0);
	put_u32(out, (uint32_t)event->record.tid);
	put_u32(out, 0); /* RECORDING_BODY_POINTER */
	put_u32(out, event->location ? event->location->line : 0);
	put_u64(out, event->address);
	writer_repeat(out, '\0', (size_t)count * SLOT_SIZE);
	writer_bytes(out, constants, sizeof(constants));
	for (uint32_t i = 0; i < count; i++) {
		size_t slot = payload.start + FIRST_SLOT + (size_t)i * SLOT_SIZE;

		if (is_text_in_place(event->type, i))
			fill_slot_in_place(&payload, slot, event->values[i]);
		else
			fill_slot(&payload, slot, event->type->fields[i]->kind, event->values[i]);
	}
}
