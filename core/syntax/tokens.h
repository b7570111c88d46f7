/* SPDX-License-Identifier: MIT */
/* The source of one function as tokens, as far as that can be done without a preprocessor. */
#ifndef SYNTAX_TOKENS_H
#define SYNTAX_TOKENS_H

#include "syntax/body.h"

struct token {
	const char *text;
	uint32_t line;
	struct token *closer;         /* of an opening bracket; else NULL */
	const struct token *variable; /* where this local variable is declared; else NULL */
};

/* Its brackets are balanced, and the tokens just before and after it exist. */
struct span {
	struct token *first, *end;
};

/* From the function's name to its closing brace. Empty if the text has no such thing there. */
struct span tokens_of_function(struct arena *arena, const string_list *text,
                               const struct source_body *definition);

enum macro_kind { MACRO_UNKNOWN, MACRO_STAYS, MACRO_JUMPS };

/* By its definitions in the text. One that uses other macros may hide a jump. */
enum macro_kind macro_kind_of(const string_list *text, const char *name);

/* Whether it is one of these, which are joined by spaces. */
bool token_is(const struct token *token, const char *choices);
bool token_is_word(const struct token *token);
/* A word in capitals, as macros are. */
bool token_is_macro(const struct token *token);
/* The token after it, or after the brackets that it opens. */
struct token *token_skip(struct token *token);
struct span token_inside(struct token *opener);

/* The first of these outside brackets; else the span's end. */
struct token *span_find(struct span span, const char *choices);
bool span_mentions(struct span span, const struct token *variable);
const char *span_text(struct arena *arena, struct span span);

#endif
