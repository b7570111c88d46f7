/* SPDX-License-Identifier: MIT */
#include "symbolize/pc-cache.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "debug/debug.h"

/* No call instruction is longer. */
#define CALL_ROOM 8U

void pc_cache_release(struct pc_cache *cache)
{
	map_release(&cache->by_offset);
	arena_release(&cache->arena);
}

static bool follows_call(const struct pc_info *pc, uint64_t saved_address)
{
	const struct tapline_arch *arch = object_describe(pc->object)->arch;
	struct tapline_code code = { .size = sizeof(code),
		                     .in_kernel = pc->context == TAPLINE_CONTEXT_KERNEL,
		                     .symbol_value = saved_address };

	if (!arch || !arch->ends_with_call)
		return true;
	/* The section may start only just before. */
	for (code.length = CALL_ROOM; code.length > 0; code.length--) {
		size_t available = 0;

		code.address = pc->address - code.length;
		code.bytes = object_bytes_at(pc->object, code.address, &available);
		if (code.bytes && available >= code.length)
			return arch->ends_with_call(&code);
	}
	/* Without the code, only padding is known to hold no call: it follows a section's mark. */
	struct symbol before;

	return !object_symbol_at(pc->object, pc->address - 1, &before) ||
	       !text_matches_any("__*_text_end", before.name) ||
	       !object_symbol_at(pc->object, pc->address, &before) || before.address != pc->address;
}

static void locate(struct pc_cache *cache, const struct address_context *where,
                   const struct region *region, uint64_t saved_address, struct pc_info *pc)
{
	struct object *object = binaries_object(cache->binaries, region, where->process);
	const struct tapline_arch *arch = object ? object_describe(object)->arch : NULL;
	uint64_t run_time =
		arch && arch->code_address ? arch->code_address(saved_address) : saved_address;

	if (!object ||
	    !binaries_address(cache->binaries, region, run_time - pc->returned_to, &pc->address))
		return;
	pc->object = object;
	pc->address += pc->returned_to;
	pc->shown_address = where->context == TAPLINE_CONTEXT_KERNEL ? run_time : pc->address;
	pc->after_call = !pc->returned_to || follows_call(pc, saved_address);
	pc->after_code = pc->returned_to && object_is_code(object, pc->address - 1);
	/* What no call precedes was interrupted, or is a trampoline, so it stands for itself. */
	pc->has_symbol = object_symbol_at(object, pc->address - (pc->returned_to && pc->after_call),
	                                  &pc->symbol);
}

static struct pc_info *find_slowly(struct pc_cache *cache, const struct address_context *where,
                                   uint64_t address, bool returned_to)
{
	const struct region *region = where->space ? space_find(where->space, address) : NULL;
	struct binary *binary = region ? region->binary : NULL;
	bool in_file = binary && (binary->kind == BINARY_FILE || binary->kind == BINARY_VDSO ||
	                          binary->kind == BINARY_TRAMPOLINES);
	uint64_t place = in_file ? address - region->start + region->file_offset : address;
	uint64_t owner = (uint64_t)(uintptr_t)binary << 4 | where->context << 1 | returned_to;
	struct pc_info *pc = map_get(&cache->by_offset, place, owner);

	if (pc)
		return pc;
	pc = ARENA_NEW(&cache->arena, struct pc_info);
	*pc = (struct pc_info){ .binary = binary,
		                .shown_address = place,
		                .context = where->context,
		                .returned_to = returned_to,
		                .after_call = true };
	if (region)
		locate(cache, where, region, address, pc);
	map_put(&cache->by_offset, place, owner, pc);
	return pc;
}

struct pc_info *pc_cache_find(struct pc_cache *cache, const struct address_context *where,
                              uint64_t address, bool returned_to)
{
	uint64_t version = where->space ? where->space->version : 0;
	uint64_t space = version << 4 | where->context << 1 | returned_to;
	struct recent_pc *recent =
		&cache->recent[((address ^ space << 20) * 0x9e3779b97f4a7c15ULL >> 40) %
	                       PC_CACHE_RECENT];

	if (!recent->pc || recent->address != address || recent->space != space)
		*recent = (struct recent_pc){ space, address,
			                      find_slowly(cache, where, address, returned_to) };
	return recent->pc;
}

static struct tapline_frame plain_frame(struct pc_cache *cache, const struct pc_info *pc)
{
	struct tapline_frame frame = { .size = sizeof(frame),
		                       .context = pc->context,
		                       .address = pc->shown_address };

	if (pc->binary && pc->binary->kind != BINARY_ANONYMOUS)
		frame.object = pc->binary->path;
	if (pc->has_symbol) {
		const char *name = pc->symbol.name;
		const char *version = strchr(name, '@');

		if (version && version != name)
			name = arena_substring(&cache->arena, name, (size_t)(version - name));
		frame.function = symbol_demangle(&cache->arena, name, false);
		frame.offset = pc->address - pc->symbol.address;
	}
	return frame;
}

void pc_cache_name(struct pc_cache *cache, struct pc_info *pc)
{
	struct tapline_frame plain = plain_frame(cache, pc);
	struct debug *debug = pc->object ? binaries_debug(pc->binary) : NULL;
	struct arena scratch = { 0 };
	source_frame_list sources = { 0 };

	if (debug)
		debug_frames_at(debug, pc->address - (pc->returned_to && pc->after_call), &scratch,
		                &sources);
	pc->frame_count = (uint32_t)MAX(sources.count, 1U);
	struct tapline_frame *frames =
		ARENA_ARRAY(&cache->arena, struct tapline_frame, pc->frame_count);

	frames[0] = plain;
	for (size_t i = 0; i < sources.count; i++) {
		const struct source_frame *source = &sources.items[i];

		frames[i] = plain;
		frames[i].inlined = i + 1 < sources.count;
		frames[i].file = arena_string(&cache->arena, source->file);
		frames[i].line = source->line;
		if (frames[i].inlined || !plain.function) {
			frames[i].function = arena_string(&cache->arena, source->function);
			frames[i].offset = 0;
		}
	}
	arena_release(&scratch);
	pc->frames = frames;
}

struct pc_info *pc_cache_find_named(struct pc_cache *cache, const struct address_context *where,
                                    uint64_t address, bool returned_to)
{
	struct pc_info *pc = pc_cache_find(cache, where, address, returned_to);

	if (!pc->frames)
		pc_cache_name(cache, pc);
	return pc;
}
