/* SPDX-License-Identifier: MIT */
/*
 * By default inih cuts lines at 200 bytes and sections at 50, joins an indented line to the one
 * before, and takes " ;" for a comment even inside quotes. Only some builds can be told otherwise.
 * So it is fed trimmed lines, and once it has found the key, the value is taken from the whole
 * line.
 */
#include "host/config-file.h"

#include <ctype.h>
#include <errno.h>
#include <iconv.h>
#include <ini.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "host/trust.h"

enum { LARGEST_FILE = 4 << 20 };

struct ini_reader {
	struct config *config;
	struct arena *arena;
	const char *path, *folder;
	enum config_layer layer;
	char *rest;
	char *line;
	int line_number;
	const char *section;
	int homeless_line; /* the first with a key before any section */
};

static char *trim(char *text)
{
	size_t length = strlen(text);

	while (length > 0 && isspace((unsigned char)text[length - 1]))
		text[--length] = '\0';
	while (isspace((unsigned char)*text))
		text++;
	return text;
}

static char *next_line(char *buffer, int capacity, void *context)
{
	struct ini_reader *reading = context;
	char *line = reading->rest;

	if (!*line)
		return NULL;
	char *end = line + strcspn(line, "\r\n");

	reading->rest = end + (*end != '\0') + (end[0] == '\r' && end[1] == '\n');
	*end = '\0';
	reading->line = line = trim(line);
	reading->line_number++;
	if (*line == '[')
		reading->section =
			arena_substring(reading->arena, line + 1, strcspn(line + 1, "]"));
	snprintf(buffer, (size_t)capacity, "%.*s\n", capacity - 2, line);
	return buffer;
}

/* The quote that closes the one at the start, or NULL. */
static char *closing_quote(char *text)
{
	if (*text != '"' && *text != '\'')
		return NULL;
	for (char *at = text + 1; *at; at++) {
		if (*at == *text)
			return at;
		at += at[0] == '\\' && at[1];
	}
	return NULL;
}

/* A comment starts with ';' or '#' after white space, so that FUNC;PATTERN stays whole. */
static void cut_comment(char *value)
{
	for (char *at = value; *at; at++) {
		/* An apostrophe in a word opens nothing. */
		char *closing =
			at > value && isalnum((unsigned char)at[-1]) ? NULL : closing_quote(at);

		if (closing) {
			at = closing;
		} else if (at[0] == '\\' && at[1]) {
			at++;
		} else if (isspace((unsigned char)at[0]) && (at[1] == ';' || at[1] == '#')) {
			*at = '\0';
			return;
		}
	}
}

static const char *plain_value(char *value)
{
	cut_comment(value);
	value = trim(value);
	char *closing = closing_quote(value);

	if (!closing || closing[1])
		return value;
	char *to = value;

	for (const char *from = value + 1; from < closing; from++) {
		from += from[0] == '\\' && from[1] == *closing;
		*to++ = *from;
	}
	*to = '\0';
	return value;
}

static int take_setting(void *context, const char *section, const char *key, const char *value)
{
	struct ini_reader *reading = context;
	char *separator = strpbrk(reading->line, "=:");

	(void)section;
	(void)value;
	if (!separator)
		return 0;
	if (!reading->section) {
		if (!reading->homeless_line)
			reading->homeless_line = reading->line_number;
		return 0;
	}
	struct setting setting = {
		.section = reading->section,
		.key = key,
		.value = plain_value(separator + 1),
		.layer = reading->layer,
		.origin =
			arena_format(reading->arena, "%s:%d", reading->path, reading->line_number),
		.folder = reading->folder,
	};

	config_add(reading->config, &setting);
	return 1;
}

/* Windows saves "Unicode" text so. NULL if it is not valid. */
static char *from_utf16(struct arena *arena, const char *bytes, size_t length)
{
	iconv_t converter = iconv_open("UTF-8", "UTF-16");
	size_t room = 2 * length;
	char *text = arena_alloc(arena, room + 1, 1);
	char *from = (char *)bytes;
	char *to = text;

	if ((intptr_t)converter == -1)
		return NULL;
	size_t converted = iconv(converter, &from, &length, &to, &room);

	iconv_close(converter);
	return converted == (size_t)-1 || text + strlen(text) != to ? NULL : text;
}

/* UTF-8 with no byte order mark and plain spaces. NULL if the bytes are no text. */
static char *plain_text(struct arena *arena, const char *bytes, size_t length)
{
	char *text = NULL;

	if (length >= 2 && (memcmp(bytes, "\xff\xfe", 2) == 0 || memcmp(bytes, "\xfe\xff", 2) == 0))
		text = from_utf16(arena, bytes, length);
	else if (!memchr(bytes, 0, length))
		text = arena_substring(arena, bytes, length);
	if (!text)
		return NULL;
	char *to = text;

	for (const char *from = text; *from;) {
		if (text_starts_with(from, "\xef\xbb\xbf")) {
			from += 3;
		} else if (text_starts_with(from, "\xc2\xa0")) { /* pasted from a web page */
			*to++ = ' ';
			from += 2;
		} else {
			*to++ = *from++;
		}
	}
	*to = '\0';
	return text;
}

static const char *folder_of(struct arena *arena, const char *path)
{
	const char *name = path_last_component(path);
	const char *folder =
		name == path ? "." : arena_substring(arena, path, (size_t)(name - path));
	char *absolute = realpath(folder, NULL);

	if (absolute)
		folder = arena_string(arena, absolute);
	free(absolute);
	return folder;
}

static int parse(struct ini_reader *reading, struct tapline_error *error)
{
	if (!reading->rest) {
		tapline_error_set(error, EINVAL, "%s is not a text file", reading->path);
		return tapline_fail_hint(error, "save it as UTF-8");
	}
	int line = ini_parse_stream(next_line, reading, take_setting, reading);

	if (line == 0)
		return 0;
	if (line == reading->homeless_line) {
		tapline_error_set(error, EINVAL, "%s:%d: this key is in no section", reading->path,
		                  line);
		return tapline_fail_hint(error, "put [tapline], [trace] or [probe.NAME] above it");
	}
	tapline_error_set(error, EINVAL, "%s:%d: this line is neither [SECTION] nor KEY = VALUE",
	                  reading->path, line);
	return tapline_fail_hint(error, "keep each value on one line; start a comment with # or ;");
}

int config_read_bytes(struct config *config, const char *bytes, size_t length, const char *path,
                      enum config_layer layer, struct tapline_error *error)
{
	struct arena arena = { 0 };
	struct ini_reader reading = {
		.config = config,
		.arena = &arena,
		.path = path,
		.folder = folder_of(&arena, path),
		.layer = layer,
		.rest = plain_text(&arena, bytes, length),
	};
	int result = parse(&reading, error);

	arena_release(&arena);
	return result;
}

int config_read_file(struct config *config, const char *path, enum config_layer layer,
                     struct tapline_error *error)
{
	if (trust_check(path, error) < 0)
		return -1;
	FILE *file = fopen(path, "re");

	if (!file)
		return tapline_fail(error, errno, "cannot read %s: %s", path, strerror(errno));
	char *bytes = heap_resize(NULL, LARGEST_FILE + 1, 1);
	size_t length = fread(bytes, 1, LARGEST_FILE + 1, file);
	int result;

	if (ferror(file))
		result = tapline_fail(error, errno, "cannot read %s: %s", path, strerror(errno));
	else if (length > LARGEST_FILE)
		result = tapline_fail(error, EFBIG, "%s is too large for an INI file: over %d MiB",
		                      path, LARGEST_FILE >> 20);
	else
		result = config_read_bytes(config, bytes, length, path, layer, error);
	free(bytes);
	fclose(file);
	return result;
}
