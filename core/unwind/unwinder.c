/* SPDX-License-Identifier: MIT */
/*
 * A sample has the kernel's chain of addresses, in runs that markers part by context, and perhaps
 * the program's registers and the top of its stack. Each run goes to the walker of its context
 * (kernel.c, user.c), which adds checked addresses to one backtrace and cuts it at the first doubt.
 * The addresses are then named, and the frames of inlined calls and tail calls put among them.
 */
#include "unwind/unwinder.h"

#include <stdlib.h>

#include "host/registry.h"
#include "unwind/backtrace.h"
#include "unwind/tail-calls.h"

#define DEFAULT_DEPTH 255

struct unwinder {
	struct symbolizer *symbolizer;
	enum tapline_stack_mode mode;
	struct map return_sites; /* by object and address */
	uint32_t sites_seen;
	struct map kernel_calls, tail_calls;
	uint64_t losses_seen;

	bool arches_found;
	const struct tapline_arch *kernel_arch;
	struct user_abi abis[2];
	size_t abi_count;

	struct backtrace trace;
	struct tapline_stack stack;
	const struct tapline_frame **frames;
	uint64_t *addresses;
	uint32_t frame_capacity;
};

struct unwinder *unwinder_create(struct symbolizer *symbolizer, enum tapline_stack_mode mode,
                                 uint32_t depth)
{
	struct unwinder *unwinder = heap_alloc(1, sizeof(*unwinder));

	unwinder->symbolizer = symbolizer;
	unwinder->mode = mode;
	unwinder->trace.capacity = depth ? depth : DEFAULT_DEPTH;
	unwinder->trace.entries =
		heap_alloc(unwinder->trace.capacity, sizeof(struct backtrace_entry));
	return unwinder;
}

void unwinder_destroy(struct unwinder *unwinder)
{
	if (!unwinder)
		return;
	map_release(&unwinder->return_sites);
	map_release(&unwinder->tail_calls);
	kernel_calls_release(&unwinder->kernel_calls);
	free(unwinder->trace.entries);
	free(unwinder->frames);
	free(unwinder->addresses);
	free(unwinder);
}

struct symbolizer *unwinder_symbolizer(const struct unwinder *unwinder)
{
	return unwinder->symbolizer;
}

void unwinder_keep_evidence(struct unwinder *unwinder, struct stack_evidence *evidence)
{
	unwinder->trace.evidence = evidence;
}

static void add_abi(struct unwinder *unwinder, const struct tapline_arch *arch)
{
	unwinder->abi_count += arch && user_abi_prepare(&unwinder->abis[unwinder->abi_count], arch);
}

static void find_arches(struct unwinder *unwinder)
{
	const struct target_options *target = target_options(unwinder->symbolizer->options.target);
	const char *machine = unwinder->symbolizer->options.system->machine_name;
	struct tapline_error error;

	unwinder->arches_found = true;
	if (!machine)
		return;
	unwinder->kernel_arch = registry_arch_of_machine(target->registry, machine, &error);
	if (!unwinder->kernel_arch) {
		report_warning(target->reporter, "programs' stacks cannot be unwound: %s",
		               error.message);
		return;
	}
	add_abi(unwinder, unwinder->kernel_arch);
	if (unwinder->kernel_arch->compat_machine_name)
		add_abi(unwinder, registry_arch_of_machine(
					  target->registry,
					  unwinder->kernel_arch->compat_machine_name, &error));
}

/* An unknown marker leaves the context as it is. */
static enum tapline_context context_after(uint64_t marker, enum tapline_context context)
{
	switch (marker) {
	case TAPLINE_CHAIN_HYPERVISOR:
		return TAPLINE_CONTEXT_HYPERVISOR;
	case TAPLINE_CHAIN_KERNEL:
		return TAPLINE_CONTEXT_KERNEL;
	case TAPLINE_CHAIN_USER:
		return TAPLINE_CONTEXT_USER;
	case TAPLINE_CHAIN_GUEST:
		return TAPLINE_CONTEXT_GUEST;
	case TAPLINE_CHAIN_GUEST_KERNEL:
		return TAPLINE_CONTEXT_GUEST_KERNEL;
	case TAPLINE_CHAIN_GUEST_USER:
		return TAPLINE_CONTEXT_GUEST_USER;
	default:
		return context;
	}
}

static bool awaits_return(struct unwinder *unwinder, const struct tapline_site *site)
{
	const struct tapline_request *request = unwinder->symbolizer->request;

	for (; unwinder->sites_seen < request->site_count; unwinder->sites_seen++) {
		const struct tapline_site *other = request->sites[unwinder->sites_seen];

		if (other->flags & TAPLINE_SITE_RETURN)
			map_first_sight(&unwinder->return_sites, (uintptr_t)other->place->object,
			                other->place->address);
	}
	return map_get(&unwinder->return_sites, (uintptr_t)site->place->object,
	               site->place->address);
}

static struct unwind_input input_of(struct unwinder *unwinder, const struct tapline_sample *sample)
{
	struct symbolizer *symbolizer = unwinder->symbolizer;
	const struct tapline_request *request = symbolizer->request;
	struct unwind_input input = { .sample = sample,
		                      .kernel_arch = unwinder->kernel_arch,
		                      .cache = &symbolizer->cache,
		                      .wanted_stack_size = request ? request->user_stack_size : 0,
		                      .is_probe = !sample->type ||
		                                  sample->type->kind != TAPLINE_EVENT_TRACEPOINT };

	/* A lost hit may have left a call out of date. */
	if (unwinder->losses_seen != symbolizer->losses)
		kernel_calls_release(&unwinder->kernel_calls);
	unwinder->losses_seen = symbolizer->losses;
	if (sample->record.tid != 0 || symbolizer->knows_all_tasks)
		input.kernel_calls = &unwinder->kernel_calls;
	if (sample->type) {
		input.is_return = sample->type->kind == TAPLINE_EVENT_RETURN;
	} else if (request && sample->site < request->site_count) {
		input.is_return = request->sites[sample->site]->flags & TAPLINE_SITE_RETURN;
		input.awaits_return =
			!input.is_return && awaits_return(unwinder, request->sites[sample->site]);
	}
	return input;
}

static void walk_program(struct unwinder *unwinder, struct unwind_input *input)
{
	const struct tapline_sample *sample = input->sample;
	bool frame_pointers_only = unwinder->symbolizer->options.live
	                                   ? unwinder->mode == TAPLINE_STACK_FRAME_POINTERS
	                                   : input->chain.length > 1;

	for (size_t i = 0; sample->user_register_mask && i < unwinder->abi_count; i++) {
		if (unwinder->abis[i].arch->word_size == sample->user_word_size) {
			walk_user(input, &unwinder->abis[i], frame_pointers_only, &unwinder->trace);
			return;
		}
	}
	walk_user_chain(input, &unwinder->trace);
}

/* Until an exec is done, the registers are the old program's and the mappings the new one's. */
static bool is_between_programs(struct unwinder *unwinder, const struct tapline_record *record)
{
	struct thread *thread = tasks_thread(&unwinder->symbolizer->tasks, record->tid);

	if (thread && !unwinder->trace.in_loader)
		thread->has_execed = false;
	return thread && thread->has_execed;
}

static void walk_part(struct unwinder *unwinder, struct unwind_input *input,
                      enum tapline_context context)
{
	input->where = symbolizer_context(unwinder->symbolizer, context, input->sample->record.pid);
	if (context == TAPLINE_CONTEXT_USER &&
	    is_between_programs(unwinder, &input->sample->record)) {
		unwinder->trace.cut = true;
		evidence_spoil(&unwinder->trace);
	} else if (context == TAPLINE_CONTEXT_USER) {
		walk_program(unwinder, input);
	} else if (context == TAPLINE_CONTEXT_KERNEL) {
		symbolizer_refresh_kernel(unwinder->symbolizer, input->chain.addresses,
		                          input->chain.length, input->sample->record.time);
		walk_kernel(input, &unwinder->trace);
	} else {
		evidence_spoil(&unwinder->trace);
		for (uint32_t i = 0; i < input->chain.length; i++)
			backtrace_add(&unwinder->trace,
			              find_pc(input, input->chain.addresses[i], false),
			              input->chain.addresses[i]);
	}
	input->is_probe = input->is_return = input->awaits_return = false;
}

/* Walks each run of addresses between the chain's markers, and then the program. */
static void walk_parts(struct unwinder *unwinder, const struct tapline_sample *sample)
{
	enum tapline_context context = sample->record.context;
	struct unwind_input input = input_of(unwinder, sample);
	bool unwound = false;

	for (uint32_t start = 0, end;
	     start < sample->chain_length && !unwinder->trace.cut && !unwound; start = end + 1) {
		for (end = start; end < sample->chain_length; end++)
			if (sample->chain[end] >= TAPLINE_CHAIN_FIRST_MARKER)
				break;
		input.chain = (struct chain){ sample->chain + start, .length = end - start };
		if (end > start) {
			walk_part(unwinder, &input, context);
			unwound = context == TAPLINE_CONTEXT_USER && sample->user_register_mask;
		}
		if (end < sample->chain_length)
			context = context_after(sample->chain[end], context);
	}
	/* An unwound program tells by itself whether it is whole. */
	unwinder->trace.cut |= sample->chain_cut && !unwound;
	if (!unwound && !unwinder->trace.cut && sample->user_register_mask) {
		input.chain = (struct chain){ 0 };
		walk_part(unwinder, &input, TAPLINE_CONTEXT_USER);
	}
}

static void add_frames(struct unwinder *unwinder, const struct backtrace_entry *entry)
{
	struct pc_info *pc = entry->pc;
	uint32_t count = unwinder->stack.frame_count;

	if (!pc->frames)
		pc_cache_name(&unwinder->symbolizer->cache, pc);
	if (count + pc->frame_count > unwinder->frame_capacity) {
		unwinder->frame_capacity = 2 * (count + pc->frame_count);
		unwinder->frames =
			heap_resize(unwinder->frames, unwinder->frame_capacity, sizeof(void *));
		unwinder->addresses = heap_resize(unwinder->addresses, unwinder->frame_capacity,
		                                  sizeof(uint64_t));
	}
	for (uint32_t i = 0; i < pc->frame_count; i++) {
		unwinder->frames[count + i] = &pc->frames[i];
		unwinder->addresses[count + i] = entry->address;
	}
	unwinder->stack.frame_count += pc->frame_count;
}

static void add_tail_calls(struct unwinder *unwinder, const struct backtrace_entry *caller,
                           const struct backtrace_entry *callee)
{
	const struct tail_calls *calls = tail_calls_between(
		&unwinder->symbolizer->cache, &unwinder->tail_calls, caller->pc, callee->pc);

	for (uint32_t i = 0; i < calls->count; i++) {
		struct pc_info *jump = &calls->jumps[i];
		const struct backtrace_entry *near =
			jump->object == caller->pc->object ? caller : callee;

		add_frames(unwinder,
		           &(struct backtrace_entry){ jump, near->address - near->pc->address +
		                                                    jump->address });
	}
}

const struct tapline_stack *unwinder_walk(struct unwinder *unwinder,
                                          const struct tapline_sample *sample)
{
	struct backtrace *trace = &unwinder->trace;

	if (trace->evidence)
		trace->evidence->is_enough = false;
	if (sample->stack || (sample->chain_length == 0 && !sample->user_register_mask))
		return sample->stack;
	if (!unwinder->arches_found)
		find_arches(unwinder);
	trace->count = 0;
	trace->cut = trace->in_loader = false;
	if (trace->evidence) {
		trace->evidence->is_enough = true;
		trace->evidence->count = 0;
	}
	walk_parts(unwinder, sample);
	evidence_finish(trace, &unwinder->symbolizer->cache);

	unwinder->stack =
		(struct tapline_stack){ .size = sizeof(unwinder->stack), .cut = trace->cut };
	for (uint32_t i = 0; i < trace->count; i++) {
		const struct backtrace_entry *entry = &trace->entries[i];

		/*
		 * A bare chain may skip callers, so what lies between its frames is anyone's guess.
		 */
		if (i > 0 && entry[-1].pc->context == TAPLINE_CONTEXT_USER &&
		    sample->user_register_mask)
			add_tail_calls(unwinder, entry, entry - 1);
		add_frames(unwinder, entry);
	}
	unwinder->stack.frames = unwinder->frames;
	unwinder->stack.addresses = unwinder->addresses;
	return &unwinder->stack;
}
