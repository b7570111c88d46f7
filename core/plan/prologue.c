/* SPDX-License-Identifier: MIT */
#include "plan/prologue.h"

#include <stdlib.h>
#include <string.h>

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

/* How much stack the function has taken at an address; -1 if that is not known. */
static int64_t frame_size_at(struct object *object, uint64_t address)
{
	Dwarf_Frame *frame = object_frame_at(object, address);
	int64_t size = -1;
	Dwarf_Op *ops;
	size_t count;

	if (frame && dwarf_frame_cfa(frame, &ops, &count) == 0 && count == 1)
		size = (int64_t)ops->number2;
	free(frame);
	return size;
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

	for (; code.address - symbol->address < LESSER(symbol->size, LONGEST_PROLOGUE);
	     code.address += instruction.length) {
		code.bytes = object_bytes_at(object, code.address, &code.length);
		if (!arch->decode(&code, &instruction))
			break;
		if (frame_size_at(object, code.address) > frame_size_at(object, end))
			end = code.address;
		if (instruction.flow != TAPLINE_FLOW_NEXT)
			break;
	}
	return end;
}

static void move_for_stack(struct point *point)
{
	struct object *object = point->spot.object;
	const struct tapline_object *description = object_describe(object);
	const struct tapline_arch *arch = description->arch;
	struct tables tables = { { .size = sizeof(tables.walk), .section = section }, object };
	struct symbol symbol;

	if (description->kind == TAPLINE_OBJECT_PROGRAM || !arch->chain_holds_at_start ||
	    !arch->decode || point->guards || !point->spot.instance ||
	    point->spot.instance->caller ||
	    !object_symbol_at(object, point->spot.address, &symbol) ||
	    symbol.address != point->spot.address)
		return;
	tables.walk.function = symbol.value;
	if (arch->chain_holds_at_start(&tables.walk))
		return;
	point->spot.address = end_of_prologue(object, &symbol);
}

void points_move_for_stacks(point_list *points, const struct probe_spec *spec)
{
	/* Registers and stack slots are meant as they are at the first instruction. */
	if (spec->point.kind != POINT_ENTRY || strchr(spec->text, '%') ||
	    strstr(spec->text, "$arg") || strstr(spec->text, "$stack"))
		return;
	LIST_EACH (point, points)
		move_for_stack(point);
}
