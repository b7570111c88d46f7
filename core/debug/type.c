/* SPDX-License-Identifier: MIT */
#include "debug/type.h"

#include <string.h>

enum { MAX_NESTING = 32 };

const struct type_body *type_body(const struct type *type)
{
	static const struct type_body none = { .problem = "it has no members" };
	struct type_body *body = type->body;

	if (body && body->load) {
		void (*load)(struct type_body *) = body->load;

		body->load = NULL;
		load(body);
	}
	return body ? body : &none;
}

uint64_t type_size(const struct type *type)
{
	if (type->kind == TYPE_ARRAY)
		return type->count * type_size(type->target);
	return type->kind == TYPE_STRUCT && !type->size ? type_body(type)->size : type->size;
}

bool type_is_integer(const struct type *type)
{
	return type->kind == TYPE_INTEGER || type->kind == TYPE_BOOL || type->kind == TYPE_ENUM;
}

const char *type_spelling(struct arena *arena, const struct type *type)
{
	if (type->name)
		return type->name;
	if (type->kind == TYPE_POINTER || type->kind == TYPE_ARRAY)
		return arena_format(arena, "%s%s", type_spelling(arena, type->target),
		                    type->is_reference ? "&" : "*");
	return type->kind == TYPE_FUNCTION ? "(function_type)" : "(unknown_type)";
}

static struct type *copy_of(struct arena *arena, struct type type)
{
	return arena_copy(arena, &type, sizeof(type));
}

const struct type *type_integer(struct arena *arena, uint64_t size, bool is_signed)
{
	const char *name = arena_format(arena, "%c%u", is_signed ? 's' : 'u', (unsigned)size * 8);

	return copy_of(arena, (struct type){ TYPE_INTEGER, name, size, .is_signed = is_signed });
}

const struct type *type_pointer_to(struct arena *arena, const struct type *target, uint64_t size)
{
	return copy_of(arena, (struct type){ TYPE_POINTER, .size = size, .target = target });
}

bool type_is_named_wide_char(const struct type *type)
{
	return type->kind == TYPE_INTEGER && (type->size == 2 || type->size == 4) && type->name &&
	       text_matches_any("wchar_t|char16_t|char32_t|efi_char16_t|ucs2_char_t|CHAR16|WCHAR|"
	                        "UChar|gunichar|gunichar2|Py_UCS2|Py_UCS4",
	                        type->name);
}

const struct type *type_named(struct arena *arena, const struct type *type, const char *name)
{
	struct type *named = copy_of(arena, *type);

	named->name = name;
	named->is_big_endian |= type->kind == TYPE_INTEGER && name &&
	                        text_matches_any("__be16|__be32|__be64|in_port_t|in_addr_t", name);
	named->is_wide_char |= type_is_named_wide_char(named);
	return named;
}

const struct type *type_builtin(struct arena *arena, const char *name, uint64_t word_size)
{
	static const struct {
		const char *names;
		enum type_kind kind;
		int size; /* -1: a word */
		bool is_signed;
	} builtins[] = {
		{ "void", TYPE_VOID, 0, false },
		{ "bool|_Bool", TYPE_BOOL, 1, false },
		{ "char|signed char|s8|__s8|int8_t", TYPE_INTEGER, 1, true },
		{ "unsigned char|u8|__u8|uint8_t", TYPE_INTEGER, 1, false },
		{ "short|short int|s16|__s16|int16_t", TYPE_INTEGER, 2, true },
		{ "unsigned short|unsigned short int|u16|__u16|uint16_t|__be16", TYPE_INTEGER, 2,
		  false },
		{ "int|signed|signed int|s32|__s32|int32_t", TYPE_INTEGER, 4, true },
		{ "unsigned|unsigned int|u32|__u32|uint32_t|__be32", TYPE_INTEGER, 4, false },
		{ "long|long int|ssize_t|intptr_t", TYPE_INTEGER, -1, true },
		{ "unsigned long|unsigned long int|size_t|uintptr_t", TYPE_INTEGER, -1, false },
		{ "long long|long long int|s64|__s64|int64_t", TYPE_INTEGER, 8, true },
		{ "unsigned long long|unsigned long long int|u64|__u64|uint64_t|__be64",
		  TYPE_INTEGER, 8, false },
		{ "char16_t", TYPE_INTEGER, 2, false },
		{ "char32_t", TYPE_INTEGER, 4, false },
		{ "float", TYPE_FLOAT, 4, true },
		{ "double", TYPE_FLOAT, 8, true },
	};

	for (size_t i = 0; i < COUNT_OF(builtins); i++) {
		if (!text_matches_any(builtins[i].names, name))
			continue;
		struct type type = {
			.kind = builtins[i].kind,
			.size = builtins[i].size < 0 ? word_size : (uint64_t)builtins[i].size,
			.is_signed = builtins[i].is_signed,
			.is_char = strcmp(name, "char") == 0,
		};

		return type_named(arena, &type, arena_string(arena, name));
	}
	return NULL;
}

static bool find_member(const struct type *type, const char *name, struct member *found,
                        struct suggestions *near, int depth)
{
	const struct type_body *body = type_body(type);

	LIST_EACH (member, &body->members) {
		if (text_equal(member->name, name)) {
			*found = *member;
			return true;
		}
		if (member->name && near)
			suggestions_offer(near, member->name);
	}
	LIST_EACH (member, &body->members) {
		if (member->name || depth == MAX_NESTING ||
		    !find_member(member->type, name, found, near, depth + 1))
			continue;
		found->bit_offset += member->bit_offset;
		found->is_virtual |= member->is_virtual;
		return true;
	}
	return false;
}

bool type_find_member(const struct type *type, const char *name, struct member *found,
                      struct suggestions *near)
{
	return find_member(type, name, found, near, 0);
}
