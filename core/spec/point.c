/* SPDX-License-Identifier: MIT */
/* Where a probe goes: the first word of a probe, and the ranges of lines that can be listed. */
#include <string.h>

#include "base/text.h"
#include "spec/scanner.h"

/* What gcc and clang append to the name of a function's copy. */
#define CLONE_NAMES                                                                                \
	"*.isra.[0-9]*|*.constprop.[0-9]*|*.part.[0-9]*|*.cold|*.cold.[0-9]*|*.llvm.[0-9]*|"       \
	"*.lto_priv.[0-9]*|*.localalias"
#define ALLOCATORS " new| new[!a-zA-Z0-9_]*| delete| delete[!a-zA-Z0-9_]*"
#define SOURCE_NAMES "*.[chCsS]|*.cc|*.hh|*.[ch]pp|*.[ch]xx|*.rs|*.go"

struct typed_name {
	const char *start;
	char *plain; /* without escapes */
	char *glob;  /* with those that fnmatch() needs */
	size_t plain_length, glob_length;
	bool is_glob;
	bool has_dot; /* or a slash, and not escaped */
};

static void append(struct typed_name *name, char c, bool literal)
{
	if (literal && strchr("*?[]\\", c))
		name->glob[name->glob_length++] = '\\';
	name->glob[name->glob_length++] = c;
	name->plain[name->plain_length++] = c;
}

static void take(struct scanner *scanner, struct typed_name *name, size_t count)
{
	while (count-- > 0)
		append(name, *scanner->at++, true);
}

/* How many characters of a C++ operator's sign come next, if the name so far wants one. */
static size_t operator_length(const struct typed_name *name, const char *at)
{
	const size_t word = strlen("operator");
	size_t length = 0;

	if (name->plain_length < word ||
	    strcmp(name->plain + name->plain_length - word, "operator") != 0 ||
	    (name->plain_length > word && name->plain[name->plain_length - word - 1] != ':'))
		return 0;
	if (text_starts_with(at, "()") || text_starts_with(at, "[]"))
		return 2;
	while (at[length] && strchr("+-*/%^&|~!=<>,", at[length]) &&
	       !(at[length] == '+' && is_digit(at[length + 1])) &&
	       !(at[length] == '%' && is_name_start(at[length + 1])))
		length++;
	return length;
}

/* The same for words that a space parts from a C++ name: operator new, operator int, f() const. */
static size_t spaced_word_length(const struct typed_name *name, const char *at)
{
	size_t length = 1;

	if (*at != ' ' || !is_name_start(at[1]))
		return 0;
	while (is_name_part(at[length]))
		length++;
	if (text_ends_with(name->plain, ")"))
		return length == strlen(" const") && text_starts_with(at, " const") ? length : 0;
	if (!text_ends_with(name->plain, "::operator") &&
	    !(strcmp(name->plain, "operator") == 0 && text_matches_any(ALLOCATORS, at)))
		return 0;
	return length + (text_starts_with(at + length, "[]") ? 2 : 0);
}

/* The length of C++ template arguments or parameters, which may hold anything; 0 if unclosed. */
static size_t bracketed_length(const char *at)
{
	size_t depth = 0;

	if (*at != '<' && *at != '(')
		return 0;
	for (size_t i = 0; at[i]; i++) {
		depth += at[i] == '<' || at[i] == '(';
		if ((at[i] == '>' || at[i] == ')') && --depth == 0)
			return i + 1;
	}
	return 0;
}

static void take_bracketed(struct scanner *scanner, struct typed_name *name, size_t length)
{
	for (const char *end = scanner->at + length; scanner->at < end; scanner->at++) {
		/* After a bracket a star is a glob; after a type it makes a pointer. */
		bool is_glob = *scanner->at == '*' && strchr("<(", scanner->at[-1]);

		if (*scanner->at == '\\' && scanner->at + 1 < end)
			scanner->at++;
		name->is_glob |= is_glob;
		append(name, *scanner->at, !is_glob);
	}
}

static int scan_name(struct scanner *scanner, struct typed_name *name)
{
	size_t room = strlen(scanner->at) + 1;

	*name = (struct typed_name){ .start = scanner->at,
		                     .plain = arena_alloc(scanner->arena, room, 1),
		                     .glob = arena_alloc(scanner->arena, room, 2) };
	for (size_t length;
	     (length = spaced_word_length(name, scanner->at)) || !scan_at_word_end(scanner);) {
		char c = *scanner->at;

		length = length ? length : operator_length(name, scanner->at);
		if (length > 0 || text_starts_with(scanner->at, "::")) {
			take(scanner, name, length ? length : 2);
		} else if ((length = bracketed_length(scanner->at)) > 0) {
			take_bracketed(scanner, name, length);
		} else if (c == '\\') {
			if (!*++scanner->at)
				return scan_expected(scanner, "a character after the backslash");
			take(scanner, name, 1);
		} else if (strchr(";:+@%=", c)) {
			break;
		} else {
			name->is_glob |= strchr("*?[", c) != NULL;
			name->has_dot |= c == '.' || c == '/';
			append(name, *scanner->at++, false);
		}
	}
	return 0;
}

static bool names_a_file(const struct typed_name *name)
{
	return name->has_dot && !text_matches_any(CLONE_NAMES, name->plain);
}

/* After '@'. */
static int scan_file(struct scanner *scanner, const char **file)
{
	char *text = arena_alloc(scanner->arena, strlen(scanner->at) + 1, 1);
	char *end = text;

	while (!scan_at_word_end(scanner) && !strchr(";:@%", *scanner->at) &&
	       !(scanner->at[0] == '+' && is_digit(scanner->at[1]))) {
		if (scanner->at[0] == '\\' && scanner->at[1])
			scanner->at++;
		*end++ = *scanner->at++;
	}
	*file = text;
	return end > text ? 0 : scan_expected(scanner, "a source file");
}

/* After ';'. It lasts to the end of the word; quotes around it let it hold spaces. */
static int scan_pattern(struct scanner *scanner, const char **pattern)
{
	const char *start = scanner->at;
	const char *close = *start == '"' || *start == '\'' ? strchr(start + 1, *start) : NULL;

	if (close && close > start + 1 && (!close[1] || is_space(close[1]))) {
		*pattern = arena_substring(scanner->arena, start + 1, (size_t)(close - start) - 1);
		scanner->at = close + 1;
		return 0;
	}
	while (!scan_at_word_end(scanner))
		scanner->at += scanner->at[0] == '\\' && scanner->at[1] ? 2 : 1;
	*pattern = arena_substring(scanner->arena, start, (size_t)(scanner->at - start));
	return **pattern ? 0 : scan_expected(scanner, "a pattern");
}

static int scan_line(struct scanner *scanner, uint32_t *line)
{
	uint64_t number;
	int result = scan_number(scanner, 10, SPEC_LAST_LINE, "a line number", &number);

	*line = (uint32_t)number;
	return result;
}

static int check_event_name(struct scanner *scanner, const char *start, size_t length,
                            const char *what)
{
	if (length == 0)
		return scan_fail(scanner, start, "the %s's name is empty", what);
	for (size_t i = 0; i < length; i++)
		if (!is_name_part(start[i]) || (unsigned char)start[i] >= 0x80 || is_digit(*start))
			return scan_fail(scanner, start + i, "the %s's name must be a C identifier",
			                 what);
	return 0;
}

static int parse_event_name(struct scanner *scanner, struct probe_spec *spec)
{
	const char *start = scanner->at;
	size_t length = strcspn(start, "=;@+%\\(< \t\n\v\f\r");
	char *both = arena_substring(scanner->arena, start, length);
	char *colon = strchr(both, ':');

	if (start[length] != '=' ||
	    text_matches_any("operator|operator[!a-zA-Z0-9_]*|*::operator*", both))
		return 0;
	if (colon) {
		*colon = '\0';
		spec->group = both;
		if (check_event_name(scanner, start, strlen(both), "group") != 0)
			return -1;
	}
	spec->event = colon ? colon + 1 : both;
	scanner->at = start + length + 1;
	return check_event_name(scanner, start + (spec->event - both), strlen(spec->event),
	                        "event");
}

static bool is_marker(const char *text)
{
	const char *end = text + strcspn(text, ":;@+% \t\n\v\f\r");

	return *text == '%' ||
	       (text_starts_with(text, "sdt_") && end[0] == ':' && is_name_start(end[1]));
}

static int parse_marker(struct scanner *scanner, struct probe_point *point)
{
	struct typed_name name;

	scan_text(scanner, "%");
	if (scan_name(scanner, &name) != 0)
		return -1;
	if (name.plain_length > 0 && scan_text(scanner, ":")) {
		point->provider = name.plain + (text_starts_with(name.plain, "sdt_") ? 4 : 0);
		if (scan_name(scanner, &name) != 0)
			return -1;
	}
	point->kind = POINT_MARKER;
	point->is_glob = name.is_glob;
	point->function = name.is_glob ? name.glob : name.plain;
	return name.plain_length > 0 ? 0 : scan_expected(scanner, "a marker's name");
}

static int parse_after_colon(struct scanner *scanner, struct probe_point *point)
{
	if (scan_text(scanner, "*")) {
		point->kind = POINT_STEPS;
		return 0;
	}
	if (is_name_start(*scanner->at)) {
		scan_expected(scanner, "a line number or '*'");
		return scan_advise(scanner, "a module is named with -m, and a tracepoint with -e");
	}
	point->kind = POINT_LINE;
	return scan_line(scanner, &point->line);
}

static int parse_position(struct scanner *scanner, struct probe_point *point)
{
	const char *start = scanner->at++;

	/* The kernel writes a return probe as FUNC+0%return. */
	if (point->kind != POINT_ENTRY &&
	    !(point->kind == POINT_OFFSET && point->offset == 0 && *start == '%'))
		return scan_fail(
			scanner, start,
			"only one of :LINE, :*, +OFFSET, %%return, %%call and ;PATTERN can "
			"be given");
	if (*start == ':')
		return parse_after_colon(scanner, point);
	if (*start == ';') {
		point->kind = POINT_PATTERN;
		return scan_pattern(scanner, &point->pattern);
	}
	if (*start == '+') {
		point->kind = POINT_OFFSET;
		if (scan_number(scanner, 0, UINT32_MAX, "an offset", &point->offset) == 0)
			return 0;
		return is_digit(start[1]) ? -1
		                          : scan_advise(scanner, "write a '+' in a name as \\+");
	}
	if (scan_keyword(scanner, "return"))
		point->kind = POINT_RETURN;
	else if (scan_keyword(scanner, "call"))
		point->kind = POINT_CALL;
	else
		return scan_fail(scanner, start, "expected %%return or %%call");
	return 0;
}

/* Decides whether the first name was a function's or a file's. */
static int settle_name(struct scanner *scanner, const struct typed_name *name,
                       struct probe_point *point)
{
	bool by_line = point->kind == POINT_LINE || point->kind == POINT_PATTERN;

	if (!point->file && names_a_file(name) &&
	    (by_line || text_matches_any(SOURCE_NAMES, name->plain))) {
		point->file = name->plain;
	} else if (name->plain_length > 0) {
		point->function = name->is_glob ? name->glob : name->plain;
		point->is_glob = name->is_glob;
		if (point->kind == POINT_LINE && point->line == 0)
			point->kind = POINT_ENTRY;
		return 0;
	}
	if (!point->file)
		return scan_fail(scanner, name->start, "expected a function or a source file");
	if (!by_line)
		return scan_fail(scanner, scanner->at, "a source file needs :LINE or ;PATTERN");
	if (point->kind == POINT_LINE && point->line == 0)
		return scan_fail(scanner, scanner->at - 1, "a file's lines count from 1");
	return 0;
}

static int parse_named_point(struct scanner *scanner, struct probe_point *point)
{
	struct typed_name name;

	if (scan_name(scanner, &name) != 0)
		return -1;
	while (!scan_at_word_end(scanner) && strchr("@:;+%", *scanner->at)) {
		if (*scanner->at == '@' && point->file)
			return scan_fail(scanner, scanner->at, "only one @FILE can be given");
		if ((scan_text(scanner, "@") ? scan_file(scanner, &point->file)
		                             : parse_position(scanner, point)) != 0)
			return -1;
	}
	return settle_name(scanner, &name, point);
}

int parse_point(struct scanner *scanner, struct probe_spec *spec)
{
	struct probe_point *point = &spec->point;
	int result = parse_event_name(scanner, spec);

	if (result != 0)
		return -1;
	if (is_marker(scanner->at)) {
		result = parse_marker(scanner, point);
	} else if (text_starts_with(scanner->at, "0x") || text_starts_with(scanner->at, "0X")) {
		point->kind = POINT_ADDRESS;
		result = scan_number(scanner, 16, UINT64_MAX, "an address", &point->offset);
	} else {
		result = parse_named_point(scanner, point);
	}
	if (result != 0 || scan_at_word_end(scanner))
		return result;
	return scan_expected(scanner, "a space before the arguments");
}

static int parse_range(struct scanner *scanner, struct line_range *range)
{
	if (scan_line(scanner, &range->first) != 0)
		return -1;
	const char *start = scanner->at;
	uint32_t number;

	if (!scan_text(scanner, "+") && !scan_text(scanner, "-"))
		return 0;
	if (scan_line(scanner, &number) != 0)
		return -1;
	if (*start == '+' ? number == 0 : number < range->first)
		return scan_fail(scanner, start + 1, "the range ends before it starts");
	range->last = *start == '+' ? range->first + (number - 1) : number;
	if (range->last > SPEC_LAST_LINE)
		return scan_fail(scanner, start + 1, "the range goes beyond line %d",
		                 SPEC_LAST_LINE);
	return 0;
}

int spec_parse_line_range(struct arena *arena, const char *text, struct line_range *range,
                          struct tapline_error *error)
{
	struct scanner scanner = { arena, error, "range of lines", text, text };
	struct typed_name name;

	*range = (struct line_range){ .last = SPEC_LAST_LINE };
	if (scan_begin(&scanner) != 0 || scan_name(&scanner, &name) != 0)
		return -1;
	if (scan_text(&scanner, "@") && scan_file(&scanner, &range->file) != 0)
		return -1;
	if (scan_text(&scanner, ":") && parse_range(&scanner, range) != 0)
		return -1;
	if (!range->file && scan_text(&scanner, "@") && scan_file(&scanner, &range->file) != 0)
		return -1;
	scan_spaces(&scanner);
	if (*scanner.at)
		return scan_expected(&scanner, "FUNCTION or FILE, then :N, :N-M or :N+COUNT");
	if (!range->file && names_a_file(&name)) {
		range->file = name.plain;
	} else if (name.plain_length > 0) {
		range->function = name.is_glob ? name.glob : name.plain;
		range->is_glob = name.is_glob;
	}
	if (!range->file && !range->function)
		return scan_fail(&scanner, name.start, "expected a function or a source file");
	return 0;
}
