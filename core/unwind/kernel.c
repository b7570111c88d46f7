/* SPDX-License-Identifier: MIT */
/*
 * The kernel walks its own stack, as if every function in it were in the middle of a call. That is
 * untrue of the probed function, of one that was interrupted, and of one whose return address a
 * return probe has replaced. What the chain is then worth differs by architecture, and the
 * descriptor's flags tell. This mends it from the link register, from a copy of the stack, from the
 * code, or from what was seen when the function was entered; and otherwise cuts it.
 */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "plan/prologue.h"
#include "unwind/kernel-copy.h"
#include "unwind/skipped.h"

/* When there are more, all are forgotten, which at worst cuts some stacks. */
#define MAX_KERNEL_CALLS 16384

/* The callers that a function had when a thread last entered it. */
struct kernel_call {
	uint32_t caller_count; /* 0 if they are not known for sure */
	bool cut;
	uint64_t addresses[];
};

void kernel_calls_release(struct map *calls)
{
	MAP_EACH (entry, calls)
		free(entry->value);
	map_release(calls);
}

/* Every CPU has an idle task, and they share the id 0. */
static uint64_t thread_of(const struct unwind_input *input)
{
	const struct tapline_record *record = &input->sample->record;

	return record->tid ? (uint32_t)record->tid : ~(uint64_t)(uint32_t)record->cpu;
}

static const char *function_name(const struct pc_info *pc)
{
	return pc->frames[pc->frame_count - 1].function ?: "";
}

enum function_role role_of(const struct unwind_input *input, struct pc_info *pc)
{
	struct unwind_info *info = unwind_info_of(input->cache, pc);
	const char *entries = input->kernel_arch ? input->kernel_arch->exception_entries : NULL;
	const char *name = function_name(pc);

	if (info->role != ROLE_UNKNOWN)
		return info->role;
	if (text_matches_any("*kretprobe_trampoline|arch_rethook_trampoline|return_to_handler",
	                     name))
		return info->role = ROLE_TRAMPOLINE;
	if (entries && text_matches_any(entries, name))
		return info->role = ROLE_EXCEPTION;
	return info->role = text_starts_with(name, "load_elf_binary") ? ROLE_LOADER : ROLE_PLAIN;
}

static bool kernel_has(const struct unwind_input *input, enum tapline_arch_flag flag)
{
	return input->kernel_arch && (input->kernel_arch->flags & flag);
}

static bool frame_is_complete(const struct unwind_input *input, struct pc_info *pc)
{
	enum answer *answer = &unwind_info_of(input->cache, pc)->frame_is_complete;

	if (*answer == ANSWER_UNKNOWN)
		*answer = !pc->has_symbol ||
		                          prologue_is_complete(pc->object, &pc->symbol, pc->address)
		                  ? ANSWER_YES
		                  : ANSWER_NO;
	return *answer == ANSWER_YES;
}

/* The caller that the link register names, or NULL if it has been put to other use. */
static struct pc_info *linked_caller(const struct unwind_input *input, struct pc_info *first,
                                     uint64_t link)
{
	if (!link)
		return NULL;
	/* At an entry it is the caller even where no mapping is known, as in a module's init. */
	if (!space_find(input->where.space, link))
		return pc_starts_function(first) ? named_pc(input, link, true) : NULL;
	struct pc_info *caller = named_pc(input, link, true);
	const struct cfi *rules = cfi_at(input, first);

	if (!caller->after_call || role_of(input, caller) == ROLE_TRAMPOLINE)
		return NULL;
	if (pc_starts_function(first) || (rules && rules->registers[0].kind == RULE_REGISTER))
		return caller;
	/* After a call of its own, it points into the function itself. */
	return first->has_symbol && !pcs_share_function(first, caller) ? caller : NULL;
}

/* Returns false if the rest of the chain is junk. */
static bool mend_start(const struct unwind_input *input, struct pc_info *first,
                       struct backtrace *trace)
{
	uint64_t link = code_address(input, input->kernel_arch, input->sample->link_register);
	bool junk = false, lacks_caller = false;

	if (kernel_has(input, TAPLINE_ARCH_NO_CHAIN_IN_PROLOGUE)) {
		/* At the start it is right for some functions only, as the link register shows. */
		if (pc_starts_function(first))
			junk = link && (input->chain.length < 2 ||
			                code_address(input, input->kernel_arch,
			                             input->chain.addresses[1]) != link);
		else
			junk = !frame_is_complete(input, first);
		lacks_caller = junk;
	} else if (kernel_has(input, TAPLINE_ARCH_CHAIN_NEEDS_LINK)) {
		const struct cfi *rules = cfi_at(input, first);

		/*
		 * In recursion the chain may repeat the link register, and still lack the caller.
		 */
		lacks_caller =
			pc_starts_function(first) || (rules && !rules->frame_pointer) ||
			input->chain.length < 2 ||
			code_address(input, input->kernel_arch, input->chain.addresses[1]) != link;
		/* A return probe has replaced the caller, and no frame record has it yet. */
		junk = link && !(rules && rules->frame_pointer) &&
		       space_find(input->where.space, link) &&
		       role_of(input, named_pc(input, link, true)) == ROLE_TRAMPOLINE;
	}
	struct pc_info *caller = lacks_caller ? linked_caller(input, first, link) : NULL;

	if (caller)
		backtrace_add(trace, caller, link);
	return !junk;
}

/* Adds the callers that the last frame's function had when it was entered. */
static void add_earlier_callers(const struct unwind_input *input, struct backtrace *trace)
{
	const struct kernel_call *call = NULL;

	evidence_spoil(trace);
	/* At the entry itself, what is remembered is the call before. */
	if (input->kernel_calls && trace->count > (input->awaits_return ? 1 : 0)) {
		const struct backtrace_entry *last = &trace->entries[trace->count - 1];

		if (last->pc->has_symbol)
			call = map_get(input->kernel_calls, thread_of(input),
			               last->address - last->pc->address +
			                       last->pc->symbol.address);
	}
	trace->cut = !call || call->caller_count == 0 || call->cut;
	for (uint32_t i = 0; call && i < call->caller_count; i++) {
		bool interrupted =
			role_of(input, trace->entries[trace->count - 1].pc) == ROLE_EXCEPTION;

		backtrace_add(trace, named_pc(input, call->addresses[i], !interrupted),
		              call->addresses[i]);
	}
}

static void remember_callers(const struct unwind_input *input, const struct backtrace *trace)
{
	const struct backtrace_entry *entries = trace->entries;
	uint32_t count = trace->count - 1;

	/* Nothing would tell when the inner of two calls has ended. */
	for (uint32_t i = 1; i < trace->count; i++)
		if (pcs_share_function(entries[0].pc, entries[i].pc))
			count = 0;
	if (input->kernel_calls->count == MAX_KERNEL_CALLS)
		kernel_calls_release(input->kernel_calls);
	struct kernel_call *call =
		heap_resize(map_get(input->kernel_calls, thread_of(input), entries[0].address), 1,
	                    sizeof(*call) + count * sizeof(uint64_t));

	*call = (struct kernel_call){ count, trace->cut };
	map_put(input->kernel_calls, thread_of(input), entries[0].address, call);
	for (uint32_t i = 0; i < count; i++)
		call->addresses[i] = entries[i + 1].address;
}

/* Adds the first address. Returns the position in the chain to go on from. */
static uint32_t start_at_tracepoint(const struct unwind_input *input, struct backtrace *trace)
{
	const uint64_t *addresses = input->chain.addresses;
	uint64_t address = code_address(input, input->kernel_arch, addresses[0]);
	/* Some kernels give the handler's return address, and then its frame gives it again. */
	bool repeats = input->chain.length > 1 && addresses[1] == addresses[0];
	struct pc_info *pc = named_pc(input, address, repeats);

	backtrace_add(trace, pc, address);
	/* Only a chain that a probe has lent starts elsewhere than at the sample's address. */
	if (kernel_has(input, TAPLINE_ARCH_NO_TRACEPOINT_CHAIN) && !pc_starts_function(pc))
		trace->cut |= address == input->sample->address || !frame_is_complete(input, pc);
	return 1 + repeats;
}

/*
 * A breakpoint's trap reports the address after it, and the kernel unwinds from there. After a push
 * or a pop of one byte, that is by the rules of a frame that does not exist yet.
 */
static bool was_unwound_from_elsewhere(const struct unwind_input *input, struct pc_info *probed,
                                       uint64_t reported)
{
	const struct cfi *own = cfi_at(input, probed);

	if (!own)
		return false;
	const struct cfi *used = cfi_at(input, find_pc(input, reported, false));

	return !used || used->frame.base != own->frame.base ||
	       used->frame.offset != own->frame.offset;
}

static uint32_t start_at_probe(const struct unwind_input *input, struct backtrace *trace)
{
	uint64_t reported = code_address(input, input->kernel_arch, input->chain.addresses[0]);
	uint32_t advance = input->kernel_arch ? input->kernel_arch->breakpoint_advance : 0;
	uint64_t address =
		reported == input->sample->address + advance ? input->sample->address : reported;
	struct pc_info *pc = named_pc(input, address, false);

	if (kernel_has(input, TAPLINE_ARCH_CHAIN_NEEDS_LINK))
		evidence_add(trace, TAPLINE_CHECK_REGISTER,
		             (uint64_t)tapline_register_with_role(input->kernel_arch,
		                                                  TAPLINE_REGISTER_LINK),
		             input->sample->link_register);
	if (!backtrace_add(trace, pc, address))
		return 1;
	if (!mend_start(input, pc, trace) || input->chain.length == 1 ||
	    (address != reported && !pc_starts_function(pc) &&
	     was_unwound_from_elsewhere(input, pc, reported)))
		trace->cut = true;
	return 1;
}

/* The kernel unwinds an interrupted function as if it were in a call, with its frame set up. */
static void mend_interrupted(const struct unwind_input *input, uint32_t position,
                             struct backtrace *trace)
{
	const struct backtrace_entry *stopped = &trace->entries[trace->count - 1];
	const struct cfi *rules = cfi_at(input, stopped->pc);
	struct backtrace_entry skipped;

	if (kernel_has(input, TAPLINE_ARCH_NO_CHAIN_IN_PROLOGUE)) {
		trace->cut |= rules && !frame_is_complete(input, stopped->pc);
		return;
	}
	if (!kernel_has(input, TAPLINE_ARCH_CHAIN_NEEDS_LINK) || !stopped->pc->has_symbol ||
	    (rules && rules->frame_pointer) || position + 1 == input->chain.length)
		return;
	if (!skipped_caller(input, stopped, input->chain.addresses[position + 1], &skipped))
		trace->cut = rules != NULL;
	else if (skipped.pc)
		backtrace_add(trace, skipped.pc, skipped.address);
}

/* Adds the chain from a position on. False if it went on with the callers seen at an entry. */
static bool follow_chain(const struct unwind_input *input, uint32_t from, struct backtrace *trace)
{
	bool interrupted = false;

	for (uint32_t i = from; i < input->chain.length && !trace->cut; i++) {
		uint64_t address =
			code_address(input, input->kernel_arch, input->chain.addresses[i]);
		struct pc_info *pc = named_pc(input,
		                              return_address_with_mode(input, input->kernel_arch,
		                                                       input->chain.addresses[i]),
		                              !interrupted);

		evidence_use_chain(trace, i + 2);
		if (role_of(input, pc) == ROLE_LOADER)
			evidence_spoil(trace);
		if (role_of(input, pc) == ROLE_TRAMPOLINE &&
		    (kernel_has(input, TAPLINE_ARCH_PARTIAL_RETURN_REGISTERS) ||
		     i + 1 == input->chain.length ||
		     strcmp(function_name(pc), OLD_TRAMPOLINE) == 0)) {
			add_earlier_callers(input, trace);
			return false;
		}
		if (address && role_of(input, pc) != ROLE_TRAMPOLINE &&
		    backtrace_add(trace, pc, address) && interrupted && !input->chain.is_exact)
			mend_interrupted(input, i, trace);
		trace->in_loader |= role_of(input, pc) == ROLE_LOADER;
		interrupted = role_of(input, pc) == ROLE_EXCEPTION;
	}
	return true;
}

static void follow_copy(const struct unwind_input *input, struct backtrace *trace)
{
	uint64_t addresses[KERNEL_COPY_MOST_FRAMES];
	struct unwind_input own = *input;
	bool is_whole;

	own.chain =
		(struct chain){ addresses, kernel_copy_unwind(input, addresses, &is_whole), true };
	backtrace_add(trace, named_pc(input, addresses[0], false), addresses[0]);
	if (follow_chain(&own, 1, trace) && !is_whole)
		trace->cut = true;
}

void walk_kernel(const struct unwind_input *input, struct backtrace *trace)
{
	/* Later hits go by the callers that each such entry has had. */
	if (input->awaits_return || input->sample->kernel_stack)
		evidence_spoil(trace);
	if (trace->count > 0 || input->is_return)
		follow_chain(input, 0, trace);
	else if (input->sample->kernel_stack && input->kernel_arch)
		follow_copy(input, trace);
	else
		follow_chain(input,
		             input->is_probe ? start_at_probe(input, trace)
		                             : start_at_tracepoint(input, trace),
		             trace);
	if (input->awaits_return && input->kernel_calls && trace->count > 0)
		remember_callers(input, trace);
}
