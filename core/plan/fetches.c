/* SPDX-License-Identifier: MIT */
/* Arguments in the kernel's own syntax, which need no debuginfo. */
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "debug/convention.h"
#include "debug/global.h"
#include "plan/place.h"

enum { MOST_ARGUMENTS = 64 };

static const struct type *word_type(const struct scope *scope)
{
	struct arena *arena = scope->spot.arena;

	return type_pointer_to(arena, type_builtin(arena, "void", 0),
	                       spot_arch(&scope->spot)->word_size);
}

static int as_word(const struct scope *scope, const struct term *number, struct place *place)
{
	*place = place_of_number(scope, word_type(scope), number);
	return 0;
}

static int as_memory(const struct scope *scope, const struct term *address, int64_t offset,
                     bool user, struct place *place)
{
	*place = place_in_memory(scope, word_type(scope),
	                         term_with(scope->spot.arena, TERM_ADD, address, (uint64_t)offset),
	                         user);
	place->is_raw = true;
	return 0;
}

int register_named(const struct tapline_arch *arch, const char *name)
{
	/* The kernel's names come first: on ARM its "ip" is r12. */
	for (uint32_t i = 0; i < arch->register_count; i++)
		if (text_equal(tapline_register_at(arch, i)->probe_name, name))
			return (int)i;
	for (uint32_t i = 0; i < arch->register_count; i++)
		if (text_equal(tapline_register_at(arch, i)->name, name) ||
		    text_matches_any(tapline_register_at(arch, i)->aliases, name))
			return (int)i;
	return TAPLINE_NONE;
}

static const struct term *read_register(const struct scope *scope, int index)
{
	const struct spot *spot = &scope->spot;
	const struct tapline_arch *arch = spot_arch(spot);
	uint32_t kept =
		TAPLINE_REGISTER_RESULT | TAPLINE_REGISTER_RESULT_HIGH | TAPLINE_REGISTER_PRESERVED;

	if (index == TAPLINE_NONE)
		return term_unavailable(spot->arena, "the architecture has no such register");
	if (scope->at_return && (arch->flags & TAPLINE_ARCH_PARTIAL_RETURN_REGISTERS) &&
	    object_describe(spot->object)->kind != TAPLINE_OBJECT_PROGRAM &&
	    !(tapline_register_at(arch, (uint32_t)index)->roles & kept))
		return term_unavailable(spot->arena,
		                        "this kernel does not save that register at a return");
	return term_register(spot->arena, (uint32_t)index);
}

static int fetch_register(const struct scope *scope, const char *name, struct place *place)
{
	const struct tapline_arch *arch = spot_arch(&scope->spot);
	int index = register_named(arch, name);
	char *lower_case = arena_string(scope->spot.arena, name);
	string_list names = { 0 };

	for (char *at = lower_case; *at; at++)
		*at = (char)tolower((unsigned char)*at);
	index = index == TAPLINE_NONE ? register_named(arch, lower_case) : index;
	if (index != TAPLINE_NONE)
		return as_word(scope, read_register(scope, index), place);
	for (uint32_t i = 0; i < arch->register_count; i++)
		if (tapline_register_at(arch, i)->probe_name)
			LIST_ADD(scope->spot.arena, &names,
			         tapline_register_at(arch, i)->probe_name);
	tapline_error_set(scope->error, EINVAL, "%s has no register %%%s", arch->plugin.name, name);
	return tapline_fail_hint(scope->error, "it has %s",
	                         text_join(scope->spot.arena, &names, " "));
}

static int fetch_special(const struct scope *scope, enum tapline_opcode code, int64_t operand,
                         struct place *place)
{
	struct term special = { TERM_SPECIAL, code, .number = (uint64_t)operand };

	return as_word(scope, term_make(scope->spot.arena, special), place);
}

static int fetch_stack(const struct scope *scope, const struct expression *fetch,
                       struct place *place)
{
	const struct tapline_arch *arch = spot_arch(&scope->spot);
	bool is_slot = fetch->kind == EXPRESSION_STACK_SLOT;
	const struct term *top =
		read_register(scope, tapline_register_with_role(arch, TAPLINE_REGISTER_SP));

	if (scope->lasting && top->kind != TERM_MISSING)
		return fetch_special(scope,
		                     is_slot ? TAPLINE_OP_STACK_SLOT : TAPLINE_OP_STACK_POINTER,
		                     fetch->number, place);
	if (!is_slot)
		return as_word(scope, top, place);
	*place = place_in_memory(scope, word_type(scope),
	                         term_with(scope->spot.arena, TERM_ADD, top,
	                                   (uint64_t)fetch->number * arch->word_size),
	                         false);
	return 0;
}

/* As the kernel does, takes every argument for one word. */
static int fetch_argument(const struct scope *scope, int64_t number, struct place *place)
{
	const struct spot *spot = &scope->spot;
	struct signature signature = { .result = word_type(scope) };

	if (scope->point->marker)
		return place_of_marker_argument(scope, (uint64_t)number, place);
	if (scope->lasting && object_describe(spot->object)->kind != TAPLINE_OBJECT_PROGRAM)
		return fetch_special(scope, TAPLINE_OP_ARGUMENT, number, place);
	if (number < 1 || number > MOST_ARGUMENTS)
		return tapline_fail(scope->error, EINVAL, "there is no $arg%" PRId64, number);
	if (spot->instance ? spot->instance->caller && spot->begins_call
	                   : spot->address != scope->point->start)
		return as_word(scope, term_unavailable(spot->arena, "no call is made here"), place);
	for (int64_t i = 0; i < number; i++)
		LIST_ADD(spot->arena, &signature.parameters, signature.result);
	const struct storage *storage = convention_argument(spot, &signature, (size_t)number - 1);
	const struct term *value =
		storage ? storage_read(spot->arena, storage, 0, 8 * spot_arch(spot)->word_size)
			: term_unavailable(spot->arena, "the calling convention is not known");

	if (spot->address != scope->point->start || scope->at_return)
		value = term_make(spot->arena, (struct term){ TERM_ENTRY, .a = value });
	return as_word(scope, value, place);
}

static int fetch_symbol(const struct scope *scope, const struct expression *fetch,
                        struct place *place)
{
	const struct term *address = global_symbol_address(&scope->spot, fetch->name);

	if (address)
		return as_memory(scope, address, fetch->number, false, place);
	tapline_error_set(scope->error, ENOENT, "%s has no symbol %s",
	                  object_describe(scope->spot.object)->name, fetch->name);
	return tapline_fail_hint(scope->error,
	                         "check its spelling; some symbols come only with debuginfo");
}

static int fetch_at_file_offset(const struct scope *scope, int64_t offset, struct place *place)
{
	const struct spot *spot = &scope->spot;
	uint64_t address;

	if (!object_address_of_file_offset(spot->object, (uint64_t)offset, &address))
		return tapline_fail(scope->error, EINVAL,
		                    "nothing of %s is loaded from offset %#" PRIx64,
		                    object_describe(spot->object)->name, (uint64_t)offset);
	return as_memory(scope, spot_static_address(spot, spot->object, address), 0, false, place);
}

static int fetch_through(const struct scope *scope, const struct expression *fetch,
                         struct place *place)
{
	bool user;

	if (place_of_expression(scope, fetch->operand, place) != 0)
		return -1;
	if (place->string)
		return tapline_fail(scope->error, EINVAL, "$comm can only stand by itself");
	bool is_aggregate = place->type->kind == TYPE_ARRAY || place->type->kind == TYPE_STRUCT;

	return as_memory(
		scope, is_aggregate ? place_address(scope, place, &user) : place_read(scope, place),
		fetch->number, fetch->user || scope->user, place);
}

static struct place constant_text(const struct scope *scope, const char *text)
{
	struct arena *arena = scope->spot.arena;
	struct type array = { TYPE_ARRAY, .has_count = true, .count = strlen(text) + 1,
		              .target = type_builtin(arena, "char", 0) };
	struct piece bytes = { PIECE_BYTES, .bytes = (const unsigned char *)text,
		               .length = (size_t)array.count };

	return (struct place){ arena_copy(arena, &array, sizeof(array)),
		               .storage = storage_of_piece(
				       arena, spot_arch(&scope->spot)->big_endian, bytes) };
}

int place_of_fetch(const struct scope *scope, const struct expression *fetch, struct place *place)
{
	struct arena *arena = scope->spot.arena;
	const struct term *number = term_constant(arena, (uint64_t)fetch->number);

	switch (fetch->kind) {
	case EXPRESSION_NUMBER:
		*place = place_of_number(scope, type_integer(arena, 8, true), number);
		return 0;
	case EXPRESSION_TEXT:
		*place = constant_text(scope, fetch->name);
		return 0;
	case EXPRESSION_COMM:
		*place = (struct place){ .string = term_make(arena,
			                                     (struct term){ .kind = TERM_COMM }) };
		return 0;
	case EXPRESSION_REGISTER:
		return fetch_register(scope, fetch->name, place);
	case EXPRESSION_STACK:
	case EXPRESSION_STACK_SLOT:
		return fetch_stack(scope, fetch, place);
	case EXPRESSION_ARGUMENT:
		return fetch_argument(scope, fetch->number, place);
	case EXPRESSION_SYMBOL:
		return fetch_symbol(scope, fetch, place);
	case EXPRESSION_ABSOLUTE:
		return as_memory(scope, number, 0, scope->user, place);
	case EXPRESSION_FILE_OFFSET:
		return fetch_at_file_offset(scope, fetch->number, place);
	case EXPRESSION_FETCH:
		return fetch_through(scope, fetch, place);
	default:
		return tapline_fail(scope->error, EINVAL,
		                    "$params and $vars can only stand by themselves");
	}
}
