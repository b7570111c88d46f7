/* SPDX-License-Identifier: MIT */
/*
 * The control-flow graph of a function's source. Debuginfo tells which lines ran, but optimised
 * code has no instruction for most `goto out;` and `return -EINVAL;`.
 */
#ifndef SYNTAX_CFG_H
#define SYNTAX_CFG_H

#include "syntax/tokens.h"

enum statement_kind {
	STATEMENT_PLAIN,
	STATEMENT_TEST, /* of an `if` or a loop; its first successor is for true */
	STATEMENT_SWITCH,
	STATEMENT_JUMP, /* a `continue`, or one that is implied, as before an `else` */
	STATEMENT_GOTO, /* `break` too */
	STATEMENT_RETURN,
};

typedef LIST_OF(struct statement *) statement_list;

struct statement {
	enum statement_kind kind;
	size_t index;
	struct span text; /* a test's condition; what is returned; else the whole statement */
	uint32_t first_line, last_line; /* 0 if it is implied */
	size_t end;                     /* of a test: the index after all that it governs */
	bool is_loop_macro;             /* such as list_for_each(...): its text is no condition */
	bool may_leave;                 /* it may be a macro that returns, or goes to a label */
	bool is_check; /* and that is likely: the macro has a jump, or is given an error */
	bool is_labelled;
	statement_list next, previous;
};

struct cfg {
	statement_list statements; /* in the order of the source; the first is the entry */
	struct span body;
};

/* NULL if the text is not understood, or is not what was compiled. */
const struct cfg *cfg_parse(struct arena *arena, const string_list *text,
                            const struct source_body *definition);

bool statement_has_line(const struct statement *statement, uint32_t line);
bool statement_is_test(const struct statement *statement);
/* Whether `inner` is in a branch of the test. */
bool statement_governs(const struct statement *test, const struct statement *inner);

#endif
