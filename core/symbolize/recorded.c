/* SPDX-License-Identifier: MIT */
#include "symbolize/recorded.h"

static bool is_wanted(const struct symbolizer *symbolizer)
{
	const struct target_options *options = target_options(symbolizer->options.target);

	return !symbolizer->options.live && (options->kernel_path || options->sysroot);
}

/* A return's stack begins with the caller; and a program is not called by the kernel. */
static bool is_returned_to(const struct tapline_sample *sample, uint32_t index)
{
	const struct tapline_stack *stack = sample->stack;

	if (index > 0)
		return stack->frames[index]->context == stack->frames[index - 1]->context;
	return stack->addresses[0] != sample->address ||
	       (sample->type->kind != TAPLINE_EVENT_PROBE &&
	        sample->type->kind != TAPLINE_EVENT_STEP &&
	        sample->type->kind != TAPLINE_EVENT_TRACEPOINT && stack->frames[0]->offset > 0);
}

/* NULL unless more is known now than the recording has. */
static const struct pc_info *find_better(struct symbolizer *symbolizer,
                                         const struct tapline_sample *sample, uint32_t index)
{
	const struct tapline_frame *const *frames = sample->stack->frames, *old = frames[index];

	if (old->file || old->inlined || (index > 0 && frames[index - 1]->inlined))
		return NULL;
	struct address_context where =
		symbolizer_context(symbolizer, old->context, sample->record.pid);
	const struct pc_info *pc =
		pc_cache_find_named(&symbolizer->cache, &where, sample->stack->addresses[index],
	                            is_returned_to(sample, index));
	const struct tapline_frame *found = &pc->frames[pc->frame_count - 1];

	return found->file || (found->function && !old->function) ? pc : NULL;
}

const struct tapline_stack *recorded_stack(struct symbolizer *symbolizer,
                                           const struct tapline_sample *sample)
{
	const struct tapline_stack *old = sample->stack;
	struct filled_stack *filled = &symbolizer->filled;
	struct arena *arena = &symbolizer->cache.arena;

	if (!is_wanted(symbolizer) || !old->addresses || !sample->type)
		return old;
	filled->frames.count = filled->addresses.count = 0;
	for (uint32_t i = 0; i < old->frame_count; i++) {
		const struct pc_info *pc = find_better(symbolizer, sample, i);

		for (uint32_t k = 0; k < (pc ? pc->frame_count : 1); k++) {
			LIST_ADD(arena, &filled->frames, pc ? &pc->frames[k] : old->frames[i]);
			LIST_ADD(arena, &filled->addresses, old->addresses[i]);
		}
	}
	filled->stack =
		(struct tapline_stack){ sizeof(filled->stack), (uint32_t)filled->frames.count,
		                        filled->frames.items, old->cut, filled->addresses.items };
	return &filled->stack;
}

const struct tapline_location *recorded_location(struct symbolizer *symbolizer,
                                                 const struct tapline_sample *sample)
{
	const struct tapline_location *old = sample->location;

	if (!is_wanted(symbolizer) || old->file || sample->type->kind != TAPLINE_EVENT_PROBE)
		return old;
	const struct tapline_frame *frame = symbolizer_frame_at(
		symbolizer, sample->record.context, sample->record.pid, sample->address);
	struct arena *arena = &symbolizer->cache.arena;

	if (!frame->file || !frame->line)
		return old;
	struct tapline_location *location =
		map_get(&symbolizer->filled_locations, (uintptr_t)old, (uintptr_t)frame);

	if (!location) {
		location = arena_copy(arena, old, sizeof(*old));
		location->file = frame->file;
		location->line = frame->line;
		location->text =
			arena_format(arena, "%s %s:%u", old->text, frame->file, frame->line);
		map_put(&symbolizer->filled_locations, (uintptr_t)old, (uintptr_t)frame, location);
	}
	return location;
}
