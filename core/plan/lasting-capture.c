/* SPDX-License-Identifier: MIT */
/* One argument of a lasting probe, with the type that perf probe would give it. */
#include <errno.h>

#include "plan/capture.h"
#include "plan/lasting.h"

struct request {
	const struct scope *scope;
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

static bool is_number(const struct place *place)
{
	return !place->is_raw &&
	       (type_is_integer(place->type) || place->type->kind == TYPE_POINTER);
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
	    (term->width < width || spot_arch(&request->scope->spot)->big_endian))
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

static int emit_bits(const struct request *request, const struct place *place, uint64_t first_bit,
                     uint32_t width, uint32_t bit_offset, uint32_t bit_width)
{
	const struct term *container =
		storage_read(request->arena, place->storage, first_bit, 8 * width);

	if (emit_low_bytes(request, container, width, TAPLINE_NOTATION_BITFIELD) != 0)
		return -1;
	request->capture->bit_offset += bit_offset;
	request->capture->bit_width = bit_width;
	return 0;
}

/* In a container of its declared type; if it is packed, in the smallest that holds it. */
static int emit_bitfield(const struct request *request, const struct place *place)
{
	uint32_t width = (uint32_t)LESSER(type_size(place->type), 8U);
	uint64_t first = place->bit_offset - place->bit_offset % (8 * (uint64_t)GREATER(width, 1U));

	if (notation_of(request, place->type) == TAPLINE_NOTATION_SIGNED)
		return refuse(request, "the kernel's bitfields have no sign (:u shows its bits)");
	if (!is_width(width) || place->bit_offset + place->bit_size > first + 8 * (uint64_t)width) {
		first = place->bit_offset - place->bit_offset % 8;
		for (width = 1; place->bit_offset + place->bit_size > first + 8 * (uint64_t)width;)
			width *= 2;
	}
	if (!is_width(width))
		return refuse(request, "its bits span more than 8 bytes");
	uint32_t offset = (uint32_t)(place->bit_offset - first);

	if (place->storage->big_endian)
		offset = 8 * width - offset - place->bit_size;
	return emit_bits(request, place, first, width, offset, place->bit_size);
}

static int emit_scalar(const struct request *request, const struct place *place)
{
	const struct display_type *display = request->display;
	enum tapline_notation notation = notation_of(request, place->type);
	uint64_t size = type_size(place->type);
	uint64_t width = display->width ? display->width : size;

	if (place->bit_size)
		return emit_bitfield(request, place);
	if (notation == TAPLINE_NOTATION_SYMBOL || notation == TAPLINE_NOTATION_SYMBOL_STRING)
		width = request->word_size;
	/* The kernel widens nothing: what lies beyond the value would be shown as part of it. */
	if (is_number(place) && width > size) {
		width = size;
		if (notation == TAPLINE_NOTATION_SIGNED && !place->type->is_signed)
			notation = TAPLINE_NOTATION_UNSIGNED;
	}
	if (!is_width(width))
		return refuse(request, arena_format(request->arena, "the kernel has no type for %s",
		                                    type_spelling(request->arena, place->type)));
	if (display->display == DISPLAY_BITFIELD) {
		if (display->bit_offset + display->bit_width > 8 * width)
			return refuse(request, "those bits lie beyond it");
		return emit_bits(request, place, place->bit_offset, (uint32_t)width,
		                 display->bit_offset, display->bit_width);
	}
	const struct term *term = is_number(place) && size <= 8
	                                  ? place_read(request->scope, place)
	                                  : storage_read(request->arena, place->storage,
	                                                 place->bit_offset, 8 * (unsigned)width);

	return emit_low_bytes(request, term, (uint32_t)width, notation);
}

/* What a pointer points to, an array's first element, or else the place itself. */
static struct place first_of(const struct request *request, const struct place *place)
{
	if (place->is_raw)
		return *place;
	if (place->type->kind == TYPE_ARRAY)
		return place_of_element(place, place->type->target, 0);
	return place->type->kind == TYPE_POINTER ? place_pointee(request->scope, place) : *place;
}

static int emit_memory(const struct request *request, const struct place *first, struct term term,
                       enum tapline_notation notation)
{
	const struct scope *scope = request->scope;

	term.a = place_address(scope, first, &term.user);
	term.user |= request->display->user &&
	             object_describe(scope->spot.object)->kind != TAPLINE_OBJECT_PROGRAM;
	return emit(request, term_make(request->arena, term), notation);
}

static int emit_string(const struct request *request, const struct place *place)
{
	const struct scope *scope = request->scope;
	struct place first = first_of(request, place);

	if (!place->is_raw && type_is_integer(place->type) &&
	    place->type->size >= request->word_size)
		first = place_in_memory(scope, place->type, place_read(scope, place), scope->user);
	else if (!place->is_raw && place->type->kind != TYPE_POINTER &&
	         place->type->kind != TYPE_ARRAY && type_size(place->type) != 1)
		return tapline_fail(scope->error, EINVAL, "%s is not a string",
		                    type_spelling(request->arena, place->type));
	if (emit_memory(request, &first, (struct term){ .kind = TERM_STRING },
	                TAPLINE_NOTATION_STRING))
		return -1;
	request->capture->element_count = request->display->element_count;
	return 0;
}

static int emit_array(const struct request *request, const struct place *place, uint64_t count)
{
	const struct display_type *display = request->display;
	struct place first = first_of(request, place);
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

int lasting_capture(const struct scope *scope, const struct place *place,
                    const struct display_type *display, bool is_typed,
                    struct tapline_capture *capture)
{
	struct request request = {
		scope,   scope->spot.arena, display, capture, spot_arch(&scope->spot)->word_size,
		is_typed
	};
	enum display how = display->display;

	if (place->string)
		return emit(&request, place->string,
		            how == DISPLAY_STRING ? TAPLINE_NOTATION_STRING
		                                  : TAPLINE_NOTATION_DEFAULT);
	if (how > DISPLAY_BITFIELD)
		return refuse(&request, "the kernel has no such type");
	bool is_whole_array = how == DISPLAY_NATURAL && place->type->kind == TYPE_ARRAY;

	if (how == DISPLAY_STRING || (is_whole_array && place->type->target->is_char))
		return emit_string(&request, place);
	if (display->element_count || is_whole_array)
		return emit_array(&request, place,
		                  is_whole_array ? place->type->count : display->element_count);
	return emit_scalar(&request, place);
}
