/* SPDX-License-Identifier: MIT */
#include "stream/stacks/spots.h"

#include <stdlib.h>

#include "base/text.h"
#include "debug/debug.h"

/* No call instruction is longer. */
#define CALL_ROOM 8U

static const char trampolines[] = "kretprobe_trampoline|__kretprobe_trampoline|"
				  "arch_rethook_trampoline|return_to_handler";

void spots_release(struct spots *spots)
{
	map_release(&spots->by_place);
	map_release(&spots->tail_calls);
	arena_release(&spots->arena);
}

static bool follows_call(const struct spot *spot, uint64_t saved_address)
{
	const struct tapline_arch *arch = object_describe(spot->object)->arch;
	struct tapline_code code = { .size = sizeof(code),
		                     .in_kernel = spot->context == TAPLINE_CONTEXT_KERNEL,
		                     .symbol_value = saved_address };

	if (!arch || !arch->ends_with_call)
		return true;
	/* The section may start only just before. */
	for (code.length = CALL_ROOM; code.length > 0; code.length--) {
		size_t available = 0;

		code.address = spot->address - code.length;
		code.bytes = object_bytes_at(spot->object, code.address, &available);
		if (code.bytes && available >= code.length)
			return arch->ends_with_call(&code);
	}
	return true;
}

static void locate(struct spots *spots, const struct scope *scope, const struct region *region,
                   uint64_t saved_address, struct spot *spot)
{
	struct object *object = binaries_object(spots->binaries, region, scope->process);
	const struct tapline_arch *arch = object ? object_describe(object)->arch : NULL;
	uint64_t run_time =
		arch && arch->code_address ? arch->code_address(saved_address) : saved_address;

	if (!object || !binaries_address(spots->binaries, region, run_time - spot->returned_to,
	                                 &spot->address))
		return;
	spot->object = object;
	spot->address += spot->returned_to;
	spot->shown_address = scope->context == TAPLINE_CONTEXT_KERNEL ? run_time : spot->address;
	spot->after_call = !spot->returned_to || follows_call(spot, saved_address);
	/* What no call precedes was interrupted, or is a trampoline, so it stands for itself. */
	spot->has_symbol = object_symbol_at(
		object, spot->address - (spot->returned_to && spot->after_call), &spot->symbol);
}

static struct spot *find_slowly(struct spots *spots, const struct scope *scope, uint64_t address,
                                bool returned_to)
{
	const struct region *region = scope->space ? space_find(scope->space, address) : NULL;
	struct binary *binary = region ? region->binary : NULL;
	bool in_file = binary && (binary->kind == BINARY_FILE || binary->kind == BINARY_VDSO ||
	                          binary->kind == BINARY_TRAMPOLINES);
	uint64_t place = in_file ? address - region->start + region->file_offset : address;
	uint64_t owner = (uint64_t)(uintptr_t)binary << 4 | scope->context << 1 | returned_to;
	struct spot *spot = map_get(&spots->by_place, place, owner);

	if (spot)
		return spot;
	spot = ARENA_NEW(&spots->arena, struct spot);
	*spot = (struct spot){ .binary = binary,
		               .shown_address = place,
		               .context = scope->context,
		               .returned_to = returned_to,
		               .after_call = true };
	if (region)
		locate(spots, scope, region, address, spot);
	map_put(&spots->by_place, place, owner, spot);
	return spot;
}

struct spot *spots_find(struct spots *spots, const struct scope *scope, uint64_t address,
                        bool returned_to)
{
	uint64_t version = scope->space ? scope->space->version : 0;
	uint64_t space = version << 4 | scope->context << 1 | returned_to;
	struct recent_spot *recent =
		&spots->recent[((address ^ space << 20) * 0x9e3779b97f4a7c15ULL >> 40) %
	                       SPOTS_RECENT];

	if (!recent->spot || recent->address != address || recent->space != space)
		*recent = (struct recent_spot){ space, address,
			                        find_slowly(spots, scope, address, returned_to) };
	return recent->spot;
}

static struct tapline_frame plain_frame(struct spots *spots, const struct spot *spot)
{
	struct tapline_frame frame = { .size = sizeof(frame),
		                       .context = spot->context,
		                       .address = spot->shown_address };

	if (spot->binary && spot->binary->kind != BINARY_ANONYMOUS)
		frame.object = spot->binary->path;
	if (spot->has_symbol) {
		frame.function = symbol_demangle(&spots->arena, spot->symbol.name, false);
		frame.offset = spot->address - spot->symbol.address;
	}
	return frame;
}

void spots_name(struct spots *spots, struct spot *spot)
{
	struct tapline_frame plain = plain_frame(spots, spot);
	struct debug *debug = spot->object ? binaries_debug(spot->binary) : NULL;
	struct arena scratch = { 0 };
	source_frame_list sources = { 0 };

	if (debug)
		debug_frames_at(debug, spot->address - (spot->returned_to && spot->after_call),
		                &scratch, &sources);
	spot->frame_count = (uint32_t)GREATER(sources.count, 1U);
	struct tapline_frame *frames =
		ARENA_ARRAY(&spots->arena, struct tapline_frame, spot->frame_count);

	frames[0] = plain;
	for (size_t i = 0; i < sources.count; i++) {
		const struct source_frame *source = &sources.items[i];

		frames[i] = plain;
		frames[i].inlined = i + 1 < sources.count;
		frames[i].file = arena_string(&spots->arena, source->file);
		frames[i].line = source->line;
		if (frames[i].inlined || !plain.function) {
			frames[i].function = arena_string(&spots->arena, source->function);
			frames[i].offset = 0;
		}
	}
	arena_release(&scratch);
	spot->frames = frames;
	spot->is_trampoline = spot->context == TAPLINE_CONTEXT_KERNEL && plain.function &&
	                      text_matches_any(trampolines, plain.function);
}

const struct rules *spots_rules(struct spots *spots, struct spot *spot)
{
	if (spot->rules_searched || !spot->object)
		return spot->rules;
	spot->rules_searched = true;

	const struct tapline_arch *arch = object_describe(spot->object)->arch;
	Dwarf_Frame *frame = object_frame_at(spot->object, spot->address - spot->returned_to);

	if (frame && arch)
		spot->rules = rules_compile(&spots->arena, arch, frame);
	free(frame);
	return spot->rules;
}
