/* SPDX-License-Identifier: MIT */
#include "spec/scanner.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

/* How much of a long text an error shows around the column. */
enum { SHOWN_BEFORE = 70, SHOWN_AFTER = 30 };

static bool is_continuation(char c)
{
	return ((unsigned char)c & 0xc0) == 0x80;
}

static size_t count_characters(const char *from, const char *to)
{
	size_t count = 0;

	for (; from < to; from++)
		count += !is_continuation(*from);
	return count;
}

static void point_at(const struct scanner *scanner, const char *where)
{
	const char *from = where - MIN((size_t)(where - scanner->text), (size_t)SHOWN_BEFORE);
	const char *to = where + strnlen(where, SHOWN_AFTER);

	while (from < where && is_continuation(*from))
		from++;
	while (to > where && is_continuation(*to))
		to--;
	char *shown = arena_substring(scanner->arena, from, (size_t)(to - from));
	const char *lead = from > scanner->text ? "..." : "";

	for (char *c = shown; *c; c++)
		if ((unsigned char)*c < ' ' || *c == '\x7f')
			*c = is_space(*c) ? ' ' : '?';
	tapline_error_hint(scanner->error, "%s%s%s\n%*s^", lead, shown, *to ? "..." : "",
	                   (int)(strlen(lead) + count_characters(from, where)), "");
}

int scan_fail(const struct scanner *scanner, const char *where, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	tapline_error_set(scanner->error, EINVAL, "bad %s at column %zu: %s", scanner->subject,
	                  count_characters(scanner->text, where) + 1,
	                  arena_vformat(scanner->arena, format, arguments));
	va_end(arguments);
	point_at(scanner, where);
	return -1;
}

int scan_advise(const struct scanner *scanner, const char *format, ...)
{
	const char *pointer = arena_string(scanner->arena, scanner->error->hint);
	va_list arguments;

	va_start(arguments, format);
	tapline_error_hint(scanner->error, "%s\n%s", pointer,
	                   arena_vformat(scanner->arena, format, arguments));
	va_end(arguments);
	return -1;
}

int scan_expected(const struct scanner *scanner, const char *what)
{
	char next = *scanner->at;

	if (next > ' ' && next < '\x7f')
		return scan_fail(scanner, scanner->at, "expected %s, not '%c'", what, next);
	return scan_fail(scanner, scanner->at, "expected %s", what);
}

int scan_begin(struct scanner *scanner)
{
	scanner->at = scanner->text;
	if (strnlen(scanner->text, SPEC_MOST_BYTES + 1) > SPEC_MOST_BYTES)
		return scan_fail(scanner, scanner->text + SPEC_MOST_BYTES,
		                 "it is longer than the limit of %d bytes", SPEC_MOST_BYTES);
	scanner->at = scanner->text = arena_string(scanner->arena, scanner->text);
	scan_spaces(scanner);
	return 0;
}

bool is_space(char c)
{
	return c == ' ' || (c >= '\t' && c <= '\r');
}

bool is_digit(char c)
{
	return c >= '0' && c <= '9';
}

bool is_name_start(char c)
{
	return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' ||
	       (unsigned char)c >= 0x80;
}

bool is_name_part(char c)
{
	return is_name_start(c) || is_digit(c);
}

void scan_spaces(struct scanner *scanner)
{
	while (is_space(*scanner->at))
		scanner->at++;
}

bool scan_at_word_end(const struct scanner *scanner)
{
	return !*scanner->at || is_space(*scanner->at);
}

bool scan_text(struct scanner *scanner, const char *text)
{
	if (!text_starts_with(scanner->at, text))
		return false;
	scanner->at += strlen(text);
	return true;
}

bool scan_keyword(struct scanner *scanner, const char *keyword)
{
	return text_starts_with(scanner->at, keyword) &&
	       !is_name_part(scanner->at[strlen(keyword)]) && scan_text(scanner, keyword);
}

const char *scan_identifier(struct scanner *scanner)
{
	const char *start = scanner->at;

	if (!is_name_start(*start))
		return NULL;
	do {
		while (is_name_part(*scanner->at))
			scanner->at++;
	} while (text_starts_with(scanner->at, "::") && is_name_start(scanner->at[2]) &&
	         scan_text(scanner, "::"));
	return arena_substring(scanner->arena, start, (size_t)(scanner->at - start));
}

int scan_number(struct scanner *scanner, int base, uint64_t most, const char *what,
                uint64_t *number)
{
	const char *start = scanner->at;
	char *end;

	*number = 0;
	if (!is_digit(*start))
		return scan_expected(scanner, what);
	errno = 0;
	*number = strtoull(start, &end, base);
	scanner->at = end;
	if (errno != 0 || *number > most)
		return scan_fail(scanner, start, "%s can be at most %" PRIu64, what, most);
	return is_name_part(*end) ? scan_expected(scanner, "a digit") : 0;
}
