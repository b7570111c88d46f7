/* SPDX-License-Identifier: MIT */
/*
 * Optimised code has no instruction for most `goto out;` and `return -EINVAL;`, so whether a test
 * led there is told by where the trail goes next. Positions below are those on the trail.
 */
#include "stream/why/blame.h"

#include <ctype.h>
#include <string.h>

#include "base/map.h"
#include "base/text.h"

enum { NOWHERE = -1 };

struct inquiry {
	struct arena *arena;
	const struct failed_call *call;
	struct trail_line *lines;
	int count;
	const struct statement **statements;
};

static bool is_test(const struct inquiry *inquiry, int at)
{
	return inquiry->statements[at]->kind == STATEMENT_IF ||
	       inquiry->statements[at]->kind == STATEMENT_SWITCH;
}

/* The first position past a statement's own lines; `count` if there is none. */
static int after(const struct inquiry *inquiry, int at)
{
	int next = at + 1;

	while (next < inquiry->count && inquiry->lines[next].line >= inquiry->lines[at].line &&
	       inquiry->lines[next].line <= inquiry->statements[at]->head_end)
		next++;
	return next;
}

/* The function's statements that lie between two lines. */
static size_t lines_between(const struct inquiry *inquiry, uint32_t above, uint32_t below)
{
	size_t count = 0;

	LIST_EACH (line, &inquiry->call->outline->lines)
		count += *line > above && *line < below;
	return count;
}

static size_t lines_skipped(const struct inquiry *inquiry, int at)
{
	int next = after(inquiry, at);

	return lines_between(inquiry, inquiry->statements[at]->head_end,
	                     next < inquiry->count ? inquiry->lines[next].line : UINT32_MAX);
}

static bool is_in_body(const struct inquiry *inquiry, int test, int at)
{
	return at < inquiry->count &&
	       inquiry->lines[at].line > inquiry->statements[test]->head_end &&
	       inquiry->lines[at].line <= inquiry->statements[test]->body_end;
}

static bool only_leaves_from(const struct inquiry *inquiry, int at)
{
	for (; at < inquiry->count; at++)
		if (inquiry->statements[at]->kind != STATEMENT_BRACE &&
		    inquiry->statements[at]->kind != STATEMENT_RETURN)
			return false;
	return true;
}

static bool names_the_error(const struct inquiry *inquiry, const char *text)
{
	const char *result = inquiry->call->result;

	return text_starts_with(result, "-E") && statement_mentions(text, result + 1);
}

/* The compiler may make one test of several, so that all of them seem to have run. */
static bool is_another_error(const struct inquiry *inquiry, const char *text)
{
	return text_starts_with(inquiry->call->result, "-E") && strstr(text, "-E") &&
	       !strchr(text, '?') && !names_the_error(inquiry, text);
}

/* Whether this is a test whose body jumps ahead or returns, and the call went that way. */
static bool took_exit(const struct inquiry *inquiry, int at)
{
	const struct statement *test = inquiry->statements[at];
	int next = after(inquiry, at);
	uint32_t label = 0;

	if (test->kind != STATEMENT_IF || is_another_error(inquiry, test->ending_text))
		return false;
	if (test->ending == STATEMENT_GOTO)
		label = statement_find_label(inquiry->call->listing, test->body_end,
		                             test->ending_text);
	if (!label && test->ending != STATEMENT_RETURN)
		return false;
	if (is_in_body(inquiry, at, next) || next == inquiry->count ||
	    inquiry->statements[next]->kind == STATEMENT_BRACE)
		return only_leaves_from(inquiry, next) || is_in_body(inquiry, at, next);
	if (lines_between(inquiry, test->body_end, inquiry->lines[next].line) == 0)
		return false;
	return label ? inquiry->lines[next].line >= label : only_leaves_from(inquiry, next);
}

/* The last line that spells out the error, as `error = -EINVAL;` does. */
static int find_literal(const struct inquiry *inquiry)
{
	for (int at = inquiry->count - 1; at >= 0; at--)
		if (!is_test(inquiry, at) &&
		    names_the_error(inquiry, inquiry->statements[at]->text))
			return at;
	return NOWHERE;
}

/* A line that only sets a constant often has no code, and so is not on the trail. */
static int find_test_with_literal(const struct inquiry *inquiry)
{
	for (int at = inquiry->count - 1; at >= 0; at--)
		if (is_test(inquiry, at) && names_the_error(inquiry, inquiry->statements[at]->body))
			return at;
	return NOWHERE;
}

/* Whether the variable that one line sets to the error seems to get another before `end`. */
static bool seems_overwritten(const struct inquiry *inquiry, int literal, int end)
{
	for (int at = literal + 1; at < end; at++)
		if (text_equal(inquiry->statements[at]->variable,
		               inquiry->statements[literal]->variable) &&
		    is_another_error(inquiry, inquiry->statements[at]->text))
			return true;
	return false;
}

static int last_exit(const struct inquiry *inquiry)
{
	int at = inquiry->count - 1;

	while (at >= 0 && !took_exit(inquiry, at))
		at--;
	return at;
}

/* The innermost test that a line depends on. */
static int test_around(const struct inquiry *inquiry, int at)
{
	for (int test = at - 1; test >= 0; test--) {
		if (!is_test(inquiry, test))
			continue;
		if (is_in_body(inquiry, test, at) ||
		    (after(inquiry, test) == at &&
		     inquiry->statements[test]->ending < STATEMENT_RETURN &&
		     lines_skipped(inquiry, test) > 0))
			return test;
	}
	return NOWHERE;
}

/* Where the most was left out, as by `if (file) { all the work }` or a macro that returns. */
static int longest_skip(const struct inquiry *inquiry, int from)
{
	size_t most = 1;
	int found = NOWHERE;

	for (int at = GREATER(from, 0); at < inquiry->count; at++) {
		size_t skipped = lines_skipped(inquiry, at);

		if (skipped >= most && inquiry->statements[at]->kind != STATEMENT_BRACE) {
			most = skipped;
			found = at;
		}
	}
	if (found == NOWHERE || is_test(inquiry, found))
		return found;
	int around = test_around(inquiry, found);

	return around != NOWHERE || inquiry->statements[found]->kind >= STATEMENT_RETURN ? around
	                                                                                 : found;
}

static int find_deciding_test(const struct inquiry *inquiry)
{
	int exit = last_exit(inquiry);
	int literal = find_literal(inquiry);

	if (literal != NOWHERE && seems_overwritten(inquiry, literal, exit) &&
	    !names_the_error(inquiry, inquiry->statements[exit]->body))
		return is_test(inquiry, literal + 1) ? literal + 1 : NOWHERE;
	if (exit != NOWHERE && (literal <= exit || is_in_body(inquiry, exit, literal) ||
	                        inquiry->statements[exit]->ending == STATEMENT_RETURN))
		return exit;
	if (literal == NOWHERE) {
		int holder = find_test_with_literal(inquiry);

		return holder != NOWHERE ? holder : longest_skip(inquiry, 0);
	}
	int around = test_around(inquiry, literal);
	int next = after(inquiry, literal);

	if (next < inquiry->count && is_test(inquiry, next) && lines_skipped(inquiry, next) > 1)
		return next;
	if (around != NOWHERE)
		return around;
	if (exit != NOWHERE)
		return exit;
	return inquiry->statements[literal]->kind == STATEMENT_RETURN
	               ? NOWHERE
	               : longest_skip(inquiry, literal);
}

/* The test that acts on what the line at `origin` got. */
static int find_test_of_result(const struct inquiry *inquiry, int origin)
{
	const char *variable = inquiry->statements[origin]->variable;

	for (int at = origin; at < inquiry->count; at++) {
		if (at == origin ? is_test(inquiry, at) && inquiry->lines[at].call &&
		                           inquiry->lines[at].call->line <=
		                                   inquiry->statements[at]->head_end
		                 : took_exit(inquiry, at))
			return at;
		if (is_test(inquiry, at) && variable &&
		    (at == after(inquiry, origin) || lines_skipped(inquiry, at) > 0) &&
		    statement_mentions(inquiry->statements[at]->text, variable))
			return at;
	}
	return NOWHERE;
}

static int find_failing_call(const struct inquiry *inquiry)
{
	int at = inquiry->count - 1;

	while (at >= 0 && !inquiry->lines[at].call)
		at--;
	if (at == NOWHERE || inquiry->lines[at].call->is_tail_call)
		return at;
	if (inquiry->call->is_errno)
		return at;
	/* Many a callee returns NULL or false when all is well. */
	int exit = last_exit(inquiry);

	for (int between = at; between < exit; between++)
		if (is_test(inquiry, between))
			return NOWHERE;
	return at;
}

static const char *describe_call(const struct inquiry *inquiry, int at)
{
	const struct inner_call *call = inquiry->lines[at].call;
	const char *callee = call->callee;
	struct arena *arena = inquiry->arena;

	if (!callee && !call->inlined)
		callee = inquiry->statements[at]->callee;
	return arena_format(
		arena, "%s%s returned %s",
		callee ? arena_format(arena, "%s()", callee) : "a call through a pointer",
		call->inlined ? arena_format(arena, ", in the inlined %s(),", call->inlined) : "",
		inquiry->call->result);
}

/* Whether the text asks about this variable alone, as `(err < 0)` and `(IS_ERR(file))` do. */
static bool is_only_about(const char *text, const char *variable)
{
	for (const char *at = text; *at;) {
		size_t length = 0;

		while (isalnum((unsigned char)at[length]) || at[length] == '_')
			length++;
		bool is_other = length != strlen(variable) || strncmp(at, variable, length) != 0;

		if (length && islower((unsigned char)*at) && is_other && at[length] != '(')
			return false;
		at += length ? length : 1;
	}
	return statement_mentions(text, variable);
}

/* An inlined callee returns nothing that a probe could see, but the source still names it. */
static int find_inlined_origin(const struct inquiry *inquiry, int user)
{
	const struct statement *use = inquiry->statements[user];

	for (int at = user - 1; at >= 0; at--) {
		const struct statement *statement = inquiry->statements[at];

		if (statement->variable && is_only_about(use->text, statement->variable))
			return statement->callee ? at : NOWHERE;
	}
	return NOWHERE;
}

static void note_assignment(const struct inquiry *inquiry, int at)
{
	if (at != NOWHERE)
		inquiry->lines[at].note = arena_format(inquiry->arena, "%s came from %s()",
		                                       inquiry->statements[at]->variable,
		                                       inquiry->statements[at]->callee);
}

static int last_assignment_of_a_result(const struct inquiry *inquiry)
{
	for (int at = inquiry->count - 1; at > find_literal(inquiry) && !is_test(inquiry, at); at--)
		if (inquiry->statements[at]->variable && inquiry->statements[at]->callee)
			return at;
	return NOWHERE;
}

/* With no test to blame, the result may be that of the last statement's callee. */
static int find_returned_callee(const struct inquiry *inquiry)
{
	int last = inquiry->count - 1;

	while (last > 0 && inquiry->statements[last]->kind == STATEMENT_BRACE)
		last--;
	if (inquiry->statements[last]->kind != STATEMENT_RETURN)
		return NOWHERE;
	return inquiry->statements[last]->callee ? last : find_inlined_origin(inquiry, last);
}

static void note_test(const struct inquiry *inquiry, int at)
{
	struct trail_line *line = &inquiry->lines[at];
	const char *note = is_test(inquiry, at) ? "this test sent it to the exit"
	                                        : "from here it skipped to the exit";

	line->note = line->note ? arena_format(inquiry->arena, "%s; %s", line->note, note) : note;
	if (is_test(inquiry, at) && inquiry->statements[at]->head_end > line->line)
		line->last_line = inquiry->statements[at]->head_end;
}

/* Then a probe would have seen it return the error. */
static bool is_callee_watched(const struct inquiry *inquiry, int at)
{
	LIST_EACH (call, &inquiry->call->outline->calls)
		if (call->is_watched && call->first_line == inquiry->lines[at].line &&
		    text_equal(call->callee, inquiry->statements[at]->callee))
			return true;
	return false;
}

/* Notes the callee that the result came from, and returns its position. */
static int blame_callee(const struct inquiry *inquiry)
{
	int at = find_failing_call(inquiry);

	if (at != NOWHERE) {
		inquiry->lines[at].note = describe_call(inquiry, at);
		return at;
	}
	at = find_returned_callee(inquiry);
	if (at == NOWHERE || at < last_exit(inquiry) - 1 || at <= find_literal(inquiry) ||
	    is_callee_watched(inquiry, at))
		return NOWHERE;
	inquiry->lines[at].note =
		arena_format(inquiry->arena, "%s() returned %s", inquiry->statements[at]->callee,
	                     inquiry->call->result);
	return at;
}

/* Whether a line without a probe could have set the result, or left, from here on. */
static bool may_be_decided_unseen(const struct inquiry *inquiry, int from)
{
	for (int at = GREATER(from, 0); at < inquiry->count; at++) {
		LIST_EACH (location, &inquiry->lines[at].unseen) {
			struct statement unseen = statement_at(
				inquiry->arena, inquiry->call->listing, (*location)->line);

			if (unseen.kind > STATEMENT_BRACE || strchr(unseen.text, '='))
				return true;
		}
	}
	return false;
}

/* Returns the last position to show. */
static int inquire(const struct inquiry *inquiry)
{
	int origin = blame_callee(inquiry);
	int test = origin != NOWHERE ? find_test_of_result(inquiry, origin)
	                             : find_deciding_test(inquiry);
	bool is_witnessed = origin != NOWHERE && inquiry->lines[origin].call;

	if (!is_witnessed && may_be_decided_unseen(inquiry, origin != NOWHERE ? origin : test)) {
		if (origin != NOWHERE)
			inquiry->lines[origin].note = NULL;
		return inquiry->count - 1;
	}
	if (origin == NOWHERE && test == NOWHERE)
		note_assignment(inquiry, last_assignment_of_a_result(inquiry));
	else if (origin == NOWHERE && is_test(inquiry, test))
		note_assignment(inquiry, find_inlined_origin(inquiry, test));
	if (test != NOWHERE)
		note_test(inquiry, test);
	if (test != NOWHERE && is_test(inquiry, test))
		return test;
	/* Without the source, a jump cannot be told from a test: leave that to the reader. */
	if (origin != NOWHERE && inquiry->statements[origin]->kind != STATEMENT_UNKNOWN)
		return origin;
	return inquiry->count - 1;
}

size_t blame_trail(struct arena *arena, const struct failed_call *call)
{
	struct inquiry inquiry = { arena, call, call->lines, (int)call->line_count,
		                   ARENA_ARRAY(arena, const struct statement *, call->line_count) };
	struct map known = { 0 };

	for (int at = 0; at < inquiry.count; at++) {
		uint32_t line = call->lines[at].line;
		struct statement *statement = map_get(&known, line, 0);

		if (!statement) {
			statement = ARENA_NEW(arena, struct statement);
			*statement = statement_at(arena, call->listing, line);
			map_put(&known, line, 0, statement);
		}
		inquiry.statements[at] = statement;
	}
	map_release(&known);
	return inquiry.count ? (size_t)inquire(&inquiry) + 1 : 0;
}
