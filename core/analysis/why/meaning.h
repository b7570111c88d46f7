/* SPDX-License-Identifier: MIT */
/* What the text of a C expression tells of its value. */
#ifndef ANALYSIS_WHY_MEANING_H
#define ANALYSIS_WHY_MEANING_H

#include "syntax/cfg.h"

/* What a call returned. */
struct outcome {
	int64_t number;
	const char *text; /* as people read it: -EINVAL, NULL */
	/* Where the code sets it with no test and no call for it: what looks like one is a macro.
	 */
	number_list setting_lines;
};

enum origin_kind {
	ORIGIN_CONSTANT, /* the outcome, or a name whose value is not known */
	ORIGIN_OTHER_CONSTANT,
	ORIGIN_VARIABLE,
	ORIGIN_CALL,
	ORIGIN_ADDRESS, /* a callee was given the variable's address */
	ORIGIN_COMPUTED,
};

/* Where a value may come from. */
struct origin {
	enum origin_kind kind;
	bool is_error;                /* a constant that tells of a failure */
	const struct token *variable; /* of ORIGIN_VARIABLE */
	struct span callee;           /* of ORIGIN_CALL and ORIGIN_ADDRESS */
};

typedef LIST_OF(struct origin) origin_list;

/*
 * What a statement may put in a variable or, for NULL, return. Where it may leave the variable as
 * it is, the variable itself is among them.
 */
origin_list origins_in(struct arena *arena, const struct statement *statement,
                       const struct token *variable, const struct outcome *outcome);

enum truth { IS_FALSE, IS_TRUE, IS_UNKNOWN };

/* How a test comes out if the variable has this value after it. */
enum truth truth_of(const struct statement *test, const struct token *variable,
                    const struct outcome *outcome);
/* The variable that the text mentions; NULL if there is none, or more than one. */
const struct token *sole_variable(struct span text);
/* What the text calls; empty if there is no call, or more than one. */
struct span sole_callee(struct span text);

#endif
