/* SPDX-License-Identifier: MIT */
#include "unwind/kernel-copy.h"

#include "unwind/cursor.h"

enum copy_step { STEP_FAILED, STEP_ENDED, STEP_TAKEN };

static void set_by_role(const struct unwind_cursor *cursor, enum tapline_register_role role,
                        uint64_t value)
{
	int index = tapline_register_with_role(cursor->arch, role);

	if (index != TAPLINE_NONE)
		tapline_register_set(cursor->walk.registers, (uint32_t)index, value);
}

/* Assembly has only the tables that the kernel itself goes by, and they end where its stacks do. */
static enum copy_step step(struct unwind_cursor *cursor)
{
	const struct pc_info *pc = cursor->pc;
	const struct cfi *rules = cfi_at(cursor->input, cursor->pc);

	if (rules)
		return cfi_step(rules, &cursor->walk) ? STEP_TAKEN : STEP_FAILED;
	if (!pc->object || pc->binary->kind != BINARY_KERNEL ||
	    role_of(cursor->input, cursor->pc) == ROLE_TRAMPOLINE || !cursor->arch->step_by_table)
		return STEP_FAILED;
	cursor->read_failed = false;
	if (cursor->arch->step_by_table(&cursor->walk))
		return STEP_TAKEN;
	return cursor->read_failed ? STEP_FAILED : STEP_ENDED;
}

static void land(struct unwind_cursor *cursor, uint64_t address, bool may_follow_call)
{
	const struct unwind_input *input = cursor->input;

	cursor->address = code_address(cursor->input, cursor->arch, address);
	cursor->pc = named_pc(input, address, may_follow_call);
	if (!cursor->pc->after_call)
		cursor->pc = named_pc(input, cursor->address, false);
	cursor->walk.innermost = !cursor->pc->returned_to;
}

uint32_t kernel_copy_unwind(const struct unwind_input *input,
                            uint64_t addresses[KERNEL_COPY_MOST_FRAMES], bool *is_whole)
{
	const struct tapline_sample *sample = input->sample;
	int counter = tapline_register_with_role(input->kernel_arch, TAPLINE_REGISTER_PC);
	struct tapline_registers registers = { 0 };
	enum copy_step taken = STEP_FAILED;
	uint32_t count = 0;
	struct unwind_cursor cursor;

	cursor_open(&cursor, input, input->kernel_arch, &registers,
	            (struct stack_copy){ sample->kernel_stack_pointer, sample->kernel_stack,
	                                 sample->kernel_stack_length });
	set_by_role(&cursor, TAPLINE_REGISTER_PC, sample->address);
	set_by_role(&cursor, TAPLINE_REGISTER_SP, sample->kernel_stack_pointer);
	set_by_role(&cursor, TAPLINE_REGISTER_FRAME, sample->kernel_frame_pointer);
	set_by_role(&cursor, TAPLINE_REGISTER_LINK, sample->link_register);
	addresses[count++] = sample->address;
	land(&cursor, sample->address, false);
	while (counter != TAPLINE_NONE && count < KERNEL_COPY_MOST_FRAMES &&
	       (taken = step(&cursor)) == STEP_TAKEN && registers.values[counter] != 0) {
		addresses[count++] = registers.values[counter];
		land(&cursor, registers.values[counter],
		     role_of(input, cursor.pc) != ROLE_EXCEPTION);
	}
	*is_whole = taken == STEP_ENDED || (taken == STEP_TAKEN && registers.values[counter] == 0);
	return count;
}
