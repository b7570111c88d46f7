/* SPDX-License-Identifier: MIT */
#include "analysis/origin/routines.h"

#include "object/kernel-tables.h"
#include "plan/discover.h"

enum { MAX_OPS = 50000 };

struct decoding {
	struct routines *routines;
	struct arena *arena;
	struct routine *routine;
	struct object *object;
	struct map ops; /* by address */
	size_t decoded;
	op_list traps;
	bool has_switch;
};

void routines_release(struct routines *routines)
{
	map_release(&routines->by_callee);
	map_release(&routines->calls);
	map_release(&routines->traceable);
	callees_release(&routines->callees);
}

bool routines_is_notrace(struct routines *routines, struct callee *callee)
{
	enum { TRACEABLE = 1, NOTRACE };
	uintptr_t known = (uintptr_t)map_get(&routines->traceable, (uintptr_t)callee, 0);

	if (!known) {
		known = callee_is_notrace(callee) ? NOTRACE : TRACEABLE;
		map_put(&routines->traceable, (uintptr_t)callee, 0, (void *)known);
	}
	return known == NOTRACE;
}

struct op *routines_call_before(const struct routines *routines, struct object *object,
                                uint64_t address)
{
	return map_get(&routines->calls, (uintptr_t)object, address);
}

static struct op *op_at(struct decoding *decoding, uint64_t address, struct op *from)
{
	struct op *op = map_get(&decoding->ops, address, 0);

	if (!op) {
		op = ARENA_NEW(decoding->arena, struct op);
		*op = (struct op){ decoding->routine, address, .kind = OP_STOP };
		map_put(&decoding->ops, address, 0, op);
		LIST_ADD(decoding->arena, &decoding->routine->ops, op);
	}
	if (from)
		LIST_ADD(decoding->arena, &op->previous, from);
	return op;
}

static void add_unknown(struct tapline_effects *effects, enum tapline_effect_kind kind,
                        int32_t cell)
{
	if (effects->count < TAPLINE_MAX_EFFECTS)
		effects->items[effects->count++] = (struct tapline_effect){
			(uint8_t)kind, .width = 8, .source_width = 8,
			.to = { cell < 0 ? TAPLINE_DATUM_UNKNOWN : TAPLINE_DATUM_REGISTER, cell, 0 }
		};
}

static void describe(struct decoding *decoding, struct op *op, const struct tapline_code *code,
                     const struct tapline_instruction *instruction)
{
	const struct tapline_arch *arch = decoding->routine->arch;
	struct tapline_effects effects = { .size = sizeof(effects) };
	struct reference reference;

	if (!arch->describe_effects(code, &effects)) {
		effects = (struct tapline_effects){ .size = sizeof(effects) };
		add_unknown(&effects, TAPLINE_EFFECT_COMPARE, TAPLINE_NONE);
		for (int32_t cell = 0; cell < CELL_FLAGS; cell++)
			if (instruction->writes & CELL_BIT(cell))
				add_unknown(&effects, TAPLINE_EFFECT_MOVE, cell);
	}
	/* In a module, an address is 0 until it is loaded. */
	bool is_relocated =
		object_reference_in(decoding->object, op->address, op->length, &reference);

	for (uint32_t i = 0; is_relocated && i < effects.count; i++) {
		if (effects.items[i].a.kind == TAPLINE_DATUM_CONSTANT)
			effects.items[i].a.kind = TAPLINE_DATUM_UNKNOWN;
		if (effects.items[i].b.kind == TAPLINE_DATUM_CONSTANT)
			effects.items[i].b.kind = TAPLINE_DATUM_UNKNOWN;
	}
	op->condition = effects.condition;
	op->has_own_test = effects.has_own_test;
	op->is_conditional = instruction->conditional || effects.condition;
	op->is_predicated = instruction->predicated;
	op->effect_count = effects.count;
	if (effects.count)
		op->effects = arena_copy(decoding->arena, effects.items,
		                         effects.count * sizeof(*effects.items));
}

/* The kernel keeps stubs of code that it patches in sections of their own, without symbols. */
static bool is_stub(const struct callee *callee)
{
	return callee->object && !callee_is_in_program(callee) &&
	       function_extent(callee->object, callee->start).start != callee->start;
}

/* A call in assembly, as the kernel's preempt_enable() has, which spares every register. */
static bool only_yields(struct object *object, const struct op *op,
                        const struct tapline_instruction *instruction)
{
	struct reference reference;
	struct symbol symbol;

	if (instruction->flow != TAPLINE_FLOW_CALL || !instruction->has_target)
		return false;
	if (object_reference_in(object, op->address, op->length, &reference) && reference.import)
		symbol.name = reference.import;
	else if (!object_symbol_at(object, instruction->target, &symbol))
		return false;
	return text_matches_any("__SCT__preempt_schedule*|preempt_schedule*_thunk", symbol.name);
}

static enum op_kind classify(struct decoding *decoding, struct op *op,
                             const struct tapline_instruction *instruction)
{
	struct callees *callees = &decoding->routines->callees;
	struct callee *own = decoding->routine->callee;
	bool is_jump = instruction->flow == TAPLINE_FLOW_JUMP;

	switch (callee_transfer(callees, own, op->address, instruction, &op->callee)) {
	case TRANSFER_RETURN:
		return OP_RETURN;
	case TRANSFER_DIRECT:
		if (callee_never_returns(op->callee))
			return OP_STOP;
		return !is_jump ? OP_CALL : is_stub(op->callee) ? OP_JUMP : OP_TAIL_CALL;
	case TRANSFER_INDIRECT:
		op->is_switch = is_jump && !instruction->has_target && !instruction->data_address;
		op->is_patched = instruction->data_address ||
		                 (instruction->has_target &&
		                  callee_thunk_register(callees, own, op->address, instruction) ==
		                          TAPLINE_NONE);
		return is_jump ? OP_TAIL_CALL : OP_CALL;
	default:
		return is_jump                                  ? OP_JUMP
		       : instruction->flow == TAPLINE_FLOW_TRAP ? OP_STOP
		                                                : OP_PLAIN;
	}
}

/* A call or a trap at the very end is one that never returns. */
static bool has_more(const struct decoding *decoding, const struct op *op)
{
	uint64_t next = op->address + op->length;

	return function_extent(decoding->object, op->address).end != next &&
	       !object_is_data_among_code(decoding->object, next);
}

static void decode_op(struct decoding *decoding, struct op *op)
{
	struct object *object = decoding->object;
	struct tapline_code code = code_at(object, decoding->routine->callee->start, op->address);
	struct tapline_instruction instruction;

	if (!code_decode(object, &code, &instruction))
		return;
	uint64_t next = op->address + instruction.length;
	uint64_t key = code.in_kernel ? object_listed_target(object, LISTED_KEY, op->address) : 0;
	uint64_t fixup =
		code.in_kernel ? object_listed_target(object, LISTED_FIXUP, op->address) : 0;

	op->length = instruction.length;
	op->is_patched = code.in_kernel && only_yields(object, op, &instruction);
	op->kind = key || op->is_patched ? OP_PLAIN : classify(decoding, op, &instruction);
	describe(decoding, op, &code, &instruction);
	op->may_fault = fixup != 0;
	if (key || fixup)
		op->detour = op_at(decoding, key ? key : fixup, op);
	if (op->kind == OP_JUMP) {
		op->target = op_at(decoding, instruction.target, op);
		op->target->is_jumped_to = true;
	}
	if (op->is_conditional || op->kind == OP_PLAIN ||
	    (op->kind == OP_CALL && has_more(decoding, op)))
		op->next = op_at(decoding, next, op);
	if (op_is_call(op))
		LIST_ADD(decoding->arena, &decoding->routine->calls, op);
	if (op->kind == OP_CALL)
		map_put(&decoding->routines->calls, (uintptr_t)object, next, op);
	if (instruction.flow == TAPLINE_FLOW_TRAP && code.in_kernel && has_more(decoding, op))
		LIST_ADD(decoding->arena, &decoding->traps, op);
	decoding->has_switch |= op->is_switch;
}

static void decode_pending(struct decoding *decoding)
{
	op_list *ops = &decoding->routine->ops;

	while (decoding->decoded < MIN(ops->count, (size_t)MAX_OPS)) {
		decode_op(decoding, ops->items[decoding->decoded++]);
		/* The kernel goes on after a warning's trap, but then nothing jumps to what
		 * follows. */
		while (decoding->decoded == ops->count && decoding->traps.count > 0) {
			struct op *trap = decoding->traps.items[--decoding->traps.count];

			if (map_get(&decoding->ops, trap->address + trap->length, 0))
				continue;
			trap->kind = OP_PLAIN;
			trap->next = op_at(decoding, trap->address + trap->length, trap);
		}
	}
}

/* The cases are the code that is left over. */
static void find_cases(struct decoding *decoding)
{
	struct object *object = decoding->object;
	struct routine *routine = decoding->routine;
	struct range extent = function_extent(object, routine->callee->start);

	for (uint64_t at = extent.start; at < extent.end;) {
		const struct op *op = map_get(&decoding->ops, at, 0);
		struct tapline_code code = code_at(object, extent.start, at);
		struct tapline_instruction instruction;

		if (op && op->length) {
			at += op->length;
		} else if (op || object_is_data_among_code(object, at) ||
		           !code_decode(object, &code, &instruction)) {
			at += MAX(routine->arch->instruction_alignment, 1U);
		} else if (instruction.flow == TAPLINE_FLOW_NOP ||
		           instruction.flow == TAPLINE_FLOW_TRAP) {
			at += instruction.length;
		} else {
			LIST_ADD(decoding->arena, &routine->cases, op_at(decoding, at, NULL));
			decode_pending(decoding);
		}
	}
	LIST_EACH (call, &routine->calls) {
		(*call)->is_switch &= routine->cases.count > 0;
		LIST_EACH (first, &routine->cases)
			if ((*call)->is_switch)
				LIST_ADD(decoding->arena, &(*first)->previous, *call);
	}
}

static void learn_convention(struct routine *routine, const struct tapline_object *object)
{
	const struct tapline_arch *arch = routine->arch;

	routine->result = (uint32_t)tapline_register_with_role(arch, TAPLINE_REGISTER_RESULT);
	for (uint32_t i = 0; i < arch->register_count; i++)
		if (tapline_register_at(arch, i)->roles & TAPLINE_REGISTER_PRESERVED)
			routine->preserved |= CELL_BIT(i);
	routine->argument_count = argument_registers(object, routine->arguments);
}

struct routine *routine_of(struct routines *routines, struct callee *callee)
{
	struct routine *routine = map_get(&routines->by_callee, (uintptr_t)callee, 0);

	if (routine)
		return routine;
	routine = ARENA_NEW(routines_arena(routines), struct routine);
	map_put(&routines->by_callee, (uintptr_t)callee, 0, routine);
	routine->callee = callee;
	if (!callee->object)
		return routine;
	const struct tapline_object *object = object_describe(callee->object);
	struct decoding decoding = { routines, routines_arena(routines), routine,
		                     .object = callee->object };

	routine->arch = object->arch;
	routine->is_notrace = routines_is_notrace(routines, callee);
	if (!object->arch->describe_effects || object->arch->register_count > CELL_FLAGS)
		return routine;
	learn_convention(routine, object);
	routine->entry = op_at(&decoding, callee->start, NULL);
	decode_pending(&decoding);
	if (decoding.has_switch && routine->ops.count < MAX_OPS)
		find_cases(&decoding);
	if (!routine->entry->length || routine->ops.count >= MAX_OPS)
		routine->entry = NULL;
	map_release(&decoding.ops);
	return routine;
}
