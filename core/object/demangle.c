/* SPDX-License-Identifier: MIT */
/*
 * Mangled names. Where there are C++ programs there is a C++ library, so we borrow its demangler.
 */
#include "object/demangle.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "object/object.h"
#include "object/optional.h"
#include "object/rust-names.h"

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
	return name[0] == '_' &&
	       (name[1] == 'Z' || (name[1] == 'R' && name[2] && strchr("CMXYNI", name[2])));
}

/* After that word, brackets do not pair. */
static bool is_at_operator(const char *text)
{
	return text_starts_with(text, "operator") && !is_word_character(text[strlen("operator")]);
}

void source_name_split(struct arena *arena, const char *text, struct source_name *parsed)
{
	const char *close = strrchr(text, ')');
	size_t depth = 0;

	*parsed = (struct source_name){ text, "", "", "" };
	/* Only qualifiers follow a function's parameters: f()::count is a variable. */
	if (!close || strpbrk(close, ":>}") || text_ends_with(text, "operator()"))
		return;
	for (const char *at = close; at > text; at--) {
		depth += *at == ')';
		if (*at != '(' || --depth > 0)
			continue;
		parsed->name = arena_substring(arena, text, (size_t)(at - text));
		parsed->parameters = arena_substring(arena, at, (size_t)(close + 1 - at));
		parsed->qualifiers = close + 1;
		return;
	}
}

const char *source_name_without_templates(struct arena *arena, const char *name)
{
	char *plain = arena_string(arena, name);
	char *end = plain;
	int depth = 0;

	for (const char *at = name; *at; at++) {
		if (depth == 0 && is_at_operator(at)) {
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

/* A template's name comes after its result's type. */
static const char *skip_result(const char *text)
{
	const char *start = text;
	int depth = 0;

	if (!text_ends_with(text, ">"))
		return text;
	for (const char *at = text; *at && !(depth == 0 && is_at_operator(at)); at++) {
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

bool source_name_of_symbol(struct arena *arena, const char *name, struct source_name *parsed)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	int status;

	if (!symbol_is_mangled(name))
		return false;
	if (source_name_of_rust(arena, name, parsed))
		return true;
	if (name[1] != 'Z')
		return false;
	pthread_once(&once, load_demangler);
	const char *suffix = name + strcspn(name, ".@");
	const char *plain = arena_substring(arena, name, (size_t)(suffix - name));
	char *text = library_demangler ? library_demangler(plain, NULL, NULL, &status) : NULL;

	if (!text)
		return false;
	cut_abi_tags(text);
	source_name_split(arena, arena_string(arena, text), parsed);
	free(text);
	parsed->suffix = suffix;
	/* A thunk or a table is not the function or class that it names. */
	if (name[2] != 'T' && name[2] != 'G')
		parsed->name = skip_result(parsed->name);
	return true;
}

const char *symbol_demangle(struct arena *arena, const char *name, bool with_parameters)
{
	struct source_name parsed;

	if (!source_name_of_symbol(arena, name, &parsed))
		return name;
	return arena_format(arena, "%s%s%s%s", parsed.name,
	                    with_parameters ? parsed.parameters : "",
	                    with_parameters ? parsed.qualifiers : "", parsed.suffix);
}
