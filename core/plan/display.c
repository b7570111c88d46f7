/* SPDX-License-Identifier: MIT */
/* Shows an lvalue as the type that the user gave, such as :string or :x32[4]. */
#include <errno.h>

#include "plan/shaper.h"

/* The bits of an lvalue, as many as a display type wants. Numbers convert as in C. */
static const struct term *bits_of(const struct shaper *shaper, const struct lvalue *lvalue,
                                  uint32_t width, bool is_signed)
{
	bool is_number = !lvalue->is_raw &&
	                 (type_is_integer(lvalue->type) || lvalue->type->kind == TYPE_POINTER) &&
	                 type_size(lvalue->type) <= 8;
	const struct term *bits = is_number ? lvalue_read(shaper->scope, lvalue)
	                                    : storage_read(shaper->arena, lvalue->storage,
	                                                   lvalue->bit_offset, 8 * width);

	return term_extend(shaper->arena, bits, 8 * width, is_signed);
}

static struct shape *refuse(const struct shaper *shaper, const struct lvalue *lvalue,
                            const char *wanted)
{
	tapline_error_set(shaper->scope->error, EINVAL, "%s cannot be shown as %s",
	                  type_spelling(shaper->arena, lvalue->type), wanted);
	tapline_error_hint(shaper->scope->error, "leave the type out, or name a member");
	return NULL;
}

/* Read as bytes, a string of 16-bit numbers would show only its first letter. */
static bool has_wide_units(const struct type *type)
{
	return (type->kind == TYPE_POINTER || type->kind == TYPE_ARRAY) &&
	       (type->target->is_wide_char ||
	        (type->target->kind == TYPE_INTEGER && type->target->size == 2));
}

static struct shape *as_string(struct shaper *shaper, const struct lvalue *lvalue,
                               const struct display_type *display)
{
	const struct type *type = lvalue->type;
	uint32_t limit = display->string_limit;
	struct lvalue start = *lvalue;
	struct shape *text = lvalue->is_raw ? NULL : library_shape(shaper, lvalue, true, limit);

	if (text)
		return text;
	if (!lvalue->is_raw && type->kind == TYPE_ARRAY && has_wide_units(type))
		return wide_string_shape(shaper, lvalue, type, limit, display->user);
	if (!lvalue->is_raw && type->kind == TYPE_ARRAY && type_size(type->target) == 1)
		return limit && (!type->has_count || limit < type_size(type))
		               ? string_shape(shaper, lvalue, limit, display->user)
		               : characters_shape(shaper, lvalue, display->user);
	if (!lvalue->is_raw && type->kind == TYPE_POINTER)
		start = lvalue_pointee(shaper->scope, lvalue);
	else if (!lvalue->is_raw && type_is_integer(type) &&
	         type->size >= position_arch(&shaper->scope->pos)->word_size)
		start = lvalue_in_memory(shaper->scope, type, lvalue_read(shaper->scope, lvalue),
		                         shaper->scope->user);
	else if (!lvalue->is_raw)
		return refuse(shaper, lvalue, "a string");
	if (!lvalue->is_raw && has_wide_units(type))
		return wide_string_shape(shaper, &start, NULL, limit, display->user);
	return string_shape(shaper, &start, limit, display->user);
}

static struct shape *as_address(struct shaper *shaper, const struct lvalue *lvalue, uint64_t size)
{
	bool is_indirect = !lvalue->is_raw && lvalue->type->kind == TYPE_POINTER &&
	                   (size > 4 || lvalue->type->target->kind != TYPE_VOID);
	struct lvalue start = is_indirect ? lvalue_pointee(shaper->scope, lvalue) : *lvalue;

	if (!is_indirect && !lvalue->is_raw && type_size(lvalue->type) < size)
		return refuse(shaper, lvalue, "an IP address");
	start = lvalue_in_blocks(shaper, &start, size);
	return spelled_shape(shaper, &start, FORM_IP_ADDRESS, size);
}

static struct shape *as_number(const struct shaper *shaper, const struct lvalue *lvalue,
                               const struct display_type *display)
{
	enum display how = display->display;
	uint64_t size = how == DISPLAY_CHAR ? 1 : type_size(lvalue->type);
	uint32_t width = display->width ? display->width : (uint32_t)size;
	bool is_signed = how == DISPLAY_SIGNED ||
	                 (how == DISPLAY_ERRNO && lvalue->type->kind != TYPE_POINTER);

	if (width == 0 || width > 8 ||
	    (!lvalue->is_raw && !type_is_integer(lvalue->type) &&
	     lvalue->type->kind != TYPE_POINTER && width > size))
		return refuse(shaper, lvalue, "a number of that size");
	struct shape *shape =
		number_shape(shaper, bits_of(shaper, lvalue, width, is_signed),
	                     is_signed ? TAPLINE_VALUE_SIGNED : TAPLINE_VALUE_UNSIGNED, width);

	if (how == DISPLAY_HEX || (how == DISPLAY_ERRNO && !is_signed))
		shape->kind = TAPLINE_VALUE_HEX;
	if (how == DISPLAY_FLOAT)
		shape->kind = TAPLINE_VALUE_FLOAT;
	if (how == DISPLAY_BITFIELD)
		shape->term = term_extend(shaper->arena,
		                          term_with(shaper->arena, TERM_SHIFT_RIGHT, shape->term,
		                                    display->bit_offset),
		                          display->bit_width, false);
	if (how == DISPLAY_BIG_ENDIAN && !lvalue->storage->big_endian)
		shape->term = term_with(shaper->arena, TERM_SWAP_BYTES, shape->term, width);
	if (how == DISPLAY_CHAR || how == DISPLAY_ERRNO)
		shape->label = how == DISPLAY_CHAR ? LABEL_CHAR : LABEL_ERRNO;
	if (how == DISPLAY_FLAGS) {
		shape->label = LABEL_FLAGS;
		shape->enumeration =
			flags_of_prefix(shaper->scope, lvalue->type, display->prefix, 8 * width);
		return shape->enumeration ? shape : NULL;
	}
	if (how == DISPLAY_SYMBOL || how == DISPLAY_SYMBOL_STRING) {
		shape->form = FORM_SYMBOL;
		shape->kind = TAPLINE_VALUE_STRING;
	}
	return shape;
}

static struct shape *displayed(struct shaper *shaper, const struct lvalue *lvalue,
                               const struct display_type *display)
{
	switch (display->display) {
	case DISPLAY_NATURAL:
		return natural_shape(shaper, lvalue);
	case DISPLAY_STRING:
		return as_string(shaper, lvalue, display);
	case DISPLAY_IPV4:
	case DISPLAY_IPV6:
		return as_address(shaper, lvalue, display->display == DISPLAY_IPV4 ? 4 : 16);
	default:
		return as_number(shaper, lvalue, display);
	}
}

static const struct type *element_type(const struct shaper *shaper, const struct lvalue *first,
                                       const struct display_type *display)
{
	uint64_t word = position_arch(&shaper->scope->pos)->word_size;

	if (display->display == DISPLAY_STRING && first->type->kind == TYPE_POINTER &&
	    has_wide_units(first->type))
		return first->type;
	if (display->display == DISPLAY_STRING)
		return type_pointer_to(shaper->arena, type_builtin(shaper->arena, "char", word),
		                       word);
	if (display->display == DISPLAY_CHAR)
		return type_integer(shaper->arena, 1, false);
	if (display->width)
		return type_integer(shaper->arena, display->width, false);
	return type_size(first->type) ? first->type : type_integer(shaper->arena, word, false);
}

/* TYPE[N] reads an array itself, or what a pointer points to. */
static struct shape *displayed_array(struct shaper *shaper, const struct lvalue *lvalue,
                                     const struct display_type *display)
{
	struct shape *shape =
		new_shape(shaper, (struct shape){ FORM_ARRAY, .kind = TAPLINE_VALUE_ARRAY });
	struct lvalue first = *lvalue;

	if (!lvalue->is_raw && lvalue->type->kind == TYPE_POINTER)
		first = lvalue_pointee(shaper->scope, lvalue);
	else if (lvalue->type->kind == TYPE_ARRAY)
		first = lvalue_of_element(lvalue, lvalue->type->target, 0);
	const struct type *type = element_type(shaper, &first, display);

	if (display->display != DISPLAY_STRING)
		first = lvalue_in_blocks(shaper, &first, display->element_count * type_size(type));
	for (uint32_t i = 0; i < display->element_count; i++) {
		struct lvalue element = lvalue_of_element(&first, type, i);
		struct shape *child = displayed(shaper, &element, display);

		if (!child)
			return NULL;
		LIST_ADD(shaper->arena, &shape->children, child);
	}
	return shape;
}

struct shape *shape_of_lvalue(const struct lexical_scope *scope, const struct lvalue *lvalue,
                              const struct display_type *display, uint32_t block_size)
{
	struct shaper shaper = { scope, scope->pos.arena, block_size ? block_size : MAX_BYTES,
		                 .bit_limit = UINT64_MAX };

	if (lvalue->string)
		return new_shape(&shaper, (struct shape){ FORM_STRING, TAPLINE_VALUE_STRING,
		                                          .term = lvalue->string });
	struct shape *shape = display->element_count ? displayed_array(&shaper, lvalue, display)
	                                             : displayed(&shaper, lvalue, display);

	if (!shape || !lvalue->condition)
		return shape;
	struct shape *conditional =
		new_shape(&shaper, (struct shape){ FORM_CONDITIONAL, shape->kind, shape->width,
	                                           .term = lvalue->condition,
	                                           .otherwise = lvalue->otherwise });

	LIST_ADD(shaper.arena, &conditional->children, shape);
	return conditional;
}
