/* SPDX-License-Identifier: MIT */
#include "syntax/tokens.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"

enum { MAX_TOKENS = 100000, DEEPEST_BRACKETS = 100 };

struct lexer {
	struct arena *arena;
	const string_list *text;
	const struct source_body *definition;
	uint32_t line;
	bool in_comment, has_ended;
	int depth;
	LIST_OF(struct token) tokens;
};

static bool is_word_letter(char letter)
{
	return isalnum((unsigned char)letter) || letter == '_' || letter == '$' || (letter & 0x80);
}

bool token_is(const struct token *token, const char *choices)
{
	size_t length = strlen(token->text);

	for (const char *at = choices; length && (at = strstr(at, token->text)); at++)
		if ((at == choices || at[-1] == ' ') && (at[length] == ' ' || !at[length]))
			return true;
	return false;
}

bool token_is_word(const struct token *token)
{
	return is_word_letter(*token->text) && !isdigit((unsigned char)*token->text);
}

bool token_is_macro(const struct token *token)
{
	return token_is_word(token) && !strpbrk(token->text, "abcdefghijklmnopqrstuvwxyz");
}

struct token *token_skip(struct token *token)
{
	return (token->closer ? token->closer : token) + 1;
}

struct span token_inside(struct token *opener)
{
	return (struct span){ opener + 1, opener->closer };
}

struct token *span_find(struct span span, const char *choices)
{
	while (span.first < span.end && !token_is(span.first, choices))
		span.first = token_skip(span.first);
	return span.first;
}

bool span_mentions(struct span span, const struct token *variable)
{
	for (; variable && span.first < span.end; span.first++)
		if (span.first->variable == variable)
			return true;
	return false;
}

const char *span_text(struct arena *arena, struct span span)
{
	string_list parts = { 0 };

	for (; span.first < span.end; span.first++)
		LIST_ADD(arena, &parts, span.first->text);
	return text_join(arena, &parts, "");
}

static size_t token_length(const char *at)
{
	static const char *const operators[] = { "<<=", ">>=", "->", "++", "--", "<<", ">>", "<=",
		                                 ">=",  "==",  "!=", "&&", "||", "+=", "-=", "*=",
		                                 "/=",  "%=",  "&=", "|=", "^=", "::" };
	size_t length = 1;

	if (*at == '"' || *at == '\'') {
		for (; at[length] && at[length] != *at; length++)
			length += at[length] == '\\' && at[length + 1];
		return length + (at[length] != '\0');
	}
	while (is_word_letter(*at) && is_word_letter(at[length]))
		length++;
	for (size_t i = 0; i < COUNT_OF(operators); i++)
		if (text_starts_with(at, operators[i]))
			return strlen(operators[i]);
	return length;
}

static void read_line(struct lexer *lexer, const char *at)
{
	while (*at && !lexer->has_ended) {
		if (text_starts_with(at, lexer->in_comment ? "*/" : "/*")) {
			lexer->in_comment = !lexer->in_comment;
			at += 2;
		} else if (lexer->in_comment || isspace((unsigned char)*at) || *at == '\\') {
			at++;
		} else if (text_starts_with(at, "//")) {
			return;
		} else {
			size_t length = token_length(at);

			LIST_ADD(
				lexer->arena, &lexer->tokens,
				{ arena_substring(lexer->arena, at, length), .line = lexer->line });
			lexer->depth += (strchr("({[", *at) != NULL) - (strchr(")}]", *at) != NULL);
			lexer->has_ended = *at == '}' && lexer->depth <= 0;
			at += length;
		}
	}
}

/* What follows the '#' of a directive; NULL for any other line. */
static const char *directive_at(const struct lexer *lexer, uint32_t number)
{
	const char *line = lexer->text->items[number - 1];

	line += strspn(line, " \t");
	return *line == '#' ? line + 1 + strspn(line + 1, " \t") : NULL;
}

/* A branch of an #if was compiled if it left code. Returns the last line to pass over. */
static uint32_t pass_branch(const struct lexer *lexer)
{
	int depth = 0;

	for (uint32_t number = lexer->line + 1; number <= lexer->text->count; number++) {
		const char *directive = directive_at(lexer, number);

		if (lines_include(&lexer->definition->lines, number))
			break;
		if (!directive)
			continue;
		if (depth == 0 &&
		    (text_starts_with(directive, "el") || text_starts_with(directive, "endif")))
			return number - 1;
		depth += text_starts_with(directive, "if") - text_starts_with(directive, "endif");
	}
	return lexer->line;
}

static void pass_directive(struct lexer *lexer, const char *directive)
{
	while (lexer->line < lexer->text->count &&
	       text_ends_with(lexer->text->items[lexer->line - 1], "\\"))
		lexer->line++;
	if (text_starts_with(directive, "if") || text_starts_with(directive, "el"))
		lexer->line = pass_branch(lexer);
}

static bool pair_brackets(struct span span)
{
	static const char openers[] = "({[";
	static const char closers[] = ")}]";
	struct token *open[DEEPEST_BRACKETS];
	size_t depth = 0;

	for (struct token *token = span.first; token < span.end; token++) {
		const char *closer = strchr(closers, *token->text);

		if (strchr(openers, *token->text)) {
			if (depth == COUNT_OF(open))
				return false;
			open[depth++] = token;
		} else if (closer) {
			if (depth == 0 || *open[depth - 1]->text != openers[closer - closers])
				return false;
			open[--depth]->closer = token;
		}
	}
	return depth == 0;
}

struct span tokens_of_function(struct arena *arena, const string_list *text,
                               const struct source_body *definition)
{
	struct lexer lexer = { arena, text, definition, .line = MAX(definition->first_line, 1) };

	LIST_ADD(arena, &lexer.tokens, { .text = "" });
	for (; lexer.line <= text->count && !lexer.has_ended && lexer.tokens.count < MAX_TOKENS;
	     lexer.line++) {
		const char *directive = lexer.in_comment ? NULL : directive_at(&lexer, lexer.line);

		if (directive)
			pass_directive(&lexer, directive);
		else
			read_line(&lexer, text->items[lexer.line - 1]);
	}
	LIST_ADD(arena, &lexer.tokens, { .text = "" });
	struct span span = { lexer.tokens.items + 1, lexer.tokens.items + lexer.tokens.count - 1 };

	return lexer.has_ended && pair_brackets(span) ? span : (struct span){ 0 };
}

static bool uses_macro(const char *at)
{
	for (; *at; at++)
		if (isupper((unsigned char)at[0]) && at[1] == '(')
			return true;
	return false;
}

enum macro_kind macro_kind_of(const string_list *text, const char *name)
{
	bool is_defined = false;
	bool is_clear = true;
	bool goes_on = false;

	LIST_EACH (line, text) {
		const char *at = goes_on ? *line : strstr(*line, "define ");

		if (at && !goes_on) {
			at += strlen("define ");
			at = text_starts_with(at, name) && at[strlen(name)] == '('
			             ? at + strlen(name)
			             : NULL;
		}
		if (!at)
			continue;
		if (strstr(at, "return") || strstr(at, "goto"))
			return MACRO_JUMPS;
		is_defined = true;
		is_clear &= !uses_macro(at);
		goes_on = text_ends_with(at, "\\");
	}
	return is_defined && is_clear ? MACRO_STAYS : MACRO_UNKNOWN;
}
