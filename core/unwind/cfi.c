/* SPDX-License-Identifier: MIT */
#include "unwind/cfi.h"

#include <dwarf.h>
#include <tapline/cursor.h>

#include "unwind/cfi-expression.h"

#define BIT(index) (UINT64_C(1) << (index))

enum found { FOUND_RULE, FOUND_UNCHANGED, FOUND_UNDEFINED, FOUND_NONSENSE };

static enum found compile_register_base(const struct tapline_arch *arch, uint64_t number,
                                        uint64_t offset, struct cfi_rule *rule)
{
	int base = tapline_register_of_dwarf(arch, number);

	rule->kind = RULE_REGISTER;
	rule->base = (uint8_t)base;
	rule->offset = (int64_t)offset;
	return base == TAPLINE_NONE ? FOUND_NONSENSE : FOUND_RULE;
}

static enum found compile_expression(struct arena *arena, enum rule_kind kind, const Dwarf_Op *ops,
                                     size_t count, struct cfi_rule *rule)
{
	if (count == 0 || count > EXPRESSION_MOST_STEPS)
		return FOUND_NONSENSE;
	rule->kind = kind;
	rule->ops = arena_copy(arena, ops, count * sizeof(*ops));
	rule->op_count = (uint32_t)count;
	return FOUND_RULE;
}

static bool compile_frame_address(struct arena *arena, Dwarf_Frame *frame, struct cfi *rules)
{
	Dwarf_Op *ops;
	size_t count;

	if (dwarf_frame_cfa(frame, &ops, &count) != 0)
		return false;
	if (count == 1 && ops->atom == DW_OP_bregx)
		return compile_register_base(rules->arch, ops->number, ops->number2,
		                             &rules->frame) == FOUND_RULE;
	return compile_expression(arena, RULE_EXPRESSION, ops, count, &rules->frame) == FOUND_RULE;
}

static enum found compile_column(struct arena *arena, const struct tapline_arch *arch,
                                 Dwarf_Frame *frame, int column, struct cfi_rule *rule)
{
	Dwarf_Op room[3], *ops;
	size_t count;

	if (dwarf_frame_register(frame, column, room, &ops, &count) != 0)
		return FOUND_NONSENSE;
	if (count == 0)
		return ops ? FOUND_UNDEFINED : FOUND_UNCHANGED;
	if (count == 1 && ops->atom == DW_OP_regx)
		return compile_register_base(arch, ops->number, 0, rule);
	if (ops->atom == DW_OP_call_frame_cfa &&
	    (count == 1 || (count == 2 && ops[1].atom == DW_OP_plus_uconst))) {
		rule->kind = RULE_SAVED;
		rule->offset = count == 2 ? (int64_t)ops[1].number : 0;
		return FOUND_RULE;
	}
	if (ops[count - 1].atom == DW_OP_stack_value)
		return compile_expression(arena, RULE_EXPRESSION, ops, count - 1, rule);
	return compile_expression(arena, RULE_SAVED_AT, ops, count, rule);
}

/*
 * Where there is a link register, compilers go on describing the frame by the stack pointer. The
 * sign of a frame pointer is then the record: the old one, saved just below the return address.
 */
static bool has_frame_pointer(const struct cfi *rules)
{
	const struct tapline_arch *arch = rules->arch;
	const struct cfi_rule *caller = &rules->registers[0];
	int fp = tapline_register_with_role(arch, TAPLINE_REGISTER_FRAME);
	bool has_link = tapline_register_with_role(arch, TAPLINE_REGISTER_LINK) != TAPLINE_NONE;

	if (rules->frame.kind == RULE_REGISTER && rules->frame.base != rules->sp)
		return tapline_register_at(arch, rules->frame.base)->roles &
		       TAPLINE_REGISTER_PRESERVED;
	for (uint32_t i = 1; i < rules->count; i++) {
		const struct cfi_rule *rule = &rules->registers[i];

		if (rule->target != fp)
			continue;
		if (rules->frame.kind == RULE_EXPRESSION) /* a realigned stack */
			return true;
		return has_link && rule->kind == RULE_SAVED && caller->kind == RULE_SAVED &&
		       (uint64_t)rule->offset + arch->word_size == (uint64_t)caller->offset;
	}
	return false;
}

/* The rule for the return address comes first. */
static bool compile_registers(struct arena *arena, Dwarf_Frame *frame, int return_column,
                              struct cfi *rules)
{
	const struct tapline_arch *arch = rules->arch;
	struct cfi_rule list[TAPLINE_MAX_REGISTERS + 1] = { { .target = rules->pc } };
	enum found found = compile_column(arena, arch, frame, return_column, &list[0]);

	if (found == FOUND_UNCHANGED)
		found = compile_register_base(arch, (uint64_t)return_column, 0, &list[0]);
	if (found == FOUND_NONSENSE)
		return false;
	rules->outermost = found == FOUND_UNDEFINED;
	rules->count = 1;

	for (uint32_t i = 0; i < MIN(arch->register_count, TAPLINE_MAX_REGISTERS); i++) {
		const struct tapline_register *own = tapline_register_at(arch, i);
		bool preserved = own->roles & TAPLINE_REGISTER_PRESERVED;
		struct cfi_rule *rule = &list[rules->count];

		if (own->dwarf_number < 0 || own->dwarf_number == return_column || i == rules->pc ||
		    !(preserved || rules->signal))
			continue;
		*rule = (struct cfi_rule){ .target = (uint8_t)i };
		found = compile_column(arena, arch, frame, own->dwarf_number, rule);
		/* libdw calls some preserved registers undefined when no rule names them. */
		if (found == FOUND_RULE)
			rules->count++;
		else if (found != FOUND_NONSENSE && preserved)
			rules->unchanged |= BIT(i);
	}
	rules->registers = arena_copy(arena, list, rules->count * sizeof(*list));
	return true;
}

const struct cfi *cfi_compile(struct arena *arena, const struct tapline_arch *arch,
                              Dwarf_Frame *frame)
{
	int pc = tapline_register_with_role(arch, TAPLINE_REGISTER_PC);
	int sp = tapline_register_with_role(arch, TAPLINE_REGISTER_SP);
	struct cfi rules = { .arch = arch, .pc = (uint8_t)pc, .sp = (uint8_t)sp };
	int return_column = dwarf_frame_info(frame, NULL, NULL, &rules.signal);

	if (pc == TAPLINE_NONE || sp == TAPLINE_NONE || return_column < 0 ||
	    !compile_frame_address(arena, frame, &rules) ||
	    !compile_registers(arena, frame, return_column, &rules))
		return NULL;
	rules.frame_pointer = has_frame_pointer(&rules);
	return arena_copy(arena, &rules, sizeof(rules));
}

static bool apply(const struct cfi_rule *rule, const struct expression_input *input,
                  uint64_t *value)
{
	const struct tapline_walk *walk = input->walk;
	uint32_t word = input->arch->word_size;

	switch (rule->kind) {
	case RULE_SAVED:
		return walk->read(walk, input->frame_address + (uint64_t)rule->offset, word, value);
	case RULE_REGISTER:
		*value = walk->registers->values[rule->base] + (uint64_t)rule->offset;
		return tapline_register_is_known(walk->registers, rule->base);
	case RULE_EXPRESSION:
		return expression_evaluate(rule->ops, rule->op_count, input, value);
	default:
		return expression_evaluate(rule->ops, rule->op_count, input, value) &&
		       walk->read(walk, *value, word, value);
	}
}

/*
 * In an epilogue a rule outlasts the pop that has put its register back. It then points below the
 * stack or, if it goes by a frame pointer that is back too, into the caller's frame.
 */
static bool is_popped(const struct cfi *rules, const struct cfi_rule *rule,
                      const struct expression_input *input)
{
	uint64_t address = input->frame_address + (uint64_t)rule->offset;

	if (rule->kind != RULE_SAVED &&
	    (rule->kind != RULE_SAVED_AT || rules->signal || !input->walk->innermost ||
	     !expression_evaluate(rule->ops, rule->op_count, input, &address)))
		return false;
	return address < input->walk->registers->values[rules->sp] ||
	       (rule->kind == RULE_SAVED_AT && address >= input->frame_address);
}

bool cfi_step(const struct cfi *rules, const struct tapline_walk *walk)
{
	struct expression_input input = { .arch = rules->arch, .walk = walk };
	struct tapline_registers *registers = walk->registers;
	uint64_t values[TAPLINE_MAX_REGISTERS + 1];
	uint64_t found = 0, popped = 0;

	if (rules->outermost || !apply(&rules->frame, &input, &input.frame_address))
		return false;
	for (uint32_t i = 0; i < rules->count; i++) {
		const struct cfi_rule *rule = &rules->registers[i];

		if (i > 0 && is_popped(rules, rule, &input))
			popped |= BIT(rule->target);
		else if (apply(rule, &input, &values[i]))
			found |= BIT(rule->target);
		else if (i == 0)
			return false;
	}
	registers->known &= rules->unchanged | popped;
	tapline_register_set(registers, rules->sp,
	                     input.frame_address - rules->arch->return_frame_offset);
	for (uint32_t i = 0; i < rules->count; i++)
		if (found & BIT(rules->registers[i].target))
			tapline_register_set(registers, rules->registers[i].target, values[i]);
	return true;
}
