/* SPDX-License-Identifier: MIT */
#include "stream/stacks.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "host/registry.h"
#include "stream/stacks/backtrace.h"
#include "stream/stacks/gaps.h"
#include "stream/stacks/survey.h"
#include "stream/stacks/tail-calls.h"

#define DEFAULT_DEPTH 255
/* Only 32-bit kernels need their idle tasks' calls remembered. */
#define MOST_CPUS 64
/* No record tells of modules, so their list is read again this often while they are in stacks. */
#define MODULES_INTERVAL_NS 100000000

struct stacks {
	struct stacks_options options;
	const struct tapline_request *request; /* NULL in a replay */
	struct map return_sites;               /* by object and address */
	struct tapline_sink own_sink, quiet_sink;
	struct tasks tasks;
	struct gaps gaps;
	struct binaries binaries;
	uint64_t losses;
	struct callers idle_callers[MOST_CPUS];
	bool knows_all_tasks; /* otherwise, those outside our namespace have the id 0 too */

	bool arches_found;
	const struct tapline_arch *kernel_arch;
	struct user_abi abis[2];
	size_t abi_count;

	bool kernel_surveyed;
	uint64_t modules_digest, modules_time;

	char comm[16];
	struct backtrace trace;
	struct tapline_stack stack;
	const struct tapline_frame **frames;
	uint64_t *addresses;
	uint32_t frame_capacity;
	struct landmarks landmarks;
};

static void note(struct stacks *stacks, const struct tapline_record *record);

static bool note_own(const struct tapline_sink *sink, const struct tapline_record *record)
{
	struct stacks *stacks = CONTAINER_OF(sink, struct stacks, own_sink);
	const struct tapline_sink *discoveries = stacks->options.discoveries;

	note(stacks, record);
	return !discoveries || discoveries->deliver(discoveries, record);
}

struct stacks *stacks_create(const struct stacks_options *options)
{
	struct stacks *stacks = heap_alloc(1, sizeof(*stacks));

	stacks->options = *options;
	stacks->own_sink = (struct tapline_sink){ sizeof(stacks->own_sink), note_own };
	stacks->gaps = (struct gaps){ .tasks = &stacks->tasks, .sink = &stacks->own_sink };
	stacks->binaries.options = &stacks->options;
	stacks->binaries.tasks = &stacks->tasks;
	stacks->landmarks.binaries = &stacks->binaries;
	stacks->trace.capacity = options->depth ? options->depth : DEFAULT_DEPTH;
	stacks->trace.entries = heap_alloc(stacks->trace.capacity, sizeof(struct backtrace_entry));
	return stacks;
}

void stacks_destroy(struct stacks *stacks)
{
	if (!stacks)
		return;
	landmarks_release(&stacks->landmarks);
	binaries_release(&stacks->binaries);
	gaps_release(&stacks->gaps);
	tasks_release(&stacks->tasks);
	map_release(&stacks->return_sites);
	for (size_t cpu = 0; cpu < MOST_CPUS; cpu++)
		callers_release(&stacks->idle_callers[cpu]);
	free(stacks->trace.entries);
	free(stacks->frames);
	free(stacks->addresses);
	free(stacks);
}

static bool enters_kernel(const struct tapline_request *request)
{
	for (uint32_t i = 0; i < request->site_count; i++)
		if (request->sites[i]->place->object->kind != TAPLINE_OBJECT_PROGRAM)
			return true;
	return request->tracepoint_count > 0;
}

static bool note_quietly(const struct tapline_sink *sink, const struct tapline_record *record)
{
	stacks_note(CONTAINER_OF(sink, struct stacks, quiet_sink), record);
	return true;
}

/*
 * Nearly every stack ends in libc, and unpacking its debuginfo takes longer than a tight loop needs
 * to fill a ring. The traced program's libc is most likely ours.
 */
void stacks_prepare(struct stacks *stacks, const struct tapline_request *request)
{
	bool probes_program = false;

	for (uint32_t i = 0; i < request->site_count; i++)
		probes_program |= request->sites[i]->place->object->kind == TAPLINE_OBJECT_PROGRAM;
	if (!probes_program || request->stack_mode != TAPLINE_STACK_DWARF)
		return;
	stacks->quiet_sink = (struct tapline_sink){ sizeof(stacks->quiet_sink), note_quietly };
	survey_process(getpid(), true, &stacks->quiet_sink);
	stacks_frame_at(stacks, TAPLINE_CONTEXT_USER, getpid(), (uintptr_t)getpid);
}

static void survey_kernel_and_modules(struct stacks *stacks, const struct tapline_sink *sink)
{
	stacks->kernel_surveyed = true;
	survey_kernel(stacks->options.target, sink);
	stacks->modules_digest = survey_modules(0, sink);
}

void stacks_survey(struct stacks *stacks, const struct tapline_request *request, bool mappings,
                   const struct tapline_sink *sink)
{
	stacks->request = request;
	stacks->gaps.has_mappings = mappings;
	stacks->knows_all_tasks = survey_sees_all_tasks();
	for (uint32_t i = 0; i < request->site_count; i++) {
		const struct tapline_site *site = request->sites[i];

		if (site->flags & TAPLINE_SITE_RETURN)
			map_put(&stacks->return_sites, (uintptr_t)site->place->object,
			        site->place->address, (void *)site);
	}
	if (mappings && enters_kernel(request))
		survey_kernel_and_modules(stacks, sink);
	if (request->scope == TAPLINE_SCOPE_ALL)
		survey_process(TAPLINE_NONE, mappings, sink);
	/* A command's mappings all come after its exec. */
	for (uint32_t i = 0; i < request->pid_count; i++)
		survey_process(request->pids[i],
		               mappings && request->scope != TAPLINE_SCOPE_COMMAND, sink);
}

static void note_mapping(struct stacks *stacks, const struct tapline_mapping *mapping)
{
	const struct tapline_record *record = &mapping->record;
	bool in_kernel = record->context == TAPLINE_CONTEXT_KERNEL;
	struct region region = { .start = mapping->start,
		                 .end = mapping->start + LESSER(mapping->length, ~mapping->start),
		                 .file_offset = mapping->file_offset };

	if (region.end == region.start || record->context > TAPLINE_CONTEXT_USER)
		return;
	region.binary = binaries_note(&stacks->binaries, mapping);
	/* The kernel gives these an offset that is their address. */
	if (region.binary->kind != BINARY_FILE)
		region.file_offset = 0;
	tasks_map(&stacks->tasks,
	          in_kernel ? &stacks->tasks.kernel
	                    : &tasks_meet(&stacks->tasks, record->pid, record->tid)->process->space,
	          &region);
}

static void note(struct stacks *stacks, const struct tapline_record *record)
{
	switch (record->kind) {
	case TAPLINE_RECORD_MAPPING:
		note_mapping(stacks, (const struct tapline_mapping *)record);
		break;
	case TAPLINE_RECORD_COMM:
		tasks_note_comm(&stacks->tasks, (const struct tapline_comm *)record);
		break;
	case TAPLINE_RECORD_FORK:
		tasks_note_fork(&stacks->tasks, (const struct tapline_fork *)record);
		break;
	case TAPLINE_RECORD_EXIT:
		tasks_note_exit(&stacks->tasks, record);
		break;
	case TAPLINE_RECORD_LOST:
		stacks->losses++;
		break;
	default:
		break;
	}
}

void stacks_note(struct stacks *stacks, const struct tapline_record *record)
{
	const struct tapline_lost *lost = (const struct tapline_lost *)record;

	gaps_advance(&stacks->gaps, record);
	if (record->kind == TAPLINE_RECORD_LOST && lost->of_tasks && stacks->request)
		gaps_begin(&stacks->gaps, lost->until, stacks->request->scope != TAPLINE_SCOPE_ALL);
	note(stacks, record);
}

const char *stacks_comm(struct stacks *stacks, const struct tapline_record *record)
{
	struct thread *thread = tasks_thread(&stacks->tasks, record->tid);

	if (thread && thread->comm[0])
		return thread->comm;
	if (record->tid == 0)
		return "swapper";
	if (stacks->options.live && record->tid > 0) {
		thread = tasks_meet(&stacks->tasks, record->pid, record->tid);
		if (!survey_comm(record->tid, thread->comm, sizeof(thread->comm)))
			snprintf(thread->comm, sizeof(thread->comm), ":%" PRId32, record->tid);
		return thread->comm;
	}
	snprintf(stacks->comm, sizeof(stacks->comm), ":%" PRId32, record->tid);
	return stacks->comm;
}

static void add_abi(struct stacks *stacks, const struct tapline_arch *arch)
{
	stacks->abi_count += arch && user_abi_prepare(&stacks->abis[stacks->abi_count], arch);
}

static void find_arches(struct stacks *stacks)
{
	const struct target_options *target = target_options(stacks->options.target);
	const char *machine = stacks->options.system->machine_name;
	struct tapline_error error;

	stacks->arches_found = true;
	if (!machine)
		return;
	stacks->kernel_arch = registry_arch_of_machine(target->registry, machine, &error);
	if (!stacks->kernel_arch) {
		report_warning(target->reporter, "programs' stacks cannot be unwound: %s",
		               error.message);
		return;
	}
	add_abi(stacks, stacks->kernel_arch);
	if (stacks->kernel_arch->compat_machine_name)
		add_abi(stacks,
		        registry_arch_of_machine(target->registry,
		                                 stacks->kernel_arch->compat_machine_name, &error));
}

/* Makes sure that the kernel's mappings are up to date, as far as these addresses go. */
static void refresh_kernel(struct stacks *stacks, const struct chain *chain, uint64_t time)
{
	if (!stacks->options.live)
		return;
	if (!stacks->kernel_surveyed)
		survey_kernel_and_modules(stacks, &stacks->own_sink);
	for (uint32_t i = 0; i < chain->length; i++) {
		const struct region *region =
			space_find(&stacks->tasks.kernel, chain->addresses[i]);

		if ((!region || region->binary->kind != BINARY_KERNEL) &&
		    time - stacks->modules_time >= MODULES_INTERVAL_NS) {
			stacks->modules_time = time;
			stacks->modules_digest =
				survey_modules(stacks->modules_digest, &stacks->own_sink);
		}
	}
}

static struct scope scope_of(struct stacks *stacks, enum tapline_context context, int32_t pid)
{
	struct scope scope = { .context = context };

	if (context == TAPLINE_CONTEXT_KERNEL)
		scope.space = &stacks->tasks.kernel;
	if (context == TAPLINE_CONTEXT_USER)
		scope.process = tasks_process(&stacks->tasks, pid);
	if (scope.process)
		scope.space = &scope.process->space;
	return scope;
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

/* A thread's calls, unless a lost hit may have left one of them out of date. */
static struct callers *callers_of(struct stacks *stacks, const struct tapline_record *record)
{
	struct thread *thread = tasks_thread(&stacks->tasks, record->tid);
	struct callers *callers = thread ? &thread->callers : NULL;

	/* Every CPU has an idle task, and they share the id 0. */
	if (record->tid == 0)
		callers = stacks->knows_all_tasks && (uint32_t)record->cpu < MOST_CPUS
		                  ? &stacks->idle_callers[record->cpu]
		                  : NULL;
	if (callers && callers->losses_seen != stacks->losses) {
		callers_release(callers);
		callers->losses_seen = stacks->losses;
	}
	return callers;
}

static struct hit hit_of(struct stacks *stacks, const struct tapline_sample *sample)
{
	const struct tapline_request *request = stacks->request;
	struct hit hit = { .sample = sample,
		           .kernel_arch = stacks->kernel_arch,
		           .landmarks = &stacks->landmarks,
		           .callers = callers_of(stacks, &sample->record),
		           .is_probe = !sample->type ||
		                       sample->type->kind != TAPLINE_EVENT_TRACEPOINT };

	if (sample->type) {
		hit.is_return = sample->type->kind == TAPLINE_EVENT_RETURN;
	} else if (request && sample->site < request->site_count) {
		const struct tapline_site *site = request->sites[sample->site];

		hit.is_return = site->flags & TAPLINE_SITE_RETURN;
		hit.awaits_return = !hit.is_return &&
		                    map_get(&stacks->return_sites, (uintptr_t)site->place->object,
		                            site->place->address);
	}
	return hit;
}

static void walk_program(struct stacks *stacks, struct hit *hit)
{
	const struct tapline_sample *sample = hit->sample;
	bool frame_pointers_only = stacks->options.live
	                                   ? stacks->options.mode == TAPLINE_STACK_FRAME_POINTERS
	                                   : hit->chain.length > 1;

	for (size_t i = 0; sample->user_register_mask && i < stacks->abi_count; i++) {
		if (stacks->abis[i].arch->word_size == sample->user_word_size) {
			walk_user(hit, &stacks->abis[i], frame_pointers_only, &stacks->trace);
			return;
		}
	}
	walk_user_chain(hit, &stacks->trace);
}

/* Until an exec is done, the registers are the old program's and the mappings the new one's. */
static bool is_between_programs(struct stacks *stacks, const struct tapline_record *record)
{
	struct thread *thread = tasks_thread(&stacks->tasks, record->tid);

	if (thread && !stacks->trace.in_loader)
		thread->has_execed = false;
	return thread && thread->has_execed;
}

static void walk_part(struct stacks *stacks, struct hit *hit, enum tapline_context context)
{
	hit->scope = scope_of(stacks, context, hit->sample->record.pid);
	if (context == TAPLINE_CONTEXT_USER && is_between_programs(stacks, &hit->sample->record)) {
		stacks->trace.cut = true;
	} else if (context == TAPLINE_CONTEXT_USER) {
		walk_program(stacks, hit);
	} else if (context == TAPLINE_CONTEXT_KERNEL) {
		refresh_kernel(stacks, &hit->chain, hit->sample->record.time);
		walk_kernel(hit, &stacks->trace);
	} else {
		for (uint32_t i = 0; i < hit->chain.length; i++)
			backtrace_add(&stacks->trace,
			              landmarks_find(hit->landmarks, &hit->scope,
			                             hit->chain.addresses[i], false),
			              hit->chain.addresses[i]);
	}
	hit->is_probe = hit->is_return = hit->awaits_return = false;
}

/* Walks each run of addresses between the chain's markers, and then the program. */
static void walk_parts(struct stacks *stacks, const struct tapline_sample *sample)
{
	enum tapline_context context = sample->record.context;
	struct hit hit = hit_of(stacks, sample);
	bool unwound = false;

	for (uint32_t start = 0, end;
	     start < sample->chain_length && !stacks->trace.cut && !unwound; start = end + 1) {
		for (end = start; end < sample->chain_length; end++)
			if (sample->chain[end] >= TAPLINE_CHAIN_FIRST_MARKER)
				break;
		hit.chain = (struct chain){ sample->chain + start, .length = end - start };
		if (end > start) {
			walk_part(stacks, &hit, context);
			unwound = context == TAPLINE_CONTEXT_USER && sample->user_register_mask;
		}
		if (end < sample->chain_length)
			context = context_after(sample->chain[end], context);
	}
	/* An unwound program tells by itself whether it is whole. */
	stacks->trace.cut |= sample->chain_cut && !unwound;
	if (!unwound && !stacks->trace.cut && sample->user_register_mask) {
		hit.chain = (struct chain){ 0 };
		walk_part(stacks, &hit, TAPLINE_CONTEXT_USER);
	}
}

static void add_frames(struct stacks *stacks, const struct backtrace_entry *entry)
{
	struct landmark *landmark = entry->landmark;
	uint32_t count = stacks->stack.frame_count;

	if (!landmark->frames)
		landmarks_name(&stacks->landmarks, landmark);
	if (count + landmark->frame_count > stacks->frame_capacity) {
		stacks->frame_capacity = 2 * (count + landmark->frame_count);
		stacks->frames =
			heap_resize(stacks->frames, stacks->frame_capacity, sizeof(void *));
		stacks->addresses =
			heap_resize(stacks->addresses, stacks->frame_capacity, sizeof(uint64_t));
	}
	for (uint32_t i = 0; i < landmark->frame_count; i++) {
		stacks->frames[count + i] = &landmark->frames[i];
		stacks->addresses[count + i] = entry->address;
	}
	stacks->stack.frame_count += landmark->frame_count;
}

static void add_tail_calls(struct stacks *stacks, const struct backtrace_entry *caller,
                           const struct backtrace_entry *callee)
{
	const struct tail_calls *calls =
		tail_calls_between(&stacks->landmarks, caller->landmark, callee->landmark);

	for (uint32_t i = 0; i < calls->count; i++) {
		struct landmark *jump = &calls->jumps[i];
		const struct backtrace_entry *near =
			jump->object == caller->landmark->object ? caller : callee;

		add_frames(stacks,
		           &(struct backtrace_entry){
				   jump, near->address - near->landmark->address + jump->address });
	}
}

const struct tapline_stack *stacks_walk(struct stacks *stacks, const struct tapline_sample *sample)
{
	struct backtrace *trace = &stacks->trace;

	if (sample->stack || (sample->chain_length == 0 && !sample->user_register_mask))
		return sample->stack;
	if (!stacks->arches_found)
		find_arches(stacks);
	trace->count = 0;
	trace->cut = trace->in_loader = false;
	walk_parts(stacks, sample);

	stacks->stack = (struct tapline_stack){ .size = sizeof(stacks->stack), .cut = trace->cut };
	for (uint32_t i = 0; i < trace->count; i++) {
		const struct backtrace_entry *entry = &trace->entries[i];

		/*
		 * A bare chain may skip callers, so what lies between its frames is anyone's guess.
		 */
		if (i > 0 && entry[-1].landmark->context == TAPLINE_CONTEXT_USER &&
		    sample->user_register_mask)
			add_tail_calls(stacks, entry, entry - 1);
		add_frames(stacks, entry);
	}
	stacks->stack.frames = stacks->frames;
	stacks->stack.addresses = stacks->addresses;
	return &stacks->stack;
}

const struct tapline_frame *stacks_frame_at(struct stacks *stacks, enum tapline_context context,
                                            int32_t pid, uint64_t address)
{
	if (context == TAPLINE_CONTEXT_KERNEL)
		refresh_kernel(stacks, &(struct chain){ 0 }, 0);

	struct scope scope = scope_of(stacks, context, pid);
	struct landmark *landmark =
		landmarks_find_named(&stacks->landmarks, &scope, address, false);

	return &landmark->frames[landmark->frame_count - 1];
}
