/* SPDX-License-Identifier: MIT */
#include "analysis/known-stacks.h"

/* Hits with further stacks go on being delivered. */
enum { MAX_STACKS = 1 << 17 };

void known_stacks_release(struct known_stacks *known)
{
	map_release(&known->ids);
	map_release(&known->processes);
	arena_release(&known->arena);
}

/* Returns it plus 1, or 0 if there is no room. */
static uintptr_t id_of(struct known_stacks *known, const struct tapline_stack *stack)
{
	size_t size = stack->frame_count * sizeof(const struct tapline_frame *);
	uint64_t hash = hash_bytes(stack->frames, size);
	uintptr_t id = (uintptr_t)map_get(&known->ids, hash, stack->cut);

	if (id || known->stacks.count == MAX_STACKS)
		return id;
	LIST_ADD(&known->arena, &known->stacks,
	         { sizeof(*stack), stack->frame_count,
	           arena_copy(&known->arena, stack->frames, size), .cut = stack->cut });
	map_put(&known->ids, hash, stack->cut, (void *)(uintptr_t)known->stacks.count);
	return known->stacks.count;
}

void known_stacks_teach(struct known_stacks *known, const struct tapline_sample *sample,
                        const struct tapline_event *event)
{
	const struct stack_evidence *evidence = &known->evidence;
	uintptr_t id = event->stack && evidence->is_enough ? id_of(known, event->stack) : 0;
	struct tapline_stack_lesson lesson = { sizeof(lesson), (uint32_t)id - 1, sample,
		                               event->comm,    evidence->checks, evidence->count };

	if (!id)
		return;
	map_first_sight(&known->processes, (uint64_t)sample->record.pid, 0);
	known->backend->learn_stack(known->instance, &lesson);
}

void known_stacks_note(struct known_stacks *known, const struct tapline_record *record)
{
	bool ends_process = (record->kind == TAPLINE_RECORD_EXIT && record->pid == record->tid) ||
	                    (record->kind == TAPLINE_RECORD_COMM &&
	                     ((const struct tapline_comm *)record)->exec);

	if (ends_process && map_remove(&known->processes, (uint64_t)record->pid, 0))
		known->backend->forget_stacks(known->instance, record->pid);
	/* The gap may have hidden an exec. */
	if (record->kind == TAPLINE_RECORD_LOST && ((const struct tapline_lost *)record)->of_tasks)
		known->backend->forget_stacks(known->instance, TAPLINE_NONE);
}

void known_stacks_watch_modules(struct known_stacks *known, struct symbolizer *symbolizer,
                                uint64_t time)
{
	const uint64_t outside_kernel = 0;

	if (!known->evidence.has_met_module)
		return;
	symbolizer_refresh_kernel(symbolizer, &outside_kernel, 1, time);
	if (known->modules_digest != symbolizer->modules_digest)
		known->backend->forget_stacks(known->instance, TAPLINE_NONE);
	known->modules_digest = symbolizer->modules_digest;
}

const struct tapline_stack *known_stack(const struct known_stacks *known, uint64_t id)
{
	return id < known->stacks.count ? &known->stacks.items[id] : NULL;
}
