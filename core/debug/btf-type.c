/* SPDX-License-Identifier: MIT */
/* Types from BTF. */
#include <errno.h>
#include <string.h>

#include "debug/btf-private.h"

enum { MAX_TYPE_DEPTH = 64 };

struct btf_body {
	struct type_body body;
	struct btf_file *file;
	const struct btf_type *entry;
};

static const struct type *convert(struct btf_file *file, uint32_t number, int depth);

static bool is_enum(const struct btf_type *entry)
{
	return btf_kind(entry) == BTF_KIND_ENUM || btf_kind(entry) == KIND_ENUM64;
}

static const char *keyword_of(const struct btf_type *entry)
{
	if (is_enum(entry))
		return "enum ";
	if (btf_is_union(entry) || (btf_is_fwd(entry) && btf_kflag(entry)))
		return "union ";
	return btf_is_struct(entry) || btf_is_fwd(entry) ? "struct " : "";
}

static bool is_definition(const struct btf_type *entry)
{
	return btf_is_composite(entry) || is_enum(entry) || btf_is_typedef(entry) ||
	       btf_is_int(entry) || btf_kind(entry) == KIND_FLOAT;
}

struct definitions {
	uint32_t number;
	bool differ;
};

static void search_range(struct btf_file *file, const char *keyword, const char *name,
                         uint32_t from, uint32_t to, struct definitions *found)
{
	for (uint32_t i = from; i < to; i++) {
		const struct btf_type *entry = btf_file_entry(file, i);

		if (!is_definition(entry) ||
		    strcmp(btf_file_text(file, entry->name_off), name) != 0 ||
		    strcmp(keyword_of(entry), keyword) != 0)
			continue;
		found->differ |= found->number != 0;
		found->number = i;
	}
}

/* Equal types were merged when the BTF was made. A module's own come before the kernel's. */
static struct definitions find_definitions(struct btf_file *file, const char *keyword,
                                           const char *name)
{
	struct definitions found = { 0 };

	search_range(file, keyword, name, file->first_own, file->count, &found);
	if (!found.number)
		search_range(file, keyword, name, 1, file->first_own, &found);
	return found;
}

static struct member convert_member(struct btf_file *file, const struct btf_type *entry,
                                    uint32_t index)
{
	const struct btf_member *raw = &btf_members(entry)[index];
	const struct btf_type *type = btf_file_entry(file, raw->type);
	const char *name = btf_file_text(file, raw->name_off);
	struct member member = {
		.name = *name ? name : NULL,
		.type = convert(file, raw->type, 0),
		.bit_offset = btf_member_bit_offset(entry, index),
		.bit_size = btf_member_bitfield_size(entry, index),
	};

	/* The older way to tell a bitfield is an integer type with fewer bits than its size. */
	if (!btf_kflag(entry) && type && btf_is_int(type) && btf_int_bits(type) != 8 * type->size) {
		member.bit_offset += btf_int_offset(type);
		member.bit_size = btf_int_bits(type);
	}
	return member;
}

static struct tapline_constant convert_enumerator(struct btf_file *file,
                                                  const struct btf_type *entry, uint32_t index)
{
	if (btf_kind(entry) == KIND_ENUM64) {
		const struct wide_enumerator *wide =
			(const struct wide_enumerator *)(entry + 1) + index;

		return (struct tapline_constant){ btf_file_text(file, wide->name_off),
			                          (uint64_t)wide->high << 32 | wide->low };
	}
	const struct btf_enum *raw = &btf_enum(entry)[index];

	return (struct tapline_constant){ btf_file_text(file, raw->name_off),
		                          btf_kflag(entry) ? (uint64_t)(int64_t)raw->val
		                                           : (uint32_t)raw->val };
}

static void load_body(struct type_body *body)
{
	struct btf_body *own = CONTAINER_OF(body, struct btf_body, body);
	struct btf_file *file = own->file;
	const struct btf_type *entry = own->entry;

	if (btf_is_fwd(entry)) {
		struct definitions found = find_definitions(file, keyword_of(entry),
		                                            btf_file_text(file, entry->name_off));

		if (!found.number || found.differ) {
			body->problem = found.differ ? "BTF has several definitions of it"
			                             : "BTF has no definition of it";
			return;
		}
		entry = btf_file_entry(file, found.number);
	}
	body->size = entry->size;
	for (uint32_t i = 0; i < btf_vlen(entry); i++)
		if (btf_is_composite(entry))
			LIST_ADD(&file->arena, &body->members, convert_member(file, entry, i));
		else
			LIST_ADD(&file->arena, &body->enumerators,
			         convert_enumerator(file, entry, i));
}

static struct type convert_compound(struct btf_file *file, const struct btf_type *entry)
{
	struct btf_body *body = ARENA_NEW(&file->arena, struct btf_body);
	const char *name = btf_file_text(file, entry->name_off);

	*body = (struct btf_body){ { .load = load_body }, file, entry };
	return (struct type){
		.kind = is_enum(entry) ? TYPE_ENUM : TYPE_STRUCT,
		.name = arena_format(&file->arena, "%s%s", keyword_of(entry),
		                     *name ? name : "{...}"),
		.size = btf_is_fwd(entry) ? 0 : entry->size,
		.is_signed = is_enum(entry) && btf_kflag(entry),
		.body = &body->body,
	};
}

static struct type convert_entry(struct btf_file *file, const struct btf_type *entry, int depth)
{
	const char *name = btf_file_text(file, entry->name_off);
	struct type type;

	switch (btf_kind(entry)) {
	case BTF_KIND_INT:
		return (struct type){ btf_int_encoding(entry) & BTF_INT_BOOL ? TYPE_BOOL
			                                                     : TYPE_INTEGER,
			              name, entry->size,
			              .is_signed = btf_int_encoding(entry) & BTF_INT_SIGNED,
			              .is_char = strcmp(name, "char") == 0 };
	case KIND_FLOAT:
		return (struct type){ TYPE_FLOAT, name, .size = entry->size };
	case BTF_KIND_PTR:
		return *type_pointer_to(&file->arena, convert(file, entry->type, depth),
		                        object_describe(file->object)->arch->word_size);
	case BTF_KIND_ARRAY:
		return (struct type){ TYPE_ARRAY, .has_count = btf_array(entry)->nelems > 0,
			              .count = btf_array(entry)->nelems,
			              .target = convert(file, btf_array(entry)->type, depth) };
	case BTF_KIND_TYPEDEF:
		return *type_named(&file->arena, convert(file, entry->type, depth), name);
	case BTF_KIND_FUNC_PROTO:
		return (struct type){ TYPE_FUNCTION, .target = convert(file, entry->type, depth) };
	default:
		break;
	}
	if (*keyword_of(entry))
		return convert_compound(file, entry);
	if (!btf_is_mod(entry) && btf_kind(entry) != KIND_TYPE_TAG)
		return (struct type){ .kind = TYPE_OTHER };
	type = *convert(file, entry->type, depth);
	type.is_const |= btf_is_const(entry);
	return type;
}

static const struct type *convert(struct btf_file *file, uint32_t number, int depth)
{
	static const struct type void_type = { .kind = TYPE_VOID, .name = "void" };
	static const struct type unknown_type = { .kind = TYPE_OTHER };
	const struct btf_type *entry = btf_file_entry(file, number);
	struct type *type = map_get(&file->types, number, 0);

	if (type || number == 0)
		return type ? type : &void_type;
	if (!entry || depth == MAX_TYPE_DEPTH)
		return &unknown_type;
	type = ARENA_NEW(&file->arena, struct type);
	*type = convert_entry(file, entry, depth + 1);
	map_put(&file->types, number, 0, type);
	return type;
}

const struct type *btf_file_convert(struct btf_file *file, uint32_t number)
{
	return convert(file, number, 0);
}

const struct type *btf_file_type(struct btf_file *file, const char *name,
                                 struct tapline_error *error)
{
	size_t length =
		text_matches_any("struct *|union *|enum *", name) ? strcspn(name, " ") + 1 : 0;
	struct suggestions near = { .wanted = name + length };
	struct definitions found =
		find_definitions(file, arena_substring(&file->arena, name, length), near.wanted);

	if (found.differ) {
		tapline_error_set(error, EINVAL, "BTF has several definitions of %s", name);
		return NULL;
	}
	if (found.number)
		return convert(file, found.number, 0);
	for (uint32_t i = 1; i < file->count; i++)
		if (is_definition(btf_file_entry(file, i)))
			suggestions_offer(&near,
			                  btf_file_text(file, btf_file_entry(file, i)->name_off));
	tapline_error_set(error, ENOENT, "BTF has no type %s", name);
	suggestions_hint(&near, error);
	return NULL;
}

void btf_file_find_constants(struct btf_file *file, const char *prefix, constant_list *found)
{
	for (uint32_t number = 1; number < file->count; number++) {
		const struct btf_type *entry = btf_file_entry(file, number);

		for (uint32_t i = 0; is_enum(entry) && i < btf_vlen(entry); i++)
			if (text_starts_with(convert_enumerator(file, entry, i).name, prefix))
				LIST_ADD(&file->arena, found, convert_enumerator(file, entry, i));
	}
}
