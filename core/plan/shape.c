/* SPDX-License-Identifier: MIT */
/*
 * Chooses how to show an lvalue by its type. A structure or array is captured as a few blocks, and
 * its members are slices of those, so that it takes few captures and is seen at one moment.
 * display.c does the same for a type that the user gave.
 */
#include "plan/shaper.h"

#include "debug/type-dwarf.h"

struct shape *new_shape(const struct shaper *shaper, struct shape shape)
{
	return arena_copy(shaper->arena, &shape, sizeof(shape));
}

struct shape *number_shape(const struct shaper *shaper, const struct term *term,
                           enum tapline_value_kind kind, uint64_t width)
{
	return new_shape(shaper,
	                 (struct shape){ FORM_NUMBER, kind, (uint32_t)width, .term = term });
}

static struct shape *unavailable(const struct shaper *shaper, const char *reason)
{
	return number_shape(shaper, term_unavailable(shaper->arena, reason), TAPLINE_VALUE_HEX, 8);
}

/* Reading a whole structure or array at once takes fewer captures, and sees it at one moment. */
static struct lvalue in_blocks_from(struct shaper *shaper, const struct lvalue *lvalue,
                                    uint64_t size, uint64_t first_size, bool in_user_memory)
{
	struct storage *storage = ARENA_NEW(shaper->arena, struct storage);
	bool user;
	const struct term *address = lvalue_address(shaper->scope, lvalue, &user);

	if (address->kind == TERM_MISSING)
		return *lvalue;
	storage->big_endian = lvalue->storage->big_endian;
	shaper->bit_limit = 8 * size;
	shaper->blocks = storage;
	shaper->original = *lvalue;
	for (uint64_t done = 0, step = first_size; done < size; done += step, step = size) {
		step = MIN(step, shaper->block_size);

		struct term block = { TERM_BLOCK, (uint32_t)MIN(size - done, step),
			              .user = user || in_user_memory,
			              .a = term_with(shaper->arena, TERM_ADD, address, done) };

		LIST_ADD(shaper->arena, &storage->pieces,
		         { PIECE_BLOCK, 8 * (uint64_t)block.width,
		           .term = term_make(shaper->arena, block) });
	}
	return (struct lvalue){ lvalue->type, .storage = storage };
}

struct lvalue lvalue_in_blocks(struct shaper *shaper, const struct lvalue *lvalue, uint64_t size)
{
	return in_blocks_from(shaper, lvalue, size, size, false);
}

struct shape *spelled_shape(const struct shaper *shaper, const struct lvalue *lvalue,
                            enum form form, uint64_t size)
{
	struct shape *shape =
		new_shape(shaper, (struct shape){ form, .kind = TAPLINE_VALUE_STRING });

	for (uint64_t done = 0; done < size;) {
		unsigned width = size - done >= 8 && shaper->bit_limit != UINT64_MAX ? 8 : 1;
		const struct term *part = storage_read(shaper->arena, lvalue->storage,
		                                       lvalue->bit_offset + 8 * done, 8 * width);

		LIST_ADD(shaper->arena, &shape->children,
		         number_shape(shaper, part, TAPLINE_VALUE_UNSIGNED, width));
		done += width;
	}
	return shape;
}

/* The string that starts at a place. */
struct shape *string_shape(const struct shaper *shaper, const struct lvalue *start, uint32_t limit,
                           bool user)
{
	uint64_t offset = start->bit_offset;
	const struct piece *piece = storage_piece_at(start->storage, &offset, 8);
	bool is_user;
	struct term string = { TERM_STRING, limit,
		               .a = lvalue_address(shaper->scope, start, &is_user) };

	if (piece && piece->kind == PIECE_BYTES && offset / 8 < piece->length)
		return spelled_shape(shaper, start, FORM_CHARACTERS, piece->length - offset / 8);
	string.user = (user || is_user) &&
	              object_describe(shaper->scope->pos.object)->kind != TAPLINE_OBJECT_PROGRAM;
	return new_shape(shaper, (struct shape){ FORM_STRING, TAPLINE_VALUE_STRING,
	                                         .term = term_make(shaper->arena, string) });
}

struct shape *characters_shape(struct shaper *shaper, const struct lvalue *array, bool user)
{
	uint64_t size = type_size(array->type);

	if (!array->type->has_count || (size == 1 && shaper->depth == 0))
		return string_shape(shaper, array, 0, user);
	if (size > MAX_CHARACTERS && shaper->depth == 0) {
		struct shape *string =
			string_shape(shaper, array, (uint32_t)MIN(size, UINT32_MAX), user);

		string->capacity = size;
		return string;
	}
	struct lvalue read = shaper->depth == 0 ? lvalue_in_blocks(shaper, array, size) : *array;
	uint64_t shown = MIN(size, (shaper->bit_limit - read.bit_offset) / 8);
	struct shape *shape = spelled_shape(shaper, &read, FORM_CHARACTERS, MIN(shown, MAX_BYTES));

	shape->is_truncated = MIN(shown, MAX_BYTES) < size;
	return shape;
}

/* The wide string at the start of an array, or of no known length if `array` is NULL. */
struct shape *wide_string_shape(const struct shaper *outer, const struct lvalue *start,
                                const struct type *array, uint64_t limit, bool user)
{
	struct shaper shaper = *outer;
	uint64_t unit = type_size(array ? array->target : start->type);
	/* One of a single element is the old way to write a flexible array. */
	bool is_bounded = array && array->has_count && (array->count > 1 || shaper.depth > 0);
	uint64_t count = limit ? limit : MAX_CHARACTERS;
	struct shape *shape = new_shape(
		&shaper, (struct shape){ FORM_WIDE_CHARACTERS, .kind = TAPLINE_VALUE_STRING });
	struct lvalue read = *start;

	count = MIN(count, is_bounded ? array->count : count);
	user &= object_describe(shaper.scope->pos.object)->kind != TAPLINE_OBJECT_PROGRAM;
	if (shaper.depth == 0)
		read = in_blocks_from(&shaper, start, count * unit,
		                      is_bounded ? count * unit : FIRST_WIDE_BLOCK, user);
	if (read.storage == start->storage)
		shaper.bit_limit = outer->bit_limit;
	count = MIN(count, (shaper.bit_limit - read.bit_offset) / (8 * unit));
	for (uint64_t i = 0; i < count; i++) {
		const struct term *part =
			storage_read(shaper.arena, read.storage, read.bit_offset + 8 * unit * i,
		                     8 * (unsigned)unit);

		LIST_ADD(shaper.arena, &shape->children,
		         number_shape(&shaper, part, TAPLINE_VALUE_UNSIGNED, unit));
	}
	shape->is_truncated = !is_bounded || count < array->count;
	return shape;
}

/* For what lies elsewhere, and is read by itself. */
static struct shaper shaper_apart(const struct shaper *shaper)
{
	return (struct shaper){ shaper->scope, shaper->arena, shaper->block_size,
		                .bit_limit = UINT64_MAX };
}

static struct lvalue first_element(const struct shaper *shaper, const struct lvalue *lvalue,
                                   const struct container *container)
{
	struct lvalue whole = *lvalue;

	/* A pointer cannot be followed out of a copy. */
	if (whole.storage == shaper->blocks) {
		whole.storage = shaper->original.storage;
		whole.bit_offset += shaper->original.bit_offset;
	}
	struct lvalue data = lvalue_of_member(shaper->scope, &whole, &container->data);

	return lvalue_pointee(shaper->scope, &data);
}

static struct shape *counted_string(const struct shaper *shaper, const struct lvalue *lvalue,
                                    const struct container *container, uint32_t limit)
{
	struct lvalue start = first_element(shaper, lvalue, container);

	if (type_size(start.type) > 1) {
		struct shaper apart = shaper_apart(shaper);
		struct shape *wide = wide_string_shape(&apart, &start, NULL, limit, false);

		wide->term = lvalue_length(shaper->scope, lvalue, container);
		return wide;
	}
	struct shape *shape = string_shape(shaper, &start, limit ? limit : MAX_CHARACTERS, false);

	if (shape->form != FORM_STRING)
		return unavailable(shaper,
		                   "its text is a constant that is described without a length");
	shape->form = FORM_COUNTED_STRING;
	LIST_ADD(shaper->arena, &shape->children,
	         number_shape(shaper, lvalue_length(shaper->scope, lvalue, container),
	                      TAPLINE_VALUE_UNSIGNED, 8));
	return shape;
}

static bool leads_elsewhere(struct arena *arena, const struct type *type, int depth)
{
	struct container container;

	if (depth > MAX_NESTING || (type->kind != TYPE_STRUCT && type->kind != TYPE_ARRAY))
		return false;
	if (type->kind == TYPE_ARRAY)
		return leads_elsewhere(arena, type->target, depth + 1);
	LIST_EACH (member, &type_body(type)->members)
		if (leads_elsewhere(arena, member->type, depth + 1))
			return true;
	return type_body(type)->variants.count > 0 ||
	       (type_as_container(arena, type, &container) && container.kind != CONTAINER_POINTER &&
	        container.data.type->kind == TYPE_POINTER);
}

static struct shape *counted_array(const struct shaper *outer, const struct lvalue *first,
                                   const struct term *count);

/* Rows of a length that varies cannot be cut from one block, so each is read by itself. */
static void add_rows(const struct shaper *shaper, const struct lvalue *first, struct shape *shape)
{
	const struct position *pos = &shaper->scope->pos;
	bool user;
	const struct term *address = lvalue_address(shaper->scope, first, &user);

	for (uint64_t i = 0; i < (shaper->depth ? MAX_COSTLY_ELEMENTS / 2 : MAX_COSTLY_ELEMENTS);
	     i++) {
		struct shaper inner = *shaper;
		struct lvalue row =
			lvalue_in_memory(shaper->scope, first->type->target,
		                         term_binary(pos->arena, TERM_ADD, address,
		                                     term_with(pos->arena, TERM_MULTIPLY,
		                                               type_size_at(pos, first->type), i)),
		                         user);

		inner.depth++;
		LIST_ADD(pos->arena, &shape->children,
		         counted_array(&inner, &row, type_count_at(pos, first->type)));
	}
}

/* As many elements are read as could be shown, and those past the end are then left out. */
static struct shape *counted_array(const struct shaper *outer, const struct lvalue *first,
                                   const struct term *count)
{
	struct shaper shaper = shaper_apart(outer);
	struct shape *shape =
		new_shape(outer, (struct shape){ FORM_ARRAY, TAPLINE_VALUE_ARRAY, .term = count });
	uint64_t size = type_size(first->type);
	bool is_costly = outer->depth > 0 || leads_elsewhere(outer->arena, first->type, 0);

	if (size == 0) {
		if (first->type->kind != TYPE_ARRAY || outer->depth > 1)
			return unavailable(outer, "the size of its elements is not a constant");
		add_rows(outer, first, shape);
		return shape;
	}
	uint64_t most =
		MIN((uint64_t)(is_costly ? MAX_COSTLY_ELEMENTS : MAX_ELEMENTS), MAX_BYTES / size);

	most = count->kind == TERM_CONSTANT ? MIN(most, count->number) : most;
	struct lvalue read = in_blocks_from(&shaper, first, most * size,
	                                    roundup((uint64_t)FIRST_WIDE_BLOCK, size), false);

	shaper.depth++;
	for (uint64_t i = 0; i < most; i++) {
		struct lvalue element = lvalue_of_element(&read, first->type, i);

		LIST_ADD(shaper.arena, &shape->children, natural_shape(&shaper, &element));
	}
	return shape;
}

/* NULL unless it is a string or a sequence of C++, Rust or Go, or a reference to one. */
struct shape *library_shape(struct shaper *shaper, const struct lvalue *lvalue, bool as_text,
                            uint32_t limit)
{
	bool is_borrowed = lvalue->type->is_borrow && shaper->depth == 0;
	struct container container;

	if (!type_as_container(shaper->arena, is_borrowed ? lvalue->type->target : lvalue->type,
	                       &container) ||
	    container.kind == CONTAINER_POINTER)
		return NULL;
	struct lvalue whole = is_borrowed ? lvalue_pointee(shaper->scope, lvalue) : *lvalue;
	const struct type *data = container.data.type;

	if (container.kind == CONTAINER_TEXT ||
	    (as_text && data->kind == TYPE_POINTER && type_size(data->target) == 1))
		return counted_string(shaper, &whole, &container, limit);
	if (as_text || (shaper->depth > 0 && data->kind == TYPE_POINTER &&
	                leads_elsewhere(shaper->arena, data->target, 0)))
		return NULL;
	struct lvalue first = lvalue_of_member(shaper->scope, &whole, &container.data);

	if (data->kind == TYPE_ARRAY)
		return natural_shape(shaper, &first);
	first = first_element(shaper, &whole, &container);
	return counted_array(shaper, &first, lvalue_length(shaper->scope, &whole, &container));
}

/* A variant with no fields shows as its name, and one with a single nameless field as that. */
static void add_variants(struct shaper *shaper, const struct lvalue *whole, struct shape *shape)
{
	shape->form = FORM_VARIANT;
	shape->term = lvalue_tag(shaper->scope, whole);
	LIST_EACH (variant, &type_body(whole->type)->variants) {
		struct lvalue part = lvalue_of_member(shaper->scope, whole, &variant->member);
		struct shape *child = natural_shape(shaper, &part);

		if (child->form == FORM_STRUCT && child->children.count == 1 &&
		    text_equal(child->children.items[0]->name, "__0"))
			child = child->children.items[0];
		child->name = variant->member.name;
		child->tag = variant->tag;
		child->is_default = variant->is_default;
		LIST_ADD(shaper->arena, &shape->children, child);
	}
}

static struct shape *long_number(struct shaper *shaper, const struct lvalue *lvalue)
{
	const struct type *type = lvalue->type;
	bool big_endian = lvalue->storage->big_endian;
	uint32_t width = type->is_long_double
	                         ? position_arch(&shaper->scope->pos)->long_double_bits / 8
	                         : (uint32_t)type->size;

	if ((width != 10 && width != 16) || lvalue->bit_size || type->is_reversed)
		return unavailable(shaper, "numbers of its size cannot be shown");
	struct shape *shape = number_shape(shaper, NULL,
	                                   type->kind == TYPE_FLOAT ? TAPLINE_VALUE_FLOAT
	                                   : type->is_signed        ? TAPLINE_VALUE_SIGNED
	                                                            : TAPLINE_VALUE_UNSIGNED,
	                                   8);

	shape->form = FORM_LONG_NUMBER;
	for (unsigned high = 0; high < 2; high++) {
		unsigned size = high ? width - 8 : 8;

		LIST_ADD(shaper->arena, &shape->children,
		         number_shape(shaper,
		                      storage_read(shaper->arena, lvalue->storage,
		                                   lvalue->bit_offset + 64 * (high != big_endian),
		                                   8 * size),
		                      TAPLINE_VALUE_UNSIGNED, size));
	}
	return shape;
}

static bool is_captured(const struct shaper *shaper, const struct lvalue *part)
{
	bool is_aggregate = part->type->kind == TYPE_ARRAY || part->type->kind == TYPE_STRUCT;
	uint64_t bits = part->bit_size ? part->bit_size : 8 * type_size(part->type);

	return part->bit_offset + (is_aggregate ? 1 : bits) <= shaper->bit_limit;
}

static void add_members(struct shaper *shaper, const struct lvalue *whole, struct shape *shape)
{
	LIST_EACH (member, &type_body(whole->type)->members) {
		struct lvalue part = lvalue_of_member(shaper->scope, whole, member);
		bool is_group = !member->name && member->type->kind == TYPE_STRUCT;

		if (type_size(member->type) == 0 || (!member->name && !is_group))
			continue;
		if (!is_captured(shaper, &part) || shaper->depth > MAX_NESTING) {
			shape->is_truncated = true;
		} else if (is_group) {
			shaper->depth++;
			add_members(shaper, &part, shape);
			shaper->depth--;
		} else {
			LIST_ADD(shaper->arena, &shape->children, natural_shape(shaper, &part));
			shape->children.items[shape->children.count - 1]->name = member->name;
		}
	}
}

static void add_elements(struct shaper *shaper, const struct lvalue *array, struct shape *shape)
{
	for (uint64_t i = 0; i < array->type->count; i++) {
		struct lvalue element = lvalue_of_element(array, array->type->target, i);

		shape->is_truncated = i == MAX_ELEMENTS || !is_captured(shaper, &element);
		if (shape->is_truncated)
			break;
		LIST_ADD(shaper->arena, &shape->children, natural_shape(shaper, &element));
	}
}

static struct shape *aggregate(struct shaper *shaper, const struct lvalue *lvalue)
{
	const struct type *type = lvalue->type;
	bool is_array = type->kind == TYPE_ARRAY;
	const struct term *absence = storage_absence(lvalue->storage);
	uint64_t size = type_size(type);
	struct shape *shape =
		new_shape(shaper, (struct shape){ is_array ? FORM_ARRAY : FORM_STRUCT,
	                                          .kind = is_array ? TAPLINE_VALUE_ARRAY
	                                                           : TAPLINE_VALUE_STRUCT });

	if (absence)
		return number_shape(shaper, absence, shape->kind, 0);
	if (is_array && size == 0) {
		const struct term *count = type_count_at(&shaper->scope->pos, type);
		struct lvalue first = lvalue_of_element(lvalue, type->target, 0);

		if (count->kind == TERM_MISSING || (!type->bounds && !type->has_count) ||
		    shaper->depth > 0)
			return unavailable(shaper,
			                   "its length is not a constant; give one, as in :u32[4]");
		return counted_array(shaper, &first, count);
	}
	if (!is_array && type_body(type)->problem)
		return unavailable(shaper, type_body(type)->problem);
	if (is_array && type->count > MAX_ELEMENTS)
		size = MAX_ELEMENTS * type_size(type->target);
	struct lvalue read = shaper->depth == 0
	                             ? lvalue_in_blocks(shaper, lvalue, MIN(size, MAX_BYTES))
	                             : *lvalue;

	shaper->depth++;
	if (is_array)
		add_elements(shaper, &read, shape);
	else if (type_body(type)->variants.count > 0 && shaper->depth <= MAX_NESTING)
		add_variants(shaper, &read, shape);
	else
		add_members(shaper, &read, shape);
	shaper->depth--;
	return shape;
}

static enum label label_of(const struct shaper *shaper, const struct lvalue *lvalue)
{
	const struct type *type = lvalue->type;
	bool in_kernel = object_describe(shaper->scope->pos.object)->kind != TAPLINE_OBJECT_PROGRAM;

	if (type->kind == TYPE_BOOL || type->kind == TYPE_ENUM)
		return type->kind == TYPE_BOOL ? LABEL_BOOL : LABEL_ENUM;
	if (type->kind == TYPE_POINTER && type->target->kind == TYPE_FUNCTION)
		return LABEL_FUNCTION;
	if (text_equal(type->name, ERRNO_TYPE) && type_is_integer(type))
		return LABEL_ERRNO;
	/* A program's -1 says nothing of errno. */
	if (lvalue->is_result && in_kernel && type->size >= 4 &&
	    (type->is_signed || type->kind == TYPE_POINTER))
		return LABEL_RESULT;
	return LABEL_NONE;
}

static struct shape *scalar(struct shaper *shaper, const struct lvalue *lvalue)
{
	const struct type *type = lvalue->type;
	struct shape *shape = number_shape(
		shaper, lvalue_read_as_shown(shaper->scope, lvalue),
		type->is_signed ? TAPLINE_VALUE_SIGNED : TAPLINE_VALUE_UNSIGNED, type->size);

	if (type->kind == TYPE_POINTER)
		shape->kind = TAPLINE_VALUE_HEX;
	if (type->kind == TYPE_FLOAT)
		shape->kind = TAPLINE_VALUE_FLOAT;
	shape->label = label_of(shaper, lvalue);
	shape->enumeration = shape->label == LABEL_ENUM ? type_body(type) : NULL;
	if (text_equal(type->name, "gfp_t") && (shape->enumeration = gfp_flags(shaper->scope)))
		shape->label = LABEL_FLAGS;
	return shape;
}

struct shape *natural_shape(struct shaper *shaper, const struct lvalue *lvalue)
{
	const struct type *type = lvalue->type;
	struct shape *text = library_shape(shaper, lvalue, false, 0);

	if (text)
		return text;
	if (type->kind == TYPE_ARRAY && type->target->is_char)
		return characters_shape(shaper, lvalue, false);
	if (type->kind == TYPE_ARRAY && type->target->is_wide_char)
		return wide_string_shape(shaper, lvalue, type, 0, false);
	if (type->kind == TYPE_ARRAY || type->kind == TYPE_STRUCT)
		return aggregate(shaper, lvalue);
	if ((type->kind == TYPE_FLOAT || type->kind == TYPE_INTEGER) && type->size > 8)
		return long_number(shaper, lvalue);
	if (type->kind == TYPE_FLOAT && type->size != 4 && type->size != 8 &&
	    !(type->size == 2 && type->name && text_matches_any("_Float16|__fp16|f16", type->name)))
		return unavailable(shaper, "numbers of its size cannot be shown");
	if (!type_is_integer(type) && type->kind != TYPE_POINTER && type->kind != TYPE_FLOAT)
		return unavailable(shaper,
		                   "values of its type cannot be shown; give a type, as in :x64");
	struct shape *shape = scalar(shaper, lvalue);

	if (type->kind == TYPE_POINTER && (type->target->is_char || type->target->is_wide_char) &&
	    type->target->is_const && shaper->depth == 0) {
		struct lvalue start = lvalue_pointee(shaper->scope, lvalue);
		struct shape *string = type->target->is_char
		                               ? string_shape(shaper, &start, MAX_CHARACTERS, false)
		                               : wide_string_shape(shaper, &start, NULL, 0, false);

		string->pointer = string->form != FORM_CHARACTERS ? shape->term : NULL;
		string->label = shape->label;
		string->width = shape->width;
		return string;
	}
	return shape;
}

const struct term *shape_absence(const struct shape *shape)
{
	const struct term *absence = NULL;

	if (shape->term)
		absence = shape->term->kind == TERM_MISSING ? shape->term : NULL;
	LIST_EACH (child, &shape->children)
		if ((shape->term && absence) || !(absence = shape_absence(*child)))
			break;
	/* Which variant it is can be known without what it holds. */
	if (shape->form == FORM_VARIANT && shape->term && shape->term->kind != TERM_MISSING)
		return NULL;
	if (absence && shape->pointer)
		return shape->pointer->kind == TERM_MISSING ? shape->pointer : NULL;
	return absence;
}
