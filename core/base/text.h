/* SPDX-License-Identifier: MIT */
/* Small jobs on strings. */
#ifndef BASE_TEXT_H
#define BASE_TEXT_H

#include "base/memory.h"

bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);
/* The first place from `from` on where the word is no part of a longer name; else NULL. */
const char *text_find_word(const char *text, const char *from, const char *word);
/* Either may be NULL, which equals nothing. */
bool text_equal(const char *a, const char *b);
/* Whether the text matches one of the globs in a list joined by '|'. The list may be NULL. */
bool text_matches_any(const char *globs, const char *text);
const char *path_last_component(const char *path);
const char *text_join(struct arena *arena, const string_list *parts, const char *separator);
/* Such as "1 site" or "2 sites". */
const char *text_counted(struct arena *arena, uint64_t count, const char *noun);
bool string_list_has(const string_list *list, const char *text);

/* Puts "WHERE: " before an error's message. Returns -1. */
int error_prefix(struct tapline_error *error, const char *where);

/* Collects the names nearest to a mistyped one. Set `wanted` and zero the rest. */
struct suggestions {
	const char *wanted;
	size_t count;
	struct {
		char name[128];
		size_t distance;
	} best[3];
};

void suggestions_offer(struct suggestions *suggestions, const char *name);
/* If any name was near, sets the hint to "did you mean A, B or C?" and returns true. */
bool suggestions_hint(const struct suggestions *suggestions, struct tapline_error *error);

#endif
