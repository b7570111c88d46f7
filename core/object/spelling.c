/* SPDX-License-Identifier: MIT */
/* Whether a name as someone typed it means a mangled symbol: C++ has many ways to write one. */
#include <fnmatch.h>
#include <string.h>

#include "base/text.h"
#include "object/demangle.h"

/* Without spaces. They are applied in order, and none makes a text longer. */
static const struct {
	const char *spelling, *plain;
} synonyms[] = {
	{ "(anonymousnamespace)::", "" },
	{ "std::__cxx11::", "std::" },
	{ "std::__1::", "std::" },
	{ "std::basic_string<char,std::char_traits<char>,std::allocator<char>>", "std::string" },
	{ "std::basic_string_view<char,std::char_traits<char>>", "std::string_view" },
	{ "(void)", "()" },
	{ "unsignedint", "unsigned" },
};

static void replace_all(char *text, const char *old, const char *shorter)
{
	for (char *at = text; (at = strstr(at, old));) {
		const char *rest = at + strlen(old);

		at = mempcpy(at, shorter, strlen(shorter));
		memmove(at, rest, strlen(rest) + 1);
	}
}

/* Where the type begins that ends at `end`; `end` itself if it is a pointer or a reference. */
static char *start_of_type(const char *text, char *end)
{
	char *at = end;

	for (int depth = 0; at > text && (depth > 0 || !strchr("(,<", at[-1])); at--) {
		if (depth == 0 && strchr("*&", at[-1]))
			return end;
		depth += (strchr(">)", at[-1]) != NULL) - (strchr("<(", at[-1]) != NULL);
	}
	return at;
}

/* Without spaces, with "const" before its type, and with one spelling for each synonym. */
static const char *plainly(struct arena *arena, const char *text)
{
	const size_t length = strlen("const");
	char *plain = arena_alloc(arena, strlen(text) + 1, 1);
	char *end = plain;

	for (const char *at = text; *at; at++) {
		if (text_starts_with(at, "const") && !is_word_character(at[length]) &&
		    (at == text || !is_word_character(at[-1]))) {
			char *type = start_of_type(plain, end);

			memmove(type + length, type, (size_t)(end - type));
			memcpy(type, at, length);
			end += length;
			at += length - 1;
		} else if (*at != ' ') {
			*end++ = *at;
		}
	}
	for (size_t i = 0; i < COUNT_OF(synonyms); i++)
		replace_all(plain, synonyms[i].spelling, synonyms[i].plain);
	return plain;
}

/* Such as "virtual thunk to farm::Silo::fill" or "vtable for farm::Silo". */
static bool is_about_another(const char *name)
{
	return strstr(name, " to ") || strstr(name, " for ");
}

/* Rust's <Type as Trait>::method is called as Type::method. */
static const char *without_trait(struct arena *arena, const char *name)
{
	const char *trait = NULL;
	int depth = 0;

	for (const char *at = name; *name == '<' && *at; at++) {
		depth += (*at == '<') - (*at == '>' && at[-1] != '-');
		trait = depth == 1 && text_starts_with(at, " as ") ? at : trait;
		if (depth == 0 && trait)
			return arena_format(arena, "%.*s%s", (int)(trait - name - 1), name + 1,
			                    at + 1);
		if (depth == 0)
			break;
	}
	return name;
}

/* Outer scopes may be left out, but a bare word could as well be a C name, and so stays whole. */
static bool names_match(struct arena *arena, const struct source_name *wanted, const char *name)
{
	const char *spellings[] = { name, source_name_without_templates(
						  arena, without_trait(arena, name)) };
	const char *typed = plainly(arena, wanted->name);
	bool may_be_inner = (*wanted->parameters || strstr(typed, "::")) && !is_about_another(name);

	for (size_t i = 0; i < COUNT_OF(spellings); i++) {
		const char *whole = arena_format(arena, "::%s", plainly(arena, spellings[i]));

		if (strcmp(whole, typed) == 0 || strcmp(whole + 2, typed) == 0 ||
		    (may_be_inner && text_ends_with(whole, arena_format(arena, "::%s", typed))))
			return true;
	}
	return false;
}

static bool parts_match(struct arena *arena, const char *wanted, const char *actual)
{
	return !*wanted || strcmp(plainly(arena, wanted), plainly(arena, actual)) == 0;
}

static bool matches(struct arena *arena, const struct source_name *actual, const char *text,
                    bool is_glob)
{
	struct source_name wanted;

	if (is_glob) {
		bool has_parameters = strchr(text, '(') && !text_ends_with(text, "operator()");
		char *whole =
			arena_format(arena, "%s%s%s", actual->name,
		                     has_parameters ? actual->parameters : "", actual->suffix);

		replace_all(whole, "(anonymous namespace)::", "");
		return fnmatch(text, whole, 0) == 0;
	}
	if (!text_ends_with(text, actual->suffix))
		return false;
	source_name_split(arena,
	                  arena_substring(arena, text, strlen(text) - strlen(actual->suffix)),
	                  &wanted);
	return names_match(arena, &wanted, actual->name) &&
	       parts_match(arena, wanted.parameters, actual->parameters) &&
	       parts_match(arena, wanted.qualifiers, actual->qualifiers);
}

/* Demangling is slow, and a mangled name holds each word as it is. std:: is abbreviated. */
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

bool symbol_matches_source_name(const char *mangled, const char *wanted, bool is_glob)
{
	if (!may_match(mangled, wanted))
		return false;
	struct arena arena = { 0 };
	struct source_name actual;
	bool result = source_name_of_symbol(&arena,
	                                    arena_substring(&arena, mangled, strcspn(mangled, "@")),
	                                    &actual) &&
	              matches(&arena, &actual, wanted, is_glob);

	arena_release(&arena);
	return result;
}
