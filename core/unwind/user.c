/* SPDX-License-Identifier: MIT */
/*
 * Unwinds a program from its registers and a copy of the top of its stack. Each step tries a
 * signal's frame, DWARF's tables, the calling convention, the ABI's own tables and the frame
 * pointer, in that order. Where the copy ends, the kernel's chain of frame pointers takes over, if
 * it has agreed with the walk so far.
 */
#include <string.h>

#include "base/text.h"
#include "unwind/cursor.h"

/* Where a walk that finds no caller has not been cut. */
static const char outermost_functions[] =
	"_start|_dl_start_user|*clone|*clone3|thread_start|start_thread|__libc_start_*|main";

enum user_step { STEP_FAILED, STEP_ENDED, STEP_CALLER, STEP_SIGNAL };

struct walker {
	struct unwind_cursor cursor;
	struct tapline_registers registers;
	const struct unwind_input *input;
	const struct user_abi *abi;
	bool frame_pointers_only;
	struct backtrace *trace;
	uint32_t first; /* the position of the program's innermost frame in the trace */

	/* How the walk has gone relative to the kernel's, which follows only frame pointers. */
	bool skipped_first; /* the kernel missed the caller of a frameless innermost function */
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
	for (uint32_t i = 0; i < MIN(arch->register_count, TAPLINE_MAX_REGISTERS); i++) {
		uint32_t index = (uint32_t)tapline_register_at(arch, i)->perf_index;

		if (index < COUNT_OF(abi->of_perf_index))
			abi->of_perf_index[index] = (int8_t)i;
	}
	return abi->pc != TAPLINE_NONE && abi->sp != TAPLINE_NONE;
}

static bool load_registers(struct walker *walker)
{
	const struct tapline_sample *sample = walker->input->sample;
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
	const struct tapline_walk *walk = &walker->cursor.walk;
	struct tapline_registers *registers = &walker->registers;
	uint64_t caller = 0;

	if (abi->link != TAPLINE_NONE)
		caller = registers->values[abi->link];
	else if (!walk->read(walk, registers->values[abi->sp], abi->arch->word_size, &caller))
		return false;
	if (!walk->is_return(walk, caller))
		return false;
	registers->values[abi->pc] = caller;
	registers->values[abi->sp] +=
		abi->arch->entry_frame_offset - abi->arch->return_frame_offset;
	if (abi->link != TAPLINE_NONE)
		registers->known &= ~(UINT64_C(1) << abi->link);
	return true;
}

static bool step_over_signal(struct walker *walker)
{
	struct unwind_cursor *cursor = &walker->cursor;
	const struct tapline_arch *arch = walker->abi->arch;
	enum answer *known = &unwind_info_of(walker->input->cache, cursor->pc)->is_signal_return;

	if (!arch->step_over_signal || *known == ANSWER_NO)
		return false;
	if (arch->step_over_signal(&cursor->walk))
		return true;
	if (!cursor->beyond_copy && tapline_register_is_known(&walker->registers, walker->abi->sp))
		*known = ANSWER_NO;
	return false;
}

static enum user_step step_without_rules(struct walker *walker)
{
	struct unwind_cursor *cursor = &walker->cursor;
	const struct pc_info *pc = cursor->pc;
	const struct tapline_arch *arch = walker->abi->arch;
	bool may_use_table = cursor->walk.innermost || !walker->frame_pointers_only;

	evidence_spoil(walker->trace);
	cursor->walk.function =
		pc->has_symbol ? cursor->address - pc->address + pc->symbol.value : 0;
	if (cursor->walk.innermost && pc_starts_function(pc) && step_from_entry(walker))
		return STEP_CALLER;
	if (may_use_table && arch->step_by_table && arch->step_by_table(&cursor->walk))
		return STEP_CALLER;
	return arch->step && arch->step(&cursor->walk) ? STEP_CALLER : STEP_FAILED;
}

static bool step_by_rules(struct walker *walker, const struct cfi *rules)
{
	const struct unwind_input *input = walker->input;
	uint64_t old_sp = walker->registers.values[rules->sp];

	evidence_use_rules(walker->trace, rules);
	if (cfi_step(rules, &walker->cursor.walk)) {
		evidence_follow_rules(walker->trace, rules, old_sp, &walker->registers);
		return true;
	}
	/* Only the end of a full copy is sure to stop another hit's walk too. */
	if (!walker->cursor.beyond_copy ||
	    input->sample->user_stack_length < input->wanted_stack_size)
		evidence_spoil(walker->trace);
	return false;
}

static enum user_step step(struct walker *walker)
{
	struct unwind_cursor *cursor = &walker->cursor;
	const struct tapline_arch *arch = walker->abi->arch;
	const struct cfi *rules = cfi_at(walker->input, cursor->pc);

	cursor->beyond_copy = false;
	cursor->walk.function = 0;
	cursor->walk.in_vdso = cursor->pc->binary && cursor->pc->binary->kind == BINARY_VDSO;
	if (step_over_signal(walker)) {
		evidence_spoil(walker->trace);
		return STEP_SIGNAL;
	}
	if (!rules || rules->arch != arch)
		return step_without_rules(walker);
	if (rules->outermost)
		return STEP_ENDED;

	/* Past a function that keeps no frame pointer, the next record is not its caller's. */
	cursor->beyond_copy = false;
	if (walker->frame_pointers_only && !cursor->walk.innermost && !rules->frame_pointer &&
	    !rules->signal)
		return STEP_FAILED;
	if (step_by_rules(walker, rules))
		return rules->signal ? STEP_SIGNAL : STEP_CALLER;
	/* An earlier step by frame pointer may have lost a register that the rules need. */
	if (!cursor->beyond_copy && rules->frame_pointer && arch->step && arch->step(&cursor->walk))
		return STEP_CALLER;
	return STEP_FAILED;
}

/* Somebody's uretprobe has replaced the return address, and the real one is lost. */
static bool is_trampoline(const struct pc_info *pc)
{
	return pc && pc->binary->kind == BINARY_TRAMPOLINES;
}

/* Finds the frame that a step has led to. NULL if none can be there. */
static struct pc_info *land(struct walker *walker, enum user_step taken)
{
	const struct unwind_input *input = walker->input;
	const struct tapline_arch *arch = walker->abi->arch;
	uint64_t address = walker->registers.values[walker->abi->pc];

	if (taken == STEP_SIGNAL)
		return find_pc(input, code_address(input, arch, address), false);
	struct pc_info *pc = return_pc(input, arch, address);

	return is_trampoline(pc) ? NULL : pc;
}

/* Each step must lead up the stack. Only the innermost function can have taken none of it. */
static bool went_up(const struct walker *walker, enum user_step taken, uint64_t old_sp)
{
	uint64_t sp = walker->registers.values[walker->abi->sp];

	return taken == STEP_SIGNAL || sp > old_sp ||
	       (sp == old_sp && walker->cursor.walk.innermost);
}

static void compare_with_kernel(struct walker *walker, enum user_step taken, uint64_t old_fp)
{
	const struct cfi *rules = cfi_at(walker->input, walker->cursor.pc);
	bool same_fp = walker->registers.values[walker->abi->fp] == old_fp;

	if (walker->trace->count == walker->first + 1 && same_fp)
		walker->skipped_first = true;
	else if (taken == STEP_SIGNAL || same_fp || (rules && !rules->frame_pointer))
		walker->diverged = true;
}

/* Returns how the last step went: STEP_CALLER if the trace is full. */
static enum user_step unwind(struct walker *walker)
{
	const struct user_abi *abi = walker->abi;
	const uint64_t *values = walker->registers.values;
	struct unwind_cursor *cursor = &walker->cursor;

	for (;;) {
		uint64_t old_sp = values[abi->sp];
		uint64_t old_fp = abi->fp == TAPLINE_NONE ? 0 : values[abi->fp];
		enum user_step taken = step(walker);

		if (taken == STEP_FAILED || taken == STEP_ENDED)
			return taken;
		cursor->beyond_copy = false;
		if (values[abi->pc] == 0 && taken == STEP_CALLER)
			return walker->frame_pointers_only ? STEP_FAILED : STEP_ENDED;
		struct pc_info *pc = went_up(walker, taken, old_sp) ? land(walker, taken) : NULL;

		if (!pc)
			return STEP_FAILED;
		if (abi->fp != TAPLINE_NONE)
			compare_with_kernel(walker, taken, old_fp);
		cursor->walk.innermost = taken == STEP_SIGNAL;
		cursor->pc = pc;
		cursor->address = code_address(walker->input, abi->arch, values[abi->pc]);
		if (!backtrace_add(walker->trace, pc, cursor->address))
			return STEP_CALLER;
	}
}

/* Whether the frames walked from the `from`th on are in the chain, `shift` places earlier. */
static bool agrees_with_chain(const struct walker *walker, uint32_t from, uint32_t shift)
{
	const struct unwind_input *input = walker->input;
	const struct backtrace_entry *walked = walker->trace->entries + walker->first;
	uint32_t count = walker->trace->count - walker->first;

	if (count - shift > input->chain.length)
		return false;
	for (uint32_t i = from; i < count; i++) {
		uint64_t address = input->chain.addresses[i - shift];

		if (code_address(walker->input, walker->abi->arch, address) != walked[i].address &&
		    !is_trampoline(return_pc(input, walker->abi->arch, address)))
			return false;
	}
	return true;
}

/* The position in the kernel's chain of the first frame not yet walked; 0 if there is none. */
static uint32_t position_in_chain(const struct walker *walker)
{
	const struct backtrace_entry *walked = walker->trace->entries + walker->first;
	uint32_t count = walker->trace->count - walker->first;
	bool has_all = !walker->diverged && agrees_with_chain(walker, 1, 0);

	if (!walker->skipped_first || walker->diverged)
		return has_all ? count : 0;

	/* Newer kernels add the caller at a uprobe. Only recursion hides whether this one has. */
	enum answer *has_caller =
		&unwind_info_of(walker->input->cache, walked[0].pc)->chain_has_caller;
	bool lacks_one = agrees_with_chain(walker, 2, 1);

	if (has_all != lacks_one || !pcs_share_function(walked[0].pc, walked[1].pc))
		*has_caller = has_all ? ANSWER_YES : ANSWER_NO;
	if (*has_caller == ANSWER_YES)
		return has_all ? count : 0;
	return lacks_one && *has_caller == ANSWER_NO ? count - 1 : 0;
}

/* The kernel has found it in the word after a saved frame pointer. */
static void note_frame(struct walker *walker, bool is_first, uint64_t return_address)
{
	int fp = walker->abi->fp;

	if (fp == TAPLINE_NONE || !tapline_register_is_known(&walker->registers, (uint32_t)fp)) {
		evidence_spoil(walker->trace);
	} else if (is_first) {
		evidence_use_register(walker->trace, fp);
		evidence_add(walker->trace, TAPLINE_CHECK_USER_WORD,
		             walker->registers.values[fp] + sizeof(uint64_t), return_address);
	} else {
		evidence_add(walker->trace, TAPLINE_CHECK_NEXT_FRAME, 0, return_address);
	}
}

/* Goes on by the kernel's chain where the copy of the stack ends. */
static void follow_chain(struct walker *walker)
{
	const struct unwind_input *input = walker->input;
	const struct tapline_arch *arch = walker->abi->arch;
	struct pc_info *pc = walker->cursor.pc;
	uint32_t first = position_in_chain(walker);

	for (uint32_t i = first; i > 0; i++) {
		const struct cfi *rules = cfi_at(input, pc);

		if (rules && !rules->frame_pointer)
			return;
		if (i >= input->chain.length)
			break;
		uint64_t address = input->chain.addresses[i];

		note_frame(walker, i == first, address);
		pc = return_pc(input, arch, address);
		if (!can_return_to(input, pc) || is_trampoline(pc) ||
		    !backtrace_add(walker->trace, pc, code_address(input, arch, address)))
			return;
	}
	/* Another hit's chain may go on. */
	evidence_spoil(walker->trace);
}

static bool is_outermost(const struct walker *walker, struct pc_info *pc)
{
	enum answer *answer = &unwind_info_of(walker->input->cache, pc)->is_outermost;

	if (*answer == ANSWER_UNKNOWN)
		*answer = pc->has_symbol && text_matches_any(outermost_functions, pc->symbol.name)
		                  ? ANSWER_YES
		                  : ANSWER_NO;
	return *answer == ANSWER_YES;
}

/* libc's own code, which calls main and starts threads, may have neither rules nor names. */
static bool reached_the_end(const struct walker *walker)
{
	const struct backtrace_entry *last = &walker->trace->entries[walker->trace->count - 1];

	if (is_outermost(walker, last->pc))
		return true;
	/* With a caller, clone is in the parent. */
	return walker->trace->count > walker->first + 1 && is_outermost(walker, last[-1].pc) &&
	       !strstr(last[-1].pc->symbol.name, "clone");
}

void walk_user(const struct unwind_input *input, const struct user_abi *abi,
               bool frame_pointers_only, struct backtrace *trace)
{
	struct walker walker = { .input = input,
		                 .abi = abi,
		                 .frame_pointers_only = frame_pointers_only,
		                 .trace = trace,
		                 .first = trace->count };
	struct unwind_cursor *cursor = &walker.cursor;

	if (!load_registers(&walker)) {
		walk_user_chain(input, trace);
		return;
	}
	uint64_t start = walker.registers.values[abi->pc];

	if (abi->arch->word_size != sizeof(uint64_t))
		evidence_spoil(trace);
	evidence_begin_program(trace, &walker.registers);
	evidence_use_register(trace, abi->pc);
	evidence_use_register(trace, abi->sp);
	cursor_open(cursor, input, abi->arch, &walker.registers,
	            (struct stack_copy){ walker.registers.values[abi->sp],
	                                 input->sample->user_stack,
	                                 input->sample->user_stack_length });
	cursor->address = code_address(input, abi->arch, start);
	cursor->pc = input->is_return ? return_pc(input, abi->arch, start) : NULL;
	cursor->walk.innermost = !cursor->pc;
	if (!cursor->pc)
		cursor->pc = find_pc(input, cursor->address, false);
	if (!backtrace_add(trace, cursor->pc, cursor->address) || unwind(&walker) != STEP_FAILED)
		return;
	if (cursor->beyond_copy && input->chain.length > 0)
		follow_chain(&walker);
	trace->cut |= !reached_the_end(&walker);
}

void walk_user_chain(const struct unwind_input *input, struct backtrace *trace)
{
	/* With no mappings there is nothing to check against, and no name that could be wrong. */
	bool can_check = input->where.space && input->where.space->count > 0;

	evidence_spoil(trace);
	for (uint32_t i = 0; i < input->chain.length; i++) {
		uint64_t address = input->chain.addresses[i];
		bool checked = can_check && i > 0;
		struct pc_info *pc = checked ? return_pc(input, input->kernel_arch, address)
		                             : find_pc(input, address, i > 0 || input->is_return);

		if (checked && (!can_return_to(input, pc) || is_trampoline(pc)))
			return;
		if (!backtrace_add(trace, pc,
		                   checked ? code_address(input, input->kernel_arch, address)
		                           : address))
			return;
	}
}
