/* SPDX-License-Identifier: MIT */
#include "unwind/cfi-expression.h"

#include <dwarf.h>
#include <tapline/cursor.h>

#include "base/memory.h"

struct cfi_machine {
	const struct expression_input *input;
	unsigned bits;
	uint64_t stack[16];
	size_t depth;
	bool failed;
};

static void push(struct cfi_machine *machine, uint64_t value)
{
	if (machine->depth == COUNT_OF(machine->stack))
		machine->failed = true;
	else
		machine->stack[machine->depth++] = tapline_low_bits(value, machine->bits);
}

static uint64_t peek(struct cfi_machine *machine, uint64_t below_top)
{
	machine->failed |= below_top >= machine->depth;
	return machine->failed ? 0 : machine->stack[machine->depth - 1 - below_top];
}

static uint64_t pop(struct cfi_machine *machine)
{
	uint64_t value = peek(machine, 0);

	machine->depth -= !machine->failed;
	return value;
}

static void push_register(struct cfi_machine *machine, uint64_t number, uint64_t offset)
{
	const struct tapline_registers *registers = machine->input->walk->registers;
	int index = tapline_register_of_dwarf(machine->input->arch, number);

	if (index != TAPLINE_NONE && tapline_register_is_known(registers, (uint32_t)index))
		push(machine, registers->values[index] + offset);
	else
		machine->failed = true;
}

static void load(struct cfi_machine *machine, uint64_t width)
{
	const struct tapline_walk *walk = machine->input->walk;
	uint64_t value = 0;

	machine->failed |= width > 8 || !walk->read(walk, pop(machine), (uint32_t)width, &value);
	push(machine, value);
}

static uint64_t combine(struct cfi_machine *machine, uint8_t atom, uint64_t a, uint64_t b)
{
	int64_t signed_a = tapline_sign_extend(a, machine->bits);
	int64_t signed_b = tapline_sign_extend(b, machine->bits);

	switch (atom) {
	case DW_OP_plus:
		return a + b;
	case DW_OP_minus:
		return a - b;
	case DW_OP_mul:
		return a * b;
	case DW_OP_and:
		return a & b;
	case DW_OP_or:
		return a | b;
	case DW_OP_xor:
		return a ^ b;
	case DW_OP_shl:
		return b < 64 ? a << b : 0;
	case DW_OP_shr:
		return b < 64 ? a >> b : 0;
	case DW_OP_shra:
		return (uint64_t)(signed_a >> MIN(b, 63U));
	case DW_OP_eq:
		return a == b;
	case DW_OP_ne:
		return a != b;
	case DW_OP_lt:
		return signed_a < signed_b;
	case DW_OP_le:
		return signed_a <= signed_b;
	case DW_OP_gt:
		return signed_a > signed_b;
	case DW_OP_ge:
		return signed_a >= signed_b;
	default:
		machine->failed = true;
		return 0;
	}
}

static void execute_binary(struct cfi_machine *machine, uint8_t atom)
{
	uint64_t b = pop(machine);
	uint64_t a = pop(machine);

	if (atom == DW_OP_swap)
		push(machine, b);
	push(machine, atom == DW_OP_swap ? a : combine(machine, atom, a, b));
}

static void execute(struct cfi_machine *machine, const Dwarf_Op *op)
{
	switch (op->atom) {
	case DW_OP_lit0 ... DW_OP_lit31:
		push(machine, op->atom - DW_OP_lit0);
		break;
	case DW_OP_const1u ... DW_OP_consts:
		push(machine, op->number);
		break;
	case DW_OP_breg0 ... DW_OP_breg31:
		push_register(machine, op->atom - DW_OP_breg0, op->number);
		break;
	case DW_OP_bregx:
		push_register(machine, op->number, op->number2);
		break;
	case DW_OP_call_frame_cfa:
		push(machine, machine->input->frame_address);
		break;
	case DW_OP_deref:
		load(machine, machine->bits / 8);
		break;
	case DW_OP_deref_size:
		load(machine, op->number);
		break;
	case DW_OP_plus_uconst:
		push(machine, pop(machine) + op->number);
		break;
	case DW_OP_neg:
		push(machine, -pop(machine));
		break;
	case DW_OP_not:
		push(machine, ~pop(machine));
		break;
	case DW_OP_dup:
	case DW_OP_over:
		push(machine, peek(machine, op->atom == DW_OP_over));
		break;
	case DW_OP_pick:
		push(machine, peek(machine, op->number));
		break;
	case DW_OP_drop:
		pop(machine);
		break;
	case DW_OP_nop:
		break;
	default:
		execute_binary(machine, op->atom);
	}
}

/* The position of a jump's target; `count` for the end. */
static size_t target_of(const Dwarf_Op *ops, size_t count, const Dwarf_Op *jump)
{
	uint64_t offset = jump->offset + 3 + (uint64_t)tapline_sign_extend(jump->number, 16);

	for (size_t i = 0; i < count; i++)
		if (ops[i].offset == offset && ops[i].atom != DW_OP_call_frame_cfa)
			return i;
	return count;
}

bool expression_evaluate(const Dwarf_Op *ops, size_t count, const struct expression_input *input,
                         uint64_t *value)
{
	struct cfi_machine machine = { .input = input, .bits = 8U * input->arch->word_size };
	size_t next = 0;

	for (unsigned steps = 0; next < count && !machine.failed; steps++) {
		const Dwarf_Op *op = &ops[next++];

		if (steps == EXPRESSION_MOST_STEPS)
			return false;
		if (op->atom != DW_OP_skip && op->atom != DW_OP_bra)
			execute(&machine, op);
		else if (op->atom == DW_OP_skip || pop(&machine))
			next = target_of(ops, count, op);
	}
	*value = pop(&machine);
	return !machine.failed;
}
