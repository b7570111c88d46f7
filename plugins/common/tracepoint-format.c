/* SPDX-License-Identifier: MIT */
#include "common/tracepoint-format.h"

#include <errno.h>
#include <stdlib.h>
#include <tapline/cursor.h>

#ifdef HAVE_TRACEEVENT
#include <event-parse.h>
#endif

/* No payload is larger: a sample's size has 16 bits. */
#define LARGEST_PAYLOAD 65536U
#define PRINT_FORMAT "print fmt:"

enum placement {
	FIXED,
	LOCATED,  /* the field holds a length, and an offset from the payload's start */
	RELATIVE, /* the same, with an offset from the field's end */
	TO_END,   /* an array of no stated size, at the end */
};

struct format_field {
	struct tapline_field field;
	struct tapline_value value;
	uint32_t offset, size;
	enum placement placement;
	uint32_t element_kind; /* of an array */
	struct tapline_value *elements;
	const struct tapline_value **children;
	uint32_t element_capacity;
	struct field_printer *printer; /* may be NULL */
};

struct tracepoint_format {
	struct tapline_event_type type;
	uint32_t id;
	bool big_endian;
	uint32_t address_offset, address_size;
	struct format_field *fields;
	const struct tapline_field **field_list;
	const struct tapline_value **value_list;
	struct arena arena; /* of the printers */
};

void tracepoint_format_free(struct tracepoint_format *format)
{
	if (!format)
		return;
	for (uint32_t i = 0; i < format->type.field_count; i++) {
		free((char *)format->fields[i].field.name);
		free(format->fields[i].elements);
		free(format->fields[i].children);
	}
	arena_release(&format->arena);
	free(format->fields);
	free(format->field_list);
	free(format->value_list);
	free((char *)format->type.group);
	free((char *)format->type.name);
	free(format);
}

#ifdef HAVE_TRACEEVENT

static bool is_number_width(unsigned width)
{
	return width == 1 || width == 2 || width == 4 || width == 8;
}

/* Only the print format says how to show a field, as in " flags=0x%x". */
static bool is_printed_in_hex(const char *print_format, const char *name)
{
	static const char *const forms[] = { "=0x%", "={0x%", "=%p" };
	size_t length = strlen(name);

	for (const char *at = print_format; length && (at = strstr(at, name)); at += length)
		for (size_t i = 0; i < sizeof(forms) / sizeof(forms[0]); i++)
			if ((at[-1] == ' ' || at[-1] == '"') &&
			    strncmp(at + length, forms[i], strlen(forms[i])) == 0)
				return true;
	return false;
}

static uint32_t number_kind(const struct tep_format_field *known, const char *print_format)
{
	if ((known->flags & TEP_FIELD_IS_POINTER) || is_printed_in_hex(print_format, known->name))
		return TAPLINE_VALUE_HEX;
	return known->flags & TEP_FIELD_IS_SIGNED ? TAPLINE_VALUE_SIGNED : TAPLINE_VALUE_UNSIGNED;
}

static enum placement placement_of(const struct tep_format_field *known)
{
	if (strncmp(known->type, "__rel_loc", strlen("__rel_loc")) == 0)
		return RELATIVE;
	if (known->flags & TEP_FIELD_IS_DYNAMIC)
		return LOCATED;
	return known->size == 0 ? TO_END : FIXED;
}

/* The library takes arrays of u8 for strings too, but those hold addresses and other bytes. */
static bool is_text(const struct tep_format_field *known)
{
	return (known->flags & TEP_FIELD_IS_STRING) && strstr(known->type, "char") &&
	       !strstr(known->type, "unsigned") && !strchr(known->type, '*') &&
	       known->elementsize <= 1;
}

/* A probe's array is declared as "s16 row[]", which libtraceevent takes for bytes. */
static unsigned element_width(const struct tep_format_field *known)
{
	static const char *const types[] = { "16[]", "32[]", "64[]" };

	for (unsigned i = 0; i < 3; i++)
		if ((known->type[0] == 's' || known->type[0] == 'u') &&
		    strcmp(known->type + 1, types[i]) == 0)
			return 2U << i;
	return known->elementsize;
}

/* A system call's arguments each fill a word, whatever their type, and claim to be unsigned. */
static void narrow_int(struct format_field *own, const char *type, bool big_endian)
{
	bool is_signed = strcmp(type, "int") == 0 || strcmp(type, "pid_t") == 0;

	if (own->field.kind != TAPLINE_VALUE_UNSIGNED ||
	    (!is_signed && strcmp(type, "unsigned int") != 0))
		return;
	if (own->size == 8) {
		own->offset += big_endian ? 4 : 0;
		own->size = own->field.width = 4;
	}
	if (is_signed)
		own->field.kind = TAPLINE_VALUE_SIGNED;
}

static void describe_field(struct format_field *own, const struct tep_format_field *known,
                           const char *print_format)
{
	own->offset = (uint32_t)known->offset;
	own->size = (uint32_t)known->size;
	own->placement = placement_of(known);
	own->field.size = sizeof(own->field);
	if (is_text(known)) {
		own->field.kind = TAPLINE_VALUE_STRING;
	} else if (own->placement == FIXED && !(known->flags & TEP_FIELD_IS_ARRAY) &&
	           is_number_width(own->size)) {
		own->field.kind = number_kind(known, print_format);
		own->field.width = own->size;
	} else {
		unsigned width = element_width(known);
		bool has_elements = (known->flags & TEP_FIELD_IS_ARRAY) && is_number_width(width);

		own->field.kind = TAPLINE_VALUE_ARRAY;
		own->field.width = has_elements ? width : 1;
		own->element_kind =
			has_elements ? number_kind(known, print_format) : TAPLINE_VALUE_UNSIGNED;
	}
}

static bool take_probe_field(struct tracepoint_format *format, const struct tep_format_field *known)
{
	bool is_return = strcmp(known->name, "__probe_func") == 0;

	if (is_return || strcmp(known->name, "__probe_ip") == 0) {
		format->type.kind = is_return ? TAPLINE_EVENT_RETURN : TAPLINE_EVENT_PROBE;
		format->address_offset = (uint32_t)known->offset;
		format->address_size = (uint32_t)known->size;
	}
	return strncmp(known->name, "__probe_", strlen("__probe_")) == 0;
}

static bool take_fields(struct tracepoint_format *format, const struct tep_event *event,
                        const char *print_format, unsigned word_size)
{
	/* A system call's format shows every argument in hex, whatever it means. */
	const struct conversion *conversions =
		strcmp(format->type.group, "syscalls") == 0
			? NULL
			: print_format_parse(&format->arena, print_format + strlen(PRINT_FORMAT),
	                                     word_size);
	size_t most = 1;

	for (const struct tep_format_field *known = event->format.fields; known;
	     known = known->next)
		most++;
	format->fields = calloc(most, sizeof(*format->fields));
	format->field_list = calloc(most, sizeof(*format->field_list));
	format->value_list = calloc(most, sizeof(*format->value_list));
	if (!format->fields || !format->field_list || !format->value_list)
		return false;
	format->type.fields = format->field_list;
	for (const struct tep_format_field *known = event->format.fields; known;
	     known = known->next) {
		if (take_probe_field(format, known))
			continue;

		uint32_t index = format->type.field_count++;
		struct format_field *own = &format->fields[index];

		describe_field(own, known, print_format);
		narrow_int(own, known->type, format->big_endian);
		format->field_list[index] = &own->field;
		format->value_list[index] = &own->value;
		own->field.name = strdup(known->name);
		if (!own->field.name)
			return false;
		if (format->type.kind == TAPLINE_EVENT_TRACEPOINT)
			own->printer = print_format_find(&format->arena, conversions, known->type,
			                                 &own->field);
	}
	return true;
}

static struct tracepoint_format *convert(const struct tep_event *event, const char *group,
                                         const char *print_format, unsigned word_size,
                                         bool big_endian)
{
	struct tracepoint_format *format = calloc(1, sizeof(*format));

	if (!format)
		return NULL;
	format->id = (uint32_t)event->id;
	format->big_endian = big_endian;
	format->type = (struct tapline_event_type){ .size = sizeof(format->type),
		                                    .kind = TAPLINE_EVENT_TRACEPOINT,
		                                    .group = strdup(group),
		                                    .name = strdup(event->name) };
	if (format->type.group && format->type.name &&
	    take_fields(format, event, print_format, word_size))
		return format;
	tracepoint_format_free(format);
	return NULL;
}

/* The library's parser for print formats is not safe with foreign text, so it gets an empty one. */
static struct tep_event *parse_fields(struct tep_handle *library, const char *group,
                                      const char *text, size_t length)
{
	struct tep_event *event = NULL;
	char *fields;
	int size = asprintf(&fields, "%.*s\nprint fmt: \"\"\n", (int)length, text);

	if (size < 0)
		return NULL;
	if (tep_parse_format(library, &event, fields, (unsigned long)size, group) != 0)
		event = NULL;
	free(fields);
	return event;
}

struct tracepoint_format *tracepoint_format_parse(const char *group, const char *text,
                                                  size_t length, unsigned word_size,
                                                  bool big_endian, struct tapline_error *error)
{
	struct tracepoint_format *format = NULL;
	struct tep_handle *library = tep_alloc();
	char *copy = strndup(text, length);
	const char *print_format = copy ? strstr(copy, "\n" PRINT_FORMAT) : NULL;
	const struct tep_event *event = NULL;

	tep_set_loglevel(TEP_LOG_NONE);
	if (library && print_format) {
		tep_set_long_size(library, (int)word_size);
		event = parse_fields(library, group, copy, (size_t)(print_format - copy));
	}
	if (event)
		format = convert(event, group, print_format + 1, word_size, big_endian);
	if (!format)
		tapline_error_set(error, EINVAL, "cannot understand the format of an event of %s",
		                  group);
	free(copy);
	if (library)
		tep_free(library);
	return format;
}

#else

struct tracepoint_format *tracepoint_format_parse(const char *group, const char *text,
                                                  size_t length, unsigned word_size,
                                                  bool big_endian, struct tapline_error *error)
{
	(void)text, (void)length, (void)word_size, (void)big_endian;
	tapline_error_set(error, ENOTSUP, "this build cannot decode the tracepoints of %s", group);
	tapline_error_hint(error, "install libtraceevent-dev, and build tapline again");
	return NULL;
}

#endif

bool tracepoint_format_use_strings(struct tracepoint_format *format,
                                   const struct constants *strings)
{
	bool is_wanted = false;

	for (uint32_t i = 0; i < format->type.field_count; i++)
		if (format->fields[i].printer)
			is_wanted |= field_printer_use_strings(format->fields[i].printer, strings);
	return is_wanted;
}

uint32_t tracepoint_format_id(const struct tracepoint_format *format)
{
	return format->id;
}

struct tapline_event_type *tracepoint_format_type(struct tracepoint_format *format)
{
	return &format->type;
}

static struct tapline_cursor cursor_at(struct tapline_cursor payload, uint64_t offset)
{
	tapline_take_bytes(&payload, offset);
	return payload;
}

/* A cursor over just the field's own bytes; overrun if the payload lacks them. */
static struct tapline_cursor find_field(const struct format_field *own,
                                        struct tapline_cursor payload)
{
	struct tapline_cursor cursor = cursor_at(payload, own->offset);
	uint64_t size = own->placement == TO_END ? cursor.left : own->size;

	if (own->placement == LOCATED || own->placement == RELATIVE) {
		uint64_t location = tapline_take_unsigned(&cursor, 4);
		uint64_t base = own->placement == RELATIVE ? own->offset + UINT64_C(4) : 0;

		size = location >> 16;
		if (!cursor.overrun && size > 0)
			cursor = cursor_at(payload, base + (location & 0xffff));
	}
	cursor.overrun |= size > cursor.left || size > LARGEST_PAYLOAD;
	cursor.left = cursor.overrun ? 0 : (size_t)size;
	return cursor;
}

static struct tapline_value take_number(struct tapline_cursor *cursor, uint32_t kind,
                                        uint32_t width)
{
	uint64_t number = tapline_take_unsigned(cursor, width);

	if (kind == TAPLINE_VALUE_SIGNED)
		number = (uint64_t)tapline_sign_extend(number, 8 * width);
	return (struct tapline_value){ .size = sizeof(struct tapline_value),
		                       .kind = (uint16_t)kind,
		                       .width = width,
		                       .number = number };
}

static bool make_room(struct format_field *own, uint32_t count)
{
	if (count <= own->element_capacity)
		return true;
	free(own->elements);
	free(own->children);
	own->elements = calloc(count, sizeof(*own->elements));
	own->children = calloc(count, sizeof(*own->children));
	own->element_capacity = own->elements && own->children ? count : 0;
	return own->element_capacity > 0;
}

static void take_array(struct format_field *own, struct tapline_cursor *cursor)
{
	uint32_t count = (uint32_t)(cursor->left / own->field.width);

	if (!make_room(own, count)) {
		own->value.status = TAPLINE_UNAVAILABLE;
		return;
	}
	for (uint32_t i = 0; i < count; i++) {
		own->elements[i] = take_number(cursor, own->element_kind, own->field.width);
		own->children[i] = &own->elements[i];
	}
	own->value.length = count;
	own->value.children = own->children;
}

static void decode_field(const struct tracepoint_format *format, struct format_field *own,
                         struct tapline_cursor payload)
{
	struct tapline_cursor cursor = find_field(own, payload);
	const struct tapline_cursor whole = cursor;
	struct tapline_value *value = &own->value;

	*value =
		(struct tapline_value){ .size = sizeof(*value), .kind = (uint16_t)own->field.kind };
	if (cursor.overrun) {
		value->status = TAPLINE_UNAVAILABLE;
	} else if (value->kind == TAPLINE_VALUE_ARRAY) {
		take_array(own, &cursor);
	} else if (value->kind != TAPLINE_VALUE_STRING) {
		*value = take_number(&cursor, value->kind, own->field.width);
	} else if (cursor.left == 0 && format->type.kind != TAPLINE_EVENT_TRACEPOINT) {
		/* A probe stores nothing for a string that it cannot read. */
		value->status = TAPLINE_FAULT;
	} else {
		value->bytes = (const char *)cursor.at;
		value->length = cursor.left ? (uint32_t)strnlen(value->bytes, cursor.left) : 0;
	}
	if (own->printer && value->status == TAPLINE_OK)
		value->label = field_printer_label(own->printer, value, whole.at, whole.left);
}

const struct tapline_value *const *tracepoint_format_decode(struct tracepoint_format *format,
                                                            const unsigned char *payload,
                                                            size_t length)
{
	for (uint32_t i = 0; i < format->type.field_count; i++)
		decode_field(format, &format->fields[i],
		             tapline_cursor_over(payload, length, format->big_endian));
	return format->value_list;
}

uint64_t tracepoint_format_probe_address(const struct tracepoint_format *format,
                                         const unsigned char *payload, size_t length)
{
	struct tapline_cursor cursor = cursor_at(
		tapline_cursor_over(payload, length, format->big_endian), format->address_offset);

	return tapline_take_unsigned(&cursor, format->address_size);
}
