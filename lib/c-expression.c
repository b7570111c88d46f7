/* SPDX-License-Identifier: MIT */
/*
 * There are no declarations to tell a type's name from a variable's, so names in brackets are a
 * cast if what follows can only begin an operand. Operators keep C's types: ~0U has 32 bits.
 */
#include "lib/c-expression.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <tapline/cursor.h>

enum { MAX_DEPTH = 128, INT_BITS = 32 };

struct c_parser {
	struct arena *arena;
	const char *at;
	unsigned word_bits;
	unsigned depth;
};

struct c_integer c_convert(uint64_t value, unsigned bits, bool is_signed)
{
	return (struct c_integer){ is_signed ? (uint64_t)tapline_sign_extend(value, bits)
		                             : tapline_low_bits(value, bits),
		                   (uint8_t)bits, is_signed };
}

static struct c_integer truth(bool holds)
{
	return c_convert(holds, INT_BITS, true);
}

static struct c_integer promote(struct c_integer integer)
{
	return integer.bits < INT_BITS ? c_convert(integer.value, INT_BITS, true) : integer;
}

static struct c_integer apply_unary(char sign, struct c_integer a)
{
	uint64_t value = sign == '~' ? ~a.value : sign == '-' ? -a.value : a.value;

	return sign == '!' ? truth(!a.value) : c_convert(value, a.bits, a.is_signed);
}

static bool apply_shift(char sign, struct c_integer a, uint64_t count, struct c_integer *result)
{
	if (count >= a.bits)
		return false;
	uint64_t right = a.is_signed ? (uint64_t)((int64_t)a.value >> count) : a.value >> count;

	*result = c_convert(sign == '<' ? a.value << count : right, a.bits, a.is_signed);
	return true;
}

static uint64_t divide(char sign, struct c_integer a, struct c_integer b)
{
	if (!a.is_signed)
		return sign == '/' ? a.value / b.value : a.value % b.value;
	if ((int64_t)b.value == -1) /* the least number would overflow */
		return sign == '/' ? -a.value : 0;
	return (uint64_t)(sign == '/' ? (int64_t)a.value / (int64_t)b.value
	                              : (int64_t)a.value % (int64_t)b.value);
}

static bool apply_binary(const char *sign, struct c_integer a, struct c_integer b,
                         struct c_integer *result)
{
	if (strcmp(sign, "<<") == 0 || strcmp(sign, ">>") == 0)
		return apply_shift(*sign, a, b.value, result);
	struct c_integer type = a.bits > b.bits || (a.bits == b.bits && !a.is_signed) ? a : b;

	a = c_convert(a.value, type.bits, type.is_signed);
	b = c_convert(b.value, type.bits, type.is_signed);
	bool is_less = type.is_signed ? (int64_t)a.value < (int64_t)b.value : a.value < b.value;
	uint64_t value;

	switch (*sign) {
	case '=':
	case '!':
		*result = truth((a.value == b.value) == (*sign == '='));
		return true;
	case '<':
	case '>':
		*result = truth(a.value == b.value ? sign[1] == '=' : is_less == (*sign == '<'));
		return true;
	case '/':
	case '%':
		if (b.value == 0)
			return false;
		value = divide(*sign, a, b);
		break;
	case '+':
	case '-':
		value = *sign == '+' ? a.value + b.value : a.value - b.value;
		break;
	case '&':
	case '|':
		value = *sign == '&' ? a.value & b.value : a.value | b.value;
		break;
	default:
		value = *sign == '^' ? a.value ^ b.value : a.value * b.value;
	}
	*result = c_convert(value, type.bits, type.is_signed);
	return true;
}

bool c_evaluate(const struct c_expression *expression, c_lookup *lookup, void *context,
                struct c_integer *result)
{
	const struct c_integer *type = &expression->integer;
	struct c_integer a;
	struct c_integer b;

	*result = *type;
	if (expression->kind < C_CAST)
		return expression->kind == C_INTEGER ||
		       (lookup && lookup(context, expression, result));
	if (!c_evaluate(expression->first, lookup, context, &a))
		return false;
	const struct c_expression *second = expression->first->next;
	const char *sign = expression->text;

	if (expression->kind == C_CHOICE)
		return c_evaluate(a.value ? second : second->next, lookup, context, result);
	if (expression->kind == C_CAST) {
		*result = type->bits == 1 ? truth(a.value)
		          : type->bits    ? c_convert(a.value, type->bits, type->is_signed)
		                          : a;
		return true;
	}
	if (expression->kind == C_UNARY) {
		*result = apply_unary(*sign, promote(a));
		return *sign != '&' && *sign != '*';
	}
	bool is_logical = strcmp(sign, "&&") == 0 || strcmp(sign, "||") == 0;

	b = a;
	if (!(is_logical && !a.value == (*sign == '&')) && !c_evaluate(second, lookup, context, &b))
		return false;
	*result = truth(b.value);
	return is_logical || apply_binary(sign, promote(a), promote(b), result);
}

static bool is_name_part(char character)
{
	return isalnum((unsigned char)character) || character == '_';
}

static char peek(struct c_parser *parser)
{
	while (isspace((unsigned char)*parser->at))
		parser->at++;
	return *parser->at;
}

static bool take(struct c_parser *parser, const char *token)
{
	if (!peek(parser) || strncmp(parser->at, token, strlen(token)) != 0)
		return false;
	parser->at += strlen(token);
	return true;
}

/* Returns its length, which is 0 if none is next. */
static size_t take_word(struct c_parser *parser, const char **word)
{
	bool is_next = !isdigit((unsigned char)peek(parser));

	for (*word = parser->at; is_next && is_name_part(*parser->at);)
		parser->at++;
	return (size_t)(parser->at - *word);
}

static const char *take_name(struct c_parser *parser)
{
	const char *word;
	size_t length = take_word(parser, &word);
	char *name = length ? arena_try_alloc(parser->arena, length + 1, 1) : NULL;

	return name ? memcpy(name, word, length) : NULL;
}

static struct c_expression *make(struct c_parser *parser, struct c_expression parts)
{
	bool is_constant = parts.kind >= C_CAST;
	struct c_integer folded;

	for (const struct c_expression *operand = parts.first; operand; operand = operand->next) {
		parts.height = operand->height < parts.height ? parts.height : operand->height + 1;
		is_constant &= operand->kind == C_INTEGER;
	}
	if (is_constant && c_evaluate(&parts, NULL, NULL, &folded))
		parts = (struct c_expression){ C_INTEGER, .integer = folded };
	return parts.height < MAX_DEPTH ? arena_try_copy(parser->arena, &parts, sizeof(parts))
	                                : NULL;
}

static struct c_expression *parse_choice(struct c_parser *parser);
static struct c_expression *parse_unary(struct c_parser *parser);

static struct c_expression *parse_integer(struct c_parser *parser)
{
	bool is_decimal = *parser->at != '0';
	char *end;

	errno = 0;
	uint64_t value = strtoull(parser->at, &end, 0);
	size_t length = strspn(end, "uUlL");
	bool is_unsigned = memchr(end, 'u', length) || memchr(end, 'U', length);
	size_t longs = length - is_unsigned;
	unsigned bits = longs == 0 ? INT_BITS : longs == 1 ? parser->word_bits : 64;

	parser->at = end + length;
	if (errno != 0 || is_name_part(*parser->at) || *parser->at == '.')
		return NULL;
	if (bits == INT_BITS && value >> (INT_BITS - (is_decimal && !is_unsigned)))
		bits = 64;
	is_unsigned |= value >> (bits - 1);
	return make(parser, (struct c_expression){
				    C_INTEGER, .integer = c_convert(value, bits, !is_unsigned) });
}

/* Returns its length, or SIZE_MAX if it has no end. `text` may be NULL. */
static size_t take_quoted(struct c_parser *parser, char *text)
{
	char quote = *parser->at;
	size_t length = 0;

	do {
		for (parser->at++; *parser->at != quote; length++) {
			bool is_escape = *parser->at == '\\';

			parser->at += is_escape;
			if (!*parser->at)
				return SIZE_MAX;
			const char *named = is_escape ? strchr("nt0", *parser->at) : NULL;

			if (text)
				text[length] = *parser->at;
			if (text && named)
				text[length] = (char)(*named == '0'   ? 0
				                      : *named == 'n' ? '\n'
				                                      : '\t');
			parser->at++;
		}
		parser->at++;
	} while (peek(parser) == '"' && quote == '"');
	return length;
}

static struct c_expression *parse_quoted(struct c_parser *parser)
{
	bool is_string = *parser->at == '"';
	struct c_parser ahead = *parser;
	size_t length = take_quoted(&ahead, NULL);
	char *text = length < SIZE_MAX ? arena_try_alloc(parser->arena, length + 1, 1) : NULL;

	if (!text || (!is_string && length != 1))
		return NULL;
	take_quoted(parser, text);
	return make(parser,
	            (struct c_expression){ is_string ? C_STRING : C_INTEGER, .text = text,
	                                   .integer = c_convert((uint8_t)*text, INT_BITS, true) });
}

static struct c_expression *parse_list(struct c_parser *parser, struct c_expression list,
                                       const char *close)
{
	for (struct c_expression **link = &list.first; !take(parser, close); link = &(*link)->next)
		if (!(*link = parse_choice(parser)) ||
		    (!take(parser, ",") && peek(parser) != *close))
			return NULL;
	return make(parser, list);
}

static struct c_expression *parse_primary(struct c_parser *parser)
{
	if (isdigit((unsigned char)peek(parser)))
		return parse_integer(parser);
	if (peek(parser) == '"' || peek(parser) == '\'')
		return parse_quoted(parser);
	if (take(parser, "{"))
		return parse_list(parser, (struct c_expression){ .kind = C_LIST }, "}");
	if (take(parser, "(")) {
		struct c_expression *inner = parse_choice(parser);

		return take(parser, ")") ? inner : NULL;
	}
	const char *name = take_name(parser);

	if (name && take(parser, "("))
		return parse_list(parser, (struct c_expression){ C_CALL, .text = name }, ")");
	return name ? make(parser, (struct c_expression){ C_NAME, .text = name }) : NULL;
}

static struct c_expression *parse_postfix(struct c_parser *parser)
{
	struct c_expression *result = parse_primary(parser);

	while (result) {
		struct c_expression outer = { C_INDEX, .first = result };

		if (take(parser, "->")) {
			outer.kind = C_MEMBER;
			if (!(outer.text = take_name(parser)))
				return NULL;
		} else if (!take(parser, "[")) {
			break;
		} else if (!(result->next = parse_choice(parser)) || !take(parser, "]")) {
			return NULL;
		}
		result = make(parser, outer);
	}
	return result;
}

/* False if the word is no part of a known integer type. */
static bool add_to_type(const struct c_parser *parser, const char *word, size_t length,
                        struct c_integer *type)
{
	static const struct {
		const char *word;
		uint8_t bits; /* 0: as the other words say */
		bool is_signed;
	} words[] = {
		{ "bool", 1, false },     { "_Bool", 1, false }, { "char", 8, true },
		{ "short", 16, true },    { "int", 0, true },    { "signed", 0, true },
		{ "unsigned", 0, false }, { "long", 0, true },   { "u8", 8, false },
		{ "u16", 16, false },     { "u32", 32, false },  { "u64", 64, false },
		{ "s8", 8, true },        { "s16", 16, true },   { "s32", 32, true },
		{ "s64", 64, true },
	};

	for (; *word == '_' && word[1] != 'B'; word++)
		length--;
	for (size_t i = 0; i < sizeof(words) / sizeof(words[0]); i++) {
		if (strlen(words[i].word) != length || memcmp(words[i].word, word, length) != 0)
			continue;
		if (*word == 'l')
			type->bits = (uint8_t)(type->bits ? 64 : parser->word_bits);
		type->bits = words[i].bits ? words[i].bits : type->bits;
		type->is_signed &= words[i].is_signed;
		return true;
	}
	return false;
}

/* Moves on only if a cast is next. */
static bool take_cast(struct c_parser *parser, struct c_integer *type)
{
	struct c_parser ahead = *parser;
	bool is_known = false;
	unsigned count = 0;
	const char *word;

	*type = (struct c_integer){ .is_signed = true };
	if (!take(&ahead, "("))
		return false;
	for (size_t length; (length = take_word(&ahead, &word)); count++)
		is_known |= add_to_type(parser, word, length, type);
	if (is_known && type->bits == 0)
		type->bits = INT_BITS;
	for (; take(&ahead, "*"); is_known = true)
		*type = (struct c_integer){ .bits = (uint8_t)parser->word_bits };
	if (count == 0 || !take(&ahead, ")"))
		return false;
	char next = peek(&ahead);

	if (!is_known && !is_name_part(next) && next != '(' && next != '~')
		return false;
	*parser = ahead;
	return true;
}

static struct c_expression *parse_prefixed(struct c_parser *parser)
{
	static const char *const signs[] = { "-", "+", "~", "!", "&", "*" };
	struct c_expression outer = { .kind = C_CAST };

	for (size_t i = 0; i < sizeof(signs) / sizeof(signs[0]) && !outer.text; i++)
		if (take(parser, signs[i]))
			outer = (struct c_expression){ C_UNARY, .text = signs[i] };
	if (!outer.text && !take_cast(parser, &outer.integer))
		return parse_postfix(parser);
	outer.first = parse_unary(parser);
	return outer.first ? make(parser, outer) : NULL;
}

static struct c_expression *nested(struct c_parser *parser,
                                   struct c_expression *(*parse)(struct c_parser *parser))
{
	if (parser->depth == MAX_DEPTH)
		return NULL;
	parser->depth++;
	struct c_expression *result = parse(parser);

	parser->depth--;
	return result;
}

static struct c_expression *parse_unary(struct c_parser *parser)
{
	return nested(parser, parse_prefixed);
}

/* Takes the operators that bind at least this tightly. */
static struct c_expression *parse_binary(struct c_parser *parser, unsigned loosest)
{
	static const struct binary {
		const char *sign;
		unsigned tightness;
	} binaries[] = {
		{ "||", 1 }, { "&&", 2 }, { "==", 6 }, { "!=", 6 }, { "<<", 8 },
		{ ">>", 8 }, { "<=", 7 }, { ">=", 7 }, { "|", 3 },  { "^", 4 },
		{ "&", 5 },  { "<", 7 },  { ">", 7 },  { "+", 9 },  { "-", 9 },
		{ "*", 10 }, { "/", 10 }, { "%", 10 }, { NULL, 0 },
	};
	struct c_expression *left = parse_unary(parser);

	while (left) {
		const struct binary *found = binaries;
		struct c_parser ahead = *parser;

		while (found->sign && !take(&ahead, found->sign))
			found++;
		if (found->tightness < loosest)
			break;
		*parser = ahead;
		if (!(left->next = parse_binary(parser, found->tightness + 1)))
			return NULL;
		left = make(parser,
		            (struct c_expression){ C_BINARY, .text = found->sign, .first = left });
	}
	return left;
}

static struct c_expression *parse_choice(struct c_parser *parser)
{
	struct c_expression *test = parse_binary(parser, 1);

	if (!test || !take(parser, "?"))
		return test;
	if (!(test->next = nested(parser, parse_choice)) || !take(parser, ":") ||
	    !(test->next->next = nested(parser, parse_choice)))
		return NULL;
	return make(parser, (struct c_expression){ C_CHOICE, .first = test });
}

struct c_expression *c_parse(struct arena *arena, const char **text, unsigned word_size)
{
	struct c_parser parser = { arena, *text, .word_bits = word_size == 4 ? 32 : 64 };
	struct c_expression *result = parse_choice(&parser);

	peek(&parser);
	if (result)
		*text = parser.at;
	return result;
}
