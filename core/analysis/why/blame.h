/* SPDX-License-Identifier: MIT */
/* Notes, among the lines that a failed call ran, the deciding test and the callee at fault. */
#ifndef ANALYSIS_WHY_BLAME_H
#define ANALYSIS_WHY_BLAME_H

#include "analysis/why/routes.h"

struct line_note {
	const char *text;   /* may be NULL */
	uint32_t last_line; /* of a deciding test that takes several; else 0 */
};

/* A line that must have run, though no probe saw it. */
struct inferred_line {
	int after; /* this visit */
	uint32_t line;
	struct line_note note;
};

struct blame {
	struct line_note *notes; /* for each visit */
	LIST_OF(struct inferred_line) inferred;
	int end;      /* the visits from here on only clean up */
	bool is_open; /* no line could be blamed */
};

/* The evidence may lack a graph. */
struct blame blame_trail(struct arena *arena, const struct evidence *evidence);

#endif
