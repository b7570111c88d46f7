/* SPDX-License-Identifier: MIT */
#include "symbolize/symbolizer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "symbolize/synthesize.h"

/* No record tells of modules, so their list is read again this often while they are in stacks. */
#define MODULES_INTERVAL_NS 100000000

static void note(struct symbolizer *symbolizer, const struct tapline_record *record);

static bool note_own(const struct tapline_sink *sink, const struct tapline_record *record)
{
	struct symbolizer *symbolizer = CONTAINER_OF(sink, struct symbolizer, own_sink);
	const struct tapline_sink *discoveries = symbolizer->options.discoveries;

	note(symbolizer, record);
	return !discoveries || discoveries->deliver(discoveries, record);
}

struct symbolizer *symbolizer_create(const struct symbolizer_options *options)
{
	struct symbolizer *symbolizer = heap_alloc(1, sizeof(*symbolizer));

	symbolizer->options = *options;
	symbolizer->traced = target_system(options->target);
	symbolizer->own_sink = (struct tapline_sink){ sizeof(symbolizer->own_sink), note_own };
	symbolizer->gaps = (struct gaps){ .system = symbolizer->traced,
		                          .tasks = &symbolizer->tasks,
		                          .sink = &symbolizer->own_sink };
	symbolizer->binaries.options = &symbolizer->options;
	symbolizer->binaries.tasks = &symbolizer->tasks;
	symbolizer->cache.binaries = &symbolizer->binaries;
	return symbolizer;
}

void symbolizer_destroy(struct symbolizer *symbolizer)
{
	if (!symbolizer)
		return;
	pc_cache_release(&symbolizer->cache);
	binaries_release(&symbolizer->binaries);
	map_release(&symbolizer->filled_locations);
	gaps_release(&symbolizer->gaps);
	tasks_release(&symbolizer->tasks);
	free(symbolizer);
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
	symbolizer_note(CONTAINER_OF(sink, struct symbolizer, quiet_sink), record);
	return true;
}

/*
 * Nearly every stack ends in libc, and unpacking its debuginfo takes longer than a tight loop needs
 * to fill a ring. The traced program's libc is most likely ours.
 */
void symbolizer_prepare(struct symbolizer *symbolizer, const struct tapline_request *request)
{
	bool probes_program = false;

	for (uint32_t i = 0; i < request->site_count; i++)
		probes_program |= request->sites[i]->place->object->kind == TAPLINE_OBJECT_PROGRAM;
	if (!probes_program || request->stack_mode != TAPLINE_STACK_DWARF ||
	    symbolizer->traced->is_remote)
		return;
	symbolizer->quiet_sink =
		(struct tapline_sink){ sizeof(symbolizer->quiet_sink), note_quietly };
	symbolizer->traced->describe_process(symbolizer->traced, getpid(), true,
	                                     &symbolizer->quiet_sink);
	symbolizer_frame_at(symbolizer, TAPLINE_CONTEXT_USER, getpid(), (uintptr_t)getpid);
}

static void synthesize_kernel_and_modules(struct symbolizer *symbolizer,
                                          const struct tapline_sink *sink)
{
	symbolizer->knows_kernel = true;
	synthesize_kernel(symbolizer->options.target, sink);
	symbolizer->modules_digest = synthesize_modules(symbolizer->options.target, 0, sink);
}

void symbolizer_synthesize(struct symbolizer *symbolizer, const struct tapline_request *request,
                           bool mappings, const struct tapline_sink *sink)
{
	symbolizer->request = request;
	symbolizer->gaps.has_mappings = mappings;
	/* Only in the first pid namespace is the second process the kernel's kthreadd. */
	symbolizer->knows_all_tasks =
		strcmp(symbolizer->traced->name_thread(symbolizer->traced, 2).text, "kthreadd") ==
		0;
	if (mappings && enters_kernel(request))
		synthesize_kernel_and_modules(symbolizer, sink);
	if (request->scope == TAPLINE_SCOPE_ALL)
		symbolizer->traced->describe_process(symbolizer->traced, TAPLINE_NONE, mappings,
		                                     sink);
	/* A command's mappings all come after its exec. */
	for (uint32_t i = 0; i < request->pid_count; i++)
		symbolizer->traced->describe_process(
			symbolizer->traced, request->pids[i],
			mappings && request->scope != TAPLINE_SCOPE_COMMAND, sink);
}

static void note_mapping(struct symbolizer *symbolizer, const struct tapline_mapping *mapping)
{
	const struct tapline_record *record = &mapping->record;
	bool in_kernel = record->context == TAPLINE_CONTEXT_KERNEL;
	struct region region = { .start = mapping->start,
		                 .end = mapping->start + MIN(mapping->length, ~mapping->start),
		                 .file_offset = mapping->file_offset };

	if (region.end == region.start || record->context > TAPLINE_CONTEXT_USER)
		return;
	region.binary = binaries_note(&symbolizer->binaries, mapping);
	/* The kernel gives these an offset that is their address. */
	if (region.binary->kind != BINARY_FILE)
		region.file_offset = 0;
	tasks_map(
		&symbolizer->tasks,
		in_kernel
			? &symbolizer->tasks.kernel
			: &tasks_meet(&symbolizer->tasks, record->pid, record->tid)->process->space,
		&region);
}

static void note(struct symbolizer *symbolizer, const struct tapline_record *record)
{
	switch (record->kind) {
	case TAPLINE_RECORD_MAPPING:
		note_mapping(symbolizer, (const struct tapline_mapping *)record);
		break;
	case TAPLINE_RECORD_COMM:
		tasks_note_comm(&symbolizer->tasks, (const struct tapline_comm *)record);
		break;
	case TAPLINE_RECORD_FORK:
		tasks_note_fork(&symbolizer->tasks, (const struct tapline_fork *)record);
		break;
	case TAPLINE_RECORD_EXIT:
		tasks_note_exit(&symbolizer->tasks, record);
		break;
	case TAPLINE_RECORD_LOST:
		symbolizer->losses++;
		break;
	default:
		break;
	}
}

void symbolizer_note(struct symbolizer *symbolizer, const struct tapline_record *record)
{
	const struct tapline_lost *lost = (const struct tapline_lost *)record;

	gaps_advance(&symbolizer->gaps, record);
	if (record->kind == TAPLINE_RECORD_LOST && lost->of_tasks && symbolizer->request)
		gaps_begin(&symbolizer->gaps, lost->until,
		           symbolizer->request->scope != TAPLINE_SCOPE_ALL);
	note(symbolizer, record);
}

const char *symbolizer_comm(struct symbolizer *symbolizer, const struct tapline_record *record)
{
	struct thread *thread = tasks_thread(&symbolizer->tasks, record->tid);

	if (thread && thread->comm[0])
		return thread->comm;
	if (record->tid == 0)
		return "swapper";
	if (symbolizer->options.live && record->tid > 0) {
		thread = tasks_meet(&symbolizer->tasks, record->pid, record->tid);
		snprintf(thread->comm, sizeof(thread->comm), "%.*s", (int)sizeof(thread->comm) - 1,
		         symbolizer->traced->name_thread(symbolizer->traced, record->tid).text);
		if (!thread->comm[0])
			snprintf(thread->comm, sizeof(thread->comm), ":%" PRId32, record->tid);
		return thread->comm;
	}
	snprintf(symbolizer->comm, sizeof(symbolizer->comm), ":%" PRId32, record->tid);
	return symbolizer->comm;
}

void symbolizer_refresh_kernel(struct symbolizer *symbolizer, const uint64_t *addresses,
                               uint32_t count, uint64_t time)
{
	if (!symbolizer->options.live)
		return;
	if (!symbolizer->knows_kernel)
		synthesize_kernel_and_modules(symbolizer, &symbolizer->own_sink);
	for (uint32_t i = 0; i < count; i++) {
		const struct region *region = space_find(&symbolizer->tasks.kernel, addresses[i]);

		if ((!region || region->binary->kind != BINARY_KERNEL) &&
		    time - symbolizer->modules_time >= MODULES_INTERVAL_NS) {
			symbolizer->modules_time = time;
			symbolizer->modules_digest = synthesize_modules(symbolizer->options.target,
			                                                symbolizer->modules_digest,
			                                                &symbolizer->own_sink);
		}
	}
}

struct address_context symbolizer_context(struct symbolizer *symbolizer,
                                          enum tapline_context context, int32_t pid)
{
	struct address_context where = { .context = context };

	if (context == TAPLINE_CONTEXT_KERNEL)
		where.space = &symbolizer->tasks.kernel;
	if (context == TAPLINE_CONTEXT_USER)
		where.process = tasks_process(&symbolizer->tasks, pid);
	if (where.process)
		where.space = &where.process->space;
	return where;
}

const char *symbolizer_kernel_symbol(struct symbolizer *symbolizer, uint64_t address, uint64_t time)
{
	symbolizer_refresh_kernel(symbolizer, &address, 1, time);
	if (!space_find(&symbolizer->tasks.kernel, address))
		return NULL;
	struct address_context where = symbolizer_context(symbolizer, TAPLINE_CONTEXT_KERNEL, 0);
	struct pc_info *pc = pc_cache_find(&symbolizer->cache, &where, address, false);
	uint64_t offset = pc->address - pc->symbol.address;

	if (pc->has_symbol && !pc->symbol_text)
		pc->symbol_text = offset ? arena_format(&symbolizer->cache.arena, "%s+%#" PRIx64,
		                                        pc->symbol.name, offset)
		                         : pc->symbol.name;
	return pc->symbol_text;
}

const struct tapline_frame *symbolizer_frame_at(struct symbolizer *symbolizer,
                                                enum tapline_context context, int32_t pid,
                                                uint64_t address)
{
	if (context == TAPLINE_CONTEXT_KERNEL)
		symbolizer_refresh_kernel(symbolizer, NULL, 0, 0);

	struct address_context where = symbolizer_context(symbolizer, context, pid);
	struct pc_info *pc = pc_cache_find_named(&symbolizer->cache, &where, address, false);

	return &pc->frames[pc->frame_count - 1];
}
