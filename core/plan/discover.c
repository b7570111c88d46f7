/* SPDX-License-Identifier: MIT */
/*
 * A probe on data that lies among code would corrupt it, so this decodes only what control can
 * reach: from the start, along jumps, and into the parts that the compiler moved away. The cases of
 * a switch and the handlers of exceptions are reached by no such path. They are taken from the gaps
 * of a function that has unwind rules and reads nothing from among its own code. Where code may be
 * left over, the flow says so.
 */
#include "plan/discover.h"

#include <tapline/cursor.h>

#include "base/map.h"
#include "base/text.h"
#include "debug/position.h"

enum { MAX_INSTRUCTIONS = 1 << 20 };

struct walk {
	struct flow *flow;
	struct object *object;
	uint64_t start;
	struct map lengths; /* of the instructions found, by address */
	struct map data;    /* the addresses that instructions read */
	range_list extents;
	LIST_OF(uint64_t) pending;
	bool hides_code;
	bool read_data_as_code;
};

enum frame_state frame_state_at(struct arena *arena, struct object *object, uint64_t address)
{
	struct position pos = { arena, object, .address = address };
	const struct tapline_arch *arch = position_arch(&pos);
	int64_t offset;
	const struct term *base = term_split_offset(position_frame_address(&pos), &offset);

	if (base->kind == TERM_MISSING)
		return FRAME_UNDESCRIBED;
	bool is_stack_pointer =
		base->kind == TERM_REGISTER &&
		(tapline_register_at(arch, (uint32_t)base->number)->roles & TAPLINE_REGISTER_SP);

	return is_stack_pointer && offset == arch->entry_frame_offset ? FRAME_AS_AT_ENTRY
	                                                              : FRAME_IN_PLACE;
}

static int64_t word_at(struct object *object, uint64_t address)
{
	size_t length = 0;
	const unsigned char *bytes = object_bytes_at(object, address, &length);
	struct tapline_cursor cursor = tapline_cursor_over(
		bytes, bytes ? length : 0, object_describe(object)->arch->big_endian);

	return (int32_t)tapline_take_unsigned(&cursor, 4);
}

/* libdw does not tell where an unwind entry begins and ends, but the linker's sorted table does. */
static struct range unwind_extent(struct object *object, uint64_t address)
{
	/* The version, and the encodings that every linker uses: 32 bits, relative to the table. */
	static const unsigned char usual[] = { 1, 0x1b, 0x03, 0x3b };
	enum { HEADER = 12, ROW = 8, ENTRY_START = 8, ENTRY_LENGTH = 12 };
	uint64_t table;
	size_t size;
	const unsigned char *bytes = object_section(object, ".eh_frame_hdr", &table, &size);

	if (!bytes || size < HEADER + ROW || memcmp(bytes, usual, sizeof(usual)) != 0)
		return (struct range){ 0 };
	size_t rows = MIN((size - HEADER) / ROW, (uint32_t)word_at(object, table + 8));
	size_t before =
		BISECT(rows, i, table + word_at(object, table + HEADER + i * ROW) <= address);
	size_t low = before ? before - 1 : 0;
	uint64_t start = table + word_at(object, table + HEADER + low * ROW);
	uint64_t entry = table + word_at(object, table + HEADER + low * ROW + 4);
	uint64_t length = (uint32_t)word_at(object, entry + ENTRY_LENGTH);

	if (entry + ENTRY_START + word_at(object, entry + ENTRY_START) != start ||
	    address - start >= length)
		return (struct range){ 0 };
	return (struct range){ start, start + length };
}

struct range function_extent(struct object *object, uint64_t address)
{
	struct symbol symbol;

	if (object_symbol_at(object, address, &symbol) && symbol.size > 0 &&
	    symbol.kind != SYMBOL_DATA)
		return (struct range){ symbol.address, symbol.address + symbol.size };
	return unwind_extent(object, address);
}

bool is_slot_jump(struct object *object, uint64_t start, uint64_t address, uint64_t *slot)
{
	const struct tapline_arch *arch = object_describe(object)->arch;
	struct tapline_code code = code_at(object, start, address);

	return arch->jump_slot && code.length > 0 && arch->jump_slot(&code, slot);
}

static bool is_inside(struct range range, uint64_t address)
{
	return address >= range.start && address < range.end;
}

static bool is_tail_call(struct walk *walk, struct range extent, uint64_t from, uint64_t to)
{
	struct arena *arena = walk->flow->arena;
	struct symbol symbol;
	uint64_t slot;

	if (is_inside(extent, to) || to == walk->start || ranges_contain(&walk->extents, to))
		return false;
	if (!object_is_code(walk->object, to) || is_slot_jump(walk->object, walk->start, to, &slot))
		return true;
	enum frame_state there = frame_state_at(arena, walk->object, to);

	if (there == FRAME_IN_PLACE || frame_state_at(arena, walk->object, from) == FRAME_IN_PLACE)
		return false;
	return there == FRAME_AS_AT_ENTRY || (object_symbol_at(walk->object, to, &symbol) &&
	                                      symbol.address == to && !symbol.is_label);
}

static void note_instruction(struct walk *walk, struct range extent, uint64_t address,
                             const struct tapline_instruction *instruction)
{
	struct flow *flow = walk->flow;
	uint64_t ignored;
	size_t length;

	LIST_ADD(flow->arena, &flow->nodes, { address, .instruction = *instruction });
	map_put(&walk->lengths, address, 0, (void *)(uintptr_t)instruction->length);
	if (instruction->data_address && map_first_sight(&walk->data, instruction->data_address, 0))
		walk->read_data_as_code |=
			map_get(&walk->lengths, instruction->data_address, 0) != NULL;
	if (instruction->flow == TAPLINE_FLOW_CALL && !walk->hides_code)
		walk->hides_code = object_section(walk->object, ".gcc_except_table", &ignored,
		                                  &length) != NULL;
	if (instruction->flow != TAPLINE_FLOW_JUMP)
		return;
	if (!instruction->has_target)
		walk->hides_code |= !is_slot_jump(walk->object, walk->start, address, &ignored);
	else if (!is_tail_call(walk, extent, address, instruction->target))
		LIST_ADD(flow->arena, &walk->pending, instruction->target);
}

/* Whether what follows an instruction is sure to be code that it can go on to. */
static bool goes_on(struct walk *walk, struct range extent, const struct tapline_instruction *last,
                    uint64_t next)
{
	bool is_call = last->flow == TAPLINE_FLOW_CALL && !last->conditional;

	if (!last->conditional &&
	    (last->flow == TAPLINE_FLOW_JUMP || last->flow == TAPLINE_FLOW_RETURN ||
	     last->flow == TAPLINE_FLOW_TRAP))
		return false;
	/* A call at the very end is one that never returns. */
	if (is_call && next == extent.end)
		return false;
	if (map_get(&walk->data, next, 0) || (is_call && !is_inside(extent, next))) {
		walk->flow->is_partial = true;
		return false;
	}
	if (next != extent.end)
		return true;
	/* Assembly can run on, over padding, into the next function. */
	if (function_extent(walk->object, code_after_preamble(walk->object, next)).end)
		return true;
	walk->flow->is_partial = true;
	return false;
}

static void follow(struct walk *walk, uint64_t address)
{
	struct tapline_code code = code_at(walk->object, walk->start, address);
	struct tapline_instruction instruction;
	struct range extent = { 0 };

	while (!map_get(&walk->lengths, code.address, 0)) {
		if (!is_inside(extent, code.address)) {
			extent = function_extent(walk->object, code.address);
			if (extent.end && !ranges_contain(&walk->extents, extent.start))
				LIST_ADD(walk->flow->arena, &walk->extents, extent);
		}
		if (walk->flow->nodes.count >= MAX_INSTRUCTIONS ||
		    !code_decode(walk->object, &code, &instruction)) {
			walk->flow->is_partial = true;
			return;
		}
		note_instruction(walk, extent, code.address, &instruction);
		code_advance(&code, &instruction);
		if (!goes_on(walk, extent, &instruction, code.address))
			return;
	}
}

static void follow_all(struct walk *walk, uint64_t address)
{
	follow(walk, address);
	while (walk->pending.count > 0)
		follow(walk, walk->pending.items[--walk->pending.count]);
}

static bool holds_data(const struct walk *walk, struct range extent)
{
	MAP_EACH (entry, &walk->data)
		if (is_inside(extent, entry->key) && !map_get(&walk->lengths, entry->key, 0))
			return true;
	return false;
}

/* False if it has to leave one. */
static bool fill_gaps(struct walk *walk, struct range extent)
{
	const struct tapline_arch *arch = object_describe(walk->object)->arch;

	for (uint64_t at = extent.start; at < extent.end;) {
		uintptr_t length = (uintptr_t)map_get(&walk->lengths, at, 0);
		uint64_t past_padding =
			length ? at + length : code_after_preamble(walk->object, at);

		if (past_padding > at) {
			at = past_padding;
			continue;
		}
		/* Where assemblers mark code and data, there is no doubt. */
		const char *mark = arch->flags & TAPLINE_ARCH_MAPPING_SYMBOLS
		                           ? object_mapping_symbol_at(walk->object, at)
		                           : "";

		if (text_starts_with(mark, "$d")) {
			at += arch->instruction_alignment;
			continue;
		}
		if (!*mark &&
		    (holds_data(walk, extent) ||
		     frame_state_at(walk->flow->arena, walk->object, at) == FRAME_UNDESCRIBED))
			return false;
		follow_all(walk, at);
		if (!map_get(&walk->lengths, at, 0))
			return false;
	}
	return true;
}

static void walk_once(struct walk *walk)
{
	struct flow *flow = walk->flow;

	map_release(&walk->lengths);
	flow->nodes.count = walk->extents.count = 0;
	flow->is_partial = walk->hides_code = walk->read_data_as_code = false;
	follow_all(walk, walk->start);
	for (size_t i = 0; walk->hides_code && i < walk->extents.count; i++)
		flow->is_partial |= !fill_gaps(walk, walk->extents.items[i]);
	flow->is_partial |= walk->hides_code && !ranges_contain(&walk->extents, walk->start);
}

static int compare_nodes(const void *a, const void *b)
{
	return COMPARE(((const struct node *)a)->address, ((const struct node *)b)->address);
}

struct flow *flow_discover(struct arena *arena, struct object *object, uint64_t start)
{
	struct flow *flow = ARENA_NEW(arena, struct flow);
	struct walk walk = { flow, object, .start = start };

	*flow = (struct flow){ arena, .is_decoded = true };
	do
		walk_once(&walk);
	while (walk.read_data_as_code);
	map_release(&walk.lengths);
	map_release(&walk.data);
	LIST_SORT(&flow->nodes, compare_nodes);
	LIST_EACH (node, &flow->nodes)
		node->index = (size_t)(node - flow->nodes.items);
	flow_connect(flow, start, NULL);
	return flow;
}
