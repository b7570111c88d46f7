/* SPDX-License-Identifier: MIT */
#include "unwind/skipped.h"

/* Returns the instruction's length, or 0. Sets `*target` to 0 unless it is a direct call. */
static uint32_t decode_call(struct object *object, uint64_t address, uint64_t *target)
{
	const struct tapline_arch *arch = object_describe(object)->arch;
	struct tapline_code code = { .size = sizeof(code), .in_kernel = true, .address = address };
	struct tapline_instruction instruction = { .size = sizeof(instruction) };

	code.bytes = object_bytes_at(object, address, &code.length);
	if (!code.bytes || !arch->decode || !arch->decode(&code, &instruction))
		return 0;
	*target = instruction.flow == TAPLINE_FLOW_CALL && instruction.has_target
	                  ? instruction.target
	                  : 0;
	return instruction.length;
}

/* The target of the direct call that returns to an address, or 0. */
static uint64_t callee_before(struct object *object, uint64_t address)
{
	uint32_t step = MAX(object_describe(object)->arch->instruction_alignment, 1U);
	uint64_t target = 0;

	for (uint32_t length = step; length <= 8; length += step)
		if (decode_call(object, address - length, &target) == length && target)
			return target;
	return 0;
}

/* Counts the function's calls of `callee`, and tells where the last returns to. */
static uint32_t count_calls(struct object *object, const struct symbol *function, uint64_t callee,
                            uint64_t *last)
{
	uint32_t count = 0, length;
	uint64_t target;

	for (uint64_t at = function->address;
	     at - function->address < function->size && (length = decode_call(object, at, &target));
	     at += length) {
		if (target == callee) {
			*last = at + length;
			count++;
		}
	}
	return count;
}

/* A frame of the function that starts at an address, with no line. */
static struct pc_info *somewhere_in(const struct unwind_input *input, uint64_t address)
{
	struct pc_info *start = named_pc(input, address, false);
	struct unwind_info *info = unwind_info_of(input->cache, start);
	struct tapline_frame frame = start->frames[start->frame_count - 1];

	if (!info->somewhere) {
		frame.file = NULL;
		frame.line = 0;
		info->somewhere = arena_copy(&input->cache->arena, start, sizeof(*start));
		info->somewhere->frames = arena_copy(&input->cache->arena, &frame, sizeof(frame));
		info->somewhere->frame_count = 1;
	}
	return info->somewhere;
}

bool skipped_caller(const struct unwind_input *input, const struct backtrace_entry *callee,
                    uint64_t next, struct backtrace_entry *skipped)
{
	const struct pc_info *own = callee->pc;
	const struct pc_info *outer =
		find_pc(input, code_address(input, input->kernel_arch, next), true);
	uint64_t shift = callee->address - own->address, called = 0, returns_to = 0;
	struct symbol between;

	*skipped = (struct backtrace_entry){ 0 };
	/* A module's calls are not relocated. */
	if (outer->object != own->object || own->binary->kind != BINARY_KERNEL ||
	    !(called = callee_before(own->object, outer->address)))
		return false;
	if (called == own->symbol.address)
		return true;
	if (!object_symbol_at(own->object, called, &between))
		return false;
	uint32_t count = count_calls(own->object, &between, own->symbol.address, &returns_to);

	skipped->address = shift + (count == 1 ? returns_to : between.address);
	if (count == 1)
		skipped->pc = named_pc(input, skipped->address, true);
	else if (count > 1)
		skipped->pc = somewhere_in(input, skipped->address);
	return count > 0;
}
