/* SPDX-License-Identifier: MIT */
#include "analysis/why/meaning.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/errno-names.h"

enum { DEEPEST_EXPRESSION = 64 };

/* These hand on their argument, be it as another type. */
#define WRAPPERS "likely unlikely ERR_PTR PTR_ERR ERR_CAST PTR_ERR_OR_ZERO"

static bool is_call_of(struct span text, const char *names)
{
	return text.end - text.first > 2 && token_is(text.first, names) &&
	       text.first[1].closer == text.end - 1;
}

static bool is_cast(struct span text)
{
	struct token *after = token_skip(text.first);

	for (struct token *token = text.first + 1; token < after - 1; token++)
		if (token->variable || !(token_is_word(token) || token_is(token, "*")))
			return false;
	return token_is(text.first, "(") && after < text.end &&
	       (isalnum((unsigned char)*after->text) || token_is_word(after) ||
	        (token_is(after, "- (") && !token_is_macro(text.first + 1)));
}

/* Without brackets, wrappers and casts. */
static struct span bare(struct span text)
{
	while (text.first < text.end) {
		if (token_is(text.first, "(") && text.first->closer == text.end - 1)
			text = token_inside(text.first);
		else if (is_call_of(text, WRAPPERS))
			text = token_inside(text.first + 1);
		else if (is_cast(text))
			text.first = token_skip(text.first);
		else
			break;
	}
	return text;
}

static bool number_of(struct span text, int64_t *number)
{
	bool is_negative = text.first < text.end && token_is(text.first, "-");
	const struct token *token = text.first + is_negative;
	char *end = NULL;

	if (text.first == text.end || token + 1 != text.end)
		return false;
	if (token_is(token, "NULL nullptr false true")) {
		*number = token_is(token, "true");
	} else if (isdigit((unsigned char)*token->text)) {
		*number = (int64_t)strtoull(token->text, &end, 0);
		if (end[strspn(end, "uUlL")] || *number < 0 || *number > INT32_MAX)
			return false;
	} else {
		*number = errno_number(token->text);
		if (*number == 0)
			return false;
	}
	*number = is_negative ? -*number : *number;
	return true;
}

/* The name before the bracket of a call, with the members that lead to it. */
static struct span callee_before(struct token *bracket, const struct token *limit)
{
	struct span callee = { bracket - 1, bracket };

	if (!token_is(bracket, "(") || bracket == limit || !token_is_word(callee.first) ||
	    token_is(callee.first, WRAPPERS " sizeof IS_ERR"))
		return (struct span){ 0 };
	while (callee.first - limit >= 2 && token_is(callee.first - 1, ". -> ::") &&
	       token_is_word(callee.first - 2))
		callee.first -= 2;
	return callee;
}

struct span sole_callee(struct span text)
{
	struct span found = { 0 };

	for (struct token *token = text.first; token < text.end; token++) {
		struct span callee = callee_before(token, text.first);

		if (callee.first && found.first)
			return (struct span){ 0 };
		found = callee.first ? callee : found;
	}
	return found;
}

const struct token *sole_variable(struct span text)
{
	const struct token *found = NULL;

	for (const struct token *token = text.first; token < text.end; token++) {
		if (found && token->variable && token->variable != found)
			return NULL;
		found = token->variable ? token->variable : found;
	}
	return found;
}

/* What is called, if the text is one call and no more, as `table(file)->read(file)` is. */
static struct span whole_callee(struct span text)
{
	for (struct token *at = text.first; at < text.end; at = token_skip(at)) {
		if (at->closer == text.end - 1 && callee_before(at, text.first).first)
			return (struct span){ text.first, at };
		if (!(token_is_word(at) || (at > text.first && token_is(at, "( [ . -> ::"))))
			break;
	}
	return (struct span){ 0 };
}

static struct origin origin_of(struct span text, const struct outcome *outcome)
{
	bool is_negative = text.first < text.end && token_is(text.first, "-");
	int64_t number = 0;

	if (text.first == text.end)
		return (struct origin){ .kind = ORIGIN_OTHER_CONSTANT };
	if (number_of(text, &number))
		return (struct origin){ number == outcome->number ? ORIGIN_CONSTANT
			                                          : ORIGIN_OTHER_CONSTANT,
			                .is_error = number < 0 || number == outcome->number };
	if (text.first + 1 == text.end && text.first->variable)
		return (struct origin){ ORIGIN_VARIABLE, .variable = text.first->variable };
	if (text.first + is_negative + 1 == text.end && token_is_macro(text.end - 1) &&
	    !text.end[-1].variable)
		return (struct origin){ ORIGIN_CONSTANT, .is_error = is_negative };
	struct span callee = whole_callee(text);

	if (!callee.first || (callee.end - callee.first == 1 && token_is_macro(callee.first)))
		return (struct origin){ .kind = ORIGIN_COMPUTED };
	return lines_include(&outcome->setting_lines, callee.first->line)
	               ? (struct origin){ ORIGIN_CONSTANT, .is_error = true }
	               : (struct origin){ ORIGIN_CALL, .callee = callee };
}

/* The ':' that belongs to a '?'. */
static struct token *find_colon(struct span rest)
{
	for (int open = 1;; rest.first++) {
		rest.first = span_find(rest, "? :");
		if (rest.first == rest.end)
			return rest.end;
		open += token_is(rest.first, "?") ? 1 : -1;
		if (open == 0)
			return rest.first;
	}
}

static void add_origins(struct arena *arena, origin_list *origins, struct span text,
                        const struct outcome *outcome, unsigned depth)
{
	text = bare(text);
	struct token *sign = span_find(text, "= ?");
	struct span rest = { sign < text.end ? sign + 1 : sign, text.end };
	struct token *colon = find_colon(rest);

	if (sign == text.end || depth == DEEPEST_EXPRESSION ||
	    (token_is(sign, "?") && colon == text.end)) {
		LIST_ADD(arena, origins, origin_of(text, outcome));
		return;
	}
	if (token_is(sign, "?")) {
		add_origins(arena, origins,
		            colon == rest.first ? (struct span){ text.first, sign }
		                                : (struct span){ rest.first, colon },
		            outcome, depth + 1);
		rest.first = colon + 1;
	}
	add_origins(arena, origins, rest, outcome, depth + 1);
}

static bool is_assigned(const struct token *token)
{
	return token_is(token + 1, "=") && (token == token->variable || !token_is(token - 1, "*"));
}

static bool is_changed(const struct token *token)
{
	return token_is(token - 1, "++ --") ||
	       (token_is(token + 1, "++ -- += -= *= /= %= &= |= ^= <<= >>=") &&
	        !(token_is(token - 1, "*") && strchr(token[1].text, '=')));
}

/* Whether the statement can run without coming to this token. */
static bool may_be_skipped(struct span text, const struct token *token)
{
	for (struct token *at = text.first; at < token;
	     at = at->closer && at->closer < token ? at->closer + 1 : at + 1)
		if (token_is(at, "&& || ? if"))
			return true;
	return false;
}

/* Adds what this mention may do to the variable. True if it surely gives it a new value. */
static bool add_effect(struct arena *arena, origin_list *origins, const struct statement *statement,
                       struct token *token, const struct outcome *outcome)
{
	struct span text = statement->text;
	struct origin other = { .kind = ORIGIN_COMPUTED };

	if (is_assigned(token)) {
		struct span value = { token + 2, text.end };

		value.end = span_find(value, ", ; ) ] }");
		add_origins(arena, origins, value, outcome, 0);
		return !may_be_skipped(text, token);
	}
	if (token_is(token - 1, "&") && token_is(token - 2, "( ,") && token_is(token + 1, ", )")) {
		other.callee = sole_callee(text);
		other.kind = other.callee.first ? ORIGIN_ADDRESS : ORIGIN_COMPUTED;
	} else if (!is_changed(token) && !(statement->is_loop_macro && token == text.first)) {
		return false;
	}
	LIST_ADD(arena, origins, other);
	return is_changed(token) && !may_be_skipped(text, token);
}

origin_list origins_in(struct arena *arena, const struct statement *statement,
                       const struct token *variable, const struct outcome *outcome)
{
	origin_list origins = { 0 };

	if (!variable) {
		add_origins(arena, &origins, statement->text, outcome, 0);
		return origins;
	}
	for (struct token *token = statement->text.end; token > statement->text.first;)
		if ((--token)->variable == variable &&
		    add_effect(arena, &origins, statement, token, outcome))
			return origins;
	LIST_ADD(arena, &origins, { ORIGIN_VARIABLE, .variable = variable });
	return origins;
}

struct supposition {
	const struct token *variable;
	const struct token *from; /* before its last assignment, it has another value */
	int64_t number;
};

static bool value_of(struct span text, const struct supposition *given, int64_t *number)
{
	text = bare(text);
	if (text.first == text.end || text.first->variable != given->variable)
		return number_of(text, number);
	*number = given->number;
	return text.first >= given->from && (text.first + 1 == text.end || is_assigned(text.first));
}

static enum truth compare(struct span text, struct token *sign, const struct supposition *given)
{
	int64_t left = 0;
	int64_t right = 0;

	if (!value_of((struct span){ text.first, sign }, given, &left) ||
	    !value_of((struct span){ sign + 1, text.end }, given, &right))
		return IS_UNKNOWN;
	if (left == right)
		return token_is(sign, "== <= >=") ? IS_TRUE : IS_FALSE;
	/* The variable may be unsigned, unless it is asked whether it is negative. */
	if (!token_is(sign, "== !=") && (left < 0) != (right < 0) && left != 0 && right != 0)
		return IS_UNKNOWN;
	return token_is(sign, left < right ? "!= < <=" : "!= > >=") ? IS_TRUE : IS_FALSE;
}

static enum truth evaluate(struct span text, const struct supposition *given, unsigned depth)
{
	text = bare(text);
	struct token *sign = span_find(text, "||");
	int64_t number = 0;

	if (text.first == text.end || depth == DEEPEST_EXPRESSION ||
	    span_find(text, "? ,") < text.end)
		return IS_UNKNOWN;
	if (span_find(text, "=") < text.end)
		return value_of(text, given, &number) ? number != 0 : IS_UNKNOWN;
	sign = sign < text.end ? sign : span_find(text, "&&");
	if (sign < text.end) {
		enum truth decisive = token_is(sign, "||") ? IS_TRUE : IS_FALSE;
		enum truth left = evaluate((struct span){ text.first, sign }, given, depth + 1);
		enum truth right = evaluate((struct span){ sign + 1, text.end }, given, depth + 1);

		if (left == decisive || right == decisive)
			return decisive;
		return left == right ? left : IS_UNKNOWN;
	}
	sign = span_find(text, "== != < <= > >=");
	if (sign < text.end)
		return compare(text, sign, given);
	if (token_is(text.first, "!")) {
		enum truth truth =
			evaluate((struct span){ text.first + 1, text.end }, given, depth + 1);

		return truth == IS_UNKNOWN ? truth : truth == IS_FALSE;
	}
	if (!is_call_of(text, "IS_ERR IS_ERR_VALUE IS_ERR_OR_NULL"))
		return value_of(text, given, &number) ? number != 0 : IS_UNKNOWN;
	if (!value_of(token_inside(text.first + 1), given, &number))
		return IS_UNKNOWN;
	return is_negative_errno(number) || (number == 0 && token_is(text.first, "IS_ERR_OR_NULL"));
}

enum truth truth_of(const struct statement *test, const struct token *variable,
                    const struct outcome *outcome)
{
	struct supposition given = { variable, test->text.first, outcome->number };

	if (test->kind != STATEMENT_TEST || test->is_loop_macro ||
	    !span_mentions(test->text, variable))
		return IS_UNKNOWN;
	for (const struct token *token = test->text.first; token < test->text.end; token++) {
		if (token->variable != variable)
			continue;
		if (is_assigned(token))
			given.from = token;
		else if (is_changed(token) || token_is(token - 1, "&"))
			given.from = token + 1;
	}
	return evaluate(test->text, &given, 0);
}
