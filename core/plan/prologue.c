/* SPDX-License-Identifier: MIT */
#include "plan/prologue.h"

#include <stdlib.h>

/* Prologues, with what compilers schedule among them, are shorter than this. */
#define LONGEST_PROLOGUE 64

struct tables {
	struct tapline_walk walk;
	struct object *object;
};

static const unsigned char *section(const struct tapline_walk *walk, const char *name,
                                    uint64_t *address, size_t *length)
{
	return object_section(CONTAINER_OF(walk, struct tables, walk)->object, name, address,
	                      length);
}

enum { FRAME_UNKNOWN = -1, FRAME_BY_POINTER = INT32_MAX };

/* How much stack the function has taken at an address. That holds up to `*until`, if given. */
static int64_t frame_size_at(struct object *object, uint64_t address, Dwarf_Addr *until)
{
	const struct tapline_arch *arch = object_describe(object)->arch;
	Dwarf_Frame *frame = object_frame_at(object, address);
	int64_t size = FRAME_UNKNOWN;
	Dwarf_Op *ops;
	size_t count;

	if (frame && dwarf_frame_cfa(frame, &ops, &count) == 0 && count == 1) {
		bool by_sp = tapline_register_of_dwarf(arch, ops->number) ==
		             tapline_register_with_role(arch, TAPLINE_REGISTER_SP);

		size = by_sp ? (int64_t)ops->number2 : FRAME_BY_POINTER;
		dwarf_frame_info(frame, NULL, until, NULL);
	}
	free(frame);
	return size;
}

bool prologue_is_complete(struct object *object, const struct symbol *function, uint64_t address)
{
	int64_t own = frame_size_at(object, address, NULL);

	if (own == FRAME_UNKNOWN)
		return address - function->address >= LONGEST_PROLOGUE;
	for (Dwarf_Addr at = function->address, next = at; at - function->address < function->size;
	     at = MAX(next, at + 1))
		if (frame_size_at(object, at, &next) > own)
			return false;
	return true;
}

static bool chain_holds_at_start(struct object *object, const struct symbol *function)
{
	const struct tapline_object *description = object_describe(object);
	struct tables tables = {
		{ .size = sizeof(tables.walk), .section = section, .function = function->value },
		object
	};

	/* A module's tables mean nothing until the kernel has relocated them. */
	return !description->arch->chain_holds_at_start ||
	       (description->kind == TAPLINE_OBJECT_KERNEL &&
	        description->arch->chain_holds_at_start(&tables.walk));
}

static bool has_fragile_chains(struct object *object)
{
	const struct tapline_object *description = object_describe(object);

	return description->kind != TAPLINE_OBJECT_PROGRAM &&
	       (description->arch->flags & TAPLINE_ARCH_NO_CHAIN_IN_PROLOGUE);
}

bool prologue_spoils_chain(struct object *object, const struct tapline_site *site)
{
	uint64_t address = site->place->address;
	struct symbol function;

	/* A copy of the stack is of no use without the rules to unwind it. */
	if (!(site->flags & TAPLINE_SITE_STACK) || !has_fragile_chains(object) ||
	    frame_size_at(object, address, NULL) == FRAME_UNKNOWN ||
	    !object_symbol_at(object, address, &function))
		return false;
	return !prologue_is_complete(object, &function, address) &&
	       (address != function.address || !chain_holds_at_start(object, &function));
}

/* Where the frame last grows before the first branch. Every call passes there. */
static uint64_t end_of_prologue(struct object *object, const struct symbol *symbol)
{
	const struct tapline_arch *arch = object_describe(object)->arch;
	struct tapline_code code = { .size = sizeof(code),
		                     .in_kernel = true,
		                     .address = symbol->address,
		                     .symbol_value = symbol->value };
	struct tapline_instruction instruction = { .size = sizeof(instruction) };
	uint64_t end = symbol->address;

	for (; code.address - symbol->address < MIN(symbol->size, LONGEST_PROLOGUE);
	     code.address += instruction.length) {
		code.bytes = object_bytes_at(object, code.address, &code.length);
		if (!arch->decode(&code, &instruction))
			break;
		if (frame_size_at(object, code.address, NULL) > frame_size_at(object, end, NULL))
			end = code.address;
		if (instruction.flow != TAPLINE_FLOW_NEXT)
			break;
	}
	return end;
}

static void move_for_stack(struct point *point)
{
	struct object *object = point->pos.object;
	struct symbol symbol;

	if (!has_fragile_chains(object) || !object_describe(object)->arch->decode ||
	    point->guards || !point->pos.instance || point->pos.instance->caller ||
	    !object_symbol_at(object, point->pos.address, &symbol) ||
	    symbol.address != point->pos.address || chain_holds_at_start(object, &symbol))
		return;
	point->pos.address = end_of_prologue(object, &symbol);
}

/* Registers and stack slots are meant as they are at the first instruction. */
static bool reads_raw_state(const struct expression *expression)
{
	return expression &&
	       (expression->kind == EXPRESSION_REGISTER ||
	        expression->kind == EXPRESSION_ARGUMENT || expression->kind == EXPRESSION_STACK ||
	        expression->kind == EXPRESSION_STACK_SLOT || reads_raw_state(expression->operand) ||
	        reads_raw_state(expression->other));
}

void points_move_for_stacks(point_list *points, const struct probe_spec *spec)
{
	if (spec->point.kind != POINT_ENTRY)
		return;
	LIST_EACH (argument, &spec->arguments)
		if (reads_raw_state(argument->expression))
			return;
	LIST_EACH (point, points)
		move_for_stack(point);
}

bool return_spoils_chain(struct object *object)
{
	const struct tapline_object *description = object_describe(object);
	struct arena arena = { 0 };
	symbol_list found = { 0 };
	struct tapline_error ignored;

	if (description->kind == TAPLINE_OBJECT_PROGRAM)
		return false;
	if (description->arch->flags & TAPLINE_ARCH_PARTIAL_RETURN_REGISTERS)
		return true;
	struct object *kernel = description->kind == TAPLINE_OBJECT_KERNEL
	                                ? object
	                                : target_kernel_of(object, &ignored);

	if (kernel)
		object_find_symbols(kernel, OLD_TRAMPOLINE, false, &arena, &found);
	arena_release(&arena);
	return found.count > 0;
}
