/* SPDX-License-Identifier: MIT */
/* The same bytes as an INI file, and as the C source of a failed call that ran every line. */
#include <string.h>

#include "host/config-file.h"
#include "stream/why/blame.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

enum { MOST_LINES = 64 };

struct split_text {
	struct listing listing;
	string_list lines;
};

static const char *line_of(const struct listing *listing, uint32_t number)
{
	const string_list *lines = &CONTAINER_OF(listing, const struct split_text, listing)->lines;

	return number >= 1 && number <= lines->count ? lines->items[number - 1] : NULL;
}

static void blame_source(struct arena *arena, char *rest)
{
	struct split_text source = { .listing.line = line_of };
	LIST_OF(struct trail_line) ran = { 0 };
	line_list all = { 0 };

	for (const char *line; all.count < MOST_LINES && (line = strsep(&rest, "\n"));) {
		LIST_ADD(arena, &source.lines, line);
		LIST_ADD(arena, &all, (uint32_t)source.lines.count);
		if (*line != ' ')
			LIST_ADD(arena, &ran, { .line = (uint32_t)source.lines.count });
	}
	blame_trail(arena, &(struct failed_call){ &source.listing, &all, "-EIO", true, ran.items,
	                                          ran.count });
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
	struct config config = { 0 };
	struct tapline_error error;

	config_read_bytes(&config, (const char *)bytes, length, "/t.ini", CONFIG_GIVEN, &error);
	blame_source(&config.arena, arena_substring(&config.arena, (const char *)bytes, length));
	config_release(&config);
	return 0;
}
