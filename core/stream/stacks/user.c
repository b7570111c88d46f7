/* SPDX-License-Identifier: MIT */
/* Unwinds a program's stack. docs/stacks.md tells the order in which the ways are tried. */
#include <string.h>

#include "base/text.h"
#include "stream/stacks/view.h"

/* Where a walk that finds no caller has not been cut. */
static const char outermost_functions[] =
	"_start|_dl_start_user|*clone|*clone3|thread_start|start_thread|__libc_start_*|main";

enum step { STEP_FAILED, STEP_ENDED, STEP_CALLER, STEP_SIGNAL };

struct walker {
	struct view view;
	struct tapline_registers registers;
	const struct hit *hit;
	const struct user_abi *abi;
	bool frame_pointers_only;
	struct backtrace *trace;
	uint32_t first; /* the position of the program's innermost frame in the trace */

	/* How the walk has gone relative to the kernel's, which follows only frame pointers. */
	/* The innermost function had no frame, so the kernel missed its caller. */
	bool skipped_first;
	bool diverged;
};

bool user_abi_prepare(struct user_abi *abi, const struct tapline_arch *arch)
{
	*abi = (struct user_abi){
		.arch = arch,
		.pc = tapline_register_with_role(arch, TAPLINE_REGISTER_PC),
		.sp = tapline_register_with_role(arch, TAPLINE_REGISTER_SP),
		.fp = tapline_register_with_role(arch, TAPLINE_REGISTER_FRAME),
		.link = tapline_register_with_role(arch, TAPLINE_REGISTER_LINK),
	};
	memset(abi->of_perf_index, TAPLINE_NONE, sizeof(abi->of_perf_index));
	for (uint32_t i = 0; i < LESSER(arch->register_count, TAPLINE_MAX_REGISTERS); i++) {
		uint32_t index = (uint32_t)tapline_register_at(arch, i)->perf_index;

		if (index < COUNT_OF(abi->of_perf_index))
			abi->of_perf_index[index] = (int8_t)i;
	}
	return abi->pc != TAPLINE_NONE && abi->sp != TAPLINE_NONE;
}

static bool load_registers(struct walker *walker)
{
	const struct tapline_sample *sample = walker->hit->sample;
	const struct user_abi *abi = walker->abi;
	const uint64_t *value = sample->user_registers;
	uint64_t word = abi->arch->word_size == 8 ? UINT64_MAX : UINT32_MAX;

	for (uint64_t mask = sample->user_register_mask; mask; mask &= mask - 1, value++)
		if (abi->of_perf_index[__builtin_ctzll(mask)] != TAPLINE_NONE)
			tapline_register_set(&walker->registers,
			                     (uint32_t)abi->of_perf_index[__builtin_ctzll(mask)],
			                     *value & word);
	return tapline_register_is_known(&walker->registers, (uint32_t)abi->pc) &&
	       tapline_register_is_known(&walker->registers, (uint32_t)abi->sp);
}

/* At a function's first instruction the call is all that has happened. */
static bool step_from_entry(struct walker *walker)
{
	const struct user_abi *abi = walker->abi;
	const struct tapline_walk *walk = &walker->view.walk;
	struct tapline_registers *registers = &walker->registers;
	uint64_t caller = 0;

	if (abi->link != TAPLINE_NONE)
		caller = registers->values[abi->link];
	else if (!walk->read(walk, registers->values[abi->sp], abi->arch->word_size, &caller))
		return false;
	if (!walk->is_return(walk, caller))
		return false;
	registers->values[abi->pc] = caller;
	registers->values[abi->sp] += abi->arch->entry_frame_offset;
	if (abi->link != TAPLINE_NONE)
		registers->known &= ~(UINT64_C(1) << abi->link);
	return true;
}

static bool step_over_signal(struct walker *walker)
{
	struct view *view = &walker->view;
	const struct tapline_arch *arch = walker->abi->arch;

	if (!arch->step_over_signal || view->landmark->is_signal_return == ANSWER_NO)
		return false;
	if (arch->step_over_signal(&view->walk))
		return true;
	if (!view->beyond_copy && tapline_register_is_known(&walker->registers, walker->abi->sp))
		view->landmark->is_signal_return = ANSWER_NO;
	return false;
}

static enum step step_without_rules(struct walker *walker)
{
	struct view *view = &walker->view;
	const struct landmark *landmark = view->landmark;
	const struct tapline_arch *arch = walker->abi->arch;
	bool may_use_table = view->walk.innermost || !walker->frame_pointers_only;

	view->walk.function = landmark->has_symbol
	                              ? view->address - landmark->address + landmark->symbol.value
	                              : 0;
	if (view->walk.innermost && landmark_starts_function(landmark) && step_from_entry(walker))
		return STEP_CALLER;
	if (may_use_table && arch->step_by_table && arch->step_by_table(&view->walk))
		return STEP_CALLER;
	return arch->step && arch->step(&view->walk) ? STEP_CALLER : STEP_FAILED;
}

static enum step step(struct walker *walker)
{
	struct view *view = &walker->view;
	const struct tapline_arch *arch = walker->abi->arch;
	const struct rules *rules = landmarks_rules(walker->hit->landmarks, view->landmark);

	view->beyond_copy = false;
	view->walk.function = 0;
	view->walk.in_vdso = view->landmark->binary && view->landmark->binary->kind == BINARY_VDSO;
	if (step_over_signal(walker))
		return STEP_SIGNAL;
	if (!rules || rules->arch != arch)
		return step_without_rules(walker);
	if (rules->outermost)
		return STEP_ENDED;

	/* Past a function that keeps no frame pointer, the next record is not its caller's. */
	view->beyond_copy = false;
	if (walker->frame_pointers_only && !view->walk.innermost && !rules->frame_pointer &&
	    !rules->signal)
		return STEP_FAILED;
	if (rules_step(rules, &view->walk))
		return rules->signal ? STEP_SIGNAL : STEP_CALLER;
	/* An earlier step by frame pointer may have lost a register that the rules need. */
	if (!view->beyond_copy && rules->frame_pointer && arch->step && arch->step(&view->walk))
		return STEP_CALLER;
	return STEP_FAILED;
}

static bool is_trampoline(const struct landmark *landmark)
{
	return landmark && landmark->binary->kind == BINARY_TRAMPOLINES;
}

/* The return address that a uretprobe has replaced in the last frame; 0 if it is not known. */
static uint64_t replaced_address(const struct walker *walker, bool frame_is_exact)
{
	const struct backtrace *trace = walker->trace;
	uint64_t frame = walker->registers.values[walker->abi->sp];
	const struct open_call *call = NULL;

	if (walker->hit->callers && frame_is_exact)
		call = callers_at(walker->hit->callers, frame);
	else if (walker->hit->callers)
		call = callers_above(walker->hit->callers, frame,
		                     function_of(&trace->entries[trace->count - 1]));
	return call ? call->return_address : 0;
}

/* Finds the frame that a step has led to. NULL if that is no place for one. */
static struct landmark *land(struct walker *walker, enum step taken)
{
	const struct hit *hit = walker->hit;
	const struct user_abi *abi = walker->abi;
	uint64_t *pc = &walker->registers.values[abi->pc];

	if (taken == STEP_SIGNAL)
		return landmarks_find(hit->landmarks, &hit->scope,
		                      code_address(hit, abi->arch, *pc), false);
	struct landmark *landmark = return_landmark(hit, abi->arch, *pc);

	if (!landmark || is_trampoline(landmark)) {
		bool exact = tapline_register_is_known(&walker->registers, (uint32_t)abi->sp);

		*pc = landmark ? replaced_address(walker, exact) : 0;
		landmark = return_landmark(hit, abi->arch, *pc);
	}
	return landmark;
}

/* Each step must lead up the stack. Only the innermost function can have taken none of it. */
static bool went_up(const struct walker *walker, enum step taken, uint64_t old_sp)
{
	uint64_t sp = walker->registers.values[walker->abi->sp];

	return taken == STEP_SIGNAL || sp > old_sp || (sp == old_sp && walker->view.walk.innermost);
}

static void compare_with_kernel(struct walker *walker, enum step taken, uint64_t old_fp)
{
	const struct rules *rules = walker->view.landmark->rules;
	bool same_fp = walker->registers.values[walker->abi->fp] == old_fp;

	if (walker->trace->count == walker->first + 1 && same_fp)
		walker->skipped_first = true;
	else if (taken == STEP_SIGNAL || same_fp || (rules && !rules->frame_pointer))
		walker->diverged = true;
}

static void note_call(struct walker *walker)
{
	const struct backtrace_entry *entry = &walker->trace->entries[walker->first];

	if (walker->hit->callers && landmark_starts_function(entry->landmark))
		callers_begin(
			walker->hit->callers,
			&(struct open_call){ .frame = walker->registers.values[walker->abi->sp],
		                             .function = entry->address,
		                             .return_address =
		                                     walker->registers.values[walker->abi->pc] });
}

/* Returns how the last step went: STEP_CALLER if the trace is full. */
static enum step unwind(struct walker *walker)
{
	const struct user_abi *abi = walker->abi;
	const uint64_t *values = walker->registers.values;
	struct view *view = &walker->view;

	for (;;) {
		uint64_t old_sp = values[abi->sp];
		uint64_t old_fp = abi->fp == TAPLINE_NONE ? 0 : values[abi->fp];
		enum step taken = step(walker);

		if (taken == STEP_FAILED || taken == STEP_ENDED)
			return taken;
		view->beyond_copy = false;
		if (values[abi->pc] == 0 && taken == STEP_CALLER)
			return walker->frame_pointers_only ? STEP_FAILED : STEP_ENDED;
		struct landmark *landmark =
			went_up(walker, taken, old_sp) ? land(walker, taken) : NULL;

		if (!landmark)
			return STEP_FAILED;
		if (walker->trace->count == walker->first + 1)
			note_call(walker);
		if (abi->fp != TAPLINE_NONE)
			compare_with_kernel(walker, taken, old_fp);
		view->walk.innermost = taken == STEP_SIGNAL;
		view->landmark = landmark;
		view->address = code_address(walker->hit, abi->arch, values[abi->pc]);
		if (!backtrace_add(walker->trace, landmark, view->address))
			return STEP_CALLER;
	}
}

/* Whether the frames walked from the `from`th on are in the chain, `shift` places earlier. */
static bool agrees_with_chain(const struct walker *walker, uint32_t from, uint32_t shift)
{
	const struct hit *hit = walker->hit;
	const struct backtrace_entry *walked = walker->trace->entries + walker->first;
	uint32_t count = walker->trace->count - walker->first;

	if (count - shift > hit->chain.length)
		return false;
	for (uint32_t i = from; i < count; i++) {
		uint64_t address = hit->chain.addresses[i - shift];

		if (code_address(walker->hit, walker->abi->arch, address) != walked[i].address &&
		    !is_trampoline(return_landmark(hit, walker->abi->arch, address)))
			return false;
	}
	return true;
}

/* The position in the kernel's chain of the first frame not yet walked; 0 if there is none. */
static uint32_t place_in_chain(const struct walker *walker)
{
	const struct backtrace_entry *walked = walker->trace->entries + walker->first;
	uint32_t count = walker->trace->count - walker->first;
	bool has_all = !walker->diverged && agrees_with_chain(walker, 1, 0);

	if (!walker->skipped_first || walker->diverged)
		return has_all ? count : 0;

	/* Newer kernels add the caller at a uprobe. Only recursion hides whether this one has. */
	enum answer *has_caller = &walked[0].landmark->chain_has_caller;
	bool lacks_one = agrees_with_chain(walker, 2, 1);

	if (has_all != lacks_one ||
	    !landmarks_share_function(walked[0].landmark, walked[1].landmark))
		*has_caller = has_all ? ANSWER_YES : ANSWER_NO;
	if (*has_caller == ANSWER_YES)
		return has_all ? count : 0;
	return lacks_one && *has_caller == ANSWER_NO ? count - 1 : 0;
}

/* Goes on by the kernel's chain where the copy of the stack ends. */
static void follow_chain(struct walker *walker)
{
	const struct hit *hit = walker->hit;
	const struct tapline_arch *arch = walker->abi->arch;
	struct landmark *landmark = walker->view.landmark;

	for (uint32_t i = place_in_chain(walker); i > 0 && i < hit->chain.length; i++) {
		const struct rules *rules = landmarks_rules(hit->landmarks, landmark);
		uint64_t address = hit->chain.addresses[i];

		if (rules && !rules->frame_pointer)
			return;
		if (is_trampoline(return_landmark(hit, arch, address)))
			address = replaced_address(walker, false);
		landmark = return_landmark(hit, arch, address);
		if (!can_return_to(hit, landmark) ||
		    !backtrace_add(walker->trace, landmark, code_address(hit, arch, address)))
			return;
	}
}

static bool is_outermost(struct landmark *landmark)
{
	if (landmark->is_outermost == ANSWER_UNKNOWN)
		landmark->is_outermost =
			landmark->has_symbol &&
					text_matches_any(outermost_functions, landmark->symbol.name)
				? ANSWER_YES
				: ANSWER_NO;
	return landmark->is_outermost == ANSWER_YES;
}

/* libc's own code, which calls main and starts threads, may have neither rules nor names. */
static bool reached_the_end(const struct walker *walker)
{
	const struct backtrace_entry *last = &walker->trace->entries[walker->trace->count - 1];

	if (is_outermost(last->landmark))
		return true;
	/* With a caller, clone is in the parent. */
	return walker->trace->count > walker->first + 1 && is_outermost(last[-1].landmark) &&
	       !strstr(last[-1].landmark->symbol.name, "clone");
}

void walk_user(const struct hit *hit, const struct user_abi *abi, bool frame_pointers_only,
               struct backtrace *trace)
{
	struct walker walker = { .hit = hit,
		                 .abi = abi,
		                 .frame_pointers_only = frame_pointers_only,
		                 .trace = trace,
		                 .first = trace->count };
	struct view *view = &walker.view;

	if (!load_registers(&walker)) {
		walk_user_chain(hit, trace);
		return;
	}
	uint64_t pc = walker.registers.values[abi->pc];

	view_open(view, hit, abi->arch, &walker.registers,
	          (struct stack_copy){ walker.registers.values[abi->sp], hit->sample->user_stack,
	                               hit->sample->user_stack_length });
	view->address = code_address(hit, abi->arch, pc);
	view->landmark = hit->is_return ? return_landmark(hit, abi->arch, pc) : NULL;
	view->walk.innermost = !view->landmark;
	if (!view->landmark)
		view->landmark = landmarks_find(hit->landmarks, &hit->scope, view->address, false);
	if (!backtrace_add(trace, view->landmark, view->address) || unwind(&walker) != STEP_FAILED)
		return;
	if (view->beyond_copy && hit->chain.length > 0)
		follow_chain(&walker);
	trace->cut |= !reached_the_end(&walker);
}

void walk_user_chain(const struct hit *hit, struct backtrace *trace)
{
	/* With no mappings there is nothing to check against, and no name that could be wrong. */
	bool can_check = hit->scope.space && hit->scope.space->count > 0;

	for (uint32_t i = 0; i < hit->chain.length; i++) {
		uint64_t address = hit->chain.addresses[i];
		bool checked = can_check && i > 0;
		struct landmark *landmark =
			checked ? return_landmark(hit, hit->kernel_arch, address)
				: landmarks_find(hit->landmarks, &hit->scope, address,
		                                 i > 0 || hit->is_return);

		if (checked && (!can_return_to(hit, landmark) || is_trampoline(landmark)))
			return;
		if (!backtrace_add(trace, landmark,
		                   checked ? code_address(hit, hit->kernel_arch, address)
		                           : address))
			return;
	}
}
