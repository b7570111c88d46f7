/* SPDX-License-Identifier: MIT */
/* C's integer expressions, as macros and tracepoints' print formats have them. */
#ifndef LIB_C_EXPRESSION_H
#define LIB_C_EXPRESSION_H

#include <stdbool.h>
#include <stdint.h>

#include "lib/arena.h"

struct c_integer {
	uint64_t value; /* extended to 64 bits as its type says */
	uint8_t bits;
	bool is_signed;
};

enum c_kind {
	C_INTEGER,
	C_STRING, /* text */
	C_NAME,   /* text */
	C_MEMBER, /* first->text */
	C_INDEX,  /* first[second] */
	C_CALL,   /* text(first, ...) */
	C_LIST,   /* { first, ... } */
	C_CAST,   /* of first to the type of `integer`, which has 0 bits if it is not known */
	C_UNARY,  /* text first */
	C_BINARY, /* first text second */
	C_CHOICE, /* first ? second : third */
};

struct c_expression {
	enum c_kind kind;
	unsigned height;
	struct c_integer integer;
	const char *text;
	struct c_expression *first; /* of its operands */
	struct c_expression *next;  /* among those of the expression above */
};

/*
 * Takes one expression and the space after it, and works out what is constant in it. The text may
 * be foreign. NULL if it is beyond this parser, or memory has run out.
 */
struct c_expression *c_parse(struct arena *arena, const char **text, unsigned word_size);

/* Gives the value of a name, member, element or call. False if it has none. */
typedef bool c_lookup(void *context, const struct c_expression *expression,
                      struct c_integer *result);

/* `lookup` may be NULL. */
bool c_evaluate(const struct c_expression *expression, c_lookup *lookup, void *context,
                struct c_integer *result);
struct c_integer c_convert(uint64_t value, unsigned bits, bool is_signed);

#endif
