/* SPDX-License-Identifier: MIT */
/* One argument of a persistent probe, with the type that perf probe would give it. */
#include <errno.h>

#include "plan/capture.h"
#include "plan/persistent.h"

struct request {
	const struct lexical_scope *scope;
	struct arena *arena;
	const struct display_type *display;
	struct tapline_capture *capture;
	unsigned word_size;
	bool is_typed;
};

static int refuse(const struct request *request, const char *reason)
{
	return tapline_fail(request->scope->error, ENOTSUP, "%s", reason);
}

static int emit(const struct request *request, const struct term *term,
                enum tapline_notation notation)
{
	if (term_contains(term, TERM_ENTRY))
		return refuse(request, "it is known only from the function's entry");
	if (term->kind == TERM_ADDRESS || (term->kind >= TERM_SELECT && term->kind != TERM_SPECIAL))
		return refuse(request, "it has to be computed");
	if (capture_of_term(request->arena, term, request->word_size, 0, request->capture,
	                    request->scope->error) != 0)
		return -1;
	request->capture->notation = notation;
	return 0;
}

static bool is_number(const struct lvalue *lvalue)
{
	return !lvalue->is_raw &&
	       (type_is_integer(lvalue->type) || lvalue->type->kind == TYPE_POINTER);
}

static bool is_width(uint64_t bytes)
{
	return bytes == 1 || bytes == 2 || bytes == 4 || bytes == 8;
}

static enum tapline_notation notation_of(const struct request *request, const struct type *type)
{
	switch (request->display->display) {
	case DISPLAY_UNSIGNED:
		return TAPLINE_NOTATION_UNSIGNED;
	case DISPLAY_SIGNED:
		return TAPLINE_NOTATION_SIGNED;
	case DISPLAY_CHAR:
		return TAPLINE_NOTATION_CHAR;
	case DISPLAY_SYMBOL:
		return TAPLINE_NOTATION_SYMBOL;
	case DISPLAY_SYMBOL_STRING:
		return TAPLINE_NOTATION_SYMBOL_STRING;
	case DISPLAY_NATURAL:
		if (!request->is_typed)
			return TAPLINE_NOTATION_DEFAULT;
		return type_is_integer(type) && type->is_signed ? TAPLINE_NOTATION_SIGNED
		                                                : TAPLINE_NOTATION_HEX;
	default:
		return TAPLINE_NOTATION_HEX;
	}
}

/* The low bytes of a number. Where that is the upper part of a register, it becomes a bitfield. */
static int emit_low_bytes(const struct request *request, const struct term *term, uint32_t width,
                          enum tapline_notation notation)
{
	struct tapline_capture *capture = request->capture;
	uint32_t shift = 0;

	term = term_low_bits(term, 8 * width);
	if (term->kind == TERM_SHIFT_RIGHT && term->b->kind == TERM_CONSTANT &&
	    term->a->kind == TERM_REGISTER && notation != TAPLINE_NOTATION_SIGNED &&
	    term->b->number / 8 + width <= request->word_size && term->b->number % 8 == 0) {
		shift = (uint32_t)term->b->number;
		term = term->a;
	}
	if (term->kind == TERM_LOAD && term->width != width &&
	    (term->width < width || position_arch(&request->scope->pos)->big_endian))
		return refuse(request, "it has to be widened or cut");
	if (term->kind != TERM_LOAD && term->kind != TERM_MISSING && width > request->word_size)
		return refuse(request, "it takes more than one register");
	if (emit(request, term, shift ? TAPLINE_NOTATION_BITFIELD : notation) != 0)
		return -1;
	capture->length = shift ? request->word_size : width;
	capture->bit_offset = shift;
	capture->bit_width = 8 * width;
	return 0;
}

static int emit_bits(const struct request *request, const struct lvalue *lvalue, uint64_t first_bit,
                     uint32_t width, uint32_t bit_offset, uint32_t bit_width)
{
	const struct term *container =
		storage_read(request->arena, lvalue->storage, first_bit, 8 * width);

	if (emit_low_bytes(request, container, width, TAPLINE_NOTATION_BITFIELD) != 0)
		return -1;
	request->capture->bit_offset += bit_offset;
	request->capture->bit_width = bit_width;
	return 0;
}

/* In a container of its declared type; if it is packed, in the smallest that holds it. */
static int emit_bitfield(const struct request *request, const struct lvalue *lvalue)
{
	uint32_t width = (uint32_t)MIN(type_size(lvalue->type), 8U);
	uint64_t first = lvalue->bit_offset - lvalue->bit_offset % (8 * (uint64_t)MAX(width, 1U));

	if (notation_of(request, lvalue->type) == TAPLINE_NOTATION_SIGNED)
		return refuse(request, "the kernel's bitfields have no sign (:u shows its bits)");
	if (!is_width(width) ||
	    lvalue->bit_offset + lvalue->bit_size > first + 8 * (uint64_t)width) {
		first = lvalue->bit_offset - lvalue->bit_offset % 8;
		for (width = 1;
		     lvalue->bit_offset + lvalue->bit_size > first + 8 * (uint64_t)width;)
			width *= 2;
	}
	if (!is_width(width))
		return refuse(request, "its bits span more than 8 bytes");
	uint32_t offset = (uint32_t)(lvalue->bit_offset - first);

	if (lvalue->storage->big_endian)
		offset = 8 * width - offset - lvalue->bit_size;
	return emit_bits(request, lvalue, first, width, offset, lvalue->bit_size);
}

static int emit_scalar(const struct request *request, const struct lvalue *lvalue)
{
	const struct display_type *display = request->display;
	enum tapline_notation notation = notation_of(request, lvalue->type);
	uint64_t size = type_size(lvalue->type);
	uint64_t width = display->width ? display->width : size;

	if (lvalue->bit_size)
		return emit_bitfield(request, lvalue);
	if (notation == TAPLINE_NOTATION_SYMBOL || notation == TAPLINE_NOTATION_SYMBOL_STRING)
		width = request->word_size;
	/* The kernel widens nothing: what lies beyond the value would be shown as part of it. */
	if (is_number(lvalue) && width > size) {
		width = size;
		if (notation == TAPLINE_NOTATION_SIGNED && !lvalue->type->is_signed)
			notation = TAPLINE_NOTATION_UNSIGNED;
	}
	if (!is_width(width))
		return refuse(request, arena_format(request->arena, "the kernel has no type for %s",
		                                    type_spelling(request->arena, lvalue->type)));
	if (display->display == DISPLAY_BITFIELD) {
		if (display->bit_offset + display->bit_width > 8 * width)
			return refuse(request, "those bits lie beyond it");
		return emit_bits(request, lvalue, lvalue->bit_offset, (uint32_t)width,
		                 display->bit_offset, display->bit_width);
	}
	const struct term *term = is_number(lvalue) && size <= 8
	                                  ? lvalue_read(request->scope, lvalue)
	                                  : storage_read(request->arena, lvalue->storage,
	                                                 lvalue->bit_offset, 8 * (unsigned)width);

	return emit_low_bytes(request, term, (uint32_t)width, notation);
}

/* What a pointer points to, an array's first element, or else the place itself. */
static struct lvalue first_of(const struct request *request, const struct lvalue *lvalue)
{
	if (lvalue->is_raw)
		return *lvalue;
	if (lvalue->type->kind == TYPE_ARRAY)
		return lvalue_of_element(lvalue, lvalue->type->target, 0);
	return lvalue->type->kind == TYPE_POINTER ? lvalue_pointee(request->scope, lvalue)
	                                          : *lvalue;
}

static int emit_memory(const struct request *request, const struct lvalue *first, struct term term,
                       enum tapline_notation notation)
{
	const struct lexical_scope *scope = request->scope;

	term.a = lvalue_address(scope, first, &term.user);
	term.user |= request->display->user &&
	             object_describe(scope->pos.object)->kind != TAPLINE_OBJECT_PROGRAM;
	return emit(request, term_make(request->arena, term), notation);
}

static int emit_string(const struct request *request, const struct lvalue *lvalue)
{
	const struct lexical_scope *scope = request->scope;
	struct lvalue first = first_of(request, lvalue);

	if (!lvalue->is_raw && type_is_integer(lvalue->type) &&
	    lvalue->type->size >= request->word_size)
		first = lvalue_in_memory(scope, lvalue->type, lvalue_read(scope, lvalue),
		                         scope->user);
	else if (!lvalue->is_raw && lvalue->type->kind != TYPE_POINTER &&
	         lvalue->type->kind != TYPE_ARRAY && type_size(lvalue->type) != 1)
		return tapline_fail(scope->error, EINVAL, "%s is not a string",
		                    type_spelling(request->arena, lvalue->type));
	if (emit_memory(request, &first, (struct term){ .kind = TERM_STRING },
	                TAPLINE_NOTATION_STRING))
		return -1;
	request->capture->element_count = request->display->element_count;
	return 0;
}

static int emit_array(const struct request *request, const struct lvalue *lvalue, uint64_t count)
{
	const struct display_type *display = request->display;
	struct lvalue first = first_of(request, lvalue);
	uint64_t width = display->width ? display->width : type_size(first.type);
	bool is_bitfield = display->display == DISPLAY_BITFIELD;

	if (display->display == DISPLAY_SYMBOL || display->display == DISPLAY_SYMBOL_STRING)
		width = request->word_size;
	if (!is_width(width) || count == 0 || count > SPEC_MOST_ELEMENTS)
		return refuse(request,
		              "the kernel has no type for this array; give one, as in :u32[4]");
	if (emit_memory(request, &first,
	                (struct term){ TERM_BLOCK, .width = (uint32_t)(width * count) },
	                is_bitfield ? TAPLINE_NOTATION_BITFIELD
	                            : notation_of(request, first.type)) != 0)
		return -1;
	request->capture->element_count = (uint32_t)count;
	request->capture->bit_offset = display->bit_offset;
	request->capture->bit_width = display->bit_width;
	return 0;
}

int persistent_capture(const struct lexical_scope *scope, const struct lvalue *lvalue,
                       const struct display_type *display, bool is_typed,
                       struct tapline_capture *capture)
{
	struct request request = {
		scope,   scope->pos.arena, display, capture, position_arch(&scope->pos)->word_size,
		is_typed
	};
	enum display how = display->display;

	if (lvalue->string)
		return emit(&request, lvalue->string,
		            how == DISPLAY_STRING ? TAPLINE_NOTATION_STRING
		                                  : TAPLINE_NOTATION_DEFAULT);
	if (how > DISPLAY_BITFIELD)
		return refuse(&request, "the kernel has no such type");
	bool is_whole_array = how == DISPLAY_NATURAL && lvalue->type->kind == TYPE_ARRAY;

	if (how == DISPLAY_STRING || (is_whole_array && lvalue->type->target->is_char))
		return emit_string(&request, lvalue);
	if (display->element_count || is_whole_array)
		return emit_array(&request, lvalue,
		                  is_whole_array ? lvalue->type->count : display->element_count);
	return emit_scalar(&request, lvalue);
}
