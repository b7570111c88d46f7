/* SPDX-License-Identifier: MIT */
#include "stream/why/statement.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"

enum { MOST_LINES = 400, MOST_FUNCTION_LINES = 10000, DEEPEST_NESTING = 64 };

static const char *listed_line(const struct listing *listing, uint32_t number)
{
	return source_line(CONTAINER_OF(listing, const struct source_listing, listing)->source,
	                   number);
}

struct source_listing source_listing_of(const struct source *source)
{
	return (struct source_listing){ { listed_line }, source };
}

static bool is_word_letter(char letter)
{
	return isalnum((unsigned char)letter) || letter == '_';
}

static const char *skip_space(const char *at)
{
	while (isspace((unsigned char)*at))
		at++;
	return at;
}

static const char *skip_word(const char *at)
{
	while (is_word_letter(*at))
		at++;
	return at;
}

/* What follows the word, or NULL if it is not there. */
static const char *after_word(const char *at, const char *word)
{
	return text_starts_with(at, word) && !is_word_letter(at[strlen(word)])
	               ? skip_space(at + strlen(word))
	               : NULL;
}

bool statement_mentions(const char *text, const char *word)
{
	for (const char *at = text; at && *word && (at = strstr(at, word)); at++)
		if ((at == text || !is_word_letter(at[-1])) && after_word(at, word))
			return true;
	return false;
}

/* The end of the comment, string or directive that starts here; else `at` itself. */
static char *end_of_noise(char *at)
{
	char *end = at + 1;

	if (text_starts_with(at, "/*"))
		return (end = strstr(at + 2, "*/")) ? end + 2 : at + strlen(at);
	if (text_starts_with(at, "//") || *at == '#')
		return at + strcspn(at, "\n");
	if (*at != '"' && *at != '\'')
		return at;
	for (; *end && *end != *at && *end != '\n'; end++)
		end += end[0] == '\\' && end[1];
	return end + (*end == *at);
}

/* The code from a line on, with spaces in place of all that is not code. */
static char *read_code(struct arena *arena, const struct listing *listing, uint32_t first)
{
	string_list lines = { 0 };

	for (const char *line; lines.count < MOST_LINES &&
	                       (line = listing->line(listing, first + (uint32_t)lines.count));)
		LIST_ADD(arena, &lines, line);
	char *code = lines.count ? (char *)text_join(arena, &lines, "\n") : NULL;

	for (char *at = code; at && *at;) {
		char *end = end_of_noise(at);

		if (end == at)
			at++;
		for (; at < end; at++)
			*at = *at == '\n' ? '\n' : ' ';
	}
	return code;
}

/* Just past the bracket that closes the one here. */
static const char *skip_brackets(const char *at)
{
	for (int depth = 0; *at; at++) {
		depth += (strchr("({[", *at) != NULL) - (strchr(")}]", *at) != NULL);
		if (depth <= 0)
			return at + 1;
	}
	return at;
}

static const char *skip_labels(const char *at)
{
	for (;;) {
		const char *end =
			after_word(at, "case") ? strchrnul(at, ':') : skip_space(skip_word(at));

		if (end == at || end[0] != ':' || end[1] == ':')
			return at;
		at = skip_space(end + 1);
	}
}

/* Just past the statement that starts here. */
static const char *skip_statement(const char *at, unsigned depth)
{
	bool is_if = after_word(at, "if") != NULL;

	if (*at == '{')
		return skip_brackets(at);
	const char *head = skip_space(skip_word(at));
	const char *body = head != at && *head == '(' ? skip_space(skip_brackets(head)) : "";

	/* A loop may be a macro, as in list_for_each(...) { */
	if (depth < DEEPEST_NESTING && !after_word(at, "return") &&
	    (*body == '{' || is_word_letter(*body))) {
		const char *end = skip_statement(body, depth + 1);
		const char *other = is_if ? after_word(skip_space(end), "else") : NULL;

		return other ? skip_statement(other, depth + 1) : end;
	}
	while (*at && *at != ';' && *at != '}')
		at = strchr("({[", *at) ? skip_brackets(at) : at + 1;
	return at + (*at == ';');
}

static const char *last_statement(const char *body)
{
	const char *last = body;

	if (*body != '{')
		return body;
	for (const char *at = skip_space(body + 1); *at && *at != '}';) {
		last = skip_labels(at);
		at = skip_space(skip_statement(last, 0));
	}
	return last;
}

static uint32_t line_at(const char *code, uint32_t first, const char *at)
{
	for (; code < at; code++)
		first += *code == '\n';
	return first;
}

static enum statement_kind kind_at(const char *at, const char **rest)
{
	static const char *const words[] = {
		[STATEMENT_IF] = "if",         [STATEMENT_SWITCH] = "switch",
		[STATEMENT_RETURN] = "return", [STATEMENT_GOTO] = "goto",
		[STATEMENT_BREAK] = "break",
	};

	for (size_t kind = STATEMENT_IF; kind < COUNT_OF(words); kind++) {
		*rest = after_word(at, words[kind]);
		if (*rest)
			return (enum statement_kind)kind;
	}
	*rest = at;
	return STATEMENT_PLAIN;
}

static const char *text_until(struct arena *arena, const char *start, const char *end)
{
	while (end > start && (end[-1] == ';' || isspace((unsigned char)end[-1])))
		end--;
	return arena_substring(arena, start, end > start ? (size_t)(end - start) : 0);
}

/* The function, if the text is one call and nothing else. */
static const char *sole_callee(struct arena *arena, const char *text)
{
	const char *end = text;
	bool has_lower_case = false;

	for (; is_word_letter(*end) || *end == '.' || *end == ':' || text_starts_with(end, "->");
	     end++) {
		has_lower_case |= islower((unsigned char)*end) != 0;
		end += *end == '-';
	}
	if (!has_lower_case || *skip_space(end) != '(' ||
	    *skip_space(skip_brackets(skip_space(end))))
		return NULL;
	return arena_substring(arena, text, (size_t)(end - text));
}

static void find_assignment(struct arena *arena, struct statement *statement)
{
	const char *text = statement->text;
	const char *sign = text + strcspn(text, "=(");
	const char *end = sign;

	if (sign[0] != '=' || sign[1] == '=')
		return;
	while (end > text && isspace((unsigned char)end[-1]))
		end--;
	const char *start = end;

	while (start > text && is_word_letter(start[-1]))
		start--;
	if (start == end)
		return;
	statement->variable = arena_substring(arena, start, (size_t)(end - start));
	statement->callee = sole_callee(arena, skip_space(sign + 1));
}

struct statement statement_at(struct arena *arena, const struct listing *listing, uint32_t line)
{
	struct statement statement = { .text = "", .head_end = line, .body_end = line };
	const char *code = read_code(arena, listing, line);
	const char *rest = NULL;

	if (!code)
		return statement;
	const char *at = code + strspn(code, " \t\r}");

	if (*at == '\n' || !*at) {
		statement.kind = STATEMENT_BRACE;
		return statement;
	}
	at = skip_labels(after_word(at, "else") ? after_word(at, "else") : at);
	statement.kind = kind_at(at, &rest);
	bool is_test = (statement.kind == STATEMENT_IF || statement.kind == STATEMENT_SWITCH);
	const char *end = is_test ? skip_brackets(rest) : rest + strcspn(rest, ";{");

	statement.text = text_until(arena, rest, end);
	statement.head_end = statement.body_end = line_at(code, line, end);
	if (statement.kind == STATEMENT_RETURN)
		statement.callee = sole_callee(arena, statement.text);
	else if (statement.kind == STATEMENT_PLAIN)
		find_assignment(arena, &statement);
	if (!is_test)
		return statement;
	const char *body_end = skip_statement(skip_space(end), 0);

	statement.body = text_until(arena, end, body_end);
	statement.body_end = line_at(code, line, body_end);
	statement.ending = kind_at(last_statement(skip_space(end)), &rest);
	statement.ending_text = text_until(arena, rest, strchrnul(rest, ';'));
	return statement;
}

uint32_t statement_find_label(const struct listing *listing, uint32_t from, const char *label)
{
	for (uint32_t number = from + 1; number - from < MOST_FUNCTION_LINES; number++) {
		const char *line = listing->line(listing, number);

		if (!line || *line == '}')
			break;
		const char *rest = after_word(skip_space(line), label);

		if (rest && *rest == ':')
			return number;
	}
	return 0;
}
