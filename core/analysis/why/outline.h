/* SPDX-License-Identifier: MIT */
/* What debuginfo tells of the function in question: its result, its lines and its calls. */
#ifndef ANALYSIS_WHY_OUTLINE_H
#define ANALYSIS_WHY_OUTLINE_H

#include "base/errno-names.h"
#include "debug/function.h"
#include "spec/spec.h"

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

typedef LIST_OF(uint32_t) number_list;

/* One definition of the function, over all its compiled copies. */
struct source_body {
	struct unit *unit;
	const char *file;
	uint32_t first_line;
	/* False if optimised code has lines for its instructions only, and so out of order. */
	bool marks_statements;
	LIST_OF(struct source_point) starts; /* of statements, with their columns */
	number_list lines;                   /* where statements begin, in order */
	number_list branching_lines; /* with a branch that is no inlined callee's, in order */
	/* Lines after which another begins with no branch between: the first << 32 | the second. */
	LIST_OF(uint64_t) runs;
	/* Lines whose own code loads an error: the line << 32 | its errno. */
	LIST_OF(uint64_t) errors;
	number_list calling_lines; /* with a call that has a result, inlined or not; in order */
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

void lines_sort(number_list *lines);
/* They must be in order. */
bool lines_include(const number_list *lines, uint32_t line);
/* False if the text has no code where a statement is said to start, as after an edit. */
bool definition_fits(const struct source_body *definition, const string_list *text);
bool definition_runs_into(const struct source_body *definition, uint32_t line, uint32_t next);
/* Those that load this result, and neither test nor call anything for it. In order. */
number_list definition_lines_setting(const struct source_body *definition, struct arena *arena,
                                     int64_t result);

/* Covers all compiled copies of the function. With none, the outline stays empty. */
void outline_function(struct outline *outline, struct arena *arena, struct debug *debug,
                      const struct probe_point *point);

#endif
