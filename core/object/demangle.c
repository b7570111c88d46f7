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

/* Rust mangles as C++ does, and adds a last part of "h" and 16 digits. */
#define RUST_HASH_START "17h"
enum { RUST_HASH_DIGITS = 16 };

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

static bool is_rust_hash(const char *text)
{
	if (!text_starts_with(text, RUST_HASH_START))
		return false;
	text += strlen(RUST_HASH_START);
	return strspn(text, "0123456789abcdef") == RUST_HASH_DIGITS &&
	       text[RUST_HASH_DIGITS] == 'E';
}

/* The character that Rust spells as $LT$ or $u20$; 0 if the text starts with no such escape. */
static char rust_escaped(const char *text)
{
	static const char *const escapes[] = { "@$SP$", "*$BP$", "&$RF$", "<$LT$",
		                               ">$GT$", "($LP$", ")$RP$", ",$C$" };
	char *end;

	for (size_t i = 0; i < COUNT_OF(escapes); i++)
		if (text_starts_with(text, escapes[i] + 1))
			return escapes[i][0];
	if (!text_starts_with(text, "$u"))
		return 0;
	unsigned long code = strtoul(text + 2, &end, 16);

	return (char)(*end == '$' && code < 0x7f ? code : 0);
}

static const char *rust_part(struct arena *arena, const char *start, size_t length)
{
	char *part = arena_substring(arena, start, length);
	char *end = part;

	for (const char *at = part + text_starts_with(part, "_$"); *at; at++) {
		char escaped = rust_escaped(at);

		if (escaped) {
			at = strchr(at + 1, '$');
			*end++ = escaped;
		} else if (text_starts_with(at, "..")) {
			at++;
			end = mempcpy(end, "::", 2);
		} else {
			*end++ = *at;
		}
	}
	*end = '\0';
	return part;
}

static bool parse_rust(struct arena *arena, const char *name, struct source_name *parsed)
{
	string_list parts = { 0 };
	char *start;

	if (!text_starts_with(name, "_ZN") || !strstr(name, RUST_HASH_START))
		return false;
	for (name += strlen("_ZN"); !is_rust_hash(name);) {
		size_t length = strtoul(name, &start, 10);

		if (length == 0 || strnlen(start, length) < length)
			return false;
		LIST_ADD(arena, &parts, rust_part(arena, start, length));
		name = start + length;
	}
	*parsed = (struct source_name){ text_join(arena, &parts, "::"), "", "",
		                        strchr(name, 'E') + 1 };
	return parts.count > 0;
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
	if (parse_rust(arena, name, parsed))
		return true;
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
