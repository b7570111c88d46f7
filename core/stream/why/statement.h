/* SPDX-License-Identifier: MIT */
/*
 * Reads the C statement that starts on a line, as far as that can be done without a preprocessor.
 * Debuginfo tells which lines ran, but not which of them leave the function.
 */
#ifndef STREAM_WHY_STATEMENT_H
#define STREAM_WHY_STATEMENT_H

#include "debug/source.h"

/* The lines of one file. */
struct listing {
	/* NULL beyond the end, or if the file is not at hand. */
	const char *(*line)(const struct listing *listing, uint32_t number);
};

struct source_listing {
	struct listing listing;
	const struct source *source;
};

/* The source may be NULL. */
struct source_listing source_listing_of(const struct source *source);

enum statement_kind {
	STATEMENT_UNKNOWN, /* there is no source */
	STATEMENT_PLAIN,
	STATEMENT_BRACE, /* just the end of a block */
	STATEMENT_IF,
	STATEMENT_SWITCH,
	STATEMENT_RETURN,
	STATEMENT_GOTO,
	STATEMENT_BREAK,
};

struct statement {
	enum statement_kind kind;
	const char *text;  /* a test's condition; what is returned; else the whole statement */
	uint32_t head_end; /* the last line of that text */
	uint32_t body_end; /* of a test: the last line before any `else` */
	const char *body;  /* of a test; else NULL */
	/* Of a test: the kind of its body's last statement, and that one's text. */
	enum statement_kind ending;
	const char *ending_text;
	/* In `variable = callee(...)` and `return callee(...)`; else NULL. Macros do not count. */
	const char *variable, *callee;
};

struct statement statement_at(struct arena *arena, const struct listing *listing, uint32_t line);
/* The first line after `from` that has this label; 0 if the function ends first. */
uint32_t statement_find_label(const struct listing *listing, uint32_t from, const char *label);
/* Whether the text has this identifier. */
bool statement_mentions(const char *text, const char *word);

#endif
