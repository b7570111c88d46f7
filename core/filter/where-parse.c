/* SPDX-License-Identifier: MIT */
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/errno-names.h"
#include "base/quantity.h"
#include "base/text.h"
#include "filter/where-tree.h"

enum { DEEPEST_NESTING = 64, MAX_NODES = 4096, SHOWN_AROUND = 60 };

struct where_parser {
	struct where *where;
	const char *at;
	unsigned depth, node_count;
	struct tapline_error *error;
};

int where_point_at(const struct where *where, size_t column, struct tapline_error *error)
{
	size_t first = column > SHOWN_AROUND ? column - SHOWN_AROUND : 0;
	char *shown = arena_format(where->arena, "%.*s", 2 * SHOWN_AROUND, where->text + first);
	int indent = 0;

	for (size_t i = 0; shown[i]; i++) {
		if (isspace((unsigned char)shown[i]))
			shown[i] = ' ';
		indent += i < column - first && (shown[i] & 0xc0) != 0x80;
	}
	const char *hint = arena_string(where->arena, error->hint);
	const char *message = arena_string(where->arena, error->message);

	tapline_error_set(error, EINVAL, "--where, column %zu: %s", column + 1, message);
	return tapline_fail_hint(error, "%s\n%*s^\n%s", shown, indent, "", hint);
}

static size_t column_of(const struct where_parser *parser)
{
	return (size_t)(parser->at - parser->where->text);
}

static struct where_node *fail_at(struct where_parser *parser, size_t column, const char *message)
{
	tapline_error_set(parser->error, EINVAL, "%s", message);
	where_point_at(parser->where, column, parser->error);
	return NULL;
}

static struct where_node *fail(struct where_parser *parser, const char *message)
{
	return fail_at(parser, column_of(parser), message);
}

static bool comes(struct where_parser *parser, const char *token)
{
	while (isspace((unsigned char)*parser->at))
		parser->at++;
	return text_starts_with(parser->at, token);
}

static bool take(struct where_parser *parser, const char *token)
{
	if (!comes(parser, token))
		return false;
	parser->at += strlen(token);
	return true;
}

static struct where_node *new_node(struct where_parser *parser, enum node_kind kind, size_t column)
{
	struct where_node *node = ARENA_NEW(parser->where->arena, struct where_node);

	node->kind = kind;
	node->column = column;
	node->constant = (struct tapline_value){ sizeof(node->constant), .width = sizeof(uint64_t),
		                                 .kind = TAPLINE_VALUE_UNSIGNED };
	parser->node_count++;
	return node;
}

static struct where_node *join(struct where_parser *parser, enum node_kind kind,
                               struct where_node *left, struct where_node *right)
{
	if (!left || (!right && kind != NODE_NOT))
		return NULL;
	struct where_node *node = new_node(parser, kind, left->column);

	node->left = left;
	node->right = right;
	return node;
}

/* As in C, a value by itself asks whether it is not zero. */
static struct where_node *as_test(struct where_parser *parser, struct where_node *node)
{
	if (!node || node_is_test(node))
		return node;
	node = join(parser, NODE_COMPARISON, node, new_node(parser, NODE_CONSTANT, node->column));
	node->outcomes = OUTCOME_LESS | OUTCOME_GREATER;
	return node;
}

static struct where_node *as_value(struct where_parser *parser, struct where_node *node)
{
	if (node && node_is_test(node))
		return fail_at(parser, node->column, "this is a test, where a value is needed");
	return node;
}

void node_set_text(struct where_node *node, const char *text, size_t length)
{
	node->kind = NODE_CONSTANT;
	node->constant.kind = TAPLINE_VALUE_STRING;
	node->constant.bytes = text;
	node->constant.length = (uint32_t)length;
	node->is_glob = strpbrk(text, "*?[\\") != NULL;
}

bool node_resolve_constant(struct where_node *node)
{
	int number = text_equal(node->name, "true") ? 1 : -1;

	if (text_matches_any("false|NULL", node->name))
		number = 0;
	else if (errno_number(node->name))
		number = errno_number(node->name);
	if (number < 0)
		return false;
	node->kind = NODE_CONSTANT;
	node->constant.number = (uint64_t)number;
	return true;
}

static struct where_node *parse_string(struct where_parser *parser)
{
	static const char escapes[] = "n\nt\tr\r\\\\\"\"''";
	struct where_node *node = new_node(parser, NODE_CONSTANT, column_of(parser));
	char quote = *parser->at++;
	const char *end = parser->at;

	for (; *end && *end != quote; end++)
		end += end[0] == '\\' && end[1];
	if (!*end)
		return fail_at(parser, node->column, "this string has no closing quote");
	char *text = arena_alloc(parser->where->arena, (size_t)(end - parser->at) + 1, 1);
	size_t length = 0;

	while (parser->at < end) {
		char letter = *parser->at++;
		const char *escape = letter == '\\' ? strchr(escapes, *parser->at) : NULL;

		/* Any other backslash stays, to take the meaning from a glob's next character. */
		if (escape && (escape - escapes) % 2 == 0) {
			letter = escape[1];
			parser->at++;
		}
		text[length++] = letter;
	}
	parser->at++;
	node_set_text(node, text, length);
	return node;
}

static void set_float(struct where_node *node, double number)
{
	node->constant.kind = TAPLINE_VALUE_FLOAT;
	memcpy(&node->constant.number, &number, sizeof(number));
}

static bool read_number(const char *word, struct where_node *node)
{
	char *end = NULL;

	errno = 0;
	node->constant.number = strtoull(word, &end, 0);
	if (!*end)
		return errno == 0;
	if (parse_duration(word, &node->constant.number) ||
	    parse_size(word, &node->constant.number))
		return word[0] != '0' || !isdigit((unsigned char)word[1]);
	set_float(node, strtod(word, &end));
	return !*end;
}

static struct where_node *parse_number(struct where_parser *parser)
{
	struct where_node *node = new_node(parser, NODE_CONSTANT, column_of(parser));
	const char *start = parser->at;

	while (isalnum((unsigned char)*parser->at) || *parser->at == '.' ||
	       ((*parser->at == '-' || *parser->at == '+') &&
	        tolower((unsigned char)parser->at[-1]) == 'e'))
		parser->at++;
	if (!read_number(arena_substring(parser->where->arena, start, (size_t)(parser->at - start)),
	                 node))
		return fail_at(
			parser, node->column,
			"expected a number of at most 64 bits, such as 12, 0x1f, 1.5, 4K or 10ms");
	return node;
}

static struct where_node *parse_name(struct where_parser *parser)
{
	struct where_node *node = new_node(parser, NODE_NAME, column_of(parser));
	const char *start = parser->at++;

	while (isalnum((unsigned char)*parser->at) || *parser->at == '_')
		parser->at++;
	node->name = arena_substring(parser->where->arena, start, (size_t)(parser->at - start));
	if (comes(parser, "->") || comes(parser, ".") || comes(parser, "["))
		return fail(parser, "give the name that the value has in the output; "
		                    "name it in the probe, as NAME=EXPRESSION");
	return node;
}

static struct where_node *negate(struct where_parser *parser, struct where_node *node)
{
	if (!node)
		return NULL;
	struct tapline_value *constant = &node->constant;
	double number = 0;

	if (node->kind == NODE_NAME)
		node_resolve_constant(node);
	if (node->kind == NODE_CONSTANT && constant->kind == TAPLINE_VALUE_FLOAT) {
		memcpy(&number, &constant->number, sizeof(number));
		set_float(node, -number);
	} else if (node->kind != NODE_CONSTANT || constant->kind != TAPLINE_VALUE_UNSIGNED) {
		return fail_at(parser, node->column,
		               "expected a number or an errno name after '-'");
	} else if (constant->number > (uint64_t)INT64_MAX + 1) {
		return fail_at(parser, node->column, "this negative number has more than 64 bits");
	} else {
		constant->kind = TAPLINE_VALUE_SIGNED;
		constant->number = -constant->number;
	}
	return node;
}

static struct where_node *parse_or(struct where_parser *parser);
static struct where_node *parse_operand(struct where_parser *parser);

static struct where_node *parse_nested(struct where_parser *parser)
{
	char opening = *parser->at;

	if (parser->depth == DEEPEST_NESTING)
		return fail(parser, "the expression is nested more than 64 deep");
	parser->at++;
	parser->depth++;
	struct where_node *node = opening == '(' ? parse_or(parser) : parse_operand(parser);

	parser->depth--;
	if (opening == '!')
		return join(parser, NODE_NOT, as_test(parser, node), NULL);
	if (opening == '-')
		return negate(parser, node);
	return !node || take(parser, ")") ? node : fail(parser, "expected ')'");
}

static struct where_node *parse_operand(struct where_parser *parser)
{
	if (parser->node_count > MAX_NODES)
		return fail(parser, "the expression has more than 4096 parts");
	if (comes(parser, "(") || comes(parser, "!") || comes(parser, "-"))
		return parse_nested(parser);
	unsigned char first = (unsigned char)*parser->at;

	if (first == '"' || first == '\'')
		return parse_string(parser);
	if (isdigit(first))
		return parse_number(parser);
	if (isalpha(first) || first == '_' || first == '$')
		return parse_name(parser);
	return fail(parser, "expected a name, a number or a quoted string");
}

/* Unlike C's, this '&' binds more tightly than a comparison: flags & 3 == 1 is what it seems. */
static struct where_node *parse_mask(struct where_parser *parser)
{
	struct where_node *node = parse_operand(parser);

	while (node && !comes(parser, "&&") && take(parser, "&"))
		node = as_value(parser, node) ? join(parser, NODE_MASK, node,
		                                     as_value(parser, parse_operand(parser)))
		                              : NULL;
	return node;
}

static struct where_node *parse_comparison(struct where_parser *parser)
{
	static const struct {
		const char *token;
		unsigned outcomes;
	} operators[] = {
		{ "==", OUTCOME_EQUAL },
		{ "=~", OUTCOME_EQUAL },
		{ "~", OUTCOME_EQUAL },
		{ "!=", OUTCOME_LESS | OUTCOME_GREATER },
		{ "!~", OUTCOME_LESS | OUTCOME_GREATER },
		{ "<=", OUTCOME_LESS | OUTCOME_EQUAL },
		{ ">=", OUTCOME_GREATER | OUTCOME_EQUAL },
		{ "<", OUTCOME_LESS },
		{ ">", OUTCOME_GREATER },
	};
	struct where_node *node = parse_mask(parser);

	for (size_t i = 0; node && i < COUNT_OF(operators); i++) {
		if (!take(parser, operators[i].token))
			continue;
		if (!as_value(parser, node))
			return NULL;
		node = join(parser, NODE_COMPARISON, node, as_value(parser, parse_mask(parser)));
		if (node)
			node->outcomes = operators[i].outcomes;
		return node;
	}
	return node && comes(parser, "=") ? fail(parser, "write == to compare") : node;
}

static struct where_node *parse_and(struct where_parser *parser)
{
	struct where_node *node = parse_comparison(parser);

	while (node && take(parser, "&&"))
		node = join(parser, NODE_AND, as_test(parser, node),
		            as_test(parser, parse_comparison(parser)));
	return node;
}

static struct where_node *parse_or(struct where_parser *parser)
{
	struct where_node *node = parse_and(parser);

	while (node && take(parser, "||"))
		node = join(parser, NODE_OR, as_test(parser, node),
		            as_test(parser, parse_and(parser)));
	return node;
}

struct where *where_parse(struct arena *arena, const char *text, struct tapline_error *error)
{
	struct where *where = ARENA_NEW(arena, struct where);

	where->arena = arena;
	where->text = arena_string(arena, text);
	struct where_parser parser = { where, where->text, .error = error };

	where->root = as_test(&parser, parse_or(&parser));
	if (where->root && *parser.at)
		where->root = fail(&parser, "expected && or ||, or the end");
	return where->root ? where : NULL;
}
