/* SPDX-License-Identifier: MIT */
/* The kernel walks its own stack. This mends what it gets wrong around probes. */
#include <string.h>

#include "plan/prologue.h"
#include "stream/stacks/kernel-copy.h"
#include "stream/stacks/skipped.h"

static struct landmark *named_landmark(const struct hit *hit, uint64_t address, bool returned_to)
{
	return landmarks_find_named(hit->landmarks, &hit->scope, address, returned_to);
}

static bool kernel_has(const struct hit *hit, enum tapline_arch_flag flag)
{
	return hit->kernel_arch && (hit->kernel_arch->flags & flag);
}

static bool frame_is_complete(struct landmark *landmark)
{
	if (landmark->frame_is_complete == ANSWER_UNKNOWN)
		landmark->frame_is_complete =
			!landmark->has_symbol ||
					prologue_is_complete(landmark->object, &landmark->symbol,
		                                             landmark->address)
				? ANSWER_YES
				: ANSWER_NO;
	return landmark->frame_is_complete == ANSWER_YES;
}

/* The caller that the link register names, or NULL if it has been put to other use. */
static struct landmark *linked_caller(const struct hit *hit, struct landmark *first, uint64_t link)
{
	if (!link)
		return NULL;
	/* At an entry it is the caller even where no mapping is known, as in a module's init. */
	if (!space_find(hit->scope.space, link))
		return landmark_starts_function(first) ? named_landmark(hit, link, true) : NULL;
	struct landmark *caller = named_landmark(hit, link, true);
	const struct rules *rules = landmarks_rules(hit->landmarks, first);

	if (!caller->after_call || caller->role == LANDMARK_TRAMPOLINE)
		return NULL;
	if (landmark_starts_function(first) || (rules && rules->registers[0].kind == RULE_REGISTER))
		return caller;
	/* After a call of its own, it points into the function itself. */
	return first->has_symbol && !landmarks_share_function(first, caller) ? caller : NULL;
}

/* Returns false if the rest of the chain is junk. */
static bool mend_start(const struct hit *hit, struct landmark *first, struct backtrace *trace)
{
	uint64_t link = code_address(hit, hit->kernel_arch, hit->sample->link_register);
	bool junk = false, lacks_caller = false;

	if (kernel_has(hit, TAPLINE_ARCH_NO_CHAIN_IN_PROLOGUE)) {
		/* At the start it is right for some functions only, as the link register shows. */
		if (landmark_starts_function(first))
			junk = link && (hit->chain.length < 2 ||
			                code_address(hit, hit->kernel_arch,
			                             hit->chain.addresses[1]) != link);
		else
			junk = !frame_is_complete(first);
		lacks_caller = junk;
	} else if (kernel_has(hit, TAPLINE_ARCH_CHAIN_NEEDS_LINK)) {
		const struct rules *rules = landmarks_rules(hit->landmarks, first);

		/*
		 * In recursion the chain may repeat the link register, and still lack the caller.
		 */
		lacks_caller = landmark_starts_function(first) ||
		               (rules && !rules->frame_pointer) || hit->chain.length < 2 ||
		               code_address(hit, hit->kernel_arch, hit->chain.addresses[1]) != link;
		/* A return probe has replaced the caller, and no frame record has it yet. */
		junk = link && !(rules && rules->frame_pointer) &&
		       space_find(hit->scope.space, link) &&
		       named_landmark(hit, link, true)->role == LANDMARK_TRAMPOLINE;
	}
	struct landmark *caller = lacks_caller ? linked_caller(hit, first, link) : NULL;

	if (caller)
		backtrace_add(trace, caller, link);
	return !junk;
}

/* Adds the callers that the last frame's function had when it was entered. */
static void add_earlier_callers(const struct hit *hit, struct backtrace *trace)
{
	/* At the entry itself, what is remembered is the call before. */
	bool can_know = hit->callers && trace->count > (hit->awaits_return ? 1 : 0);
	const struct kernel_call *call =
		can_know ? callers_in_kernel(hit->callers,
	                                     function_of(&trace->entries[trace->count - 1]))
			 : NULL;

	trace->cut = !call || call->caller_count == 0 || call->cut;
	for (uint32_t i = 0; call && i < call->caller_count; i++) {
		bool interrupted =
			trace->entries[trace->count - 1].landmark->role == LANDMARK_EXCEPTION;

		backtrace_add(trace, named_landmark(hit, call->addresses[i], !interrupted),
		              call->addresses[i]);
	}
}

static void remember_callers(const struct hit *hit, const struct backtrace *trace)
{
	const struct backtrace_entry *entries = trace->entries;
	uint32_t count = trace->count - 1;

	/* Nothing would tell when the inner of two calls has ended. */
	for (uint32_t i = 1; i < trace->count; i++)
		if (landmarks_share_function(entries[0].landmark, entries[i].landmark))
			count = 0;
	struct kernel_call *call = callers_begin_in_kernel(hit->callers, entries[0].address, count);

	call->cut = trace->cut;
	for (uint32_t i = 0; i < count; i++)
		call->addresses[i] = entries[i + 1].address;
}

/* Adds the first address. Returns the position in the chain to go on from. */
static uint32_t start_at_tracepoint(const struct hit *hit, struct backtrace *trace)
{
	const uint64_t *addresses = hit->chain.addresses;
	uint64_t address = code_address(hit, hit->kernel_arch, addresses[0]);
	/* Some kernels give the handler's return address, and then its frame gives it again. */
	bool repeats = hit->chain.length > 1 && addresses[1] == addresses[0];
	struct landmark *landmark = named_landmark(hit, address, repeats);

	backtrace_add(trace, landmark, address);
	/* Only a chain that a probe has lent starts elsewhere than at the sample's address. */
	if (kernel_has(hit, TAPLINE_ARCH_NO_TRACEPOINT_CHAIN) &&
	    !landmark_starts_function(landmark))
		trace->cut |= address == hit->sample->address || !frame_is_complete(landmark);
	return 1 + repeats;
}

/*
 * A breakpoint's trap reports the address after it, and the kernel unwinds from there. After a push
 * or a pop of one byte, that is by the rules of a frame that does not exist yet.
 */
static bool was_unwound_from_elsewhere(const struct hit *hit, struct landmark *probed,
                                       uint64_t reported)
{
	const struct rules *own = landmarks_rules(hit->landmarks, probed);

	if (!own)
		return false;
	const struct rules *used = landmarks_rules(
		hit->landmarks, landmarks_find(hit->landmarks, &hit->scope, reported, false));

	return !used || used->frame.base != own->frame.base ||
	       used->frame.offset != own->frame.offset;
}

static uint32_t start_at_probe(const struct hit *hit, struct backtrace *trace)
{
	uint64_t reported = code_address(hit, hit->kernel_arch, hit->chain.addresses[0]);
	uint64_t address = reported - (reported == hit->sample->address + 1);
	struct landmark *landmark = named_landmark(hit, address, false);

	if (!backtrace_add(trace, landmark, address))
		return 1;
	if (!mend_start(hit, landmark, trace) || hit->chain.length == 1 ||
	    (address != reported && !landmark_starts_function(landmark) &&
	     was_unwound_from_elsewhere(hit, landmark, reported)))
		trace->cut = true;
	return 1;
}

/* The kernel unwinds an interrupted function as if it were in a call, with its frame set up. */
static void mend_interrupted(const struct hit *hit, uint32_t position, struct backtrace *trace)
{
	const struct backtrace_entry *stopped = &trace->entries[trace->count - 1];
	const struct rules *rules = landmarks_rules(hit->landmarks, stopped->landmark);
	struct backtrace_entry skipped;

	if (kernel_has(hit, TAPLINE_ARCH_NO_CHAIN_IN_PROLOGUE)) {
		trace->cut |= rules && !frame_is_complete(stopped->landmark);
		return;
	}
	if (!kernel_has(hit, TAPLINE_ARCH_CHAIN_NEEDS_LINK) || !stopped->landmark->has_symbol ||
	    (rules && rules->frame_pointer) || position + 1 == hit->chain.length)
		return;
	if (!skipped_caller(hit, stopped, hit->chain.addresses[position + 1], &skipped))
		trace->cut = rules != NULL;
	else if (skipped.landmark)
		backtrace_add(trace, skipped.landmark, skipped.address);
}

/*
 * Adds the chain from a position on. Returns false if it went on with the callers of an earlier
 * hit.
 */
static bool follow_chain(const struct hit *hit, uint32_t from, struct backtrace *trace)
{
	bool interrupted = false;

	for (uint32_t i = from; i < hit->chain.length && !trace->cut; i++) {
		uint64_t address = code_address(hit, hit->kernel_arch, hit->chain.addresses[i]);
		struct landmark *landmark = named_landmark(
			hit,
			return_address_with_mode(hit, hit->kernel_arch, hit->chain.addresses[i]),
			!interrupted);

		if (landmark->role == LANDMARK_TRAMPOLINE &&
		    (kernel_has(hit, TAPLINE_ARCH_PARTIAL_RETURN_REGISTERS) ||
		     i + 1 == hit->chain.length ||
		     strcmp(landmark->frames[landmark->frame_count - 1].function, OLD_TRAMPOLINE) ==
		             0)) {
			add_earlier_callers(hit, trace);
			return false;
		}
		if (address && landmark->role != LANDMARK_TRAMPOLINE &&
		    backtrace_add(trace, landmark, address) && interrupted && !hit->chain.is_exact)
			mend_interrupted(hit, i, trace);
		trace->in_loader |= landmark->role == LANDMARK_LOADER;
		interrupted = landmark->role == LANDMARK_EXCEPTION;
	}
	return true;
}

static void follow_copy(const struct hit *hit, struct backtrace *trace)
{
	uint64_t addresses[KERNEL_COPY_MOST_FRAMES];
	struct hit own = *hit;
	bool is_whole;

	own.chain =
		(struct chain){ addresses, kernel_copy_unwind(hit, addresses, &is_whole), true };
	backtrace_add(trace, named_landmark(hit, addresses[0], false), addresses[0]);
	if (follow_chain(&own, 1, trace) && !is_whole)
		trace->cut = true;
}

void walk_kernel(const struct hit *hit, struct backtrace *trace)
{
	if (trace->count > 0 || hit->is_return)
		follow_chain(hit, 0, trace);
	else if (hit->sample->kernel_stack && hit->kernel_arch)
		follow_copy(hit, trace);
	else
		follow_chain(hit,
		             hit->is_probe ? start_at_probe(hit, trace)
		                           : start_at_tracepoint(hit, trace),
		             trace);
	if (hit->awaits_return && hit->callers && trace->count > 0)
		remember_callers(hit, trace);
}
