/* SPDX-License-Identifier: MIT */
/* What shape.c and display.c share. */
#ifndef PLAN_SHAPER_H
#define PLAN_SHAPER_H

#include "plan/lvalue.h"

/* Limits on what is shown without being asked for by length. */
enum { MAX_BYTES = 2048, MAX_ELEMENTS = 64, MAX_CHARACTERS = 256, MAX_NESTING = 16 };
/* Of an array whose length varies, where each takes reads of its own. */
enum { MAX_COSTLY_ELEMENTS = 8 };
/* Most wide strings end in this many bytes, and some backends read a block whole or not at all. */
enum { FIRST_WIDE_BLOCK = 64 };

struct shaper {
	const struct lexical_scope *scope;
	struct arena *arena;
	uint32_t block_size;
	uint64_t bit_limit; /* in the storage: nothing beyond it was captured */
	int depth;
	/* The storage that was read in blocks, and the lvalue that it stands for. */
	const struct storage *blocks;
	struct lvalue original;
};

struct shape *new_shape(const struct shaper *shaper, struct shape shape);
struct shape *number_shape(const struct shaper *shaper, const struct term *term,
                           enum tapline_value_kind kind, uint64_t width);
struct lvalue lvalue_in_blocks(struct shaper *shaper, const struct lvalue *lvalue, uint64_t size);
struct shape *spelled_shape(const struct shaper *shaper, const struct lvalue *lvalue,
                            enum form form, uint64_t size);
struct shape *string_shape(const struct shaper *shaper, const struct lvalue *start, uint32_t limit,
                           bool user);
struct shape *characters_shape(struct shaper *shaper, const struct lvalue *array, bool user);
struct shape *wide_string_shape(const struct shaper *outer, const struct lvalue *start,
                                const struct type *array, uint64_t limit, bool user);
struct shape *library_shape(struct shaper *shaper, const struct lvalue *lvalue, bool as_text,
                            uint32_t limit);
struct shape *natural_shape(struct shaper *shaper, const struct lvalue *lvalue);

/* flags.c: the names for bits, as enumerators in the order to try them. NULL outside the kernel. */
const struct type_body *gfp_flags(const struct lexical_scope *scope);
/* Those of the type itself, if it has any that begin so. NULL after an error in the scope. */
const struct type_body *flags_of_prefix(const struct lexical_scope *scope, const struct type *type,
                                        const char *prefix, unsigned bits);

#endif
