/* SPDX-License-Identifier: MIT */
/* One conversion of a tracepoint's print format, and what its argument is made of. */
#ifndef COMMON_CONVERSION_H
#define COMMON_CONVERSION_H

#include <string.h>

#include "common/print-format.h"

struct conversion {
	const char *before;  /* the text since the last one */
	const char *letters; /* the conversion's, and those that the kernel allows after a p */
	int zero_padding;
	unsigned bits; /* of its argument */
	unsigned word_bits;
	struct c_expression *argument; /* NULL if it is not understood */
	const char *field;             /* the one that the argument is made from; else NULL */
	struct conversion *next;
};

static inline bool starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool is_field(const struct c_expression *expression)
{
	return expression->kind == C_MEMBER && expression->first->kind == C_NAME &&
	       strcmp(expression->first->text, "REC") == 0;
}

static inline bool is_call_of(const struct c_expression *expression, const char *prefix)
{
	return expression->kind == C_CALL && expression->first &&
	       starts_with(expression->text, prefix);
}

static inline const struct c_expression *without_casts(const struct c_expression *expression)
{
	while (expression->kind == C_CAST)
		expression = expression->first;
	return expression;
}

/* ntohs() expands to a choice between a constant's arithmetic and a call. */
static inline const struct c_expression *swapping_call(const struct c_expression *expression)
{
	expression = without_casts(expression);
	if (expression->kind == C_CHOICE &&
	    is_call_of(without_casts(expression->first), "__builtin_constant_p"))
		return swapping_call(expression->first->next->next);
	return is_call_of(expression, "__fswab") || is_call_of(expression, "__builtin_bswap")
	               ? expression
	               : NULL;
}

static inline bool is_whole_field(const struct c_expression *argument)
{
	argument = without_casts(argument);
	if (argument->kind == C_UNARY && *argument->text == '&')
		argument = argument->first;
	return is_field(argument) ||
	       (is_call_of(argument, "__get_") && !strstr(argument->text, "_len"));
}

static inline bool is_address(const struct conversion *conversion)
{
	return starts_with(conversion->letters, "pI") || starts_with(conversion->letters, "pM");
}

#endif
