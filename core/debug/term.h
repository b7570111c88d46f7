/* SPDX-License-Identifier: MIT */
/*
 * Terms: how a 64-bit number follows from the machine's state at a hit. They are trees that never
 * change. Making one folds constants, and one with a missing part is itself missing.
 */
#ifndef DEBUG_TERM_H
#define DEBUG_TERM_H

#include <tapline/event.h>
#include <tapline/site.h>

#include "base/memory.h"

struct object;

enum term_kind {
	TERM_MISSING,        /* status, reason */
	TERM_CONSTANT,       /* number */
	TERM_REGISTER,       /* number: its position in the arch's table */
	TERM_FLOAT_REGISTER, /* 8 bytes, or `width`, from byte `number`: see tapline_float_bank */
	TERM_ADDRESS,        /* where `number` of `object` is at run time */
	TERM_LOAD,           /* the `width` bytes at a */
	TERM_BLOCK,          /* likewise, but any width: not a number, only for slicing */
	TERM_STRING,   /* the string at a, at most `width` bytes unless that is 0: not a number */
	TERM_COMM,     /* the task's name: not a number */
	TERM_SLICE,    /* `width` bytes of block a from byte `number`; with b, a block from b */
	TERM_ENTRY,    /* what a was when the function was entered */
	TERM_SELECT,   /* a ? b : c, of which one may be missing */
	TERM_INITIAL,  /* a place not yet made, which will hold what is at a; or zeros, without a */
	TERM_SPECIAL,  /* opcode `width`, operand `number` */
	TERM_CAPTURED, /* once lowered: capture `number`, of the function's entry if `at_entry` */

	/* a op b */
	TERM_ADD,
	TERM_SUBTRACT,
	TERM_MULTIPLY,
	TERM_AND,
	TERM_OR,
	TERM_XOR,
	TERM_SHIFT_LEFT,
	TERM_SHIFT_RIGHT,
	TERM_SHIFT_RIGHT_SIGNED,
	TERM_SIGN_EXTEND, /* from b bits */
	TERM_SWAP_BYTES,  /* the low b */
	TERM_DIVIDE,
	TERM_DIVIDE_SIGNED,
	TERM_REMAINDER,
	TERM_REMAINDER_SIGNED,
	TERM_EQUAL,
	TERM_LESS,
	TERM_LESS_SIGNED,
	/* A, unless it could be a negative number of b bits that lacks its sign. */
	TERM_SURE_OF_SIGN,
	/* The address a, which matters only if b is all ones. A backend that can reads at a & b. */
	TERM_MASKED,

	/* Of the bits of doubles. */
	TERM_FLOAT_ADD,
	TERM_FLOAT_SUBTRACT,
	TERM_FLOAT_MULTIPLY,
	TERM_FLOAT_DIVIDE,
	TERM_FLOAT_EQUAL,
	TERM_FLOAT_LESS,
	TERM_FLOAT_CONVERT,     /* b is a CONVERSION() */
	TERM_FLOAT_OF_EXTENDED, /* the x87's number, of which a is the low part, as a double */
};

enum number_format { NUMBER_SIGNED, NUMBER_UNSIGNED, NUMBER_FLOAT, NUMBER_DOUBLE };

#define CONVERSION(from, to) ((uint64_t)(from) << 4 | (to))

struct term {
	enum term_kind kind;
	uint32_t width;
	uint32_t weight; /* how many terms the tree has */
	bool user;       /* of memory: it is the current task's */
	bool at_entry;
	bool is_frame; /* of a register or an entry's: the stack lies around where it points */
	uint64_t number;
	const struct term *a, *b, *c;
	struct object *object;
	enum tapline_status status;
	const char *reason;
};

const struct term *term_make(struct arena *arena, struct term parts);
const struct term *term_missing(struct arena *arena, enum tapline_status status,
                                const char *reason);
const struct term *term_unavailable(struct arena *arena, const char *reason);
const struct term *term_optimized_out(struct arena *arena);
const struct term *term_constant(struct arena *arena, uint64_t number);
const struct term *term_register(struct arena *arena, uint32_t index);
const struct term *term_float_register(struct arena *arena, uint64_t offset);
const struct term *term_select(struct arena *arena, const struct term *test,
                               const struct term *then, const struct term *otherwise);
const struct term *term_load(struct arena *arena, const struct term *address, uint32_t width,
                             bool user);
const struct term *term_binary(struct arena *arena, enum term_kind kind, const struct term *a,
                               const struct term *b);
/* a op constant */
const struct term *term_with(struct arena *arena, enum term_kind kind, const struct term *a,
                             uint64_t b);
/* The low bits, widened to 64. */
const struct term *term_extend(struct arena *arena, const struct term *term, unsigned bits,
                               bool is_signed);

/* Integers have 64 bits here. */
const struct term *term_convert(struct arena *arena, const struct term *term,
                                enum number_format from, enum number_format to);
/*
 * A backend cannot choose between addresses. So a read at a choice of addresses becomes a choice
 * of reads, which is left for later.
 */
const struct term *term_with_choices_first(struct arena *arena, const struct term *term);

/* Splits off a constant that is added. Returns what is left. */
const struct term *term_split_offset(const struct term *term, int64_t *offset);
/* Drops masks and extensions that leave the low bits as they are. */
const struct term *term_low_bits(const struct term *term, unsigned bits);
bool term_reads_memory(const struct term *term);
bool term_equal(const struct term *a, const struct term *b);
bool term_contains(const struct term *term, enum term_kind kind);
/* Whether it has a leaf like `wanted`, such as a certain register. */
bool term_mentions(const struct term *term, const struct term *wanted);

/* False if there is no result, as for a division by zero. */
bool term_apply(enum term_kind kind, uint64_t a, uint64_t b, uint64_t *result);

#endif
