/* SPDX-License-Identifier: MIT */
/* What the files that read BTF share. */
#ifndef DEBUG_BTF_PRIVATE_H
#define DEBUG_BTF_PRIVATE_H

#include <linux/btf.h>
#include <stdint.h>

/* The kernel that is traced may be newer than the headers, which then lack all this. */
#undef BTF_INFO_KIND
#define BTF_INFO_KIND(info) ((info) >> 24 & 0x7f)
enum { KIND_FLOAT = 16, KIND_TYPE_TAG = 18, KIND_ENUM64 = 19 };

struct wide_enumerator {
	uint32_t name_off, low, high;
};

#include <bpf/btf.h>
#include <bpf/libbpf.h>

#include "base/map.h"
#include "debug/btf.h"
#include "object/optional.h"

/* A function in memory, and the group of entries that describes it. */
struct grouped {
	uint64_t address;
	const char *name;
	const void *group;
};

struct btf_file {
	struct arena arena;
	struct object *object;
	struct btf *base; /* a module's types continue the kernel's */
	struct btf *own;
	uint32_t first_own, count; /* of type numbers */
	struct map types;          /* by number */
	struct map functions;      /* by the hash of a name */
	bool is_sorted;            /* nearly all of those are in order of name */
	LIST_OF(struct grouped) by_address;

	OPTIONAL_FUNCTION(libbpf_set_print);
	OPTIONAL_FUNCTION(libbpf_get_error);
	OPTIONAL_FUNCTION(btf__parse_split);
	OPTIONAL_FUNCTION(btf__free);
	OPTIONAL_FUNCTION(btf__type_by_id);
	OPTIONAL_FUNCTION(btf__name_by_offset);
};

static inline const struct btf_type *btf_file_entry(const struct btf_file *file, uint32_t number)
{
	return file->btf__type_by_id(file->own, number);
}

static inline const char *btf_file_text(const struct btf_file *file, uint32_t offset)
{
	const char *text = file->btf__name_by_offset(file->own, offset);

	return text ? text : "";
}

const struct type *btf_file_convert(struct btf_file *file, uint32_t number);

#endif
