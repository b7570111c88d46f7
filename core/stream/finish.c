/* SPDX-License-Identifier: MIT */
#include "stream/finish.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <tapline/cursor.h>

#include "debug/long-number.h"

static const struct tapline_captured *captured_by(const struct finisher *finisher,
                                                  const struct term *term)
{
	static const struct tapline_captured unseen = { .status = TAPLINE_UNAVAILABLE };
	const struct captures *captures = term->at_entry ? &finisher->entry : &finisher->hit;

	return captures->first ? TAPLINE_AT(captures->first, captures->stride, term->number)
	                       : &unseen;
}

static const unsigned char zeros[1];

static struct tapline_captured part_of_block(const struct finisher *finisher,
                                             const struct term *term)
{
	const struct tapline_captured *block = captured_by(finisher, term->a);
	uint64_t offset = 0;

	if (block->status > TAPLINE_TRUNCATED ||
	    finish_number(finisher, term->b, &offset) != TAPLINE_OK || offset > block->length ||
	    term->width > block->length - offset)
		return (struct tapline_captured){ .status = TAPLINE_UNAVAILABLE };
	return (struct tapline_captured){ .length = term->width, .bytes = block->bytes + offset };
}

/* Follows choices to what was read: a capture, or else a constant that stands for zeros. */
static struct tapline_captured bytes_of(const struct finisher *finisher, const struct term *term)
{
	enum tapline_status status = TAPLINE_OK;

	for (uint64_t test = 0; term->kind == TERM_SELECT && status == TAPLINE_OK;
	     term = test ? term->b : term->c)
		status = finish_number(finisher, term->a, &test);
	if (status != TAPLINE_OK || term->kind == TERM_MISSING)
		return (struct tapline_captured){ .status = status ? status : term->status };
	if (term->kind == TERM_SLICE)
		return part_of_block(finisher, term);
	return term->kind == TERM_CAPTURED ? *captured_by(finisher, term)
	                                   : (struct tapline_captured){ .bytes = zeros };
}

static enum tapline_status finish_slice(const struct finisher *finisher, const struct term *term,
                                        uint64_t *number)
{
	struct tapline_captured captured = bytes_of(finisher, term->a);

	*number = 0;
	if (captured.status > TAPLINE_TRUNCATED || captured.bytes == zeros)
		return (enum tapline_status)captured.status;
	struct tapline_cursor bytes = tapline_cursor_over(captured.bytes, captured.length,
	                                                  finisher->object->arch->big_endian);

	tapline_take_bytes(&bytes, term->number);
	*number = tapline_take_unsigned(&bytes, term->width);
	return bytes.overrun ? TAPLINE_FAULT : TAPLINE_OK;
}

enum tapline_status finish_number(const struct finisher *finisher, const struct term *term,
                                  uint64_t *number)
{
	enum tapline_status status;
	uint64_t a = 0;
	uint64_t b = 0;

	switch (term->kind) {
	case TERM_MISSING:
		return term->status;
	case TERM_CONSTANT:
		*number = term->number;
		return TAPLINE_OK;
	case TERM_ADDRESS:
		*number = finisher->addresses[term->number];
		return *number ? TAPLINE_OK : TAPLINE_UNAVAILABLE;
	case TERM_CAPTURED:
		*number = captured_by(finisher, term)->number;
		return (enum tapline_status)captured_by(finisher, term)->status;
	case TERM_SLICE:
		return finish_slice(finisher, term, number);
	default:
		status = finish_number(finisher, term->a, &a);
	}
	if (status != TAPLINE_OK)
		return status;
	if (term->kind == TERM_SELECT)
		return finish_number(finisher, a ? term->b : term->c, number);
	status = finish_number(finisher, term->b, &b);
	return status != TAPLINE_OK || term_apply(term->kind, a, b, number) ? status
	                                                                    : TAPLINE_UNAVAILABLE;
}

static uint64_t widen_float(uint64_t number)
{
	uint32_t bits = (uint32_t)number;
	float narrow;

	memcpy(&narrow, &bits, sizeof(narrow));
	double wide = narrow;

	memcpy(&number, &wide, sizeof(number));
	return number;
}

/* With its bits moved to a double's places, only the bias of its exponent differs. */
static uint64_t widen_half(uint64_t half)
{
	uint64_t bits = (half & 0x8000) << 48 | (half & 0x7fff) << 42;
	double wide;

	if ((half & 0x7c00) == 0x7c00)
		return bits | UINT64_C(0x7ff) << 52;
	memcpy(&wide, &bits, sizeof(wide));
	wide *= 0x1p1008;
	memcpy(&bits, &wide, sizeof(bits));
	return bits;
}

static void set_text(struct tapline_value *value, const char *text)
{
	value->bytes = text;
	value->length = (uint32_t)strlen(text);
}

static void finish_scalar(const struct finisher *finisher, const struct shape *shape,
                          const struct term *term, struct tapline_value *value)
{
	value->status = finish_number(finisher, term, &value->number);
	if (value->status != TAPLINE_OK) {
		value->number = 0;
	} else if (shape->form == FORM_SYMBOL) {
		const char *name = name_address(finisher, value->number);

		set_text(value,
		         name ? name : arena_format(finisher->arena, "%#" PRIx64, value->number));
		value->number = 0;
	} else if (value->kind == TAPLINE_VALUE_FLOAT && shape->width == 4) {
		value->number = widen_float(value->number);
	} else if (value->kind == TAPLINE_VALUE_FLOAT && shape->width == 2) {
		value->number = widen_half(value->number);
		value->width = sizeof(float);
	} else if (shape->label != LABEL_NONE) {
		value->label = label_number(finisher, shape, value->number);
	}
}

static void finish_string(const struct finisher *finisher, const struct shape *shape,
                          struct tapline_value *value)
{
	struct tapline_captured captured = bytes_of(finisher, shape->term);

	value->status = (uint16_t)captured.status;
	value->bytes = captured.status <= TAPLINE_TRUNCATED ? (const char *)captured.bytes : NULL;
	value->length = value->bytes ? captured.length : 0;
	if (value->bytes && shape->capacity && value->length >= shape->capacity)
		value->status = TAPLINE_OK;
}

/* A number that is no character is written by the same rule, so outputs show it as escapes. */
static size_t put_utf8(char *to, uint64_t point)
{
	size_t length = 2;

	if (point < 0x80) {
		*to = (char)point;
		return 1;
	}
	while (point >> (5 * length + 1))
		length++;
	for (size_t i = length - 1; i > 0; i--, point >>= 6)
		to[i] = (char)(0x80 | (point & 0x3f));
	*to = (char)(0xff00U >> length | point);
	return length;
}

/* Leaves it as it is, unless the shape has a length of its own. */
static enum tapline_status finish_length(const struct finisher *finisher, const struct shape *shape,
                                         uint64_t *length)
{
	return shape->term ? finish_number(finisher, shape->term, length) : TAPLINE_OK;
}

static void finish_wide(const struct finisher *finisher, const struct shape *shape,
                        struct tapline_value *value)
{
	enum { LONGEST = 7, SURROGATES = 0x400, HIGH = 0xd800, LOW = 0xdc00, PAIRED = 0x10000 };
	char *bytes = arena_alloc(finisher->arena, LONGEST * shape->children.count + 1, 1);
	size_t length = 0;
	uint64_t previous = 0, left = UINT64_MAX;

	value->status = finish_length(finisher, shape, &left);
	if (value->status != TAPLINE_OK)
		return;
	value->status = shape->is_truncated && left > shape->children.count ? TAPLINE_TRUNCATED
	                                                                    : TAPLINE_OK;
	LIST_EACH (child, &shape->children) {
		if (left-- == 0)
			break;
		uint64_t point = 0;
		enum tapline_status status = finish_number(finisher, (*child)->term, &point);

		if (status != TAPLINE_OK && length == 0) {
			value->status = status;
			return;
		}
		if (status != TAPLINE_OK || point == 0) {
			value->status = status != TAPLINE_OK || shape->term ? TAPLINE_TRUNCATED
			                                                    : TAPLINE_OK;
			break;
		}
		if ((*child)->width == 2 && previous - HIGH < SURROGATES &&
		    point - LOW < SURROGATES) {
			point = PAIRED + (previous - HIGH) * SURROGATES + (point - LOW);
			length -= 3;
		}
		length += put_utf8(bytes + length, point);
		previous = point;
	}
	value->bytes = bytes;
	value->length = (uint32_t)length;
}

static void finish_spelled(const struct finisher *finisher, const struct shape *shape,
                           struct tapline_value *value)
{
	char *bytes = arena_alloc(finisher->arena, 8 * shape->children.count + 1, 1);
	bool is_text = shape->form == FORM_CHARACTERS;
	size_t length = 0;

	LIST_EACH (child, &shape->children) {
		uint32_t width = (*child)->width;
		uint64_t number = 0;

		value->status = finish_number(finisher, (*child)->term, &number);
		if (value->status != TAPLINE_OK)
			return;
		for (uint32_t i = 0; i < width; i++)
			bytes[length++] = (char)(number >> 8 * (finisher->object->arch->big_endian
			                                                ? width - 1 - i
			                                                : i));
		if (is_text && memchr(bytes + length - width, 0, width))
			break;
	}
	if (is_text) {
		set_text(value, bytes);
		value->status = shape->is_truncated && value->length == length ? TAPLINE_TRUNCATED
		                                                               : TAPLINE_OK;
		return;
	}
	set_text(value,
	         inet_ntop(length == 4 ? AF_INET : AF_INET6, bytes,
	                   arena_alloc(finisher->arena, INET6_ADDRSTRLEN, 1), INET6_ADDRSTRLEN));
}

static void finish_children(const struct finisher *finisher, const struct shape *shape,
                            struct tapline_value *value)
{
	uint64_t length = shape->children.count;

	value->status = finish_length(finisher, shape, &length);
	if (value->status != TAPLINE_OK)
		return;
	size_t count = (size_t)MIN(length, (uint64_t)shape->children.count);
	struct tapline_value *children = ARENA_ARRAY(finisher->arena, struct tapline_value, count);
	const struct tapline_value **pointers =
		ARENA_ARRAY(finisher->arena, const struct tapline_value *, count);
	bool has_one_status = count > 0;

	for (size_t i = 0; i < count; i++) {
		finish_value(finisher, shape->children.items[i], &children[i]);
		pointers[i] = &children[i];
		has_one_status &= children[i].status == children[0].status;
	}
	if (has_one_status && children[0].status > TAPLINE_TRUNCATED) {
		value->status = children[0].status;
		return;
	}
	value->status = shape->is_truncated || count < length ? TAPLINE_TRUNCATED : TAPLINE_OK;
	value->children = pointers;
	value->length = (uint32_t)count;
}

static void finish_counted(const struct finisher *finisher, const struct shape *shape,
                           struct tapline_value *value)
{
	uint64_t length = 0;

	value->status = finish_number(finisher, shape->children.items[0]->term, &length);
	/* An empty string's pointer need lead nowhere. */
	if (value->status != TAPLINE_OK || length == 0) {
		value->bytes = value->status == TAPLINE_OK ? "" : NULL;
		return;
	}
	finish_string(finisher, shape, value);
	if (value->status > TAPLINE_TRUNCATED)
		return;
	value->status = value->length < length ? TAPLINE_TRUNCATED : TAPLINE_OK;
	value->length = (uint32_t)MIN(value->length, length);
}

static void finish_conditional(const struct finisher *finisher, const struct shape *shape,
                               struct tapline_value *value)
{
	uint64_t holds = 0;

	value->status = finish_number(finisher, shape->term, &holds);
	if (value->status == TAPLINE_OK && holds) {
		finish_value(finisher, shape->children.items[0], value);
	} else if (value->status == TAPLINE_OK) {
		value->status = shape->otherwise ? TAPLINE_UNAVAILABLE : TAPLINE_ABSENT;
		value->label = shape->otherwise;
	}
}

static void finish_variant(const struct finisher *finisher, const struct shape *shape,
                           struct tapline_value *value)
{
	const struct shape *chosen = NULL;
	uint64_t tag = 0;

	value->status = finish_number(finisher, shape->term, &tag);
	LIST_EACH (child, &shape->children)
		if ((*child)->is_default ? !chosen : (*child)->tag == tag)
			chosen = *child;
	if (value->status != TAPLINE_OK || !chosen) {
		value->status = value->status ? value->status : TAPLINE_UNAVAILABLE;
	} else if (chosen->form == FORM_STRUCT && chosen->children.count == 0 &&
	           !chosen->is_truncated) {
		value->kind = TAPLINE_VALUE_STRING;
		value->label = chosen->name;
		set_text(value, chosen->name);
	} else {
		struct tapline_value *held = ARENA_NEW(finisher->arena, struct tapline_value);

		finish_value(finisher, chosen, held);
		value->children = arena_copy(finisher->arena, &held, sizeof(held));
		value->length = 1;
	}
}

static void finish_long_number(const struct finisher *finisher, const struct shape *shape,
                               struct tapline_value *value)
{
	uint64_t halves[2] = { 0 };

	for (size_t i = 0; i < COUNT_OF(halves) && value->status == TAPLINE_OK; i++)
		value->status = finish_number(finisher, shape->children.items[i]->term, &halves[i]);
	if (value->status == TAPLINE_OK)
		long_number_value(finisher->arena, halves[0], halves[1],
		                  shape->children.items[1]->width, value);
}

void finish_value(const struct finisher *finisher, const struct shape *shape,
                  struct tapline_value *value)
{
	*value = (struct tapline_value){ sizeof(*value),
		                         .kind = shape->kind ? shape->kind : TAPLINE_VALUE_HEX,
		                         .width = shape->width, .name = shape->name };
	switch (shape->form) {
	case FORM_NUMBER:
	case FORM_SYMBOL:
		finish_scalar(finisher, shape, shape->term, value);
		break;
	case FORM_STRING:
		finish_string(finisher, shape, value);
		break;
	case FORM_CHARACTERS:
	case FORM_IP_ADDRESS:
		finish_spelled(finisher, shape, value);
		break;
	case FORM_WIDE_CHARACTERS:
		finish_wide(finisher, shape, value);
		break;
	case FORM_COUNTED_STRING:
		finish_counted(finisher, shape, value);
		break;
	case FORM_CONDITIONAL:
		finish_conditional(finisher, shape, value);
		break;
	case FORM_VARIANT:
		finish_variant(finisher, shape, value);
		break;
	case FORM_LONG_NUMBER:
		finish_long_number(finisher, shape, value);
		break;
	default:
		finish_children(finisher, shape, value);
	}
	if (value->status > TAPLINE_TRUNCATED && shape->pointer) {
		value->kind = TAPLINE_VALUE_HEX;
		finish_scalar(finisher, shape, shape->pointer, value);
	}
}
