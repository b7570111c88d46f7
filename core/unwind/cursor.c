/* SPDX-License-Identifier: MIT */
#include "unwind/cursor.h"

#include <stdlib.h>
#include <tapline/cursor.h>

#include "base/text.h"

const struct cfi *cfi_at(const struct unwind_input *input, struct pc_info *pc)
{
	struct unwind_info *info = unwind_info_of(input->cache, pc);

	if (info->has_sought_cfi || !pc->object)
		return info->cfi;
	info->has_sought_cfi = true;

	const struct tapline_arch *arch = object_describe(pc->object)->arch;
	Dwarf_Frame *frame = object_frame_at(pc->object, pc->address - pc->returned_to);

	if (frame && arch)
		info->cfi = cfi_compile(&input->cache->arena, arch, frame);
	free(frame);
	return info->cfi;
}

static struct unwind_cursor *cursor_of(const struct tapline_walk *walk)
{
	return CONTAINER_OF(walk, struct unwind_cursor, walk);
}

/* Unwind tables lie outside the mappings of code, but at a fixed distance from them. */
static const unsigned char *file_bytes(const struct unwind_cursor *cursor, uint64_t address,
                                       size_t *length)
{
	const struct pc_info *pc = cursor->pc;

	if (!pc->object)
		return NULL;
	return object_bytes_at(pc->object, address - cursor->address + pc->address, length);
}

static bool read_memory(const struct tapline_walk *walk, uint64_t address, uint32_t width,
                        uint64_t *value)
{
	struct unwind_cursor *cursor = cursor_of(walk);
	const unsigned char *bytes;
	size_t length = 0;

	address = tapline_low_bits(address, 8U * cursor->arch->word_size);
	uint64_t offset = address - cursor->stack.start;

	if (offset < cursor->stack.length) {
		bytes = cursor->stack.bytes + offset;
		length = cursor->stack.length - (size_t)offset;
	} else {
		bytes = file_bytes(cursor, address, &length);
	}
	if (!bytes || length < width) {
		cursor->read_failed = true;
		cursor->beyond_copy |= address >= cursor->stack.start;
		return false;
	}
	struct tapline_cursor reader = tapline_cursor_over(bytes, length, cursor->arch->big_endian);

	*value = width == 8 ? tapline_take_unsigned(&reader, 8)
	                    : tapline_take_unsigned(&reader, width);
	return true;
}

struct pc_info *return_pc(const struct unwind_input *input, const struct tapline_arch *arch,
                          uint64_t address)
{
	/* Wild values must leave nothing behind in the cache. */
	if (!input->where.space ||
	    !space_find(input->where.space, code_address(input, arch, address)))
		return NULL;
	return find_pc(input, return_address_with_mode(input, arch, address), true);
}

bool can_return_to(const struct unwind_input *input, struct pc_info *pc)
{
	if (!pc)
		return false;
	if (pc->after_call)
		return !pc->object || pc->after_code;
	const struct cfi *rules = cfi_at(input, pc);
	const char *names =
		pc->object ? object_describe(pc->object)->arch->signal_trampolines : NULL;

	/* Signal trampolines have no call before them, and not all have rules that say so. */
	return (rules && (rules->signal || rules->outermost)) || pc->binary->kind == BINARY_VDSO ||
	       (pc->has_symbol && names && text_matches_any(names, pc->symbol.name));
}

static bool is_code(const struct tapline_walk *walk, uint64_t address)
{
	const struct unwind_cursor *cursor = cursor_of(walk);
	const struct address_space *space = cursor->input->where.space;

	return space && space_find(space, code_address(cursor->input, cursor->arch, address));
}

static bool is_return(const struct tapline_walk *walk, uint64_t address)
{
	const struct unwind_cursor *cursor = cursor_of(walk);

	return can_return_to(cursor->input, return_pc(cursor->input, cursor->arch, address));
}

static const unsigned char *section(const struct tapline_walk *walk, const char *name,
                                    uint64_t *address, size_t *length)
{
	const struct unwind_cursor *cursor = cursor_of(walk);
	const struct pc_info *pc = cursor->pc;
	const unsigned char *bytes =
		pc->object ? object_section(pc->object, name, address, length) : NULL;

	if (bytes)
		*address += cursor->address - pc->address;
	return bytes;
}

void cursor_open(struct unwind_cursor *cursor, const struct unwind_input *input,
                 const struct tapline_arch *arch, struct tapline_registers *registers,
                 struct stack_copy stack)
{
	*cursor = (struct unwind_cursor){
		.walk = { .size = sizeof(cursor->walk),
		          .innermost = true,
		          .registers = registers,
		          .read = read_memory,
		          .is_code = is_code,
		          .is_return = is_return,
		          .section = section },
		.input = input,
		.arch = arch,
		.stack = stack,
	};
}
