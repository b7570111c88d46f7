/* SPDX-License-Identifier: MIT */
#include "stream/stacks/view.h"

#include <tapline/cursor.h>

#include "base/text.h"

static struct view *view_of(const struct tapline_walk *walk)
{
	return CONTAINER_OF(walk, struct view, walk);
}

/* Unwind tables lie outside the mappings of code, but at a fixed distance from them. */
static const unsigned char *file_bytes(const struct view *view, uint64_t address, size_t *length)
{
	const struct landmark *landmark = view->landmark;

	if (!landmark->object)
		return NULL;
	return object_bytes_at(landmark->object, address - view->address + landmark->address,
	                       length);
}

static bool read_memory(const struct tapline_walk *walk, uint64_t address, uint32_t width,
                        uint64_t *value)
{
	struct view *view = view_of(walk);
	const unsigned char *bytes;
	size_t length = 0;

	address = tapline_low_bits(address, 8U * view->arch->word_size);
	uint64_t offset = address - view->stack.start;

	if (offset < view->stack.length) {
		bytes = view->stack.bytes + offset;
		length = view->stack.length - (size_t)offset;
	} else {
		bytes = file_bytes(view, address, &length);
	}
	if (!bytes || length < width) {
		view->read_failed = true;
		view->beyond_copy |= address >= view->stack.start;
		return false;
	}
	struct tapline_cursor cursor = tapline_cursor_over(bytes, length, view->arch->big_endian);

	*value = width == 8 ? tapline_take_unsigned(&cursor, 8)
	                    : tapline_take_unsigned(&cursor, width);
	return true;
}

struct landmark *return_landmark(const struct hit *hit, const struct tapline_arch *arch,
                                 uint64_t address)
{
	/* Wild values must leave nothing behind in the cache. */
	if (!hit->scope.space || !space_find(hit->scope.space, code_address(hit, arch, address)))
		return NULL;
	return landmarks_find(hit->landmarks, &hit->scope,
	                      return_address_with_mode(hit, arch, address), true);
}

bool can_return_to(const struct hit *hit, struct landmark *landmark)
{
	if (!landmark)
		return false;
	if (landmark->after_call)
		return !landmark->object || object_is_code(landmark->object, landmark->address - 1);
	const struct rules *rules = landmarks_rules(hit->landmarks, landmark);

	/* Signal trampolines have no call before them, and not all have rules that say so. */
	return (rules && (rules->signal || rules->outermost)) ||
	       landmark->binary->kind == BINARY_VDSO ||
	       (landmark->has_symbol && text_matches_any("*sa_restorer*", landmark->symbol.name));
}

static bool is_code(const struct tapline_walk *walk, uint64_t address)
{
	const struct view *view = view_of(walk);
	const struct space *space = view->hit->scope.space;

	return space && space_find(space, code_address(view->hit, view->arch, address));
}

static bool is_return(const struct tapline_walk *walk, uint64_t address)
{
	const struct view *view = view_of(walk);

	return can_return_to(view->hit, return_landmark(view->hit, view->arch, address));
}

static const unsigned char *section(const struct tapline_walk *walk, const char *name,
                                    uint64_t *address, size_t *length)
{
	const struct view *view = view_of(walk);
	const struct landmark *landmark = view->landmark;
	const unsigned char *bytes =
		landmark->object ? object_section(landmark->object, name, address, length) : NULL;

	if (bytes)
		*address += view->address - landmark->address;
	return bytes;
}

void view_open(struct view *view, const struct hit *hit, const struct tapline_arch *arch,
               struct tapline_registers *registers, struct stack_copy stack)
{
	*view = (struct view){
		.walk = { .size = sizeof(view->walk),
		          .innermost = true,
		          .registers = registers,
		          .read = read_memory,
		          .is_code = is_code,
		          .is_return = is_return,
		          .section = section },
		.hit = hit,
		.arch = arch,
		.stack = stack,
	};
}
