/* SPDX-License-Identifier: MIT */
#include "spec/filter.h"

#include <fnmatch.h>
#include <string.h>

#include "spec/scanner.h"

enum { MAX_DEPTH = 64 };

struct filter {
	char sign; /* '!', '&' or '|'; none for a glob */
	const char *glob;
	LIST_OF(const struct filter *) operands;
};

static const struct filter *parse_series(struct scanner *scanner, char sign, unsigned depth);

static const struct filter *parse_glob(struct scanner *scanner)
{
	const char *start = scanner->at;

	while (!scan_at_word_end(scanner) && !strchr("&|()", *scanner->at))
		scanner->at += scanner->at[0] == '\\' && scanner->at[1] ? 2 : 1;
	if (scanner->at == start) {
		scan_expected(scanner, "a name or a glob");
		return NULL;
	}
	struct filter *filter = ARENA_NEW(scanner->arena, struct filter);

	filter->glob = arena_substring(scanner->arena, start, (size_t)(scanner->at - start));
	return filter;
}

static const struct filter *parse_operand(struct scanner *scanner, unsigned depth)
{
	const struct filter *inner;

	scan_spaces(scanner);
	if (depth > MAX_DEPTH) {
		scan_fail(scanner, scanner->at, "it can be nested at most %d deep", MAX_DEPTH);
		return NULL;
	}
	if (scan_text(scanner, "(")) {
		inner = parse_series(scanner, '|', depth + 1);
		return !inner || scan_text(scanner, ")") || !scan_expected(scanner, "')'") ? inner
		                                                                           : NULL;
	}
	if (!scan_text(scanner, "!"))
		return parse_glob(scanner);
	struct filter *negation = ARENA_NEW(scanner->arena, struct filter);

	inner = parse_operand(scanner, depth + 1);
	negation->sign = '!';
	LIST_ADD(scanner->arena, &negation->operands, inner);
	return inner ? negation : NULL;
}

static const struct filter *parse_series(struct scanner *scanner, char sign, unsigned depth)
{
	struct filter *series = ARENA_NEW(scanner->arena, struct filter);

	series->sign = sign;
	do {
		const struct filter *operand = sign == '|' ? parse_series(scanner, '&', depth)
		                                           : parse_operand(scanner, depth);

		if (!operand)
			return NULL;
		LIST_ADD(scanner->arena, &series->operands, operand);
		scan_spaces(scanner);
	} while (scan_text(scanner, sign == '|' ? "|" : "&"));
	return series;
}

const struct filter *filter_parse(struct arena *arena, const char *text,
                                  struct tapline_error *error)
{
	struct scanner scanner = { arena, error, "filter", text, text };
	const struct filter *filter =
		scan_begin(&scanner) == 0 ? parse_series(&scanner, '|', 0) : NULL;

	if (!filter || !*scanner.at)
		return filter;
	scan_expected(&scanner, "'&' or '|'");
	return NULL;
}

bool filter_matches_any(const struct filter *filter, const char *const *names, size_t count)
{
	if (filter->glob) {
		for (size_t i = 0; i < count; i++)
			if (fnmatch(filter->glob, names[i], 0) == 0)
				return true;
		return false;
	}
	/* One operand with this outcome settles it. */
	bool decisive = filter->sign != '&';

	LIST_EACH (operand, &filter->operands)
		if (filter_matches_any(*operand, names, count) == decisive)
			return filter->sign == '|';
	return filter->sign != '|';
}

bool filter_matches(const struct filter *filter, const char *name)
{
	return filter_matches_any(filter, &name, 1);
}
