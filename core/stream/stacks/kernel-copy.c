/* SPDX-License-Identifier: MIT */
#include "stream/stacks/kernel-copy.h"

#include "stream/stacks/view.h"

enum step { STEP_FAILED, STEP_ENDED, STEP_TAKEN };

static void set_by_role(const struct view *view, enum tapline_register_role role, uint64_t value)
{
	int index = tapline_register_with_role(view->arch, role);

	if (index != TAPLINE_NONE)
		tapline_register_set(view->walk.registers, (uint32_t)index, value);
}

/* Assembly has only the tables that the kernel itself goes by, and they end where its stacks do. */
static enum step step(struct view *view)
{
	const struct landmark *landmark = view->landmark;
	const struct rules *rules = landmarks_rules(view->hit->landmarks, view->landmark);

	if (rules)
		return rules_step(rules, &view->walk) ? STEP_TAKEN : STEP_FAILED;
	if (!landmark->object || landmark->binary->kind != BINARY_KERNEL ||
	    landmark->role == LANDMARK_TRAMPOLINE || !view->arch->step_by_table)
		return STEP_FAILED;
	view->read_failed = false;
	if (view->arch->step_by_table(&view->walk))
		return STEP_TAKEN;
	return view->read_failed ? STEP_FAILED : STEP_ENDED;
}

static void land(struct view *view, uint64_t address, bool may_follow_call)
{
	const struct hit *hit = view->hit;

	view->address = code_address(view->hit, view->arch, address);
	view->landmark =
		landmarks_find_named(hit->landmarks, &hit->scope, address, may_follow_call);
	if (!view->landmark->after_call)
		view->landmark =
			landmarks_find_named(hit->landmarks, &hit->scope, view->address, false);
	view->walk.innermost = !view->landmark->returned_to;
}

uint32_t kernel_copy_unwind(const struct hit *hit, uint64_t addresses[KERNEL_COPY_MOST_FRAMES],
                            bool *is_whole)
{
	const struct tapline_sample *sample = hit->sample;
	int pc = tapline_register_with_role(hit->kernel_arch, TAPLINE_REGISTER_PC);
	struct tapline_registers registers = { 0 };
	enum step taken = STEP_FAILED;
	uint32_t count = 0;
	struct view view;

	view_open(&view, hit, hit->kernel_arch, &registers,
	          (struct stack_copy){ sample->kernel_stack_pointer, sample->kernel_stack,
	                               sample->kernel_stack_length });
	set_by_role(&view, TAPLINE_REGISTER_PC, sample->address);
	set_by_role(&view, TAPLINE_REGISTER_SP, sample->kernel_stack_pointer);
	set_by_role(&view, TAPLINE_REGISTER_FRAME, sample->kernel_frame_pointer);
	set_by_role(&view, TAPLINE_REGISTER_LINK, sample->link_register);
	addresses[count++] = sample->address;
	land(&view, sample->address, false);
	while (pc != TAPLINE_NONE && count < KERNEL_COPY_MOST_FRAMES &&
	       (taken = step(&view)) == STEP_TAKEN && registers.values[pc] != 0) {
		addresses[count++] = registers.values[pc];
		land(&view, registers.values[pc], view.landmark->role != LANDMARK_EXCEPTION);
	}
	*is_whole = taken == STEP_ENDED || (taken == STEP_TAKEN && registers.values[pc] == 0);
	return count;
}
