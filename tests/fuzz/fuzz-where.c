/* SPDX-License-Identifier: MIT */
/* Any text is refused with a message, or judged; and its negation is judged the other way. */
#include <stdlib.h>

#include "filter/where.h"
#include "unit/sample-event.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

/* -1 if the text is refused. */
static int judge(struct arena *arena, const char *text)
{
	struct sample_event *sample = sample_event_create(arena);
	struct tapline_error error = { 0 };
	struct where *where = where_parse(arena, text, &error);

	if (where && where_bind(where, &sample->types, &error) == 0)
		return (int)where_test(where, &sample->event);
	if (!*error.message)
		abort();
	return -1;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
	struct arena arena = { 0 };
	const char *text = arena_substring(&arena, (const char *)bytes, length);
	int verdict = judge(&arena, text);
	int negated = verdict < 0 ? -1 : judge(&arena, arena_format(&arena, "!(%s)", text));

	if (negated >= 0 && negated != VERDICT_TRUE - verdict)
		abort();
	arena_release(&arena);
	return 0;
}
