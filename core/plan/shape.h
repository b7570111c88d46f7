/* SPDX-License-Identifier: MIT */
/* How a place becomes a value: the terms to read, and how to present them. */
#ifndef PLAN_SHAPE_H
#define PLAN_SHAPE_H

#include "debug/term.h"
#include "debug/type.h"

enum form {
	FORM_NUMBER, /* term */
	FORM_STRING, /* term: a TERM_STRING or TERM_COMM */
	FORM_SYMBOL, /* term: an address, to be named */
	/* The children are numbers, which spell these in the order of memory. */
	FORM_CHARACTERS,
	FORM_IP_ADDRESS,
	/* The children are the elements or members. A term is how many elements there are. */
	FORM_ARRAY,
	FORM_STRUCT,
	FORM_WIDE_CHARACTERS, /* the children are the units of UTF-16 or UTF-32; a term likewise */
	FORM_COUNTED_STRING,  /* term: a TERM_STRING; the child is its length */
	FORM_CONDITIONAL,     /* the child, if term is not 0; else `otherwise` */
	FORM_VARIANT,         /* the child that has term as its tag, or else the default one */
	FORM_LONG_NUMBER,     /* the children are its low and high 64 bits */
};

enum label {
	LABEL_NONE,
	LABEL_BOOL,
	LABEL_CHAR,
	LABEL_ENUM,
	LABEL_FLAGS,
	LABEL_ERRNO,  /* of either sign */
	LABEL_RESULT, /* an errno only if it is negative */
	LABEL_FUNCTION,
};

struct shape {
	enum form form;
	enum tapline_value_kind kind;
	uint32_t width;
	const char *name; /* of a member */
	const struct term *term;
	const struct term *pointer; /* of a string nobody asked for: shown if that cannot be read */
	uint64_t capacity;          /* of a string in an array: at that length it is whole */
	enum label label;
	const struct type_body *enumeration; /* or the flags */
	const char *otherwise;
	uint64_t tag;
	bool is_default;
	bool is_truncated; /* there is more than the children */
	LIST_OF(struct shape *) children;
};

/* If none of it can be had, a missing term that says why; else NULL. */
const struct term *shape_absence(const struct shape *shape);

#endif
