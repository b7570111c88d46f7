/* SPDX-License-Identifier: MIT */
#include "base/text.h"

#include <ctype.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_SUGGESTION = sizeof(((struct suggestions *)NULL)->best[0].name) - 1 };

bool text_starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text);
	size_t suffix_length = strlen(suffix);

	return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

static bool is_in_name(char c)
{
	return isalnum((unsigned char)c) || c == '_';
}

const char *text_find_word(const char *text, const char *from, const char *word)
{
	for (const char *at = from; *word && (at = strstr(at, word)); at++)
		if ((at == text || !is_in_name(at[-1])) && !is_in_name(at[strlen(word)]))
			return at;
	return NULL;
}

bool text_equal(const char *a, const char *b)
{
	return a && b && strcmp(a, b) == 0;
}

bool text_matches_any(const char *globs, const char *text)
{
	char *copy = heap_string(globs ? globs : "");
	char *rest = copy;
	bool matches = false;

	for (const char *glob; !matches && (glob = strsep(&rest, "|"));)
		matches = *glob && fnmatch(glob, text, 0) == 0;
	free(copy);
	return matches;
}

const char *path_last_component(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

const char *text_join(struct arena *arena, const string_list *parts, const char *separator)
{
	size_t size = 1;

	LIST_EACH (part, parts)
		size += strlen(*part) + strlen(separator);
	char *joined = arena_alloc(arena, size, 1);
	char *end = joined;

	LIST_EACH (part, parts)
		end = stpcpy(part == parts->items ? end : stpcpy(end, separator), *part);
	return joined;
}

const char *text_counted(struct arena *arena, uint64_t count, const char *noun)
{
	return arena_format(arena, "%" PRIu64 " %s%s", count, noun, count == 1 ? "" : "s");
}

bool string_list_has(const string_list *list, const char *text)
{
	LIST_EACH (item, list)
		if (text_equal(*item, text))
			return true;
	return false;
}

int error_prefix(struct tapline_error *error, const char *where)
{
	char *message = heap_string(error->message);

	snprintf(error->message, sizeof(error->message), "%s: %s", where, message);
	free(message);
	return -1;
}

static bool same_letter(char a, char b)
{
	return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Edits that turn one into the other; swapping two neighbours is one. Gives up beyond `limit`. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length,
                            size_t limit)
{
	size_t rows[3][LONGEST_SUGGESTION + 1];

	for (size_t j = 0; j <= b_length; j++)
		rows[0][j] = j;
	for (size_t i = 1; i <= a_length; i++) {
		size_t *row = rows[i % 3];
		const size_t *above = rows[(i + 2) % 3];
		size_t least = row[0] = i;

		for (size_t j = 1; j <= b_length; j++) {
			size_t cost = above[j - 1] + !same_letter(a[i - 1], b[j - 1]);

			cost = MIN(cost, MIN(above[j], row[j - 1]) + 1);
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				cost = MIN(cost, rows[(i + 1) % 3][j - 2] + 1);
			row[j] = cost;
			least = MIN(least, cost);
		}
		if (least > limit)
			return least;
	}
	return rows[a_length % 3][b_length];
}

void suggestions_offer(struct suggestions *suggestions, const char *name)
{
	size_t wanted_length = strlen(suggestions->wanted);
	size_t length = strlen(name);
	size_t limit = MIN((wanted_length + 2) / 3, 4U);
	size_t gap = MAX(length, wanted_length) - MIN(length, wanted_length);
	size_t distance = limit + 1;

	if (length > LONGEST_SUGGESTION || wanted_length > LONGEST_SUGGESTION)
		return;
	if (gap <= limit)
		distance = edit_distance(suggestions->wanted, wanted_length, name, length, limit);
	if (distance > limit) {
		if (wanted_length < 3 || !strstr(name, suggestions->wanted))
			return;
		distance = limit + gap;
	}
	/* As __x64_sys_getpid is for sys_getpid: as near as two slips. */
	if (length > wanted_length && name[gap - 1] == '_' &&
	    text_ends_with(name, suggestions->wanted))
		distance = MIN(distance, (size_t)2);
	size_t place = 0;

	for (size_t i = 0; i < suggestions->count; i++) {
		if (strcmp(suggestions->best[i].name, name) == 0)
			return;
		place += suggestions->best[i].distance <= distance;
	}
	if (place == COUNT_OF(suggestions->best))
		return;
	suggestions->count = MIN(suggestions->count + 1, COUNT_OF(suggestions->best));
	for (size_t i = suggestions->count - 1; i > place; i--)
		suggestions->best[i] = suggestions->best[i - 1];
	memcpy(suggestions->best[place].name, name, length + 1);
	suggestions->best[place].distance = distance;
}

bool suggestions_hint(const struct suggestions *suggestions, struct tapline_error *error)
{
	size_t count = suggestions->count;

	if (count == 0)
		return false;
	tapline_error_hint(error, "did you mean %s%s%s%s%s?", suggestions->best[0].name,
	                   count == 3 ? ", " : "", count == 3 ? suggestions->best[1].name : "",
	                   count > 1 ? " or " : "",
	                   count > 1 ? suggestions->best[count - 1].name : "");
	return true;
}
