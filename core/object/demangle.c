/* SPDX-License-Identifier: MIT */
/* C++ names. Where there are C++ programs there is a C++ library, so we borrow its demangler. */
#include <ctype.h>
#include <fnmatch.h>
#include <pthread.h>
#include <stdlib.h>

#include "object/optional.h"
#include "object/private.h"

typedef char *demangler(const char *name, char *buffer, size_t *length, int *status);

static demangler *library_demangler;

static void load_demangler(void)
{
	void *library = optional_library("libstdc++.so.6");

	if (!library)
		library = optional_library("libc++abi.so.1");
	if (library)
		library_demangler = (demangler *)dlsym(library, "__cxa_demangle");
}

bool symbol_is_mangled(const char *name)
{
	return name[0] == '_' && name[1] == 'Z';
}

static bool is_word_character(char c)
{
	return isalnum((unsigned char)c) || c == '_';
}

/* Where the bracket opens that closes at `end`; NULL if it does not. */
static char *opening_of(const char *text, char *end, char open)
{
	size_t depth = 0;

	for (char *at = end; at > text; at--) {
		depth += *at == *end;
		if (*at == open && --depth == 0)
			return at;
	}
	return NULL;
}

static void cut_parameters(char *text)
{
	char *close = strrchr(text, ')');

	/* Only qualifiers follow a function's parameters: f()::count is a variable. */
	if (close && !strpbrk(close, ":>}")) {
		char *open = opening_of(text, close, '(');

		if (open)
			*open = '\0';
	}
}

/* A template's name comes after its result's type. */
static const char *skip_result(const char *text)
{
	const char *start = text;
	int depth = 0;

	if (!text_ends_with(text, ">"))
		return text;
	for (const char *at = text; *at; at++) {
		if (depth == 0 && text_starts_with(at, "operator") && !is_word_character(at[8]))
			break;
		depth += (strchr("<({", *at) != NULL) - (strchr(">)}", *at) != NULL);
		if (depth == 0 && *at == ' ')
			start = at + 1;
	}
	return start;
}

static void cut_abi_tags(char *text)
{
	for (char *tag, *end; (tag = strstr(text, "[abi:")) && (end = strchr(tag, ']'));)
		memmove(tag, end + 1, strlen(end));
}

const char *symbol_demangle(struct arena *arena, const char *name, bool with_parameters)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	int status;

	if (!symbol_is_mangled(name))
		return name;
	pthread_once(&once, load_demangler);
	/* What marks a clone or a version is kept as it is, as for a C name. */
	const char *suffix = name + strcspn(name, ".@");
	const char *plain = arena_substring(arena, name, (size_t)(suffix - name));
	char *text = library_demangler ? library_demangler(plain, NULL, NULL, &status) : NULL;

	if (!text)
		return name;
	cut_abi_tags(text);
	/* A thunk or a table is not the function or class that it names. */
	bool is_special = name[2] == 'T' || name[2] == 'G';

	if (!with_parameters)
		cut_parameters(text);
	const char *result = arena_format(
		arena, "%s%s", with_parameters || is_special ? text : skip_result(text), suffix);

	free(text);
	return result;
}

/* Demangling is slow, and a mangled name holds its first word as it is. std:: is abbreviated. */
static bool may_match(const char *mangled, const char *wanted)
{
	char word[32];
	size_t length = 0;

	while (length + 1 < sizeof(word) && is_word_character(wanted[length])) {
		word[length] = wanted[length];
		length++;
	}
	word[length] = '\0';
	return strstr(mangled, word) || text_starts_with("std", word) ||
	       text_starts_with("operator", word);
}

/* Ignores spaces, and with them how a parameter's type is laid out. */
static bool equal_but_for_spaces(const char *a, const char *b)
{
	for (;; a++, b++) {
		a += strspn(a, " ");
		b += strspn(b, " ");
		if (*a != *b || !*a)
			return *a == *b;
	}
}

static const char *without_template_arguments(struct arena *arena, const char *name)
{
	char *plain = arena_string(arena, name);
	char *end = plain;
	int depth = 0;

	for (const char *at = name; *at; at++) {
		if (depth == 0 && text_starts_with(at, "operator") && !is_word_character(at[8])) {
			memcpy(end, at, strlen(at) + 1);
			return plain;
		}
		depth += *at == '<';
		if (depth == 0)
			*end++ = *at;
		depth -= *at == '>' && depth > 0;
	}
	*end = '\0';
	return plain;
}

static const char *without_anonymous_namespaces(struct arena *arena, const char *name)
{
	static const char anonymous[] = "(anonymous namespace)::";
	char *plain = arena_string(arena, name);

	for (char *at; (at = strstr(plain, anonymous));)
		memmove(at, at + strlen(anonymous), strlen(at) - strlen(anonymous) + 1);
	return plain;
}

bool symbol_matches_source_name(const char *mangled, const char *wanted, bool is_glob)
{
	if (!may_match(mangled, wanted))
		return false;
	struct arena arena = { 0 };
	bool with_parameters = strchr(wanted, '(') && !text_ends_with(wanted, "operator()");
	const char *unversioned = arena_substring(&arena, mangled, strcspn(mangled, "@"));
	const char *name = without_anonymous_namespaces(
		&arena, symbol_demangle(&arena, unversioned, with_parameters));
	bool matches =
		is_glob ? fnmatch(wanted, name, 0) == 0
			: equal_but_for_spaces(wanted, name) ||
				  strcmp(wanted, without_template_arguments(&arena, name)) == 0;

	arena_release(&arena);
	return matches;
}
