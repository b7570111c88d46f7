/* SPDX-License-Identifier: MIT */
/* Probes, ranges of lines, lazy patterns and filters of names. */
#include <stdlib.h>
#include <string.h>

#include "spec/filter.h"
#include "spec/spec.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

static void require(bool condition)
{
	if (!condition)
		abort();
}

static void check_probe(struct arena *arena, const char *text)
{
	struct probe_spec spec;
	struct probe_spec again;
	struct tapline_error error;

	if (spec_parse(arena, text, &spec, &error) != 0) {
		require(strchr(error.hint, '^'));
		return;
	}
	require(spec.point.function || spec.point.file || spec.point.kind == POINT_ADDRESS);
	if (spec.point.pattern)
		spec_pattern_matches(spec.point.pattern, text, strlen(text));
	/* An argument's text is the whole argument and nothing else. */
	LIST_EACH (argument, &spec.arguments) {
		require(argument->expression->column < strlen(text));
		if (strlen(argument->text) + strlen("f%call ") > SPEC_MOST_BYTES)
			continue;
		require(spec_parse(arena, arena_format(arena, "f%%call %s", argument->text), &again,
		                   &error) == 0);
		require(again.arguments.count == 1 &&
		        again.arguments.items[0].expression->kind == argument->expression->kind);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
	struct arena arena = { 0 };
	const char *text = arena_substring(&arena, (const char *)bytes, length);
	struct tapline_error error;
	struct line_range range;

	check_probe(&arena, text);
	if (spec_parse_line_range(&arena, text, &range, &error) == 0)
		require(range.first <= range.last && (range.function || range.file));
	const struct filter *filter = filter_parse(&arena, text, &error);

	if (filter)
		filter_matches(filter, "vfs_read");
	arena_release(&arena);
	return 0;
}
