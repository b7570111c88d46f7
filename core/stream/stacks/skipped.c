/* SPDX-License-Identifier: MIT */
#include "stream/stacks/skipped.h"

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
static struct landmark *somewhere_in(const struct hit *hit, uint64_t address)
{
	struct landmark *start = landmarks_find_named(hit->landmarks, &hit->scope, address, false);
	struct tapline_frame frame = start->frames[start->frame_count - 1];

	if (!start->somewhere) {
		frame.file = NULL;
		frame.line = 0;
		start->somewhere = arena_copy(&hit->landmarks->arena, start, sizeof(*start));
		start->somewhere->frames =
			arena_copy(&hit->landmarks->arena, &frame, sizeof(frame));
		start->somewhere->frame_count = 1;
	}
	return start->somewhere;
}

bool skipped_caller(const struct hit *hit, const struct backtrace_entry *callee, uint64_t next,
                    struct backtrace_entry *skipped)
{
	const struct landmark *own = callee->landmark;
	const struct landmark *outer = landmarks_find(
		hit->landmarks, &hit->scope, code_address(hit, hit->kernel_arch, next), true);
	uint32_t length = hit->kernel_arch->instruction_alignment;
	uint64_t shift = callee->address - own->address, called = 0, returns_to = 0;
	struct symbol between;

	*skipped = (struct backtrace_entry){ 0 };
	/* A module's calls are not relocated. */
	if (outer->object != own->object || own->binary->kind != BINARY_KERNEL ||
	    decode_call(own->object, outer->address - length, &called) != length)
		return false;
	if (called == own->symbol.address)
		return true;
	if (!called || !object_symbol_at(own->object, called, &between))
		return false;
	uint32_t count = count_calls(own->object, &between, own->symbol.address, &returns_to);

	skipped->address = shift + (count == 1 ? returns_to : between.address);
	if (count == 1)
		skipped->landmark =
			landmarks_find_named(hit->landmarks, &hit->scope, skipped->address, true);
	else if (count > 1)
		skipped->landmark = somewhere_in(hit, skipped->address);
	return count > 0;
}
