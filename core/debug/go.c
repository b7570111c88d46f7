/* SPDX-License-Identifier: MIT */
/*
 * Go takes each argument and result apart, and gives every number in it a register. One that does
 * not fit goes whole on the stack: first the arguments, then the results, then room to save the
 * arguments that came in registers. The debuginfo leaves out parameters that have no name, so a
 * place that depends on them is believed only if the total is what the runtime's own table says.
 */
#include "debug/go.h"

#include <tapline/cursor.h>

#include "debug/code.h"
#include "debug/floats.h"
#include "debug/type-dwarf.h"

/* Only processors of 64 bits pass values in registers, and each has this many for floats. */
enum { WORD = 8, FLOAT_REGISTERS = 15 };

bool object_is_go(struct object *object)
{
	size_t length;

	return object_section(object, ".go.buildinfo", NULL, &length) != NULL;
}

static uint64_t address_of(struct object *object, const char *name)
{
	struct arena arena = { 0 };
	symbol_list found = { 0 };

	object_find_symbols(object, name, false, &arena, &found);
	uint64_t address = found.count == 1 ? found.items->address : 0;

	arena_release(&arena);
	return address;
}

static uint64_t number_at(struct tapline_cursor table, uint64_t offset, size_t width)
{
	tapline_take_bytes(&table, offset);
	return tapline_take_unsigned(&table, width);
}

/* Looks in the runtime's table of functions, as Go 1.18 and later lay it out. */
static enum go_code find_function(struct object *object, uint64_t address, uint64_t *argument_size)
{
	enum { COUNT_AT = 8, FUNCTIONS_AT = 64, ENTRY_SIZE = 8, ARGUMENT_SIZE_AT = 8 };
	const struct tapline_arch *arch = object_describe(object)->arch;
	uint64_t text = address_of(object, "runtime.text");
	size_t length = 0;
	const unsigned char *bytes =
		object_bytes_at(object, address_of(object, "runtime.pclntab"), &length);
	struct tapline_cursor table =
		tapline_cursor_over(bytes, bytes ? length : 0, arch->big_endian);
	uint64_t functions = number_at(table, FUNCTIONS_AT, WORD);
	uint64_t low = 0;
	uint64_t high = MIN(number_at(table, COUNT_AT, WORD), table.left);

	if (!text || arch->word_size != WORD || (number_at(table, 0, 4) | 1) != 0xfffffff1)
		return GO_OTHER;
	if (address < text || address - text >= number_at(table, functions + ENTRY_SIZE * high, 4))
		return GO_NONE;
	while (high - low > 1) {
		uint64_t middle = (low + high) / 2;

		if (number_at(table, functions + ENTRY_SIZE * middle, 4) <= address - text)
			low = middle;
		else
			high = middle;
	}
	uint64_t entry = functions + number_at(table, functions + ENTRY_SIZE * low + 4, 4);

	*argument_size = number_at(table, entry + ARGUMENT_SIZE_AT, 4);
	return GO_FOLLOWED;
}

enum go_code go_code_at(struct object *object, uint64_t address)
{
	const struct tapline_arch *arch = object_describe(object)->arch;
	enum go_code code =
		object_is_go(object) ? find_function(object, address, &(uint64_t){ 0 }) : GO_NONE;
	struct symbol symbol;

	if (code == GO_FOLLOWED &&
	    (tapline_register_with_role(arch, TAPLINE_REGISTER_GOROUTINE) == TAPLINE_NONE ||
	     (object_symbol_at(object, address, &symbol) && text_ends_with(symbol.name, ".abi0"))))
		return GO_OTHER;
	return code;
}

/* A goroutine's record begins with the bounds of its stack, and a frame keeps its depth. */
const struct term *go_frame_identity(struct arena *arena, const struct tapline_arch *arch,
                                     const struct term *frame)
{
	const struct term *goroutine = term_of_role(arena, arch, TAPLINE_REGISTER_GOROUTINE);
	const struct term *top =
		term_load(arena, term_with(arena, TERM_ADD, goroutine, WORD), WORD, false);
	const struct term *depth = term_binary(arena, TERM_SUBTRACT, top, frame);

	return term_binary(arena, TERM_ADD, goroutine,
	                   term_with(arena, TERM_MULTIPLY, depth, 0x9e3779b97f4a7c15ULL));
}

/* Assigns the arguments of a call, or its results, in order. */
struct go_assigner {
	const struct position *pos;
	const struct term *stack; /* where the first would be */
	uint32_t integers, floats;
	uint64_t stack_size, saved_size;
	bool is_in_doubt;
};

static uint64_t alignment_of(const struct type *type, int depth)
{
	uint64_t most = 1;

	if (type->kind != TYPE_STRUCT && type->kind != TYPE_ARRAY)
		return MAX(MIN(type->size, (uint64_t)WORD), 1U);
	if (depth == DIE_MAX_DEPTH)
		return most;
	if (type->kind == TYPE_ARRAY)
		return alignment_of(type->target, depth + 1);
	LIST_EACH (member, &type_body(type)->members) {
		uint64_t own = alignment_of(member->type, depth + 1);

		most = MAX(most, own);
	}
	return most;
}

static bool assign_registers(struct go_assigner *assigner, const struct type *type,
                             uint64_t bit_offset, int depth, struct storage *storage)
{
	const struct tapline_arch *arch = position_arch(assigner->pos);
	struct arena *arena = assigner->pos->arena;
	const struct term *value;

	assigner->is_in_doubt |= depth == DIE_MAX_DEPTH;
	if (assigner->is_in_doubt)
		return false;
	if (type->kind == TYPE_ARRAY)
		return type->count == 0 ||
		       (type->count == 1 &&
		        assign_registers(assigner, type->target, bit_offset, depth + 1, storage));
	if (type->kind == TYPE_STRUCT) {
		LIST_EACH (member, &type_body(type)->members)
			if (!assign_registers(assigner, member->type,
			                      bit_offset + member->bit_offset, depth + 1, storage))
				return false;
		return true;
	}
	if (type->kind == TYPE_FLOAT) {
		assigner->is_in_doubt = assigner->floats == FLOAT_REGISTERS;
		value = float_register_numbered(arena, arch, assigner->floats++);
	} else if (assigner->integers < arch->go_register_count) {
		/* A function's value is a pointer. */
		assigner->is_in_doubt = type->kind == TYPE_OTHER || type->kind == TYPE_VOID;
		value = term_register(arena, arch->go_registers[assigner->integers++]);
	} else {
		return false;
	}
	storage_append(
		arena, storage, bit_offset,
		(struct piece){ PIECE_NUMBER, 8 * type->size, .term = value, .length = WORD });
	return true;
}

/* Adds its pieces, from this offset on. */
static void assign(struct go_assigner *assigner, const struct type *type, uint64_t bit_offset,
                   struct storage *storage)
{
	struct arena *arena = assigner->pos->arena;
	struct go_assigner trial = *assigner;
	size_t piece_count = storage->pieces.count;
	uint64_t size = type_size(type);
	uint64_t alignment = alignment_of(type, 0);

	if (size > 0 && assign_registers(&trial, type, bit_offset, 0, storage)) {
		*assigner = trial;
		assigner->saved_size = roundup(trial.saved_size, alignment) + size;
		return;
	}
	uint64_t offset = roundup(assigner->stack_size, alignment);

	assigner->is_in_doubt = trial.is_in_doubt;
	assigner->stack_size = offset + size;
	storage->pieces.count = piece_count;
	storage_append(
		arena, storage, bit_offset,
		(struct piece){ PIECE_MEMORY, 8 * size,
	                        .term = term_with(arena, TERM_ADD, assigner->stack, offset) });
}

bool go_is_result(Dwarf_Die *parameter)
{
	return die_flag(parameter, DW_AT_variable_parameter);
}

/* As members, each at the start of a word. One function may list a result twice. */
static struct type_body *parameters_of(const struct position *pos, bool wants_results)
{
	struct type_body *body = ARENA_NEW(pos->arena, struct type_body);
	Dwarf_Die origin = die_origin(&pos->instance->function->die);
	Dwarf_Die *lists[] = { &pos->instance->function->die, &origin };

	/* A function that is also inlined lists them in either, or in both. */
	for (size_t i = 0; i < COUNT_OF(lists) && body->members.count == 0; i++) {
		DIE_EACH_CHILD (child, lists[i]) {
			const char *name = die_string(child, DW_AT_name);

			if (!name || dwarf_tag(child) != DW_TAG_formal_parameter ||
			    go_is_result(child) != wants_results)
				continue;
			name += *name == '~';
			if (type_find_member(&(struct type){ TYPE_STRUCT, .body = body }, name,
			                     &(struct member){ 0 }, NULL))
				continue;
			const struct type *type = debug_type_of(pos->debug, child);

			LIST_ADD(pos->arena, &body->members,
			         { name, type, .bit_offset = 8 * body->size });
			body->size += roundup(type_size(type), (uint64_t)WORD);
		}
	}
	return body;
}

struct go_call {
	const struct storage *argument; /* the one that was asked for; else NULL */
	struct storage results;
	bool knows_results; /* those in registers */
	bool is_whole;      /* no parameter is missing */
};

static struct go_call lay_out_call(const struct position *pos, const struct term *frame,
                                   const char *wanted)
{
	const struct tapline_arch *arch = position_arch(pos);
	/* The word at the stack pointer is the return address's, on every processor. */
	struct go_assigner arguments = { pos, .stack = term_with(pos->arena, TERM_ADD, frame,
		                                                 WORD - arch->entry_frame_offset) };
	struct go_call call = { .results.big_endian = arch->big_endian };
	const struct type_body *parameters = parameters_of(pos, false);
	uint64_t expected = UINT64_MAX;

	LIST_EACH (parameter, &parameters->members) {
		struct storage *storage = ARENA_NEW(pos->arena, struct storage);

		storage->big_endian = arch->big_endian;
		assign(&arguments, parameter->type, 0, storage);
		call.argument = text_equal(parameter->name, wanted) ? storage : call.argument;
	}
	uint64_t size = roundup(arguments.stack_size, (uint64_t)WORD);
	struct go_assigner results = { pos, .stack = term_with(pos->arena, TERM_ADD,
		                                               arguments.stack, size) };

	parameters = parameters_of(pos, true);
	LIST_EACH (result, &parameters->members)
		assign(&results, result->type, result->bit_offset, &call.results);
	size += roundup(results.stack_size, (uint64_t)WORD);
	size += roundup(arguments.saved_size, (uint64_t)WORD);
	find_function(pos->object, pos->instance->function->entry, &expected);
	call.knows_results = !results.is_in_doubt;
	call.is_whole = call.knows_results && !arguments.is_in_doubt && size == expected;
	return call;
}

const struct storage *go_argument(const struct position *pos, Dwarf_Die *parameter)
{
	const char *name = die_string(parameter, DW_AT_name);

	if (!name || go_is_result(parameter) ||
	    go_code_at(pos->object, pos->address) != GO_FOLLOWED)
		return NULL;
	struct go_call call = lay_out_call(pos, position_frame_address(pos), name + (*name == '~'));

	return call.is_whole && call.argument && call.argument->pieces.count ? call.argument : NULL;
}

const struct type *go_result_type(const struct position *pos)
{
	struct type_body *body = parameters_of(pos, true);

	if (body->members.count <= 1)
		return body->members.count ? body->members.items->type
		                           : type_builtin(pos->arena, "void", 0);
	return arena_copy(pos->arena,
	                  &(struct type){ TYPE_STRUCT, "the results", body->size, .body = body },
	                  sizeof(struct type));
}

const struct storage *go_result(const struct position *pos, const struct term *frame)
{
	struct go_call call = lay_out_call(pos, frame, NULL);
	const struct term *unknown =
		term_unavailable(pos->arena, "the debuginfo leaves in doubt where Go returns it");

	if (!call.knows_results || call.results.pieces.count == 0)
		return position_missing(pos, unknown);
	LIST_EACH (piece, &call.results.pieces)
		if (piece->kind == PIECE_MEMORY && !call.is_whole)
			piece->term = unknown;
	return arena_copy(pos->arena, &call.results, sizeof(call.results));
}
