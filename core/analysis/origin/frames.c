/* SPDX-License-Identifier: MIT */
/*
 * Follows the stack and frame pointers through a routine, so that the variables on its stack can be
 * treated as further registers. Then finds which of them are live at each instruction.
 */
#include "analysis/origin/routines.h"

/* Offsets count from here, so that 0 can stand for "not in the frame". */
enum { ENTRY_OFFSET = 1 << 20, REALIGNED_OFFSET = 1 << 19, LARGEST_VARIABLE = 512 };

struct frame {
	struct op *op;
	int64_t stack, base; /* what the two pointers hold */
};

struct layout {
	struct routine *routine;
	struct arena *arena;
	int32_t stack, base; /* the registers */
	LIST_OF(int64_t) taken;
	struct map saves;  /* by offset and register */
	struct map others; /* the offsets that have any other use */
};

static int64_t pointer_in(const struct layout *layout, const struct frame *frame, int32_t cell)
{
	return cell == layout->stack ? frame->stack : cell == layout->base ? frame->base : 0;
}

/* A slot is marked as memory without a base, at an offset, until it has a cell. */
static void locate(const struct layout *layout, const struct frame *frame,
                   struct tapline_datum *datum)
{
	if (datum->kind != TAPLINE_DATUM_MEMORY)
		return;
	if (datum->base == TAPLINE_NONE)
		datum->number = 0;
	else if (pointer_in(layout, frame, datum->base))
		*datum = (struct tapline_datum){ TAPLINE_DATUM_MEMORY, TAPLINE_NONE,
			                         pointer_in(layout, frame, datum->base) +
			                                 datum->number };
}

static bool is_slot(const struct tapline_datum *datum)
{
	return datum->kind == TAPLINE_DATUM_MEMORY && datum->base == TAPLINE_NONE && datum->number;
}

/* The offset that an effect computes; or 0. */
static int64_t address_made(const struct layout *layout, const struct frame *frame,
                            const struct tapline_effect *effect)
{
	int64_t base = effect->a.kind == TAPLINE_DATUM_REGISTER
	                       ? pointer_in(layout, frame, effect->a.base)
	                       : 0;

	if (effect->kind == TAPLINE_EFFECT_MOVE || !base)
		return base;
	if (effect->b.kind != TAPLINE_DATUM_CONSTANT)
		return 0;
	return effect->kind == TAPLINE_EFFECT_ADD        ? base + effect->b.number
	       : effect->kind == TAPLINE_EFFECT_SUBTRACT ? base - effect->b.number
	                                                 : 0;
}

static void pass(struct layout *layout, struct frame *frame, struct tapline_effect *effect)
{
	int64_t address = address_made(layout, frame, effect);
	int32_t cell = effect->to.kind == TAPLINE_DATUM_REGISTER ? effect->to.base : TAPLINE_NONE;

	locate(layout, frame, &effect->to);
	locate(layout, frame, &effect->a);
	locate(layout, frame, &effect->b);
	if (cell == layout->stack)
		frame->stack = address ? address : REALIGNED_OFFSET;
	else if (cell != TAPLINE_NONE && cell == layout->base)
		frame->base = address;
	else if (address)
		LIST_ADD(layout->arena, &layout->taken, address);
	if (address) {
		effect->kind = TAPLINE_EFFECT_MOVE;
		effect->a = (struct tapline_datum){ DATUM_FRAME_ADDRESS, TAPLINE_NONE, address };
		effect->b.kind = TAPLINE_DATUM_UNKNOWN;
	}
	if (is_slot(&effect->to) && effect->a.kind == TAPLINE_DATUM_REGISTER &&
	    frame->op->address - layout->routine->callee->start < 64)
		map_first_sight(&layout->saves, (uint64_t)effect->to.number,
		                (uint64_t)effect->a.base);
	else if (is_slot(&effect->to))
		map_first_sight(&layout->others, (uint64_t)effect->to.number, 0);
}

static void follow_pointers(struct layout *layout)
{
	struct routine *routine = layout->routine;
	LIST_OF(struct frame) pending = { 0 };
	struct map seen = { 0 };

	LIST_ADD(layout->arena, &pending, { routine->entry, ENTRY_OFFSET, 0 });
	while (pending.count > 0) {
		struct frame before = pending.items[--pending.count], after = before;
		struct op *op = before.op;

		if (!op || !map_first_sight(&seen, op->address, 0))
			continue;
		for (uint32_t i = 0; i < op->effect_count; i++)
			pass(layout, &after, &op->effects[i]);
		/* A return that is not taken has popped nothing. */
		if (op->kind != OP_PLAIN && op->kind != OP_CALL)
			after = before;
		LIST_ADD(layout->arena, &pending, { op->detour, after.stack, after.base });
		LIST_ADD(layout->arena, &pending, { op->target, after.stack, after.base });
		LIST_ADD(layout->arena, &pending, { op->next, after.stack, after.base });
		for (size_t i = 0; op->is_switch && i < routine->cases.count; i++)
			LIST_ADD(layout->arena, &pending,
			         { routine->cases.items[i], after.stack, after.base });
	}
	map_release(&seen);
}

static int32_t cell_of(const struct routine *routine, int64_t offset)
{
	for (uint32_t cell = CELL_SLOTS; cell < routine->cell_count; cell++)
		if (routine->slots[cell].offset == offset)
			return (int32_t)cell;
	return TAPLINE_NONE;
}

/* Cells are few, so none goes to a slot that only saves a register for the caller. */
static void add_slot(const struct layout *layout, const struct tapline_effect *effect,
                     const struct tapline_datum *read)
{
	struct routine *routine = layout->routine;
	struct frame_slot slot = { read->number, 0 };

	if (!is_slot(read) || routine->cell_count == CELL_COUNT ||
	    cell_of(routine, slot.offset) != TAPLINE_NONE ||
	    (effect->to.kind == TAPLINE_DATUM_REGISTER &&
	     (routine->preserved & CELL_BIT(effect->to.base)) &&
	     map_get(&layout->saves, (uint64_t)slot.offset, (uint64_t)effect->to.base) &&
	     !map_get(&layout->others, (uint64_t)slot.offset, 0)))
		return;
	LIST_EACH (start, &layout->taken)
		if (*start <= slot.offset && slot.offset - *start < LARGEST_VARIABLE)
			slot.owner = MAX(slot.owner, *start);
	routine->slots[routine->cell_count++] = slot;
}

static void give_cell(const struct routine *routine, struct tapline_datum *datum)
{
	if (!is_slot(datum))
		return;
	datum->base = cell_of(routine, datum->number);
	datum->kind = datum->base == TAPLINE_NONE ? TAPLINE_DATUM_UNKNOWN : TAPLINE_DATUM_REGISTER;
	datum->number = 0;
}

static void give_cells(const struct layout *layout)
{
	struct routine *routine = layout->routine;

	/* An error is mostly an int, so those come first. */
	for (int takes_all = 0; takes_all <= 1; takes_all++) {
		LIST_EACH (op, &routine->ops) {
			for (uint32_t i = 0; i < (*op)->effect_count; i++) {
				const struct tapline_effect *effect = &(*op)->effects[i];

				if (!takes_all && effect->source_width != 4)
					continue;
				add_slot(layout, effect, &effect->a);
				add_slot(layout, effect, &effect->b);
			}
		}
	}
	LIST_EACH (op, &routine->ops) {
		for (uint32_t i = 0; i < (*op)->effect_count; i++) {
			give_cell(routine, &(*op)->effects[i].to);
			give_cell(routine, &(*op)->effects[i].a);
			give_cell(routine, &(*op)->effects[i].b);
		}
	}
}

static uint64_t bit_of(const struct tapline_datum *datum, enum tapline_datum_kind kind)
{
	return datum->kind == kind && datum->base != TAPLINE_NONE ? CELL_BIT(datum->base) : 0;
}

/* With `all`, every use counts. Else only the way to the result does. */
static uint64_t live_before(const struct op *op, uint64_t live, bool all)
{
	const struct routine *routine = op->routine;

	if (op->kind == OP_RETURN)
		live |= CELL_BIT(routine->result);
	if (op->kind == OP_CALL && !op->is_conditional)
		live &= ~(CELL_BIT(routine->result) | CELL_BIT(CELL_FLAGS));
	for (uint32_t i = 0; all && op_is_call(op) && i < routine->argument_count; i++)
		live |= CELL_BIT(routine->arguments[i]);
	for (uint32_t i = op->effect_count; i-- > 0;) {
		const struct tapline_effect *effect = &op->effects[i];
		bool is_test = effect->kind >= TAPLINE_EFFECT_COMPARE;
		uint64_t written = is_test ? CELL_BIT(CELL_FLAGS)
		                           : bit_of(&effect->to, TAPLINE_DATUM_REGISTER);
		bool is_used = op->has_own_test || effect->to.kind == TAPLINE_DATUM_MEMORY
		                       ? all
		                       : (live & written) != 0;

		/* The two halves of a selection write one register between them. */
		if (!op->has_own_test && effect->when != TAPLINE_IF_TRUE)
			live &= ~written;
		else if (i + 1 < op->effect_count && effect[1].when == TAPLINE_IF_FALSE)
			is_used = true;
		if (is_used)
			live |= bit_of(&effect->a, TAPLINE_DATUM_REGISTER) |
			        bit_of(&effect->b, TAPLINE_DATUM_REGISTER);
		if (all)
			live |= bit_of(&effect->to, TAPLINE_DATUM_MEMORY) |
			        bit_of(&effect->a, TAPLINE_DATUM_MEMORY);
	}
	if (all && op->condition && !op->has_own_test)
		live |= CELL_BIT(CELL_FLAGS);
	return live | CELL_BIT(CELL_OUT);
}

static bool update(struct op *op)
{
	const struct op *const ways[] = { op->next, op->target, op->detour };
	uint64_t live = 0, returned = 0;

	for (size_t i = 0; i < COUNT_OF(ways); i++) {
		live |= ways[i] ? ways[i]->live : 0;
		returned |= ways[i] ? ways[i]->returned : 0;
	}
	for (size_t i = 0; op->is_switch && i < op->routine->cases.count; i++) {
		live |= op->routine->cases.items[i]->live;
		returned |= op->routine->cases.items[i]->returned;
	}
	live = live_before(op, live, true);
	returned = live_before(op, returned, false);
	bool has_changed = live != op->live || returned != op->returned;

	op->live = live;
	op->returned = returned;
	return has_changed;
}

void routine_prepare(struct routine *routine, struct arena *arena)
{
	if (routine->has_liveness || !routine->entry)
		return;
	struct layout layout = {
		routine, arena, tapline_register_with_role(routine->arch, TAPLINE_REGISTER_SP),
		.base = tapline_register_with_role(routine->arch, TAPLINE_REGISTER_FRAME)
	};

	routine->has_liveness = true;
	routine->slots[CELL_OUT] = (struct frame_slot){ OUT_OFFSET, OUT_OFFSET };
	routine->cell_count = CELL_SLOTS;
	follow_pointers(&layout);
	give_cells(&layout);
	map_release(&layout.saves);
	map_release(&layout.others);
	for (bool has_changed = true; has_changed;) {
		has_changed = false;
		for (size_t i = routine->ops.count; i-- > 0;)
			has_changed |= update(routine->ops.items[i]);
	}
}
