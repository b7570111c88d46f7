/* SPDX-License-Identifier: MIT */
/* What the compiled code tells of a function's source. */
#ifndef SYNTAX_BODY_H
#define SYNTAX_BODY_H

#include "debug/function.h"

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

void lines_sort(number_list *lines);
/* They must be in order. */
bool lines_include(const number_list *lines, uint32_t line);
/* False if the text has no code where a statement is said to start, as after an edit. */
bool definition_fits(const struct source_body *definition, const string_list *text);
bool definition_runs_into(const struct source_body *definition, uint32_t line, uint32_t next);
/* Those that load this result, and neither test nor call anything for it. In order. */
number_list definition_lines_setting(const struct source_body *definition, struct arena *arena,
                                     int64_t result);

#endif
