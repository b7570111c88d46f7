/* SPDX-License-Identifier: MIT */
#include "stream/stacks/landmarks.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "debug/debug.h"

/* No call instruction is longer. */
#define CALL_ROOM 8U

void landmarks_release(struct landmarks *landmarks)
{
	map_release(&landmarks->by_place);
	map_release(&landmarks->tail_calls);
	arena_release(&landmarks->arena);
}

static bool follows_call(const struct landmark *landmark, uint64_t saved_address)
{
	const struct tapline_arch *arch = object_describe(landmark->object)->arch;
	struct tapline_code code = { .size = sizeof(code),
		                     .in_kernel = landmark->context == TAPLINE_CONTEXT_KERNEL,
		                     .symbol_value = saved_address };

	if (!arch || !arch->ends_with_call)
		return true;
	/* The section may start only just before. */
	for (code.length = CALL_ROOM; code.length > 0; code.length--) {
		size_t available = 0;

		code.address = landmark->address - code.length;
		code.bytes = object_bytes_at(landmark->object, code.address, &available);
		if (code.bytes && available >= code.length)
			return arch->ends_with_call(&code);
	}
	return true;
}

static void locate(struct landmarks *landmarks, const struct scope *scope,
                   const struct region *region, uint64_t saved_address, struct landmark *landmark)
{
	struct object *object = binaries_object(landmarks->binaries, region, scope->process);
	const struct tapline_arch *arch = object ? object_describe(object)->arch : NULL;
	uint64_t run_time =
		arch && arch->code_address ? arch->code_address(saved_address) : saved_address;

	if (!object || !binaries_address(landmarks->binaries, region,
	                                 run_time - landmark->returned_to, &landmark->address))
		return;
	landmark->object = object;
	landmark->address += landmark->returned_to;
	landmark->shown_address =
		scope->context == TAPLINE_CONTEXT_KERNEL ? run_time : landmark->address;
	landmark->after_call = !landmark->returned_to || follows_call(landmark, saved_address);
	/* What no call precedes was interrupted, or is a trampoline, so it stands for itself. */
	landmark->has_symbol = object_symbol_at(
		object, landmark->address - (landmark->returned_to && landmark->after_call),
		&landmark->symbol);
}

static struct landmark *find_slowly(struct landmarks *landmarks, const struct scope *scope,
                                    uint64_t address, bool returned_to)
{
	const struct region *region = scope->space ? space_find(scope->space, address) : NULL;
	struct binary *binary = region ? region->binary : NULL;
	bool in_file = binary && (binary->kind == BINARY_FILE || binary->kind == BINARY_VDSO ||
	                          binary->kind == BINARY_TRAMPOLINES);
	uint64_t place = in_file ? address - region->start + region->file_offset : address;
	uint64_t owner = (uint64_t)(uintptr_t)binary << 4 | scope->context << 1 | returned_to;
	struct landmark *landmark = map_get(&landmarks->by_place, place, owner);

	if (landmark)
		return landmark;
	landmark = ARENA_NEW(&landmarks->arena, struct landmark);
	*landmark = (struct landmark){ .binary = binary,
		                       .shown_address = place,
		                       .context = scope->context,
		                       .returned_to = returned_to,
		                       .after_call = true };
	if (region)
		locate(landmarks, scope, region, address, landmark);
	map_put(&landmarks->by_place, place, owner, landmark);
	return landmark;
}

struct landmark *landmarks_find(struct landmarks *landmarks, const struct scope *scope,
                                uint64_t address, bool returned_to)
{
	uint64_t version = scope->space ? scope->space->version : 0;
	uint64_t space = version << 4 | scope->context << 1 | returned_to;
	struct recent_landmark *recent =
		&landmarks->recent[((address ^ space << 20) * 0x9e3779b97f4a7c15ULL >> 40) %
	                           LANDMARKS_RECENT];

	if (!recent->landmark || recent->address != address || recent->space != space)
		*recent = (struct recent_landmark){
			space, address, find_slowly(landmarks, scope, address, returned_to)
		};
	return recent->landmark;
}

static struct tapline_frame plain_frame(struct landmarks *landmarks,
                                        const struct landmark *landmark)
{
	struct tapline_frame frame = { .size = sizeof(frame),
		                       .context = landmark->context,
		                       .address = landmark->shown_address };

	if (landmark->binary && landmark->binary->kind != BINARY_ANONYMOUS)
		frame.object = landmark->binary->path;
	if (landmark->has_symbol) {
		const char *name = landmark->symbol.name;
		const char *version = strchr(name, '@');

		if (version && version != name)
			name = arena_substring(&landmarks->arena, name, (size_t)(version - name));
		frame.function = symbol_demangle(&landmarks->arena, name, false);
		frame.offset = landmark->address - landmark->symbol.address;
	}
	return frame;
}

static enum landmark_role role_of(const char *function)
{
	if (text_matches_any("*kretprobe_trampoline|arch_rethook_trampoline|return_to_handler",
	                     function))
		return LANDMARK_TRAMPOLINE;
	if (text_matches_any("__irq_svc|__dabt_svc|el1h_64_irq|el1h_64_sync|el1_irq|el1_sync",
	                     function))
		return LANDMARK_EXCEPTION;
	return text_starts_with(function, "load_elf_binary") ? LANDMARK_LOADER : LANDMARK_PLAIN;
}

void landmarks_name(struct landmarks *landmarks, struct landmark *landmark)
{
	struct tapline_frame plain = plain_frame(landmarks, landmark);
	struct debug *debug = landmark->object ? binaries_debug(landmark->binary) : NULL;
	struct arena scratch = { 0 };
	source_frame_list sources = { 0 };

	if (debug)
		debug_frames_at(debug,
		                landmark->address - (landmark->returned_to && landmark->after_call),
		                &scratch, &sources);
	landmark->frame_count = (uint32_t)GREATER(sources.count, 1U);
	struct tapline_frame *frames =
		ARENA_ARRAY(&landmarks->arena, struct tapline_frame, landmark->frame_count);

	frames[0] = plain;
	for (size_t i = 0; i < sources.count; i++) {
		const struct source_frame *source = &sources.items[i];

		frames[i] = plain;
		frames[i].inlined = i + 1 < sources.count;
		frames[i].file = arena_string(&landmarks->arena, source->file);
		frames[i].line = source->line;
		if (frames[i].inlined || !plain.function) {
			frames[i].function = arena_string(&landmarks->arena, source->function);
			frames[i].offset = 0;
		}
	}
	arena_release(&scratch);
	landmark->frames = frames;
	if (landmark->context == TAPLINE_CONTEXT_KERNEL && plain.function)
		landmark->role = role_of(plain.function);
}

struct landmark *landmarks_find_named(struct landmarks *landmarks, const struct scope *scope,
                                      uint64_t address, bool returned_to)
{
	struct landmark *landmark = landmarks_find(landmarks, scope, address, returned_to);

	if (!landmark->frames)
		landmarks_name(landmarks, landmark);
	return landmark;
}

const struct rules *landmarks_rules(struct landmarks *landmarks, struct landmark *landmark)
{
	if (landmark->rules_searched || !landmark->object)
		return landmark->rules;
	landmark->rules_searched = true;

	const struct tapline_arch *arch = object_describe(landmark->object)->arch;
	Dwarf_Frame *frame =
		object_frame_at(landmark->object, landmark->address - landmark->returned_to);

	if (frame && arch)
		landmark->rules = rules_compile(&landmarks->arena, arch, frame);
	free(frame);
	return landmark->rules;
}
