/* SPDX-License-Identifier: MIT */
/*
 * rustc gives a value that is just one or two numbers a register for each. Any other travels as one
 * integer if it fits a word, and else by its address. The rules are not published, so those that
 * have changed depend on the compiler's version.
 *
 * The debuginfo shows neither extern "C" nor repr(C). Where C's rules would differ, something must
 * prove that the function is not C's: a type that C could not share, or an argument by address.
 */
#include "debug/rust.h"

#include <stdlib.h>
#include <string.h>

#include "debug/code.h"
#include "debug/floats.h"
#include "debug/type-dwarf.h"

enum {
	WORD = 8,
	LARGEST_PAIR = 32,
	FEWEST_REGISTERS = 6,
	/* Since 1.61, nothing larger than a word is packed into integers. */
	PACKS_ONE_WORD = 61,
	/* In between, an enumeration became a pair even if its variants hold different types. */
	LAST_OF_STRICT_PAIRS = 76,
	FIRST_OF_LOOSE_PAIRS = 80,
};

enum travel { AS_NOTHING, AS_NUMBERS, AS_BYTES, IN_SOME_WAY };

struct rust_number {
	uint64_t offset, size;
	bool is_float;
	bool is_flag; /* only its lowest bit is sure to be set right */
	const struct type *type;
};

struct rust_form {
	enum travel travel;
	size_t count;
	struct rust_number numbers[2];
};

static unsigned minor_version(const struct position *pos)
{
	static const char prefix[] = "rustc version 1.";
	const char *producer = pos->instance->function->unit->producer;
	const char *version = producer ? strstr(producer, prefix) : NULL;

	return version ? (unsigned)strtoul(version + strlen(prefix), NULL, 10) : 0;
}

static bool is_of_library(const struct type *type)
{
	const char *name = type->kind == TYPE_STRUCT ? type_body(type)->scoped_name : NULL;

	return name && text_matches_any("&*|(*|core::*|alloc::*|std::*", name);
}

static struct rust_form form_of(const struct position *pos, const struct type *type, int depth);

static struct rust_form moved(struct rust_form form, uint64_t offset)
{
	for (size_t i = 0; i < form.count; i++)
		form.numbers[i].offset += offset;
	return form;
}

static struct rust_form pair_of(struct rust_number a, struct rust_number b, uint64_t size)
{
	struct rust_number first = a.offset < b.offset ? a : b;
	struct rust_number second = a.offset < b.offset ? b : a;

	if (first.offset != 0 || second.offset != roundup(first.size, second.size) ||
	    size != 2 * MAX(first.size, second.size))
		return (struct rust_form){ .travel = IN_SOME_WAY };
	return (struct rust_form){ AS_NUMBERS, 2, { first, second } };
}

/* Gives the first two that take room. */
static size_t fields_of(const struct type *type, const struct member *fields[2])
{
	size_t count = 0;

	LIST_EACH (member, &type_body(type)->members)
		if (type_size(member->type) > 0 && count++ < 2)
			fields[count - 1] = member;
	return count;
}

/* With repr(C), a structure around one number counts as bytes, and so does what holds it. */
static struct rust_form form_of_field(const struct position *pos, const struct member *field,
                                      int depth)
{
	struct rust_form form = form_of(pos, field->type, depth + 1);

	if (form.count == 1 && field->type->kind == TYPE_STRUCT && !is_of_library(field->type))
		return (struct rust_form){ .travel = IN_SOME_WAY };
	return moved(form, field->bit_offset / 8);
}

static struct rust_form form_of_structure(const struct position *pos, const struct type *type,
                                          int depth)
{
	const struct member *fields[2];
	size_t count = fields_of(type, fields);

	if (count == 0 || text_starts_with(type->name, "union "))
		return (struct rust_form){ .travel = IN_SOME_WAY };
	if (count > 2)
		return (struct rust_form){ .travel = AS_BYTES };
	if (count == 1) {
		struct rust_form form = form_of(pos, fields[0]->type, depth + 1);
		bool is_sure = type_size(fields[0]->type) == type_size(type) &&
		               !(form.count == 1 && form.numbers->is_float);

		return is_sure ? form : (struct rust_form){ .travel = IN_SOME_WAY };
	}
	struct rust_form a = form_of_field(pos, fields[0], depth);
	struct rust_form b = form_of_field(pos, fields[1], depth);

	if (a.count == 1 && b.count == 1)
		return pair_of(a.numbers[0], b.numbers[0], type_size(type));
	bool is_open = a.travel != AS_BYTES && a.count < 2 && b.travel != AS_BYTES && b.count < 2;

	return (struct rust_form){ .travel = is_open ? IN_SOME_WAY : AS_BYTES };
}

static enum travel travel_together(const struct position *pos, const struct rust_number *a,
                                   const struct rust_number *b)
{
	if (a->offset != b->offset || a->size != b->size || a->is_float != b->is_float)
		return AS_BYTES;
	if (minor_version(pos) >= FIRST_OF_LOOSE_PAIRS ||
	    ((a->type->kind == TYPE_POINTER) == (b->type->kind == TYPE_POINTER) &&
	     a->type->is_signed == b->type->is_signed))
		return AS_NUMBERS;
	return minor_version(pos) <= LAST_OF_STRICT_PAIRS ? AS_BYTES : IN_SOME_WAY;
}

/* Its tag, and one number that every variant has in the same place or not at all. */
static struct rust_form form_of_tagged(const struct position *pos, const struct type *type,
                                       int depth)
{
	const struct type_body *body = type_body(type);
	const struct member *tag = &body->discriminant;
	struct rust_number held = { 0 };
	enum travel travel = AS_NUMBERS;
	bool is_flag = type_size(tag->type) == 1;

	LIST_EACH (variant, &body->variants) {
		const struct member *fields[2];
		size_t count = fields_of(variant->member.type, fields);

		is_flag &= variant->tag < 2;
		if (count == 0)
			continue;
		struct rust_form own = form_of_field(pos, fields[0], depth);

		if (count > 1 || own.travel == AS_BYTES || own.count == 2)
			return (struct rust_form){ .travel = AS_BYTES };
		if (own.count == 1 && held.size)
			own.travel = travel_together(pos, &held, own.numbers);
		if (own.travel == AS_BYTES)
			return (struct rust_form){ .travel = AS_BYTES };
		travel = MAX(travel, own.travel);
		own.numbers->is_flag &= held.is_flag || !held.size;
		held = own.count == 1 ? own.numbers[0] : held;
	}
	if (travel != AS_NUMBERS || !held.size)
		return (struct rust_form){ .travel = IN_SOME_WAY };
	return pair_of((struct rust_number){ tag->bit_offset / 8, type_size(tag->type),
	                                     .is_flag = is_flag, .type = tag->type },
	               held, type_size(type));
}

/* Values that one variant cannot have stand for the others, so it travels as that one does. */
static struct rust_form form_of_enumeration(const struct position *pos, const struct type *type,
                                            int depth)
{
	const struct type_body *body = type_body(type);
	const struct variant *largest = NULL;
	const struct member *fields[2];
	size_t with_fields = 0;

	LIST_EACH (variant, &body->variants) {
		largest = variant->is_default ? variant : largest;
		with_fields += fields_of(variant->member.type, fields) > 0;
	}
	if (!largest)
		return body->discriminant.type ? form_of_tagged(pos, type, depth)
		                               : (struct rust_form){ .travel = IN_SOME_WAY };
	struct rust_form form = form_of_structure(pos, largest->member.type, depth);

	if (with_fields > 1 && form.travel != AS_BYTES)
		return (struct rust_form){ .travel = IN_SOME_WAY };
	form.numbers[0].is_flag = form.numbers[1].is_flag = false;
	return form;
}

static struct rust_form form_of(const struct position *pos, const struct type *type, int depth)
{
	uint64_t size = type_size(type);

	if (depth == DIE_MAX_DEPTH || type->kind == TYPE_OTHER ||
	    (type->kind == TYPE_STRUCT && type_body(type)->problem))
		return (struct rust_form){ .travel = IN_SOME_WAY };
	if (size == 0)
		return (struct rust_form){ .travel = AS_NOTHING };
	if (size > LARGEST_PAIR || type->kind == TYPE_ARRAY)
		return (struct rust_form){ .travel = AS_BYTES };
	if (type->kind == TYPE_STRUCT)
		return type_body(type)->variants.count ? form_of_enumeration(pos, type, depth)
		                                       : form_of_structure(pos, type, depth);
	if (size > WORD)
		return (struct rust_form){ .travel = IN_SOME_WAY };
	return (struct rust_form){ AS_NUMBERS,
		                   1,
		                   { { 0, size, type->kind == TYPE_FLOAT, type->kind == TYPE_BOOL,
		                       type } } };
}

/* Library types such as Option<&T> and Box<T> are one word, which C can share. */
static bool is_not_for_c(const struct type *type, int depth)
{
	if (type->kind != TYPE_STRUCT || depth == DIE_MAX_DEPTH)
		return false;
	const struct type_body *body = type_body(type);
	uint64_t offset = 0;

	if (is_of_library(type) && (type_size(type) > WORD || *body->scoped_name == '('))
		return true;
	LIST_EACH (variant, &body->variants)
		if (!variant->is_default && body->variants.count > 1 &&
		    type_body(variant->member.type)->members.count > 0)
			return true;
	LIST_EACH (member, &body->members) {
		if (type_size(member->type) == 0)
			continue;
		if (member->bit_offset < offset || is_not_for_c(member->type, depth + 1))
			return true;
		offset = member->bit_offset;
	}
	return false;
}

bool rust_is_behind_pointer(const struct position *pos, Dwarf_Die *parameter)
{
	Dwarf_Attribute location;
	Dwarf_Addr base, start, end;
	Dwarf_Op *ops;
	size_t count;

	if (type_size(debug_type_of(pos->debug, parameter)) <= WORD ||
	    !dwarf_attr(parameter, DW_AT_location, &location))
		return false;
	for (ptrdiff_t at = 0;
	     (at = dwarf_getlocations(&location, at, &base, &start, &end, &ops, &count)) > 0;)
		if (count == 2 && ops[1].atom == DW_OP_deref)
			return true;
	return false;
}

/* On a processor with a link register, C too passes what is larger than two words so. */
static bool arrives_by_address(const struct position *pos, Dwarf_Die *parameter)
{
	uint64_t size = type_size(debug_type_of(pos->debug, parameter));
	struct position entry = *pos;

	entry.address = pos->instance->function->entry;
	const struct piece *piece = position_locate(&entry, parameter)->pieces.items;

	if (size <= WORD ||
	    (size > 2 * WORD &&
	     tapline_register_with_role(position_arch(pos), TAPLINE_REGISTER_LINK) != TAPLINE_NONE))
		return false;
	return rust_is_behind_pointer(pos, parameter) ||
	       (piece->kind == PIECE_MEMORY && piece->term->kind == TERM_REGISTER &&
	        !piece->term->is_frame);
}

static bool is_not_c(const struct position *pos)
{
	Dwarf_Die *function = &pos->instance->function->die;

	DIE_EACH_CHILD (child, function)
		if (dwarf_tag(child) == DW_TAG_formal_parameter &&
		    (is_not_for_c(debug_type_of(pos->debug, child), 0) ||
		     arrives_by_address(pos, child)))
			return true;
	return is_not_for_c(debug_type_of(pos->debug, function), 0);
}

/* Small bytes become one integer. What is left as bytes goes by its address. */
static struct rust_form form_in_call(const struct position *pos, const struct type *type,
                                     bool is_result, bool is_rusts)
{
	struct rust_form form = form_of(pos, type, 0);
	uint64_t size = type_size(type);
	bool is_as_in_c = form.travel == AS_NOTHING || form.count == 1 ||
	                  (is_result && size > 2 * WORD) ||
	                  (form.count == 2 && size == 2 * WORD &&
	                   form.numbers[0].is_float == form.numbers[1].is_float);

	if (position_arch(pos)->word_size != WORD || (!is_as_in_c && !is_rusts && !is_not_c(pos)) ||
	    (form.travel == AS_BYTES && size <= 2 * WORD && minor_version(pos) < PACKS_ONE_WORD))
		return (struct rust_form){ .travel = IN_SOME_WAY };
	if (form.travel == AS_BYTES && size <= WORD)
		return (struct rust_form){ AS_NUMBERS,
			                   1,
			                   { { 0, size,
			                       .type = type_integer(pos->arena, WORD, false) } } };
	return form;
}

static const struct storage *storage_of_numbers(const struct position *pos,
                                                const struct rust_form *form,
                                                const struct term *const *values)
{
	struct storage *storage = ARENA_NEW(pos->arena, struct storage);

	storage->big_endian = position_arch(pos)->big_endian;
	for (size_t i = 0; i < form->count; i++) {
		const struct rust_number *number = &form->numbers[i];

		storage_append(pos->arena, storage, 8 * number->offset,
		               (struct piece){ PIECE_NUMBER, 8 * number->size,
		                               .term = number->is_flag
		                                               ? term_with(pos->arena, TERM_AND,
		                                                           values[i], 1)
		                                               : values[i],
		                               .length = number->size });
	}
	return storage;
}

/* What any convention returns in memory. */
static const struct type *large_result(struct arena *arena)
{
	struct type array = { TYPE_ARRAY, .has_count = true, .count = LARGEST_PAIR,
		              .target = type_integer(arena, WORD, false) };

	return arena_copy(arena, &array, sizeof(array));
}

const struct storage *rust_argument(const struct position *pos, const struct signature *signature,
                                    size_t index)
{
	struct rust_form form = form_in_call(pos, signature->result, true, false);
	struct signature lowered = { .result = type_builtin(pos->arena, "void", 0) };
	const struct term *values[2] = { 0 };
	size_t first = 0;

	if (form.travel == IN_SOME_WAY && type_size(signature->result) > WORD)
		return NULL;
	if (form.travel == AS_BYTES)
		lowered.result = large_result(pos->arena);
	for (size_t i = 0; i <= index; i++) {
		const struct type *type = signature->parameters.items[i];

		first = lowered.parameters.count;
		form = form_in_call(pos, type, false, false);
		/* C would not split a pair between the last register and the stack. */
		if (form.travel == IN_SOME_WAY ||
		    (form.count == 2 && first + 3 > FEWEST_REGISTERS && !is_not_c(pos)))
			return NULL;
		if (form.travel == AS_BYTES)
			LIST_ADD(pos->arena, &lowered.parameters,
			         type_pointer_to(pos->arena, type, WORD));
		for (size_t j = 0; j < form.count; j++)
			LIST_ADD(pos->arena, &lowered.parameters, form.numbers[j].type);
	}
	for (size_t i = first; i < lowered.parameters.count; i++) {
		const struct storage *word = convention_argument(pos, &lowered, i);

		if (!word)
			return NULL;
		values[i - first] = storage_read(
			pos->arena, word, 0, 8 * (unsigned)type_size(lowered.parameters.items[i]));
		if (form.travel == AS_BYTES)
			return storage_in_memory(pos->arena, word->big_endian, values[0], false);
	}
	return form.count ? storage_of_numbers(pos, &form, values) : NULL;
}

const struct storage *rust_result(const struct position *pos, const struct type *type,
                                  bool sets_second)
{
	static const uint32_t roles[] = { TAPLINE_REGISTER_RESULT, TAPLINE_REGISTER_RESULT_HIGH };
	const struct tapline_arch *arch = position_arch(pos);
	struct rust_form form = form_of(pos, type, 0);
	const struct term *values[2] = { 0 };
	uint32_t integers = 0, floats = 0;

	form = form_in_call(pos, type, true,
	                    sets_second && form.count == 2 && type_size(type) <= WORD);
	if (form.travel == AS_BYTES)
		return convention_result(pos, large_result(pos->arena));
	for (size_t i = 0; i < form.count; i++)
		values[i] = form.numbers[i].is_float
		                    ? float_register_numbered(pos->arena, arch, floats++)
		                    : term_of_role(pos->arena, arch, roles[integers++]);
	return form.count ? storage_of_numbers(pos, &form, values) : NULL;
}
