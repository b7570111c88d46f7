/* SPDX-License-Identifier: MIT */
/* What debuginfo tells of the function in question: its result, its lines and its calls. */
#ifndef ANALYSIS_WHY_OUTLINE_H
#define ANALYSIS_WHY_OUTLINE_H

#include "base/errno-names.h"
#include "debug/function.h"
#include "spec/spec.h"
#include "syntax/body.h"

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
	/* Not 0: jumps lead to `address` too, so the call itself is watched as well, here. */
	uint64_t departure;
};

struct outline {
	/*
	 * Whose lines to follow: the function's, or those that a macro such as SYSCALL_DEFINE
	 * wraps.
	 */
	const char *body;
	LIST_OF(struct source_body) definitions;
	enum result_kind result;
	bool in_kernel;
	LIST_OF(struct inner_call) calls;
};

/* Covers all compiled copies of the function. With none, the outline stays empty. */
void outline_function(struct outline *outline, struct arena *arena, struct debug *debug,
                      const struct probe_point *point);

#endif
