/* SPDX-License-Identifier: MIT */
/*
 * What a backend with TAPLINE_CAN_EVALUATE may do with a hit before the host sees it: drop it, keep
 * it until its call returns, or count it in a row. All three only save work. A backend that is in
 * any doubt about a hit, or has no room for it, delivers it as usual.
 */
#ifndef TAPLINE_EXPRESSION_H
#define TAPLINE_EXPRESSION_H

#include <tapline/plugin.h>

/*
 * An expression is unknown if an operand is: a capture that faulted, or a kind that the backend
 * does not know. BOTH and EITHER are the exceptions, when the other operand decides them.
 */
enum tapline_expression_kind {
	TAPLINE_EXPRESSION_UNKNOWN = 0,

	/* Numbers of 64 bits. */
	TAPLINE_EXPRESSION_CONSTANT = 1, /* `number` */
	/* `capture`: its number if `width` is 0, else that many of its bytes from `number` on. */
	TAPLINE_EXPRESSION_CAPTURED = 2,
	TAPLINE_EXPRESSION_ARITHMETIC = 3, /* `number` is the tapline_opcode of left op right */
	TAPLINE_EXPRESSION_DURATION = 4,   /* nanoseconds since the call's entry */
	TAPLINE_EXPRESSION_PID = 5,
	TAPLINE_EXPRESSION_TID = 6,
	TAPLINE_EXPRESSION_CPU = 7,
	/*
	 * Only as a key: the id that learn_stack() has given for the hit's stack. If `number` is
	 * not 0, no more of the kernel's chain than that matters.
	 */
	TAPLINE_EXPRESSION_STACK = 8,

	/* Texts. */
	TAPLINE_EXPRESSION_COMM = 16,
	TAPLINE_EXPRESSION_STRING = 17, /* `capture` */

	/* Tests. A constant is one too, and holds unless it is 0. */
	TAPLINE_EXPRESSION_EQUAL = 32,
	TAPLINE_EXPRESSION_LESS = 33,        /* by the sign of `is_signed` */
	TAPLINE_EXPRESSION_IS_TEXT = 34,     /* left is `text` */
	TAPLINE_EXPRESSION_STARTS_WITH = 35, /* likewise */
	TAPLINE_EXPRESSION_NOT = 36,         /* of left */
	TAPLINE_EXPRESSION_BOTH = 37,
	TAPLINE_EXPRESSION_EITHER = 38,
};

struct tapline_expression {
	uint32_t size;
	uint32_t kind; /* enum tapline_expression_kind */
	const struct tapline_expression *left, *right;
	uint64_t number;
	const char *text;
	uint32_t capture; /* its position among the site's; with `at_entry`, the entry site's */
	uint32_t width;
	bool at_entry;
	bool is_signed;
};

/*
 * The sites of a call that the backend may pair. It keeps a hit of the entry, and gives it as the
 * `entry` of the same thread's next hit of a return with the same frame.
 */
struct tapline_pairing {
	uint32_t size;
	uint32_t entry_site; /* its position in the request; at the entry, the site's own */
	const struct tapline_expression *frame;
};

/* A row of a histogram holds different numbers only after this many have had rows of their own. */
#define TAPLINE_EXACT_NUMBERS 33

/* Hits that pass the filter and have equal keys may be delivered together, as tapline_counts. */
struct tapline_aggregation {
	uint32_t size;
	uint32_t key_count;
	const struct tapline_expression *const *keys;     /* numbers and texts */
	const struct tapline_expression *const *measures; /* numbers, each with its `is_signed` */
	uint32_t measure_count;
	/*
	 * The first measure is for a histogram. Its numbers in one row are equal, or else lie
	 * between the same two powers of two. Those from -4095 to -1 are never mixed.
	 */
	bool has_histogram;
};

#endif
