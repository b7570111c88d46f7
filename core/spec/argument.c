/* SPDX-License-Identifier: MIT */
/* A probe's arguments: C expressions, and the fetches of the kernel's probe syntax. */
#include <string.h>

#include "base/text.h"
#include "spec/scanner.h"

#define TYPE_KEYWORDS                                                                              \
	"struct|union|enum|class|unsigned|signed|char|short|int|long|float|double|void|bool|_Bool"

struct parser {
	struct scanner *scanner;
	const struct probe_point *point;
	unsigned brackets; /* inside them, a space does not end the argument */
	unsigned parts;
};

static struct expression *parse_sum(struct parser *parser);
static struct expression *parse_container_of(struct parser *parser, const char *start);

static void skip_inner_spaces(struct parser *parser)
{
	if (parser->brackets > 0)
		scan_spaces(parser->scanner);
}

static struct expression *failed(int result)
{
	(void)result;
	return NULL;
}

static struct expression *node(struct parser *parser, enum expression_kind kind, const char *where)
{
	struct expression *expression = ARENA_NEW(parser->scanner->arena, struct expression);

	expression->kind = kind;
	expression->column = (size_t)(where - parser->scanner->text);
	return expression;
}

static int count_part(struct parser *parser)
{
	if (++parser->parts <= SPEC_MOST_PARTS)
		return 0;
	return scan_fail(parser->scanner, parser->scanner->at,
	                 "an argument can have at most %d parts", SPEC_MOST_PARTS);
}

/* After an opening bracket. */
static struct expression *parse_enclosed(struct parser *parser, const char *close)
{
	struct scanner *scanner = parser->scanner;

	parser->brackets++;
	struct expression *inner = parse_sum(parser);

	parser->brackets--;
	if (!inner)
		return NULL;
	scan_spaces(scanner);
	if (scan_text(scanner, close))
		return inner;
	return failed(scan_expected(scanner, arena_format(scanner->arena, "'%s'", close)));
}

static int scan_signed(struct scanner *scanner, bool negative, const char *what, int64_t *number)
{
	uint64_t size;
	int result =
		scan_number(scanner, 0, negative ? UINT64_C(1) << 63 : UINT64_MAX, what, &size);

	*number = (int64_t)(negative ? 0 - size : size);
	return result;
}

/* 12 or -12; and +12(FETCH), -12(FETCH) or +u12(FETCH). */
static struct expression *parse_number_or_fetch(struct parser *parser)
{
	struct scanner *scanner = parser->scanner;
	struct expression *result = node(parser, EXPRESSION_NUMBER, scanner->at);
	bool negative = scan_text(scanner, "-");
	bool has_sign = negative || scan_text(scanner, "+");

	result->user = has_sign && scan_text(scanner, "u");
	if (scan_signed(scanner, negative, "a number", &result->number) != 0)
		return NULL;
	if (has_sign && scan_text(scanner, "(")) {
		result->kind = EXPRESSION_FETCH;
		result->operand = parse_enclosed(parser, ")");
		return result->operand ? result : NULL;
	}
	return result->user ? failed(scan_expected(scanner, "'('")) : result;
}

static struct expression *parse_immediate(struct parser *parser)
{
	struct scanner *scanner = parser->scanner;
	struct expression *result = node(parser, EXPRESSION_NUMBER, scanner->at++);

	if (!scan_text(scanner, "\"")) {
		bool negative = !scan_text(scanner, "+") && scan_text(scanner, "-");

		return scan_signed(scanner, negative, "a number", &result->number) ? NULL : result;
	}
	size_t length = strcspn(scanner->at, "\"\n");

	result->kind = EXPRESSION_TEXT;
	result->name = arena_substring(scanner->arena, scanner->at, length);
	scanner->at += length;
	return scan_text(scanner, "\"") ? result
	                                : failed(scan_expected(scanner, "a closing quote"));
}

static bool scan_numbered(struct scanner *scanner, const char *word)
{
	return text_starts_with(scanner->at, word) && is_digit(scanner->at[strlen(word)]) &&
	       scan_text(scanner, word);
}

static struct expression *parse_numbered(struct parser *parser, enum expression_kind kind,
                                         const char *start)
{
	struct expression *result = node(parser, kind, start);
	uint64_t number;

	if (scan_number(parser->scanner, 10, UINT16_MAX, "the number", &number) != 0)
		return NULL;
	if (kind == EXPRESSION_ARGUMENT && number == 0)
		return failed(scan_fail(parser->scanner, start, "arguments count from $arg1"));
	result->number = (int64_t)number;
	return result;
}

static struct expression *parse_special(struct parser *parser)
{
	struct scanner *scanner = parser->scanner;
	const char *start = scanner->at;
	enum point_kind point = parser->point->kind;

	if (scan_keyword(scanner, "$retval")) {
		if (point == POINT_RETURN || point == POINT_CALL)
			return node(parser, EXPRESSION_RETVAL, start);
		scan_fail(scanner, start, "there is no $retval until a function returns");
		return failed(scan_advise(scanner, "probe FUNCTION%%return or FUNCTION%%call"));
	}
	if (scan_keyword(scanner, "$comm") || scan_keyword(scanner, "$COMM"))
		return node(parser, EXPRESSION_COMM, start);
	if (scan_keyword(scanner, "$current"))
		return node(parser, EXPRESSION_CURRENT, start);
	if (scan_keyword(scanner, "$uid"))
		return node(parser, EXPRESSION_UID, start);
	if (scan_keyword(scanner, "$cgroup"))
		return node(parser, EXPRESSION_CGROUP, start);
	if (scan_keyword(scanner, "$stack"))
		return node(parser, EXPRESSION_STACK, start);
	if (scan_numbered(scanner, "$stack"))
		return parse_numbered(parser, EXPRESSION_STACK_SLOT, start);
	if (scan_numbered(scanner, "$arg"))
		return parse_numbered(parser, EXPRESSION_ARGUMENT, start);
	if (scan_keyword(scanner, "$vars") || scan_keyword(scanner, "$params"))
		return failed(scan_fail(scanner, start, "$vars and $params must stand alone"));
	return failed(scan_fail(
		scanner, start,
		"expected $params, $vars, $retval, $current, $comm, $uid, $cgroup, $argN, "
		"$stack or $stackN"));
}

/* @SYMBOL, @SYMBOL+OFFSET, @ADDRESS or @+FILE_OFFSET. */
static struct expression *parse_memory(struct parser *parser)
{
	struct scanner *scanner = parser->scanner;
	struct expression *result = node(parser, EXPRESSION_ABSOLUTE, scanner->at++);
	const char *start = scanner->at;

	if (scan_text(scanner, "+"))
		result->kind = EXPRESSION_FILE_OFFSET;
	if (!is_name_start(*start))
		return scan_signed(scanner, false, "a symbol or an address", &result->number)
		               ? NULL
		               : result;
	/* A function's static variable is named like count.1. */
	while (is_name_part(*scanner->at) || *scanner->at == '.')
		scanner->at++;
	result->kind = EXPRESSION_SYMBOL;
	result->name = arena_substring(scanner->arena, start, (size_t)(scanner->at - start));
	bool negative = !text_starts_with(scanner->at, "->") && scan_text(scanner, "-");

	if ((negative || scan_text(scanner, "+")) &&
	    scan_signed(scanner, negative, "an offset", &result->number) != 0)
		return NULL;
	return result;
}

static bool at_user_mark(const struct scanner *scanner)
{
	const char *end = scanner->at + strlen("@user");

	return text_starts_with(scanner->at, "@user") && (!*end || is_space(*end) || *end == ':');
}

static struct expression *parse_variable(struct parser *parser)
{
	struct scanner *scanner = parser->scanner;
	struct expression *result = node(parser, EXPRESSION_NAME, scanner->at);

	result->name = scan_identifier(scanner);
	if (!result->name)
		return failed(scan_expected(scanner, "a variable"));
	if (at_user_mark(scanner) || !scan_text(scanner, "@"))
		return result;
	const char *start = scanner->at;

	while (!scan_at_word_end(scanner) && !strchr(":@[]),", *scanner->at) &&
	       !text_starts_with(scanner->at, "->"))
		scanner->at++;
	result->file = arena_substring(scanner->arena, start, (size_t)(scanner->at - start));
	return *result->file ? result : failed(scan_expected(scanner, "'user' or a source file"));
}

static struct expression *parse_primary(struct parser *parser)
{
	struct scanner *scanner = parser->scanner;
	const char *start = scanner->at;

	if (*start == '+' || *start == '-' || is_digit(*start))
		return parse_number_or_fetch(parser);
	if (*start == '\\')
		return parse_immediate(parser);
	if (*start == '$')
		return parse_special(parser);
	if (*start == '@')
		return parse_memory(parser);
	if (scan_text(scanner, "("))
		return parse_enclosed(parser, ")");
	if (scan_text(scanner, "container_of("))
		return parse_container_of(parser, start);
	if (scan_text(scanner, "this_cpu_ptr(")) {
		struct expression *call = node(parser, EXPRESSION_THIS_CPU, start);

		call->operand = parse_enclosed(parser, ")");
		return call->operand ? call : NULL;
	}
	if (!scan_text(scanner, "%"))
		return parse_variable(parser);
	struct expression *result = node(parser, EXPRESSION_REGISTER, start);

	result->name = scan_identifier(scanner);
	return result->name ? result : failed(scan_expected(scanner, "a register"));
}

static struct expression *parse_member(struct parser *parser, enum expression_kind kind,
                                       const struct expression *whole)
{
	struct scanner *scanner = parser->scanner;
	struct expression *result = node(parser, kind, scanner->at);
	uint64_t position;

	result->operand = whole;
	result->name = scan_identifier(scanner);
	if (result->name)
		return result;
	/* The debuginfo calls the fields of Rust's tuples __0, __1 and so on. */
	if (scan_number(scanner, 10, UINT16_MAX, "a member's name", &position) != 0)
		return NULL;
	result->name = arena_format(scanner->arena, "__%u", (unsigned)position);
	return result;
}

/* Returns the operand itself if no member or index follows. */
static struct expression *parse_suffix(struct parser *parser, struct expression *operand)
{
	struct scanner *scanner = parser->scanner;
	bool is_index = scan_text(scanner, "[");
	bool is_arrow = !is_index && scan_text(scanner, "->");

	if (!is_index && !is_arrow && !scan_text(scanner, "."))
		return operand;
	if (count_part(parser) != 0)
		return NULL;
	skip_inner_spaces(parser);
	if (!is_index)
		return parse_member(parser, is_arrow ? EXPRESSION_ARROW : EXPRESSION_MEMBER,
		                    operand);
	struct expression *result = node(parser, EXPRESSION_INDEX, scanner->at);

	result->operand = operand;
	result->other = parse_enclosed(parser, "]");
	return result->other ? result : NULL;
}

static struct expression *parse_suffixes(struct parser *parser, struct expression *result)
{
	for (const struct expression *before = NULL; result && result != before;) {
		before = result;
		skip_inner_spaces(parser);
		result = parse_suffix(parser, result);
	}
	return result;
}

/* After the opening bracket. */
static struct expression *parse_container_of(struct parser *parser, const char *start)
{
	struct scanner *scanner = parser->scanner;
	struct expression *result = node(parser, EXPRESSION_CONTAINER_OF, start);
	struct expression *origin = node(parser, EXPRESSION_CAST, start);
	string_list words = { 0 };

	result->operand = parse_enclosed(parser, ",");
	if (!result->operand)
		return NULL;
	for (const char *word; scan_spaces(scanner), (word = scan_identifier(scanner));)
		if (strcmp(word, "const") != 0)
			LIST_ADD(scanner->arena, &words, word);
	if (words.count == 0 || !scan_text(scanner, ","))
		return failed(scan_expected(scanner, words.count ? "','" : "a type"));
	result->name = origin->name = text_join(scanner->arena, &words, " ");
	origin->pointer_depth = 1;
	origin->operand = node(parser, EXPRESSION_NUMBER, start);
	scan_spaces(scanner);
	parser->brackets++;
	result->other = parse_suffixes(parser, parse_member(parser, EXPRESSION_ARROW, origin));
	parser->brackets--;
	if (!result->other)
		return NULL;
	return scan_text(scanner, ")") ? result : failed(scan_expected(scanner, "')'"));
}

static bool starts_operand(const char *text)
{
	return is_name_part(*text) ||
	       (*text && strchr("(*&$%@\\+", *text) && !text_starts_with(text, "@user")) ||
	       (text[0] == '-' && text[1] != '>');
}

/*
 * Moves on only if a cast is next. Without knowing the types, (name) is one if an operand follows.
 */
static bool scan_cast(struct scanner *scanner, struct expression *cast)
{
	struct scanner ahead = *scanner;
	string_list words = { 0 };

	if (!scan_text(&ahead, "("))
		return false;
	for (;;) {
		scan_spaces(&ahead);
		const char *word = scan_identifier(&ahead);

		if (word && text_matches_any("const|volatile|__user|restrict", word))
			continue;
		if (word && cast->pointer_depth == 0)
			LIST_ADD(scanner->arena, &words, word);
		else if (!word && words.count > 0 && scan_text(&ahead, "*"))
			cast->pointer_depth++;
		else if (!word && words.count > 0 && scan_text(&ahead, ")"))
			break;
		else
			return false;
	}
	if (cast->pointer_depth > 0 || text_matches_any(TYPE_KEYWORDS, words.items[0]))
		scan_spaces(&ahead);
	else if (words.count > 1 || !starts_operand(ahead.at))
		return false;
	cast->name = text_join(scanner->arena, &words, " ");
	*scanner = ahead;
	return true;
}

static struct expression *parse_unary(struct parser *parser)
{
	struct scanner *scanner = parser->scanner;

	skip_inner_spaces(parser);
	if (count_part(parser) != 0)
		return NULL;
	struct expression *result = node(parser, EXPRESSION_CAST, scanner->at);

	if (scan_text(scanner, "*"))
		result->kind = EXPRESSION_DEREFERENCE;
	else if (scan_text(scanner, "&"))
		result->kind = EXPRESSION_ADDRESS_OF;
	else if (!scan_cast(scanner, result))
		return parse_suffixes(parser, parse_primary(parser));
	if (result->pointer_depth > SPEC_MOST_PARTS)
		return failed(scan_fail(scanner, scanner->text + result->column,
		                        "a cast can have at most %d stars", SPEC_MOST_PARTS));
	result->operand = parse_unary(parser);
	return result->operand ? result : NULL;
}

/*
 * Moves past a + or - that joins two operands. Outside brackets, one with a space only before it
 * begins the next argument, as in "count +8(%di)".
 */
static bool scan_sign(struct parser *parser, enum expression_kind *kind)
{
	struct scanner ahead = *parser->scanner;
	bool is_apart = parser->brackets == 0 && is_space(*ahead.at);

	scan_spaces(&ahead);
	*kind = *ahead.at == '+' ? EXPRESSION_SUM : EXPRESSION_DIFFERENCE;
	if ((!scan_text(&ahead, "+") && !scan_text(&ahead, "-")) ||
	    (is_apart && !is_space(*ahead.at)))
		return false;
	if (is_apart || parser->brackets > 0)
		scan_spaces(&ahead);
	*parser->scanner = ahead;
	return true;
}

static struct expression *parse_sum(struct parser *parser)
{
	struct expression *result = parse_unary(parser);

	for (enum expression_kind kind; result && scan_sign(parser, &kind);) {
		struct expression *sum = node(parser, kind, parser->scanner->at);

		sum->operand = result;
		sum->other = parse_unary(parser);
		result = sum->other ? sum : NULL;
	}
	return result;
}

static struct expression *parse_group_of_variables(struct parser *parser)
{
	struct scanner ahead = *parser->scanner;
	const char *start = ahead.at;
	bool is_vars = scan_text(&ahead, "$vars");

	if ((!is_vars && !scan_text(&ahead, "$params") && !scan_text(&ahead, "$arg*")) ||
	    !scan_at_word_end(&ahead))
		return NULL;
	*parser->scanner = ahead;
	return node(parser, is_vars ? EXPRESSION_VARS : EXPRESSION_PARAMS, start);
}

static const char *scan_argument_name(struct scanner *scanner)
{
	struct scanner ahead = *scanner;
	const char *name = scan_identifier(&ahead);

	if (!name || strchr(name, ':') || !scan_text(&ahead, "="))
		return NULL;
	*scanner = ahead;
	return name;
}

static bool scan_user_mark(struct scanner *scanner)
{
	return at_user_mark(scanner) && scan_text(scanner, "@user");
}

int parse_argument(struct scanner *scanner, const struct probe_point *point,
                   struct argument_spec *argument)
{
	struct parser parser = { .scanner = scanner, .point = point };
	const char *start = scanner->at;

	*argument = (struct argument_spec){ .expression = parse_group_of_variables(&parser) };
	if (!argument->expression) {
		argument->name = scan_argument_name(scanner);
		argument->expression = parse_sum(&parser);
	}
	if (!argument->expression)
		return -1;
	argument->user = scan_user_mark(scanner);
	if (scan_text(scanner, ":") && parse_display_type(scanner, &argument->type) != 0)
		return -1;
	argument->user |= scan_user_mark(scanner);
	argument->text = arena_substring(scanner->arena, start, (size_t)(scanner->at - start));
	if (scan_at_word_end(scanner))
		return 0;
	scan_expected(scanner, "the end of the argument");
	if (*scanner->at == ',')
		return scan_advise(scanner, "arguments are separated by spaces");
	if (*scanner->at == '=')
		return scan_advise(scanner, "in NAME=EXPRESSION, the name must be a C identifier");
	return -1;
}
