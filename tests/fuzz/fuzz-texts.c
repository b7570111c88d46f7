/* SPDX-License-Identifier: MIT */
/* The same bytes as an INI file, and as the C source of a failed call that ran its outer lines. */
#include <errno.h>
#include <string.h>

#include "analysis/why/blame.h"
#include "host/config-file.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

enum { MAX_LINES = 64 };

static void blame_source(struct arena *arena, char *rest)
{
	LIST_OF(struct visit) ran = { 0 };
	string_list text = { 0 };
	struct source_body definition = { .first_line = 1 };

	for (const char *line; text.count < MAX_LINES && (line = strsep(&rest, "\n"));) {
		LIST_ADD(arena, &text, line);
		if (*line == '\t')
			LIST_ADD(arena, &definition.lines, (uint32_t)text.count);
		if (*line == '\t' && line[1] != '\t')
			LIST_ADD(arena, &ran, { .line = (uint32_t)text.count });
	}
	blame_trail(arena, &(struct evidence){ .definition = &definition,
	                                       .cfg = cfg_parse(arena, &text, &definition),
	                                       .unarmed = &(number_list){ 0 },
	                                       .outcome = { -EIO, "-EIO" },
	                                       .visits = ran.items,
	                                       .count = (int)ran.count });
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
