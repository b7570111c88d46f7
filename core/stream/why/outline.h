/* SPDX-License-Identifier: MIT */
/* What debuginfo tells of the function in question: its result, its lines and its calls. */
#ifndef STREAM_WHY_OUTLINE_H
#define STREAM_WHY_OUTLINE_H

#include "debug/unit.h"
#include "spec/spec.h"

/* The kernel keeps this many values below zero for errors, in pointers too. */
enum { LAST_ERROR_NUMBER = 4095 };

enum result_kind {
	RESULT_UNKNOWN,
	RESULT_NONE,
	RESULT_SIGNED,
	RESULT_WORD, /* unsigned, and as wide as a pointer */
	RESULT_POINTER,
	RESULT_BOOL,
	RESULT_OTHER,
};

/* A call whose result could become the function's own. */
struct inner_call {
	/* Where to look: just after it, when the result is there; or at the jump of a tail call. */
	uint64_t address;
	bool is_tail_call;
	enum result_kind result;
	uint32_t line;
	uint32_t first_line; /* of its statement */
	const char *callee;  /* NULL if it is not known */
	/* What the line calls, if the call is in that function's inlined code. */
	const char *inlined;
	bool is_watched; /* a probe reads its result */
};

typedef LIST_OF(uint32_t) line_list;

struct home {
	struct unit *unit;
	const char *file;
};

struct outline {
	LIST_OF(struct home) homes; /* of each copy */
	enum result_kind result;
	line_list lines; /* where statements begin, in order */
	LIST_OF(struct inner_call) calls;
};

/* Covers all compiled copies of the function. With none, the outline stays empty. */
void outline_function(struct outline *outline, struct arena *arena, struct debug *debug,
                      const struct probe_point *point);

#endif
