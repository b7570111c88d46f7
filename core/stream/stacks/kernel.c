/* SPDX-License-Identifier: MIT */
/* The kernel walks its own stack. This mends what it gets wrong around probes. */
#include <stdlib.h>

#include "stream/stacks/backtrace.h"

/* Without debuginfo: prologues, with what compilers schedule among them, are shorter than this. */
#define LONGEST_PROLOGUE 64

static struct spot *named_spot(const struct hit *hit, uint64_t address, bool returned_to)
{
	struct spot *spot = spots_find(hit->spots, &hit->scope, address, returned_to);

	if (!spot->frames)
		spots_name(hit->spots, spot);
	return spot;
}

static int64_t largest_frame(const struct spot *spot, const struct rules *own)
{
	uint64_t end = spot->symbol.address + spot->symbol.size;
	struct arena scratch = { 0 };
	int64_t largest = 0;

	for (uint64_t at = spot->symbol.address; at < end;) {
		Dwarf_Frame *frame = object_frame_at(spot->object, at);
		Dwarf_Addr next = end;

		if (!frame)
			break;
		const struct rules *rules = rules_compile(&scratch, own->arch, frame);

		dwarf_frame_info(frame, NULL, &next, NULL);
		free(frame);
		if (rules && rules->frame.kind == RULE_REGISTER)
			largest = GREATER(largest,
			                  rules->frame_pointer && rules->frame.base != rules->sp
			                          ? INT64_MAX
			                          : rules->frame.offset);
		at = GREATER(next, at + 1);
	}
	arena_release(&scratch);
	return largest;
}

/* Whether the prologue has ended and no epilogue has begun. */
static bool frame_is_complete(const struct hit *hit, struct spot *spot)
{
	if (spot->frame_is_complete == ANSWER_UNKNOWN) {
		const struct rules *rules = spots_rules(hit->spots, spot);
		bool complete = !spot->has_symbol ||
		                spot->address - spot->symbol.address >= LONGEST_PROLOGUE;

		if (rules && spot->has_symbol)
			complete = rules->frame.base != rules->sp ||
			           rules->frame.offset == largest_frame(spot, rules);
		spot->frame_is_complete = complete ? ANSWER_YES : ANSWER_NO;
	}
	return spot->frame_is_complete == ANSWER_YES;
}

/* The caller that the link register names, or NULL if it has been put to other use. */
static struct spot *linked_caller(const struct hit *hit, struct spot *first, uint64_t link)
{
	if (!link || !space_find(hit->scope.space, link))
		return NULL;
	struct spot *caller = named_spot(hit, link, true);
	const struct rules *rules = spots_rules(hit->spots, first);

	if (!caller->after_call || caller->is_trampoline)
		return NULL;
	if (spot_starts_function(first) || (rules && rules->registers[0].kind == RULE_REGISTER))
		return caller;
	/* After a call of its own, it points into the function itself. */
	return first->has_symbol && !spots_share_function(first, caller) ? caller : NULL;
}

/* Returns false if the rest of the chain is junk. */
static bool mend_start(const struct hit *hit, struct spot *first, struct backtrace *trace)
{
	uint32_t flags = hit->kernel_arch ? hit->kernel_arch->flags : 0;
	uint64_t link = code_address(hit->kernel_arch, hit->sample->link_register);
	bool junk = false, lacks_caller = false;

	if (flags & TAPLINE_ARCH_NO_CHAIN_IN_PROLOGUE) {
		lacks_caller = junk =
			!spot_starts_function(first) && !frame_is_complete(hit, first);
	} else if (flags & TAPLINE_ARCH_CHAIN_NEEDS_LINK) {
		const struct rules *rules = spots_rules(hit->spots, first);

		/* In recursion the chain may repeat the link register, and still lack the caller.
		 */
		lacks_caller = spot_starts_function(first) || (rules && !rules->frame_pointer) ||
		               hit->chain.length < 2 ||
		               code_address(hit->kernel_arch, hit->chain.addresses[1]) != link;
	}
	struct spot *caller = lacks_caller ? linked_caller(hit, first, link) : NULL;

	if (caller)
		backtrace_add(trace, caller, link);
	return !junk;
}

/* Adds the callers that the last frame's function had when it was entered. */
static void add_earlier_callers(const struct hit *hit, struct backtrace *trace)
{
	/* At the entry itself, what is remembered is the call before. */
	bool can_know = hit->calls && trace->count > (hit->awaits_return ? 1 : 0);
	const struct kernel_call *call =
		can_know ? calls_in_kernel(hit->calls,
	                                   function_of(&trace->entries[trace->count - 1]))
			 : NULL;

	trace->cut = !call || call->caller_count == 0;
	for (uint32_t i = 0; call && i < call->caller_count; i++)
		backtrace_add(trace, named_spot(hit, call->callers[i], true), call->callers[i]);
}

static void remember_callers(const struct hit *hit, const struct backtrace *trace)
{
	const struct backtrace_entry *entries = trace->entries;
	uint32_t count = trace->cut ? 0 : trace->count - 1;

	/* Nothing would tell when the inner of two calls has ended. */
	for (uint32_t i = 1; i < trace->count; i++)
		if (spots_share_function(entries[0].spot, entries[i].spot))
			count = 0;
	struct kernel_call *call = calls_begin_in_kernel(hit->calls, entries[0].address, count);

	for (uint32_t i = 0; i < count; i++)
		call->callers[i] = entries[i + 1].address;
}

void walk_kernel(const struct hit *hit, struct backtrace *trace)
{
	bool trampolines_end_chains =
		hit->kernel_arch && hit->kernel_arch->flags & TAPLINE_ARCH_PARTIAL_RETURN_REGISTERS;

	for (uint32_t i = 0; i < hit->chain.length && !trace->cut; i++) {
		uint64_t address = code_address(hit->kernel_arch, hit->chain.addresses[i]);
		bool at_probe = i == 0 && hit->is_probe && !hit->is_return;

		/* A breakpoint's trap reports the address after it. */
		if (at_probe && address == hit->sample->address + 1)
			address--;
		if (address == 0)
			continue;
		struct spot *spot = named_spot(hit, address, i > 0 || hit->is_return);

		if (spot->is_trampoline && (trampolines_end_chains || i + 1 == hit->chain.length)) {
			add_earlier_callers(hit, trace);
			break;
		}
		if (!spot->is_trampoline && backtrace_add(trace, spot, address) && at_probe &&
		    !mend_start(hit, spot, trace))
			trace->cut = true;
	}
	if (trampolines_end_chains && hit->awaits_return && hit->calls && trace->count > 0)
		remember_callers(hit, trace);
}
