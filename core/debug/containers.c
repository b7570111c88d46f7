/* SPDX-License-Identifier: MIT */
/*
 * Libraries wrap their pointers in layers that change from version to version, so the table names
 * only the outermost member, and the one pointer inside it is looked for. A type that does not fit
 * its row is an ordinary structure.
 */
#include "debug/containers.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_WRAPPERS = 16 };

static const struct library_type {
	const char *names; /* globs, joined by '|' */
	enum container_kind kind;
	const char *data, *length; /* members, joined by '.' */
	const char *held_member;
} layouts[] = {
	/* libstdc++ */
	{ "std::*basic_string<*", CONTAINER_TEXT, "_M_dataplus", "_M_string_length", NULL },
	{ "std::basic_string_view<*", CONTAINER_TEXT, "_M_str", "_M_len", NULL },
	{ "std::vector<*", CONTAINER_SEQUENCE, "_M_impl._M_start", "_M_impl._M_finish", NULL },
	{ "std::span<*", CONTAINER_SEQUENCE, "_M_ptr", "_M_extent._M_extent_value", NULL },
	{ "std::span<*", CONTAINER_SEQUENCE, "_M_ptr", NULL, NULL },
	{ "std::array<*", CONTAINER_SEQUENCE, "_M_elems", NULL, NULL },
	{ "std::unique_ptr<*", CONTAINER_POINTER, "_M_t", NULL, NULL },
	{ "std::shared_ptr<*", CONTAINER_POINTER, "_M_ptr", NULL, NULL },
	/* libc++, but for its string, which keeps short text in place of the pointer */
	{ "std::*::basic_string_view<*", CONTAINER_TEXT, "__data_", "__size_", NULL },
	{ "std::*::basic_string_view<*", CONTAINER_TEXT, "__data", "__size", NULL },
	{ "std::*::vector<*", CONTAINER_SEQUENCE, "__begin_", "__end_", NULL },
	{ "std::*::unique_ptr<*|std::*::shared_ptr<*", CONTAINER_POINTER, "__ptr_", NULL, NULL },
	/* Rust */
	{ "&str|&mut str|alloc::boxed::Box<str[,>]*", CONTAINER_TEXT, "data_ptr", "length", NULL },
	{ "&std::path::Path|&std::ffi::os_str::OsStr", CONTAINER_TEXT, "data_ptr", "length", NULL },
	{ "std::path::PathBuf", CONTAINER_TEXT, "inner.inner.inner.buf", "inner.inner.inner.len",
	  NULL },
	{ "alloc::string::String", CONTAINER_TEXT, "vec.buf", "vec.len", NULL },
	{ "&\\[*|&mut \\[*|alloc::boxed::Box<\\[*", CONTAINER_SEQUENCE, "data_ptr", "length",
	  NULL },
	{ "alloc::vec::Vec<*", CONTAINER_SEQUENCE, "buf", "len", NULL },
	{ "alloc::rc::Rc<*", CONTAINER_POINTER, "ptr", NULL, "value" },
	{ "alloc::sync::Arc<*", CONTAINER_POINTER, "ptr", NULL, "data" },
	/* Go */
	{ GO_STRING, CONTAINER_TEXT, "str", "len", NULL },
	{ GO_SLICE, CONTAINER_SEQUENCE, "array", "len", NULL },
};

static bool follow_path(struct arena *arena, const struct type *type, const char *path,
                        struct member *found)
{
	char *rest = arena_string(arena, path);

	*found = (struct member){ .type = type };
	for (const char *name; (name = strsep(&rest, "."));) {
		uint64_t offset = found->bit_offset;

		if (found->type->kind != TYPE_STRUCT ||
		    !type_find_member(found->type, name, found, NULL) || found->is_virtual)
			return false;
		found->bit_offset += offset;
	}
	return true;
}

/* Returns how many there are, and gives the last. A function's is a deleter, and not the data. */
static unsigned find_pointers(struct member within, int depth, struct member *found)
{
	unsigned count = 0;

	if (within.type->kind == TYPE_POINTER && within.type->target->kind != TYPE_FUNCTION) {
		*found = within;
		return 1;
	}
	if (within.type->kind != TYPE_STRUCT || depth == MAX_WRAPPERS)
		return 0;
	LIST_EACH (member, &type_body(within.type)->members) {
		struct member inner = *member;

		inner.bit_offset += within.bit_offset;
		count += member->is_virtual ? 2 : find_pointers(inner, depth + 1, found);
	}
	return count;
}

static bool fits(struct arena *arena, const struct type *type, const struct library_type *layout,
                 struct container *container)
{
	struct member *data = &container->data;
	const struct type *element = type_body(type)->parameter;

	*container = (struct container){ layout->kind, .held_member = layout->held_member };
	if (!follow_path(arena, type, layout->data, data) ||
	    (layout->length && !follow_path(arena, type, layout->length, &container->length)))
		return false;
	container->count = data->type->count;
	if (data->type->kind == TYPE_ARRAY)
		return !layout->length && layout->kind == CONTAINER_SEQUENCE;
	if (find_pointers(*data, 0, data) != 1)
		return false;
	/* Rust's vectors keep a pointer to bytes, whatever they hold. */
	if (layout->kind == CONTAINER_SEQUENCE && text_equal(layout->data, "buf")) {
		if (!element)
			return false;
		data->type = type_pointer_to(arena, element, data->type->size);
	}
	if (layout->kind == CONTAINER_POINTER)
		return true;
	/* A span of a fixed length has that only in its name. */
	if (!layout->length) {
		const char *last = strrchr(type_body(type)->scoped_name, ',');

		container->count = last ? strtoull(last + 1, NULL, 10) : 0;
		return container->count - 1 < UINT32_MAX;
	}
	/* A path points to a structure of no size, around its bytes. */
	if (layout->kind == CONTAINER_TEXT && data->type->target->kind == TYPE_STRUCT &&
	    *type_body(type)->scoped_name == '&')
		data->type =
			type_pointer_to(arena, type_integer(arena, 1, false), data->type->size);
	const struct type *length = container->length.type;

	return length && (type_is_integer(length) || length->kind == TYPE_POINTER) &&
	       (layout->kind == CONTAINER_TEXT
	                ? type_size(data->type->target) == 1 || data->type->target->is_wide_char
	                : type_size(data->type->target) > 0);
}

bool type_as_container(struct arena *arena, const struct type *type, struct container *container)
{
	const char *name = type->kind == TYPE_STRUCT ? type_body(type)->scoped_name : NULL;

	/* Its elements are bits. */
	if (!name || strstr(name, "vector<bool,"))
		return false;
	for (size_t i = 0; i < COUNT_OF(layouts); i++)
		if (text_matches_any(layouts[i].names, name) &&
		    fits(arena, type, &layouts[i], container))
			return true;
	return false;
}
