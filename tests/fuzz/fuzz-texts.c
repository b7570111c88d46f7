/* SPDX-License-Identifier: MIT */
/*
 * The same bytes as an INI file, a mangled name, a tracepoint's print format, and the C source of a
 * failed call that ran its outer lines.
 */
#include <errno.h>
#include <string.h>

#include "analysis/why/blame.h"
#include "common/print-format.h"
#include "host/config-file.h"
#include "object/rust-names.h"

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

static void label_field(struct arena *arena, const char *text, size_t length)
{
	struct constants strings = print_format_strings(arena, text);
	struct tapline_value value = { sizeof(value), .kind = TAPLINE_VALUE_SIGNED + length % 3,
		                       .width = 4, .number = length };
	struct tapline_field field = { sizeof(field), value.kind, value.width, .name = "x" };
	struct field_printer *printer =
		print_format_find(arena, print_format_parse(arena, text, 8), "dev_t", &field);

	if (!printer)
		return;
	field_printer_use_strings(printer, &strings);
	field_printer_label(printer, &value, (const unsigned char *)text, length);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
	struct config config = { 0 };
	struct tapline_error error;

	config_read_bytes(&config, (const char *)bytes, length, "/t.ini", CONFIG_GIVEN, &error);
	char *text = arena_substring(&config.arena, (const char *)bytes, length);

	source_name_of_rust(&config.arena, text, &(struct source_name){ 0 });
	label_field(&config.arena, text, strlen(text));
	blame_source(&config.arena, text);
	config_release(&config);
	return 0;
}
