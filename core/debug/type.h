/* SPDX-License-Identifier: MIT */
/* Types, whether from DWARF or BTF. Typedefs and qualifiers are folded into what they name. */
#ifndef DEBUG_TYPE_H
#define DEBUG_TYPE_H

#include <tapline/event.h>

#include "base/text.h"

enum type_kind {
	TYPE_VOID,
	TYPE_INTEGER,
	TYPE_BOOL,
	TYPE_ENUM,
	TYPE_FLOAT,
	TYPE_POINTER,
	TYPE_ARRAY,
	TYPE_STRUCT, /* unions and classes too */
	TYPE_FUNCTION,
	TYPE_OTHER,
};

struct member {
	const char *name; /* NULL for an anonymous member or a base class */
	const struct type *type;
	uint64_t bit_offset; /* in the order of memory, as DW_AT_data_bit_offset counts */
	uint32_t bit_size;   /* 0 unless it is a bitfield */
	bool is_base;
	bool is_virtual; /* its offset is known only at run time */
	/* Of a virtual base: where in the object's vtable that offset is; 0 if it is not known. */
	int64_t vtable_offset;
};

/* One of the forms that a Rust enumeration takes. */
struct variant {
	struct member member;
	uint64_t tag;
	bool is_default; /* it has every tag that no other has */
};

/* The scoped names of Go's types, which it marks whatever they are called. */
#define GO_STRING "go string"
#define GO_SLICE "go slice"

typedef LIST_OF(struct tapline_constant) constant_list;

/* The inside of a structure or enumeration, read when first wanted. */
struct type_body {
	void (*load)(struct type_body *body); /* NULL once it has run */
	const char *problem;                  /* why there is no definition; else NULL */
	uint64_t size;
	LIST_OF(struct member) members;
	constant_list enumerators;
	LIST_OF(struct variant) variants;
	struct member discriminant;   /* of the variants; has no type if there is only one */
	const char *scoped_name;      /* NULL in C */
	const struct type *parameter; /* a template's first type; may be NULL */
	bool is_nontrivial;           /* C++ passes it by reference, or may */
	bool has_plain_alignment;     /* it is known to need no more than its members do */
	bool is_by_reference;         /* C++ surely passes it by reference */
};

struct type {
	enum type_kind kind;
	const char *name; /* such as "size_t" or "struct file"; NULL for a bare pointer or array */
	uint64_t size;    /* use type_size() */
	bool is_signed;
	bool is_char;      /* plain char */
	bool is_wide_char; /* a unit of UTF-16 or UTF-32, such as wchar_t */
	bool is_const;
	bool is_big_endian;  /* __be16 and its kin */
	bool is_reversed;    /* stored in the other byte order than the machine's */
	bool is_reference;   /* of a pointer */
	bool is_borrow;      /* of a pointer: Rust's or Go's, which is to one value and no array */
	bool is_vector;      /* of an array: it fills a register */
	bool is_long_double; /* of a float: not the other kind of its size */
	bool is_complex;     /* of a structure */
	bool has_count;      /* of an array */
	uint64_t count;
	const void *bounds;        /* of an array of variable length: a Dwarf_Die */
	const struct type *target; /* of a pointer or array; a function's result */
	struct type_body *body;    /* use type_body() */
};

/* glibc's own name for the type of errno. */
#define ERRNO_TYPE "error_t"

const struct type_body *type_body(const struct type *type);
/* 0 if it is not known. */
uint64_t type_size(const struct type *type);
bool type_is_integer(const struct type *type);
bool type_is_named_wide_char(const struct type *type);
/* As perf probe spells it: "struct file*". */
const char *type_spelling(struct arena *arena, const struct type *type);

const struct type *type_integer(struct arena *arena, uint64_t size, bool is_signed);
const struct type *type_pointer_to(struct arena *arena, const struct type *target, uint64_t size);
const struct type *type_named(struct arena *arena, const struct type *type, const char *name);
/* C's own types, and those of <stdint.h> and the kernel such as u32; else NULL. */
const struct type *type_builtin(struct arena *arena, const char *name, uint64_t word_size);

/* Looks inside anonymous members and base classes too. The offset is from the start of `type`. */
bool type_find_member(const struct type *type, const char *name, struct member *found,
                      struct suggestions *near);

#endif
